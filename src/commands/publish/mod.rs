//! Makes the stored half of a spec's settings, and keeps the store in step with it.

mod owner;
mod sync;

use std::collections::{HashMap, HashSet};

use self::owner::{Root, owner};
use super::consumer::{Consumer, check_encoding};
use super::explain::ExplainedNode;
use super::members::{self, Member};
use super::pipeline::{self, Job};
use crate::deliver::Rendering;
use crate::document::Node;
use crate::os::bottlerocket::boot::{self, BootStore, Resource, StoredSettings, split};
use crate::os::bottlerocket::{self};
use crate::report::{Code, Findings, Report};
use crate::resolve::{ReadLevel, Sources};
use crate::stores::{Access, StoreOptions};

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
    /// This is known only once the document is stored.
    pub resource: Option<Resource>,
    /// How the store is reached.
    pub options: StoreOptions,
    owner: String,
    /// Its name as an owner if it was published before `git init`.
    former_owner: String,
    /// How messages refer to its spec.
    subject: String,
    /// All that decides how its nodes pull.
    #[cfg_attr(not(feature = "probe"), expect(dead_code))]
    node: ExplainedNode,
}

/// Nothing is stored unless every spec passes, and with `probes` unless its logins work.
/// There are no publications if the report fails.
pub fn publish(members: Vec<Member>, action: Action, probes: bool) -> (Vec<Publication>, Report) {
    let (members, mut jobs) = load_those_with_stores(members);
    let read_level = if action == Action::Locate { ReadLevel::Offline } else { ReadLevel::All };
    let mut publications = make_all(&members, &mut jobs, read_level).unwrap_or_default();
    if action != Action::Locate {
        refuse_shared_stores(&publications, &mut jobs);
    }
    #[cfg(feature = "probe")]
    if probes && sync::all_pass(&jobs) {
        let mut known = super::probe::KnownOutcomes::default();
        for (Publication { node, options, .. }, job) in publications.iter().zip(&mut jobs) {
            super::probe::try_logins(node, options, &mut known, &job.spec.root.origin, &mut job.findings);
        }
    }
    #[cfg(not(feature = "probe"))]
    let _ = probes;
    let slowest = publications.iter().map(|it| &it.options).max_by_key(|options| options.deadline);
    if let Some(deadline) = slowest.filter(|_| sync::all_pass(&jobs)).map(StoreOptions::start) {
        match action {
            Action::Store { force } => sync::store(&mut publications, &mut jobs, deadline, force),
            Action::Check => sync::compare(&publications, &mut jobs, deadline),
            Action::Print | Action::Locate => {}
        }
    }
    let mut report = Report::default();
    members.iter().zip(jobs).for_each(|(member, job)| report.append(job.into_report().of_member(member.name())));
    let selected = publications.into_iter().zip(&members).filter(|(_, member)| report.passed() && member.is_selected());
    (selected.map(|(publication, _)| publication).collect(), report)
}

/// Leaves out the members of a fleet whose secrets are inline, unless there are no others. A member that is not
/// selected stays if it has the store of one that is, since its nodes would get that document too.
fn load_those_with_stores(members: Vec<Member>) -> (Vec<Member>, Vec<Job>) {
    let jobs = members::load_all(&members);
    let store_of = |job: &Job| {
        let address = job.spec.fetch_at_boot().and(job.spec.root.at("secrets.store"))?;
        let access =
            job.options.stores.access(&BootStore::parse(address.literal()?, &address.origin).ok()?.store_address());
        Some(access.of_account())
    };
    let all = members.into_iter().zip(jobs).collect::<Vec<_>>();
    let stores: HashSet<_> =
        all.iter().filter(|(member, _)| member.is_selected()).filter_map(|(_, job)| store_of(job)).collect();
    let is_needed = |(member, job): &(Member, Job)| match member.is_selected() {
        true => {
            member.in_fleet.is_none()
                || stores.is_empty()
                || job.spec.fetch_at_boot().is_some()
                || !job.findings.passes(false)
        }
        false => store_of(job).is_some_and(|store| stores.contains(&store)),
    };
    all.into_iter().filter(is_needed).unzip()
}

