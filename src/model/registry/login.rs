//! A login, and the documents that people keep one in.

use super::{Endpoint, Host, Scheme, means_docker_hub};
use crate::base::base64;
use crate::document::Node;
use crate::model::fields::{Field, Fields, FieldsFault, QUOTE_IT, Spelling};
use crate::model::source::Source;
use crate::report::{Code, Problem};
use crate::secret::{Text, without_blank_lines};

/// The names that the fields of a login may have.
const PASSWORD: [&str; 2] = ["password", "accessToken"];
const TOKEN: [&str; 3] = ["identitytoken", "identity-token", "identity_token"];

#[derive(Clone, Debug)]
pub enum Login {
    Password { username: Text, password: Text },
    IdentityToken(Text),
}

impl Login {
    /// Whether the logins are known to differ. That is not known of a secret that was not read.
    pub fn differs_from(&self, other: &Login) -> bool {
        match (self, other) {
            (
                Self::Password { username, password },
                Self::Password { username: other_name, password: other_password },
            ) => username.equals(other_name) == Some(false) || password.equals(other_password) == Some(false),
            (Self::IdentityToken(token), Self::IdentityToken(other)) => token.equals(other) == Some(false),
            (Self::Password { password, .. }, Self::IdentityToken(_))
            | (Self::IdentityToken(_), Self::Password { password, .. }) => password.expose().is_some(),
        }
    }

    /// Each part, with the name that a message gives it.
    pub fn parts(&self) -> Vec<(&'static str, &Text)> {
        match self {
            Self::Password { username, password } => vec![("user name", username), ("password", password)],
            Self::IdentityToken(token) => vec![("token", token)],
        }
    }

    /// Reads `user:password`. Only the first colon divides them.
    pub fn from_pair(pair: &str) -> Option<Self> {
        let (username, password) = pair.split_once(':')?;
        Some(Self::Password { username: Text::new(username, true), password: Text::new(password, true) })
    }

    /// Reads the base64 of `user:password`.
    pub fn from_auth(auth: &Text) -> Option<Self> {
        match auth.expose() {
            Some(encoded) => Self::from_pair(&base64::decode_text(encoded)?),
            None => Some(Self::Password { username: auth.clone(), password: auth.clone() }),
        }
    }

    /// The login that containerd takes from a table: by user name, else by token, else `auth`.
    pub fn from_table(table: &Node, token_key: &str) -> Option<Self> {
        if let Some(username) = table.filled("username") {
            return Some(Self::Password { username, password: table.filled("password")?.into_secret() });
        }
        let token = table.filled(token_key).map(|token| Self::IdentityToken(token.into_secret()));
        token.or_else(|| Self::from_auth(&table.filled("auth")?))
    }

    /// Whether the logins are known to be equal. Two secrets that were not read are equal if their sources are.
    pub fn is_same_as(&self, other: &Login) -> bool {
        match (self, other) {
            (Self::Password { password: ours, .. }, Self::Password { password: theirs, .. })
            | (Self::IdentityToken(ours), Self::IdentityToken(theirs)) => ours.equals(theirs) == Some(true),
            _ => false,
        }
    }

    /// The login for `host` in `document`, which was read from `source` unless the spec has it inline.
    pub fn from_document(document: &Text, host: &Host, source: Option<&Source>) -> Result<Self, Problem> {
        let Some(text) = document.expose() else {
            return Ok(Self::Password { username: document.clone(), password: document.clone() });
        };
        let pair = if is_one_pair(text) && !text.trim_start().starts_with('{') { Self::from_pair(text) } else { None };
        let login = match (Fields::parse(text, source.map_or(Spelling::Kept, Source::spelling)), pair) {
            (_, Some(pair)) => pair,
            (Err(fault @ (FieldsFault::BadJson { .. } | FieldsFault::BadSecretData)), _) => {
                return Err(no_login(fault.to_string()));
            }
            (Ok(fields), None) => from_fields(&fields, host, source.is_some_and(Source::ends_lines))?,
            (Err(FieldsFault::NotFields), None) => {
                return Err(no_login("is neither JSON, YAML nor the text `user:password`"));
            }
            (Err(fault), None) => return Err(no_login(format!("is not JSON or `user:password`, and {fault}"))),
        };
        match &login {
            Self::Password { username, .. } if username.expose() == Some("") => Err(no_login("has an empty user name")),
            Self::Password { password, .. } if password.expose() == Some("") => Err(no_login("has an empty password")),
            _ => Ok(login),
        }
    }
}

