//! Compares documents with their stores, and writes them. Every store is inspected before any is written.

use indexmap::IndexMap;

use super::Publication;
use crate::commands::options::Options;
use crate::model::source::StoreAddress;
use crate::os::bottlerocket::boot::Resource;
use crate::report::{Code, Findings};
use crate::stores::{Content, Deadline, Document, EncryptionKey, Failure, Inspection, run_concurrently};

/// The specs that share one store, by their indexes, and what that store holds.
struct Group {
    specs: Vec<usize>,
    existing: Option<Document>,
}

struct Write {
    existing: Option<Document>,
    text: String,
    owner: String,
}

/// Each distinct address, with the indexes of the specs that name it.
fn by_address(publications: &[Publication]) -> IndexMap<StoreAddress, Vec<usize>> {
    let mut specs: IndexMap<StoreAddress, Vec<usize>> = IndexMap::new();
    for (index, publication) in publications.iter().enumerate() {
        specs.entry(publication.store.stored()).or_default().push(index);
    }
    specs
}

/// `outcome` completes the sentence "STORE …".
fn report(publication: &Publication, outcome: Result<&str, Failure>, findings: &mut Findings) {
    let store = &publication.store;
    match outcome {
        Ok(outcome) => {
            findings.add(Code::Publish, &store.origin, format!("`{store}` {outcome}"));
        }
        Err(failure) => failure.report(store, &store.origin, findings),
    }
}

pub fn compare(publications: &[Publication], findings: &mut [Findings], options: &Options) {
    let addresses = by_address(publications);
    let jobs = addresses.keys().map(|stored| (stored.clone(), ())).collect();
    let stores = &options.stores;
    let contents =
        run_concurrently(jobs, stores, stores.start(), async |clients, stored, ()| clients.content(stored).await);
    for (specs, content) in addresses.values().zip(contents) {
        let publication = &publications[specs[0]];
        let not_published = |problem: &str| {
            let hint = "run `bootdata publish`, which also says if the store is another spec's or is being deleted";
            Err(Failure::new(Code::NotPublished, problem, hint))
        };
        let outcome = match content {
            Ok(content) if content.is(&publication.document) => Ok("is up to date"),
            Ok(Content::Text(_)) => not_published("is stale: it differs from what this spec gives now"),
            Ok(Content::Binary) => not_published("is stale: it is a binary value, which a node cannot read"),
            Ok(Content::Absent) => not_published("is absent, so a node that launches now stops booting"),
            Err(failure) => Err(failure),
        };
        report(publication, outcome, &mut findings[specs[0]]);
    }
}

pub fn store(publications: &mut [Publication], findings: &mut [Findings], options: &Options, force: bool) {
    let deadline = options.stores.start();
    let (mut writes, mut outcomes) = (Vec::new(), Vec::new());
    let groups = inspect(publications, findings, options, deadline);
    for group in &groups {
        let (first, findings) = (&publications[group.specs[0]], &mut findings[group.specs[0]]);
        let owners: Vec<&str> = group.specs.iter().map(|index| publications[*index].owner.as_str()).collect();
        match decide(first, &owners, group.existing.as_ref(), force) {
            Ok((outcome, write)) => {
                group.existing.iter().for_each(|existing| check_key(first, existing, findings));
                outcomes.push((outcome, write.is_some()));
                writes.extend(write.map(|write| (first.store.stored(), write)));
            }
            Err(failure) => report(first, Err(failure), findings),
        }
    }
    if !findings.iter().all(|findings| findings.passes(options.strict)) {
        return;
    }
    let mut written = run_concurrently(writes, &options.stores, deadline, async |clients, stored, write: &Write| {
        clients.write(stored, write.existing.as_ref(), &write.text, &write.owner).await
    })
    .into_iter();
    for (group, (outcome, is_written)) in groups.into_iter().zip(outcomes) {
        let result = if is_written { written.next().unwrap_or(Ok(None)) } else { Ok(None) };
        let resource = match group.existing {
            Some(existing) => Some(Resource { kms_key: existing.key.custom().map(str::to_owned), arn: existing.arn }),
            None => result.clone().ok().flatten().map(|arn| Resource { arn, kms_key: None }),
        };
        group.specs.iter().for_each(|index| publications[*index].resource.clone_from(&resource));
        report(&publications[group.specs[0]], result.map(|_| outcome), &mut findings[group.specs[0]]);
    }
}

