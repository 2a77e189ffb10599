//! Reviews one member: its verdict, its rollout, its new findings, and whether it is listed.

use std::collections::HashMap;
use std::path::Path;

use super::Reviewed;
use super::context::{Owner, OwnerKind, Rollout};
use super::difference::{Difference, Verdict};
use super::side::Member;
use super::snapshot::{Members, Snapshot};
use crate::base::{PathText, pattern};
use crate::discover::{HostFormat, LAUNCHERS};
use crate::report::{Finding, Report};

pub struct PairResult {
    pub member: Reviewed,
    /// Whether either side has an entry for it in what `check` lists.
    pub is_document: bool,
    pub is_listed: bool,
    /// Whether its own owner has given its rollout.
    has_owner: bool,
    /// The indices of the members of the new side that it takes its user data from.
    documents: Vec<usize>,
}

pub fn review_pair(pair: [Option<&Member>; 2], sides: [Members<'_>; 2], is_named_pair: bool) -> Option<PairResult> {
    let [old, new] = [0, 1].map(|side| Some(Snapshot::new(pair[side]?, pair[1 - side], sides[side])));
    let latest = new.as_ref().or(old.as_ref())?;
    // A stand-in has no place of its own.
    let shown = [pair[1], pair[0]].into_iter().flatten().find(|it| !it.is_related()).unwrap_or(latest.member).first();
    let of_owner = [&new, &old].into_iter().find_map(|side| side.as_ref()?.context.rollout);
    let rollout = of_owner.unwrap_or_else(|| Rollout::of_target(&latest.member.first().target));
    let difference = match (&old, &new) {
        (Some(old), Some(new)) => {
            let [before, after] = [old.member, new.member].map(|it| (it.spec().is_some(), it.owner_kind()));
            Difference::between(old, new, rollout, before != after && (is_named_pair || before.0 != after.0))
        }
        (None, _) => Difference::added(latest.member, rollout),
        (_, None) => Difference::removed(rollout),
    };
    let is_document = pair.iter().flatten().any(|member| !member.is_related());
    let is_listed = is_listed(pair, &difference, latest.member.owner_kind(), shown.host);
    let old_file = pair[0].zip(pair[1]).filter(|(old, new)| old.file != new.file);
    let member = Reviewed {
        name: shown.name.clone().unwrap_or_else(|| shown.origin.file_name().to_owned()),
        file: shown.origin.file_name().to_owned(),
        line: shown.line,
        is_in_file: shown.name.is_some()
            && !matches!(shown.host, HostFormat::TerraformPlan)
            && (shown.host != HostFormat::Fleet || sides[1].reader.files.is_folder),
        old_file: old_file.map(|(old, _)| sides[0].reader.files.path_of(&old.file).with_slashes()),
        difference,
        new_findings: new_findings(pair, sides),
    };
    let documents = new.map(|side| side.context.documents).unwrap_or_default();
    Some(PairResult { member, is_document, is_listed, has_owner: of_owner.is_some(), documents })
}

/// A document is always listed, and a group or a resource beside it only if a change of it concerns nodes.
fn is_listed(pair: [Option<&Member>; 2], difference: &Difference, owner: Option<OwnerKind>, host: HostFormat) -> bool {
    let takes_user_data = pair.iter().flatten().any(|member| member.is_opaque());
    let mut places = pair.iter().flatten().flat_map(|member| member.first().places());
    let launches_nodes = places.any(|it| LAUNCHERS.iter().any(|kind| Owner::of(it).block().0.starts_with(kind)));
    match (difference.verdict, owner) {
        // A plan does not say what an unknown manifest or chart is about, unless its earlier value does.
        (Verdict::Added | Verdict::Removed | Verdict::Unknown | Verdict::Same, Some(OwnerKind::Other))
            if host == HostFormat::TerraformPlan && pair.iter().flatten().all(|it| it.is_opaque()) =>
        {
            false
        }
        _ if pair.iter().flatten().any(|member| !member.is_related()) => true,
        (Verdict::Same, _) if difference.other_changes.is_empty() => false,
        (Verdict::Changed | Verdict::Unknown | Verdict::Removed, _) if launches_nodes => true,
        (_, Some(OwnerKind::Machine)) => takes_user_data,
        (Verdict::Added, kind) => kind != Some(OwnerKind::NodePool),
        _ => true,
    }
}

/// User data in a local has the rollout of the groups that take it. The first results are those of the new side's members.
pub fn take_rollouts_from_users(results: &mut [Option<PairResult>]) {
    let mut of_users: HashMap<usize, Vec<Rollout>> = HashMap::new();
    for user in results.iter().flatten() {
        user.documents
            .iter()
            .for_each(|index| of_users.entry(*index).or_default().push(user.member.difference.rollout));
    }
    for (index, rollouts) in of_users {
        if let Some(result) = results.get_mut(index).and_then(Option::as_mut).filter(|result| !result.has_owner) {
            result.member.difference.rollout = Rollout::of_all(rollouts);
        }
    }
}

/// A finding is old if the old side has one like it, whatever its folder, its line, its index in a list or the sizes that
/// it states.
fn new_findings([old, new]: [Option<&Member>; 2], sides: [Members<'_>; 2]) -> Report {
    let likeness = |finding: &Finding, side: usize| {
        let text = format!("{} {} {}", finding.code(), finding.key().unwrap_or_default(), finding.message());
        let folders = [Path::new(finding.file()).parent(), Some(&sides[side].reader.files.input)];
        let prefixes = folders.into_iter().flatten().filter(|it| it.file_name().is_some()).map(|it| it.join(""));
        let text = prefixes.fold(text.replace(finding.file(), ""), |text, it| text.replace(&it.with_slashes(), ""));
        pattern(r"\d[\d,.]*").replace_all(&text, "").into_owned()
    };
    let mut known: HashMap<String, usize> = HashMap::new();
    for finding in old.map(Member::report).unwrap_or_default().findings() {
        *known.entry(likeness(finding, 0)).or_default() += 1;
    }
    let mut report = new.map(Member::report).unwrap_or_default();
    report.retain(|finding| {
        known.get_mut(&likeness(finding, 1)).filter(|count| **count > 0).map(|count| *count -= 1).is_none()
    });
    report
}
