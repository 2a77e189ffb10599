# These values are made up. Put yours in quotes too, since SOPS rewrites what looks like a number.
harbor:
  username: "robot$nodes"
  password: "012345"
cluster:
  join-token: "sample.0000000000000000"