/// Groups the specs by their real stores, since one store can be spelt in several ways.
fn inspect(
    publications: &[Publication],
    findings: &mut [Findings],
    options: &Options,
    deadline: Deadline,
) -> Vec<Group> {
    let addresses = by_address(publications);
    let jobs = addresses.keys().map(|stored| (stored.clone(), ())).collect();
    let inspections =
        run_concurrently(jobs, &options.stores, deadline, async |clients, stored, ()| clients.inspect(stored).await);
    let mut groups: IndexMap<String, Group> = IndexMap::new();
    for (specs, inspection) in addresses.into_values().zip(inspections) {
        let (publication, findings) = (&publications[specs[0]], &mut findings[specs[0]]);
        match inspection {
            Ok(Inspection { identity, document }) => {
                let group = groups.entry(identity).or_insert(Group { specs: Vec::new(), existing: document });
                group.specs.extend(specs);
                publication.refuse_unless_same_as(&publications[group.specs[0]], findings);
            }
            Err(failure) => report(publication, Err(failure), findings),
        }
    }
    groups.into_values().collect()
}

/// What to say of a store, and what to write to it. Any of the specs that share it may be its owner.
fn decide(
    publication: &Publication,
    owners: &[&str],
    existing: Option<&Document>,
    force: bool,
) -> Result<(&'static str, Option<Write>), Failure> {
    let stored_owner = existing.and_then(|existing| existing.owner.as_deref());
    let kept_owner = stored_owner.filter(|owner| owners.contains(owner));
    // The first in the alphabet, so that the order of the specs makes no difference.
    let owner = kept_owner.or(owners.iter().copied().min()).unwrap_or(&publication.owner);
    let write =
        Some(Write { existing: existing.cloned(), text: publication.document.clone(), owner: owner.to_owned() });
    let Some(existing) = existing else {
        if publication.store.can_be_created() {
            return Ok(("was created", write));
        }
        return Err(Failure::new(
            Code::SourceNotFound,
            "was not found, and a secret cannot be created under an ARN",
            "create it with no value, or give its name as `store`",
        ));
    };
    if existing.content.is(&publication.document) {
        return Ok(("is up to date", write.filter(|_| force && kept_owner.is_none())));
    }
    let problem = match (stored_owner, &existing.content) {
        _ if force || kept_owner.is_some() => return Ok(("has a new version", write)),
        (None, Content::Absent) => return Ok(("has a new version", write)),
        (Some(other), _) => format!("holds the document of `{other}`, and this is `{owner}`"),
        (None, Content::Text(_)) => "holds a value that bootdata did not publish".to_owned(),
        (None, Content::Binary) => {
            "is stale: it holds a binary value, which a node cannot read and bootdata did not publish".to_owned()
        }
    };
    Err(Failure::new(
        Code::StoreTaken,
        problem,
        "if this spec was moved, or published with other `--with` or `--var` flags, pass `--force` once to own it; \
         otherwise give it its own `store`",
    ))
}

fn check_key(publication: &Publication, existing: &Document, findings: &mut Findings) {
    let store = &publication.store;
    match &existing.key {
        EncryptionKey::Custom(key) => {
            let message = format!(
                "`{store}` is encrypted with the KMS key `{key}`, so a node also needs `kms:Decrypt` on that key"
            );
            findings.add(Code::KmsKey, &store.origin, message).hint(
                "attach the policy that `publish` prints, since those of `--iam-policy` and Terraform lack this; then \
                 allow `kms-key`",
            );
        }
        EncryptionKey::NotVisible if !existing.content.is(&publication.document) => {
            let message =
                format!("the KMS key of `{store}` cannot be seen, so its new version may get the default key");
            findings.add(Code::KmsKey, &store.origin, message).hint(
                "allow the IAM action `ssm:DescribeParameters`, or allow `kms-key` if the parameter has the default key",
            );
        }
        EncryptionKey::NotVisible | EncryptionKey::Default => {}
    }
}
