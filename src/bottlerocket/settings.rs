//! Turns `[settings]` into text, and marks what is secret in it.

use super::model::{self, Entry};
use crate::base64;
use crate::document::{Node, Value};
use crate::expr::Expr;
use crate::fetch::Slot;
use crate::origin::Origin;
use crate::secret::{Text, assigns_a_secret, holds_private_key, login_in_url, names_a_secret};

/// Settings that hold a document or a command, which may have a secret in it.
const PAYLOADS: [&str; 5] = ["user-data", "manifest", "config", "command", "commands"];

pub fn resolve(settings: &Node<Expr>, read: &mut impl FnMut(&Expr, &Origin, Slot) -> Text) -> Node {
    convert(settings, "", Some(model::root()), read)
}

fn convert(
    node: &Node<Expr>,
    key: &str,
    entry: Option<&Entry>,
    read: &mut impl FnMut(&Expr, &Origin, Slot) -> Text,
) -> Node {
    let value = match &node.value {
        Value::Table(table) => {
            let child = |(key, inner): (&String, _)| {
                (key.clone(), convert(inner, key, entry.and_then(|entry| entry.child(key)), read))
            };
            Value::Table(table.iter().map(child).collect())
        }
        Value::List(items) => {
            let entry = entry.map(|entry| entry.item.as_deref().unwrap_or(entry));
            Value::List(items.iter().map(|item| convert(item, key, entry, read)).collect())
        }
        _ => {
            return node.map(&mut |expr, origin| {
                let text = read(expr, origin, slot(key, entry));
                if !expr.is_declared_public() && text.public().is_some_and(|text| holds_secret(key, text)) {
                    text.into_secret()
                } else {
                    text
                }
            });
        }
    };
    Node::new(value, &node.origin)
}

/// The model knows its own secrets. An unknown setting or an environment variable goes by its name.
fn slot(key: &str, entry: Option<&Entry>) -> Slot {
    match entry.and_then(|entry| entry.setting) {
        Some(setting) if !setting.key.ends_with(".environment.<key>") => setting.slot,
        _ if names_a_secret(key) => Slot::Key,
        _ => Slot::Plain,
    }
}

fn holds_secret(key: &str, text: &str) -> bool {
    let decoded = base64::decode_text(text);
    let content = decoded.as_deref().unwrap_or(text);
    let has_login = !text.contains(char::is_whitespace) && login_in_url(text).is_some();
    has_login || holds_private_key(content) || (PAYLOADS.contains(&key) && assigns_a_secret(content))
}
