//! Reads Terraform, OpenTofu and Terragrunt files as a tree of values. Nothing in them is evaluated.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use hcl_edit::Span;
use hcl_edit::expr::{Expression, FuncCall, ObjectKey};
use hcl_edit::structure::{Body, Structure};
use hcl_edit::template::Element;

use super::Finder;
use crate::base::limits::{DEPTH, HCL_MARKS};
use crate::base::{charset, read_bounded};
use crate::discover::context::{AncestorKeys, DocumentContext};
use crate::discover::recognise::Evidence;
use crate::discover::references::{self, ARGUMENTS, Reference, VARIABLES};
use crate::discover::{HostFormat, recognise, unwrap};
use crate::document::{Node, Table, TextFormat, Value};
use crate::report::{Code, Findings};
use crate::source::tags::TemplateSyntax;
use crate::source::{Extract, Origin, SourceFile, holes};

/// The functions whose result is their first argument, as far as a check is concerned.
const TRANSPARENT: [&str; 12] = [
    "base64encode",
    "base64gzip",
    "textencodebase64",
    "chomp",
    "trimspace",
    "trim",
    "trimprefix",
    "trimsuffix",
    "replace",
    "sensitive",
    "nonsensitive",
    "tostring",
];
/// The functions whose result is one of their arguments.
const CHOOSING: [&str; 2] = ["try", "coalesce"];
/// The functions whose result is a collection of what their arguments hold.
const COLLECTING: [&str; 6] = ["merge", "concat", "flatten", "tomap", "tolist", "toset"];

/// For each definition, the key paths of its values that gave no document.
type UncheckedValues = HashMap<String, Vec<Vec<String>>>;

/// What a string of the tree is made from.
enum StringSource<'a> {
    Text(&'a Expression),
    /// A call of `file` or `templatefile`, with its path.
    File {
        path: &'a Expression,
        is_template: bool,
    },
}

/// Returns `None` if a fault was reported.
pub fn parse(file: &Arc<SourceFile>, findings: &mut Findings) -> Option<Body> {
    let marks = file.text().bytes().filter(|byte| b",=[{(+*?!<>&|%".contains(byte)).count();
    if marks > HCL_MARKS {
        let message = format!(
            "this file is not checked, because it has more than {HCL_MARKS} commas, opening brackets and operators"
        );
        findings.add(Code::PastLimit, &Origin::whole(file), message);
        return None;
    }
    let report = |error: hcl_edit::parser::Error| {
        let origin = Origin::whole(file).with_values_masked().at_line(error.location().line());
        let message = "this is not valid HCL, so the user data in this file is not checked";
        findings.add(Code::UnreadableFile, &origin, message).hint("`terraform validate` names the mistake");
    };
    hcl_edit::parser::parse_body(file.text()).map_err(report).ok()
}

