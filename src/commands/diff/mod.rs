//! `diff`: what changes for each member between two sides, and whether its nodes are replaced. It reads no store.

pub mod git;
pub mod output;
mod pulls;
mod snapshot;
mod values;

use std::sync::Arc;

use indexmap::IndexSet;

pub use self::snapshot::Side;
use self::snapshot::Snapshot;
use self::values::Change;
use crate::base::{Keyword, parallel};
use crate::model::Target;
use crate::os::OsDocuments;
use crate::os::bottlerocket::boot;

#[derive(Clone, Copy, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    Changed,
    /// The bytes differ, and the settings do not.
    Equivalent,
    Added,
    Removed,
    Same,
}

impl Keyword for Verdict {
    const WHAT: &'static str = "a verdict";
}

#[derive(PartialEq, Eq, Hash)]
pub struct Difference {
    pub verdict: Verdict,
    pub replaces_nodes: bool,
    /// Whether the same bytes go to the same place. Nodes may still be replaced, for another image or delivery.
    keeps_user_data: bool,
    pub needs_publish: bool,
    /// The keys that leave the stored document, and that running nodes keep.
    kept_on_nodes: Vec<String>,
    changes: Vec<Change>,
    /// The changes of the variant, the release, the delivery, the node class and the store, which are not settings.
    target_changes: Vec<Change>,
    pulls: Vec<pulls::PullChange>,
    /// The keys in the user data whose values were not read, so that a change of them cannot be seen.
    unseen: Vec<String>,
    /// Whether the stored document has such values.
    has_unseen_stored: bool,
}

/// Returns the members of the new side in their order, and then those that are removed.
pub fn compare(mut old: Side, mut new: Side) -> Vec<(Arc<str>, Difference)> {
    // Two single files are one member, whatever their names.
    if let ([only], [other]) =
        (&old.snapshots.keys().collect::<Vec<_>>()[..], &new.snapshots.keys().collect::<Vec<_>>()[..])
        && !(old.is_fleet && new.is_fleet)
    {
        let name = Arc::clone(if old.is_fleet { only } else { other });
        let renamed = if old.is_fleet { &mut new } else { &mut old };
        renamed.snapshots = renamed.snapshots.drain(..).map(|(_, snapshot)| (Arc::clone(&name), snapshot)).collect();
    }
    let names: IndexSet<Arc<str>> = new.snapshots.keys().chain(old.snapshots.keys()).cloned().collect();
    let pairs =
        names.into_iter().map(|name| (old.snapshots.swap_remove(&name), new.snapshots.swap_remove(&name), name));
    parallel::map(pairs.collect(), |(old, new, name)| (name, difference(old, new)))
}

fn difference(old: Option<Snapshot>, new: Option<Snapshot>) -> Difference {
    let on_one_side = |verdict, needs_publish, target_changes| Difference {
        verdict,
        replaces_nodes: false,
        keeps_user_data: false,
        needs_publish,
        kept_on_nodes: Vec::new(),
        changes: Vec::new(),
        target_changes,
        pulls: Vec::new(),
        unseen: Vec::new(),
        has_unseen_stored: false,
    };
    let (old, new) = match (old, new) {
        (Some(old), Some(new)) => (old, new),
        (_, Some(new)) => return on_one_side(Verdict::Added, new.stored.is_some(), added_parts(&new)),
        (_, None) => return on_one_side(Verdict::Removed, false, Vec::new()),
    };
    let values::Comparison { changes, unseen, has_unseen_stored } = values::compare(&old, &new);
    let [old_target, new_target] = [&old, &new].map(|side| side.is_spec.then(|| target_parts(&side.target)));
    let mut target_changes = changed_parts(old_target, new_target);
    let node_class_changes = changed_parts(node_class_parts(&old), node_class_parts(&new));
    let keeps_user_data = node_class_changes.is_empty()
        && changes.iter().all(|change| change.is_stored)
        && old.has_same_bytes(&new, !unseen.is_empty());
    let kept_on_nodes = match (&old.stored_settings, &new.documents) {
        (Some(earlier), Some(OsDocuments::Bottlerocket(now))) if keeps_user_data => boot::kept_on_nodes(earlier, now),
        _ => Vec::new(),
    };
    // A variant or a release that is named on one side only may be the one that the nodes had all along.
    let replaces_nodes = !keeps_user_data
        || !kept_on_nodes.is_empty()
        || target_changes.iter().any(|change| change.old.is_some() && change.new.is_some());
    let needs_publish = new.stored.is_some() && old.stored != new.stored;
    target_changes.extend(node_class_changes);
    target_changes.extend(changed_parts(store_parts(&old), store_parts(&new)));
    let has_changes = !changes.is_empty() || !target_changes.is_empty();
    let verdict = if has_changes {
        Verdict::Changed
    } else if replaces_nodes {
        Verdict::Equivalent
    } else if needs_publish {
        Verdict::Changed
    } else {
        Verdict::Same
    };
    let pulls = if has_changes { pulls::compare(old, new) } else { Vec::new() };
    Difference {
        verdict,
        replaces_nodes,
        keeps_user_data,
        needs_publish,
        kept_on_nodes,
        changes,
        target_changes,
        pulls,
        unseen,
        has_unseen_stored,
    }
}

/// Facts about a member that are not settings, each with its key.
type Parts<const N: usize> = [(&'static str, Option<String>); N];

fn target_parts(target: &Target) -> Parts<4> {
    [
        ("target.os", Some(target.os().word().to_owned())),
        ("target.variant", target.variant.as_ref().map(ToString::to_string)),
        ("target.version", target.version.map(|version| version.to_string())),
        ("target.via", Some(target.via().word().to_owned())),
    ]
}

fn node_class_parts(side: &Snapshot) -> Option<Parts<1>> {
    Some([("node-class", Some(side.node_class.clone()?))])
}

/// The user data has the store's name, but not always its account and region.
fn store_parts(side: &Snapshot) -> Option<Parts<2>> {
    let ((account, address), _) = side.stored.as_ref()?;
    let account = Some(account.clone()).filter(|account| !account.is_empty());
    Some([("store.account", account), ("store.region", address.aws()?.region.clone())])
}

/// What a reviewer needs to know of a new member: what its nodes are, and where their secrets are stored.
fn added_parts(new: &Snapshot) -> Vec<Change> {
    let target = new.is_spec.then(|| target_parts(&new.target)).into_iter().flatten();
    let parts = target.chain(node_class_parts(new).into_iter().flatten()).chain(store_parts(new).into_iter().flatten());
    parts.filter(|(_, value)| value.is_some()).map(|(key, value)| part_change(key, None, value)).collect()
}

/// There are none unless both sides have these parts.
fn changed_parts<const N: usize>(old: Option<Parts<N>>, new: Option<Parts<N>>) -> Vec<Change> {
    let pairs = old.into_iter().flatten().zip(new.into_iter().flatten());
    pairs.filter(|(old, new)| old != new).map(|((key, old), (_, new))| part_change(key, old, new)).collect()
}

fn part_change(key: &str, old: Option<String>, new: Option<String>) -> Change {
    Change {
        key: key.to_owned(),
        old: old.map(Into::into),
        new: new.map(Into::into),
        is_secret: false,
        is_stored: false,
    }
}
