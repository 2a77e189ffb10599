//! The flags that most commands have, and the options that they amount to.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, Args, ValueEnum};

use super::{CommandError, progress};
use crate::base::limits::DEADLINE_SECONDS;
use crate::base::{Keyword, open_pipe, reason};
use crate::discover::read_stream;
use crate::load::template::spelling::{ParsingLosses, Spellings};
use crate::load::template::variables::Variables;
use crate::load::{Input, LoadOptions};
use crate::model::{Encoding, Os, Target, Variant, Version, Via};
use crate::report::text::Verbosity;
use crate::report::{Allowance, Report};
use crate::request::Request;
use crate::request::config::Configs;

const STORES: &str = "Secret stores";

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Github,
    Sarif,
    /// Only `check` and `diff` have it.
    #[value(hide = true)]
    Markdown,
}

/// How findings are written.
#[derive(Clone, Copy)]
pub struct Style {
    pub format: Format,
    pub verbosity: Verbosity,
}

impl From<Format> for Style {
    fn from(format: Format) -> Self {
        Self { format, verbosity: Verbosity::Normal }
    }
}

#[derive(Args)]
pub struct CommonArguments {
    /// How the user data is encoded; plain unless set
    #[arg(long, value_name = "ENCODING", value_parser = word::<Encoding>())]
    encode: Option<Encoding>,
    /// Merge this file on top of the spec; may be repeated
    #[arg(long, value_name = "FILE")]
    with: Vec<PathBuf>,
    /// Take only the documents or a fleet's members with this name, such as 'prod-*/gpu', or with ! leave them out; may be repeated
    #[arg(long, value_name = "PATTERN")]
    only: Vec<String>,

    /// Set a variable to a string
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
    /// Keep the platform and the flavour of each variant, and take this version of Kubernetes, such as 1.34
    #[arg(long, value_name = "VERSION", value_parser = Variant::parse_kubernetes, help_heading = "Target (overrides [target])")]
    kubernetes: Option<u32>,
    /// The release of the OS, such as 1.64.0; for cloud-init and containerd, that of containerd
    #[arg(long, value_name = "VERSION", help_heading = "Target (overrides [target])")]
    os_version: Option<Version>,
    /// How the user data is delivered to the node
    #[arg(long, value_name = "DELIVERY", value_parser = word::<Via>(), help_heading = "Target (overrides [target])")]
    via: Option<Via>,

    /// The AWS region, for sources that name none
    #[arg(long, help_heading = STORES)]
    region: Option<String>,
    /// The AWS profile
    #[arg(long, help_heading = STORES)]
    profile: Option<String>,
    /// An AWS role to assume first
    #[arg(long, value_name = "ARN", help_heading = STORES)]
    role_arn: Option<String>,
    /// The time limit for reading all secrets, and separately for a whole probe; 20 unless set
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(DEADLINE_SECONDS), help_heading = STORES)]
    timeout: Option<u64>,

    /// Fail on warnings too
    #[arg(long, help_heading = "Findings")]
    strict: bool,
    /// Accept findings: CODE, CODE:KEY, or the name of an unknown setting; may be repeated
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = Allowance::of_option, help_heading = "Findings")]
    allow: Vec<Allowance>,
    /// How findings are written
    #[arg(long, value_enum, default_value = "text", help_heading = "Findings")]
    pub format: Format,
    /// Show no notes and no progress
    #[arg(short, long, conflicts_with = "verbose", help_heading = "Findings")]
    quiet: bool,
    /// Show every note, with its source line
    #[arg(short, long, help_heading = "Findings")]
    verbose: bool,
}

#[derive(Args)]
pub struct PolicyArguments {
    /// Enforce a policy: a file, builtin:cis-level-1 or builtin:cis-level-2; may be repeated
    #[arg(long, value_name = "POLICY", help_heading = "Findings")]
    policy: Vec<String>,
}

impl PolicyArguments {
    pub fn add_to(&self, request: &mut Request) -> Result<(), Report> {
        request.add_policies(&self.policy, Path::new(""))
    }
}

#[derive(Args)]
pub struct ConfigArguments {
    /// Read no .bootdata.toml
    #[arg(long)]
    no_config: bool,
}

impl ConfigArguments {
    /// `request` with the configuration files around `inputs`.
    pub fn apply(&self, request: Request, inputs: &[Input]) -> Request {
        Request { configs: (!self.no_config).then(|| Arc::new(Configs::new(inputs))), ..request }
    }

    /// The same for a command that describes nodes, and so does not take on the demands that `check` makes.
    pub fn apply_without_demands(&self, request: Request, inputs: &[Input]) -> Request {
        self.apply(Request { strict: request.strict.or(Some(false)), complete: Some(false), ..request }, inputs)
    }
}

