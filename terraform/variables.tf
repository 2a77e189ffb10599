variable "via" {
  description = "How the bytes reach the node. It decides what is written and what is checked, so it is required, unless member is set."
  type        = string
  default     = null

  validation {
    condition     = contains(["ec2", "eks-managed", "eks-module-append", "karpenter", "vmware", "file"], coalesce(var.via, "ec2"))
    error_message = "Use ec2, eks-managed, eks-module-append, karpenter, vmware or file."
  }
}

variable "spec" {
  description = "The path of a spec, a template or a fleet, best built from path.module."
  type        = string
  default     = null
}

variable "member" {
  description = "The member of that fleet to render, as CLUSTER/GROUP. The other variables override what the fleet says."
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

variable "vars_files" {
  description = "Paths of TOML, JSON or YAML files of template variables, lowest first. They are beneath vars."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "mirrors" {
  description = "The endpoints that pulls for each registry go to; \"*\" is every other registry."
  type        = map(list(string))
  default     = {}
  nullable    = false
}

variable "fallback" {
  description = "Whether pulls may go on from a mirror to the upstream. Bottlerocket can turn this off only for named registries."
  type        = bool
  default     = null
}

variable "mirror_fallback" {
  description = "The same for single registries."
  type        = map(bool)
  default     = {}
  nullable    = false
}

variable "pause_image" {
  description = "The image of a pod's sandbox, if it is not the runtime's own choice."
  type        = string
  default     = null
}

variable "host_login" {
  description = "For each mirrored registry, whether the mirror's login is also written under its name."
  type        = map(bool)
  default     = {}
  nullable    = false
}

# Not an object type, which would drop a misspelt attribute without a word.
variable "registries" {
  description = "For each host: ca, login, password_from, identity_token_from, client_cert and client_key, which name sources, and username, node_role, plain_http, skip_verify and proxy."
  type        = map(map(string))
  default     = {}
  nullable    = false

  validation {
    condition = length(setsubtract(
      flatten([for registry in values(var.registries) : keys(registry)]),
      ["ca", "login", "username", "password_from", "identity_token_from", "node_role", "plain_http", "skip_verify", "client_cert", "client_key", "proxy"],
    )) == 0
    error_message = "A host takes only ca, login, username, password_from, identity_token_from, node_role, plain_http, skip_verify, client_cert, client_key and proxy."
  }
}

variable "trust" {
  description = "Further CAs for the whole node, by name: a source, or PEM text."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "proxy" {
  description = "The nodes' HTTP proxy: url, username and the list no_proxy, and login, password_from and ca, which name sources."
  type        = any
  default     = null

  validation {
    condition = var.proxy == null || try(length(setsubtract(
      keys(var.proxy), ["url", "login", "username", "password_from", "ca", "no_proxy"],
    )) == 0, false)
    error_message = "The proxy takes only url, login, username, password_from, ca and no_proxy."
  }
}

variable "settings" {
  description = "Bottlerocket's own settings, or the table of the OS that `os` names, as an object: { kubernetes = { max-pods = 58 } }."
  type        = any
  default     = null
}

variable "secrets" {
  description = "The spec's [secrets]: deliver, store and inline. Prefer to set it in the spec, where `bootdata publish` sees it too."
  type        = any
  default     = null
}

variable "allow_secrets_in_state" {
  description = "Accept that secrets in the user data are kept in plain text in the state, in plans and in the launch template."
  type        = bool
  default     = false
}

variable "allow_proxy_login_in_state" {
  description = "Accept that only for the proxy's login, which a spec that fetches its other secrets at boot keeps with inline."
  type        = bool
  default     = false
}

variable "verify_published" {
  description = "Fail the plan if the document that nodes fetch at boot is not in its store. Nothing of it is kept in the state."
  type        = bool
  default     = false
}

variable "os" {
  description = "The node's OS: bottlerocket, cloud-init, al2023, k3s, rke2, flatcar or talos. By default, that of the spec."
  type        = string
  default     = null
}

variable "form" {
  description = "Another form that the OS has, such as mime."
  type        = string
  default     = null
}

variable "variant" {
  description = "The Bottlerocket variant, such as aws-k8s-1.33."
  type        = string
  default     = null
}

variable "os_version" {
  description = "The release of the OS, such as 1.64.0."
  type        = string
  default     = null
}

variable "gzip" {
  description = "Compress the user data. Both outputs are then base64. It is off, unless a fleet says otherwise."
  type        = bool
  default     = null
}

variable "part_count" {
  description = "The length of the output parts: by default 2, and one more for each file that settings has in cloud-init.from. Further files share the last part."
  type        = number
  default     = null
}

variable "strict" {
  description = "Fail on warnings, instead of showing them in a check block. It is off, unless a fleet says otherwise."
  type        = bool
  default     = null
}

variable "allow" {
  description = "Findings to accept: CODE, CODE:KEY, or the name of an unknown setting."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "policy" {
  description = "Policies that the node must meet: files, or builtin:cis-level-1 and builtin:cis-level-2."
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
