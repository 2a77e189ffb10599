//! Host names that came from a secret source. Messages name hosts freely, so these are masked afterwards.

use indexmap::IndexSet;
use serde_json::Value;

#[derive(Clone, Default)]
pub struct Concealed(IndexSet<String>);

impl Concealed {
    pub fn add(&mut self, name: &str) {
        if !name.is_empty() {
            self.0.insert(name.to_owned());
        }
    }

    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// `text` with each name masked where it stands as a whole.
    pub fn mask(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, name| mask_name(&text, name))
    }

    /// Masks the strings in `json`, and leaves its keys.
    pub fn mask_json(&self, json: &mut Value) {
        match json {
            Value::String(text) => *text = self.mask(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Value::Object(entries) => entries.values_mut().for_each(|entry| self.mask_json(entry)),
            _ => {}
        }
    }
}

fn mask_name(text: &str, name: &str) -> String {
    let is_in_label = |c: char| c.is_ascii_alphanumeric() || c == '-';
    // A name such as `up` or `mirror` is also a word, and is a host only in quotes or in a URL.
    let is_word = name.chars().all(|c| c.is_ascii_alphabetic());
    let (mut masked, mut copied) = (String::new(), 0);
    for (at, _) in text.match_indices(name) {
        let (before, after) = (&text[..at], &text[at + name.len()..]);
        let is_part = (name.starts_with(is_in_label) && before.ends_with(is_in_label))
            || (name.ends_with(is_in_label) && after.starts_with(is_in_label));
        let is_prose = is_word
            && text != name
            && !before.ends_with(['/', '`', '"', '=', '@'])
            && !after.starts_with(['/', '`', '"'])
            && !after.strip_prefix(':').is_some_and(|port| port.starts_with(|c: char| c.is_ascii_digit()));
        if !is_part && !is_prose {
            masked.extend([&text[copied..at], "***"]);
            copied = at + name.len();
        }
    }
    masked + &text[copied..]
}
