//! Collects what the checks find.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexSet;

use super::{Acceptance, Code, Concealed, Finding, Report, Severity, comments};
use crate::base::limits::{FINDINGS, TOKENS};
use crate::source::{Origin, Place, SourceFile};

/// Gathers the findings of one document, so that a run reports all that it can. It knows nothing of `--allow`.
#[derive(Default)]
pub struct Findings {
    found: Vec<Finding>,
    /// Where a spec's own keys say that what a code warns of is meant.
    intended: HashSet<(Code, Place)>,
    pub concealed: Concealed,
    /// How many tokens the files of the document have had so far.
    tokens: usize,
}

impl Findings {
    pub fn add(&mut self, code: Code, origin: &Origin, message: impl AsRef<str>) -> &mut Finding {
        self.found.push_mut(Finding::new(code, origin, message))
    }

    pub fn push(&mut self, finding: Finding) {
        self.found.push(finding);
    }

    /// Records that the spec itself asks for what `code` warns of at this place.
    pub fn mark_intended(&mut self, code: Code, origin: &Origin) {
        self.intended.insert((code, origin.place()));
    }

    pub fn iter(&self) -> impl Iterator<Item = &Finding> {
        self.found.iter().filter(|finding| !self.intended.contains(&(finding.code, finding.origin.place())))
    }

    pub fn into_findings(mut self) -> Vec<Finding> {
        self.found.retain(|finding| !self.intended.contains(&(finding.code, finding.origin.place())));
        self.found
    }

    pub fn for_each(&mut self, change: impl FnMut(&mut Finding)) {
        self.found.iter_mut().for_each(change);
    }

    pub fn retain(&mut self, is_kept: impl FnMut(&Finding) -> bool) {
        self.found.retain(is_kept);
    }

    pub fn has(&self, code: Code) -> bool {
        self.found.iter().any(|finding| finding.is(code))
    }

    pub fn has_errors(&self) -> bool {
        self.iter().any(|finding| finding.severity == Severity::Error)
    }

    /// Whether there is an error that nobody can allow, so that a part of the input is missing for good.
    pub fn has_blocking_errors(&self) -> bool {
        self.found.iter().any(Finding::is_blocking)
    }

    /// Counts the tokens of a file before it is parsed. Only the first file that is too much is reported.
    pub fn admit_tokens(&mut self, count: usize, file: &Origin) -> bool {
        if self.tokens <= TOKENS && self.tokens + count > TOKENS {
            let message = format!("the files of a spec may have {TOKENS} keys, values and punctuation marks together");
            self.add(Code::PastLimit, file, message);
        }
        self.tokens += count;
        !self.is_past_token_limit()
    }

    pub fn is_past_token_limit(&self) -> bool {
        self.tokens > TOKENS
    }

    /// Starts a step whose findings may be dropped. Nothing is added to `self` until that step ends.
    pub fn trial(&self) -> Self {
        Self { tokens: self.tokens, ..Self::default() }
    }

    /// Keeps what a [`Self::trial`] found.
    pub fn absorb(&mut self, other: Findings) {
        self.tokens = self.tokens.max(other.tokens);
        self.found.extend(other.found);
        self.intended.extend(other.intended);
        self.concealed.extend(other.concealed);
    }

    /// Adds what was found in `file` when it was read for the first time. Returns whether the limit on tokens holds.
    pub fn replay(&mut self, first: &Findings, file: &Origin) -> bool {
        self.found.extend(first.iter().cloned());
        !first.is_past_token_limit() && self.admit_tokens(first.tokens, file)
    }

    /// Shows all findings about `file` in `view`, which has the same text and masks more of it.
    pub fn show_in(&mut self, file: &Arc<SourceFile>, view: &Arc<SourceFile>) {
        self.found.iter_mut().for_each(|finding| finding.show_in(file, view));
    }

    /// Whether the report would pass.
    pub fn passes(&self, acceptance: &Acceptance) -> bool {
        !self.iter().cloned().filter_map(|finding| acceptance.judge(finding)).any(|it| it.fails())
    }

    /// Whether an error that is not accepted may keep the node from ever pulling. The harm of a refusal, of SOCI and
    /// of a discarded file shows in its routes instead.
    pub fn may_stop_node(&self, acceptance: &Acceptance) -> bool {
        let errors = self.iter().filter(|finding| {
            finding.is_error() && !finding.is(Code::SociBreaksPulls) && !finding.is(Code::DiscardedFile)
        });
        errors.cloned().any(|finding| acceptance.judge(finding).is_some())
    }

    pub fn into_report(self, acceptance: &Acceptance) -> Report {
        self.into_relocated_report(acceptance, |_| ())
    }

    /// `relocate` moves a finding to the place that caused it, where that is not the place at which it was found.
    pub fn into_relocated_report(mut self, acceptance: &Acceptance, relocate: impl Fn(&mut Finding)) -> Report {
        let concealed = std::mem::take(&mut self.concealed);
        let mut findings: Vec<Finding> =
            self.into_findings().into_iter().filter_map(|it| acceptance.judge(it)).collect();
        drop_redundant(&mut findings);
        findings.iter_mut().take(FINDINGS).for_each(relocate);
        findings.retain(|finding| !comments::allow(finding));
        let mut overflow = None;
        if findings.len() > FINDINGS {
            findings.sort_by_key(|finding| Reverse(finding.severity));
            let message = format!("{} more findings are not shown", findings.len() - FINDINGS);
            overflow = acceptance.judge(Finding::new(Code::MoreFindings, &findings[0].origin.of_file(), message));
            findings.truncate(FINDINGS);
        }
        for finding in &mut findings {
            finding.leave_built_in();
            for text in std::iter::once(&mut finding.message).chain(&mut finding.help) {
                *text = concealed.mask(text);
            }
        }
        let files: IndexSet<String> = findings.iter().map(|finding| finding.file().to_owned()).collect();
        findings.sort_by_cached_key(|finding| (files.get_index_of(finding.file()), finding.origin.host_offset()));
        findings.extend(overflow);
        Report { findings }
    }
}

/// Drops repeats, and what only follows from a value being ciphertext.
fn drop_redundant(findings: &mut Vec<Finding>) {
    let encrypted: HashSet<Place> =
        findings.iter().filter(|it| it.is(Code::Ciphertext)).map(|it| it.origin.place()).collect();
    let mut seen = HashSet::new();
    findings.retain(|finding| {
        // All of a built-in is one place, in which only the keys differ.
        let outside = finding.origin.outside_built_in();
        let origin = outside.as_ref().unwrap_or(&finding.origin);
        let place =
            (origin.file_name().to_owned(), origin.host_offset(), outside.as_ref().map(|it| it.key().to_string()));
        (finding.is(Code::Ciphertext) || !encrypted.contains(&finding.origin.place()))
            && seen.insert((place, finding.message.clone()))
    });
}
