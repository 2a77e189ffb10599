//! Searches Terraform, OpenTofu and Terragrunt files, and the files that they read. Nothing in them is evaluated.

mod syntax;
mod text;
mod tree;

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use hcl_edit::expr::Expression;
use hcl_edit::template::Element;

pub use self::syntax::{block_words, parse};
use self::text::append;
pub use self::text::span;
use self::tree::{HclReader, StringSource};
use super::Finder;
use crate::base::{charset, read_bounded};
use crate::discover::context::{AncestorKeys, DocumentContext};
use crate::discover::recognise::Evidence;
use crate::discover::references::{self, ARGUMENTS, Reference, VARIABLES};
use crate::discover::{Holder, HostFormat, Packing, recognise, unwrap};
use crate::document::{Node, TextFormat};
use crate::report::{Code, Findings};
use crate::source::tags::TemplateSyntax;
use crate::source::{Extract, Origin, SourceFile};

/// For each definition, the key paths of its values that gave no document.
type UncheckedValues = HashMap<String, Vec<Vec<String>>>;

impl Finder<'_> {
    pub(super) fn search_hcl(&mut self, file: &Arc<SourceFile>) {
        let (mut findings, outer) = (Findings::default(), DocumentContext::default());
        let Some(body) = parse(file, &mut findings) else { return self.add_unparsed(file, findings) };
        let mut reader = HclReader::default();
        // We cannot tell which HCL values are secret, so all values outside the user data are masked.
        let tree = reader.body(&body, &Origin::whole(file).with_values_masked());
        let (earlier, mut unchecked) = (self.documents.len(), UncheckedValues::new());
        self.walk(&tree, &mut AncestorKeys::default(), &outer, &mut |finder, node, ancestors| {
            if node.text().is_some() && !is_declaration(ancestors) {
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
        let unwrapped = || unwrap::unwrap(&bytes, call, &mut Findings::default()).map(|it| (it.packing(), it.text));
        let Some((packing, text)) = (if context.evidence >= Evidence::Machine {
            unwrapped()
        } else {
            charset::decode(&bytes).ok().map(|(text, _)| (Packing::default(), text))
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
        self.holder = Holder { call: Some(call.clone()), packing, ..Holder::default() };
        self.search_file(SourceFile::new(path.display().to_string(), text), host, syntax, &context);
        self.holder = Holder::default();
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

/// Whether a value only describes another, as the description or the type of a variable does.
fn is_declaration(ancestors: &AncestorKeys<'_>) -> bool {
    ancestors.key() == "description"
        || matches!(ancestors.steps[..], [(_, block), (_, "type"), ..] if block.starts_with("variable."))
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
