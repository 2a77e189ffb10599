//! The table of a spec that holds an OS's own content, such as `[cloud-init]`.

use std::sync::Arc;

use super::cloud_init::HEADER;
use crate::document::parse::{Literal, parse};
use crate::document::{Node, Value, parse_yaml};
use crate::expr::Expr;
use crate::fetch::{Resolver, Slot};
use crate::origin::{Origin, SourceFile};
use crate::report::{Code, Findings};
use crate::secret::{Text, assigns_a_secret, holds_private_key, names_a_secret};
use crate::spec::keys::inner_documents;
use crate::suggest::choices;

/// Keys that hold a whole file, final newline included.
const FILE_KEYS: [&str; 5] = ["from", "content", "contents", "inline", "config"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Toml,
    Yaml,
    CloudConfig,
}

#[derive(Clone)]
pub struct Own {
    /// The texts that `from` names, each with the name of its source.
    pub files: Vec<(Option<String>, Node)>,
    pub table: Node,
    /// The document of another kind that this table may hold.
    inner: Option<Box<Own>>,
}

impl Own {
    pub fn none(origin: &Origin) -> Self {
        Self { files: Vec::new(), table: Node::new_table([], origin), inner: None }
    }

    pub fn read(node: Option<&Node<Expr>>, spec: &Origin, resolver: &mut Resolver<'_>) -> Self {
        let Some(node) = node.filter(|node| node.table().is_some()) else { return Self::none(spec) };
        let mut own = Self::none(&node.origin);
        for (key, entry) in node.entries() {
            if inner_documents(node.origin.key()).contains(&key) {
                own.inner = Some(Box::new(Self::read(Some(entry), spec, resolver)));
            } else if key == "from" {
                let name = |item: &Node<Expr>| item.sources().first().map(ToString::to_string);
                own.files = entry.items().iter().map(|item| (name(item), resolve(item, key, resolver))).collect();
            } else {
                own.table.set(key, resolve(entry, key, resolver));
            }
        }
        own
    }

    pub fn take_inner(&mut self) -> Self {
        self.inner.take().map_or_else(|| Self::none(&self.table.origin), |inner| *inner)
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && !self.table.has_entries()
    }

    pub fn first_secret(&self) -> Option<&Origin> {
        let nodes = self.files.iter().map(|(_, file)| file).chain([&self.table]);
        nodes.filter_map(Node::first_secret).next().or_else(|| self.inner.as_ref()?.first_secret())
    }

    /// The documents in the files, and then the table.
    pub fn documents(self, syntax: Syntax, findings: &mut Findings) -> Vec<Node> {
        let in_files = self.files.into_iter().flat_map(|(name, file)| parsed(name, &file, syntax, findings));
        in_files.chain([self.table]).collect()
    }

    /// All of those as one.
    pub fn document(self, syntax: Syntax, findings: &mut Findings) -> Node {
        let mut whole = Node::new_table([], &self.table.origin);
        self.documents(syntax, findings).into_iter().for_each(|document| whole.combine(document, findings));
        whole
    }
}

/// Reports top-level keys that `reader` does not have.
pub fn check_keys(document: &Node, known: &[&str], reader: &str, findings: &mut Findings) {
    for (key, node) in document.entries().filter(|(key, _)| !known.contains(key)) {
        findings
            .add(Code::UnknownSetting, &node.origin.on_key(), format!("{reader} has no key `{key}` here"))
            .hint(choices(key, known));
    }
}

fn resolve(node: &Node<Expr>, key: &str, resolver: &mut Resolver<'_>) -> Node {
    let value = match &node.value {
        Value::Table(table) => {
            Value::Table(table.iter().map(|(key, inner)| (key.clone(), resolve(inner, key, resolver))).collect())
        }
        Value::List(items) => Value::List(items.iter().map(|item| resolve(item, key, resolver)).collect()),
        Value::Text(expr) if expr.is_declared_public() => Value::Text(resolver.text(expr, &node.origin, slot(key))),
        Value::Text(expr) if names_a_secret(key) => Value::Text(resolver.text(expr, &node.origin, Slot::Key)),
        _ => return node.map(&mut |expr, origin| classified(resolver.text(expr, origin, slot(key)))),
    };
    Node::new(value, &node.origin)
}

fn slot(key: &str) -> Slot {
    if FILE_KEYS.contains(&key) { Slot::Prose } else { Slot::Plain }
}

fn classified(text: Text) -> Text {
    if text.public().is_some_and(|text| holds_private_key(text) || assigns_a_secret(text)) {
        text.into_secret()
    } else {
        text
    }
}

/// The documents in one text. A string in them is secret if it looks so, or has such a key.
pub fn parsed(name: Option<String>, file: &Node, syntax: Syntax, findings: &mut Findings) -> Vec<Node> {
    let Some(text) = file.expose() else { return Vec::new() };
    let name = name.unwrap_or_else(|| format!("{} ({})", file.origin.file_name(), file.origin.key()));
    if syntax == Syntax::CloudConfig
        && ["#!", "## template", "Content-Type", "MIME-"].iter().any(|start| text.starts_with(start))
    {
        findings
            .add(
                Code::WrongFormat,
                &file.origin,
                format!("this is no plain `{HEADER}`, so it cannot be joined as data"),
            )
            .hint("with `--as mime`, a script or a template becomes a part of its own, as it is");
        return Vec::new();
    }
    let mut documents = if syntax == Syntax::Toml {
        vec![parse(&Arc::new(SourceFile::new(name, text)), text, &Literal(|text| Text::from(text)), findings).root]
    } else {
        parse_yaml::parse(&name, text, findings).unwrap_or_default()
    };
    if documents.iter().any(|document| document.table().is_none()) {
        findings.add(Code::WrongFormat, &file.origin, "this is not a table of keys and values");
        return Vec::new();
    }
    documents.iter_mut().for_each(|document| mark_secrets(document, ""));
    documents
}

fn mark_secrets(node: &mut Node, key: &str) {
    match &mut node.value {
        Value::Table(table) => table.iter_mut().for_each(|(key, inner)| mark_secrets(inner, key)),
        Value::List(items) => items.iter_mut().for_each(|item| mark_secrets(item, key)),
        Value::Text(text) if names_a_secret(key) => *text = text.clone().into_secret(),
        Value::Text(text) => *text = classified(text.clone()),
        _ => {}
    }
}
