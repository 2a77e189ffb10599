//! Recognises `{ from = … }` and `{ value = … }`.

use std::path::Path;

use super::keys::{REFERENCE, names};
use crate::base::choices;
use crate::document::{Node, Value};
use crate::model::settings::Entry;
use crate::model::source::Source;
use crate::model::{Expr, ValueOptions};
use crate::report::{Code, Findings};
use crate::source::Origin;

pub struct References<'a> {
    /// Where relative paths start.
    pub folder: &'a Path,
    pub findings: &'a mut Findings,
}

impl References<'_> {
    /// Replaces `node` if it is a reference. Only for places where a string is expected.
    pub fn replace(&mut self, node: &mut Node<Expr>) {
        if node.get("from").is_some() || node.get("value").is_some() {
            node.value = Value::Text(self.read(node).unwrap_or(Expr::Faulty));
        }
    }

    /// The model says where a table is expected, since a label may well be named `from`.
    pub fn replace_in_settings(&mut self, node: &mut Node<Expr>, entry: Option<&Entry>) {
        match entry {
            Some(entry) if entry.setting.is_some() => self.replace(node),
            None if has_only_our_keys(node) => self.replace(node),
            _ => {}
        }
        match &mut node.value {
            Value::Table(table) => {
                for (key, inner) in table {
                    self.replace_in_settings(inner, entry.and_then(|entry| entry.child(key)));
                }
            }
            Value::List(items) => {
                let entry = entry.map(|entry| entry.item.as_deref().unwrap_or(entry));
                items.iter_mut().for_each(|item| self.replace_in_settings(item, entry));
            }
            _ => {}
        }
    }

    pub fn source(&mut self, text: &str, origin: &Origin) -> Option<Source> {
        let hint = "a source is a path, `env://NAME` or a store such as `secretsmanager://NAME`; to give the content \
            itself, write `{ value = … }`";
        Source::parse(text, self.folder)
            .map_err(|reason| {
                self.findings.add(Code::InvalidSource, origin, reason).hint(hint);
            })
            .ok()
    }

    fn read(&mut self, node: &Node<Expr>) -> Option<Expr> {
        let options = self.options(node);
        match (node.get("from"), node.get("value")) {
            (Some(from), None) => {
                let text =
                    from.literal().or_else(|| self.fault(from, "`from` must be a string that names a source"))?;
                Some(Expr::From(self.source(text, &from.origin)?, options?))
            }
            (None, Some(value)) if value.text().is_some() || value.table().is_some() || value.list().is_some() => {
                let mut content = value.clone();
                self.replace_in_json(&mut content);
                Some(Expr::Value(Box::new(content), options?))
            }
            (None, Some(value)) => self.fault(value, "`value` must be a string, or a table or list to write as JSON"),
            _ => self.fault(node, "`from` and `value` cannot both be given"),
        }
    }

    fn options(&mut self, node: &Node<Expr>) -> Option<ValueOptions> {
        let mut options = Some(ValueOptions { base64: node.get("encode").is_some(), secret: node.flag("secret") });
        for (key, option) in node.entries() {
            match key {
                "encode" if option.literal() != Some("base64") => {
                    options = self.fault(option, "the only encoding is `base64`")
                }
                "secret" if node.flag(key).is_none() => {
                    options = self.fault(option, "`secret` must be `true` or `false`")
                }
                "from" | "value" | "encode" | "secret" => {}
                _ => {
                    let message = format!("`{key}` cannot stand beside `from` or `value`");
                    let hint = choices(key, &names(REFERENCE));
                    self.findings.add(Code::UnknownKey, &option.origin.on_key(), message).hint(hint);
                    options = None;
                }
            }
        }
        options
    }

    /// In JSON, `{ value = "x" }` alone is data.
    pub fn replace_in_json(&mut self, node: &mut Node<Expr>) {
        if has_only_our_keys(node) && (node.get("from").is_some() || node.entries().count() > 1) {
            self.replace(node);
        }
        node.children_mut().for_each(|inner| self.replace_in_json(inner));
    }

    fn fault<T>(&mut self, node: &Node<Expr>, message: &str) -> Option<T> {
        self.findings.add(Code::InvalidSpec, &node.origin, message);
        None
    }
}

fn has_only_our_keys(node: &Node<Expr>) -> bool {
    node.entries().all(|(key, _)| REFERENCE.iter().any(|ours| ours.name == key))
}
