//! Checks the keys and the types of a table in a fleet file, a configuration file or a policy.

use std::sync::Arc;

use super::spec::keys::{Key, KeyKind, names};
use crate::base::limits::DEADLINE_SECONDS;
use crate::base::near_miss;
use crate::document::toml::read::{self, Literal};
use crate::document::{Node, Value};
use crate::report::{Code, Finding, Findings};
use crate::source::{Origin, SourceFile};

/// Returns the tables of `file`, unless it is not TOML.
pub fn parse(file: SourceFile, findings: &mut Findings) -> Option<Node<String>> {
    let file = Arc::new(file);
    let parsed = read::parse(&file, file.text(), &Literal(str::to_owned), findings);
    parsed.parsed_completely.then_some(parsed.root)
}

/// Each method that checks a value returns whether that is kept.
pub struct TableReader<'a> {
    /// What the file is, such as "a fleet".
    pub subject: &'static str,
    pub code: Code,
    pub findings: &'a mut Findings,
}

impl TableReader<'_> {
    /// Drops each entry that is not one of `keys`, or has another type. `hint` is for a key that is near none of them.
    pub fn table(
        &mut self,
        node: &mut Node<String>,
        keys: &[Key],
        hint: impl Fn(&str, &Node<String>) -> String,
    ) -> bool {
        let Some(table) = node.table_mut() else { return self.wrong_type(node, "a table") };
        table.retain(|name, value| match (keys.iter().find(|key| key.name == name), near_miss(name, names(keys))) {
            (Some(key), _) => self.value(value, key.kind),
            (None, Some(meant)) => self.unknown(value, &format!("did you mean `{meant}`?")),
            (None, None) => self.unknown(value, &hint(name, value)),
        });
        true
    }

    /// Checks a list that is written with `[[double brackets]]`.
    pub fn list_of_tables(&mut self, node: &Node<String>) -> bool {
        node.list().is_some_and(|items| items.iter().all(|item| item.table().is_some()))
            || self.wrong_type(node, &format!("a list of tables, each opened with `[[{}]]`", node.origin.key()))
    }

    fn value(&mut self, node: &Node<String>, kind: KeyKind) -> bool {
        match (kind, &node.value) {
            (KeyKind::Flag, Value::Bool(_)) | (KeyKind::Variables | KeyKind::AnyTable, Value::Table(_)) => true,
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
            (KeyKind::AnyTable, _) => self.wrong_type(node, "a table"),
            (KeyKind::Names, Value::Table(_)) => self.wrong_type(node, "a list of names, and not a table"),
            (KeyKind::Names, _) => node.items().iter().all(|item| self.value(item, KeyKind::Name)),
            (_, Value::Text(_)) => true,
            _ => self.wrong_type(node, "a string"),
        }
    }

    pub fn unknown(&mut self, node: &Node<String>, hint: &str) -> bool {
        let message = format!("{} has no key `{}`", self.subject, node.origin.key());
        self.report(&node.origin.on_key(), message).hint(hint);
        false
    }

    pub fn wrong_type(&mut self, node: &Node<String>, expected: &str) -> bool {
        self.report(&node.origin, format!("`{}` must be {expected}", node.origin.key()));
        false
    }

    pub fn report(&mut self, origin: &Origin, message: impl AsRef<str>) -> &mut Finding {
        self.findings.add(self.code, origin, message)
    }
}
