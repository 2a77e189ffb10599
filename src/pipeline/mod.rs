//! The stages that every command runs, for every OS: load, resolve, plan, emit, check and deliver.
//!
//! Each stage goes on past errors, to report as many as it can. It returns nothing only if the next has nothing to work on.

pub mod consumer;
pub mod members;

use std::task::Poll;

use self::consumer::Consumer;
use crate::base::parallel;
use crate::deliver::{self, OutputOptions, Rendering};
use crate::load::{Input, Spec, spec};
use crate::model::Form;
use crate::os::{self, CheckedSpec, bottlerocket};
use crate::plan::{Plan, advice};
use crate::report::{Findings, Report};
use crate::request::Options;
use crate::resolve::{self, ReadLevel, ResolvedSpec, SourceReader, Sources, Stopped};

/// One spec on its way through the stages.
pub struct Job {
    pub spec: Spec,
    pub options: Options,
    /// Which of its sources may be read.
    pub read_level: ReadLevel,
    pub findings: Findings,
}

/// Runs all stages after loading. `consumer` adds the findings of whoever takes the output.
pub fn run(jobs: &mut [Job], sources: &mut Sources<'_>, consumer: &impl Consumer) -> Vec<Option<Rendering>> {
    resolve_then(jobs, sources, |job, resolved| {
        let checked = configure(resolved, job);
        let output = &job.options.output;
        let form = output.form.or(consumer.default_form(checked.target.os()));
        let rendering = deliver::deliver(checked, &OutputOptions { form, ..output.clone() }, &mut job.findings);
        consumer.check(&rendering, &mut job.findings);
        if job.read_level > ReadLevel::Offline {
            rendering.unresolved.require(rendering.needs_all_secrets(), &mut job.findings);
        }
        Some(rendering)
    })
}

/// Plans, emits and checks.
pub fn configure(spec: ResolvedSpec, job: &mut Job) -> CheckedSpec {
    let (ResolvedSpec { origin, mut target, registries, os_input, unresolved }, findings) = (spec, &mut job.findings);
    target.via = target.via.or(job.options.output.form.and_then(Form::delivery));
    let check_options = job.options.check_options();
    let plan = Plan::new(&registries, &target, &origin, findings);
    advice::check(&plan, check_options.now, findings);
    let emit_result = os::emit(&plan, os_input, findings);
    let node = os::check(&emit_result, &plan, check_options, findings);
    CheckedSpec { origin, target, emit_result, node, unresolved }
}

/// Resolves each spec, and hands it to `then`.
///
/// Only a value's place says whether it may be read, so resolving itself finds out what is needed from stores.
/// That is then fetched for all specs at once, and those that waited for it are resolved again.
pub fn resolve_then<R: Send>(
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
    pub fn load(input: &Input, options: &Options) -> Self {
        let mut findings = options.findings();
        Self::new(spec::load(input, &options.load, &mut findings), findings, options)
    }

    /// The job reads every source that its output needs.
    pub fn new(spec: Spec, mut findings: Findings, options: &Options) -> Self {
        findings.is_about_spec = true;
        let needed = if spec.fetch_at_boot().is_some() { ReadLevel::Public } else { ReadLevel::All };
        let read_level = if options.output.redact { ReadLevel::Offline } else { needed };
        Self { spec, options: options.clone(), read_level, findings }
    }

    /// Runs [`run`] for this job alone.
    pub fn run(&mut self, sources: &mut Sources<'_>, consumer: &impl Consumer) -> Option<Rendering> {
        run(std::slice::from_mut(self), sources, consumer).pop()?
    }

    /// It is pending while it waits for stores.
    fn resolve(&mut self, sources: &SourceReader<'_>) -> Poll<Option<ResolvedSpec>> {
        let (Options { target, stores, .. }, mut findings) = (&self.options, self.findings.trial());
        let mut result = resolve::resolve(&self.spec, target, self.read_level, sources, stores, &mut findings);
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

    pub fn into_report(self) -> Report {
        self.findings.into_report(self.options.strict)
    }
}
