//! Turns `[settings]` into text, and marks what is secret in it.

use crate::base::base64;
use crate::document::{Node, Value};
use crate::model::settings::{self, Entry};
use crate::model::{Expr, ValueRole};
use crate::report::Origin;
use crate::secret::{
    Text, assigns_a_secret, holds_private_key, may_hold_login, names_a_secret, script_holds_a_secret, secret_arguments,
};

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
        // In a spec, this has become an expression by now. `import` meets it in a spec that it takes for user data.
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
                if !expr.is_declared_public() && text.public().is_some_and(|text| holds_secret(key, text, origin)) {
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

fn holds_secret(key: &str, text: &str, origin: &Origin) -> bool {
    // In boot mode, a secret in a bootstrap container is an error, whose fix is a script that reads the secret.
    let is_bootstrap_script = origin.key().is_beneath(&["settings", "bootstrap-containers"]);
    let assigns_a_secret = if is_bootstrap_script { script_holds_a_secret } else { assigns_a_secret };
    let decoded = base64::decode_wrapped(text).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let holds = |content: &str| holds_private_key(content) || (PAYLOADS.contains(&key) && assigns_a_secret(content));
    may_hold_login(key, text) || holds(text) || decoded.as_deref().is_some_and(holds)
}
