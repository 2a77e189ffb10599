- id: bootdata-check
  name: bootdata check
  description: Refuse user data and specs that would not boot
  entry: scripts/pre-commit-hook
  language: script
  files: (\.(toml|tera|tf|tofu|tfvars|hcl|tftpl|tpl|tmpl|gotmpl|template|j2|jinja2?|ya?ml|json|sh|bash|mime|bu|ign|patch)|user[-_]?data)$
  require_serial: true
- id: bootdata-check-installed
  name: bootdata check
  description: The same, with the bootdata that is on the PATH
  entry: bootdata check --skip-other-files
  language: system
  files: (\.(toml|tera|tf|tofu|tfvars|hcl|tftpl|tpl|tmpl|gotmpl|template|j2|jinja2?|ya?ml|json|sh|bash|mime|bu|ign|patch)|user[-_]?data)$
  require_serial: true
