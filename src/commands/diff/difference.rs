//! The verdict on one member.

use std::sync::PoisonError;

use super::context::{Owner, OwnerKind, Rollout};
use super::pulls::{self, PullChange};
use super::side::Member;
use super::snapshot::Snapshot;
use super::specs::SpecOutput;
use super::values::{Change, Comparer, Effect, Equality, Stage, Values};
use crate::base::{Keyword, outline};
use crate::discover::{HostFormat, names_image};
use crate::report::Concealed;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    Changed,
    /// The bytes differ, and the settings do not.
    Equivalent,
    /// Something that decides what the nodes get has changed, and its effect cannot be told.
    Unknown,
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
    pub replacement: Replacement,
    pub rollout: Rollout,
    pub needs_publish: bool,
    /// The keys that leave the stored document, and that running nodes keep.
    pub kept_on_nodes: Vec<String>,
    pub changes: Vec<Change>,
    /// The changes that are not settings, such as those of the image, the encoding or a variable.
    pub target_changes: Vec<Change>,
    /// The keys of its owner that have changed, and whose effect on nodes is not judged.
    pub other_changes: Vec<String>,
    pub pulls: Vec<PullChange>,
    /// The keys in the user data whose values were not read, so that a change of them cannot be seen.
    pub unseen: Vec<String>,
    /// Whether the stored document has such values.
    pub has_unseen_stored: bool,
}

/// Whether running nodes must be replaced to get the change.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Replacement {
    No,
    /// The member is new, and its user data may be for nodes that exist.
    IfGivenToOldNodes,
    Perhaps,
    /// A spec names another image or delivery, which bootdata does not choose.
    WithTheImage,
    Yes,
}

impl Difference {
    fn new(verdict: Verdict, replacement: Replacement, rollout: Rollout) -> Self {
        let (kept_on_nodes, changes, target_changes, other_changes, pulls, unseen) = Default::default();
        let (needs_publish, has_unseen_stored) = (false, false);
        Self {
            verdict,
            replacement,
            rollout,
            needs_publish,
            kept_on_nodes,
            changes,
            target_changes,
            other_changes,
            pulls,
            unseen,
            has_unseen_stored,
        }
    }

    pub fn replaces_nodes(&self) -> bool {
        !matches!(self.replacement, Replacement::No | Replacement::IfGivenToOldNodes)
    }

    pub fn added(new: &Member, rollout: Rollout) -> Self {
        let has_own_nodes = match new.owner_kind() {
            // A patch or a local is for whatever takes it.
            Some(OwnerKind::NodeClass) => new.first().places().take(1).all(|it| names_image(Owner::of(it).table())),
            Some(OwnerKind::Other | OwnerKind::MimeParts) | None => new.spec().is_some(),
            Some(_) => true,
        };
        let replacement = if has_own_nodes { Replacement::No } else { Replacement::IfGivenToOldNodes };
        Self {
            needs_publish: new.spec().is_some_and(SpecOutput::has_store),
            target_changes: new.spec().map(SpecOutput::as_added).unwrap_or_default(),
            ..Self::new(Verdict::Added, replacement, rollout)
        }
    }

    pub fn removed(rollout: Rollout) -> Self {
        Self::new(Verdict::Removed, Replacement::No, rollout)
    }

