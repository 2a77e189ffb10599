//! Findings, and the ways in which they are written.

mod allow;
mod code;
mod comments;
mod conceal;
mod finding;
mod findings;
mod grouping;
pub mod machine;
mod problem;
pub mod sarif;
mod severity;
pub mod text;

use std::collections::HashSet;
use std::sync::Arc;

pub use self::allow::{Acceptance, Allowance};
pub use self::code::{Code, CodeClass};
pub use self::conceal::Concealed;
pub use self::finding::Finding;
pub use self::findings::Findings;
pub use self::problem::Problem;
pub use self::severity::Severity;

/// The findings of a run, in the order of their lines. `Display` writes them as the command does.
#[derive(Clone, Debug, Default)]
pub struct Report {
    findings: Vec<Finding>,
}

impl Report {
    pub(crate) fn of(findings: Vec<Finding>, acceptance: &Acceptance) -> Self {
        Self {
            findings: findings
                .into_iter()
                .filter_map(|finding| acceptance.judge(finding))
                .filter(|it| !comments::allow(it))
                .collect(),
        }
    }

    /// Every finding that was not allowed.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// Whether there is no error, and in strict mode no warning either.
    pub fn passed(&self) -> bool {
        self.failures().next().is_none()
    }

    /// Whether the run failed only through something outside it, so that it may pass unchanged.
    pub(crate) fn failed_outside(&self) -> bool {
        !self.passed() && self.failures().all(|finding| finding.code.class() == CodeClass::Outside)
    }

    /// Adds a finding from another report.
    pub(crate) fn push(&mut self, finding: Finding) {
        self.findings.push(finding);
    }

    pub(crate) fn append(&mut self, other: Report) {
        self.findings.extend(other.findings);
    }

    pub(crate) fn joined<'a>(reports: impl Iterator<Item = &'a Report>) -> Self {
        let mut all = Self::default();
        reports.for_each(|report| all.append(report.clone()));
        all
    }

    pub(crate) fn retain(&mut self, is_kept: impl FnMut(&Finding) -> bool) {
        self.findings.retain(is_kept);
    }

    /// Says of each finding that it is about this member of a fleet.
    pub(crate) fn of_member(mut self, member: Option<&Arc<str>>) -> Self {
        self.findings.iter_mut().for_each(|finding| finding.member = member.cloned());
        self
    }

    /// Changes the message, the help and the key of each finding.
    pub(crate) fn reword(&mut self, reword: impl Fn(&str) -> String) {
        self.findings.iter_mut().for_each(|finding| finding.reword(&reword));
    }

    /// Drops each finding that an earlier one repeats, as happens when several specs extend one file.
    pub(crate) fn drop_repeats(&mut self) {
        let errors: HashSet<_> = self.findings.iter().filter(|it| it.is_error()).map(Finding::place).collect();
        self.findings.retain(|it| !it.is(Code::FaultyDefault) || !errors.contains(&it.place()));
        let mut seen = HashSet::new();
        self.findings.retain(|it| {
            seen.insert((it.file().to_owned(), it.origin.host_offset(), it.message.clone(), it.member.clone()))
        });
    }

    fn failures(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.fails())
    }
}

impl std::fmt::Display for Report {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&text::render(self, text::Verbosity::Normal, false))
    }
}

impl std::error::Error for Report {}
