//! How much a finding matters.

/// How much a [`Finding`](crate::Finding) matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// Something was decided for the user.
    Note,
    /// A setting is ignored, or the harm depends on what cannot be seen from here.
    Warning,
    /// The boot stops, a service cannot start, a generated file is lost, or the input is unusable.
    Error,
}

impl std::fmt::Display for Severity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}