/// Checks the user data that goes with the document, since nodes need both.
struct Publisher;

impl Consumer for Publisher {
    fn check(&self, rendering: &Rendering, findings: &mut Findings) {
        check_encoding(rendering, findings);
    }
}

fn make_all(members: &[Member], jobs: &mut [Job], read_level: ReadLevel) -> Option<Vec<Publication>> {
    for job in jobs.iter_mut() {
        job.read_level = read_level;
        if job.spec.parsed_completely && job.spec.fetch_at_boot().is_none() {
            job.read_level = ReadLevel::Offline;
            let message = "this spec has its secrets inline, so there is nothing to publish";
            let hint = "set `deliver = \"boot\"` and a `store` under `[secrets]`";
            job.findings.add(Code::InvalidSpec, &job.spec.root.origin, message).hint(hint);
        }
    }
    let mut sources = members::sources(members)?;
    let renderings = pipeline::run(jobs, &mut sources, &Publisher);
    let each = members.iter().zip(jobs).zip(renderings);
    let made: Vec<_> = each.map(|((member, job), it)| make(member, job, it?, &mut sources)).collect();
    made.into_iter().collect()
}

fn make(member: &Member, job: &mut Job, rendering: Rendering, sources: &mut Sources<'_>) -> Option<Publication> {
    let Rendering { documents, stored, unresolved, target, .. } = rendering;
    let (mut user_data, StoredSettings { store, settings: mut stored, mut whole }) =
        (documents.into_settings()?, stored?);
    let node = ExplainedNode::new(bottlerocket::pulls::read(whole.clone(), &target), &job.spec);
    let is_offline = job.read_level == ReadLevel::Offline;
    if unresolved.has_secret_settings && !is_offline {
        // `render` reads no secret, so here it may write other user data. The document gets all that differs from that.
        job.read_level = ReadLevel::Public;
        user_data = job.run(sources, &Publisher)?.documents.into_settings()?;
        let differs =
            |unit: &Node, other: Option<&Node>| other.is_none_or(|it| it.expose_as_json() != unit.expose_as_json());
        stored = split::take(&mut whole, Some(&user_data), &differs);
    }
    let stored = boot::never_empty(stored, &user_data);
    store.check_size(&stored, &mut job.findings);
    let document =
        if is_offline { String::new() } else { store.document(&stored, unresolved.require(true, &mut job.findings)?) };
    let [owner, former_owner] = [Root::Repository, Root::FileSystem].map(|root| owner(member, &job.spec, root));
    let subject = member.name().map_or_else(|| owner.clone(), ToString::to_string);
    let options = job.options.stores.clone();
    Some(Publication { store, document, resource: None, options, owner, former_owner, subject, node })
}

fn refuse_shared_stores(publications: &[Publication], jobs: &mut [Job]) {
    let mut by_name: HashMap<_, Vec<(&Publication, Option<String>)>> = HashMap::new();
    for (publication, job) in publications.iter().zip(jobs) {
        let access = publication.access();
        let Some(address) = access.address.aws() else { continue };
        let name = (access.identity.account().to_owned(), std::mem::discriminant(&access.address), address.id.clone());
        // A region that is not stated may be any.
        let may_be_same =
            |region: &Option<String>| region.is_none() || address.region.is_none() || *region == address.region;
        let earlier = by_name.entry(name).or_default();
        match earlier.iter().find(|(_, region)| may_be_same(region)) {
            Some((first, _)) => publication.refuse_unless_same_as(first, &mut job.findings),
            None => earlier.push((publication, address.region.clone())),
        }
    }
}

impl Publication {
    fn access(&self) -> Access {
        self.options.access(&self.store.store_address())
    }

    /// Reports two specs that share a store but have different documents.
    fn refuse_unless_same_as(&self, first: &Publication, findings: &mut Findings) {
        if self.document != first.document {
            let message = format!(
                "`{}` and `{}` have different secret settings, but the same store",
                first.subject, self.subject
            );
            findings.add(Code::StoreTaken, &self.store.origin, message).hint("give each its own `store`");
        }
    }
}
