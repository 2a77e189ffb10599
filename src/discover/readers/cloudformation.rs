//! Reads the intrinsic functions of CloudFormation, in their long and their short form.

use crate::discover::context::TEXT_FUNCTIONS;
use crate::document::{Node, yaml};
use crate::source::{Extract, Origin, SourceFile, holes};

/// The functions that `node` calls, by their long names, each with its argument. A tag may stand before a long form.
fn calls(node: &Node) -> impl Iterator<Item = (String, &Node)> {
    let short = yaml::read::tag(node).and_then(|tag| tag.strip_prefix('!')).filter(|name| !name.starts_with('!'));
    let short = short.map(|name| (if name == "Ref" { name.to_owned() } else { format!("Fn::{name}") }, node));
    let long = node.entries().filter(|(key, _)| *key == "Ref" || key.starts_with("Fn::"));
    short.into_iter().chain(long.map(|(name, argument)| (name.to_owned(), argument)))
}

/// Whether `node` takes its value from elsewhere, as `Ref` and `FindInMap` do.
pub fn is_computed(node: &Node) -> bool {
    calls(node).any(|(name, _)| !TEXT_FUNCTIONS.contains(&name.as_str()))
}

/// Whether `node` leaves its property unset.
pub fn is_no_value(node: &Node) -> bool {
    calls(node).any(|(name, argument)| name == "Ref" && argument.expose() == Some("AWS::NoValue"))
}

/// The name of the condition, if `node` calls `If`.
pub fn condition(node: &Node) -> Option<&Node> {
    calls(node).find(|(name, _)| name == "Fn::If").and_then(|(_, arguments)| arguments.list()?.first())
}

/// Whether `node` is the list of the arguments of `Join`.
pub fn is_join(node: &Node) -> bool {
    node.list().is_some()
        && (node.origin.key().names().last() == Some(&"Fn::Join") && node.origin.key().split_name().is_some()
            || yaml::read::tag(node) == Some("!Join"))
}

pub fn join(separator: &str, items: &[Node], key: &Origin) -> SourceFile {
    let mut text = Extract::at(key);
    for item in items {
        let literal = item.get("Fn::Sub").unwrap_or(item);
        if literal.text().is_some() && yaml::read::tag(literal).is_none_or(|tag| tag == "!Sub") {
            let part = yaml::scalar::extract(literal);
            text.copy(&part, 0..part.text().len());
        } else if let Some(start) = item.origin.offset() {
            let (file, end) = (item.origin.file(), start + item.origin.expose_spelling().len());
            text.replace(file, start..end, &holes::marker(file.host_offset(start)));
        }
        text.insert(separator);
    }
    text.finish()
}
