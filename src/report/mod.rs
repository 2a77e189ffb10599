//! Findings, and the ways in which they are written.

mod allow;
mod code;
mod comments;
mod conceal;
mod finding;
mod grouping;
pub mod machine;
mod problem;
pub mod sarif;
mod severity;
pub mod text;

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexSet;

pub use self::allow::Allowance;
use self::allow::Allowed;
pub use self::code::{Code, CodeClass};
pub use self::conceal::Concealed;
pub use self::finding::Finding;
pub use self::problem::Problem;
pub use self::severity::Severity;
use crate::base::limits::{FINDINGS, TOKENS};
use crate::source::{Origin, Place, SourceFile};

/// Gathers the findings of one spec or file, so that a run reports all that it can.
#[derive(Default)]
pub struct Findings {
    found: Vec<Finding>,
    allowed: Vec<Allowance>,
    allowed_places: HashSet<(Code, Place)>,
    pub concealed: Concealed,
    /// Whether these are the findings of a spec, in which a warning of certain harm is an error.
    pub is_about_spec: bool,
    /// How many tokens the documents so far have had.
    tokens: usize,
    /// Moves a finding to the place that caused it, where that is not the place at which it was found.
    pub relocate: Option<Relocate>,
}

pub type Relocate = Arc<dyn Fn(&mut Finding) + Send + Sync>;

impl Findings {
    pub fn add(&mut self, code: Code, origin: &Origin, message: impl AsRef<str>) -> &mut Finding {
        self.found.push_mut(Finding::new(code, origin, message))
    }

    pub fn push(&mut self, finding: Finding) {
        self.found.push(finding);
    }

    /// Returns all that was found, for a caller that rewords it.
    pub fn into_findings(self) -> Vec<Finding> {
        self.found
    }

