//! Makes the stored half of a spec's settings, and keeps the store in step with it.

mod owner;
mod sync;

use self::owner::owner;
use crate::commands::options::Options;
use crate::commands::pipeline::{self, Job};
use crate::document::Node;
use crate::load::input::Input;
use crate::os::bottlerocket::boot::{self, BootStore, Resource, is_asked_for, split};
use crate::report::{Code, Findings, Report};
use crate::resolve::{ReadScope, Sources};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Store {
        force: bool,
    },
    /// Fail if the store differs.
    Check,
    /// Only make the documents.
    Print,
    /// Only find their stores, which needs no secret.
    Locate,
}

pub struct Publication {
    pub store: BootStore,
    /// It holds the secrets. It is empty if the action is `Locate`.
    pub document: String,
    /// Known once it is stored.
    pub resource: Option<Resource>,
    owner: String,
}

/// Nothing is stored unless every spec passes. The publications are in the order of `inputs`,
/// and there are none if the report fails.
pub fn publish(inputs: &[Input], options: &Options, action: Action) -> (Vec<Publication>, Report) {
    let mut jobs: Vec<Job> = inputs.iter().map(|input| Job::load(input, options)).collect();
    let mut sources = Sources::default();
    let access = if action == Action::Locate { ReadScope::Offline } else { ReadScope::All };
    pipeline::fetch(
        jobs.iter().filter(|job| is_asked_for(&job.spec.root)).map(|job| (&job.spec, access)),
        options,
        &mut sources,
    );
    let made = inputs.iter().zip(&mut jobs).map(|(input, job)| make(input, job, options, access, &mut sources));
    let mut publications = made.collect::<Vec<_>>().into_iter().collect::<Option<Vec<_>>>().unwrap_or_default();
    let mut findings: Vec<Findings> = jobs.into_iter().map(|job| job.findings).collect();

    if action != Action::Locate {
        refuse_shared_stores(&publications, &mut findings);
    }
    if findings.iter().all(|findings| findings.passes(options.strict)) {
        match action {
            Action::Store { force } => sync::store(&mut publications, &mut findings, options, force),
            Action::Check => sync::compare(&publications, &mut findings, options),
            Action::Print | Action::Locate => {}
        }
    }
    let mut report = Report::default();
    findings.into_iter().for_each(|findings| report.append(findings.into_report(options.strict)));
    (if report.passed() { publications } else { Vec::new() }, report)
}

/// The document has whatever the user data lacks or has otherwise. So the two halves add up to
/// the settings that were checked as a whole, even where a secret decides what else is written.
fn make(
    input: &Input,
    job: &mut Job,
    options: &Options,
    access: ReadScope,
    sources: &mut Sources,
) -> Option<Publication> {
    if job.spec.parsed_completely && !is_asked_for(&job.spec.root) {
        job.findings
            .add(
                Code::InvalidSpec,
                &job.spec.root.origin,
                "this spec has its secrets inline, so there is nothing to publish",
            )
            .hint("set `deliver = \"boot\"` and a `store` under `[secrets]`");
        return None;
    }
    let public = job.build(options, access.min(ReadScope::Public), sources);
    let whole = job.assemble(options, access, sources)?;
    job.findings.withdraw(Code::Publish);
    let differs = |unit: &Node, public: Option<&Node>| {
        public.is_none_or(|public| public.expose_as_json() != unit.expose_as_json())
    };
    let store = whole.boot?;
    let (mut settings, public) = (whole.contents.into_settings()?, public?.contents.into_settings()?);
    let stored = boot::never_empty(split::take(&mut settings, Some(&public), &differs), &public);
    store.check_size(&stored, &mut job.findings);
    let document = match whole.unresolved.verify(true) {
        _ if access == ReadScope::Offline => String::new(),
        Ok(proof) => store.document(&stored, proof),
        Err(origin) => {
            pipeline::refuse_unresolved(origin, &mut job.findings);
            return None;
        }
    };
    Some(Publication { store, document, resource: None, owner: owner(input, &job.spec, options) })
}

fn refuse_shared_stores(publications: &[Publication], findings: &mut [Findings]) {
    for (publication, findings) in publications.iter().zip(findings) {
        let stored = publication.store.stored();
        let first = publications.iter().find(|other| other.store.may_be(&stored)).unwrap_or(publication);
        publication.refuse_unless_same_as(first, findings);
    }
}

impl Publication {
    /// For two specs that have one store.
    fn refuse_unless_same_as(&self, first: &Publication, findings: &mut Findings) {
        if self.document != first.document {
            let message =
                format!("`{}` and `{}` have different secret settings, but the same store", first.owner, self.owner);
            findings.add(Code::StoreTaken, &self.store.origin, message).hint("give each its own `store`");
        }
    }
}
