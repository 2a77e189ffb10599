//! `diff`: what changes for each member between two sides, and whether its nodes must be replaced. It reads no store.

mod context;
mod difference;
mod finished;
mod git;
mod keys;
pub mod output;
mod pairing;
mod pulls;
mod renames;
mod side;
mod sides;
mod snapshot;
mod specs;
mod values;

use std::collections::HashMap;

use self::context::{ContextReader, OwnerKind, Rollout};
use self::difference::{Difference, Verdict};
use self::pairing::Counterpart;
use self::side::{Member, Part, Side};
pub use self::sides::{SideError, Sides};
use self::snapshot::{Members, Snapshot};
use crate::base::{parallel, pattern};
use crate::discover::HostFormat;
use crate::pipeline::members::{check_selection, selector};
use crate::report::{Acceptance, Code, Finding, Report};
use crate::source::Origin;

/// The result for one member.
pub struct Reviewed {
    name: String,
    /// Its place on the new side, or else on the old one.
    file: String,
    line: usize,
    /// Whether its name is unique only within its file.
    is_in_file: bool,
    /// The file that held it on the old side, if that is another.
    old_file: Option<String>,
    difference: Difference,
    new_findings: Report,
}

pub struct Review(Vec<Reviewed>);

impl Review {
    /// Whether nodes must be replaced, may have to be, or lose their user data.
    pub fn affects_nodes(&self) -> bool {
        self.0.iter().any(|it| it.difference.replaces_nodes() || it.difference.verdict == Verdict::Removed)
    }

    /// The findings that only the new side has, each once.
    pub fn new_findings(&self) -> Report {
        let mut report = Report::default();
        self.0.iter().for_each(|member| report.append(member.new_findings.clone()));
        report.drop_repeats();
        report
    }
}

impl Sides {
    /// The findings that say why a named file cannot be compared, and whether that is the old side.
    pub fn obstacle(&self) -> Option<(Report, bool)> {
        // A file may gain or lose its user data. Two files that the user has named must be of one kind for that.
        let extensions = [&self.old, &self.new].map(|side| side.files.input.extension());
        let may_be_empty = |other: &Side| {
            other.has_plan
                || (!other.has_no_user_data()
                    && (!self.are_two_paths || extensions[0] == extensions[1] && !other.is_spec()))
        };
        [(&self.old, &self.new, true), (&self.new, &self.old, false)].into_iter().find_map(|(side, other, is_old)| {
            let is_empty = side.has_no_user_data() && !side.has_plan && !may_be_empty(other) && !side.parts.is_empty();
            let problem = if is_empty { "it has no user data" } else { "its user data cannot be read" };
            if !is_empty && !side.is_unreadable() {
                return None;
            }
            let mut report = side.report();
            if !side.is_spec() {
                let origin = Origin::named(side.files.input.display().to_string());
                let mut finding =
                    Finding::new(Code::CannotCompare, &origin, format!("this cannot be compared: {problem}"));
                finding.hint("correct the file, or name its folder to compare all else in it");
                report.append(Report::of(vec![finding], &Acceptance::default()));
            }
            Some((report, is_old))
        })
    }

    /// `only` has the patterns that select members.
    pub fn review(self, only: &[String]) -> Result<Review, SideError> {
        let git_check = self.git_check();
        let (mut old, mut new) = (self.old, self.new);
        let is_fleet = [&old, &new].map(|side| !side.is_folder() && !side.fleet_members.is_empty());
        let is_named = !old.is_folder() && !new.is_folder() && !(old.has_plan && new.has_plan && !self.are_two_paths);
        select(&mut old, &mut new, only, self.are_two_paths)?;
        let readers = [&old.files, &new.files].map(ContextReader::new);
        let members =
            [(old.parts, &readers[0]), (new.parts, &readers[1])].map(|(parts, it)| Member::group(parts, it.files, it));
        let sides = [0, 1].map(|side| Members { all: &members[side], reader: &readers[side] });

        let documents = members.each_ref().map(|all| Vec::from_iter(all.iter().filter(|it| !it.is_related())));
        let is_single = is_named && documents.iter().all(|it| it.len() <= 1);
        if is_fleet[0] != is_fleet[1] && !is_single && documents.iter().all(|it| !it.is_empty()) {
            return Err(SideError::Usage(
                "to compare a fleet with a single file, select one member with `--only`".to_owned(),
            ));
        }
        let is_nameless = documents.iter().flatten().any(|it| it.first().name.is_none());
        let is_one_pair = is_single && is_fleet != [true; 2] && (self.are_two_paths || is_nameless);
        let pairs = pairing::pair(sides[0], sides[1], is_one_pair);
        let review = |pair: &[Counterpart; 2]| {
            let member = |side: usize| match &pair[side] {
                Counterpart::Member(index) => Some(&members[side][*index]),
                Counterpart::StandIn(member) => Some(&**member),
                Counterpart::Absent => None,
            };
            review_pair([member(0), member(1)], sides, is_one_pair && self.are_two_paths)
        };
        let mut results = parallel::map(Vec::from_iter(&pairs), review);
        take_rollouts_from_users(&mut results);
        let mut reviewed = Vec::new();
        for PairResult { mut member, is_document, .. } in results.into_iter().flatten().filter(|it| it.is_listed) {
            // A pair of single files goes by the name of the new file.
            if is_single && is_document && is_fleet == [false; 2] {
                (member.name, member.is_in_file) = (new.files.input.display().to_string(), false);
            }
            if is_named && !self.are_two_paths && old.files.input != new.files.input {
                member.old_file = Some(old.files.input.display().to_string());
            }
            reviewed.push(member);
        }
        git_check().map(|()| Review(reviewed))
    }
}

