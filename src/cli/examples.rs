//! The examples at the end of each command's `--help`.

pub const RENDER: &str = "Examples:
  # Write the user data of a spec
  bootdata render node.toml -o user-data.toml

  # Fail if the committed output of a fleet is out of date
  bootdata render fleet.toml --check";

pub const CHECK: &str = "Examples:
  # Find and check all user data in a repository
  bootdata check .

  # Check one file for a particular node
  bootdata check user-data.toml --variant aws-k8s-1.33 --via eks-managed

  # Write the evidence of a policy for an auditor
  bootdata check . --policy builtin:cis-level-1 --format markdown";

pub const DIFF: &str = "Examples:
  # Compare existing user data with a spec
  bootdata diff user-data.toml node.toml

  # Show what your uncommitted changes do to the nodes
  bootdata diff --base HEAD .";

pub const EXPLAIN: &str = "Examples:
  # Show the route of one image
  bootdata explain node.toml nginx:1.27

  # Show the settings that the node ends up with
  bootdata explain --settings node.toml";

pub const PROBE: &str = "Examples:
  # Ask the mirrors for an image, as the node would
  bootdata probe node.toml nginx:1.27";

pub const IMPORT: &str = "Examples:
  # Make a spec from RKE2's registry configuration
  bootdata import registries.yaml --os rke2 -o rke2.toml";

pub const PUBLISH: &str = "Examples:
  # Store the secret settings if the logins work
  bootdata publish node.toml --probe

  # Fail if the stored document is missing or out of date
  bootdata publish node.toml --check

  # Print the command that gives running nodes the new document
  bootdata publish node.toml --refresh-command eks:cluster-name=prod";

pub const TERRAFORM: &str = "Examples:
  # Answer a query such as {\"spec\": \"node.toml\"}, as the Terraform module sends it
  bootdata terraform < query.json";

pub const RULE: &str = "Examples:
  # Read about one finding
  bootdata rule endpoint-path";

pub const INIT: &str = "Examples:
  # Start a new spec
  bootdata init -o new.toml";

pub const SCHEMA: &str = "Examples:
  # Save the schema of specs for your editor
  bootdata schema > spec.schema.json";

pub const COMPLETIONS: &str = "Examples:
  # Save the completions for Bash
  bootdata completions bash > bootdata.bash";

pub const MAN: &str = "Examples:
  # Save the page, to read it with `man -l bootdata.1`
  bootdata man > bootdata.1";

pub const SECRET: &str = "Examples:
  # Write the Secret for the cluster `prod`
  bootdata capi secret node.toml --cluster prod > secret.yaml";

pub const MANIFESTS: &str = "Examples:
  # Write what `kubectl apply --server-side` needs
  bootdata capi manifests --image harbor.example.com/bootdata:v0.1.0 > bootdata.yaml";

pub const CONTROLLER: &str = "Examples:
  # Serve one namespace, with the current kubeconfig
  bootdata capi controller --namespace prod";
