//! Finds the secrets in content whose keys bootdata does not know.

use crate::document::{Node, Value};
use crate::secret::{
    Text, holds_a_secret, holds_private_key, in_any_encoding, is_login_header, may_hold_login, names_a_secret,
    names_a_url, secret_arguments,
};
use crate::source::Origin;

/// Marks what has a telling key or looks like a secret, except at the places in `public`.
pub fn mark(node: &mut Node, key: &str, public: &[Origin]) {
    mark_within(node, key, false, public);
}

fn mark_within(node: &mut Node, key: &str, is_within_secret: bool, public: &[Origin]) {
    let is_secret = is_within_secret || names_a_secret(key) || is_login_header(key);
    let is_public = public.iter().any(|origin| origin.is_same_place(&node.origin));
    match &mut node.value {
        // Ignition's `passwd` holds users, and cloud-init's `chpasswd` their passwords.
        Value::Table(table) => table.iter_mut().for_each(|(name, it)| mark_within(it, name, key == "chpasswd", public)),
        Value::List(items) => {
            let words: Vec<Option<&str>> = items.iter().map(|item| item.text()?.public()).collect();
            let found = secret_arguments(&words);
            for (item, is_argument) in items.iter_mut().zip(found) {
                mark_within(item, key, is_secret || is_argument, public);
            }
        }
        Value::Text(text) if !is_public && (is_secret || text.public().is_some_and(|text| holds_secret(key, text))) => {
            *text = text.clone().into_secret();
        }
        Value::Integer(number) if ["password", "passwd", "token", "secret"].iter().any(|name| key.ends_with(name)) => {
            node.value = Value::Text(Text::new(number.to_string(), true));
        }
        _ => {}
    }
}

fn holds_secret(key: &str, text: &str) -> bool {
    // The user of an SSH address is no secret.
    let address =
        text.strip_prefix("ssh://").and_then(|rest| rest.split_once('@')).filter(|(user, _)| !user.contains(':'));
    if names_a_url(key) && address.is_none() && !text.starts_with("git@") && may_hold_login(key, text) {
        return true;
    }
    // A variable such as `REGISTRY_LOGIN` has the user and the password in one value.
    let is_login = ["login", "creds"].iter().any(|ending| key.to_ascii_lowercase().ends_with(ending));
    if is_login && text.split_once(':').is_some_and(|(_, password)| !password.starts_with("//")) {
        return true;
    }
    in_any_encoding(text, |text| holds_private_key(text) || holds_a_secret(text))
}