    /// Counts the tokens of a document before it is parsed. Only the first document that is too much is reported.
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
        Self {
            tokens: self.tokens,
            allowed: self.allowed.clone(),
            is_about_spec: self.is_about_spec,
            ..Self::default()
        }
    }

    /// Keeps what a [`Self::trial`] found.
    pub fn absorb(&mut self, other: Findings) {
        self.tokens = self.tokens.max(other.tokens);
        self.found.extend(other.found);
        self.allowed = other.allowed;
        self.allowed_places.extend(other.allowed_places);
        self.relocate = other.relocate.or(self.relocate.take());
    }

    /// Adds what was found in `file` when it was read for the first time. Returns whether the limit on tokens holds.
    pub fn replay(&mut self, first: &Findings, file: &Origin) -> bool {
        self.found.extend(first.found.iter().cloned());
        self.allowed_places.extend(first.allowed_places.iter().cloned());
        !first.is_past_token_limit() && self.admit_tokens(first.tokens, file)
    }

    /// Whether the user has accepted findings of this code at this place.
    pub fn allows(&self, code: Code, origin: &Origin) -> bool {
        !self.stands(&Finding::new(code, origin, ""), &Allowed::among(&self.found, &self.allowed))
    }

    pub fn drop_notes(&mut self) {
        self.found.retain(|finding| finding.severity > Severity::Note);
    }

    pub fn allow(&mut self, allowances: impl IntoIterator<Item = Allowance>) {
        self.allowed.extend(allowances);
    }

    /// Accepts `code` at one place, where the spec itself says that this is meant.
    pub fn allow_at(&mut self, code: Code, origin: &Origin) {
        self.allowed_places.insert((code, origin.place()));
    }

    pub fn allowances(&self) -> &[Allowance] {
        &self.allowed
    }

    pub fn passes(&self, strict: bool) -> bool {
        let allowed = Allowed::among(&self.found, &self.allowed);
        !self
            .found
            .iter()
            .any(|finding| (finding.fails(strict) || self.refuses(finding)) && self.stands(finding, &allowed))
    }

    /// Whether this warning counts as an error. Allowing comes first, so what accepts the warning accepts the error.
    fn refuses(&self, finding: &Finding) -> bool {
        self.is_about_spec && finding.stops_output && finding.severity == Severity::Warning
    }

    /// Whether an error may keep the node from ever pulling. The harm of a refusal, and of SOCI, shows in its routes instead.
    pub fn may_stop_node(&self) -> bool {
        let allowed = Allowed::among(&self.found, &self.allowed);
        self.found
            .iter()
            .any(|finding| finding.fails(false) && !finding.is(Code::SociBypass) && self.stands(finding, &allowed))
    }

    /// Whether anything with this code was found, allowed or not.
    pub fn has(&self, code: Code) -> bool {
        self.found.iter().any(|finding| finding.is(code))
    }

    /// Shows all findings about `file` in `view`, which has the same text and masks more of it.
    pub fn show_in(&mut self, file: &Arc<SourceFile>, view: &Arc<SourceFile>) {
        self.found.iter_mut().for_each(|finding| finding.show_in(file, view));
    }

    fn stands(&self, finding: &Finding, allowed: &Allowed<'_>) -> bool {
        !allowed.covers(finding)
            && !self.allowed_places.contains(&(finding.code, finding.origin.place()))
            && !comments::allow(finding)
    }

    pub fn into_report(mut self, strict: bool) -> Report {
        let mut findings = std::mem::take(&mut self.found);
        let (allowed, mut seen) = (Allowed::among(&findings, &self.allowed), HashSet::new());
        findings.retain(|finding| {
            // All of a built-in is one place, in which only the keys differ.
            let outside = finding.origin.outside_built_in();
            let origin = outside.as_ref().unwrap_or(&finding.origin);
            let key = outside.as_ref().map(|it| it.key().to_string());
            let place = (origin.file_name().to_owned(), origin.host_offset(), key);
            self.stands(finding, &allowed) && seen.insert((place, finding.message.clone()))
        });
        if let Some(relocate) = &self.relocate {
            findings.iter_mut().take(FINDINGS).for_each(&**relocate);
            findings.retain(|finding| !comments::allow(finding));
        }
        for finding in &mut findings {
            finding.leave_built_in();
            if self.refuses(finding) {
                finding.severity = Severity::Error;
            }
        }
        let mut overflow = None;
        if findings.len() > FINDINGS {
            findings.sort_by_key(|finding| Reverse(finding.severity));
            let message = format!("{} more findings are not shown", findings.len() - FINDINGS);
            overflow = Some(Finding::new(Code::MoreFindings, &findings[0].origin.of_file(), message));
            findings.truncate(FINDINGS);
        }
        for finding in &mut findings {
            if self.allowed.iter().any(|allowance| allowance.names(finding)) {
                let earlier = finding.help.take().map(|help| help + "; ").unwrap_or_default();
                let code = finding.code.name();
                finding.hint(format!(
                    "{earlier}only the warnings of this code are allowed, and `error:{code}` allows this"
                ));
            }
            for text in std::iter::once(&mut finding.message).chain(&mut finding.help) {
                *text = self.concealed.mask(text);
            }
        }
        let files: IndexSet<String> = findings.iter().map(|finding| finding.file().to_owned()).collect();
        findings.sort_by_cached_key(|finding| (files.get_index_of(finding.file()), finding.origin.host_offset()));
        findings.extend(overflow.filter(|note| self.stands(note, &allowed)));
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
        !self.passed() && self.failures().all(|finding| finding.code.class() == CodeClass::Outside)
    }

    pub(crate) fn append(&mut self, other: Report) {
        self.strict |= other.strict;
        self.findings.extend(other.findings);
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
        let mut seen = HashSet::new();
        self.findings
            .retain(|it| seen.insert((it.file().to_owned(), it.position(), it.message.clone(), it.member.clone())));
    }

    fn failures(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.fails(self.strict))
    }
}

impl std::fmt::Display for Report {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&text::render(self, text::Verbosity::Normal, false))
    }
}

impl std::error::Error for Report {}
