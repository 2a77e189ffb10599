//! Keeps values that were not read out of output that is not redacted.

use crate::report::origin::Origin;

/// The first public value and the first secret value that a run did not read.
#[derive(Default)]
pub struct Unresolved {
    public: Option<Origin>,
    secret: Option<Origin>,
}

/// Proof that every value in an output was read. Writing an output with its real values takes one.
#[derive(Clone, Copy)]
pub struct FullyResolved(());

impl Unresolved {
    pub fn add(&mut self, origin: &Origin, is_secret: bool) {
        let first = if is_secret { &mut self.secret } else { &mut self.public };
        first.get_or_insert_with(|| origin.clone());
    }

    /// A secret may stay unread if the output has no secret at all, as in boot mode.
    pub fn verify(&self, output_has_secret: bool) -> Result<FullyResolved, &Origin> {
        match (&self.public, &self.secret) {
            (Some(origin), _) => Err(origin),
            (None, Some(origin)) if output_has_secret => Err(origin),
            (None, _) => Ok(FullyResolved(())),
        }
    }
}
