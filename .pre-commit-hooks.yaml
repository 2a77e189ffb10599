- id: bootdata-check
  name: bootdata check
  description: Refuse Bottlerocket user data and specs that would not boot
  entry: bootdata check
  language: rust
  files: (user-?data|bottlerocket|bootdata)[^/]*\.toml(\.tera)?$
- id: bootdata-check-installed
  name: bootdata check
  description: The same, with the bootdata that is on the PATH
  entry: bootdata check
  language: system
  files: (user-?data|bottlerocket|bootdata)[^/]*\.toml(\.tera)?$
