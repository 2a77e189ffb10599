//! Shows a finding only once if many members of a fleet, or many rules of a policy, share it.

use indexmap::{IndexMap, IndexSet};

use super::{Code, Finding, Report, Severity};
use crate::base::first_of;

/// How many members are named.
const NAMED: usize = 3;

pub struct FindingGroup<'a> {
    pub finding: &'a Finding,
    members: IndexSet<&'a str>,
    /// The rules that are undecided for one cause.
    rules: IndexSet<&'a str>,
    /// Whether the message of another member differs from that of `finding`.
    is_varied: bool,
}

/// With `joins_similar_notes`, the notes of one code on one line are one group if they differ only in their values.
pub fn groups(report: &Report, joins_similar_notes: bool) -> Vec<FindingGroup<'_>> {
    let mut groups = IndexMap::new();
    for (index, finding) in report.findings.iter().enumerate() {
        let is_joined = joins_similar_notes && finding.severity == Severity::Note;
        let undecided = finding.rule().filter(|_| joins_similar_notes && finding.is(Code::PolicyUndecided));
        let message = match undecided {
            Some(rule) => finding.message.replacen(&format!("`{rule}`"), "", 1),
            None if is_joined => without_values(&finding.message),
            None => finding.message.clone(),
        };
        let alone = (finding.member.is_none() && undecided.is_none()).then_some(index);
        let key = (
            alone,
            finding.code,
            finding.severity == Severity::Error,
            finding.file(),
            finding.origin.host_offset(),
            message,
        );
        let new = || FindingGroup { finding, members: IndexSet::new(), rules: IndexSet::new(), is_varied: false };
        let group = groups.entry(key).or_insert_with(new);
        group.is_varied |=
            undecided.is_none() && finding.message != group.finding.message && finding.member != group.finding.member;
        group.rules.extend(undecided);
        group.members.extend(finding.member.as_deref());
    }
    groups.into_values().collect()
}

/// Leaves out the numbers, and what is between backticks.
fn without_values(message: &str) -> String {
    message.split('`').step_by(2).flat_map(str::chars).filter(|c| !c.is_ascii_digit()).collect()
}

impl FindingGroup<'_> {
    /// What else it stands for, such as "in 48 members: a, b, c and 45 more".
    pub fn extent(&self) -> Option<String> {
        let rules = (self.rules.len() > 1).then(|| format!("also for {}", first_of(self.rules.iter().skip(1), NAMED)));
        rules.into_iter().chain(self.members()).reduce(|rules, members| format!("{rules}; {members}"))
    }

    fn members(&self) -> Option<String> {
        let named = first_of(self.members.iter(), NAMED);
        let varied = if self.is_varied { ", with their own values" } else { "" };
        match self.members.len() {
            0 => None,
            1 => Some(format!("in {named}")),
            count => Some(format!("in {count} members{varied}: {named}")),
        }
    }

    /// The message, with its extent after it.
    pub fn message(&self) -> String {
        self.finding.message.clone() + &self.extent().map(|extent| format!(" ({extent})")).unwrap_or_default()
    }
}