    /// With `is_migration`, the sides are files of different kinds, so only their user data can be compared.
    pub fn between(old: &Snapshot<'_>, new: &Snapshot<'_>, rollout: Rollout, is_migration: bool) -> Self {
        let (specs, nothing) = ([old, new].map(|side| side.member.spec()), Concealed::default());
        let other_expression = match specs {
            [Some(_), Some(_)] => Equality::Different,
            [None, None] => Equality::Uncertain,
            _ => Equality::Unread,
        };
        let comparer =
            Comparer { other_expression, concealed: specs.map(|spec| spec.map_or(&nothing, |it| &it.concealed)) };
        let mut difference = Self::new(Verdict::Same, Replacement::No, rollout);
        let is_known = !old.member.is_opaque() && !new.member.is_opaque();
        if is_known {
            difference.compare_values(old, new, &comparer);
        }
        let has_same_values = difference.changes.iter().all(|change| change.is_stored);
        let has_same_text = !is_known || (has_same_values && old.has_same_text(new, !difference.unseen.is_empty()));
        match specs {
            [Some(before), Some(after)] => difference.target_changes = after.changes_after(before),
            _ if is_known => difference.compare_packing(old, new, has_same_text),
            _ => {}
        }
        // A file that cannot be parsed has no values to set against those of a member on the other side.
        let is_half_read = old.member.is_unreadable_side() != new.member.is_unreadable_side();
        if !is_migration && !is_half_read {
            difference.compare_contexts(old, new, &comparer, has_same_text);
        }
        if !difference.has(Effect::Replaces)
            && (old.member.is_opaque() != new.member.is_opaque() || (!is_known && is_migration) || is_half_read)
        {
            let is_new = if is_half_read { new.member.is_unreadable_side() } else { new.member.is_opaque() };
            let side = if is_new { "new" } else { "old" };
            difference.changes.push(Change::remarked(
                "user-data",
                &format!("it is not known on the {side} side"),
                Effect::Uncertain,
            ));
        }
        if let Some(after) = specs[1] {
            let has_new_secret_file = difference.target_changes.iter().any(|it| it.key.starts_with("the file "));
            difference.needs_publish =
                after.needs_publish_after(specs[0]) || (after.has_store() && has_new_secret_file);
            if let Some(before) = specs[0].filter(|_| has_same_text) {
                difference.kept_on_nodes = after.kept_on_nodes_after(before);
            }
        }
        difference.judge(has_same_text, specs[1].is_some());
        if old.member.is_sensitive() || new.member.is_sensitive() {
            difference.withhold_all();
        } else if !difference.changes.is_empty() || !difference.target_changes.is_empty() {
            let node =
                |side: &Snapshot<'_>| side.member.first().node.lock().unwrap_or_else(PoisonError::into_inner).take();
            difference.pulls =
                node(old).zip(node(new)).map(|nodes| pulls::compare(nodes, comparer.concealed)).unwrap_or_default();
        }
        difference
    }

    fn compare_values(&mut self, old: &Snapshot<'_>, new: &Snapshot<'_>, comparer: &Comparer<'_>) {
        let comparison = match old.values.as_ref().zip(new.values.as_ref()) {
            Some((before, after)) => comparer.compare(before, after, Stage::Always, false),
            None => comparer.compare(&old.whole_text(), &new.whole_text(), Stage::Always, false),
        };
        let stored = [old, new].map(|side| side.member.spec().map(SpecOutput::stored_values).unwrap_or_default());
        let is_stored = |key: &String| {
            let is_in_user_data = |(side, stored): (&Snapshot<'_>, &Values)| {
                side.values.as_ref().is_none_or(|it| it.entries.contains_key(key)) && !stored.entries.contains_key(key)
            };
            ![old, new].into_iter().zip(&stored).any(is_in_user_data)
        };
        for (key, change) in comparison.changes {
            self.changes.push(if is_stored(&key) {
                Change { is_stored: true, effect: Effect::InPlace, ..change }
            } else {
                change
            });
        }
        self.has_unseen_stored = comparison.unread.iter().any(is_stored);
        self.unseen =
            comparison.unread.iter().filter(|key| !is_stored(key)).map(|key| comparer.shown_key(key)).collect();
    }

    fn compare_packing(&mut self, old: &Snapshot<'_>, new: &Snapshot<'_>, has_same_text: bool) {
        let [before, after] = [old, new].map(|side| &side.packing);
        let name = |layers: &[&str]| Some(if layers.is_empty() { "plain".to_owned() } else { layers.join(", then ") });
        if before.layers != after.layers {
            self.target_changes.push(Change::public(
                "encoding",
                [name(&before.layers), name(&after.layers)],
                Effect::Replaces,
            ));
        } else if has_same_text
            && before.gzip.as_ref().zip(after.gzip.as_ref()).is_some_and(|(ours, theirs)| ours != theirs)
        {
            self.target_changes.push(Change::remarked(
                "encoding",
                "the text is compressed in another way",
                Effect::Replaces,
            ));
        }
    }

