//! A finding that has no place yet.

use super::{Code, Finding, Findings};
use crate::source::Origin;

/// What went wrong in a store, a registry or an imported file. The caller knows which line it belongs to.
#[derive(Clone, Debug)]
pub struct Problem {
    pub code: Code,
    /// For a source or a store, this completes the sentence "SOURCE …".
    pub message: String,
    pub hint: String,
}

impl Problem {
    pub fn new(code: Code, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: hint.into() }
    }

    pub fn report<'a>(&self, origin: &Origin, findings: &'a mut Findings) -> &'a mut Finding {
        findings.add(self.code, origin, &self.message).hint(&self.hint)
    }

    /// Reports it with `source` as the subject of its message.
    pub fn report_about(&self, source: &impl std::fmt::Display, origin: &Origin, findings: &mut Findings) {
        findings.add(self.code, origin, format!("`{source}` {}", self.message)).hint(&self.hint);
    }
}
