//! The stages that every command runs, for every OS: load, resolve, plan, emit, check and deliver.
//!
//! Each stage goes on past errors, to report as many as it can. It returns nothing only if the next has nothing to work on.

pub mod consumer;
pub mod members;
pub mod policy;
mod terraform;

use std::path::{Path, PathBuf};
use std::task::Poll;

use self::consumer::Consumer;
use crate::base::parallel;
use crate::deliver::{self, Rendering};
use crate::load::template::provenance;
use crate::load::template::variables::VariableSource;
use crate::load::{Input, Spec, spec};
use crate::model::Form;
use crate::model::source::Source;
use crate::os::{self, CheckedSpec, bottlerocket};
use crate::plan::{Plan, advice};
use crate::report::{Acceptance, Findings, Report};
use crate::request::RunOptions;
use crate::resolve::{self, ReadLevel, ResolvedSpec, SourceReader, Sources, Stopped};

/// One spec on its way through the stages.
pub struct Job {
    pub input: Input,
    pub spec: Spec,
    pub options: RunOptions,
    /// Which of its sources may be read.
    pub read_level: ReadLevel,
    /// Whether its rendering keeps the view of the node, which a large fleet has no memory to spare for.
    pub keeps_node: bool,
    pub findings: Findings,
}

/// Runs all stages after loading. `consumer` adds the findings of whoever takes the output.
pub fn run(jobs: &mut [Job], sources: &mut Sources<'_>, consumer: &impl Consumer) -> Vec<Option<Rendering>> {
    let renderings = resolve_then(jobs, sources, |job, resolved| {
        let checked = configure(resolved, job, consumer);
        let rendering = deliver::deliver(checked, &job.options.output, &mut job.findings);
        consumer.check(&rendering, &mut job.findings);
        if !matches!(job.read_level, ReadLevel::Offline | ReadLevel::ForPulls) {
            rendering.unresolved.require(rendering.needs_all_secrets(), &mut job.findings);
        }
        Some(rendering)
    });
    for (job, rendering) in jobs.iter_mut().zip(&renderings) {
        rendering.iter().for_each(|rendering| terraform::check(job, rendering, sources));
    }
    renderings
}

/// Plans, emits and checks.
fn configure(spec: ResolvedSpec, job: &mut Job, consumer: &impl Consumer) -> CheckedSpec {
    let (ResolvedSpec { origin, mut target, registries, os_input, unresolved }, findings) = (spec, &mut job.findings);
    target.via = target.via.or(job.options.output.form.and_then(Form::delivery));
    let check_options = job.options.check_options();
    let plan = Plan::new(&registries, &target, &origin, os_input.fetch_at_boot.is_some(), findings);
    advice::check(&plan, check_options.now, findings);
    let emit_result = os::emit(&plan, os_input, findings);
    let asked = job.options.output.form.or(consumer.default_form(target.os()));
    let form = deliver::choose_form(asked, &target, &origin, findings);
    let node = os::check(&emit_result, &plan, form, check_options, findings);
    CheckedSpec { origin, target, form, emit_result, node: if job.keeps_node { node } else { None }, unresolved }
}

/// Resolves each spec, and hands it to `then`.
///
/// Only a value's place says whether it may be read, so resolving itself finds out what is needed from stores.
/// That is then fetched for all specs at once, and those that waited for it are resolved again.
fn resolve_then<R: Send>(
    jobs: &mut [Job],
    sources: &mut Sources<'_>,
    then: impl Fn(&mut Job, ResolvedSpec) -> Option<R> + Sync,
) -> Vec<Option<R>> {
    let mut results: Vec<Poll<Option<R>>> = jobs.iter().map(|_| Poll::Pending).collect();
    loop {
        let reader = &sources.reader;
        let waiting = jobs.iter_mut().zip(&mut results).filter(|(_, result)| result.is_pending()).collect();
        parallel::map(waiting, |(job, result)| *result = job.resolve(reader).map(|it| then(job, it?)));
        if !sources.fetch_wanted() {
            return results.into_iter().map(|result| if let Poll::Ready(it) = result { it } else { None }).collect();
        }
    }
}

impl Job {
    /// The job reads every source that its output needs.
    pub fn load(input: &Input, options: &RunOptions) -> Self {
        let mut findings = Findings::default();
        let spec = spec::load(input, &options.load, &mut findings);
        let needed = if spec.fetch_at_boot().is_some() { ReadLevel::Public } else { ReadLevel::All };
        let read_level = if options.output.redact { ReadLevel::Offline } else { needed };
        Self { input: input.clone(), spec, options: options.clone(), read_level, keeps_node: true, findings }
    }

    /// Runs [`run`] for this job alone.
    pub fn run(&mut self, sources: &mut Sources<'_>, consumer: &impl Consumer) -> Option<Rendering> {
        run(std::slice::from_mut(self), sources, consumer).pop()?
    }

    /// It is pending while it waits for stores.
    fn resolve(&mut self, sources: &SourceReader<'_>) -> Poll<Option<ResolvedSpec>> {
        let (RunOptions { target, default_target, stores, .. }, mut findings) = (&self.options, self.findings.trial());
        let mut result =
            resolve::resolve(&self.spec, [target, default_target], self.read_level, sources, stores, &mut findings);
        match &mut result {
            Err(Stopped::WaitingForStores) => return Poll::Pending,
            Err(Stopped::Incomplete(part)) => {
                bottlerocket::check::check_incomplete(&mut part.0, &part.1, &mut findings)
            }
            Err(Stopped::PastLimit) | Ok(_) => {}
        }
        self.findings.absorb(findings);
        Poll::Ready(result.ok())
    }

    /// The layers, the files of variables and the files that sources name.
    pub fn input_files(&self) -> Vec<PathBuf> {
        let Self { spec, options, .. } = self;
        let sources = spec.root.sources().into_iter().filter_map(Source::path).map(Path::to_owned);
        let of_fleet = options.load.fleet_variables.iter().filter_map(|source| match source {
            VariableSource::File(file) => Some(file),
            VariableSource::Table(_) => None,
        });
        let variables = of_fleet.chain(&options.load.variable_files).map(|file| file.path().to_owned());
        spec.files.iter().cloned().chain(sources).chain(variables).collect()
    }

    pub fn into_report(self) -> Report {
        let (acceptance, places) = (self.acceptance(), self.spec.variable_places);
        self.findings.into_relocated_report(&acceptance, |finding| provenance::relocate(finding, &places))
    }

    /// What the options and the spec itself accept.
    pub fn acceptance(&self) -> Acceptance {
        let mut acceptance = Acceptance { refuses_certain_harm: true, ..self.options.acceptance.clone() };
        acceptance.allowances.extend(self.spec.allowances.iter().cloned());
        acceptance
    }

    pub fn passes(&self) -> bool {
        self.findings.passes(&self.acceptance())
    }
}
