//! Turns `[settings]` into text, and marks what is secret in it.

use crate::base::limits::TOKENS;
use crate::document::toml::read::count_tokens;
use crate::document::{Node, Value};
use crate::model::settings::{self, Entry, command_words};
use crate::model::{Expr, ValueRole};
use crate::secret::{
    Text, holds_a_secret, holds_private_key, in_any_encoding, may_hold_login, names_a_secret, secret_arguments,
};
use crate::source::Origin;

/// Settings that hold a document or a command, which may have a secret in it.
const PAYLOADS: [&str; 5] = ["user-data", "manifest", "config", "command", "commands"];

pub fn resolve(settings: &Node<Expr>, read: &mut impl FnMut(&Expr, &Origin, ValueRole) -> Text) -> Node {
    convert(settings, "", Some(settings::root()), read)
}

fn convert(
    node: &Node<Expr>,
    key: &str,
    entry: Option<&Entry>,
    read: &mut impl FnMut(&Expr, &Origin, ValueRole) -> Text,
) -> Node {
    let value = match &node.value {
        // In a spec, this has become an expression by now. `import` may meet it in a template or a heredoc.
        Value::Table(table) if is_encoded_value(node) && node.sources().is_empty() => {
            let mut converted = node.map(&mut |expr, origin| read(expr, origin, ValueRole::Plain));
            let mut content = convert(&table["value"], key, entry, read);
            if node.flag("secret") == Some(true) {
                content.make_secret();
            }
            converted.set("value", content);
            return converted;
        }
        Value::Table(table) => {
            let child = |(key, inner): (&String, _)| {
                (key.clone(), convert(inner, key, entry.and_then(|entry| entry.child(key)), read))
            };
            Value::Table(table.iter().map(child).collect())
        }
        Value::List(items) => {
            let entry = entry.map(|entry| entry.item.as_deref().unwrap_or(entry));
            let mut converted: Vec<Node> = items.iter().map(|item| convert(item, key, entry, read)).collect();
            if PAYLOADS.contains(&key) {
                mark_arguments(&mut converted, items);
            }
            Value::List(converted)
        }
        _ => {
            return node.map(&mut |expr, origin| {
                let text = read(expr, origin, role(key, entry));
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
fn role(key: &str, entry: Option<&Entry>) -> ValueRole {
    match entry.and_then(|entry| entry.setting) {
        Some(setting) if !setting.key.ends_with(".environment.<key>") => setting.role,
        _ if names_a_secret(key) => ValueRole::Key,
        _ => ValueRole::Plain,
    }
}

/// Whether this is the table `{ value = … }` of a spec.
pub fn is_encoded_value<S>(node: &Node<S>) -> bool {
    node.get("value").is_some() && node.entries().all(|(key, _)| ["value", "encode", "secret"].contains(&key))
}

/// A flag and its argument are separate items of a command.
fn mark_arguments(command: &mut [Node], written: &[Node<Expr>]) {
    let found = secret_arguments(&command.iter().map(|word| word.text()?.public()).collect::<Vec<_>>());
    for ((word, written), is_secret) in command.iter_mut().zip(written).zip(found) {
        if is_secret && written.text().is_some_and(|expr| !expr.is_declared_public()) {
            word.make_secret();
        }
    }
}

fn holds_secret(key: &str, text: &str) -> bool {
    let is_payload = PAYLOADS.contains(&key);
    may_hold_login(key, text)
        || in_any_encoding(text, |text| {
            holds_private_key(text) || (is_payload && (holds_a_secret(text) || sets_a_secret(text)))
        })
}

/// Whether this is a word for `apiclient`, or a script with one, that gives a setting a secret value.
fn sets_a_secret(text: &str) -> bool {
    let is_secret = |json: serde_json::Value| {
        let mut written = Node::from_json(&json, &Origin::named("")).map(&mut |text, _| Expr::from(text.as_str()));
        written
            .table_mut()
            .into_iter()
            .for_each(|groups| groups.retain(|name, _| settings::root().field(name).is_some()));
        // A script may take the value from a variable or a command.
        let is_literal = |text: &str| !text.is_empty() && !text.starts_with(['$', '`']);
        let mut read = |expr: &Expr, _: &Origin, role: ValueRole| {
            let text = expr.literal().unwrap_or_default();
            Text::new(text, role.is_secret() && is_literal(text))
        };
        resolve(&written, &mut read).first_secret().is_some()
    };
    let of_script = text.lines().filter(|line| line.contains("apiclient")).flat_map(str::split_whitespace);
    let words = of_script.map(|word| word.replace(['"', '\''], "")).chain([text.to_owned()]);
    let mut pairs = words.filter(|word| word.contains('=')).filter_map(|word| command_words::from_pair(&word).ok());
    pairs.any(is_secret)
        || (count_tokens(text) <= TOKENS
            && command_words::from_document(text)
                .or_else(|| command_words::from_json(text).ok())
                .is_some_and(is_secret))
}
