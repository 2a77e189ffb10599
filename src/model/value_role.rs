//! The role of a value, which decides whether it is secret and how its whitespace is treated.

/// What a value is used as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueRole {
    /// Secret if it comes from a store or the environment.
    Plain,
    /// The same, but a final newline is part of it.
    Prose,
    /// Like `Plain`, but blank lines around it are dropped, as they are around a password.
    Username,
    /// Public wherever it comes from, as a certificate is.
    Public,
    /// Always secret, and without a final newline even when it is encoded.
    Password,
    /// Like `Password`, but a whole set of fields makes sense here.
    Login,
    /// Always secret.
    Key,
}

impl ValueRole {
    pub fn is_secret(self) -> bool {
        matches!(self, Self::Password | Self::Login | Self::Key)
    }
}
