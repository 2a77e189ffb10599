//! Serializes a document as TOML 1.0.
//!
//! The layout is ours rather than a library's default, because changed bytes replace nodes:
//! keys are sorted, every value is on one line, and no header has a quoted key.

use toml_writer::{ToTomlValue, TomlStringBuilder};

use crate::document::{Node, Table, Value};
use crate::source::quote_key;

/// Keys that open a list entry, in this order. All others follow by name.
const LEADING_KEYS: [&str; 2] = ["registry", "username"];

pub type Plain = Node<String>;

/// A document with `settings` as its only table.
pub fn user_data(settings: Plain) -> String {
    let mut out = String::new();
    section(&mut out, "", &Table::from([("settings".to_owned(), settings)]));
    out
}

/// The `key = value` lines of a table, without its header and the tables beneath it.
pub fn assignments(table: &Table<String>) -> String {
    let values = sorted(table).into_iter().filter(|(key, node)| !has_header(key, node));
    values.map(|(key, node)| format!("{} = {}\n", quote_key(key), value(node))).collect()
}

/// Whether an entry is written under a header of its own rather than as `key = value`.
pub fn has_header(key: &str, node: &Plain) -> bool {
    let is_tables = !node.items().is_empty() && node.items().iter().all(|item| item.table().is_some());
    is_tables && quote_key(key) == key
}

/// Whether `text` can be spelt without a `\"`.
pub fn avoids_escaped_quotes(text: &str) -> bool {
    !text.contains('"') || string(text).starts_with('\'')
}

fn section(out: &mut String, path: &str, table: &Table<String>) {
    out.push_str(&assignments(table));
    for (key, node) in sorted(table).into_iter().filter(|(key, node)| has_header(key, node)) {
        let path = if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
        for inner in node.items().iter().filter_map(Node::table) {
            let gap = if out.is_empty() { "" } else { "\n" };
            if node.list().is_some() {
                out.push_str(&format!("{gap}[[{path}]]\n"));
            } else if inner.is_empty() || !inner.iter().all(|(key, node)| has_header(key, node)) {
                out.push_str(&format!("{gap}[{path}]\n"));
            }
            section(out, &path, inner);
        }
    }
}

fn sorted(table: &Table<String>) -> Vec<(&str, &Plain)> {
    let mut entries: Vec<_> = table.iter().map(|(key, node)| (key.as_str(), node)).collect();
    let rank = |key: &str| LEADING_KEYS.iter().position(|leading| *leading == key).unwrap_or(LEADING_KEYS.len());
    entries.sort_by_key(|(key, _)| (rank(key), *key));
    entries
}

pub fn value(node: &Plain) -> String {
    inline(node, string)
}

fn inline(node: &Plain, string: fn(&str) -> String) -> String {
    match &node.value {
        Value::Text(text) => string(text),
        Value::Integer(number) => number.to_toml_value(),
        Value::Float(number) => number.to_toml_value(),
        Value::Bool(flag) => flag.to_toml_value(),
        Value::Null => string(""),
        Value::List(items) => {
            format!("[{}]", items.iter().map(|item| inline(item, string)).collect::<Vec<_>>().join(", "))
        }
        Value::Table(table) if table.is_empty() => "{}".to_owned(),
        Value::Table(table) => {
            let entries =
                sorted(table).into_iter().map(|(key, node)| format!("{} = {}", quote_key(key), inline(node, string)));
            format!("{{ {} }}", entries.collect::<Vec<_>>().join(", "))
        }
    }
}

/// A file for containerd. Its tables keep their order, which in `hosts.toml` is that of the mirrors.
pub fn for_containerd(root: &Plain) -> String {
    // containerd 1.x cannot read a bracket in a header, and 2.x sees a mirror only in a header.
    let is_inline = |path: &str, key: &str, _: &Plain| key.contains('[') && path != "host";
    in_order(root, is_inline, |text| TomlStringBuilder::new(text).as_basic().to_toml_value())
}

/// A spec for people to edit. Mirrors and references stay on their lines, and PEM has its own.
pub fn spec(root: &Plain) -> String {
    let is_inline = |path: &str, _: &str, table: &Plain| {
        path == "mirrors" || (table.get("from").is_some() && table.entries().count() == 1)
    };
    in_order(root, is_inline, |text| TomlStringBuilder::new(text).as_default().to_toml_value())
}

/// `is_inline` is given the path of a table's parent, its key and the table.
fn in_order(root: &Plain, is_inline: fn(&str, &str, &Plain) -> bool, string: fn(&str) -> String) -> String {
    let mut out = String::new();
    let mut pending = vec![(String::new(), root)];
    while let Some((path, table)) = pending.pop() {
        let is_section = |(key, node): &(&str, &Plain)| node.table().is_some() && !is_inline(&path, key, node);
        let (sections, values): (Vec<_>, Vec<_>) = table.entries().partition(is_section);
        if !path.is_empty() && (sections.is_empty() || !values.is_empty()) {
            out.push_str(&format!("{}[{path}]\n", if out.is_empty() { "" } else { "\n" }));
        }
        out.extend(values.iter().map(|(key, node)| format!("{} = {}\n", quote_key(key), inline(node, string))));
        let dot = if path.is_empty() { "" } else { "." };
        pending.extend(sections.into_iter().rev().map(|(key, node)| (format!("{path}{dot}{}", quote_key(key)), node)));
    }
    out
}

/// Text with a double quote goes into single quotes if it can, since EKS cannot merge a `\"`.
/// Only such text may span lines.
fn string(text: &str) -> String {
    let builder = TomlStringBuilder::new(text);
    let literal = text.contains('"').then(|| builder.as_literal().or_else(|| builder.as_ml_literal()));
    literal.flatten().unwrap_or_else(|| builder.as_basic()).to_toml_value()
}
