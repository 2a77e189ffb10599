# Generated from the code by scripts/generate.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    cluster.x-k8s.io/provider: bootstrap-bootdata
    cluster.x-k8s.io/v1beta1: v1alpha1
    cluster.x-k8s.io/v1beta2: v1alpha1
    clusterctl.cluster.x-k8s.io: ""
  name: bootdataconfigs.bootstrap.cluster.x-k8s.io
spec:
  group: bootstrap.cluster.x-k8s.io
  names:
    categories:
      - cluster-api
    kind: BootdataConfig
    plural: bootdataconfigs
    singular: bootdataconfig
  scope: Namespaced
  versions:
    - additionalPrinterColumns:
        - jsonPath: ".status.conditions[?(@.type==\"Ready\")].status"
          name: Ready
          type: string
        - jsonPath: ".status.conditions[?(@.type==\"Ready\")].reason"
          name: Reason
          type: string
        - jsonPath: ".metadata.creationTimestamp"
          name: Age
          type: date
      name: v1alpha1
      schema:
        openAPIV3Schema:
          description: "The bootstrap data of one Bottlerocket worker, or of a pool of them."
          properties:
            spec:
              description: "The bootstrap data of one Bottlerocket worker, or of a pool of them."
              properties:
                gzip:
                  default: false
                  description: Whether the data is compressed. Tinkerbell needs text.
                  type: boolean
                join:
                  description: "How the node joins. If left out: `EKS` under an AWSManagedControlPlane, and otherwise `Kubeadm`."
                  enum:
                    - EKS
                    - Kubeadm
                    - Manual
                    - null
                  nullable: true
                  type: string
                spec:
                  default: ""
                  description: "A bootdata spec, as a Tera template. It lies on top of the settings that join the cluster."
                  maxLength: 262144
                  type: string
                vars:
                  description: "The template's variables, beside `cluster_name`, `machine_name` and `namespace`."
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
              type: object
            status:
              nullable: true
              properties:
                conditions:
                  default: []
                  description: "`Ready`, `Paused`, and once it is ready `UpToDate`, for its token and for a pool's data."
                  items:
                    description: Condition contains details for one aspect of the current state of this API Resource.
                    properties:
                      lastTransitionTime:
                        description: "lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable."
                        format: date-time
                        type: string
                      message:
                        description: message is a human readable message indicating details about the transition. This may be an empty string.
                        type: string
                      observedGeneration:
                        description: "observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance."
                        format: int64
                        type: integer
                      reason:
                        description: "reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty."
                        type: string
                      status:
                        description: "status of the condition, one of True, False, Unknown."
                        type: string
                      type:
                        description: type of condition in CamelCase or in foo.example.com/CamelCase.
                        type: string
                    required:
                      - lastTransitionTime
                      - message
                      - reason
                      - status
                      - type
                    type: object
                  type: array
                dataSecretName:
                  description: The Secret that holds the data.
                  nullable: true
                  type: string
                failureMessage:
                  description: Of the contract v1beta1. It is never set.
                  nullable: true
                  type: string
                failureReason:
                  description: "Of the contract v1beta1. It is never set, since every failure is retried."
                  nullable: true
                  type: string
                initialization:
                  default:
                    dataSecretCreated: false
                  properties:
                    dataSecretCreated:
                      default: false
                      description: "Whether the Secret exists, and its token works."
                      type: boolean
                  type: object
                observedGeneration:
                  description: The generation that this status describes.
                  format: int64
                  nullable: true
                  type: integer
                ready:
                  default: false
                  description: "The same as `initialization.dataSecretCreated`, for the contract v1beta1."
                  type: boolean
              type: object
          required:
            - spec
          title: BootdataConfig
          type: object
      served: true
      storage: true
      subresources:
        status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    cluster.x-k8s.io/provider: bootstrap-bootdata
    cluster.x-k8s.io/v1beta1: v1alpha1
    cluster.x-k8s.io/v1beta2: v1alpha1
    clusterctl.cluster.x-k8s.io: ""
  name: bootdataconfigtemplates.bootstrap.cluster.x-k8s.io
spec:
  group: bootstrap.cluster.x-k8s.io
  names:
    categories:
      - cluster-api
    kind: BootdataConfigTemplate
    plural: bootdataconfigtemplates
    singular: bootdataconfigtemplate
  scope: Namespaced
  versions:
    - name: v1alpha1
      schema:
        openAPIV3Schema:
          description: "What Cluster API makes a BootdataConfig from, for each Machine of a MachineDeployment."
          properties:
            spec:
              description: "What Cluster API makes a BootdataConfig from, for each Machine of a MachineDeployment."
              properties:
                template:
                  properties:
                    metadata:
                      nullable: true
                      properties:
                        annotations:
                          additionalProperties:
                            type: string
                          nullable: true
                          type: object
                        labels:
                          additionalProperties:
                            type: string
                          nullable: true
                          type: object
                      type: object
                    spec:
                      description: "The bootstrap data of one Bottlerocket worker, or of a pool of them."
                      properties:
                        gzip:
                          default: false
                          description: Whether the data is compressed. Tinkerbell needs text.
                          type: boolean
                        join:
                          description: "How the node joins. If left out: `EKS` under an AWSManagedControlPlane, and otherwise `Kubeadm`."
                          enum:
                            - EKS
                            - Kubeadm
                            - Manual
                            - null
                          nullable: true
                          type: string
                        spec:
                          default: ""
                          description: "A bootdata spec, as a Tera template. It lies on top of the settings that join the cluster."
                          maxLength: 262144
                          type: string
                        vars:
                          description: "The template's variables, beside `cluster_name`, `machine_name` and `namespace`."
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                      type: object
                  required:
                    - spec
                  type: object
              required:
                - template
              type: object
          required:
            - spec
          title: BootdataConfigTemplate
          type: object
      served: true
      storage: true
