//! Reads a fleet file: clusters, groups of nodes, and the options that each of them sets.

use std::sync::LazyLock;

use super::spec::keys::{Key, KeyKind, key, names};
use super::tables::{self, TableReader};
use crate::base::{Keyword, choices, pattern};
use crate::document::Node;
use crate::model::{Encoding, Form, Os, Via};
use crate::report::{Code, Findings};
use crate::source::SourceFile;

pub const TABLES: [&str; 3] = ["fleet", "groups", "clusters"];

/// The keys of `[fleet]`, of a group and of a cluster. Each means what the flag of its name means.
pub const OPTIONS: &[Key] = &[
    key("spec", KeyKind::Name, "The spec or template of the nodes."),
    key("with", KeyKind::Names, "Layers on top of the spec. Those of all levels are used."),
    key("vars", KeyKind::Variables, "Template variables. Those of all levels are merged."),
    key("vars-files", KeyKind::Names, "Files of variables, beneath the `vars` of the same level."),
    key("os", KeyKind::Choice(Os::words), "The node's OS."),
    key("variant", KeyKind::Name, "The Bottlerocket variant, such as `aws-k8s-1.33`."),
    key("os-version", KeyKind::Name, "The release of the OS, such as `1.64.0`."),
    key("via", KeyKind::Choice(Via::words), "How the user data is delivered to the node."),
    key("as", KeyKind::Choice(Form::words), "Another of the OS's output forms."),
    key("name", KeyKind::Name, "The `metadata.name` of an EC2NodeClass; the group's name if left out."),
    key("encode", KeyKind::Choice(Encoding::words), "How the user data is encoded."),
    key("out-dir", KeyKind::Name, "The folder in which a member is written as CLUSTER/GROUP."),
    key("output", KeyKind::Name, "The file that a member is written to instead."),
    key("redact", KeyKind::Flag, "Read no secret, and write a placeholder for each."),
    key("region", KeyKind::Name, "The AWS region, for sources that name none."),
    key("profile", KeyKind::Name, "The AWS profile."),
    key("role-arn", KeyKind::Name, "An AWS role to assume first."),
    key("timeout", KeyKind::Seconds, "The time limit for reading all secrets. The longest of all members counts."),
    key("strict", KeyKind::Flag, "Fail on warnings too."),
    key("complete", KeyKind::Flag, "Require the settings that a node needs to join."),
    key("allow", KeyKind::Names, "Findings to accept. Those of all levels are used."),
    key("policy", KeyKind::Names, "Policies that the nodes must meet. Those of all levels are used."),
];

pub static CLUSTER: LazyLock<Vec<Key>> = LazyLock::new(|| {
    OPTIONS
        .iter()
        .copied()
        .chain([key("groups", KeyKind::Names, "The groups of this cluster; all if left out.")])
        .collect()
});

/// Whether `text` has a `[fleet]` table.
pub fn is_fleet(text: &str) -> bool {
    text.contains("fleet") && {
        let before_headers = pattern(r"(?m)^\s*\[").find(text).map_or(text, |header| &text[..header.start()]);
        pattern(r"(?m)^\s*\[\s*fleet\s*[\].]").is_match(text)
            || pattern(r"(?m)^\s*fleet\s*[.=]").is_match(before_headers)
    }
}

/// Returns the file with only the keys and the types that a fleet may have, unless it is not TOML.
pub fn read(file: SourceFile, findings: &mut Findings) -> Option<Node<String>> {
    let mut root = tables::parse(file.showing_only(names(&CLUSTER)), findings)?;
    let mut reader = TableReader { subject: "a fleet", code: Code::InvalidFleet, findings };
    root.table_mut()?.retain(|name, node| match name.as_str() {
        "fleet" => reader.table(node, OPTIONS, hint_for_unknown_key),
        "groups" => named(&mut reader, node, OPTIONS),
        "clusters" => named(&mut reader, node, &CLUSTER),
        other if names(OPTIONS).contains(&other) => reader.unknown(node, "move it beneath `[fleet]`"),
        other => reader.unknown(node, &choices(other, &TABLES)),
    });
    let groups: Vec<&str> = root.entries_at("groups").map(|(name, _)| name).collect();
    for listed in root.entries_at("clusters").flat_map(|(_, cluster)| cluster.items_at("groups")) {
        if let Some(name) = listed.text().filter(|name| !groups.is_empty() && !groups.contains(&name.as_str())) {
            let message = format!("there is no group `{name}`");
            findings.add(Code::InvalidFleet, &listed.origin, message).hint(choices(name, &groups));
        }
    }
    for table in ["groups", "clusters"].into_iter().filter(|table| root.entries_at(table).next().is_none()) {
        if !findings.has_blocking_errors() {
            let origin = root.get("fleet").map_or(root.origin.clone(), |fleet| fleet.origin.on_key());
            let hint = format!("add a table `[{table}.NAME]`; the members are clusters times groups");
            findings.add(Code::InvalidFleet, &origin, format!("this fleet has no {table}")).hint(hint);
        }
    }
    Some(root)
}

/// Checks the groups or the clusters, and returns whether they are kept.
fn named(reader: &mut TableReader<'_>, node: &mut Node<String>, keys: &[Key]) -> bool {
    let Some(table) = node.table_mut() else { return reader.wrong_type(node, "a table") };
    table.retain(|name, inner| {
        let is_valid = name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        if !is_valid {
            let hint =
                "it becomes the name of a file, so use letters, digits and `._-`, and start with a letter or digit";
            reader.report(&inner.origin.on_key(), "this name cannot be used").hint(hint);
        }
        is_valid && reader.table(inner, keys, hint_for_unknown_key)
    });
    true
}

fn hint_for_unknown_key(name: &str, value: &Node<String>) -> String {
    match name {
        "groups" => "only a cluster lists its groups",
        _ if value.table().is_some() => "a name with dots needs quotes; settings belong in a spec",
        _ => "a template's variable goes under `vars`; the other keys are the names of flags",
    }
    .to_owned()
}
