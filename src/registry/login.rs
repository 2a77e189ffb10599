//! A login, and the documents that people keep one in.

use serde_json::Value;

use super::{Endpoint, Host, Scheme, means_docker_hub};
use crate::base64;
use crate::fields::{self, Fields};
use crate::secret::{Text, without_final_newline};

#[derive(Clone, Debug)]
pub enum Login {
    Password { username: Text, password: Text },
    IdentityToken(Text),
}

impl Login {
    /// False also where it cannot be told, because a secret was not read.
    pub fn differs_from(&self, other: &Login) -> bool {
        match (self, other) {
            (
                Self::Password { username, password },
                Self::Password { username: other_name, password: other_password },
            ) => {
                username.equals(other_name) == Some(false)
                    || password.equals(other_password) == Some(false)
            }
            (Self::IdentityToken(token), Self::IdentityToken(other)) => {
                token.equals(other) == Some(false)
            }
            (Self::Password { password, .. }, Self::IdentityToken(_))
            | (Self::IdentityToken(_), Self::Password { password, .. }) => {
                password.expose().is_some()
            }
        }
    }

    /// Reads `user:password`. Only the first colon divides them.
    pub fn from_pair(pair: &str) -> Option<Self> {
        let (username, password) = pair.split_once(':')?;
        Some(Self::Password {
            username: Text::new(username, true),
            password: Text::new(password, true),
        })
    }

    /// The login for `host` in `document`. An error completes the sentence "SOURCE …".
    pub fn from_document(document: &Text, host: &Host, trim: bool) -> Result<Self, String> {
        let Some(text) = document.expose() else {
            return Ok(Self::Password { username: document.clone(), password: document.clone() });
        };
        let login = match fields::parse(text) {
            Ok(fields) => from_fields(&fields, host, trim)?,
            Err(fields::Fault::NotFields) => {
                let pair = Some(text).filter(|pair| {
                    pair.split_once(':').is_some_and(|(user, _)| !user.contains(['\n', '"']))
                });
                // Several lines of `name: value` are YAML, not a password that starts with a blank.
                let pair = pair.filter(|pair| {
                    !(pair.contains('\n')
                        && pair
                            .split_once(':')
                            .is_some_and(|(_, rest)| rest.starts_with([' ', '\n', '\r'])))
                });
                pair.and_then(Self::from_pair)
                    .ok_or("is neither JSON nor the text `user:password`")?
            }
            Err(fault) => return Err(fault.to_string()),
        };
        match &login {
            Self::Password { username, .. } if username.expose() == Some("") => {
                Err("has an empty user name".to_owned())
            }
            Self::Password { password, .. } if password.expose() == Some("") => {
                Err("has an empty password".to_owned())
            }
            _ => Ok(login),
        }
    }
}

fn from_fields(fields: &Fields, host: &Host, trim: bool) -> Result<Login, String> {
    if let Some(Value::String(config)) = fields.get(".dockerconfigjson") {
        return from_fields(&fields::parse(config).map_err(|fault| fault.to_string())?, host, trim);
    }
    if let Some(Value::Object(entries)) = fields.get("auths") {
        return from_fields(docker_entry(entries, host)?, host, false).map_err(|_| {
            format!("has no password for `{host}`; Docker may keep it in a credential helper, which a node cannot use")
        });
    }
    let field = |names: &[&str]| {
        let (_, value) = names
            .iter()
            .find_map(|name| fields.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)))?;
        let text = fields::as_text(value)?;
        Some(Text::new(if trim { without_final_newline(&text) } else { &text }, true))
    };
    let token = field(&["identitytoken", "identity-token", "identity_token"])
        .filter(|token| token.expose() != Some(""));
    let pair =
        field(&["auth"]).and_then(|auth| Login::from_pair(&base64::decode_text(auth.expose()?)?));
    match (token, field(&["username"]), field(&["password", "accessToken"]), pair) {
        (Some(token), ..) => Ok(Login::IdentityToken(token)),
        (_, Some(username), Some(password), _) => Ok(Login::Password { username, password }),
        (.., Some(pair)) => Ok(pair),
        (_, Some(_), None, _) => {
            Err("has a `username` but no `password` or `accessToken` field".to_owned())
        }
        _ => Err("has no `username` field".to_owned()),
    }
}

fn docker_entry<'a>(entries: &'a Fields, host: &Host) -> Result<&'a Fields, String> {
    let is_for_host = |key: &str| {
        key.parse::<Endpoint>().is_ok_and(|entry| {
            entry.host.reaches(host, entry.scheme.unwrap_or(Scheme::Https))
                || (means_docker_hub(&entry.host.name) && means_docker_hub(&host.name))
        })
    };
    let found = entries
        .get(&host.to_string())
        .or_else(|| entries.iter().find(|(key, _)| is_for_host(key)).map(|(_, entry)| entry));
    found
        .and_then(Value::as_object)
        .ok_or_else(|| format!("is a Docker config with no entry for `{host}`"))
}
