apiVersion: v1
kind: Namespace
metadata:
  name: bootdata-system
  labels: { cluster.x-k8s.io/provider: bootstrap-bootdata }
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: bootdata
  namespace: bootdata-system
  labels: { cluster.x-k8s.io/provider: bootstrap-bootdata }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bootdata
  labels: { cluster.x-k8s.io/provider: bootstrap-bootdata }
rules:
  - apiGroups: [bootstrap.cluster.x-k8s.io]
    resources: [bootdataconfigs]
    verbs: [list, watch]
  - apiGroups: [bootstrap.cluster.x-k8s.io]
    resources: [bootdataconfigs/status]
    verbs: [patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machines, machinepools]
    verbs: [list, watch]
  # For the name of an EKS cluster.
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [awsmanagedcontrolplanes]
    verbs: [get]
  # Secrets are read by name, and never listed or watched.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, update]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bootdata
  labels: { cluster.x-k8s.io/provider: bootstrap-bootdata }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bootdata }
subjects:
  - { kind: ServiceAccount, name: bootdata, namespace: bootdata-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bootdata-leader
  namespace: bootdata-system
  labels: { cluster.x-k8s.io/provider: bootstrap-bootdata }
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bootdata-leader
  namespace: bootdata-system
  labels: { cluster.x-k8s.io/provider: bootstrap-bootdata }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: bootdata-leader }
subjects:
  - { kind: ServiceAccount, name: bootdata, namespace: bootdata-system }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: bootdata
  namespace: bootdata-system
  labels: { cluster.x-k8s.io/provider: bootstrap-bootdata }
spec:
  replicas: 1
  selector:
    matchLabels: { cluster.x-k8s.io/provider: bootstrap-bootdata }
  template:
    metadata:
      labels: { cluster.x-k8s.io/provider: bootstrap-bootdata }
    spec:
      serviceAccountName: bootdata
      terminationGracePeriodSeconds: 30
      tolerations:
        - { key: node-role.kubernetes.io/control-plane, effect: NoSchedule }
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: manager
          image: "<image>"
          args: [capi, controller, --leader-elect, --listen=0.0.0.0:8080]
          ports:
            - { name: http, containerPort: 8080 }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
          resources:
            requests: { cpu: 50m, memory: 64Mi }
            # Room for four templates at their own limit.
            limits: { memory: 768Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
