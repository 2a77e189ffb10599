//! Shows a finding that many members of a fleet share only once.

use indexmap::{IndexMap, IndexSet};

use super::{Finding, Report, Severity};
use crate::base::first_of;

/// How many members are named.
const NAMED: usize = 3;

pub struct FindingGroup<'a> {
    pub finding: &'a Finding,
    members: IndexSet<&'a str>,
    /// Whether the message of another member differs from that of `finding`.
    is_varied: bool,
}

/// With `joins_similar_notes`, the notes of one code on one line are one group if they differ only in their values.
pub fn groups(report: &Report, joins_similar_notes: bool) -> Vec<FindingGroup<'_>> {
    let mut groups = IndexMap::new();
    for (index, finding) in report.findings.iter().enumerate() {
        let is_joined = joins_similar_notes && finding.severity == Severity::Note;
        let message = if is_joined { without_values(&finding.message) } else { finding.message.clone() };
        let alone = finding.member.is_none().then_some(index);
        let key = (
            alone,
            finding.code,
            finding.severity == Severity::Error,
            finding.file(),
            finding.origin.host_offset(),
            message,
        );
        let group =
            groups.entry(key).or_insert_with(|| FindingGroup { finding, members: IndexSet::new(), is_varied: false });
        group.is_varied |= finding.message != group.finding.message && finding.member != group.finding.member;
        group.members.extend(finding.member.as_deref());
    }
    groups.into_values().collect()
}

/// Leaves out the numbers, and what is between backticks.
fn without_values(message: &str) -> String {
    message.split('`').step_by(2).flat_map(str::chars).filter(|c| !c.is_ascii_digit()).collect()
}

impl FindingGroup<'_> {
    /// Such as "in 48 members: a, b, c and 45 more", unless the finding is not about a fleet.
    pub fn members(&self) -> Option<String> {
        let named = first_of(self.members.iter(), NAMED);
        let varied = if self.is_varied { ", with their own values" } else { "" };
        match self.members.len() {
            0 => None,
            1 => Some(format!("in {named}")),
            count => Some(format!("in {count} members{varied}: {named}")),
        }
    }

    /// The message, with the members after it.
    pub fn message(&self) -> String {
        self.finding.message.clone() + &self.members().map(|members| format!(" ({members})")).unwrap_or_default()
    }
}
