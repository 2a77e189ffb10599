//! Reads Terraform, OpenTofu and Terragrunt files as a tree of values. Nothing in them is evaluated.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use hcl_edit::Span;
use hcl_edit::expr::{Expression, FuncCall, ObjectKey};
use hcl_edit::structure::{Body, Structure};
use hcl_edit::template::Element;

use super::surroundings::{AncestorKeys, DocumentContext};
use super::{Finder, Reference, holes, recognise};
use crate::base::limits::DEPTH;
use crate::document::{Node, Table, Value};
use crate::report::Code;
use crate::source::tags::TemplateSyntax;
use crate::source::{Extract, Origin, SourceFile};

/// What a string of the tree is made from.
enum StringSource<'a> {
    Text(&'a Expression),
    /// A call of `file` or `templatefile`, with its path.
    File {
        path: &'a Expression,
        is_template: bool,
    },
}

impl Finder<'_> {
    pub(super) fn search_hcl(&mut self, file: &Arc<SourceFile>) {
        // Only a document's own lines can be shown with their secrets masked, so of the others no value is.
        let root = Origin::whole(&Arc::new(SourceFile::clone(file).mask_all_values()));
        let body = match hcl_edit::parser::parse_body(file.text()) {
            Ok(body) => body,
            Err(error) => {
                if self.is_named || recognise::mentions_settings(file.text()) {
                    let origin = Origin::masked_line(file.name(), error.location().line());
                    let message = "this is not valid HCL, so the user data in this file is not checked";
                    self.findings
                        .add(Code::UnreadableFile, &origin, message)
                        .hint("`terraform validate` names the mistake");
                }
                return;
            }
        };
        let mut reader = HclReader { sources: Default::default(), depth: 0 };
        let tree = reader.body(&body, &root);
        super::tree::visit(&tree, &mut AncestorKeys::default(), &mut |node, trail| {
            let Some(source) = node.text().and(node.origin.offset()).and_then(|at| reader.sources.get(&at)) else {
                return;
            };
            let surroundings = || DocumentContext { kind: None, ..trail.surroundings(&DocumentContext::default()) };
            match source {
                _ if trail.key() == "description" => {}
                StringSource::Text(expression) if super::is_worth_reading(node.origin.expose_spelling(), trail) => {
                    self.search_expression(expression, &node.origin, &surroundings());
                }
                StringSource::Text(_) => {}
                StringSource::File { path, is_template } => {
                    let is_template = *is_template || trail.key() == "template";
                    self.follow(path, is_template, &node.origin, surroundings());
                }
            }
        });
    }

    fn search_expression(&mut self, expression: &Expression, origin: &Origin, surroundings: &DocumentContext) {
        let mut text = Extract::at(&origin.on_key());
        append(&mut text, expression, origin.file());
        let is_format = matches!(expression, Expression::FuncCall(call) if call.name.name.as_str() == "format");
        let syntaxes: &[TemplateSyntax] =
            if is_format { &[TemplateSyntax::Terraform, TemplateSyntax::Format] } else { &[TemplateSyntax::Terraform] };
        self.search_template(&Arc::new(text.finish()), syntaxes, surroundings);
    }

    fn follow(&mut self, path: &Expression, is_template: bool, origin: &Origin, surroundings: DocumentContext) {
        let folder = Path::new(origin.file_name()).parent().unwrap_or(Path::new(""));
        let path = local_path(path).map(|path| folder.join(path).components().collect());
        let origin = origin.on_key();
        self.found.references.push(Reference { path, is_template, origin, surroundings });
    }
}

/// A path that is written out, apart from the folder of the module.
fn local_path(path: &Expression) -> Option<String> {
    let part = |element: &Element| match element {
        Element::Literal(text) => Some(text.to_string()),
        Element::Interpolation(tag) => {
            let is_folder = ["path.module", "path.root", "path.cwd", "get_terragrunt_dir()"];
            is_folder.contains(&tag.expr.to_string().trim()).then(|| ".".to_owned())
        }
        Element::Directive(_) => None,
    };
    match path {
        Expression::String(text) => Some(text.to_string()),
        Expression::StringTemplate(template) => template.iter().map(part).collect(),
        _ => None,
    }
}

fn span(item: &impl Span) -> Range<usize> {
    item.span().unwrap_or_default()
}

/// The separator and the items, if this is a call of `join` on a list that is written out.
fn joined(call: &FuncCall) -> Option<(&str, impl Iterator<Item = &Expression>)> {
    let (separator, items) = (call.args.get(0)?.as_str()?, call.args.get(1)?.as_array()?);
    (call.name.name.as_str() == "join").then(|| (separator, items.iter()))
}

/// Adds the template that `expression` spells.
fn append(text: &mut Extract, expression: &Expression, file: &SourceFile) {
    let range = span(expression);
    match expression {
        Expression::String(_) | Expression::StringTemplate(_) => {
            append_unescaped(text, file, range.start + 1..range.end.saturating_sub(1));
        }
        Expression::HeredocTemplate(_) => append_heredoc(text, file, range),
        Expression::FuncCall(call) => match (joined(call), call.args.get(0)) {
            (Some((separator, items)), _) => {
                for item in items {
                    append(text, item, file);
                    text.insert(separator);
                }
            }
            (None, Some(first)) if call.name.name.as_str() == "format" && text.text().is_empty() => {
                append(text, first, file)
            }
            _ => text.replace(file, range.clone(), &holes::marker(range.start)),
        },
        _ => text.replace(file, range.clone(), &holes::marker(range.start)),
    }
}

