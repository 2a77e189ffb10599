# A launch template for self-managed EKS nodes that fetch their registry login at boot.

terraform {
  required_version = ">= 1.5"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = ">= 5.0"
    }
  }
}

variable "cluster" {
  description = "The EKS cluster to join. The certificate is base64, as EKS gives it."
  type        = object({ name = string, endpoint = string, certificate = string })
}

variable "node_role" {
  description = "The name of the nodes' IAM role."
  type        = string
}

module "user_data" {
  source = "../.."

  via  = "ec2"
  spec = "${path.module}/node.toml"

  settings = {
    kubernetes = {
      cluster-name        = var.cluster.name
      api-server          = var.cluster.endpoint
      cluster-certificate = var.cluster.certificate
    }
  }
}

resource "aws_iam_role_policy" "fetch_settings" {
  name   = "fetch-node-settings"
  role   = var.node_role
  policy = module.user_data.iam_policy
}

resource "aws_launch_template" "nodes" {
  name_prefix = "${var.cluster.name}-"
  image_id    = "resolve:ssm:/aws/service/bottlerocket/aws-k8s-1.33/x86_64/latest/image_id"
  user_data   = module.user_data.user_data_base64

  # A node that launches before it may read the store stops booting.
  depends_on = [aws_iam_role_policy.fetch_settings]
}
