# Bottlerocket workers for an EKS cluster `prod` that Cluster API's AWS provider manages.
# The login is the Secret `registry-credentials`, with `username` and `password`, in this namespace.
apiVersion: bootstrap.cluster.x-k8s.io/v1alpha1
kind: BootdataConfigTemplate
metadata:
  name: prod-workers
spec:
  template:
    spec:
      vars:
        mirror: harbor.example.com
      spec: |
        [target]
        variant = "aws-k8s-1.33"

        [mirrors]
        "docker.io" = "{{ mirror }}/hub"

        [registries."{{ mirror }}"]
        login = "k8s://./registry-credentials"
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata:
  name: prod-workers
spec:
  template:
    spec:
      ami:
        id: ami-0123456789abcdef0 # A Bottlerocket image of the variant above.
      instanceType: m7i.large
      iamInstanceProfile: nodes.cluster-api-provider-aws.sigs.k8s.io
      cloudInit:
        # Otherwise the instance gets a cloud-init stub, which Bottlerocket cannot read.
        # The login is then in the EC2 user data.
        insecureSkipSecretsManager: true
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: prod-workers
spec:
  clusterName: prod
  replicas: 3
  selector:
    matchLabels: {}
  template:
    spec:
      clusterName: prod
      version: v1.33.0
      bootstrap:
        configRef: { apiGroup: bootstrap.cluster.x-k8s.io, kind: BootdataConfigTemplate, name: prod-workers }
      infrastructureRef: { apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachineTemplate, name: prod-workers }
