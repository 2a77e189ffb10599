//! Bottlerocket's settings model, as a tree built from the table of settings.

pub mod command_words;
pub mod lists;
pub mod rules;
mod setting;
mod table;

use std::sync::LazyLock;

pub use self::setting::{Setting, Shape};
use self::table::{ALIASES, LENIENT_TABLES};
pub use self::table::{KEYS, SETTINGS};

/// A setting, or a table or list of tables with settings beneath it.
#[derive(Default)]
pub struct Entry {
    pub setting: Option<&'static Setting>,
    pub fields: Vec<(&'static str, Entry)>,
    /// If the user picks this table's keys: the rule for a key, and the entry under each.
    pub any: Option<(Shape, Box<Entry>)>,
    /// If this is a list of tables, the entry for each item.
    pub item: Option<Box<Entry>>,
    /// Second names, each with the field that it means.
    pub aliases: Vec<(&'static str, &'static str)>,
    pub ignores_unknown_keys: bool,
    /// Every setting at or beneath this entry.
    pub beneath: Vec<&'static Setting>,
}

/// The entry for `settings`.
pub fn root() -> &'static Entry {
    static ROOT: LazyLock<Entry> = LazyLock::new(|| {
        let mut root = Entry::default();
        for setting in SETTINGS {
            root.make(setting.key, Some(setting)).setting = Some(setting);
        }
        for (table, alias, field) in ALIASES {
            root.make(table, None).aliases.push((alias, field));
        }
        for table in LENIENT_TABLES {
            root.make(table, None).ignores_unknown_keys = true;
        }
        root
    });
    &ROOT
}

impl Entry {
    /// The field that `key` names, by either of its names.
    pub fn field(&self, key: &str) -> Option<&Entry> {
        let alias = self.aliases.iter().find(|(alias, _)| *alias == key);
        let key = alias.map_or(key, |(_, field)| field);
        self.fields.iter().find(|(name, _)| *name == key).map(|(_, entry)| entry)
    }

    pub fn child(&self, key: &str) -> Option<&Entry> {
        self.field(key).or(self.any.as_ref().map(|(_, entry)| &**entry))
    }

    pub fn takes_table(&self) -> bool {
        !self.fields.is_empty() || self.any.is_some()
    }

    fn make(&mut self, path: &'static str, setting: Option<&'static Setting>) -> &mut Entry {
        path.split('.').fold(self, |entry, part| {
            let mut entry = entry.make_child(part.trim_end_matches("[]"));
            if part.ends_with("[]") {
                entry.beneath.extend(setting);
                entry = entry.item.get_or_insert_default();
            }
            entry.beneath.extend(setting);
            entry
        })
    }

    fn make_child(&mut self, part: &'static str) -> &mut Entry {
        if let Some((_, keys)) = KEYS.iter().find(|(placeholder, _)| part.starts_with('<') && *placeholder == part) {
            return &mut self.any.get_or_insert_with(|| (*keys, Box::default())).1;
        }
        let index = self.fields.iter().rposition(|(name, _)| *name == part).unwrap_or_else(|| {
            self.fields.push((part, Entry::default()));
            self.fields.len() - 1
        });
        &mut self.fields[index].1
    }
}

/// The one place where the model has a key of this name.
pub fn home_of(key: &str) -> Option<String> {
    let mut homes: Vec<String> = SETTINGS
        .iter()
        .filter_map(|setting| {
            let parts: Vec<&str> = setting.key.split('.').collect();
            let depth = parts.iter().position(|part| part.trim_end_matches("[]") == key)?;
            Some(format!("settings.{}", parts[..=depth].join(".").trim_end_matches("[]")))
        })
        .collect();
    homes.dedup();
    (homes.len() == 1).then(|| homes.remove(0))
}
