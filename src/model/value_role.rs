//! The role of a value, which decides whether it is secret and how its whitespace is treated.

/// What a value is used as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueRole {
    /// An ordinary value. It is secret if it comes from a store or the environment.
    Plain,
    /// Like `Plain`, but a final newline is part of the value.
    Verbatim,
    /// Like `Plain`, but blank lines around it are dropped, as they are around a password.
    Username,
    /// A value that is public wherever it comes from, such as a certificate.
    Public,
    /// A password or token. It is always secret, and loses its final newline even when it is encoded.
    Password,
    /// Like `Password`, but a whole set of fields makes sense here.
    Login,
    /// Any other value that is always secret, such as a private key.
    Key,
}

impl ValueRole {
    pub fn is_secret(self) -> bool {
        matches!(self, Self::Password | Self::Login | Self::Key)
    }
}
