//! The commands, and the flags of each.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use super::shared::{CommonArguments, Format, hide_stores, word};
use crate::model::form::Form;
use crate::model::target::Os;
use crate::model::version::Version;
use crate::report::Allowance;

/// Turns a TOML spec of mirrors, CAs, logins and settings into checked user data for Bottlerocket and other node OSes.
#[derive(Parser)]
#[command(
    name = "bootdata",
    version,
    after_help = "Exit status: 0 done, 1 the input is wrong, 2 the call is wrong, 3 something outside failed."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write user data from a spec
    Render(Render),
    /// Report what the node would refuse or misread; reads no secret and uses no network
    #[command(mut_args = hide_stores)]
    Check {
        /// Specs, or Bottlerocket's finished user data, each judged on its own; `-` is standard input
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        shared: CommonArguments,
    },
    /// Show where each pull goes and who is offered which login; reads no secret and uses no network
    #[command(override_usage = "bootdata explain [OPTIONS] <SPEC> [IMAGE]...\n       \
                                bootdata explain [OPTIONS] <--hosts-dir <DIR>|--containerd-config <FILE>> [IMAGE]...")]
    #[command(mut_args = hide_stores)]
    Explain(Explain),
    /// Try the mirrors for real, with only the trust and the logins that the node will have
    Probe(Probe),
    /// Turn another tool's registry configuration into a spec
    Import(Import),
    /// Store the secret settings that nodes fetch at boot, and print the IAM policy that they need
    Publish(Publish),
    /// Answer a query of Terraform's `external` data source, read from standard input
    Terraform,
    /// Make bootstrap data for Cluster API
    #[command(subcommand)]
    Capi(super::capi::Capi),
    /// Print a commented starter spec
    Init {
        /// Write it to this new file instead
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Print a JSON Schema for editors
    Schema {
        #[arg(value_enum, default_value_t)]
        kind: SchemaKind,
    },
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, for `man`
    Man,
    /// Print a generated page of the docs
    #[command(hide = true)]
    Reference { page: Page },
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum SchemaKind {
    /// For specs, settings included
    #[default]
    Spec,
    /// For finished user data
    Settings,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Page {
    Codes,
    Settings,
    #[cfg(feature = "controller")]
    Crds,
}

#[derive(Args)]
pub struct Render {
    /// The spec, or several with --out-dir; `-` is standard input
    #[arg(required = true, value_name = "SPEC")]
    pub specs: Vec<PathBuf>,
    /// Write to this file, with mode 0600, instead of standard output
    #[arg(short, long, value_name = "FILE", conflicts_with = "out_dir")]
    pub output: Option<PathBuf>,
    /// Write one file for each spec into this folder, or a tree of files
    #[arg(long, value_name = "DIR")]
    pub out_dir: Option<PathBuf>,
    /// Write another form that the OS has
    #[arg(long = "as", value_name = "FORM", value_parser = word::<Form>())]
    pub form: Option<Form>,
    /// The `metadata.name` of an EC2NodeClass patch
    #[arg(long, requires = "form")]
    pub name: Option<String>,
    /// Read no secret and write a placeholder for each, for review
    #[arg(long)]
    pub redact: bool,
    #[command(flatten)]
    pub shared: CommonArguments,
}

#[derive(Args)]
pub struct Explain {
    /// A spec or finished user data, and then images; with none, every registry that has an entry
    #[arg(value_name = "SPEC|IMAGE")]
    pub words: Vec<String>,
    /// In place of a spec: a node's certs.d
    #[arg(long, value_name = "DIR")]
    pub hosts_dir: Option<PathBuf>,
    /// In place of a spec: a node's config.toml
    #[arg(long, value_name = "FILE")]
    pub containerd_config: Option<PathBuf>,
    /// The release of containerd, where the OS does not bring its own; by default the newest known
    #[arg(long, value_name = "VERSION")]
    pub containerd_version: Option<Version>,
    #[command(flatten)]
    pub shared: CommonArguments,
}

#[derive(Args)]
pub struct Probe {
    /// A spec or finished user data; `-` is standard input
    pub spec: PathBuf,
    /// Images to ask for; with none, each registry's API and login are tried
    #[arg(value_name = "IMAGE")]
    pub images: Vec<String>,
    /// Also try the upstreams that pulls fall back to
    #[arg(long)]
    pub upstream: bool,
    #[command(flatten)]
    pub shared: CommonArguments,
}

#[derive(Args)]
pub struct Import {
    /// A registries.yaml, a Rancher or EKS Anywhere Cluster, a KubeOne manifest, Kubespray's variables, a Docker
    /// config.json, a certs.d folder, containerd's config.toml or Bottlerocket user data; `-` is standard input
    pub file: PathBuf,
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
pub struct Publish {
    /// Specs that have `deliver = "boot"`; `-` is standard input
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
    /// Overwrite a value that this spec did not publish, and own it from now on
    #[arg(long, group = "action")]
    pub force: bool,
    #[command(flatten)]
    pub shared: CommonArguments,
}
