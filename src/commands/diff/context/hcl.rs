//! A Terraform file as a tree of values, in which each expression is a [marker](outline) that has its text.
//!
//! Comments, layout and the indentation of heredocs are left out, so they make no difference.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use hcl_edit::expr::{Expression, Object};
use hcl_edit::structure::{Body, Structure};
use hcl_edit::visit::{self, Visit};

use crate::base::limits::DEPTH;
use crate::base::{outline, pattern};
use crate::discover::{TreePlace, block_words, parse_hcl, span};
use crate::document::{Node, Table, Value};
use crate::report::Findings;
use crate::source::tags::{self, TagAction, TemplateSyntax};
use crate::source::{Origin, SourceFile};

/// The key under which a table has the expression that it is a part of, such as a call of `merge`.
pub const EXPRESSION: &str = "";
/// What stands before and after a text of several lines in an expression.
pub const TEXT_MARKS: [char; 2] = ['\u{E000}', '\u{E001}'];

pub struct HclFile {
    pub source: Arc<SourceFile>,
    tree: OnceLock<Option<Arc<Node>>>,
}

impl HclFile {
    pub fn new(name: &str, text: &str) -> Self {
        Self { source: Arc::new(SourceFile::new(name, text)), tree: OnceLock::new() }
    }

    /// Its keys are names such as `local.text`, `module.eks` and `aws_launch_template.nodes`. It is `None` if the file
    /// cannot be parsed.
    pub fn tree(&self) -> Option<&Arc<Node>> {
        let read = || {
            if self.source.name().ends_with(".tf.json") {
                return read_json(&self.source).map(Arc::new);
            }
            let body = parse_hcl(&self.source, &mut Findings::default())?;
            Some(Arc::new(read_body(&body, &Origin::whole(&self.source), 0)))
        };
        self.tree.get_or_init(read).as_ref()
    }

    /// The innermost value that has `offset` in its key or its text.
    pub fn place_at(&self, offset: usize) -> Option<TreePlace> {
        let mut place = TreePlace::of_root(Arc::clone(self.tree()?));
        let mut node = &**self.tree()?;
        while let Some((index, (_, inner))) = node
            .children()
            .enumerate()
            .find(|(_, (key, inner))| (*key != EXPRESSION || node.list().is_some()) && extent(inner).contains(&offset))
        {
            place.path.push(index);
            node = inner;
        }
        Some(place)
    }
}

fn extent(node: &Node) -> Range<usize> {
    let start = node.origin.offset().unwrap_or_default();
    node.origin.on_key().offset().unwrap_or(start)..start + node.origin.expose_spelling().len()
}

/// Terraform's JSON syntax has each label of a block as a key.
fn read_json(source: &SourceFile) -> Option<Node> {
    let json: serde_json::Value = serde_json::from_str(source.text()).ok()?;
    let root = Node::from_json(&json, &Origin::named(source.name())).map(&mut |text, _| with_markers(text).into());
    let entries = |node: &Node| {
        let tables = node.list().unwrap_or(std::slice::from_ref(node));
        Vec::from_iter(tables.iter().flat_map(Node::entries).map(|(key, value)| (key.to_owned(), value.clone())))
    };
    let mut table = Table::new();
    for (kind, blocks) in entries(&root) {
        for (label, block) in entries(&blocks) {
            let prefix = if kind == "data" { "data." } else { "" };
            match kind.as_str() {
                "locals" => insert(&mut table, &format!("local.{label}"), block),
                "resource" | "data" => {
                    entries(&block)
                        .into_iter()
                        .for_each(|(name, it)| insert(&mut table, &format!("{prefix}{label}.{name}"), it));
                }
                _ => insert(&mut table, &format!("{kind}.{label}"), block),
            }
        }
    }
    Some(Node::new(Value::Table(table), &root.origin))
}

fn read_body(body: &Body, file: &Origin, depth: usize) -> Node {
    let mut table = Table::new();
    for structure in body {
        match structure {
            Structure::Attribute(attribute) => {
                let value = read_expression(&attribute.value, &file.with_key_at(span(&attribute.key)), depth);
                insert(&mut table, &attribute.key, value);
            }
            Structure::Block(block) => {
                let inner = read_body(&block.body, file, depth + 1);
                let (kind, words) = (block.ident.as_str(), block_words(block));
                match inner.value {
                    Value::Table(locals) if kind == "locals" => {
                        locals
                            .into_iter()
                            .for_each(|(name, value)| insert(&mut table, &format!("local.{name}"), value));
                    }
                    // The blocks that this makes are one block with an expression.
                    Value::Table(mut parts) if kind == "dynamic" => {
                        let mut content = parts.shift_remove("content").unwrap_or(Node::new_table([], file));
                        parts.shift_remove("for_each").into_iter().for_each(|it| content.set(EXPRESSION, it));
                        insert(&mut table, &words[1..].join("."), Node::new(content.value, &file.at(span(block))));
                    }
                    value => insert(&mut table, &words.join("."), Node::new(value, &file.at(span(block)))),
                }
            }
        }
    }
    Node::new(Value::Table(table), file)
}

/// Blocks may repeat, and so may the keys of the objects in one expression.
pub fn insert(table: &mut Table, key: &str, value: Node) {
    let numbered = (1..).map(|number| format!("{key} {number}"));
    let free = std::iter::once(key.to_owned()).chain(numbered).find(|key| !table.contains_key(key));
    table.insert(free.unwrap_or_default(), value);
}