impl Finder<'_> {
    pub(super) fn search_hcl(&mut self, file: &Arc<SourceFile>) {
        let (mut findings, outer) = (Findings::default(), DocumentContext::default());
        let Some(body) = parse(file, &mut findings) else { return self.add_unparsed(file, findings) };
        let mut reader = HclReader { sources: Default::default(), depth: 0 };
        // We cannot tell which HCL values are secret, so all values outside the user data are masked.
        let tree = reader.body(&body, &Origin::whole(file).with_values_masked());
        let (earlier, mut unchecked) = (self.documents.len(), UncheckedValues::new());
        self.walk(&tree, &mut AncestorKeys::default(), &outer, &mut |finder, node, ancestors| {
            if node.text().is_some() && ancestors.key() != "description" {
                let (additions, source) =
                    (finder.additions, node.origin.offset().and_then(|at| reader.sources.get(&at)));
                finder.search_string(node, source, ancestors);
                if finder.additions == additions
                    && !references::is_empty(node)
                    && let Some((name, keys)) = place_in_definition(ancestors, source.is_none())
                {
                    unchecked.entry(name).or_default().push(keys);
                }
            }
        });
        self.record_definitions(&tree, earlier, unchecked);
    }

    /// A file that cannot be parsed is an error if it has a node's user data, and a warning if it may have some.
    fn add_unparsed(&mut self, file: &Arc<SourceFile>, findings: Findings) {
        let is_certain = recognise::mentions_user_data(file.text());
        for mut finding in findings.into_findings() {
            if is_certain || finding.is(Code::PastLimit) || recognise::has_sign(file.text().as_bytes()) {
                if !is_certain {
                    finding.recode(Code::NotChecked);
                }
                self.add_unknown(finding, &DocumentContext::default());
            }
        }
    }

    fn record_definitions(&mut self, tree: &Node, earlier: usize, mut unchecked: UncheckedValues) {
        let renders_spec = |name: &str, block: &Node| match name.split('.').next() {
            Some("module") => ["spec", "spec_text", "layer"].iter().any(|key| block.get(key).is_some()),
            _ => block.items_at("program").iter().any(|word| word.origin.expose_spelling().contains("bootdata")),
        };
        let renderers =
            tree.entries().filter(|(name, block)| renders_spec(name, block)).map(|(name, _)| name.to_owned());
        let holders = self.documents.values().skip(earlier).filter_map(|document| document.name.clone());
        // A `.tfvars` file sets a variable by its bare name.
        let names =
            holders.map(|name| if name.contains('.') { name } else { format!("variable.{name}") }).chain(renderers);
        for name in names {
            let values = unchecked.remove(&name).unwrap_or_default();
            self.found.definitions.add(&tree.origin, name, values);
        }
    }

    /// `source` is `None` for a value that is computed.
    fn search_string(&mut self, node: &Node, source: Option<&StringSource<'_>>, ancestors: &AncestorKeys<'_>) {
        let context = || DocumentContext {
            host: None,
            references: if matches!(source, Some(StringSource::File { .. })) {
                Vec::new()
            } else {
                Reference::all_in(node)
            },
            ..ancestors.context(&DocumentContext::default())
        };
        match source {
            Some(StringSource::Text(path)) if ancestors.key() == "user_data_template_path" => {
                if node.expose() != Some("") {
                    self.follow(path, true, &node.origin, context());
                }
            }
            Some(StringSource::Text(expression)) if ancestors.is_worth_reading(node.origin.expose_spelling()) => {
                self.search_expression(expression, &node.origin, &context());
            }
            Some(StringSource::File { path, is_template }) => {
                self.follow(path, *is_template || ancestors.key() == "template", &node.origin, context())
            }
            None if ancestors.is_part_of_node_group() => {
                let context = DocumentContext { evidence: Evidence::Node, ..context() };
                self.add_unchecked("Terraform computes it", &node.origin.on_key(), &context);
            }
            None if ancestors.is_certain_place() => {
                let context = context();
                if context.evidence >= Evidence::Machine {
                    self.add_unchecked("Terraform computes it", &node.origin.on_key(), &context);
                }
            }
            Some(StringSource::Text(_)) | None => {}
        }
    }

    fn search_expression(&mut self, expression: &Expression, origin: &Origin, context: &DocumentContext) {
        let mut text = Extract::at(&origin.on_key());
        append(&mut text, expression, origin.file());
        let is_format = matches!(expression, Expression::FuncCall(call) if call.name.name.as_str() == "format");
        let syntaxes: &[TemplateSyntax] =
            if is_format { &[TemplateSyntax::Terraform, TemplateSyntax::Format] } else { &[TemplateSyntax::Terraform] };
        self.search_template(&Arc::new(text.finish()), syntaxes, context);
    }

    /// Searches a file that Terraform reads, with what the call says about it.
    fn follow(&mut self, path: &Expression, is_template: bool, call: &Origin, mut context: DocumentContext) {
        let folder = Path::new(call.file_name()).parent().unwrap_or(Path::new(""));
        let path = local_path(path).map(|path| self.without_detours(&folder.join(path)));
        let bytes = path.as_ref().and_then(|path| read_bounded(self.system.open(path).ok()?).ok());
        let (Some(path), Some(bytes)) = (path, bytes) else {
            if context.evidence >= Evidence::Machine {
                self.add_unchecked("its file cannot be read from here", &call.on_key(), &context);
            }
            return;
        };
        let unwrapped = || unwrap::unwrap(&bytes, call, &mut Findings::default()).map(|content| content.text);
        let Some(text) = (if context.evidence >= Evidence::Machine {
            unwrapped()
        } else {
            charset::decode(&bytes).ok().map(|(text, _)| text)
        }) else {
            if context.evidence >= Evidence::Machine {
                self.add_unchecked("its file is not text", &call.on_key(), &context);
            }
            return;
        };
        let of_name = DocumentContext::of_file(&path);
        (context.evidence, context.target.os) =
            (context.evidence.max(of_name.evidence), context.target.os.or(of_name.target.os));
        let (host, syntax) = match (HostFormat::of_path(&path), TextFormat::of(&text) == TextFormat::Toml) {
            _ if is_template => (HostFormat::Template, TemplateSyntax::Terraform),
            // A spec is found as a file of its own.
            (Some(HostFormat::Spec), _) => return,
            (_, true) if recognise::is_spec(&text) => return,
            (Some(HostFormat::Template), _) => (HostFormat::Template, TemplateSyntax::Any),
            (_, true) => (HostFormat::UserData, TemplateSyntax::Literal),
            (Some(HostFormat::Shell), false) if TextFormat::of(&text) == TextFormat::Script => {
                (HostFormat::Shell, TemplateSyntax::Literal)
            }
            (_, false) => (HostFormat::Yaml, TemplateSyntax::Any),
        };
        let (earlier, outer) = (self.additions, (self.scope, self.bytes));
        (self.scope, self.bytes) = (self.additions + 1, 0);
        self.search_file(SourceFile::new(path.display().to_string(), text), host, syntax, &context);
        (self.scope, self.bytes) = outer;
        if self.additions > earlier {
            self.found.referenced.push(path);
        }
    }

    /// `a/../b` as `b`, where that is the same file.
    fn without_detours(&self, path: &Path) -> PathBuf {
        let mut direct = PathBuf::new();
        for part in path.components().filter(|part| *part != Component::CurDir) {
            if part == Component::ParentDir && direct.file_name().is_some() {
                direct.pop();
            } else {
                direct.push(part);
            }
        }
        if self.system.identity(&direct) == self.system.identity(path) { direct } else { path.to_owned() }
    }
}

