//! What a run is told besides its input.

use std::str::FromStr;

use crate::load::input::Input;
use crate::load::spec::LoadOptions;
use crate::model::encoding::Encoding;
use crate::model::form::Form;
use crate::model::target::{Keyword, Os, Target};
use crate::report::{Allowance, Findings};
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
    pub(crate) redact: bool,
    /// No secret is read, and one in the user data is an error.
    pub(crate) forbids_secrets: bool,
    /// kubeadm's provider writes the cloud-config, so `cloud-init` gives only its files.
    pub(crate) is_for_kubeadm: bool,
    /// The output goes to an infrastructure provider of Cluster API, which adds base64 itself.
    pub(crate) is_for_cluster_api: bool,
    pub(crate) encoding: Encoding,
    pub(crate) form: Option<Form>,
    /// Of an EC2NodeClass.
    pub(crate) name: Option<String>,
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

    /// Lays `layer` on top of the spec and of earlier layers.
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
        self.form = Some(Form::parse(form).map_err(InvalidOption)?);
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
        self.target.via = Some(parsed(via)?);
        Ok(self)
    }

    /// Encodes the output: `plain`, `base64`, `gzip` or `gzip+base64`.
    pub fn encode(mut self, encoding: &str) -> Result<Self, InvalidOption> {
        self.encoding = parsed(encoding)?;
        Ok(self)
    }

    /// Accepts findings: `CODE`, `CODE:KEY`, or the name of an unknown setting.
    pub fn allow(mut self, findings: &str) -> Result<Self, InvalidOption> {
        self.allowed.push(parsed(findings)?);
        Ok(self)
    }

    /// Makes warnings fail the run.
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    /// Reads no secret, and writes a placeholder for each.
    pub fn redact(self, redact: bool) -> Self {
        Self { redact, ..self }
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
