//! Compares documents with their stores, and writes them. Every store is inspected before any is written.

use indexmap::IndexMap;

use super::Publication;
use super::selection::UnknownMember;
use crate::os::boot::{BootContent, StoredSecrets};
use crate::pipeline::Job;
use crate::report::{Code, Findings, Problem};
use crate::stores::{Access, Deadline, EncryptionKey, StoredContent, StoredDocument, read_documents, run_concurrently};

/// The specs that share one store, by their indexes, and what that store holds.
struct StoreGroup {
    specs: Vec<usize>,
    existing: Option<StoredDocument>,
}

struct Write {
    existing: Option<StoredDocument>,
    text: String,
    owner: String,
}

/// Each distinct address, with the indexes of the specs that name it.
fn by_address(publications: &[Publication]) -> IndexMap<Access, Vec<usize>> {
    let mut specs: IndexMap<Access, Vec<usize>> = IndexMap::new();
    for (index, publication) in publications.iter().enumerate() {
        specs.entry(publication.access()).or_default().push(index);
    }
    specs
}

fn report(publication: &Publication, failure: Problem, findings: &mut Findings) {
    let store = &publication.stored.store;
    failure.report_about(store, &store.origin, findings);
}

/// Gives the result for one store to all specs that share it.
fn record(publications: &mut [Publication], specs: &[usize], result: Result<&'static str, Problem>, jobs: &mut [Job]) {
    match result {
        Ok(outcome) => specs.iter().for_each(|index| publications[*index].outcome = Some(outcome)),
        Err(failure) => report(&publications[specs[0]], failure, &mut jobs[specs[0]].findings),
    }
}

pub fn all_pass(jobs: &[Job]) -> bool {
    jobs.iter().all(Job::passes)
}

pub fn compare(publications: &mut [Publication], jobs: &mut [Job], deadline: Deadline) {
    let addresses = by_address(publications);
    let contents = read_documents(addresses.keys(), deadline);
    for (specs, content) in addresses.values().zip(contents) {
        let publication = &publications[specs[0]];
        let not_published = |problem: &str| {
            let hint = "run `bootdata publish`, which also says if the store is another spec's or is being deleted";
            Err(Problem::new(Code::NotPublished, problem, hint))
        };
        let outcome = match content {
            Ok(content) if content.is(&publication.document) => Ok("is up to date"),
            Ok(StoredContent::Text(_)) => not_published("is stale: it differs from what this spec gives now"),
            Ok(StoredContent::Binary) => not_published("is stale: it is a binary value, which a node cannot read"),
            Ok(StoredContent::Absent) => not_published(&format!(
                "is absent, so a node that launches now {}",
                publication.stored.content.effect_of_failure()
            )),
            Err(failure) => Err(failure),
        };
        record(publications, specs, outcome, jobs);
    }
}

