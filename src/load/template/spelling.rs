//! What parsing loses of a variable: the spelling of a number, and a name that is set twice.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::document::{Node, Value};

/// How each number was typed that would be printed otherwise, by its JSON Pointer among the variables.
/// Kubernetes 1.30 is not Kubernetes 1.3, but as numbers they are the same.
pub type Spellings = BTreeMap<String, String>;

#[derive(Default)]
pub struct ParsingLosses {
    pub spellings: Spellings,
    /// The offset in the parsed text of a name that is set for the second time.
    pub repeated_name: Option<usize>,
}

impl ParsingLosses {
    /// `json` must be valid, which also bounds its depth. `pointer` leads to it among the variables.
    pub fn of_json(json: &str, pointer: &str) -> Self {
        let mut losses = Self::default();
        losses.add_json(json.trim_start(), json, pointer);
        losses
    }

    pub fn of_document<S>(root: &Node<S>) -> Self {
        let mut losses = Self::default();
        losses.add_node(root, "");
        losses
    }

    fn add_node<S>(&mut self, node: &Node<S>, pointer: &str) {
        let printed = match &node.value {
            Value::Table(table) => {
                return table.iter().for_each(|(name, it)| self.add_node(it, &beneath(pointer, name)));
            }
            Value::List(items) => {
                return items
                    .iter()
                    .enumerate()
                    .for_each(|(index, it)| self.add_node(it, &format!("{pointer}/{index}")));
            }
            Value::Float(number) => serde_json::Value::from(*number).to_string(),
            // TOML has no bare text, so `0x1F` is meant as a number there.
            Value::Integer(number) if node.origin.is_in_yaml() => number.to_string(),
            _ => return,
        };
        if printed != node.origin.expose_spelling() {
            self.spellings.insert(pointer.to_owned(), node.origin.expose_spelling().to_owned());
        }
    }

    /// `part` is a slice of `whole`.
    fn add_json(&mut self, part: &str, whole: &str, pointer: &str) {
        match part.chars().next() {
            Some('{') => {
                let mut names = HashSet::new();
                let entries = serde_json::Deserializer::from_str(part).deserialize_map(Entries);
                for (name, value) in entries.unwrap_or_default() {
                    self.add_json(value.get(), whole, &beneath(pointer, &name));
                    if !names.insert(name) {
                        self.repeated_name.get_or_insert(value.get().as_ptr().addr() - whole.as_ptr().addr());
                    }
                }
            }
            Some('[') => {
                let items: Vec<&RawValue> = serde_json::from_str(part).unwrap_or_default();
                for (index, item) in items.iter().enumerate() {
                    self.add_json(item.get(), whole, &format!("{pointer}/{index}"));
                }
            }
            _ => {
                let spelling = part.trim_end();
                if spelling.parse::<serde_json::Number>().is_ok_and(|number| number.to_string() != spelling) {
                    self.spellings.insert(pointer.to_owned(), spelling.to_owned());
                }
            }
        }
    }
}

fn beneath(pointer: &str, name: &str) -> String {
    format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"))
}

/// Reads every entry of an object, where a map would keep only the last of a name.
struct Entries;

impl<'de> Visitor<'de> for Entries {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect()
    }
}
