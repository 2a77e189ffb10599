# An AL2023 node group of the EKS module, whose pods pull through an ECR pull-through cache.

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

locals {
  ecr = "111122223333.dkr.ecr.eu-west-1.amazonaws.com"
}

module "user_data" {
  source = "../.."

  os  = "al2023"
  via = "eks-managed"

  mirrors    = { "docker.io" = ["${local.ecr}/docker-hub"] }
  registries = { (local.ecr) = { node_role = true } }

  settings = {
    kubelet = { config = { shutdownGracePeriod = "30s" } }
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
    general = {
      ami_type = "AL2023_x86_64_STANDARD"
      # Terraform 1.5 cannot loop over a sensitive list, and needs nonsensitive() around this.
      cloudinit_pre_nodeadm = module.user_data.parts
    }
  }
}
