//! Keeps values that were not read out of output that is not redacted.

use crate::report::{Code, Findings};
use crate::source::Origin;

/// The values that a run did not read.
#[derive(Default)]
pub struct Unresolved {
    /// The first that is in the user data however secrets are delivered.
    first_inline: Option<Origin>,
    /// The first of the other secrets.
    first_secret: Option<Origin>,
    /// The sources that an offline run leaves unchecked, each with its place.
    pub(super) unchecked: Vec<(String, Origin)>,
    /// Whether a secret source gives anything but a credential, such as a mirror's address.
    /// What is written for a spec can then depend on whether its secrets are read.
    pub has_secret_settings: bool,
}

/// Proof that every value in an output was read. Writing a document for a store takes one.
#[derive(Clone, Copy)]
pub struct FullyResolved(());

impl Unresolved {
    pub fn add(&mut self, origin: &Origin, may_be_withheld: bool) {
        let first = if may_be_withheld { &mut self.first_secret } else { &mut self.first_inline };
        first.get_or_insert_with(|| origin.clone());
    }

    pub(super) fn report_unchecked(&self, findings: &mut Findings) {
        for (source, origin) in &self.unchecked {
            let message = format!("`{source}` was not read for this value, so its content and size are not checked");
            findings.add(Code::NotRead, origin, message);
        }
    }

    /// Reports a value that the output needs and that was not read, unless an earlier error has already said why.
    pub fn require(&self, needs_all_secrets: bool, findings: &mut Findings) -> Option<FullyResolved> {
        let verdict = self.verify(needs_all_secrets);
        if let Err(origin) = verdict
            && !findings.has_blocking_errors()
        {
            findings
                .add(Code::InvalidSource, origin, "the output needs this value, but its source was not read")
                .hint("this run reads no secret; if the value is not one, do not mark it as secret");
        }
        verdict.ok()
    }

    /// A secret may stay unread if the output does not need it, as in boot mode.
    pub fn verify(&self, needs_all_secrets: bool) -> Result<FullyResolved, &Origin> {
        match (&self.first_inline, &self.first_secret) {
            (Some(origin), _) => Err(origin),
            (None, Some(origin)) if needs_all_secrets => Err(origin),
            (None, _) => Ok(FullyResolved(())),
        }
    }
}
