//! Reads a fleet file: clusters, groups of nodes, and the options that each of them sets.

use std::sync::{Arc, LazyLock};

use super::spec::keys::{Key, KeyKind, key, names};
use crate::base::limits::DEADLINE_SECONDS;
use crate::base::{Keyword, choices, near_miss, pattern};
use crate::document::toml::read::{Literal, parse};
use crate::document::{Node, Value};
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
    let file = Arc::new(file.showing_only(names(&CLUSTER)));
    let parsed = parse(&file, file.text(), &Literal(str::to_owned), findings);
    let mut root = parsed.parsed_completely.then_some(parsed.root)?;
    let mut reader = FleetReader { findings };
    root.table_mut()?.retain(|name, node| match name.as_str() {
        "fleet" => reader.options(node, OPTIONS),
        "groups" => reader.named(node, OPTIONS),
        "clusters" => reader.named(node, &CLUSTER),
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

/// Each method returns whether the value is kept.
struct FleetReader<'a> {
    findings: &'a mut Findings,
}

impl FleetReader<'_> {
    fn named(&mut self, node: &mut Node<String>, keys: &[Key]) -> bool {
        let Some(table) = node.table_mut() else { return self.wrong_type(node, "a table") };
        table.retain(|name, inner| {
            let is_valid = name.starts_with(|c: char| c.is_ascii_alphanumeric())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
            if !is_valid {
                let hint =
                    "it becomes the name of a file, so use letters, digits and `._-`, and start with a letter or digit";
                self.findings.add(Code::InvalidFleet, &inner.origin.on_key(), "this name cannot be used").hint(hint);
            }
            is_valid && self.options(inner, keys)
        });
        true
    }

    fn options(&mut self, node: &mut Node<String>, keys: &[Key]) -> bool {
        let Some(table) = node.table_mut() else { return self.wrong_type(node, "a table") };
        table.retain(|name, value| match (keys.iter().find(|key| key.name == name), near_miss(name, names(keys))) {
            (Some(key), _) => self.value(value, key.kind),
            (None, Some(meant)) => self.unknown(value, &format!("did you mean `{meant}`?")),
            (None, None) if name == "groups" => self.unknown(value, "only a cluster lists its groups"),
            (None, None) if value.table().is_some() => {
                self.unknown(value, "a name with dots needs quotes; settings belong in a spec")
            }
            (None, None) => {
                self.unknown(value, "a template's variable goes under `vars`; the other keys are the names of flags")
            }
        });
        true
    }

    fn value(&mut self, node: &Node<String>, kind: KeyKind) -> bool {
        match (kind, &node.value) {
            (KeyKind::Flag, Value::Bool(_)) | (KeyKind::Variables, Value::Table(_)) => true,
            (KeyKind::Flag, _) => self.wrong_type(node, "`true` or `false`"),
            (KeyKind::Seconds, Value::Integer(it))
                if u64::try_from(*it).is_ok_and(|it| DEADLINE_SECONDS.contains(&it)) =>
            {
                true
            }
            (KeyKind::Seconds, _) => {
                self.wrong_type(node, &format!("{} to {} seconds", DEADLINE_SECONDS.start(), DEADLINE_SECONDS.end()))
            }
            (KeyKind::Variables, _) => self.wrong_type(node, "a table; files of variables go into `vars-files`"),
            (KeyKind::Names, Value::Table(_)) => self.wrong_type(node, "a list of names, and not a table"),
            (KeyKind::Names, _) => node.items().iter().all(|item| self.value(item, KeyKind::Name)),
            (_, Value::Text(_)) => true,
            _ => self.wrong_type(node, "a string"),
        }
    }

    fn unknown(&mut self, node: &Node<String>, hint: &str) -> bool {
        let message = format!("a fleet has no key `{}`", node.origin.key());
        self.findings.add(Code::InvalidFleet, &node.origin.on_key(), message).hint(hint);
        false
    }

    fn wrong_type(&mut self, node: &Node<String>, expected: &str) -> bool {
        self.findings.add(Code::InvalidFleet, &node.origin, format!("`{}` must be {expected}", node.origin.key()));
        false
    }
}
