//! Checks one file against the keys of a spec, and expands its shorthands so that layers can merge.

use std::path::Path;
use std::sync::Arc;

use super::keys::{API_ROOT, BOOTDATA, FORMAT, Key, KeyKind, MIRROR, SPEC, names};
use super::reference::References;
use crate::base::{choices, near_miss};
use crate::document::toml::read::{Literal, Parsed, parse};
use crate::document::{Node, Value};
use crate::load::{formats, stray_tables};
use crate::model::{Expr, ValueOptions, settings};
use crate::report::{Code, Findings};
use crate::source::{SourceFile, quote_key};

/// One file of a spec, ready to be merged.
#[derive(Clone, Default)]
pub struct ParsedLayer {
    /// This is `None` if the file could not be parsed.
    pub root: Option<Node<Expr>>,
    pub parsed_completely: bool,
    pub uses_extensions: bool,
    pub has_other_format: bool,
}

impl ParsedLayer {
    pub fn parse(file: SourceFile, folder: &Path, findings: &mut Findings) -> Self {
        let file = Arc::new(file);
        let parse = |findings: &mut _| parse(&file, file.text(), &Literal(|text| Expr::from(text)), findings);
        match formats::parse_or_identify(&file, findings, parse) {
            Ok(parsed) => Self::expand(parsed, folder, findings),
            Err(code) => Self { has_other_format: code == Code::WrongFormat, ..Self::default() },
        }
    }

    pub fn expand(parsed: Parsed<Expr>, folder: &Path, findings: &mut Findings) -> Self {
        let Parsed { mut root, parsed_completely } = parsed;
        let uses_extensions = expand(&mut root, folder, findings);
        Self { root: Some(root), parsed_completely, uses_extensions, has_other_format: false }
    }
}

/// Afterwards every key that is left has the type of its [`KeyKind`], or is [`Expr::Faulty`].
/// Returns whether the file uses anything that plain user data lacks.
fn expand(root: &mut Node<Expr>, folder: &Path, findings: &mut Findings) -> bool {
    let mut layer = LayerReader { references: References { folder, findings } };
    if let Some(fleet) = root.get("fleet").filter(|fleet| fleet.table().is_some()) {
        let hint = "name the spec of one of its groups; only a command's own argument may be a fleet";
        layer
            .references
            .findings
            .add(Code::WrongFormat, &fleet.origin.on_key(), "this is a fleet, and not a spec")
            .hint(hint);
        *root = Node::new_table([], &root.origin);
        return true;
    }
    let has_our_keys = BOOTDATA.iter().any(|key| root.get(key.name).is_some());
    if !has_our_keys {
        layer.drop_stray_tables(root);
    }
    layer.table(root, &SPEC);
    let mut has_references = false;
    root.walk(&mut |node| has_references |= node.text().is_some_and(|text| text.literal().is_none()));
    has_our_keys || has_references
}

struct LayerReader<'a> {
    references: References<'a>,
}

