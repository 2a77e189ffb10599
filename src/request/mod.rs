//! What a run is told besides its input. Flags, fleet files, configuration files, Terraform's query and the library all
//! make a [`Request`].

pub mod config;
mod options;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use self::config::{Config, Configs};
pub use self::options::{InvalidOption, Options};
use crate::base::Keyword;
use crate::base::limits::DEADLINE_SECONDS;
use crate::deliver::OutputOptions;
use crate::document::Node;
use crate::load::LoadOptions;
use crate::model::{Encoding, Form, Os, Target, Variant, Via};
use crate::os::bottlerocket::check::CheckOptions;
use crate::policy::Policies;
use crate::policy::read::PolicyReader;
use crate::report::{Acceptance, Allowance, Code, Finding, Findings, Report};
use crate::resolve::Sources;
use crate::source::Origin;
use crate::stores::StoreOptions;

/// Options as one place states them. What it leaves open can come from another request.
#[derive(Clone, Default)]
pub struct Request {
    pub load: LoadOptions,
    pub target: Target,
    /// What holds of a node where neither `target` nor its document says anything.
    pub default_target: Target,
    pub form: Option<Form>,
    /// The `metadata.name` of an EC2NodeClass.
    pub name: Option<String>,
    pub encoding: Option<Encoding>,
    pub redact: Option<bool>,
    pub region: Option<String>,
    pub profile: Option<String>,
    pub role_arn: Option<String>,
    pub timeout: Option<Duration>,
    pub strict: Option<bool>,
    pub complete: Option<bool>,
    pub allowances: Vec<Allowance>,
    pub policies: Policies,
    pub terraform: Option<TerraformOptions>,
    /// Whether a policy may read its CAs from a store.
    pub uses_network: bool,
    /// The configuration files, if the command reads them. [`Self::for_files`] applies them.
    pub configs: Option<Arc<Configs>>,
    /// Whether TOML is taken as a template, whatever the name of its file.
    pub is_template: bool,
    /// Patterns for the names of the documents to select. With none, all are selected.
    pub only: Vec<String>,
    /// The folder that replaces those of a fleet.
    pub out_dir: Option<PathBuf>,
    pub on_progress: Option<fn(usize, usize)>,
}

/// What is known if the output goes through Terraform.
#[derive(Clone)]
pub struct TerraformOptions {
    /// Whether the user accepts secrets in the state.
    pub allows_secrets: bool,
    /// Whether the user accepts the proxy's login there, while all other secrets are fetched at boot.
    pub allows_proxy_login: bool,
    /// The number of MIME parts that the result must have.
    pub part_count: Option<usize>,
    /// Where the topmost layer is, if Terraform's variables give it.
    pub layer: Option<Origin>,
}

/// A request with its defaults filled in, in the parts that the stages take.
#[derive(Clone)]
pub struct RunOptions {
    pub load: LoadOptions,
    pub target: Target,
    pub default_target: Target,
    pub policies: Policies,
    pub stores: StoreOptions,
    pub output: OutputOptions,
    pub acceptance: Acceptance,
    pub is_complete: bool,
    pub terraform: Option<TerraformOptions>,
}

impl Request {
    /// Sets the option that has the flag `--KEY`. No error quotes the value, which may be secret.
    pub fn set(&mut self, key: &str, text: &str) -> Result<(), String> {
        let flag = || text.parse().map(Some).map_err(|_| "it must be `true` or `false`".to_owned());
        match key {
            "os" => self.target.os = Some(Os::parse(text)?),
            "variant" => self.target.variant = Some(text.parse()?),
            "kubernetes" => self.target.kubernetes = Some(Variant::parse_kubernetes(text)?),
            "os-version" => self.target.version = Some(text.parse()?),
            "via" => self.target.via = Some(Via::parse(text)?),
            "as" => self.form = Some(Form::parse(text)?),
            "name" => self.name = Some(text.to_owned()),
            "encode" => self.encoding = Some(Encoding::parse(text)?),
            "redact" => self.redact = flag()?,
            "region" => self.region = Some(text.to_owned()),
            "profile" => self.profile = Some(text.to_owned()),
            "role-arn" => self.role_arn = Some(text.to_owned()),
            "timeout" => self.timeout = Some(parse_timeout(text)?),
            "strict" => self.strict = flag()?,
            "complete" => self.complete = flag()?,
            "template" => self.is_template = flag()? == Some(true),
            "allow" => self.allowances.push(Allowance::of_option(text)?),
            _ => return Err(format!("there is no option `{key}`")),
        }
        Ok(())
    }

    /// Adds the policies that flags name. Their paths start from `folder`.
    pub fn add_policies(&mut self, names: &[impl AsRef<str>], folder: &Path) -> Result<(), Report> {
        let (flags, mut findings) = (self.clone(), Findings::default());
        names.iter().for_each(|name| self.add_policy(name.as_ref(), folder, None, &flags, &mut findings));
        if findings.has_errors() { Err(findings.into_report(&Acceptance::default())) } else { Ok(()) }
    }

    /// `flags` are the options of the run.
    pub fn add_policy(
        &mut self,
        name: &str,
        folder: &Path,
        named_at: Option<&Origin>,
        flags: &Self,
        findings: &mut Findings,
    ) {
        let stores = flags.uses_network.then(|| self.clone().over(flags).into_options().stores);
        let policy = PolicyReader { system: &*flags.load.system, stores, folder }.read(name, named_at, findings);
        policy.into_iter().for_each(|policy| self.policies.add(policy));
    }