/// `key` is the place of the key above it.
fn read_expression(expression: &Expression, key: &Origin, depth: usize) -> Node {
    let (origin, source) = (key.at(span(expression)), key.expose_file());
    let marker = |text: &str| Value::Text(outline::marker(&format!("${{{text}}}")).into());
    let value = match expression {
        _ if depth > 2 * DEPTH => marker(origin.expose_spelling()),
        Expression::Null(_) => Value::Null,
        Expression::Bool(flag) => Value::Bool(**flag),
        Expression::Number(number) => {
            number.as_i64().map_or(Value::Text(origin.expose_spelling().into()), Value::Integer)
        }
        Expression::String(text) => Value::Text(text.as_str().into()),
        Expression::StringTemplate(_) | Expression::HeredocTemplate(_) => {
            Value::Text(with_markers(&template(origin.expose_spelling())).into())
        }
        Expression::Array(items) => {
            Value::List(items.iter().map(|item| read_expression(item, &key.of_file(), depth + 1)).collect())
        }
        Expression::Object(object) => Value::Table(read_object(object, key, depth)),
        computed => {
            let mut parts = Parts { key, depth, found: Vec::new(), table: Table::new() };
            parts.visit_expr(computed);
            let text = marker(&plain_text(source, span(computed), parts.found));
            if parts.table.is_empty() {
                text
            } else {
                parts.table.shift_insert(0, EXPRESSION.to_owned(), Node::new(text, &origin));
                Value::Table(parts.table)
            }
        }
    };
    Node::new(value, &origin)
}

fn read_object(object: &Object, outer: &Origin, depth: usize) -> Table {
    let mut table = Table::new();
    for (key, value) in object {
        let origin = outer.of_file().with_key_at(span(key));
        let name = key.as_ident().map(|name| name.as_str()).or_else(|| key.as_expr()?.as_str());
        let computed = || outline::marker(&format!("${{{}}}", origin.on_key().expose_spelling()));
        insert(
            &mut table,
            &name.map_or_else(computed, str::to_owned),
            read_expression(value.expr(), &origin, depth + 1),
        );
    }
    table
}

/// Finds the outermost strings and objects of an expression.
struct Parts<'a> {
    key: &'a Origin,
    depth: usize,
    /// The place of each, and what stands for it in the text of the expression.
    found: Vec<(Range<usize>, String)>,
    /// The entries of the objects.
    table: Table,
}

impl Visit for Parts<'_> {
    fn visit_expr(&mut self, expression: &Expression) {
        let text = match expression {
            Expression::Object(object) => {
                read_object(object, self.key, self.depth)
                    .into_iter()
                    .for_each(|(key, it)| insert(&mut self.table, &key, it));
                "{}".to_owned()
            }
            Expression::String(_) | Expression::StringTemplate(_) | Expression::HeredocTemplate(_) => {
                match template(self.key.at(span(expression)).expose_spelling()) {
                    text if text.contains('\n') || text.contains("\\n") => {
                        format!("{}{text}{}", TEXT_MARKS[0], TEXT_MARKS[1])
                    }
                    text => format!("\"{text}\""),
                }
            }
            other => return visit::visit_expr(self, other),
        };
        self.found.push((span(expression), text));
    }
}

/// The text at `range`, with `parts` in place, and without comments, blanks and final commas.
fn plain_text(source: &str, range: Range<usize>, mut parts: Vec<(Range<usize>, String)>) -> String {
    let tidy = |between: Range<usize>| {
        let text = pattern(r"(?s)(\s|#[^\n]*|//[^\n]*|/\*.*?\*/)+")
            .replace_all(source.get(between).unwrap_or_default(), " ")
            .into_owned();
        pattern(r" ?([^\w ]) ?").replace_all(text.trim(), "$1").replace(",)", ")").replace(",]", "]")
    };
    parts.sort_by_key(|(range, _)| range.start);
    let (mut text, mut at) = (String::new(), range.start);
    for (part, stand_in) in parts {
        text.extend([tidy(at..part.start), stand_in]);
        at = part.end;
    }
    text + &tidy(at..range.end)
}

/// What a quoted string or a heredoc has inside it.
fn template(spelling: &str) -> String {
    let Some((first, last)) = spelling.find('\n').zip(spelling.rfind('\n')).filter(|_| spelling.starts_with("<<"))
    else {
        return spelling.get(1..spelling.len().saturating_sub(1)).unwrap_or_default().to_owned();
    };
    let lines = spelling[first + 1..=last].split_inclusive('\n');
    let indentation = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let least = lines.clone().filter(|line| !line.trim().is_empty()).map(indentation).min();
    let removed = least.filter(|_| spelling.starts_with("<<-")).unwrap_or(0);
    lines.map(|line| &line[removed.min(indentation(line))..]).collect()
}

fn with_markers(template: &str) -> String {
    let (mut text, mut at) = (String::new(), 0);
    for tag in tags::scan(template, TemplateSyntax::Terraform) {
        text.push_str(&template[at..tag.range.start]);
        at = tag.range.end;
        text.push_str(&match tag.action {
            TagAction::Escape(literal) => literal.to_owned(),
            _ => outline::marker(&template[tag.range]),
        });
    }
    text + &template[at..]
}
