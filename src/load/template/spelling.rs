//! What parsing loses of a variable: the spelling of a number, and a name that is set twice.

use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::document::{Node, Value};

/// Each number is an offset in the parsed text.
#[derive(Default)]
pub struct ParsingLosses {
    /// Kubernetes 1.30 is not Kubernetes 1.3, but as numbers they are the same.
    pub respelt_numbers: Vec<usize>,
    pub repeated_name: Option<usize>,
}

impl ParsingLosses {
    /// `json` must be valid, which also bounds its depth.
    pub fn of_json(json: &str) -> Self {
        let mut losses = Self::default();
        losses.add_json(json.trim_start(), json);
        losses
    }

    pub fn of_document<S>(root: &Node<S>) -> Self {
        let mut losses = Self::default();
        root.walk(&mut |node| {
            let printed = match node.value {
                Value::Float(number) => serde_json::Value::from(number).to_string(),
                // TOML has no bare text, so `0x1F` is meant as a number there.
                Value::Integer(number) if node.origin.is_in_yaml() => number.to_string(),
                _ => return,
            };
            if printed != node.origin.expose_spelling() {
                losses.respelt_numbers.extend(node.origin.offset());
            }
        });
        losses
    }

    /// `part` is a slice of `whole`.
    fn add_json(&mut self, part: &str, whole: &str) {
        let offset = |part: &str| part.as_ptr().addr() - whole.as_ptr().addr();
        match part.chars().next() {
            Some('{') => {
                let mut names = HashSet::new();
                let entries = serde_json::Deserializer::from_str(part).deserialize_map(Entries);
                for (name, value) in entries.unwrap_or_default() {
                    if !names.insert(name) {
                        self.repeated_name.get_or_insert(offset(value.get()));
                    }
                    self.add_json(value.get(), whole);
                }
            }
            Some('[') => {
                let items: Vec<&RawValue> = serde_json::from_str(part).unwrap_or_default();
                items.iter().for_each(|item| self.add_json(item.get(), whole));
            }
            _ => {
                let spelling = part.trim_end();
                if spelling.parse::<serde_json::Number>().is_ok_and(|number| number.to_string() != spelling) {
                    self.respelt_numbers.push(offset(part));
                }
            }
        }
    }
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
