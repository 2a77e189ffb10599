terraform {
  # `check` blocks came in 1.5.
  required_version = ">= 1.5"

  required_providers {
    external = {
      source  = "hashicorp/external"
      version = ">= 2.3"
    }
  }
}

locals {
  own_table = coalesce(var.os, "bottlerocket") == "bottlerocket" ? "settings" : var.os

  # bootdata leaves out what is null.
  layer = {
    target = {
      fallback    = var.fallback
      pause-image = var.pause_image
    }
    mirrors = {
      for registry in setunion(keys(var.mirrors), keys(var.host_login), keys(var.mirror_fallback)) : registry => {
        endpoints  = lookup(var.mirrors, registry, null)
        fallback   = lookup(var.mirror_fallback, registry, null)
        host-login = lookup(var.host_login, registry, null)
      }
    }
    registries = {
      for host, registry in var.registries : host => {
        ca             = lookup(registry, "ca", null)
        login          = lookup(registry, "login", null)
        username       = lookup(registry, "username", null)
        password       = lookup(registry, "password_from", null) == null ? null : { from = registry.password_from }
        identity-token = lookup(registry, "identity_token_from", null) == null ? null : { from = registry.identity_token_from }
        node-role      = tobool(lookup(registry, "node_role", null))
        plain-http     = tobool(lookup(registry, "plain_http", null))
        skip-verify    = tobool(lookup(registry, "skip_verify", null))
        client-cert    = lookup(registry, "client_cert", null)
        client-key     = lookup(registry, "client_key", null)
        proxy          = tobool(lookup(registry, "proxy", null))
      }
    }
    proxy = var.proxy == null ? null : {
      url      = try(var.proxy.url, null)
      login    = try(var.proxy.login, null)
      username = try(var.proxy.username, null)
      password = try(var.proxy.password_from, null) == null ? null : { from = var.proxy.password_from }
      ca       = try(var.proxy.ca, null)
      no-proxy = try(var.proxy.no_proxy, null)
    }
    trust             = var.trust
    secrets           = var.secrets
    (local.own_table) = var.settings
  }

  # The EKS module counts the parts while it plans, so their number must not depend on what bootdata answers.
  part_count   = var.part_count != null ? var.part_count : 2 + try(var.settings["cloud-init"].from == null ? 0 : length(flatten([var.settings["cloud-init"].from])), 0)
  part_indexes = range(coalesce(var.os, "al2023") == "al2023" ? local.part_count : 0)
  parts        = jsondecode(lookup(data.external.bootdata.result, "parts", "[]"))

  inputs = jsonencode([var.spec_text, var.vars, local.layer])
  # A data source's result loses the marks of its query. This empty text has them, and passes them on.
  marks = substr(local.inputs, 0, 0)
  # `issensitive` came in Terraform 1.8. Before 1.7, `nonsensitive` fails on a value that has no mark.
  has_sensitive_input = try(issensitive(local.inputs), can(nonsensitive(local.inputs)))
}

# Options go in the query, because an empty argument of `program` would vanish.
data "external" "bootdata" {
  program = [var.program, "terraform"]

  query = {
    spec                       = var.spec
    member                     = var.member
    spec_text                  = var.spec_text
    base_dir                   = var.base_dir
    with                       = jsonencode(var.with)
    layer                      = jsonencode(local.layer)
    vars                       = jsonencode(var.vars)
    vars_files                 = jsonencode(var.vars_files)
    os                         = var.os
    as                         = var.form
    variant                    = var.variant
    os_version                 = var.os_version
    via                        = var.via
    encode                     = var.gzip == null ? null : var.gzip ? "gzip+base64" : "plain"
    part_count                 = local.part_count
    strict                     = var.strict
    allow                      = jsonencode(var.allow)
    policy                     = jsonencode(var.policy)
    region                     = var.region
    profile                    = var.profile
    role_arn                   = var.role_arn
    timeout                    = var.timeout
    verify_published           = var.verify_published
    allow_secrets_in_state     = var.allow_secrets_in_state
    allow_proxy_login_in_state = var.allow_proxy_login_in_state
    sensitive                  = local.has_sensitive_input
  }

  lifecycle {
    precondition {
      condition     = var.via != null || var.member != null
      error_message = "Set via, since it decides what is written and what is checked. Only a member of a fleet gets it from there."
    }
  }
}

# Terraform shows nothing of what a program that succeeds writes to standard error.
check "bootdata_warnings" {
  assert {
    condition     = data.external.bootdata.result.warnings == ""
    error_message = data.external.bootdata.result.warnings
  }
}
