//! Finds the secrets in content whose keys bootdata does not know.

use crate::base64;
use crate::document::{Node, Value};
use crate::origin::Origin;
use crate::secret::{Text, assigns_a_secret, holds_private_key, names_a_secret};

/// Marks what has a telling key or looks like a secret, except at the places in `public`.
pub fn mark(node: &mut Node, key: &str, public: &[Origin]) {
    mark_within(node, key, false, public);
}

fn mark_within(node: &mut Node, key: &str, is_within_secret: bool, public: &[Origin]) {
    let is_secret = is_within_secret || names_a_secret(key);
    let is_public = public.iter().any(|origin| origin.is_same_place(&node.origin));
    match &mut node.value {
        // Ignition's `passwd` holds users, and cloud-init's `chpasswd` their passwords.
        Value::Table(table) => table.iter_mut().for_each(|(name, it)| mark_within(it, name, key == "chpasswd", public)),
        Value::List(items) => {
            let command: Vec<&str> = items.iter().filter_map(Node::expose).collect();
            let has_words = command.iter().all(|word| !word.contains(' '));
            let is_secret = is_secret || (has_words && assigns_a_secret(&command.join(" ")));
            items.iter_mut().for_each(|item| mark_within(item, key, is_secret, public));
        }
        Value::Text(text) if !is_public && (is_secret || text.public().is_some_and(holds_secret)) => {
            *text = text.clone().into_secret();
        }
        Value::Integer(number) if ["password", "passwd", "token", "secret"].iter().any(|name| key.ends_with(name)) => {
            node.value = Value::Text(Text::new(number.to_string(), true));
        }
        _ => {}
    }
}

fn holds_secret(text: &str) -> bool {
    let data = text.strip_prefix("data:").and_then(|url| url.split_once(',')).map_or(text, |(_, data)| data);
    let unescaped = percent_encoding::percent_decode_str(data).decode_utf8_lossy();
    let decoded = base64::decode_wrapped(&unescaped).and_then(|bytes| String::from_utf8(bytes).ok());
    [text, &unescaped]
        .into_iter()
        .chain(decoded.as_deref())
        .any(|text| holds_private_key(text) || assigns_a_secret(text))
}
