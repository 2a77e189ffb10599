//! Makes the stored half of a spec's settings, and keeps the store in step with it.

mod owner;
mod selection;
mod sync;

use self::owner::{former_owners, owner};
use self::selection::Selection;
use super::explain::ExplainedNode;
use crate::deliver::Rendering;
use crate::document::Node;
use crate::os::bottlerocket::boot::{self, BootStore, StoredSettings, split};
use crate::pipeline::consumer::{Consumer, check_encoding};
use crate::pipeline::members::{self, Member};
use crate::pipeline::{self, Job};
use crate::report::{Code, Findings, Report};
use crate::resolve::{ReadLevel, Sources};
use crate::stores::{Access, StoreId, StoreOptions};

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
    pub arn: Option<String>,
    /// How the store is reached.
    pub options: StoreOptions,
    /// The user data and the document together.
    settings: Node,
    /// What its store is, whatever the spelling.
    store_id: Option<StoreId>,
    is_selected: bool,
    owner: String,
    /// The names under which it may have been published before.
    former_owners: Vec<String>,
    /// How messages refer to its spec.
    subject: String,
    /// All that decides how its nodes pull.
    #[cfg_attr(not(feature = "probe"), expect(dead_code))]
    node: ExplainedNode,
}

/// Nothing is stored unless every spec passes, and with `probes` unless its logins work.
/// There are no publications if the report fails.
pub fn publish(members: Vec<Member>, action: Action, probes: bool) -> (Vec<Publication>, Report) {
    let Selection { members, mut jobs, store_ids, unknown_members } = Selection::of(members, action != Action::Locate);
    let read_level = if action == Action::Locate { ReadLevel::Offline } else { ReadLevel::All };
    let mut publications = make_all(&members, &mut jobs, read_level).unwrap_or_default();
    for (publication, id) in publications.iter_mut().zip(&store_ids) {
        publication.store_id.clone_from(id);
    }
    if action != Action::Locate {
        refuse_shared_stores(&publications, &mut jobs);
        selection::report_failed_sharers(&members, &mut jobs, &store_ids);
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
    if let Some(deadline) = slowest.map(StoreOptions::start)
        && sync::all_pass(&jobs)
    {
        match action {
            Action::Store { force } => sync::store(&mut publications, &mut jobs, deadline, force, &unknown_members),
            Action::Check => sync::compare(&publications, &mut jobs, deadline),
            Action::Print | Action::Locate => {}
        }
    }
    let mut report = Report::default();
    members.iter().zip(jobs).for_each(|(member, job)| report.append(job.into_report().of_member(member.name())));
    let selected = publications.into_iter().zip(&members).filter(|(_, member)| report.passed() && member.is_selected());
    (selected.map(|(publication, _)| publication).collect(), report)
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

fn make(member: &Member, job: &mut Job, mut rendering: Rendering, sources: &mut Sources<'_>) -> Option<Publication> {
    let node = ExplainedNode::new(rendering.take_view()?.pull_config(None, &mut job.findings)?, job.spec.hosts());
    let Rendering { documents, stored, unresolved, .. } = rendering;
    let (mut user_data, StoredSettings { store, settings: mut stored, mut whole }) =
        (documents.into_settings()?, stored?);

    let settings = whole.clone();
    let is_offline = job.read_level == ReadLevel::Offline;
    if unresolved.has_secret_settings && !is_offline {
        // `render` reads no secret, so here it may write other user data. The document gets all that differs from that.
        job.read_level = ReadLevel::Public;
        user_data = job.run(sources, &Publisher)?.documents.into_settings()?;
        let differs =
            |unit: &Node, other: Option<&Node>| other.is_none_or(|it| it.expose_as_json() != unit.expose_as_json());
        stored = split::take(&mut whole, Some(&user_data), &differs);
        if let Some(commands) = stored.get("bootstrap-commands") {
            let message = "this needs a bootstrap command, which `render` cannot write without reading a secret";
            let hint =
                "give the mirrors and the containers' `source` with `secret = false`, or use `deliver = \"inline\"`";
            job.findings.add(Code::BootDelivery, &commands.origin, message).hint(hint);
        }
    }
    let stored = boot::with_logins(stored, &user_data);
    store.check_size(&stored, &mut job.findings);
    let document =
        if is_offline { String::new() } else { store.document(&stored, unresolved.require(true, &mut job.findings)?) };
    let (owner, former_owners) = (owner(member, &job.spec), former_owners(member, &job.spec));
    let subject = member.name().map_or_else(|| owner.clone(), ToString::to_string);
    let options = job.options.stores.clone();
    let is_selected = member.is_selected();
    Some(Publication {
        store,
        document,
        arn: None,
        settings,
        store_id: None,
        is_selected,
        options,
        owner,
        former_owners,
        subject,
        node,
    })
}

fn refuse_shared_stores(publications: &[Publication], jobs: &mut [Job]) {
    for (index, (publication, job)) in publications.iter().zip(jobs).enumerate() {
        let may_share = |other: &&Publication| {
            publication.store_id.as_ref().zip(other.store_id.as_ref()).is_some_and(|(ours, it)| ours.may_be(it))
        };
        if let Some(other) =
            publications[..index].iter().filter(may_share).find(|it| it.document != publication.document)
        {
            let message = format!(
                "`{}` and `{}` have different secret settings, but the same store",
                other.subject, publication.subject
            );
            job.findings.add(Code::StoreTaken, &publication.store.origin, message).hint("give each its own `store`");
        }
    }
}

impl Publication {
    fn access(&self) -> Access {
        self.options.access(&self.store.store_address())
    }
}