/// Keeps the parts that `patterns` select by name, by file or by place. A fleet has selected its members already.
fn select(old: &mut Side, new: &mut Side, patterns: &[String], are_two_paths: bool) -> Result<(), SideError> {
    let labels = |part: &Part| {
        let file = part.origin.file_name();
        [part.name.as_deref().unwrap_or(file).to_owned(), file.to_owned(), format!("{file}:{}", part.line)]
    };
    for side in [&mut *old, &mut *new].into_iter().filter(|side| side.has_no_user_data()) {
        side.parts.retain(|part| part.is_related);
    }
    if patterns.is_empty() {
        return Ok(());
    }
    let in_files = old.parts.iter().chain(&new.parts).filter(|part| part.host != HostFormat::Fleet);
    let names: Vec<String> = in_files.clone().map(|part| labels(part)[0].clone()).collect();
    let is_place = |pattern: &&String| in_files.clone().any(|part| labels(part)[1..].contains(pattern));
    let of_names: Vec<String> = patterns.iter().filter(|pattern| !is_place(pattern)).cloned().collect();
    let all_names = names.iter().chain(&old.fleet_members).chain(&new.fleet_members);
    check_selection(all_names.map(String::as_str), &of_names).map_err(SideError::Usage)?;
    // A line selects a document on both sides, although it may have moved.
    let at_lines: Vec<[String; 3]> = in_files.map(labels).filter(|labels| patterns.contains(&labels[2])).collect();
    let is_selected = selector(patterns);
    for side in [old, new] {
        // The patterns may be for the other side.
        if side.parts.len() > 1 || !are_two_paths || side.is_folder() {
            side.parts.retain(|part| {
                let [name, file, _] = labels(part);
                is_selected(&name)
                    || patterns.contains(&file)
                    || at_lines.iter().any(|it| it[0] == name && it[1] == file)
            });
        }
    }
    Ok(())
}

struct PairResult {
    member: Reviewed,
    /// Whether either side has an entry for it in what `check` lists.
    is_document: bool,
    is_listed: bool,
    /// Whether its own owner has given its rollout.
    has_owner: bool,
    /// The indices of the members of the new side that it takes its user data from.
    documents: Vec<usize>,
}

fn review_pair(pair: [Option<&Member>; 2], sides: [Members<'_>; 2], is_named_pair: bool) -> Option<PairResult> {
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
    let takes_user_data = pair.iter().flatten().any(|member| member.is_opaque());
    let is_listed = match (difference.verdict, latest.member.owner_kind()) {
        // A plan does not say what an unknown manifest or chart is about, unless its earlier value does.
        (Verdict::Added | Verdict::Removed | Verdict::Unknown | Verdict::Same, Some(OwnerKind::Other))
            if shown.host == HostFormat::TerraformPlan && pair.iter().flatten().all(|it| it.is_opaque()) =>
        {
            false
        }
        _ if is_document => true,
        (Verdict::Same, _) if difference.other_changes.is_empty() => false,
        (_, Some(OwnerKind::Machine)) => takes_user_data,
        (Verdict::Added | Verdict::Removed, kind) => kind != Some(OwnerKind::NodePool),
        _ => true,
    };
    let old_file = pair[0].zip(pair[1]).filter(|(old, new)| old.file != new.file);
    let member = Reviewed {
        name: shown.name.clone().unwrap_or_else(|| shown.origin.file_name().to_owned()),
        file: shown.origin.file_name().to_owned(),
        line: shown.line,
        is_in_file: shown.name.is_some()
            && !matches!(shown.host, HostFormat::TerraformPlan)
            && (shown.host != HostFormat::Fleet || sides[1].reader.files.is_folder),
        old_file: old_file.map(|(old, _)| sides[0].reader.files.path_of(&old.file).display().to_string()),
        difference,
        new_findings: new_findings(pair),
    };
    let documents = new.map(|side| side.context.documents).unwrap_or_default();
    Some(PairResult { member, is_document, is_listed, has_owner: of_owner.is_some(), documents })
}

/// User data in a local has the rollout of the groups that take it. The first results are those of the new side's members.
fn take_rollouts_from_users(results: &mut [Option<PairResult>]) {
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

/// A finding is old if the old side has one like it, whatever its line, its index in a list or the sizes that it states.
fn new_findings([old, new]: [Option<&Member>; 2]) -> Report {
    let likeness = |finding: &Finding| {
        let text = format!("{} {} {}", finding.code(), finding.key().unwrap_or_default(), finding.message());
        pattern(r"\d[\d,.]*").replace_all(&text.replace(finding.file(), ""), "").into_owned()
    };
    let mut known: HashMap<String, usize> = HashMap::new();
    old.map(Member::report)
        .iter()
        .flat_map(Report::findings)
        .for_each(|it| *known.entry(likeness(it)).or_default() += 1);
    let mut report = new.map(Member::report).unwrap_or_default();
    report.retain(|finding| {
        known.get_mut(&likeness(finding)).filter(|count| **count > 0).map(|count| *count -= 1).is_none()
    });
    report
}
