//! Makes the stored half of a spec's settings, and keeps the store in step with it.

pub mod output;
mod owner;
mod selection;
mod sync;

use self::owner::{former_owners, owner};
use self::selection::Selection;
use super::explain::ExplainedNode;
use crate::deliver::Rendering;
use crate::document::Node;
use crate::os::boot::{BootContent, StoredSecrets};
use crate::os::bottlerocket::boot::{self, split};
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
    /// The same, to have running nodes fetch their documents again.
    Refresh,
}

pub struct Publication {
    pub stored: StoredSecrets,
    /// It holds the secrets. It is empty if the action reads none.
    pub document: String,
    /// This is known only once the document is stored.
    pub arn: Option<String>,
    /// How the store is reached.
    pub options: StoreOptions,
    /// What was done with the store, or found in it. It completes the sentence "STORE …".
    pub outcome: Option<&'static str>,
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
/// If the report fails, only the outcomes of the publications may be used.
pub fn publish(members: Vec<Member>, action: Action, probes: bool) -> (Vec<Publication>, Report) {
    let is_offline = matches!(action, Action::Locate | Action::Refresh);
    let Selection { members, mut jobs, store_ids, unknown_members } = Selection::of(members, !is_offline);
    let read_level = if is_offline { ReadLevel::Offline } else { ReadLevel::All };
    let mut publications = make_all(&members, &mut jobs, read_level).unwrap_or_default();
    for (publication, id) in publications.iter_mut().zip(&store_ids) {
        publication.store_id.clone_from(id);
    }
    if action == Action::Refresh {
        publications
            .iter()
            .zip(&mut jobs)
            .filter(|(it, _)| it.is_selected)
            .for_each(|(it, job)| check_agent(it, &mut job.findings));
    }
    if !is_offline {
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
            Action::Check => sync::compare(&mut publications, &mut jobs, deadline),
            Action::Print | Action::Locate | Action::Refresh => {}
        }
    }
    let mut report = Report::default();
    members.iter().zip(jobs).for_each(|(member, job)| report.append(job.into_report().of_member(member.name())));
    publications.retain(|publication| publication.is_selected);
    (publications, report)
}

/// On Bottlerocket, the agent of Systems Manager is in the control container.
fn check_agent(publication: &Publication, findings: &mut Findings) {
    let BootContent::Settings { whole, .. } = &publication.stored.content else { return };
    if let Some(control) = whole.at("host-containers.control").filter(|it| it.flag("enabled") == Some(false)) {
        findings
            .add(
                Code::BootDelivery,
                &control.origin,
                "Systems Manager cannot reach a node whose control container is off",
            )
            .hint("reboot these nodes instead; in a fleet, select the other members with `--only`");
    }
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
    let mut stored = stored?;
    let is_offline = job.read_level == ReadLevel::Offline;
    let mut without_secrets = None;
    if unresolved.has_secret_settings && !is_offline {
        // `render` reads no secret, so here it may refuse the spec, or write other user data.
        job.read_level = ReadLevel::Public;
        without_secrets = Some(job.run(sources, &Publisher)?.documents);
    }
    if let BootContent::Settings { stored, whole } = &mut stored.content {
        let is_other = without_secrets.is_some();
        let user_data = without_secrets.unwrap_or(documents).into_settings()?;
        let settings =
            if is_other { settings_beyond(&user_data, Node::clone(whole), &mut job.findings) } else { stored.clone() };
        *stored = boot::with_logins(settings, &user_data);
    }
    stored.check_size(&mut job.findings);
    let document =
        if is_offline { String::new() } else { stored.document(unresolved.require(true, &mut job.findings)?) };
    let (owner, former_owners) = (owner(member, &job.spec), former_owners(member, &job.spec));
    let subject = member.name().map_or_else(|| owner.clone(), ToString::to_string);
    let options = job.options.stores.clone();
    let is_selected = member.is_selected();
    Some(Publication {
        stored,
        document,
        arn: None,
        outcome: None,
        store_id: None,
        is_selected,
        options,
        owner,
        former_owners,
        subject,
        node,
    })
}

/// All of Bottlerocket's settings that differ from those in `user_data`.
fn settings_beyond(user_data: &Node, mut whole: Node, findings: &mut Findings) -> Node {
    let differs =
        |unit: &Node, other: Option<&Node>| other.is_none_or(|it| it.expose_as_json() != unit.expose_as_json());
    let stored = split::take(&mut whole, Some(user_data), &differs);
    if let Some(commands) = stored.get("bootstrap-commands") {
        let message = "this needs a bootstrap command, which `render` cannot write without reading a secret";
        let hint = "give the mirrors and the containers' `source` with `secret = false`, or use `deliver = \"inline\"`";
        findings.add(Code::BootDelivery, &commands.origin, message).hint(hint);
    }
    stored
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
                "`{}` and `{}` need different documents, but have the same store",
                other.subject, publication.subject
            );
            job.findings
                .add(Code::StoreTaken, &publication.stored.store.origin, message)
                .hint("give each its own `store`");
        }
    }
}

impl Publication {
    fn access(&self) -> Access {
        self.options.access(&self.stored.store.store_address())
    }
}
