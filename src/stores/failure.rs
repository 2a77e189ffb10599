//! Why a source could not be read, in the same words for every store.

use std::sync::Arc;

use std::fmt::Display;

use crate::report::origin::Origin;
use crate::report::{Code, Findings};

#[derive(Clone, Debug)]
pub struct Failure {
    pub code: Code,
    /// Completes the sentence "SOURCE …".
    problem: String,
    hint: String,
}

impl Failure {
    pub fn new(code: Code, problem: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { code, problem: problem.into(), hint: hint.into() }
    }

    /// The same in one line, where there is no file to point into.
    #[cfg(feature = "controller")]
    pub fn sentence(&self, source: &str) -> String {
        format!("`{source}` {}; {}", self.problem, self.hint)
    }

    pub fn report(&self, source: &impl Display, origin: &Origin, findings: &mut Findings) {
        findings.add(self.code, origin, format!("`{source}` {}", self.problem)).hint(&self.hint);
    }
}

#[cfg(any(feature = "secretsmanager", feature = "vault", feature = "kubernetes"))]
impl Failure {
    pub(super) fn denied(hint: String) -> Self {
        Self::new(Code::StoreDenied, "cannot be accessed: access denied", hint)
    }

    pub(super) fn unreachable(store: &str, hint: &str) -> Self {
        Self::new(Code::StoreUnreachable, format!("got no answer: {store} cannot be reached"), hint)
    }

    pub(super) fn reply_too_large() -> Self {
        Self::new(
            Code::StoreUnreachable,
            format!(
                "cannot be accessed: the answer is larger than {}",
                crate::base::limits::in_mib(crate::base::limits::FILE_BYTES)
            ),
            "check the store's address, and any proxy before it",
        )
    }

    /// For an HTTP status that has no meaning of its own in the store.
    pub(super) fn from_status(status: u16) -> Self {
        Self::new(
            Code::StoreUnreachable,
            format!("cannot be accessed: the store gave an unusable answer (HTTP {status})"),
            "try again later; if the store's address or a proxy is set by hand, check it",
        )
    }
}

pub type Fetched = Result<Arc<[u8]>, Failure>;
