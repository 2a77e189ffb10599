//! Stand-ins for what a template prints.
//!
//! A marker is an 18-digit number. Digits are legal in every kind of TOML string, in a bare key
//! and as a value, so the text parses the same way wherever the template put one.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use super::numbers::NumberUse;

const PREFIX_DIGITS: usize = 11;
const INDEX_DIGITS: usize = 7;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Marked {
    /// The text that follows is the template's own, from this offset.
    Literal(usize),
    /// The text that follows was printed by this tag.
    Tag(Range<usize>),
    /// A string, which may hold markers of secrets.
    Text(String),
    /// A float, or the result of `| toml`.
    Data(serde_json::Value),
    /// A number among the variables, and how it was typed.
    Number(serde_json::Number, String),
    /// The source that `secret(from=…)` names.
    Secret(String),
}

pub enum Part<'a> {
    Text(&'a str),
    Marker(&'a Marked, &'a str),
}

#[derive(Clone, Default)]
pub struct Markers {
    prefix: String,
    marked: Vec<Marked>,
    indexes: HashMap<Marked, usize>,
    /// The size of what each stands for, by its digits.
    weights: HashMap<String, usize>,
}

impl Markers {
    /// The prefix is random, so no input can imitate it; it never reaches the output. Its only
    /// 9 is its first digit, so digits before a marker cannot shift where it is found.
    pub fn new() -> Self {
        let mut random = RandomState::new().hash_one(0);
        let digits = std::iter::repeat_with(|| {
            random /= 9;
            char::from(b'0' + (random % 9) as u8)
        });
        Self { prefix: std::iter::once('9').chain(digits).take(PREFIX_DIGITS).collect(), ..Self::default() }
    }

    /// Equal values share a marker, so that they are equal as keys too.
    pub fn add(&mut self, marked: Marked) -> String {
        let index = *self.indexes.entry(marked).or_insert_with_key(|marked| {
            self.marked.push(marked.clone());
            self.marked.len() - 1
        });
        format!("{}{index:0INDEX_DIGITS$}", self.prefix)
    }

    pub fn add_weighing(&mut self, marked: Marked, weight: usize) -> String {
        let marker = self.add(marked);
        self.weights.insert(marker.clone(), weight);
        marker
    }

    /// The size that `text` has once it is filled.
    pub fn weight(&self, text: &str) -> usize {
        let of_marker = |part: Part<'_>| match part {
            Part::Marker(_, digits) => self.weights.get(digits).copied(),
            Part::Text(_) => None,
        };
        self.split(text).into_iter().filter_map(of_marker).fold(text.len(), usize::saturating_add)
    }

    pub fn split<'a>(&'a self, mut text: &'a str) -> Vec<Part<'a>> {
        let mut parts = Vec::new();
        while let Some(start) = text.find(&self.prefix) {
            let marker = text.get(start..start + PREFIX_DIGITS + INDEX_DIGITS);
            let marked = marker.and_then(|marker| self.marked.get(marker[PREFIX_DIGITS..].parse::<usize>().ok()?));
            let Some((marker, marked)) = marker.zip(marked) else { break };
            parts.extend((start > 0).then(|| Part::Text(&text[..start])));
            parts.push(Part::Marker(marked, marker));
            text = &text[start + marker.len()..];
        }
        parts.extend((!text.is_empty()).then_some(Part::Text(text)));
        parts
    }

    /// What `text` says, with only the markers of secrets left in it.
    /// `None` if it holds a list or a table, which have no spelling inside a string.
    pub fn fill(&self, text: &str) -> Option<String> {
        let mut filled = String::with_capacity(text.len());
        for part in self.split(text) {
            match part {
                Part::Text(text) | Part::Marker(Marked::Secret(_), text) => filled.push_str(text),
                Part::Marker(Marked::Text(text) | Marked::Number(_, text), _) => filled.push_str(text),
                Part::Marker(Marked::Data(serde_json::Value::String(text)), _) => filled.push_str(&self.fill(text)?),
                Part::Marker(Marked::Data(data), _) if data.is_array() || data.is_object() => {
                    return None;
                }
                Part::Marker(Marked::Data(scalar), _) => filled.push_str(&scalar.to_string()),
                Part::Marker(Marked::Literal(_) | Marked::Tag(_), _) => {}
            }
        }
        Some(filled)
    }

    /// Whether `text` is the result of `| toml` and nothing else.
    pub fn is_data(&self, text: &str) -> bool {
        matches!(self.split(text)[..], [Part::Marker(Marked::Data(_), _)])
    }

    /// The value and the spelling of the number that `text` stands for.
    pub fn number(&self, text: &str) -> Option<(serde_json::Number, String)> {
        match self.split(text)[..] {
            [Part::Marker(Marked::Number(value, spelling), _)] => Some((value.clone(), spelling.clone())),
            _ => None,
        }
    }

    /// Replaces each marker of a number in `json` by its spelling or its value. Returns whether there was any.
    pub fn replace_numbers(&self, json: &mut serde_json::Value, needed: NumberUse) -> bool {
        let inner: Vec<_> = match json {
            serde_json::Value::Array(items) => items.iter_mut().collect(),
            serde_json::Value::Object(entries) => entries.values_mut().collect(),
            _ => {
                let Some((value, spelling)) = json.as_str().and_then(|text| self.number(text)) else { return false };
                *json = if needed == NumberUse::Spelling { spelling.into() } else { value.into() };
                return true;
            }
        };
        inner.into_iter().filter_map(|it| self.replace_numbers(it, needed).then_some(())).count() > 0
    }

    pub fn holds(&self, text: &str, wanted: fn(&Marked) -> bool) -> bool {
        self.split(text).iter().any(|part| matches!(part, Part::Marker(marked, _) if wanted(marked)))
    }
}