    fn compare_contexts(
        &mut self,
        old: &Snapshot<'_>,
        new: &Snapshot<'_>,
        comparer: &Comparer<'_>,
        has_same_text: bool,
    ) {
        let comparer = Comparer { other_expression: Equality::Uncertain, concealed: comparer.concealed };
        for stage in [Stage::Always, Stage::IfNothingIsCertain, Stage::IfValuesAreEqual, Stage::IfTextsAreEqual] {
            let is_explained = match stage {
                Stage::Always => false,
                Stage::IfNothingIsCertain => self.has(Effect::Replaces),
                Stage::IfValuesAreEqual => self.has(Effect::Replaces) || !self.changes.is_empty(),
                Stage::IfTextsAreEqual => !has_same_text || self.has(Effect::Replaces) || self.has(Effect::Uncertain),
            };
            if is_explained {
                break;
            }
            let comparison = comparer.compare(&old.context.values, &new.context.values, stage, true);
            for (_, change) in comparison.changes {
                match change.effect {
                    Effect::Unjudged if self.other_changes.contains(&change.key) => {}
                    Effect::Unjudged => self.other_changes.push(change.key),
                    _ => self.target_changes.push(change),
                }
            }
        }
        let [before, after] = [old, new].map(|side| (side.member.first(), &side.member.identity));
        let has_names = before.0.name.is_some()
            && after.0.name.is_some()
            && before.0.host != HostFormat::Fleet
            && after.0.host != HostFormat::Fleet;
        if has_names && before.0.name != after.0.name && !self.has(Effect::Replaces) {
            self.target_changes.push(Change::public(
                "name",
                [before.0.name.clone(), after.0.name.clone()],
                Effect::Uncertain,
            ));
        }
        let has_unread_part = new.member.is_opaque() || new.texts.iter().any(|text| outline::has_marker(text));
        if has_unread_part && self.unseen.is_empty() && self.changes.is_empty() && !new.member.is_related() {
            self.unseen.push("user-data".to_owned());
        }
    }

    fn has(&self, effect: Effect) -> bool {
        self.changes.iter().chain(&self.target_changes).any(|change| change.effect == effect)
    }

    fn judge(&mut self, has_same_text: bool, is_spec: bool) {
        let has_other_text = !has_same_text && self.changes.iter().all(|change| change.effect != Effect::Uncertain);
        let is_only_target =
            self.target_changes.iter().all(|it| it.effect != Effect::Replaces || it.key.starts_with("target."));
        self.replacement = match () {
            () if self.has(Effect::Replaces)
                && is_spec
                && has_same_text
                && is_only_target
                && self.kept_on_nodes.is_empty() =>
            {
                Replacement::WithTheImage
            }
            () if self.has(Effect::Replaces) || !self.kept_on_nodes.is_empty() => Replacement::Yes,
            () if self.has(Effect::Uncertain) => Replacement::Perhaps,
            () if has_other_text => Replacement::Yes,
            () => Replacement::No,
        };
        self.verdict = match self.replacement {
            Replacement::Perhaps => Verdict::Unknown,
            _ if !self.changes.is_empty() || !self.target_changes.is_empty() => Verdict::Changed,
            Replacement::Yes => Verdict::Equivalent,
            _ if self.needs_publish => Verdict::Changed,
            _ => Verdict::Same,
        };
        // The user data stays the same, so nothing notices the change.
        if self.replacement == Replacement::WithTheImage || !self.kept_on_nodes.is_empty() {
            self.rollout = Rollout::Manual;
        }
    }

    /// Any key or number of a sensitive value may be the secret, so only the verdict is left.
    fn withhold_all(&mut self) {
        let effect = if self.verdict == Verdict::Unknown { Effect::Uncertain } else { Effect::Replaces };
        let change =
            Change { is_secret: true, ..Change::remarked("user-data", "the sensitive value is changed", effect) };
        if self.verdict == Verdict::Equivalent {
            self.verdict = Verdict::Changed;
        }
        self.changes = Vec::from_iter((self.verdict != Verdict::Same).then_some(change));
        (self.target_changes, self.unseen) = Default::default();
        self.other_changes = Vec::from_iter((!self.other_changes.is_empty()).then(|| "a sensitive value".to_owned()));
    }
}
