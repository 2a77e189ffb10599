//! Decides which members a run of `publish` must look at. Those that share a store with a selected one count too,
//! since their nodes get the same document.

use std::sync::Arc;

use crate::os::boot::BootStore;
use crate::pipeline::Job;
use crate::pipeline::members::{self, Member};
use crate::report::Code;
use crate::stores::{Access, StoreId};

pub struct Selection {
    pub members: Vec<Member>,
    pub jobs: Vec<Job>,
    pub store_ids: Vec<Option<StoreId>>,
    pub unknown_members: Vec<UnknownMember>,
}

/// A member that is not selected, and of which it cannot be told whether it shares a store with one that is.
pub struct UnknownMember {
    pub name: Arc<str>,
    /// All that is known of its store. If the member cannot be loaded, any store may be its own.
    pub store: Option<StoreId>,
}

impl Selection {
    /// Leaves out the members of a fleet whose secrets are inline, unless there are no others.
    /// `asks_aws` says whether the accounts of the stores may be looked up.
    pub fn of(members: Vec<Member>, asks_aws: bool) -> Self {
        let jobs = members::load_all(&members);
        let all: Vec<_> = members.into_iter().zip(store_ids(&jobs, asks_aws)).zip(jobs).collect();
        let selected: Vec<StoreId> =
            all.iter().filter(|((it, _), _)| it.is_selected()).filter_map(|((_, id), _)| id.clone()).collect();
        let mut selection =
            Self { members: Vec::new(), jobs: Vec::new(), store_ids: Vec::new(), unknown_members: Vec::new() };
        for ((member, id), job) in all {
            let is_needed = if member.is_selected() {
                member.in_fleet.is_none()
                    || selected.is_empty()
                    || job.spec.fetch_at_boot().is_some()
                    || job.findings.has_blocking_errors()
            } else {
                asks_aws && id.as_ref().is_some_and(|id| selected.iter().any(|other| other.is(id)))
            };
            if is_needed {
                selection.members.push(member);
                selection.jobs.push(job);
                selection.store_ids.push(id);
            } else if let Some(name) = member.name().cloned() {
                let is_broken = !job.spec.parsed_completely || (id.is_none() && job.findings.has_blocking_errors());
                if is_broken || id.as_ref().is_some_and(|id| selected.iter().any(|other| other.may_be(id))) {
                    selection.unknown_members.push(UnknownMember { name, store: if is_broken { None } else { id } });
                }
            }
        }
        selection
    }
}

fn store_ids(jobs: &[Job], asks_aws: bool) -> Vec<Option<StoreId>> {
    let store_of = |job: &Job| -> Option<(Access, StoreId)> {
        let address = job.spec.fetch_at_boot().and(job.spec.root.at("secrets.store"))?;
        let store = BootStore::parse(address.literal()?, &address.origin).ok()?;
        Some((job.options.stores.access(&store.store_address()), store.id(&job.options.stores)?))
    };
    let stores: Vec<_> = jobs.iter().map(store_of).collect();
    let slowest = jobs.iter().map(|job| &job.options.stores).max_by_key(|options| options.deadline);
    let Some(options) = slowest else {
        return stores.into_iter().map(|store| Some(store?.1)).collect();
    };
    if !asks_aws {
        return stores.into_iter().map(|store| Some(store?.1)).collect();
    }
    let mut located =
        StoreId::locate(&stores.iter().flatten().cloned().collect::<Vec<_>>(), options.start()).into_iter();
    stores.iter().map(|store| store.as_ref().and_then(|_| located.next())).collect()
}

/// Says why the faults of a member that was not selected stop the run.
pub fn report_failed_sharers(members: &[Member], jobs: &mut [Job], store_ids: &[Option<StoreId>]) {
    for ((member, job), id) in members.iter().zip(jobs).zip(store_ids) {
        if let Some((name, store)) = member.name().zip(job.spec.root.at("secrets.store"))
            && id.is_some()
            && !member.is_selected()
            && !job.passes()
            && !job.findings.has(Code::StoreTaken)
        {
            let message = format!("`{name}` has the store of a selected member, and its own document cannot be made");
            job.findings
                .add(Code::StoreTaken, &store.origin, message)
                .hint("correct this member, or give each its own `store`");
        }
    }
}
