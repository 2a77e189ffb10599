# Stand-ins for the kinds of Cluster API that the controller reads. They take any field, and `status` is one of them.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: clusters.cluster.x-k8s.io }
spec:
  group: cluster.x-k8s.io
  names: { kind: Cluster, plural: clusters }
  scope: Namespaced
  versions:
    - name: v1beta2
      served: true
      storage: true
      schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: machines.cluster.x-k8s.io }
spec:
  group: cluster.x-k8s.io
  names: { kind: Machine, plural: machines }
  scope: Namespaced
  versions:
    - name: v1beta2
      served: true
      storage: true
      schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: machinepools.cluster.x-k8s.io }
spec:
  group: cluster.x-k8s.io
  names: { kind: MachinePool, plural: machinepools }
  scope: Namespaced
  versions:
    - name: v1beta2
      served: true
      storage: true
      schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: awsmanagedcontrolplanes.controlplane.cluster.x-k8s.io }
spec:
  group: controlplane.cluster.x-k8s.io
  names: { kind: AWSManagedControlPlane, plural: awsmanagedcontrolplanes }
  scope: Namespaced
  versions:
    - name: v1beta2
      served: true
      storage: true
      schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } }
