//! The commands and flags, and the options that they amount to.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};

use super::Failure;
use crate::deliver::{Encoding, Form};
use crate::fetch::StoreOptions;
use crate::input::{Input, read_bounded, reason};
use crate::options::Options;
use crate::report::Allowance;
use crate::target::{Os, Target, Variant, Version, Via, Word};
use crate::template::variables::Variables;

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
    Check {
        /// Specs or finished user data, each judged on its own; `-` is standard input
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        shared: Shared,
    },
    /// Show where each pull goes and who is offered which login; reads no secret and uses no network
    #[command(override_usage = "bootdata explain [OPTIONS] <SPEC> [IMAGE]...\n       \
                                bootdata explain [OPTIONS] <--hosts-dir <DIR>|--containerd-config <FILE>> [IMAGE]...")]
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

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Github,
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
    pub shared: Shared,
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
    pub shared: Shared,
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
    pub shared: Shared,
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
    pub shared: Shared,
}

#[derive(Args)]
pub struct Shared {
    /// How the user data is encoded
    #[arg(long, value_name = "ENCODING", value_parser = word::<Encoding>(), default_value = "plain")]
    pub encode: Encoding,
    /// Lay this file on top of the spec; may be repeated
    #[arg(long, value_name = "FILE")]
    with: Vec<PathBuf>,

    /// Set a variable to a text
    #[arg(long, value_name = "NAME=TEXT", help_heading = "Template variables")]
    var: Vec<String>,
    /// Set a variable to a number, boolean, list or table
    #[arg(long, value_name = "NAME=JSON", help_heading = "Template variables")]
    var_json: Vec<String>,
    /// Read variables from TOML, JSON or YAML; later files and the flags above win
    #[arg(long, value_name = "FILE", help_heading = "Template variables")]
    vars: Vec<PathBuf>,

    /// The node's OS
    #[arg(long, value_parser = word::<Os>(), help_heading = "Target (overrides [target])")]
    os: Option<Os>,
    /// Bottlerocket's variant, such as aws-k8s-1.33
    #[arg(long, help_heading = "Target (overrides [target])")]
    variant: Option<Variant>,
    /// The release of the OS, such as 1.64.0; for cloud-init and containerd, that of containerd
    #[arg(long, value_name = "VERSION", help_heading = "Target (overrides [target])")]
    os_version: Option<Version>,
    /// How the bytes travel to the node
    #[arg(long, value_name = "ROUTE", value_parser = word::<Via>(), help_heading = "Target (overrides [target])")]
    via: Option<Via>,

    /// The AWS region, for sources that name none
    #[arg(long, help_heading = "Secret stores")]
    region: Option<String>,
    /// The AWS profile
    #[arg(long, help_heading = "Secret stores")]
    profile: Option<String>,
    /// An AWS role to assume first
    #[arg(long, value_name = "ARN", help_heading = "Secret stores")]
    role_arn: Option<String>,
    /// The deadline for all secrets together, and that for all of a probe
    #[arg(long, value_name = "SECONDS", default_value_t = StoreOptions::default().deadline.as_secs(), value_parser = clap::value_parser!(u64).range(StoreOptions::DEADLINE_SECONDS), help_heading = "Secret stores")]
    timeout: u64,

    /// Fail on warnings too
    #[arg(long, help_heading = "Findings")]
    strict: bool,
    /// Accept findings: CODE, CODE:KEY, or the name of an unknown setting; may be repeated
    #[arg(long, value_name = "CODE", value_delimiter = ',', help_heading = "Findings")]
    allow: Vec<Allowance>,
    /// How findings are written
    #[arg(long, value_enum, default_value = "text", help_heading = "Findings")]
    pub format: Format,
}

fn word<W: Word + Send + Sync>() -> impl TypedValueParser<Value = W> {
    PossibleValuesParser::new(W::words()).try_map(|text| W::parse(&text))
}

impl Shared {
    pub fn options(&self, inputs: &mut Inputs) -> Result<Options, Failure> {
        Ok(Options {
            layers: inputs.open_all(&self.with)?,
            variable_files: inputs.open_all(&self.vars)?,
            variables: self.variables()?,
            target: Target { os: self.os, variant: self.variant.clone(), version: self.os_version, via: self.via },
            stores: StoreOptions {
                region: self.region.clone(),
                profile: self.profile.clone(),
                role_arn: self.role_arn.clone(),
                deadline: Duration::from_secs(self.timeout),
            },
            allowed: self.allow.clone(),
            strict: self.strict,
            encoding: self.encode,
            ..Options::default()
        })
    }

    /// Parsed here and not by clap, whose errors would quote the value.
    fn variables(&self) -> Result<Variables, Failure> {
        let mut variables = Variables::new();
        for assignment in &self.var {
            let (name, text) = split_assignment(assignment, "--var")?;
            variables.insert(name.to_owned(), text.into());
        }
        for assignment in &self.var_json {
            let (name, json) = split_assignment(assignment, "--var-json")?;
            let value = serde_json::from_str(json).map_err(|_| {
                Failure::Call(format!("the value of `--var-json {name}` is not JSON; for a text, use `--var`"))
            })?;
            if self.var.iter().any(|other| other.split('=').next() == Some(name)) {
                return Err(Failure::Call(format!("`{name}` is set by both `--var` and `--var-json`")));
            }
            variables.insert(name.to_owned(), value);
        }
        Ok(variables)
    }
}

fn split_assignment<'a>(assignment: &'a str, flag: &str) -> Result<(&'a str, &'a str), Failure> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let split = assignment.split_once('=').filter(|(name, _)| is_name(name));
    split.ok_or_else(|| Failure::Call(format!("`{flag}` takes NAME=VALUE, with a name of letters, digits and `_`")))
}

/// Opens the files of a command, of which one may be standard input.
#[derive(Default)]
pub struct Inputs {
    has_read_stdin: bool,
}

impl Inputs {
    pub fn open_all(&mut self, paths: &[PathBuf]) -> Result<Vec<Input>, Failure> {
        paths.iter().map(|path| self.open(path)).collect()
    }

    pub fn open(&mut self, path: &Path) -> Result<Input, Failure> {
        if path != "-" {
            return Ok(Input::file(path));
        }
        if std::mem::replace(&mut self.has_read_stdin, true) {
            return Err(Failure::Call("`-` is given twice, and standard input can be read only once".to_owned()));
        }
        let content = read_bounded(io::stdin().lock())
            .map_err(|error| Failure::Call(format!("cannot read standard input: {}", reason(&error))))?;
        Ok(Input::memory("<stdin>", content))
    }
}
