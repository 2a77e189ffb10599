//! Keeps values that were not read out of output that is not redacted.

use crate::report::{Code, Findings, Origin};

/// The values that a run did not read.
#[derive(Default)]
pub struct Unresolved {
    first_public: Option<Origin>,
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
    pub fn add(&mut self, origin: &Origin, is_secret: bool) {
        let first = if is_secret { &mut self.first_secret } else { &mut self.first_public };
        first.get_or_insert_with(|| origin.clone());
    }

    pub(super) fn report_unchecked(&self, findings: &mut Findings) {
        for (source, origin) in &self.unchecked {
            let message = format!("`{source}` was not read for this value, so its content and size are not checked");
            findings.add(Code::NotRead, origin, message);
        }
    }

    /// Reports a value that the output needs and that was not read, unless an earlier error has already said why.
    pub fn require(&self, output_has_secret: bool, findings: &mut Findings) -> Option<FullyResolved> {
        let verdict = self.verify(output_has_secret);
        if let Err(origin) = verdict
            && findings.passes(false)
        {
            findings
                .add(Code::InvalidSource, origin, "the output needs this value, but its source was not read")
                .hint("this run reads no secret; if the value is not one, do not mark it as secret");
        }
        verdict.ok()
    }

    /// A secret may stay unread if the output has no secret at all, as in boot mode.
    pub fn verify(&self, output_has_secret: bool) -> Result<FullyResolved, &Origin> {
        match (&self.first_public, &self.first_secret) {
            (Some(origin), _) => Err(origin),
            (None, Some(origin)) if output_has_secret => Err(origin),
            (None, _) => Ok(FullyResolved(())),
        }
    }
}