fn no_login(message: impl Into<String>) -> Problem {
    let hint = "a login is JSON or YAML with `username` and `password`, a Docker config.json, or `user:password`; for \
                other fields, set `username` and `password` from `SOURCE#field`";
    Problem::new(Code::SourceContent, message, hint)
}

/// Much other text has a colon too: YAML, a URL, a list of logins. The only password of several
/// lines that is taken in this form is a JSON key.
fn is_one_pair(text: &str) -> bool {
    text.split_once(':').is_some_and(|(user, password)| {
        let is_one_value = !password.trim_end().contains('\n') || password.starts_with('{');
        let is_url = matches!(user, "http" | "https") && password.starts_with("//");
        is_one_value && !is_url && !user.contains(['\n', '"']) && !password.starts_with([' ', '\t'])
    })
}

fn from_fields(fields: &Fields, host: &Host, trim: bool) -> Result<Login, Problem> {
    let open = |name| fields.open(name).map_err(|fault| no_login(fault.to_string()));
    if fields.get(".dockerconfigjson").is_some() {
        return from_fields(&open(".dockerconfigjson")?, host, trim);
    }
    if fields.get("auths").is_some() {
        return from_docker_config(&open("auths")?, host).map_err(no_login);
    }
    let name = |names: &[&str]| names.iter().find_map(|name| fields.names().find(|key| key.eq_ignore_ascii_case(name)));
    let field = |names: &[&str]| {
        let text = fields.text(name(names)?)?;
        Some(Text::new(if trim { without_blank_lines(text) } else { text }, true))
    };
    let token = field(&TOKEN).filter(|token| token.expose() != Some(""));
    let pair = field(&["auth"]).and_then(|auth| Login::from_pair(&base64::decode_text(auth.expose()?)?));
    let is_not_text = |name: &&str| !matches!(fields.get(name), Some(Field::Text(_)));
    let not_text = |names: &[&[&str]]| {
        let name = names.iter().filter_map(|names| name(names)).find(is_not_text)?;
        Some(Problem::new(Code::SourceContent, format!("has a `{name}` that is empty, or is not text"), QUOTE_IT))
    };
    match (token, not_text(&[&["username"], &PASSWORD]), field(&["username"]), field(&PASSWORD), pair) {
        (Some(token), ..) => Ok(Login::IdentityToken(token)),
        (_, None, Some(username), Some(password), _) => Ok(Login::Password { username, password }),
        (.., Some(pair)) => Ok(pair),
        (_, Some(problem), ..) => Err(problem),
        (_, _, Some(_), None, _) => Err(no_login("has a `username` but no `password` or `accessToken` field")),
        _ => Err(not_text(&[&TOKEN]).unwrap_or_else(|| no_login("has no `username` field"))),
    }
}

/// The entry under exactly the host's name, or else the one login that its other spellings have.
fn from_docker_config(entries: &Fields, host: &Host) -> Result<Login, String> {
    let is_for_host = |key: &&str| {
        key.parse::<Endpoint>().is_ok_and(|entry| {
            entry.host.reaches(host, entry.scheme.unwrap_or(Scheme::Https))
                || (means_docker_hub(&entry.host.name) && means_docker_hub(&host.name))
        })
    };
    let exact = host.to_string();
    // Docker keeps its own session under these two, beside the login.
    let is_session = |key: &&str| key.ends_with("/access-token") || key.ends_with("/refresh-token");
    let keys: Vec<&str> = match entries.get(&exact) {
        Some(_) => vec![&exact],
        None => entries.names().filter(|key| is_for_host(key) && !is_session(key)).collect(),
    };
    let logins: Vec<Login> =
        keys.iter().filter_map(|key| from_fields(&entries.open(key).ok()?, host, false).ok()).collect();
    match logins.first() {
        Some(first) if logins.iter().any(|other| other.differs_from(first)) => {
            Err(format!("has several different logins for `{host}`, and a node can use only one"))
        }
        Some(first) => Ok(first.clone()),
        None if keys.is_empty() => Err(format!("is a Docker config with no entry for `{host}`")),
        None => Err(format!(
            "has no password for `{host}`; Docker may keep it in a credential helper, which a node cannot use"
        )),
    }
}
