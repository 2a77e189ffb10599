output "user_data" {
  description = "The user data as text, for the EKS module and Karpenter."
  value       = sensitive(data.external.bootdata.result.user_data)
  sensitive   = true
}

output "user_data_base64" {
  description = "The user data in base64, for a launch template. Only this form is exact to the byte."
  value       = sensitive(data.external.bootdata.result.user_data_base64)
  sensitive   = true
}

output "parts" {
  description = "For al2023, the MIME parts for the EKS module's cloudinit_pre_nodeadm. For any other OS, they have no content."
  value = sensitive([
    for index in local.part_indexes : {
      content      = tostring(try(local.parts[index].content, ""))
      content_type = tostring(try(local.parts[index].content_type, null))
      filename     = tostring(try(local.parts[index].filename, null))
    }
  ])
  sensitive = true
}

output "review" {
  description = "The user data with a placeholder for each secret. A plan shows what changes in it, unless a variable of the module is sensitive."
  value       = "${local.marks}${data.external.bootdata.result.review}"
}

output "sha256" {
  description = "The hash of the bytes that the node gets. A weak password could be guessed from it."
  value       = sensitive(data.external.bootdata.result.sha256)
  sensitive   = true
}

output "bytes" {
  description = "The size of those bytes."
  value       = tonumber(data.external.bootdata.result.bytes)
}

output "warnings" {
  description = "The warnings, one each."
  value       = compact(split("\n", data.external.bootdata.result.warnings))
}

output "notes" {
  description = "What bootdata decided for you."
  value       = compact(split("\n", data.external.bootdata.result.notes))
}

output "boot_store" {
  description = "Where the node fetches its secrets, or null if they are inline."
  value       = lookup(data.external.bootdata.result, "boot_store", null)
}

output "iam_policy" {
  description = "The policy that the node's role needs for that, or null."
  value       = lookup(data.external.bootdata.result, "iam_policy", null)
}