pub fn store(
    publications: &mut [Publication],
    jobs: &mut [Job],
    deadline: Deadline,
    force: bool,
    unknown_members: &[UnknownMember],
) {
    let (mut writes, mut outcomes) = (Vec::new(), Vec::new());
    let groups = inspect(publications, jobs, deadline);
    for group in &groups {
        let (first, findings) = (&publications[group.specs[0]], &mut jobs[group.specs[0]].findings);
        let sharers: Vec<&Publication> = group.specs.iter().map(|index| &publications[*index]).collect();
        let decision = decide(first, &sharers, group.existing.as_ref(), force);
        match decision.and_then(|it| {
            keep_for(if force { &[] } else { unknown_members }, group.existing.as_ref(), first).map(|()| it)
        }) {
            Ok((outcome, write)) => {
                if let Some(existing) = group.existing.as_ref().filter(|existing| !existing.content.is(&first.document))
                {
                    check_key(first, existing, findings);
                    check_removals(first, existing, findings);
                }
                outcomes.push((outcome, write.is_some()));
                writes.extend(write.map(|write| (first.access(), write)));
            }
            Err(failure) => report(first, failure, findings),
        }
    }
    if !all_pass(jobs) {
        return;
    }
    let mut written = run_concurrently(writes, deadline, async |clients, address, write: &Write| {
        let result = clients.write(address, write.existing.as_ref(), &write.text, &write.owner).await;
        // A write whose reply is lost has still been made, and a repeated creation even fails on it.
        if result.as_ref().is_err_and(|problem| write.existing.is_none() || problem.code == Code::StoreUnreachable)
            && let Ok(Some(stored)) = clients.inspect(address).await
            && stored.content.is(&write.text)
            && stored.owner.as_ref() == Some(&write.owner)
        {
            return Ok(Some(stored.arn));
        }
        result
    })
    .into_iter();
    for (group, (outcome, is_written)) in groups.into_iter().zip(outcomes) {
        let result = if is_written { written.next().unwrap_or(Ok(None)) } else { Ok(None) };
        let arn = group.existing.map(|existing| existing.arn).or(result.clone().ok().flatten());
        group.specs.iter().for_each(|index| publications[*index].arn.clone_from(&arn));
        record(publications, &group.specs, result.map(|_| outcome), jobs);
    }
}

/// Groups the specs by their real stores, since one store can be spelt in several ways.
fn inspect(publications: &[Publication], jobs: &mut [Job], deadline: Deadline) -> Vec<StoreGroup> {
    let addresses = by_address(publications);
    let calls = addresses.keys().map(|address| (address.clone(), ())).collect();
    let inspections = run_concurrently(calls, deadline, async |clients, address, ()| clients.inspect(address).await);
    let mut groups: Vec<StoreGroup> = Vec::new();
    for (specs, inspection) in addresses.into_values().zip(inspections) {
        let publication = &publications[specs[0]];
        let is_same = |group: &&mut StoreGroup| {
            let ids = publications[group.specs[0]].store_id.as_ref().zip(publication.store_id.as_ref());
            ids.is_some_and(|(theirs, ours)| theirs.is(ours))
        };
        match (inspection, groups.iter_mut().find(is_same)) {
            (Ok(_), Some(group)) => group.specs.extend(specs),
            (Ok(existing), None) => groups.push(StoreGroup { specs, existing }),
            (Err(failure), _) => report(publication, failure, &mut jobs[specs[0]].findings),
        }
    }
    groups.retain(|group| group.specs.iter().any(|index| publications[*index].is_selected));
    groups
}

/// Refuses to change a document that may be that of one of `members`.
fn keep_for(
    members: &[UnknownMember],
    existing: Option<&StoredDocument>,
    publication: &Publication,
) -> Result<(), Problem> {
    if !matches!(existing.map(|it| &it.content), Some(StoredContent::Text(text)) if *text != publication.document) {
        return Ok(());
    }
    let may_share = |member: &&UnknownMember| {
        member.store.as_ref().zip(publication.store_id.as_ref()).is_none_or(|(theirs, ours)| theirs.may_be(ours))
    };
    let Some(member) = members.iter().find(may_share) else { return Ok(()) };
    let (cause, way_out) = match member.store {
        None => ("which cannot be loaded", "correct that member; `bootdata check` names its fault"),
        Some(_) => (
            "whose account or region is not known here",
            "give the stores different names, or name that account with `role-arn` or with an ARN as `store`",
        ),
    };
    let message = format!("may hold the document of `{}`, {cause}", member.name);
    Err(Problem::new(Code::StoreTaken, message, format!("{way_out}. If its store is another, pass `--force`")))
}

