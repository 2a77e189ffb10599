stage: prod
registry_qps: 50
