//! `diff`: what changes for each member between two sides, and whether its nodes must be replaced. It reads no store.

mod context;
mod difference;
mod finished;
mod git;
mod keys;
pub mod output;
mod pair;
mod pairing;
mod policies;
mod pulls;
mod renames;
mod selection;
mod side;
mod sides;
mod snapshot;
mod specs;
mod values;

use self::context::ContextReader;
use self::difference::{Difference, Verdict};
use self::pair::{PairResult, review_pair, take_rollouts_from_users};
use self::pairing::Counterpart;
use self::selection::select;
use self::side::{Member, Side};
use self::sides::check_git;
pub use self::sides::{SideError, Sides};
use self::snapshot::Members;
use crate::base::{PathText, parallel};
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
        let mut report = Report::joined(self.0.iter().map(|member| &member.new_findings));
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
                let origin = Origin::named(side.files.input.with_slashes());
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
        let (mut old, mut new) = (self.old, self.new);
        let is_fleet = [&old, &new].map(|side| !side.is_folder() && !side.fleet_members.is_empty());
        let is_one_plan = old.has_plan && new.has_plan && !self.are_two_paths;
        let is_named = !(old.is_folder() || new.is_folder() || is_one_plan);
        select(&mut old, &mut new, only, self.are_two_paths)?;
        let of_policies = policies::new_findings(&old, &new);
        let readers = [&old.files, &new.files].map(ContextReader::new);
        let members = [(old.parts, &readers[0]), (new.parts, &readers[1])].map(|(parts, it)| Member::group(parts, it));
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
                (member.name, member.is_in_file) = (new.files.input.with_slashes(), false);
            }
            if is_named && !self.are_two_paths && old.files.input != new.files.input {
                member.old_file = Some(old.files.input.with_slashes());
            }
            reviewed.push(member);
        }
        policies::distribute(of_policies, &mut reviewed);
        check_git(self.revision.as_deref()).map(|()| Review(reviewed))
    }
}
