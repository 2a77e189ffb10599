//! The library's way to make a [`Request`].

use std::path::Path;

use super::Request;
use crate::load::Input;

/// The options of [`render`](crate::render) and [`check`](crate::check). Each method does what
/// the command's flag of that name does.
#[derive(Clone, Default)]
pub struct Options(pub(crate) Request);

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
    fn set(mut self, key: &str, text: &str) -> Result<Self, InvalidOption> {
        self.0.set(key, text).map_err(InvalidOption)?;
        Ok(self)
    }

    /// Merges `layer` on top of the spec and of earlier layers.
    pub fn with(mut self, layer: Input) -> Self {
        self.0.load.layers.push(layer);
        self
    }

    /// Sets a template variable to a text.
    pub fn var(mut self, name: &str, text: &str) -> Self {
        self.0.load.variables.insert(name.to_owned(), text.into());
        self
    }

    /// Reads template variables from TOML, JSON or YAML.
    pub fn vars(mut self, file: Input) -> Self {
        self.0.load.variable_files.push(file);
        self
    }

    /// Overrides `[target] os`.
    pub fn os(self, os: &str) -> Result<Self, InvalidOption> {
        self.set("os", os)
    }

    /// Picks another form of the output, as `--as` does.
    pub fn form(self, form: &str) -> Result<Self, InvalidOption> {
        self.set("as", form)
    }

    /// Overrides `[target] variant`.
    pub fn variant(self, variant: &str) -> Result<Self, InvalidOption> {
        self.set("variant", variant)
    }

    /// Overrides `[target] version`.
    pub fn os_version(self, version: &str) -> Result<Self, InvalidOption> {
        self.set("os-version", version)
    }

    /// Overrides `[target] via`.
    pub fn via(self, via: &str) -> Result<Self, InvalidOption> {
        self.set("via", via)
    }

    /// Encodes the output: `plain`, `base64`, `gzip` or `gzip+base64`.
    pub fn encode(self, encoding: &str) -> Result<Self, InvalidOption> {
        self.set("encode", encoding)
    }

    /// Accepts findings: `CODE`, `CODE:KEY`, or the name of an unknown setting.
    pub fn allow(self, findings: &str) -> Result<Self, InvalidOption> {
        self.set("allow", findings)
    }

    /// Enforces a policy: a file, which is read at once, or `builtin:cis-level-1` or `builtin:cis-level-2`.
    pub fn policy(mut self, policy: &str) -> Result<Self, InvalidOption> {
        self.0.add_policies(&[policy], Path::new("")).map_err(|report| InvalidOption(report.to_string()))?;
        Ok(self)
    }

    /// States that the input is all that the node gets, so the settings that it needs to join must be there.
    pub fn complete(self, is_complete: bool) -> Self {
        Self(Request { complete: is_complete.then_some(true), ..self.0 })
    }

    /// Makes `check` take TOML as a Terraform, Go or Jinja template, whatever the name of its file.
    pub fn template(self, is_template: bool) -> Self {
        Self(Request { is_template, ..self.0 })
    }

    /// Makes warnings fail the run.
    pub fn strict(self, strict: bool) -> Self {
        Self(Request { strict: strict.then_some(true), ..self.0 })
    }

    /// Reads no secret, and writes a placeholder for each.
    pub fn redact(self, redact: bool) -> Self {
        Self(Request { redact: redact.then_some(true), ..self.0 })
    }
}

/// Variables may be passwords, so only their names are shown.
impl std::fmt::Debug for Options {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names: Vec<&String> = self.0.load.variables.keys().collect();
        f.debug_struct("Options")
            .field("layers", &self.0.load.layers)
            .field("variables", &names)
            .field("target", &self.0.target)
            .finish_non_exhaustive()
    }
}
