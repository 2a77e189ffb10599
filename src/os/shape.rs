//! Checks the keys and the types of a document as the program that reads it does.

use crate::base::{choices, near_miss, pattern};
use crate::document::{Node, Value};
use crate::report::{Code, Findings};
use crate::secret::Text;
use crate::source::holes;

/// What a value must be like.
#[derive(Clone, Copy)]
pub enum Shape {
    Any,
    Text,
    Bool,
    Integer,
    /// A string that has a rule of its own.
    TextWith(fn(&Node, &mut Findings)),
    List(&'static Shape),
    /// A table whose keys the user picks.
    Map(&'static Shape),
    Fields(&'static [(&'static str, Shape)]),
    /// The same with further keys, divided by blanks, whose values are not checked.
    FieldsAnd(&'static [(&'static str, Shape)], &'static str),
    /// The configuration of the program that is named, which is passed on unread. It may have more keys than these.
    Foreign(&'static str, &'static [(Shape, &'static [&'static str])]),
}

impl Shape {
    /// The index of the first part of `path` that is certain to be no key, with the keys that may stand there.
    pub fn unknown_part(self, path: &[String]) -> Option<(usize, Vec<&'static str>)> {
        let (part, rest) = path.split_first()?;
        let inner = match self {
            Self::Map(value) => *value,
            Self::Fields(fields) => match fields.iter().find(|(name, _)| name == part) {
                Some((_, shape)) => *shape,
                None => return Some((0, fields.iter().map(|(name, _)| *name).collect())),
            },
            Self::Foreign(_, groups) => {
                let known = Vec::from_iter(groups.iter().flat_map(|(_, names)| names.iter().copied()));
                let is_misspelt = !known.contains(&part.as_str()) && near_miss(part, known.iter().copied()).is_some();
                return is_misspelt.then_some((0, known));
            }
            _ => return None,
        };
        inner.unknown_part(rest).map(|(index, known)| (index + 1, known))
    }
}

/// A program that reads a document.
#[derive(Clone, Copy)]
pub struct Decoder {
    pub name: &'static str,
    /// Completes the sentence "so NAME …", for a document that it refuses.
    pub failure: &'static str,
    pub refuses_unknown_keys: bool,
    /// Whether it takes a number or a boolean where a string belongs.
    pub takes_scalars_as_text: bool,
    pub ignores_case: bool,
}

impl Decoder {
    /// A program that ignores unknown keys, and takes nothing but a string for a string.
    pub const fn new(name: &'static str, failure: &'static str) -> Self {
        Self { name, failure, refuses_unknown_keys: false, takes_scalars_as_text: false, ignores_case: false }
    }

    pub fn check(&self, node: &Node, shape: Shape, findings: &mut Findings) {
        match (shape, &node.value) {
            (Shape::Any, _) | (_, Value::Null | Value::Text(Text::Faulty)) => {}
            _ if has_unknown_type(node) => {}
            (Shape::Text, Value::Text(_)) | (Shape::Bool, Value::Bool(_)) | (Shape::Integer, Value::Integer(_)) => {}
            (Shape::TextWith(check), Value::Text(_)) => check(node, findings),
            (Shape::Text | Shape::TextWith(_), _) if self.takes_scalars_as_text && node.scalar().is_some() => {}
            (Shape::List(item), Value::List(items)) => items.iter().for_each(|it| self.check(it, *item, findings)),
            (Shape::Map(value), Value::Table(_)) => {
                own_entries(node).for_each(|(_, it)| self.check(it, *value, findings))
            }
            (Shape::Fields(fields), Value::Table(_)) => self.check_fields(node, fields, "", findings),
            (Shape::FieldsAnd(fields, others), Value::Table(_)) => self.check_fields(node, fields, others, findings),
            (Shape::Foreign(name, groups), Value::Table(_)) => {
                let reader = Self::new(name, "fails and the node never joins");
                let known = || groups.iter().flat_map(|(shape, keys)| keys.iter().map(move |key| (*key, *shape)));
                for (key, inner) in own_entries(node) {
                    match (known().find(|(name, _)| *name == key), near_miss(key, known().map(|(name, _)| name))) {
                        (Some((_, shape)), _) => reader.check(inner, shape, findings),
                        (None, Some(meant)) => reader.report_unknown(node, key, inner, &[meant], findings),
                        (None, None) => {}
                    }
                }
            }
            _ => self.report_wrong_type(node, shape, findings),
        }
    }

