# The same settings for both kinds of node group of the EKS module. Each has its own route.

terraform {
  required_version = ">= 1.5"
}

variable "vpc_id" {
  description = "The cluster's VPC."
  type        = string
}

variable "subnet_ids" {
  description = "The nodes' subnets."
  type        = list(string)
}

module "user_data" {
  source = "../.."

  # The module's header is on for self-managed groups, and with enable_bootstrap_user_data.
  for_each = { managed = "eks-managed", self_managed = "eks-module-append" }

  via     = each.value
  variant = "aws-k8s-1.33"

  mirrors = {
    "docker.io" = ["cache.example.com/hub"]
  }

  settings = {
    kubernetes = {
      max-pods    = 58
      node-labels = { "example.com/team" = "payments" }
    }
  }
}

module "eks" {
  source  = "terraform-aws-modules/eks/aws"
  version = "~> 21.19"

  name               = "prod"
  kubernetes_version = "1.33"
  vpc_id             = var.vpc_id
  subnet_ids         = var.subnet_ids

  eks_managed_node_groups = {
    managed = {
      # The default type would wrap the user data in MIME.
      ami_type             = "BOTTLEROCKET_x86_64"
      bootstrap_extra_args = module.user_data["managed"].user_data
    }
  }

  self_managed_node_groups = {
    self_managed = {
      ami_type             = "BOTTLEROCKET_x86_64"
      bootstrap_extra_args = module.user_data["self_managed"].user_data
    }
  }
}
