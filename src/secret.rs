//! Text that may be secret, and the signs by which a secret is recognised.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use regex_lite::Regex;
use secrecy::{ExposeSecret, SecretString};

use crate::pattern::pattern;

/// A string on its way to the output. It has no `Display`, and its `Debug` masks a secret.
#[derive(Clone, Debug)]
pub enum Text {
    Public(String),
    Secret(SecretString),
    /// Not read, or not readable.
    Unknown {
        sources: Arc<str>,
        is_secret: bool,
    },
    /// Already reported, so no further finding is made about it.
    Faulty,
}

impl Text {
    pub fn new(text: impl Into<String>, secret: bool) -> Self {
        let text: String = text.into();
        if secret { Self::Secret(text.into()) } else { Self::Public(text) }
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
                Self::Unknown { sources: sources.join(", ").into(), is_secret }
            }
        }
    }

    pub fn into_secret(self) -> Self {
        match self {
            Self::Public(text) => Self::Secret(text.into()),
            Self::Unknown { sources, .. } => Self::Unknown { sources, is_secret: true },
            other => other,
        }
    }

    /// Whether the two are equal, if that can be told.
    pub fn equals(&self, other: &Text) -> Option<bool> {
        match (self.expose(), other.expose()) {
            (Some(ours), Some(theirs)) => Some(ours == theirs),
            _ => (self.source() == other.source()).then_some(true),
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
            Self::Public(text) => text.clone(),
            Self::Secret(_) | Self::Faulty => "<redacted>".to_owned(),
            Self::Unknown { sources, .. } => format!("<redacted: {sources}>"),
        }
    }

    /// The text, secret or not, or else what stands for it while it is unknown.
    pub fn exposed_or_named(&self) -> String {
        self.expose().map_or_else(|| self.redacted(), str::to_owned)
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
        Self::Public(text)
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self::Public(text.to_owned())
    }
}

/// Whether a key of this name, misspelt or not, holds a password, token or key.
pub fn names_a_secret(key: &str) -> bool {
    const PARTS: [&str; 7] = ["passw", "passph", "pwd", "secret", "token", "private", "cred"];
    const ENDINGS: [&str; 5] = ["pass", "pw", "auth", "key", "code"];
    let key = key.to_ascii_lowercase();
    PARTS.iter().any(|part| key.contains(part))
        || ENDINGS.iter().any(|ending| key.ends_with(ending))
        || (key.len() <= 10 && strsim::osa_distance(&key, "password") <= 2)
}

/// Where the `user:password` of a URL lies, with or without a scheme before it.
pub fn login_in_url(text: &str) -> Option<Range<usize>> {
    let end = text.rfind('@')?;
    let is_image_digest = text[end..].starts_with("@sha256:") || text[end..].starts_with("@sha512:");
    let start = match text[..end].find("://") {
        Some(scheme_end) => scheme_end + 3,
        None if text[..end].contains(':') && !text.contains(char::is_whitespace) => 0,
        None => return None,
    };
    let is_store_name = ["secretsmanager://", "vault://", "arn:"].iter().any(|store| text.starts_with(store));
    (!is_image_digest && !is_store_name).then_some(start..end)
}

/// `text` with the login of a URL in it masked.
pub fn without_login(text: &str) -> String {
    login_in_url(text).map_or_else(|| text.to_owned(), |login| [&text[..login.start], &text[login.end..]].join("***"))
}

/// Whether JSON, YAML, INI or a command line gives a literal value to a name such as `password`,
/// or has a URL with a login in it.
pub fn assigns_a_secret(document: &str) -> bool {
    const NAMES: [&str; 9] = [
        "password",
        "password-hash",
        "token",
        "secret",
        "secret_access_key",
        "api_key",
        "apikey",
        "activation-code",
        "\"auth",
    ];
    const FILLER: [char; 4] = ['"', '\'', '\\', ' '];
    let lower = document.to_ascii_lowercase();
    let is_assigned = |(at, name): (usize, &str)| {
        let (before, after) = (&lower[..at], &lower[at + name.len()..]);
        let of_flag = after.strip_prefix(' ').filter(|_| before.ends_with("--"));
        // A pod's variable has its name and its value in two fields.
        let of_pod = after
            .trim_start_matches(|c: char| FILLER.contains(&c) || c == ',' || c.is_whitespace())
            .strip_prefix("value");
        let value = of_pod.unwrap_or(after).trim_start_matches(FILLER).strip_prefix([':', '=']).or(of_flag);
        // `$`, a bracket or a line end starts no literal, but a hash starts with `$`.
        let is_literal = |value: &str| {
            name == "password-hash" || value.trim_start_matches(FILLER).starts_with(|c: char| !"$`{[\r\n".contains(c))
        };
        let is_in_arn = before.ends_with(':');
        !is_in_arn && value.is_some_and(is_literal)
    };
    let has_password = |word: &str| {
        word.contains("://")
            && login_in_url(word).is_some_and(|login| {
                word[login].split_once(':').is_some_and(|(_, password)| !password.starts_with('$'))
            })
    };
    // `docker login -p`, `curl --user` and a `.netrc`.
    static BY_POSITION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"\blogin\b.* -p +["']?[^\s$"']| (-u|--user|--creds)[ =]["']?[a-z][^\s:]*:[^\s$"']|\blogin +\S+\s+password +[^\s$]"#,
        )
    });
    NAMES.iter().any(|name| lower.match_indices(name).any(is_assigned))
        || (["login", " -u", " --user", " --creds"].iter().any(|word| lower.contains(word))
            && BY_POSITION.is_match(&lower))
        || document.split_whitespace().any(has_password)
}

pub fn holds_private_key(text: &str) -> bool {
    text.contains("PRIVATE KEY-----")
}

/// Drops the line end that editors and `echo` put after a password.
pub fn without_final_newline(text: &str) -> &str {
    match text.strip_suffix('\n') {
        Some(line) => line.strip_suffix('\r').unwrap_or(line),
        None => text,
    }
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

    #[test]
    fn logins_are_found_in_urls_but_not_in_digests() {
        let found = |text: &'static str| login_in_url(text).map(|range| &text[range]);
        assert_eq!(found("http://u:p/@x@proxy:3128"), Some("u:p/@x"));
        assert_eq!(found("u:p@proxy"), Some("u:p"));
        assert_eq!(found("r.example/a:1@sha256:ab"), None);
        assert_eq!(found("mail ops@example.com"), None);
    }
}