fn append_unescaped(text: &mut Extract, file: &SourceFile, mut range: Range<usize>) {
    while let Some(start) = file.text()[range.clone()].find('\\').map(|at| range.start + at) {
        let escape = &file.text()[start + 1..range.end];
        let numbered = |digits: usize| {
            let number = u32::from_str_radix(escape.get(1..=digits)?, 16).ok()?;
            Some((char::from_u32(number)?, 2 + digits))
        };
        let (character, length) = match escape.chars().next() {
            Some('n') => Some(('\n', 2)),
            Some('r') => Some(('\r', 2)),
            Some('t') => Some(('\t', 2)),
            Some('u') => numbered(4),
            Some('U') => numbered(8),
            other => other.map(|same| (same, 1 + same.len_utf8())),
        }
        .unwrap_or(('\\', 1));
        text.copy(file, range.start..start);
        text.replace(file, start..start + length, character.encode_utf8(&mut [0; 4]));
        range.start = start + length;
    }
    text.copy(file, range);
}

fn append_heredoc(text: &mut Extract, file: &SourceFile, range: Range<usize>) {
    let spelling = &file.text()[range.clone()];
    let Some((first, last)) = spelling.find('\n').zip(spelling.rfind('\n')) else { return };
    let lines = spelling[first + 1..=last].split_inclusive('\n');
    let indentation = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let filled = lines.clone().filter(|line| !line.trim().is_empty() && !line.starts_with("%{"));
    let removed = filled.map(indentation).min().filter(|_| spelling.starts_with("<<-")).unwrap_or(0);
    let mut at = range.start + first + 1;
    for line in lines {
        text.copy(file, at + removed.min(indentation(line))..at + line.len());
        at += line.len();
    }
}

/// Makes a tree like that of YAML. An expression with others inside it, such as a call, becomes the list of those.
struct HclReader<'a> {
    /// What each string is made from, by its offset.
    sources: std::collections::HashMap<usize, StringSource<'a>>,
    depth: usize,
}

impl<'a> HclReader<'a> {
    fn body(&mut self, body: &'a Body, origin: &Origin) -> Node {
        let mut table = Table::new();
        for structure in body {
            let (mut key, node) = match structure {
                Structure::Attribute(attribute) => {
                    let origin = origin.child(&attribute.key).with_key_at(span(&attribute.key));
                    (attribute.key.to_string(), self.expression(&attribute.value, &origin))
                }
                Structure::Block(block) => {
                    let kind = Some(block.ident.as_str()).filter(|kind| *kind != "resource");
                    let words: Vec<&str> = kind.into_iter().chain(block.labels.iter().map(|it| it.as_str())).collect();
                    (words.join("."), self.body(&block.body, origin))
                }
            };
            // Blocks may repeat.
            match (table.get_mut(&key), &node.value) {
                (Some(earlier), Value::Table(_)) if key == "locals" => earlier.merge(node),
                (earlier, _) => {
                    if earlier.is_some() {
                        key = format!("{key}[{}]", table.len());
                    }
                    table.insert(key, node);
                }
            }
        }
        Node::new(Value::Table(table), origin)
    }

    fn expression(&mut self, expression: &'a Expression, origin: &Origin) -> Node {
        let origin = origin.at(span(expression));
        self.depth += 1;
        let value = self.value(expression, &origin);
        self.depth -= 1;
        Node::new(value, &origin)
    }

    fn value(&mut self, expression: &'a Expression, origin: &Origin) -> Value {
        let start = span(expression).start;
        let unknown = || Value::Text(holes::marker(start).into());
        let inner: Vec<&Expression> = match expression {
            _ if self.depth > 2 * DEPTH => return unknown(),
            Expression::Bool(flag) => return Value::Bool(**flag),
            Expression::Number(number) => return number.as_i64().map_or_else(unknown, Value::Integer),
            Expression::Null(_) => return Value::Null,
            Expression::Object(object) => {
                let entry = |(key, value): (&'a ObjectKey, &'a hcl_edit::expr::ObjectValue)| {
                    let name = key.as_ident().map(|name| name.as_str()).or_else(|| key.as_expr()?.as_str());
                    let name = name.map_or_else(|| holes::marker(span(key).start), str::to_owned);
                    let node = self.expression(value.expr(), &origin.child(&name).with_key_at(span(key)));
                    (name, node)
                };
                return Value::Table(object.iter().map(entry).collect());
            }
            Expression::FuncCall(call) => match (call.name.name.as_str(), call.args.get(0)) {
                (name @ ("file" | "filebase64" | "templatefile"), Some(path)) => {
                    self.sources.insert(start, StringSource::File { path, is_template: name == "templatefile" });
                    if call.args.len() == 1 {
                        return unknown();
                    }
                    // The variables may hold user data too, but the key above the call says nothing about them.
                    let variables =
                        call.args.iter().skip(1).map(|it| self.expression(it, origin).under(&["variables"]));
                    return Value::List(variables.chain([Node::new(unknown(), origin)]).collect());
                }
                (name, _) if name == "format" || joined(call).is_some() => {
                    self.sources.insert(start, StringSource::Text(expression));
                    return unknown();
                }
                _ => call.args.iter().collect(),
            },
            Expression::String(_) | Expression::StringTemplate(_) | Expression::HeredocTemplate(_) => {
                self.sources.insert(start, StringSource::Text(expression));
                return expression.as_str().map_or_else(unknown, |text| Value::Text(text.into()));
            }
            Expression::Array(items) => items.iter().collect(),
            Expression::Parenthesis(inner) => vec![inner.inner()],
            Expression::Conditional(choice) => vec![&choice.true_expr, &choice.false_expr],
            Expression::ForExpr(each) => vec![&each.intro.collection_expr, &each.value_expr],
            Expression::Traversal(path) if !path.expr.is_variable() => vec![&path.expr],
            _ => return unknown(),
        };
        Value::List(inner.into_iter().map(|item| self.expression(item, origin)).collect())
    }
}
