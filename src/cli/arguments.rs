//! The commands, and the flags of each.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use super::examples;
use super::shared::{CommonArguments, ConfigArguments, Format, PolicyArguments, hide_stores, word};
use crate::commands::publish::output::InstanceTag;
use crate::model::{Form, Os, Version};
use crate::report::{Allowance, Code};

/// Turns a TOML spec of mirrors, CAs, logins and settings into checked user data for Bottlerocket and other node OSes.
#[derive(Parser)]
#[command(
    name = "bootdata",
    version,
    after_help = "Exit status: 0 success, 1 invalid input, 2 invalid usage, 3 a store, registry or disk failed, 4 `diff --exit-code` found nodes to replace."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write user data from a spec
    #[command(after_help = examples::RENDER)]
    Render(RenderArguments),
    /// Report what the node would refuse or misread; reads no secret and uses no network
    #[command(mut_args = hide_stores, mut_arg("format", |flag| flag.help("How findings are written: text, json, github, sarif, or markdown for the evidence of policies").hide_possible_values(true)))]
    #[command(after_help = examples::CHECK)]
    Check(CheckArguments),
    /// Show what changes for the nodes, and whether they are replaced; reads no secret store
    #[command(
        override_usage = "bootdata diff [OPTIONS] <OLD> <NEW>\n       bootdata diff [OPTIONS] --base <REV> <PATH>\n       \
                          bootdata diff [OPTIONS] <PLAN>"
    )]
    #[command(mut_args = hide_stores, mut_arg("format", |flag| flag.help("How the result is written: text, json, markdown, or github for the new findings").hide_possible_values(true)))]
    #[command(after_help = examples::DIFF)]
    Diff(DiffArguments),
    /// Show where each pull goes and who is offered which login; reads no secret and uses no network
    #[command(override_usage = "bootdata explain [OPTIONS] <PATH> [IMAGE]...\n       \
                                bootdata explain [OPTIONS] <--hosts-dir <DIR>|--containerd-config <FILE>> [IMAGE]...")]
    #[command(mut_args = hide_stores)]
    #[command(after_help = examples::EXPLAIN)]
    Explain(ExplainArguments),
    /// Connect to the mirrors, with only the CAs and the logins that the node will have
    #[command(after_help = examples::PROBE)]
    Probe(ProbeArguments),
    /// Turn user data, or another tool's registry configuration, into a spec
    #[command(after_help = examples::IMPORT)]
    Import(ImportArguments),
    /// Store the secret settings that nodes fetch at boot, and print the IAM policy that they need
    #[command(after_help = examples::PUBLISH)]
    Publish(PublishArguments),
    /// Answer a query of Terraform's `external` data source, read from standard input
    #[command(after_help = examples::TERRAFORM)]
    Terraform,
    /// Make bootstrap data for Cluster API
    #[command(subcommand)]
    Capi(super::capi::Capi),
    /// Print what a finding means and how to fix it, or list all codes
    #[command(after_help = examples::RULE)]
    Rule {
        /// The word in brackets after `error`, `warning` or `note`
        code: Option<Code>,
    },
    /// Print a commented starter spec
    #[command(after_help = examples::INIT)]
    Init {
        /// Write it to this new file instead
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Print a JSON Schema for editors
    #[command(after_help = examples::SCHEMA)]
    Schema {
        #[arg(value_enum, default_value_t)]
        kind: SchemaKind,
    },
    /// Print shell completions
    #[command(after_help = examples::COMPLETIONS)]
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, for `man`
    #[command(after_help = examples::MAN)]
    Man,
    /// Print a generated page of the docs
    #[command(hide = true)]
    Reference { page: ReferencePage },
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum SchemaKind {
    /// For specs, settings included
    #[default]
    Spec,
    /// For finished user data
    Settings,
    /// For fleet files
    Fleet,
    /// For .bootdata.toml
    Config,
    /// For policies
    Policy,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ReferencePage {
    Codes,
    Settings,
    #[cfg(feature = "controller")]
    Crds,
}

#[derive(Args)]
pub struct CheckArguments {
    /// Folders to search, specs, user data, or files that hold user data; `-` is standard input
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// The input is all that the node gets, so require the settings that it needs to join
    #[arg(long)]
    pub complete: bool,
    /// Take TOML files and standard input as Terraform, Go or Jinja templates
    #[arg(long)]
    pub template: bool,
    /// Pass over named files that hold no user data, as in a folder
    #[arg(long)]
    pub skip_other_files: bool,
    #[command(flatten)]
    pub policy: PolicyArguments,
    #[command(flatten)]
    pub config: ConfigArguments,
    #[command(flatten)]
    pub shared: CommonArguments,
}

#[derive(Args)]
pub struct RenderArguments {
    /// The spec, several with --out-dir, or a fleet; `-` is standard input
    #[arg(required = true, value_name = "SPEC")]
    pub specs: Vec<PathBuf>,
    /// Write to this file instead of standard output; on Unix it gets mode 0600
    #[arg(short, long, value_name = "FILE", conflicts_with = "out_dir")]
    pub output: Option<PathBuf>,
    /// Write one file for each spec into this folder, or a tree of files
    #[arg(long, value_name = "DIR")]
    pub out_dir: Option<PathBuf>,
    /// Write another of the OS's output forms
    #[arg(long = "as", value_name = "FORM", value_parser = word::<Form>())]
    pub form: Option<Form>,
    /// The `metadata.name` of an EC2NodeClass patch
    #[arg(long, requires = "form")]
    pub name: Option<String>,
    /// Read no secret and write a placeholder for each, for review
    #[arg(long)]
    pub redact: bool,
    /// Write nothing, and fail if a file is missing, differs or is stale
    #[arg(long)]
    pub check: bool,
    #[command(flatten)]
    pub policy: PolicyArguments,
    #[command(flatten)]
    pub shared: CommonArguments,
}

#[derive(Args)]
pub struct DiffArguments {
    /// Two files or two folders, one of them with --base, or a Terraform plan in JSON; `-` is standard input
    #[arg(required = true, num_args = 1..=2, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Take the old side from this git revision, with all the files that it reads
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    /// Exit with 4 if nodes must or may have to be replaced, or if a member is removed
    #[arg(long)]
    pub exit_code: bool,
    /// Exit with 1 if the new side has an error that the old side lacks, or with --strict a warning
    #[arg(long)]
    pub fail_on_new: bool,
    #[command(flatten)]
    pub config: ConfigArguments,
    #[command(flatten)]
    pub shared: CommonArguments,
}

#[derive(Args)]
pub struct ExplainArguments {
    /// A folder or any file that `check` takes, and then images; with none, every registry that has an entry
    #[arg(value_name = "PATH|IMAGE")]
    pub words: Vec<String>,
    /// Show the settings that a Bottlerocket or AL2023 node ends up with, and where each comes from, instead of its routes
    #[arg(long, conflicts_with_all = ["hosts_dir", "containerd_config"])]
    pub settings: bool,
    /// Take TOML files and standard input as Terraform, Go or Jinja templates
    #[arg(long)]
    pub template: bool,
    /// Explain a node's certs.d folder instead of a spec
    #[arg(long, value_name = "DIR")]
    pub hosts_dir: Option<PathBuf>,
    /// Explain a node's config.toml instead of a spec
    #[arg(long, value_name = "FILE")]
    pub containerd_config: Option<PathBuf>,
    /// The release of containerd, where the OS does not bring its own; by default the newest known
    #[arg(long, value_name = "VERSION")]
    pub containerd_version: Option<Version>,
    #[command(flatten)]
    pub config: ConfigArguments,
    #[command(flatten)]
    pub shared: CommonArguments,
}

#[derive(Args)]
pub struct ProbeArguments {
    /// A folder, or any file that `check` takes; `-` is standard input
    pub path: PathBuf,
    /// Images to ask for; with none, each registry's API and login are tried
    #[arg(value_name = "IMAGE")]
    pub images: Vec<String>,
    /// Take TOML files and standard input as Terraform, Go or Jinja templates
    #[arg(long)]
    pub template: bool,
    /// Also try the upstreams that pulls fall back to
    #[arg(long)]
    pub upstream: bool,
    #[command(flatten)]
    pub config: ConfigArguments,
    #[command(flatten)]
    pub shared: CommonArguments,
}

#[derive(Args)]
pub struct ImportArguments {
    /// A folder or any file that `check` takes, a Rancher or EKS Anywhere Cluster, a KubeOne manifest, Kubespray's
    /// variables, a Docker config.json, a certs.d folder or containerd's config.toml; `-` is standard input
    pub path: PathBuf,
    /// Take the document with this name, where there are several
    #[arg(long, value_name = "PATTERN")]
    pub only: Vec<String>,
    /// Take TOML files and standard input as Terraform, Go or Jinja templates
    #[arg(long)]
    pub template: bool,
    /// Write the spec to this new file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// With a certs.d folder: the config.toml that has the logins
    #[arg(long, value_name = "FILE")]
    pub containerd_config: Option<PathBuf>,
    /// The OS that the spec is for; by default that of the file
    #[arg(long, value_parser = word::<Os>())]
    pub os: Option<Os>,
    /// Fail if anything cannot be carried over
    #[arg(long)]
    pub strict: bool,
    /// Accept findings: CODE or CODE:KEY; may be repeated
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    pub allow: Vec<Allowance>,
    /// How findings are written
    #[arg(long, value_enum, default_value = "text")]
    pub format: Format,
}

#[derive(Args)]
pub struct PublishArguments {
    /// Specs that have `deliver = "boot"`, or a fleet; `-` is standard input
    #[arg(required = true, value_name = "SPEC")]
    pub specs: Vec<PathBuf>,
    /// Store nothing, and fail if the stored document is absent or stale
    #[arg(long, group = "action")]
    pub check: bool,
    /// Store nothing, and print the document, secrets included
    #[arg(long, group = "action")]
    pub print: bool,
    /// Only print the IAM policy; reads no secret and uses no network
    #[arg(long, group = "action")]
    pub iam_policy: bool,
    /// Only print the Systems Manager command that makes running nodes fetch their secrets again; it is sent to the
    /// instances with this tag, such as eks:cluster-name=prod
    #[arg(long, group = "action", value_name = "TAG=VALUES")]
    pub refresh_command: Option<InstanceTag>,
    /// Overwrite a value that this spec did not publish, and own it from now on
    #[arg(long, group = "action")]
    pub force: bool,
    /// Try the logins on their registries first, and store nothing unless all work
    #[arg(long, conflicts_with_all = ["iam_policy", "refresh_command"])]
    pub probe: bool,
    #[command(flatten)]
    pub shared: CommonArguments,
}
