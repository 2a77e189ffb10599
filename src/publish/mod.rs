//! Makes the stored half of a spec's settings, and keeps the store in step with it.

mod owner;

use indexmap::IndexMap;

use self::owner::owner;
use crate::boot::{BootStore, is_asked_for, split};
use crate::document::Node;
use crate::fetch::stores::{Clients, side_by_side};
use crate::fetch::{Access, Failure, Sources};
use crate::input::Input;
use crate::options::Options;
use crate::pipeline::{self, Job};
use crate::report::{Code, Findings, Report};
use crate::source::Stored;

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
    /// It holds the secrets, unless the action is `Locate`.
    pub document: String,
    /// Known once it is stored.
    pub arn: Option<String>,
    owner: String,
}

/// Nothing is stored unless every spec passes. The publications are in the order of `inputs`,
/// and there are none if the report fails.
pub fn publish(inputs: &[Input], options: &Options, action: Action) -> (Vec<Publication>, Report) {
    let mut jobs: Vec<Job> = inputs.iter().map(|input| Job::load(input, options)).collect();
    let mut sources = Sources::default();
    let access = if action == Action::Locate { Access::Offline } else { Access::All };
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
    let reaches_the_store = matches!(action, Action::Store { .. } | Action::Check);
    if reaches_the_store && findings.iter().all(|findings| findings.passes(options.strict)) {
        synchronise(&mut publications, &mut findings, options, action);
    }
    let mut report = Report::default();
    findings.into_iter().for_each(|findings| report.append(findings.into_report(options.strict)));
    (if report.passed() { publications } else { Vec::new() }, report)
}

/// The document has whatever the user data lacks or has otherwise. So the two halves add up to
/// the settings that were checked as a whole, even where a secret decides what else is written.
fn make(input: &Input, job: &mut Job, options: &Options, access: Access, sources: &mut Sources) -> Option<Publication> {
    if job.spec.is_whole && !is_asked_for(&job.spec.root) {
        job.findings
            .add(
                Code::InvalidSpec,
                &job.spec.root.origin,
                "this spec has its secrets inline, so there is nothing to publish",
            )
            .hint("set `deliver = \"boot\"` and a `store` under `[secrets]`");
        return None;
    }
    let public = job.build(options, access.min(Access::Public), sources);
    let whole = job.assemble(options, access, sources)?;
    job.findings.withdraw(Code::Publish);
    let differs = |unit: &Node, public: Option<&Node>| {
        public.is_none_or(|public| public.expose_as_json() != unit.expose_as_json())
    };
    let store = whole.boot?;
    let (mut settings, public) = (whole.contents.into_settings()?, public?.contents.into_settings()?);
    let document = store.document(&split::take(&mut settings, Some(&public), &differs));
    store.check_size(&document, &mut job.findings);
    Some(Publication { store, document, arn: None, owner: owner(input, &job.spec, options) })
}

fn refuse_shared_stores(publications: &[Publication], findings: &mut [Findings]) {
    for (publication, findings) in publications.iter().zip(findings) {
        let stored = publication.store.stored();
        let first = publications.iter().find(|other| other.store.may_be(&stored)).unwrap_or(publication);
        if first.document != publication.document {
            let message = format!(
                "`{}` and `{}` have different secret settings, but the same store",
                first.owner, publication.owner
            );
            findings.add(Code::StoreTaken, &publication.store.origin, message).hint("give each its own `store`");
        }
    }
}

fn synchronise(publications: &mut [Publication], findings: &mut [Findings], options: &Options, action: Action) {
    // Specs that share a store have the same document by now, and the first speaks for them.
    let mut first_by_store = IndexMap::new();
    for (index, publication) in publications.iter().enumerate() {
        first_by_store.entry(publication.store.stored()).or_insert(index);
    }
    let wanted = |index: usize| {
        let Publication { store, document, owner, .. } = &publications[index];
        Wanted { document: document.clone(), owner: owner.clone(), can_create: store.can_be_created() }
    };
    let jobs = first_by_store.iter().map(|(stored, index)| (stored.clone(), wanted(*index))).collect();
    let results = side_by_side(jobs, &options.stores, async move |clients, stored, wanted| match action {
        Action::Store { force } => store(clients, stored, wanted, force).await,
        _ => compare(clients, stored, wanted).await,
    });
    for (&index, result) in first_by_store.values().zip(results) {
        let store = publications[index].store.clone();
        match result {
            Ok((outcome, arn)) => {
                findings[index].add(Code::Publish, &store.origin, format!("`{store}` {outcome}"));
                let sharing = publications.iter_mut().filter(|other| other.store.stored() == store.stored());
                sharing.for_each(|publication| publication.arn.clone_from(&arn));
            }
            Err(failure) => failure.report(&store, &store.origin, &mut findings[index]),
        }
    }
}

struct Wanted {
    document: String,
    owner: String,
    can_create: bool,
}

/// What happened, to complete the sentence "STORE …", and the ARN if it is known.
type Outcome = Result<(&'static str, Option<String>), Failure>;

async fn compare(clients: &Clients, stored: &Stored, wanted: &Wanted) -> Outcome {
    let hint = "run `bootdata publish`, which also says if the store is another spec's or is being deleted";
    match clients.fetch(stored).await {
        Ok(content) if *content == *wanted.document.as_bytes() => Ok(("is up to date", None)),
        Ok(_) => Err(Failure::new(Code::NotPublished, "is stale: it differs from what this spec gives now", hint)),
        Err(failure) if failure.code == Code::SourceNotFound => {
            Err(Failure::new(Code::NotPublished, "is absent, so a node that launches now stops booting", hint))
        }
        Err(failure) => Err(failure),
    }
}

async fn store(clients: &Clients, stored: &Stored, wanted: &Wanted, force: bool) -> Outcome {
    let Some(existing) = clients.inspect(stored).await? else {
        if !wanted.can_create {
            return Err(Failure::new(
                Code::SourceNotFound,
                "was not found, and a secret cannot be created under an ARN",
                "create it with no value, or give its name as `store`",
            ));
        }
        clients.write(stored, None, &wanted.document, &wanted.owner).await?;
        return Ok(("was created", clients.inspect(stored).await.ok().flatten().map(|created| created.arn)));
    };
    let is_current = existing.content.as_deref() == Some(wanted.document.as_bytes());
    let may_write = force || existing.owner.as_ref().map_or(existing.content.is_none(), |owner| *owner == wanted.owner);
    if may_write {
        clients.write(stored, Some(&existing), &wanted.document, &wanted.owner).await?;
    } else if !is_current {
        let problem = match &existing.owner {
            Some(other) => {
                format!("holds the document of `{other}`, and this is `{}`", wanted.owner)
            }
            None => "holds a value that bootdata did not publish".to_owned(),
        };
        return Err(Failure::new(
            Code::StoreTaken,
            problem,
            "if this spec was moved, or published with other `--with` or `--var` flags, pass `--force` once to own it; \
             otherwise give it its own `store`",
        ));
    }
    Ok((if is_current { "is up to date" } else { "has a new version" }, Some(existing.arn)))
}
