//! Text that may be secret, and the signs by which a secret is recognised.

mod ciphertext;
mod encodings;
mod heuristics;
mod literals;
mod url;

use std::sync::Arc;

use secrecy::{ExposeSecret, SecretString};

pub use self::ciphertext::Ciphertext;
pub use self::encodings::in_any_encoding;
pub use self::heuristics::{holds_a_secret, holds_private_key, is_login_header, names_a_secret, secret_arguments};
pub use self::literals::{LiteralSecret, SecretKind, is_secret_value, literal_secrets};
pub use self::url::{login_in_url, may_hold_login, names_a_url, shows_url_password, without_login};
use crate::base::outline;

/// A string on its way to the output. It has no `Display`, and its `Debug` masks a secret.
/// Clones share the text, since one CA or login may serve thousands of routes.
#[derive(Clone, Debug)]
pub enum Text {
    Public(Arc<str>),
    Secret(Arc<SecretString>),
    /// The value's sources were not read, or could not be.
    Unknown {
        sources: Arc<str>,
        /// The text as it would be built from the [markers](outline) of those sources.
        recipe: Arc<SecretString>,
        is_secret: bool,
    },
    /// This value was reported already, so no further finding is made about it.
    Faulty,
}

impl Text {
    pub fn new(text: impl Into<String>, secret: bool) -> Self {
        let text: String = text.into();
        if secret { Self::Secret(Arc::new(text.into())) } else { Self::Public(text.into()) }
    }

    /// The value of `sources`, which were not read.
    pub fn unknown(sources: &str, is_secret: bool) -> Self {
        Self::Unknown { sources: sources.into(), recipe: Arc::new(outline::marker(sources).into()), is_secret }
    }

    /// The text, secret or not. It may go into the output, and never into a message.
    pub fn expose(&self) -> Option<&str> {
        match self {
            Self::Public(text) => Some(text),
            Self::Secret(text) => Some(text.expose_secret()),
            Self::Unknown { .. } | Self::Faulty => None,
        }
    }

    pub fn public(&self) -> Option<&str> {
        match self {
            Self::Public(text) => Some(text),
            _ => None,
        }
    }

    pub fn is_secret(&self) -> bool {
        matches!(self, Self::Secret(_) | Self::Unknown { is_secret: true, .. })
    }

    /// Builds a text from others. It is as secret and as unknown as any of them.
    pub fn derive(parts: &[&Text], build: impl FnOnce(&[&str]) -> String) -> Self {
        let is_secret = parts.iter().any(|part| part.is_secret());
        match parts.iter().map(|part| part.expose()).collect::<Option<Vec<_>>>() {
            Some(known) => Self::new(build(&known), is_secret),
            None => {
                let mut sources: Vec<&str> = parts.iter().filter_map(|part| part.source()).collect();
                sources.dedup();
                let outlines: Vec<String> = parts.iter().map(|part| part.outline()).collect();
                let recipe = build(&Vec::from_iter(outlines.iter().map(String::as_str)));
                Self::Unknown { sources: sources.join(", ").into(), recipe: Arc::new(recipe.into()), is_secret }
            }
        }
    }

    /// If this text is unknown, `describe` says what it is made of, given its sources. So people can see its public parts.
    pub fn described(self, describe: impl FnOnce(&str) -> String) -> Self {
        match self {
            Self::Unknown { sources, recipe, is_secret } => {
                Self::Unknown { sources: describe(&sources).into(), recipe, is_secret }
            }
            known => known,
        }
    }

    pub fn into_secret(self) -> Self {
        match self {
            Self::Public(text) => Self::new(&*text, true),
            Self::Unknown { sources, recipe, .. } => Self::Unknown { sources, recipe, is_secret: true },
            other => other,
        }
    }

    /// Whether the two are equal, if that can be told.
    pub fn equals(&self, other: &Text) -> Option<bool> {
        if let (Self::Unknown { recipe: ours, .. }, Self::Unknown { recipe: theirs, .. }) = (self, other)
            && ours.expose_secret() == theirs.expose_secret()
        {
            return Some(true);
        }
        match (self.expose(), other.expose()) {
            (Some(ours), Some(theirs)) => Some(ours == theirs),
            _ => (self.outline() == other.outline()).then_some(true),
        }
    }

    /// How a message refers to this text.
    pub fn shown(&self) -> String {
        match self.public() {
            Some("") => "the empty string".to_owned(),
            Some(text) if text.len() <= 120 && !text.contains('\n') => format!("`{text}`"),
            _ => "this value".to_owned(),
        }
    }

    /// What stands for this text in output that is meant for review.
    pub fn redacted(&self) -> String {
        match self {
            Self::Public(text) => text.to_string(),
            Self::Secret(_) | Self::Faulty => "<redacted>".to_owned(),
            Self::Unknown { sources, .. } => format!("<redacted: {sources}>"),
        }
    }

    /// The text, secret or not, or else what stands for it while it is unknown.
    pub fn exposed_or_named(&self) -> String {
        self.expose().map_or_else(|| self.redacted(), str::to_owned)
    }

    /// The text with a [marker](outline) for each part that was not read. It is only for comparing.
    pub fn outline(&self) -> String {
        match self {
            Self::Unknown { recipe, .. } if outline::has_marker(recipe.expose_secret()) => {
                recipe.expose_secret().to_owned()
            }
            // An encoding has swallowed the markers.
            Self::Unknown { recipe, .. } => outline::marker(recipe.expose_secret()),
            Self::Faulty => outline::marker(""),
            known => known.exposed_or_named(),
        }
    }

    fn source(&self) -> Option<&str> {
        match self {
            Self::Unknown { sources, .. } => Some(sources),
            _ => None,
        }
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self::Public(text.into())
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self::Public(text.into())
    }
}

/// Drops the line end that editors and `echo` put after a value.
pub fn without_final_newline(text: &str) -> &str {
    match text.strip_suffix('\n') {
        Some(line) => line.strip_suffix('\r').unwrap_or(line),
        None => text,
    }
}

/// The one line of a password or user name, without the blank lines around it. Text of several
/// lines, such as a JSON key, loses only its final newline.
pub fn without_blank_lines(text: &str) -> &str {
    let mut filled = text.lines().filter(|line| !line.trim().is_empty());
    match (filled.next(), filled.next()) {
        (Some(only), None) => only,
        (None, _) if text.contains('\n') => "",
        _ => without_final_newline(text),
    }
}

/// Whether a value of one line starts or ends with whitespace. Around a JSON key that does no harm.
pub fn has_edge_whitespace(text: &str) -> bool {
    let trimmed = text.trim();
    trimmed.len() != text.len() && !trimmed.contains('\n') && !trimmed.starts_with("{\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_taints_what_is_derived_from_it() {
        let joined = Text::derive(&[&"user".into(), &Text::new("canary", true)], |parts| parts.join(":"));
        assert_eq!(joined.expose(), Some("user:canary"));
        assert!(!format!("{joined:?} {} {}", joined.shown(), joined.redacted()).contains("canary"));
    }
}
