//! Findings, and the ways in which they are written.

mod allow;
mod code;
mod finding;
pub mod machine;
mod severity;
pub mod text;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

pub use self::allow::Allowance;
pub use self::code::{Class, Code};
pub use self::finding::Finding;
pub use self::severity::Severity;
use crate::limits::FINDINGS;
use crate::origin::Origin;

/// Gathers the findings of one spec or file, so that a run reports all that it can.
#[derive(Debug, Default)]
pub struct Findings {
    found: Vec<Finding>,
    allowed: Vec<Allowance>,
    /// By their offsets.
    settled: HashMap<Option<usize>, Vec<(Code, Origin)>>,
    concealed: IndexSet<String>,
}

impl Findings {
    pub fn add(&mut self, code: Code, origin: &Origin, message: impl AsRef<str>) -> &mut Finding {
        self.found.push_mut(Finding::new(code, origin, message))
    }

    /// Takes over what was found on a trial basis.
    pub fn absorb(&mut self, other: Findings) {
        self.found.extend(other.found);
        self.allowed.extend(other.allowed);
    }

    pub fn has(&self, code: Code) -> bool {
        self.found.iter().any(|finding| finding.code == code)
    }

    pub fn withdraw(&mut self, code: Code) {
        self.found.retain(|finding| finding.code != code);
    }

    pub fn withdraw_notes(&mut self) {
        self.found.retain(|finding| finding.severity > Severity::Note);
    }

    pub fn allow(&mut self, allowances: impl IntoIterator<Item = Allowance>) {
        self.allowed.extend(allowances);
    }

    /// Drops `code` at `origin`, where the spec says in so many words that this is meant.
    pub fn settle(&mut self, code: Code, origin: &Origin) {
        self.settled.entry(origin.offset()).or_default().push((code, origin.clone()));
    }

    /// Keeps a host name that came from a secret source out of every message.
    pub fn conceal(&mut self, name: &str) {
        if !name.is_empty() {
            self.concealed.insert(name.to_owned());
        }
    }

    /// `text` with every such name masked.
    pub fn masked(&self, text: &str) -> String {
        self.concealed.iter().fold(text.to_owned(), |text, name| text.replace(name, "***"))
    }

    pub fn passes(&self, strict: bool) -> bool {
        !self.found.iter().any(|finding| finding.fails(strict) && self.stands(finding))
    }

    fn stands(&self, finding: &Finding) -> bool {
        let is_settled =
            |(code, origin): &(Code, Origin)| *code == finding.code && origin.is_same_place(&finding.origin);
        let mut settled_here = self.settled.get(&finding.origin.offset()).into_iter().flatten();
        !self.allowed.iter().any(|allowance| allowance.covers(finding)) && !settled_here.any(is_settled)
    }

    pub fn into_report(mut self, strict: bool) -> Report {
        let mut findings = std::mem::take(&mut self.found);
        let mut seen = HashSet::new();
        findings.retain(|finding| {
            // All of a built-in is one place, in which only the keys differ.
            let outside = finding.origin.outside_built_in();
            let origin = outside.as_ref().unwrap_or(&finding.origin);
            let key = outside.as_ref().map(|it| it.key().to_owned());
            let place = (origin.file_name().to_owned(), origin.offset(), key);
            self.stands(finding) && seen.insert((place, finding.message.clone()))
        });
        findings.iter_mut().for_each(Finding::leave_built_in);
        let mut overflow = None;
        if findings.len() > FINDINGS {
            findings.sort_by_key(|finding| Reverse(finding.severity));
            let message = format!("{} more findings are not shown", findings.len() - FINDINGS);
            overflow = Some(Finding::new(Code::MoreFindings, &findings[0].origin.of_file(), message));
            findings.truncate(FINDINGS);
        }
        for finding in &mut findings {
            for text in std::iter::once(&mut finding.message).chain(&mut finding.help) {
                *text = self.masked(text);
            }
        }
        let files: IndexSet<String> = findings.iter().map(|finding| finding.file().to_owned()).collect();
        findings.sort_by_cached_key(|finding| (files.get_index_of(finding.file()), finding.origin.offset()));
        findings.extend(overflow.filter(|note| self.stands(note)));
        Report { findings, strict }
    }
}

/// The findings of a run, in the order of their lines. `Display` writes them as the command does.
#[derive(Clone, Debug, Default)]
pub struct Report {
    findings: Vec<Finding>,
    strict: bool,
}

impl Report {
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
        !self.passed() && self.failures().all(|finding| finding.code.class() == Class::Outside)
    }

    pub(crate) fn append(&mut self, other: Report) {
        self.strict |= other.strict;
        self.findings.extend(other.findings);
    }

    fn failures(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.fails(self.strict))
    }
}

impl std::fmt::Display for Report {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&text::render(self, false))
    }
}

impl std::error::Error for Report {}