    /// The options in the `entries` of a table in a file, which is in `folder`. A faulty one is reported with `code`.
    pub fn of_entries<'a>(
        entries: impl Iterator<Item = (&'a str, &'a Node<String>)>,
        folder: &Path,
        flags: &Self,
        code: Code,
        findings: &mut Findings,
    ) -> Self {
        let (mut request, mut values) = (Self::default(), Vec::new());
        entries.for_each(|(key, list)| values.extend(list.items().iter().map(|value| (key, value))));
        // A policy may need the region or the role to read a source.
        values.sort_by_key(|(key, _)| *key == "policy");
        for (key, value) in values {
            let text = value.text().cloned().or_else(|| Some(value.as_json()?.to_string())).unwrap_or_default();
            let result = match key {
                "policy" => {
                    request.add_policy(&text, folder, Some(&value.origin), flags, findings);
                    Ok(())
                }
                // Whoever owns a fleet may not lift a policy that the repository puts on it.
                "allow" if code == Code::InvalidFleet => text.parse().map(|it| request.allowances.push(it)),
                _ => request.set(key, &text),
            };
            if let Err(reason) = result {
                findings.add(code, &value.origin, reason);
            }
        }
        request
    }

    /// Reports findings that belong to no document, each as the configuration of its file has it.
    pub fn report_of(&self, findings: Vec<Finding>) -> Report {
        let mut report = Report::default();
        for finding in findings {
            let acceptance = self.for_files(&[finding.file()]).into_options().acceptance;
            report.append(Report::of(vec![finding], &acceptance));
        }
        report
    }

    /// The configuration files that were read so far.
    pub fn loaded_configs(&self) -> Vec<Arc<Config>> {
        self.configs.as_deref().map(Configs::loaded).unwrap_or_default()
    }

    /// The errors in those.
    pub fn config_faults(&self) -> Vec<Finding> {
        self.loaded_configs().iter().flat_map(|config| config.findings.clone()).filter(Finding::is_error).collect()
    }

    /// Whether it has a policy, or a configuration file that was read so far has one.
    pub fn may_have_policies(&self) -> bool {
        !self.policies.is_empty() || self.loaded_configs().iter().any(|it| it.has_policies())
    }

    /// This request over the configuration of something that has these files. The first decides which file that is.
    pub fn for_files(&self, files: &[impl AsRef<Path>]) -> Self {
        let own = Self { configs: None, ..self.clone() };
        match self.configs.as_ref().and_then(|configs| configs.request_for(files)) {
            Some(configured) => own.over(&configured),
            None => own,
        }
    }

    /// This request, with what it leaves open taken from `lower`. Layers, variables, allowances and policies add up.
    pub fn over(mut self, lower: &Self) -> Self {
        self.load.layers.splice(0..0, lower.load.layers.iter().cloned());
        self.load.fleet_variables.splice(0..0, lower.load.fleet_variables.iter().cloned());
        self.allowances.extend(lower.allowances.iter().cloned());
        Self {
            target: self.target.over(lower.target.clone()),
            default_target: self.default_target.over(lower.default_target.clone()),
            policies: self.policies.over(&lower.policies),
            is_template: self.is_template || lower.is_template,
            terraform: self.terraform.or_else(|| lower.terraform.clone()),
            form: self.form.or(lower.form),
            name: self.name.or_else(|| lower.name.clone()),
            encoding: self.encoding.or(lower.encoding),
            redact: self.redact.or(lower.redact),
            region: self.region.or_else(|| lower.region.clone()),
            profile: self.profile.or_else(|| lower.profile.clone()),
            role_arn: self.role_arn.or_else(|| lower.role_arn.clone()),
            timeout: self.timeout.or(lower.timeout),
            strict: self.strict.or(lower.strict),
            complete: self.complete.or(lower.complete),
            ..self
        }
    }

    pub fn into_options(self) -> RunOptions {
        let defaults = StoreOptions::default();
        RunOptions {
            load: self.load,
            target: self.target,
            default_target: self.default_target,
            policies: self.policies,
            stores: StoreOptions {
                region: self.region,
                profile: self.profile,
                role_arn: self.role_arn,
                deadline: self.timeout.unwrap_or(defaults.deadline),
                on_progress: self.on_progress.unwrap_or(defaults.on_progress),
            },
            output: OutputOptions {
                form: self.form,
                encoding: self.encoding.unwrap_or_default(),
                name: self.name,
                redact: self.redact.unwrap_or_default(),
            },
            acceptance: Acceptance {
                allowances: self.allowances,
                strict: self.strict.unwrap_or_default(),
                refuses_certain_harm: false,
            },
            is_complete: self.complete.unwrap_or_default(),
            terraform: self.terraform,
        }
    }

    pub fn options(&self) -> RunOptions {
        self.clone().into_options()
    }
}

impl RunOptions {
    pub fn check_options(&self) -> CheckOptions {
        CheckOptions { now: self.load.system.now(), is_complete: self.is_complete }
    }

    pub fn sources(&self) -> Sources<'_> {
        Sources::new(&*self.load.system, self.stores.clone())
    }
}

fn parse_timeout(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|seconds| DEADLINE_SECONDS.contains(seconds));
    seconds
        .map(Duration::from_secs)
        .ok_or_else(|| format!("it must be {} to {} seconds", DEADLINE_SECONDS.start(), DEADLINE_SECONDS.end()))
}