impl LayerReader<'_> {
    /// Plain user data may have tables that the node drops. In a spec they are mistakes.
    fn drop_stray_tables(&mut self, root: &mut Node<Expr>) {
        let Some(table) = root.table_mut() else { return };
        for (key, node) in table.extract_if(.., |key, _| near_miss(key, names(&SPEC)).is_none()) {
            stray_tables::report(&key, &node, self.references.findings);
        }
    }

    fn table(&mut self, node: &mut Node<Expr>, keys: &[Key]) {
        let Some(table) = node.table_mut() else { return self.wrong_type(node, "a table") };
        let mut misspelt = Vec::new();
        table.retain(|name, inner| {
            let key = keys.iter().find(|key| key.name == name);
            match key {
                Some(key) => self.value(inner, key.kind),
                None => misspelt.extend(self.unknown_key(name, inner, keys).map(|meant| (meant, inner.origin.clone()))),
            }
            key.is_some()
        });
        // What was meant counts as present, so that it is not reported as missing too.
        for (meant, origin) in misspelt {
            table.entry(meant.to_owned()).or_insert(Node::new_text(Expr::Faulty, &origin));
        }
    }

    /// Returns the key that was probably meant.
    fn unknown_key(&mut self, name: &str, node: &Node<Expr>, keys: &[Key]) -> Option<&'static str> {
        let path = node.origin.key();
        let is_in_mirror = path.is_beneath(&["mirrors"]);
        let is_split_name = path.names().iter().all(|name| quote_key(name) == *name)
            && (is_in_mirror || (path.is_beneath(&["registries"]) && node.table().is_some()));
        let meant = near_miss(name, names(keys));
        let hint = match meant {
            None if is_split_name => "a name with dots needs quotes around it, as in `\"docker.io\"`".to_owned(),
            None if path.names() == [name] && settings::root().field(name).is_some() => {
                format!("did you mean `settings.{name}`?")
            }
            _ => choices(name, &names(keys)),
        };
        let message = format!("a spec has no key `{path}`");
        self.references.findings.add(Code::UnknownKey, &node.origin.on_key(), message).hint(hint);
        meant.or((is_in_mirror && is_split_name).then_some("endpoints"))
    }

    fn value(&mut self, node: &mut Node<Expr>, kind: KeyKind) {
        match (kind, &mut node.value) {
            (KeyKind::Flag, Value::Bool(_)) | (KeyKind::Format, Value::Integer(FORMAT)) => {}
            (KeyKind::Seconds, Value::Integer(1..)) => {}
            (KeyKind::Seconds, _) => self.wrong_type(node, "a number of seconds"),
            (KeyKind::Flag, _) => self.wrong_type(node, "`true` or `false`"),
            (KeyKind::Format, _) => {
                let message = format!("this release reads only specs of format {FORMAT}");
                let hint = "a later format needs a later bootdata";
                self.references.findings.add(Code::InvalidSpec, &node.origin, message).hint(hint);
            }
            (KeyKind::Text | KeyKind::Choice(_), _) => self.text(node),
            (KeyKind::Name, Value::Text(Expr::Literal(_))) => {}
            (KeyKind::Word(words), Value::Text(Expr::Literal(word))) => {
                if !words.contains(&word.as_str()) {
                    let message = format!("this is not a value of `{}`; {}", node.origin.key(), choices(word, words));
                    self.references.findings.add(Code::InvalidSpec, &node.origin, message);
                }
            }
            (KeyKind::Name | KeyKind::Word(_), _) => self.wrong_type(node, "a plain string"),
            (KeyKind::Names, _) => self.each(node, |layer, item| layer.value(item, KeyKind::Name)),
            (KeyKind::Words(words), _) => self.each(node, |layer, item| layer.value(item, KeyKind::Word(words))),
            (KeyKind::Texts, _) => self.each(node, Self::text),
            (KeyKind::Source, _) => self.source(node),
            (KeyKind::Certificates, _) => self.each(node, |layer, item| {
                if !item.literal().is_some_and(|text| text.contains("-----BEGIN")) {
                    layer.source(item);
                }
            }),
            (KeyKind::Endpoints, _) => self.each(node, |layer, item| match item.get("api-root") {
                Some(_) => layer.table(item, API_ROOT),
                None => layer.text(item),
            }),
            (KeyKind::Mirror, _) => {
                if node.table().is_none() || ["api-root", "from", "value"].iter().any(|key| node.get(key).is_some()) {
                    *node = Node::new_table([("endpoints", node.clone())], &node.origin);
                }
                self.table(node, MIRROR);
            }
            (KeyKind::Table(keys), _) => self.table(node, keys),
            (KeyKind::Map(kind), Value::Table(table)) => table.values_mut().for_each(|inner| self.value(inner, *kind)),
            (KeyKind::Settings, Value::Table(_)) => {
                self.references.replace_in_settings(node, Some(settings::root()));
                settings::lists::use_current_forms(node);
            }
            (KeyKind::Passthrough(inner_document), Value::Table(table)) => {
                for (key, inner) in table {
                    match key.as_str() {
                        "from" => self.each(inner, Self::source),
                        key if inner_document == Some(key) => self.value(inner, KeyKind::Passthrough(None)),
                        _ => self.references.replace_in_json(inner),
                    }
                }
            }
            (KeyKind::Variables | KeyKind::AnyTable, Value::Table(_)) => {}
            (
                KeyKind::Map(_) | KeyKind::Variables | KeyKind::AnyTable | KeyKind::Settings | KeyKind::Passthrough(_),
                _,
            ) => self.wrong_type(node, "a table"),
        }
    }

    /// Visits the items of a list, or a lone value.
    fn each(&mut self, node: &mut Node<Expr>, visit: impl Fn(&mut Self, &mut Node<Expr>)) {
        match &mut node.value {
            Value::List(items) => items.iter_mut().for_each(|item| visit(self, item)),
            _ => visit(self, node),
        }
    }

    fn text(&mut self, node: &mut Node<Expr>) {
        self.references.replace(node);
        if node.text().is_none() {
            self.wrong_type(node, "a string, `{ from = … }` or `{ value = … }`");
        }
    }

    fn source(&mut self, node: &mut Node<Expr>) {
        if node.get("username").is_some() {
            return self.wrong_type(node, "a source (`username` and `password` go directly under the host)");
        }
        let Some(text) = node.literal() else { return self.text(node) };
        let source = self.references.source(text, &node.origin);
        node.value = Value::Text(source.map_or(Expr::Faulty, |source| Expr::From(source, ValueOptions::default())));
    }

    fn wrong_type(&mut self, node: &mut Node<Expr>, expected: &str) {
        if !matches!(node.value, Value::Text(Expr::Faulty)) {
            let message = format!("`{}` must be {expected}, not {}", node.origin.key(), node.kind());
            self.references.findings.add(Code::InvalidSpec, &node.origin, message);
        }
        node.value = Value::Text(Expr::Faulty);
    }
}