    fn check_fields(&self, table: &Node, fields: &[(&str, Shape)], others: &str, findings: &mut Findings) {
        let known = || fields.iter().copied().chain(others.split_whitespace().map(|name| (name, Shape::Any)));
        for (key, inner) in own_entries(table) {
            match known().find(|(name, _)| *name == key || (self.ignores_case && name.eq_ignore_ascii_case(key))) {
                Some((_, shape)) => self.check(inner, shape, findings),
                None if holes::is_in(key) => {}
                None => {
                    let names: Vec<&str> = known().map(|(name, _)| name).collect();
                    self.report_unknown(table, key, inner, &names, findings);
                }
            }
        }
    }

    fn report_unknown(&self, table: &Node, key: &str, value: &Node, known: &[&str], findings: &mut Findings) {
        // A password becomes a key without a value if no blank follows its colon, or if it has a comma between braces.
        let may_be_secret = matches!(value.value, Value::Null) && (key.contains(':') || known.contains(&"password"));
        let is_a_name = pattern(r"^[\w./*-]+(:\d{1,5})?$").is_match(key) && !may_be_secret;
        let (origin, subject) = match is_a_name {
            true if holes::is_in(&value.origin.key().to_string()) => (value.origin.on_key(), format!("`{key}`")),
            true => (value.origin.on_key(), format!("`{}`", value.origin.key())),
            false => (table.origin.on_key(), "a key in this table".to_owned()),
        };
        let Self { name, failure, .. } = self;
        let finding = match self.refuses_unknown_keys {
            true => {
                findings.add(Code::UnknownSetting, &origin, format!("{name} does not know {subject}, so it {failure}"))
            }
            false => findings.add(Code::IgnoredKey, &origin, format!("{name} ignores {subject} without an error")),
        };
        let is_misspelt = near_miss(key, known.iter().copied()).is_some();
        // An outer key that is indented too far becomes the name of a registry.
        let is_indented = table.origin.key().to_string() == "mirrors.configs";
        finding.stops_output(is_misspelt).hint(match is_misspelt || known.len() <= 10 {
            _ if is_indented => "`configs` belongs at the top of the file, beside `mirrors`".to_owned(),
            true => choices(key, known),
            false => "check its spelling and its indentation".to_owned(),
        });
    }

    fn report_wrong_type(&self, node: &Node, shape: Shape, findings: &mut Findings) {
        let (expected, hint) = match shape {
            Shape::Text | Shape::TextWith(_) => ("a string", "write one value, in quotes"),
            Shape::Bool => ("a boolean", "write `true` or `false` without quotes"),
            Shape::Integer => ("an integer", "write it without quotes"),
            Shape::List(_) => ("a list", "write each value as an item"),
            _ => ("a table", "write its keys beneath it"),
        };
        let (Self { name, failure, .. }, key) = (self, node.origin.key());
        let subject = if key.is_empty() { "this".to_owned() } else { format!("`{key}`") };
        let message = format!("{subject} must be {expected}, not {}, so {name} {failure}", node.kind());
        findings.add(Code::WrongType, &node.origin, message).hint(hint);
    }
}

/// Without the directives of a patch, which never reach the program.
fn own_entries(table: &Node) -> impl Iterator<Item = (&str, &Node)> {
    table.entries().filter(|(key, _)| *key != "$patch")
}

/// Whether a template fills in the whole value, so that it may be of any type.
fn has_unknown_type(node: &Node) -> bool {
    node.expose().is_some_and(|text| holes::is_any_value(text) || (node.origin.is_in_yaml() && holes::is_in(text)))
}