/// The name of the definition that gives this value to those who refer to it, and the keys below that name.
fn place_in_definition(ancestors: &AncestorKeys<'_>, is_computed: bool) -> Option<(String, Vec<String>)> {
    let mut keys = ancestors.steps.iter().map(|(_, key)| *key).filter(|key| !key.is_empty());
    match keys.next()? {
        _ if ancestors.has_key(|key| [ARGUMENTS, VARIABLES].contains(&key)) => None,
        "locals" => Some((format!("local.{}", keys.next()?), keys.map(str::to_owned).collect())),
        name if name.contains("cloudinit_config.") && ancestors.key() == "content" && is_computed => {
            Some((name.to_owned(), Vec::new()))
        }
        _ => None,
    }
}

/// Whether `node` is a string or has one as an alternative, and not only inside an object.
fn has_own_text(node: &Node) -> bool {
    node.text().is_some() || node.list().is_some_and(|items| items.iter().any(has_own_text))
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
    let removed = if spelling.starts_with("<<-") { filled.map(indentation).min().unwrap_or(0) } else { 0 };
    let mut at = range.start + first + 1;
    for line in lines {
        text.copy(file, at + removed.min(indentation(line))..at + line.len());
        at += line.len();
    }
}

/// Makes a tree like that of YAML. An expression with others inside it, such as a call, becomes the list of those.
struct HclReader<'a> {
    /// What each string is made from, by its offset.
    sources: HashMap<usize, StringSource<'a>>,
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
                    let variables = call.args.iter().skip(1).map(|it| self.expression(it, origin).under(&[VARIABLES]));
                    return Value::List(variables.chain([Node::new(unknown(), origin)]).collect());
                }
                (name, _) if name == "format" || joined(call).is_some() => {
                    self.sources.insert(start, StringSource::Text(expression));
                    // A computed item is a hole in that text, and may hold user data of its own.
                    let items: Vec<&Expression> = match joined(call) {
                        Some((_, items)) => items.collect(),
                        None => call.args.iter().skip(1).collect(),
                    };
                    let is_computed = |item: &&Expression| match item {
                        Expression::FuncCall(inner) => joined(inner).is_none(),
                        other => other.is_conditional() || other.is_parenthesis(),
                    };
                    let computed = items.into_iter().filter(is_computed);
                    let mut nodes: Vec<Node> =
                        computed.map(|it| self.expression(it, origin).under(&[ARGUMENTS])).collect();
                    if nodes.is_empty() {
                        return unknown();
                    }
                    nodes.push(Node::new(unknown(), origin));
                    return Value::List(nodes);
                }
                (name, _) if CHOOSING.contains(&name) => call.args.iter().collect(),
                (name, first) => {
                    // Any other string among the arguments is not the value of the key above the call.
                    let is_transparent = TRANSPARENT.contains(&name);
                    let argument = |(index, argument): (usize, &'a Expression)| {
                        let node = self.expression(argument, origin);
                        let is_result = (is_transparent && index == 0)
                            || !matches!(
                                argument,
                                Expression::String(_) | Expression::Variable(_) | Expression::Traversal(_)
                            );
                        if is_result { node } else { node.under(&[ARGUMENTS]) }
                    };
                    let mut items: Vec<Node> = call.args.iter().enumerate().map(argument).collect();
                    let is_result = |item: &Node| {
                        if COLLECTING.contains(&name) { item.get(ARGUMENTS).is_none() } else { has_own_text(item) }
                    };
                    if !is_transparent && first.is_some() && !items.iter().any(is_result) {
                        items.push(Node::new(unknown(), origin));
                    }
                    return Value::List(items);
                }
            },
            // Before Terraform 0.12, every call stood in a string.
            Expression::StringTemplate(template)
                if let Some(Element::Interpolation(tag)) = template.as_single_element()
                    && tag.expr.is_func_call() =>
            {
                vec![&tag.expr]
            }
            Expression::String(_) | Expression::StringTemplate(_) | Expression::HeredocTemplate(_) => {
                self.sources.insert(start, StringSource::Text(expression));
                return expression.as_str().map_or_else(unknown, |text| Value::Text(text.into()));
            }
            Expression::Array(items) => items.iter().collect(),
            Expression::Parenthesis(inner) => vec![inner.inner()],
            Expression::Conditional(choice) => vec![&choice.true_expr, &choice.false_expr],
            Expression::ForExpr(each) if each.intro.collection_expr.is_traversal() => vec![&each.value_expr],
            Expression::ForExpr(each) => vec![&each.intro.collection_expr, &each.value_expr],
            Expression::Traversal(path) if !path.expr.is_variable() => vec![&path.expr],
            _ => return unknown(),
        };
        Value::List(inner.into_iter().map(|item| self.expression(item, origin)).collect())
    }
}
