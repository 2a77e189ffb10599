apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: general
spec:
  userData: |
    [settings.bootstrap-commands.000-bootdata-secrets]
    commands = [["apiclient", "apply", "secretsmanager://nodes/dev"]]
    essential = true
    mode = "always"

    [[settings.container-registry.mirrors]]
    registry = "docker.io"
    endpoint = ["https://harbor.example.com/v2/hub"]

    [[settings.container-registry.mirrors]]
    registry = "quay.io"
    endpoint = ["https://harbor.example.com/v2/quay"]

    [settings.kubernetes]
    allowed-unsafe-sysctls = ["net.core.somaxconn", "net.ipv4.tcp_tw_reuse"]
    registry-qps = 20

    [settings.kubernetes.node-labels]
    "example.com/stage" = "dev"

    [settings.pki.harbor-example-com]
    data = "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJ0ekNDQVYyZ0F3SUJBZ0lVS0luaDJLNE81YTNVcHJnMko2YXRXSkN4UkIwd0NnWUlLb1pJemowRUF3SXcKTURFUU1BNEdBMVVFQ2d3SFJYaGhiWEJzWlRFY01Cb0dBMVVFQXd3VFJYaGhiWEJzWlNCU1pXZHBjM1J5ZVNCRApRVEFnRncweU5qRXlNalV3TmpBMk5UaGFHQTh5TVRJMk1USXdNVEEyTURZMU9Gb3dNREVRTUE0R0ExVUVDZ3dIClJYaGhiWEJzWlRFY01Cb0dBMVVFQXd3VFJYaGhiWEJzWlNCU1pXZHBjM1J5ZVNCRFFUQlpNQk1HQnlxR1NNNDkKQWdFR0NDcUdTTTQ5QXdFSEEwSUFCSkJyam1FVnB1T3Z2N3dueldSUTk3MXhIemtNZ1FTWEYvTHozMnZNeHJMUQo3M3gzUVh1V1BJbFNiSmVSRFhFd09taitkVnRRN0wrY091ckZmRFIzRnZPalV6QlJNQjBHQTFVZERnUVdCQlRWClJGZUlLemNQR0N5UkhNdm9VbHhBYmFVTUNqQWZCZ05WSFNNRUdEQVdnQlRWUkZlSUt6Y1BHQ3lSSE12b1VseEEKYmFVTUNqQVBCZ05WSFJNQkFmOEVCVEFEQVFIL01Bb0dDQ3FHU000OUJBTUNBMGdBTUVVQ0lEYmJocUhoUi9uSwpGZEduVTdSUmVab0dTZDRvR0hGRXREUWRScWFuUkViNUFpRUE4TzJDSHM1VWRHK2FOMW9GMnhqcFI4UDJ1UzlrCnMxN25FbCtHVWg4RkNpQT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUtLS0tLQo="
    trusted = true