/// Hides the store flags of a command that reads no store. It still takes them, so one set of flags serves all
/// commands.
pub fn hide_stores(flag: Arg) -> Arg {
    if flag.get_help_heading() == Some(STORES) { flag.hide(true) } else { flag }
}

pub fn word<W: Keyword + Send + Sync>() -> impl TypedValueParser<Value = W> {
    PossibleValuesParser::new(W::words()).try_map(|text| W::parse(&text))
}

impl CommonArguments {
    pub fn style(&self) -> Style {
        let verbosity = match (self.quiet, self.verbose) {
            (true, _) => Verbosity::Quiet,
            (_, true) => Verbosity::Verbose,
            _ => Verbosity::Normal,
        };
        Style { format: self.format, verbosity }
    }

    pub fn request(&self, inputs: &mut Inputs) -> Result<Request, CommandError> {
        if self.format == Format::Markdown {
            return Err(CommandError::Usage("only `check` and `diff` have `--format markdown`".to_owned()));
        }
        self.request_in_any_format(inputs)
    }

    pub fn request_in_any_format(&self, inputs: &mut Inputs) -> Result<Request, CommandError> {
        let (variables, spellings) = self.variables()?;
        Ok(Request {
            load: LoadOptions {
                layers: inputs.open_all(&self.with)?,
                variable_files: inputs.open_all(&self.vars)?,
                variables,
                spellings,
                ..LoadOptions::default()
            },
            target: Target {
                os: self.os,
                variant: self.variant.clone(),
                version: self.os_version,
                via: self.via,
                kubernetes: self.kubernetes,
            },
            encoding: self.encode,
            region: self.region.clone(),
            profile: self.profile.clone(),
            role_arn: self.role_arn.clone(),
            timeout: self.timeout.map(Duration::from_secs),
            strict: self.strict.then_some(true),
            allowances: self.allow.clone(),
            only: self.only.clone(),
            on_progress: if self.quiet { None } else { Some(progress::show) },
            ..Request::default()
        })
    }

    /// Parsed here and not by clap, whose errors would quote the value. Also returns how their numbers were typed.
    fn variables(&self) -> Result<(Variables, Spellings), CommandError> {
        let (mut variables, mut spellings) = (Variables::new(), Spellings::new());
        for assignment in &self.var {
            let (name, text) = split_assignment(assignment, "--var")?;
            variables.insert(name.to_owned(), text.into());
        }
        for assignment in &self.var_json {
            let (name, json) = split_assignment(assignment, "--var-json")?;
            let value = serde_json::from_str(json).map_err(|_| {
                CommandError::Usage(format!("the value of `--var-json {name}` is not JSON; for a text, use `--var`"))
            })?;
            if self.var.iter().any(|other| other.split('=').next() == Some(name)) {
                return Err(CommandError::Usage(format!("`{name}` is set by both `--var` and `--var-json`")));
            }
            let losses = ParsingLosses::of_json(json, &format!("/{name}"));
            if losses.repeated_name.is_some() {
                return Err(CommandError::Usage(format!("the value of `--var-json {name}` sets a name twice")));
            }
            spellings.retain(|pointer, _| pointer.split('/').nth(1) != Some(name));
            spellings.extend(losses.spellings);
            variables.insert(name.to_owned(), value);
        }
        Ok((variables, spellings))
    }
}

fn split_assignment<'a>(assignment: &'a str, flag: &str) -> Result<(&'a str, &'a str), CommandError> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let split = assignment.split_once('=').filter(|(name, _)| is_name(name));
    split.ok_or_else(|| {
        CommandError::Usage(format!("`{flag}` takes NAME=VALUE, with a name of letters, digits and `_`"))
    })
}

/// Opens the files of a command, of which one may be standard input.
#[derive(Default)]
pub struct Inputs {
    has_read_stdin: bool,
}

impl Inputs {
    pub fn open_all(&mut self, paths: &[PathBuf]) -> Result<Vec<Input>, CommandError> {
        paths.iter().map(|path| self.open(path)).collect()
    }

    pub fn open(&mut self, path: &Path) -> Result<Input, CommandError> {
        if path != "-" {
            // A pipe cannot be opened again, as a file is that turns out to be a large plan.
            let content = open_pipe(path).map(read_stream).transpose();
            let content = content.map_err(|error| {
                CommandError::Usage(format!("cannot read `{}`: {}", path.display(), reason(&error)))
            })?;
            return Ok(content.map_or_else(|| Input::file(path), |content| Input::memory(path, content)));
        }
        if std::mem::replace(&mut self.has_read_stdin, true) {
            return Err(CommandError::Usage("`-` is given twice, and standard input can be read only once".to_owned()));
        }
        let content = read_stream(io::stdin().lock())
            .map_err(|error| CommandError::Usage(format!("cannot read standard input: {}", reason(&error))))?;
        Ok(Input::stdin(content))
    }
}
