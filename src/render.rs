//! The pipeline: load, fetch, plan, emit, check, deliver.

use std::path::PathBuf;

use crate::bottlerocket;
use crate::deliver::{self, Form};
use crate::document::Node;
use crate::fetch::{Resolver, Sources};
use crate::input::Input;
use crate::options::Options;
use crate::plan::{self, Plan};
use crate::report::{Code, Findings, Report, Severity};
use crate::source::Location;
use crate::spec::{self, Spec};
use crate::target::{Target, Via, Word};

/// User data that passed every check.
pub struct Rendered {
    bytes: Vec<u8>,
    report: Report,
    /// The files that it was made from, which an output must not replace.
    pub(crate) inputs: Vec<PathBuf>,
}

impl Rendered {
    /// The user data, encoded as asked. It holds the secrets, unless it is redacted.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The warnings and notes.
    pub fn report(&self) -> &Report {
        &self.report
    }
}

impl std::fmt::Debug for Rendered {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Rendered").field("report", &self.report).finish_non_exhaustive()
    }
}

/// Turns a spec into user data. It blocks while it reads the sources that the spec names.
///
/// # Errors
///
/// All that was found, if there is an error among it, or in strict mode a warning.
pub fn render(spec: &Input, options: &Options) -> Result<Rendered, Report> {
    render_all(std::slice::from_ref(spec), options).swap_remove(0)
}

/// One result for each spec. A secret that several of them name is fetched once.
pub(crate) fn render_all(inputs: &[Input], options: &Options) -> Vec<Result<Rendered, Report>> {
    let loaded: Vec<(Spec, Findings)> = inputs.iter().map(|input| load(input, options)).collect();
    let mut sources = Sources::default();
    if !options.redact {
        let whole = loaded.iter().map(|(spec, _)| spec).filter(|spec| spec.is_whole);
        sources.prefetch(whole.flat_map(|spec| spec.root.sources()), &options.stores);
    }
    let finish = |(spec, mut findings): (Spec, Findings)| {
        let bytes = build(&spec, options, &mut sources, &mut findings);
        let report = findings.into_report(options.strict);
        match bytes {
            Some(bytes) if report.passed() => {
                Ok(Rendered { bytes, report, inputs: files_of(&spec, options) })
            }
            _ => Err(report),
        }
    };
    loaded.into_iter().map(finish).collect()
}

pub(crate) fn load(input: &Input, options: &Options) -> (Spec, Findings) {
    let mut findings = Findings::default();
    findings.allow(options.allowed.iter().cloned());
    (spec::load(input, options, &mut findings), findings)
}

/// It goes on past errors, to find more; the caller must not use the bytes if there was one.
pub(crate) fn build(
    spec: &Spec,
    options: &Options,
    sources: &mut Sources,
    findings: &mut Findings,
) -> Option<Vec<u8>> {
    let file = &spec.root.origin;
    let mut resolver = Resolver::new(sources, findings, !options.redact && spec.is_whole);
    let target = options.target.over(plan::target(&spec.root, &mut resolver));
    let mut settings = match spec.root.get("settings").filter(|settings| settings.table().is_some())
    {
        Some(settings) => bottlerocket::settings::resolve(settings, &mut |expr, origin, slot| {
            resolver.text(expr, origin, slot)
        }),
        None => Node::new_table([], &file.child("settings")),
    };
    settings.origin = file.child("settings");
    if !spec.is_whole {
        findings.withdraw(Code::NotRead);
        bottlerocket::check::check(&settings, &target, false, findings);
        return None;
    }
    let plan = Plan::new(&spec.root, &mut resolver);
    bottlerocket::emit::emit(&mut settings, &plan, &target, findings);
    bottlerocket::check::check(&settings, &target, true, findings);
    if spec.root.get("settings").is_none()
        && settings.entries().next().is_none()
        && !findings.has_errors()
    {
        findings.add(Code::NoSettings, file, "this spec sets nothing").rated(Severity::Warning);
    }
    let via = route(&target, &options.form, spec, findings);
    Some(deliver::deliver(
        &settings,
        via,
        options.encoding,
        &options.form,
        options.redact,
        findings,
    ))
}

fn route(target: &Target, form: &Form, spec: &Spec, findings: &mut Findings) -> Via {
    match (form, target.via) {
        (Form::UserData, _) => target.via(),
        (Form::Ec2NodeClass { .. }, None | Some(Via::Karpenter)) => Via::Karpenter,
        (Form::Ec2NodeClass { .. }, Some(other)) => {
            let message =
                format!("an EC2NodeClass goes by `karpenter`, but the route is `{}`", other.word());
            findings
                .add(Code::InvalidSpec, &spec.root.origin, message)
                .hint("pass `--via karpenter`");
            other
        }
    }
}

fn files_of(spec: &Spec, options: &Options) -> Vec<PathBuf> {
    let sources = spec.root.sources().into_iter().filter_map(|source| match &source.location {
        Location::File(path) => Some(path.clone()),
        _ => None,
    });
    let variables = options.variable_files.iter().map(|file| file.path().to_owned());
    spec.files.iter().cloned().chain(sources).chain(variables).collect()
}
