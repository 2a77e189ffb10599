# Bottlerocket workers for a kubeadm cluster `prod` on vSphere, behind a mirror.
# The login is the Secret `registry-credentials`, with `username` and `password`, in this namespace.
apiVersion: bootstrap.cluster.x-k8s.io/v1alpha1
kind: BootdataConfigTemplate
metadata:
  name: prod-workers
spec:
  template:
    spec:
      spec: |
        [target]
        variant = "vmware-k8s-1.33"

        [mirrors]
        "public.ecr.aws" = "harbor.example.com/ecr-public"
        "registry.k8s.io" = "harbor.example.com/k8s"

        [registries."harbor.example.com"]
        login = "k8s://./registry-credentials"

        # vSphere's cloud controller gives each Node the id by which its Machine finds it.
        [settings.kubernetes]
        cloud-provider = "external"
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: VSphereMachineTemplate
metadata:
  name: prod-workers
spec:
  template:
    spec:
      template: bottlerocket-vmware-k8s-1.33
      server: vcenter.example.com
      datacenter: dc1
      numCPUs: 4
      memoryMiB: 8192
      network:
        devices:
          # Bottlerocket does not read the provider's network metadata, so the address comes from DHCP.
          - networkName: nodes
            dhcp4: true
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
      infrastructureRef: { apiGroup: infrastructure.cluster.x-k8s.io, kind: VSphereMachineTemplate, name: prod-workers }
