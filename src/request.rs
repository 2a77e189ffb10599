//! What a run is told besides its input.

use std::path::PathBuf;
use std::str::FromStr;

use crate::base::Keyword;
use crate::deliver::OutputOptions;
use crate::load::{Input, LoadOptions};
use crate::model::{Encoding, Form, Os, Target, Via};
use crate::os::bottlerocket::check::CheckOptions;
use crate::report::{Allowance, Findings};
use crate::resolve::Sources;
use crate::stores::StoreOptions;

/// The options of [`render`](crate::render) and [`check`](crate::check). Each method does what
/// the command's flag of that name does.
#[derive(Clone, Default)]
pub struct Options {
    pub(crate) load: LoadOptions,
    pub(crate) target: Target,
    pub(crate) stores: StoreOptions,
    pub(crate) allowed: Vec<Allowance>,
    pub(crate) strict: bool,
    pub(crate) is_complete: bool,
    pub(crate) is_template: bool,
    pub(crate) output: OutputOptions,
    pub(crate) fleet: FleetFlags,
}

/// The flags that matter only for a fleet.
#[derive(Clone, Default)]
pub(crate) struct FleetFlags {
    /// Patterns for the members to select. With none, all are selected.
    pub only: Vec<String>,
    pub out_dir: Option<PathBuf>,
    /// Whether the encoding was given, and so overrides that of the fleet.
    pub states_encoding: bool,
    pub states_timeout: bool,
}

/// An option's value that cannot be used. `Display` says why.
#[derive(Clone, Debug)]
pub struct InvalidOption(String);

impl std::fmt::Display for InvalidOption {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for InvalidOption {}

impl Options {
    /// No findings yet, with what the user allows already known.
    pub(crate) fn findings(&self) -> Findings {
        let mut findings = Findings::default();
        findings.allow(self.allowed.iter().cloned());
        findings
    }

    pub(crate) fn check_options(&self) -> CheckOptions {
        CheckOptions { now: self.load.system.now(), is_complete: self.is_complete }
    }

    pub(crate) fn sources(&self) -> Sources<'_> {
        Sources::new(&*self.load.system, self.stores.clone())
    }

    /// Merges `layer` on top of the spec and of earlier layers.
    pub fn with(mut self, layer: Input) -> Self {
        self.load.layers.push(layer);
        self
    }

    /// Sets a template variable to a text.
    pub fn var(mut self, name: &str, text: &str) -> Self {
        self.load.variables.insert(name.to_owned(), text.into());
        self
    }

    /// Reads template variables from TOML, JSON or YAML.
    pub fn vars(mut self, file: Input) -> Self {
        self.load.variable_files.push(file);
        self
    }

    /// Overrides `[target] os`.
    pub fn os(mut self, os: &str) -> Result<Self, InvalidOption> {
        self.target.os = Some(Os::parse(os).map_err(InvalidOption)?);
        Ok(self)
    }

    /// Picks another form of the output, as `--as` does.
    pub fn form(mut self, form: &str) -> Result<Self, InvalidOption> {
        self.output.form = Some(Form::parse(form).map_err(InvalidOption)?);
        Ok(self)
    }

    /// Overrides `[target] variant`.
    pub fn variant(mut self, variant: &str) -> Result<Self, InvalidOption> {
        self.target.variant = Some(parsed(variant)?);
        Ok(self)
    }

    /// Overrides `[target] version`.
    pub fn os_version(mut self, version: &str) -> Result<Self, InvalidOption> {
        self.target.version = Some(parsed(version)?);
        Ok(self)
    }

    /// Overrides `[target] via`.
    pub fn via(mut self, via: &str) -> Result<Self, InvalidOption> {
        self.target.via = Some(Via::parse(via).map_err(InvalidOption)?);
        Ok(self)
    }

    /// Encodes the output: `plain`, `base64`, `gzip` or `gzip+base64`.
    pub fn encode(mut self, encoding: &str) -> Result<Self, InvalidOption> {
        self.output.encoding = Encoding::parse(encoding).map_err(InvalidOption)?;
        self.fleet.states_encoding = true;
        Ok(self)
    }

    /// Accepts findings: `CODE`, `CODE:KEY`, or the name of an unknown setting.
    pub fn allow(mut self, findings: &str) -> Result<Self, InvalidOption> {
        self.allowed.push(parsed(findings)?);
        Ok(self)
    }

    /// States that the input is all that the node gets, so the settings that it needs to join must be there.
    pub fn complete(self, is_complete: bool) -> Self {
        Self { is_complete, ..self }
    }

    /// Makes `check` take TOML as a Terraform, Go or Jinja template, whatever the name of its file.
    pub fn template(self, is_template: bool) -> Self {
        Self { is_template, ..self }
    }

    /// Makes warnings fail the run.
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    /// Reads no secret, and writes a placeholder for each.
    pub fn redact(mut self, redact: bool) -> Self {
        self.output.redact = redact;
        self
    }
}

/// Variables may be passwords, so only their names are shown.
impl std::fmt::Debug for Options {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names: Vec<&String> = self.load.variables.keys().collect();
        f.debug_struct("Options")
            .field("layers", &self.load.layers)
            .field("variables", &names)
            .field("target", &self.target)
            .finish_non_exhaustive()
    }
}

fn parsed<T: FromStr<Err = String>>(text: &str) -> Result<T, InvalidOption> {
    text.parse().map_err(InvalidOption)
}
