# An EC2NodeClass to commit or to apply. It has no secret in it; bootdata would refuse one.

terraform {
  required_version = ">= 1.5"
}

locals {
  cluster      = "prod"
  bottlerocket = "1.64.0"
  discovery    = [{ tags = { "karpenter.sh/discovery" = local.cluster } }]
}

module "user_data" {
  source = "../.."

  via        = "karpenter"
  variant    = "aws-k8s-1.33"
  os_version = local.bottlerocket

  mirrors = {
    "docker.io" = ["cache.example.com/hub"]
  }

  settings = {
    kernel = { sysctl = { "vm.max_map_count" = "262144" } }
  }
}

output "node_class" {
  description = "For `terraform output -raw node_class | kubectl apply --server-side -f -`."
  sensitive   = true
  value = yamlencode({
    apiVersion = "karpenter.k8s.aws/v1"
    kind       = "EC2NodeClass"
    metadata   = { name = "bottlerocket" }
    spec = {
      role                       = "KarpenterNodeRole-${local.cluster}"
      amiSelectorTerms           = [{ alias = "bottlerocket@v${local.bottlerocket}" }]
      subnetSelectorTerms        = local.discovery
      securityGroupSelectorTerms = local.discovery
      userData                   = module.user_data.user_data
    }
  })
}
