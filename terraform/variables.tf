variable "via" {
  description = "How the bytes reach the node. It decides what is written and what is checked, so it has no default."
  type        = string
  nullable    = false

  validation {
    condition     = contains(["ec2", "eks-managed", "eks-module-append", "karpenter", "vmware", "file"], var.via)
    error_message = "Use ec2, eks-managed, eks-module-append, karpenter, vmware or file."
  }
}

variable "spec" {
  description = "The path of a spec or template, best built from path.module."
  type        = string
  default     = null
}

variable "spec_text" {
  description = "A spec as text, in place of spec. It is never a template."
  type        = string
  default     = null
}

variable "base_dir" {
  description = "Where relative paths in these variables start. By default, the folder that Terraform runs in."
  type        = string
  default     = null
}

variable "with" {
  description = "Paths of layers to lay on the spec, lowest first. The variables below lie on top of them."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "vars" {
  description = "An object of template variables. They are kept in the state, so name a secret's source instead of its value."
  type        = any
  default     = null
}

variable "mirrors" {
  description = "The endpoints that pulls for each registry go to; \"*\" is every other registry."
  type        = map(list(string))
  default     = {}
  nullable    = false
}

variable "host_login" {
  description = "For each mirrored registry, whether the mirror's login is also written under its name."
  type        = map(bool)
  default     = {}
  nullable    = false
}

# Not an object type, which would drop a misspelt attribute without a word.
variable "registries" {
  description = "For each host: ca, login, password_from and identity_token_from, which name sources, and username and plain_http."
  type        = map(map(string))
  default     = {}
  nullable    = false

  validation {
    condition = length(setsubtract(
      flatten([for registry in values(var.registries) : keys(registry)]),
      ["ca", "login", "username", "password_from", "identity_token_from", "plain_http"],
    )) == 0
    error_message = "A host takes only ca, login, username, password_from, identity_token_from and plain_http."
  }
}

variable "trust" {
  description = "Further CAs for the whole node, by name: a source, or PEM text."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "settings" {
  description = "Bottlerocket's own settings, as an object with their own names: { kubernetes = { max-pods = 58 } }."
  type        = any
  default     = null
}

variable "secrets" {
  description = "The spec's [secrets]: deliver and store. Prefer to set it in the spec, where `bootdata publish` sees it too."
  type        = map(string)
  default     = null
}

variable "allow_secrets_in_state" {
  description = "Accept that secrets in the user data are kept in plain text in the state, in plans and in the launch template."
  type        = bool
  default     = false
}

variable "variant" {
  description = "The Bottlerocket variant, such as aws-k8s-1.33."
  type        = string
  default     = null
}

variable "os_version" {
  description = "The release of Bottlerocket, such as 1.64.0."
  type        = string
  default     = null
}

variable "gzip" {
  description = "Compress the user data. Both outputs are then base64."
  type        = bool
  default     = false
  nullable    = false
}

variable "strict" {
  description = "Fail on warnings, instead of showing them in a check block."
  type        = bool
  default     = false
}

variable "allow" {
  description = "Findings to accept: CODE, CODE:KEY, or the name of an unknown setting."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "region" {
  description = "The AWS region for sources. The aws provider's own settings do not reach bootdata."
  type        = string
  default     = null
}

variable "profile" {
  description = "The AWS profile for sources."
  type        = string
  default     = null
}

variable "role_arn" {
  description = "An AWS role to assume for sources."
  type        = string
  default     = null
}

variable "timeout" {
  description = "The deadline in seconds; 20 unless set."
  type        = number
  default     = null
}

variable "program" {
  description = "The bootdata binary, if it is not on the PATH."
  type        = string
  default     = "bootdata"
  nullable    = false
}
