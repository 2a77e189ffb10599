//! Turns the arguments of a call into a layer of the spec.

use crate::base::choices;
use crate::discover::terraform::OwnCall;
use crate::document::{Node, Value};
use crate::model::{Expr, Os};
use crate::report::{Code, Findings};
use crate::source::Origin;

/// The arguments that are a map of values, each with the key that those values have in a mirror.
const OF_MIRRORS: [(&str, &str); 3] =
    [("mirrors", "endpoints"), ("mirror_fallback", "fallback"), ("host_login", "host-login")];
#[rustfmt::skip]
const REGISTRY_KEYS: [&str; 11] = [
    "ca", "login", "username", "password_from", "identity_token_from", "node_role", "plain_http", "skip_verify", "client_cert",
    "client_key", "proxy",
];
const FLAGS: [&str; 4] = ["node_role", "plain_http", "skip_verify", "proxy"];
const PROXY_KEYS: [&str; 6] = ["url", "login", "username", "password_from", "ca", "no_proxy"];

/// The topmost layer, in which each value has its place in the call.
pub fn of(call: &OwnCall, os: Option<Os>, findings: &mut Findings) -> Node<Expr> {
    let (arguments, mut layer) = (&call.arguments, Node::new_table([], &call.key));
    let mut add =
        |path: &[&str], value: Option<Node<Expr>>| value.into_iter().for_each(|it| layer.merge(it.under(path)));
    add(&["target", "fallback"], arguments.get("fallback").map(as_flag));
    add(&["target", "pause-image"], arguments.get("pause_image").cloned());
    for (argument, key) in OF_MIRRORS {
        for (registry, value) in arguments.entries_at(argument) {
            add(&["mirrors", registry, key], Some(as_flag(value)));
        }
    }
    for (host, entry) in arguments.entries_at("registries") {
        add(&["registries", host], as_table_of_spec(entry, &REGISTRY_KEYS, findings));
    }
    add(&["proxy"], arguments.get("proxy").and_then(|it| as_table_of_spec(it, &PROXY_KEYS, findings)));
    let has_unknown_os = arguments.get("os").is_some_and(is_unknown);
    let own_table = (!has_unknown_os).then_some(("settings", os.unwrap_or(Os::Bottlerocket).table()));
    for (argument, table) in [("trust", "trust"), ("secrets", "secrets")].into_iter().chain(own_table) {
        add(&[table], arguments.get(argument).filter(|it| !is_unknown(it)).cloned());
    }
    with_keys(&mut layer, &Origin::named(""));
    layer
}

pub fn is_unknown(value: &Node<Expr>) -> bool {
    value.text().is_some_and(|text| text.literal().is_none())
}

/// Terraform converts between a boolean and its name.
pub fn flag_of(value: &Node<Expr>) -> Option<bool> {
    if let Value::Bool(flag) = value.value { Some(flag) } else { value.literal()?.parse().ok() }
}

fn as_flag(value: &Node<Expr>) -> Node<Expr> {
    flag_of(value).map_or_else(|| value.clone(), |flag| Node::new_flag(flag, &value.origin))
}

/// A host or the proxy. The module spells the keys with `_`, and names the source of a password directly.
fn as_table_of_spec(object: &Node<Expr>, keys: &[&str], findings: &mut Findings) -> Option<Node<Expr>> {
    let mut table = Node::new_table([], &object.origin);
    for (key, value) in object.table()? {
        let (name, value) = match (key.strip_suffix("_from"), flag_of(value)) {
            _ if !keys.contains(&key.as_str()) => {
                findings
                    .add(Code::UnknownKey, &value.origin, format!("the module takes no `{key}` here"))
                    .hint(choices(key, keys));
                continue;
            }
            (_, Some(flag)) if FLAGS.contains(&key.as_str()) => (key.as_str(), Node::new_flag(flag, &value.origin)),
            (source, _) if is_unknown(value) && !["url", "username"].contains(&key.as_str()) => {
                (source.unwrap_or(key), Node::new_text(Expr::Faulty, &value.origin))
            }
            (Some(name), _) => (name, value.clone().under(&["from"])),
            (None, _) if let Some(number) = value.integer() => {
                (key.as_str(), Node::new_text(&*number.to_string(), &value.origin))
            }
            (None, _) => (key.as_str(), value.clone()),
        };
        table.set(&name.replace('_', "-"), value);
    }
    Some(table)
}

/// Gives each value the key that it has in a spec, by which findings name it and `allow` accepts it.
fn with_keys(node: &mut Node<Expr>, key: &Origin) {
    node.origin = node.origin.with_key_of(key);
    match &mut node.value {
        Value::Table(table) => table.iter_mut().for_each(|(name, inner)| with_keys(inner, &key.child(name))),
        // What was not worked out gets no finding, also where only a plain string may stand.
        Value::Text(text @ Expr::Unknown(_)) => *text = Expr::Faulty,
        Value::List(items) => items.iter_mut().enumerate().for_each(|(index, item)| with_keys(item, &key.item(index))),
        _ => {}
    }
}