/// What to say of a store, and what to write to it. Any of the specs that share it may be its owner.
fn decide(
    publication: &Publication,
    sharers: &[&Publication],
    existing: Option<&StoredDocument>,
    force: bool,
) -> Result<(&'static str, Option<Write>), Problem> {
    let stored_owner = existing.and_then(|existing| existing.owner.as_deref());
    let owners = sharers.iter().map(|it| it.owner.as_str());
    let kept_owner = owners.clone().find(|owner| Some(*owner) == stored_owner);
    let is_former_owner = sharers.iter().flat_map(|it| &it.former_owners).any(|it| Some(it.as_str()) == stored_owner);
    // The first in the alphabet, so that the order of the specs makes no difference.
    let owner = kept_owner.or(owners.min()).unwrap_or(&publication.owner);
    let write =
        Some(Write { existing: existing.cloned(), text: publication.document.clone(), owner: owner.to_owned() });
    let Some(existing) = existing else {
        if publication.stored.store.can_be_created() {
            return Ok(("was created", write));
        }
        let message = "was not found, and a secret cannot be created under an ARN";
        let hint = "create it with no value, or give its name as `store`";
        return Err(Problem::new(Code::SourceNotFound, message, hint));
    };
    if existing.content.is(&publication.document) {
        return Ok(("is up to date", if force && kept_owner.is_none() { write } else { None }));
    }
    let has_other_format =
        published_content(publication, existing).is_some_and(|it| !it.has_format_of(&publication.stored.content));
    if has_other_format && !force {
        let hint = "give this OS a `store` of its own; pass `--force` only once no node of the other OS is left";
        let problem = "holds the document of another OS, whose nodes could not read the new one when they boot";
        return Err(Problem::new(Code::StoreTaken, problem, hint));
    }
    let problem = match (stored_owner, &existing.content) {
        _ if force || kept_owner.is_some() || is_former_owner => return Ok(("has a new version", write)),
        (None, StoredContent::Absent) => return Ok(("has a new version", write)),
        (Some(other), _) => format!("holds the document of `{other}`, and this is `{owner}`"),
        (None, StoredContent::Text(_)) => "holds a value that bootdata did not publish".to_owned(),
        (None, StoredContent::Binary) => {
            "is stale: it holds a binary value, which a node cannot read and bootdata did not publish".to_owned()
        }
    };
    Err(Problem::new(
        Code::StoreTaken,
        problem,
        "if this spec was moved, is now in a fleet, or was published with other `--with`, `--vars` or `--var` flags, pass `--force` once to own it; \
         otherwise give it its own `store`",
    ))
}

fn check_key(publication: &Publication, existing: &StoredDocument, findings: &mut Findings) {
    if matches!(existing.key, EncryptionKey::NotVisible) {
        let store = &publication.stored.store;
        let message = format!("the KMS key of `{store}` cannot be seen, so its new version may get the default key");
        let hint =
            "allow the IAM action `ssm:DescribeParameters`, or allow `kms-key` if the parameter has the default key";
        findings.add(Code::KmsKey, &store.origin, message).hint(hint);
    }
}

/// What bootdata has published to a store earlier. Any other value may be anything.
fn published_content(publication: &Publication, existing: &StoredDocument) -> Option<BootContent> {
    let (Some(_), StoredContent::Text(text)) = (&existing.owner, &existing.content) else { return None };
    BootContent::parse(text, &publication.stored.store.origin)
}

fn check_removals(publication: &Publication, existing: &StoredDocument, findings: &mut Findings) {
    let StoredSecrets { store, content } = &publication.stored;
    let (effect, hint) = match content {
        BootContent::Settings { .. } => (
            "running nodes keep it, even after a reboot",
            "replace the nodes; or keep it in the spec, and turn it off there",
        ),
        BootContent::Files(_) => (
            "running nodes keep it, and a new node with the earlier user data does not start containerd",
            "roll out the new user data now, which replaces the nodes",
        ),
    };
    for key in published_content(publication, existing).iter().flat_map(|earlier| content.removed_since(earlier)) {
        findings
            .add(Code::KeptOnNodes, &store.origin, format!("`{key}` is removed from `{store}`, but {effect}"))
            .hint(hint);
    }
}
