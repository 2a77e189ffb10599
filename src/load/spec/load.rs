//! Reads a spec with all that it extends, and merges the layers.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{layer, merge};
use crate::base::charset;
use crate::base::limits::{DEPTH, LAYER_BYTES, LAYERS, in_mib};
use crate::base::suggest::{choices, near_miss};
use crate::document::Node;
use crate::document::toml::read::{Literal, Parsed, parse};
use crate::load::input::{Input, reason};
use crate::load::template::variables::{self, Variables};
use crate::load::template::{Runner, builtin};
use crate::model::expr::Expr;
use crate::report::origin::{Origin, SourceFile};
use crate::report::{Code, Findings};

pub struct Spec {
    /// The merged layers. Its origin is the file that the user named.
    pub root: Node<Expr>,
    /// False if a layer or a part of one could not be read. Nothing can then be called missing.
    pub parsed_completely: bool,
    /// False for a plain file that uses nothing of ours: finished user data.
    pub uses_extensions: bool,
    /// Every layer that was read.
    pub files: Vec<PathBuf>,
}

/// What a spec is loaded with.
#[derive(Clone, Default)]
pub struct LoadOptions {
    pub layers: Vec<Input>,
    pub variable_files: Vec<Input>,
    pub variables: Variables,
    /// The variables with a number that is printed in another spelling than it was given in.
    pub respelt_variables: Vec<String>,
    /// For a tenant's spec: `extends` takes only built-ins.
    pub is_sealed: bool,
}

pub fn load(input: &Input, options: &LoadOptions, findings: &mut Findings) -> Spec {
    let file = Origin::named(input.name());
    for name in &options.respelt_variables {
        findings
            .add(Code::RespeltNumber, &file, format!("a number in `--var-json {name}` is printed in another spelling"))
            .hint("if it is a version or a name, put it in quotes, or use `--var`");
    }
    let mut loader = Loader {
        spec: Spec {
            root: Node::new_table([], &file),
            parsed_completely: true,
            uses_extensions: !options.layers.is_empty(),
            files: Vec::new(),
        },
        // Without all its variables, a template would only report what is missing.
        runner: variables::gather(&options.variable_files, &options.variables, findings)
            .map(|(values, words)| Runner::new(values, words)),
        bytes: 0,
        mentions: None,
        is_sealed: options.is_sealed,
        open: Vec::new(),
        merged: HashSet::new(),
        findings,
    };
    for layer in std::iter::once(input).chain(&options.layers) {
        loader.layer(layer, &Origin::named(layer.name()));
    }
    loader.report_unused(&options.variables, &file);
    let Loader { mut spec, findings, .. } = loader;
    spec.root.origin = file;
    for item in spec.root.items_at("allow") {
        match item.literal().map(str::parse) {
            Some(Ok(allowance)) => findings.allow([allowance]),
            Some(Err(reason)) => {
                findings.add(Code::InvalidSpec, &item.origin, reason);
            }
            None => {}
        }
    }
    spec
}

struct Loader<'a> {
    spec: Spec,
    runner: Option<Runner>,
    /// Of the layers so far.
    bytes: usize,
    /// The variables that templates mention; `None` until there is a template.
    mentions: Option<Vec<String>>,
    is_sealed: bool,
    /// The files whose `extends` is being followed.
    open: Vec<PathBuf>,
    merged: HashSet<PathBuf>,
    findings: &'a mut Findings,
}

impl Loader<'_> {
    fn is_past_limits(&self) -> bool {
        self.spec.files.len() > LAYERS || self.bytes > LAYER_BYTES
    }

    fn layer(&mut self, input: &Input, named_at: &Origin) {
        if self.is_past_limits() {
            return;
        }
        self.spec.files.push(input.path().to_owned());
        let bytes = input.read().map_err(|error| reason(&error));
        self.bytes += bytes.as_ref().map_or(0, |bytes| bytes.len());
        if self.is_past_limits() {
            let message = format!("a spec may have {LAYERS} layers, of {} together", in_mib(LAYER_BYTES));
            return self.fail(Code::PastLimit, named_at, message);
        }
        match bytes.and_then(|bytes| charset::decode(&bytes).map_err(|fault| fault.to_string())) {
            Ok((text, _)) => self.text(
                SourceFile::new(input.name(), text),
                input.is_template(),
                input.folder(),
                identity(input.path()),
            ),
            Err(reason) => {
                self.fail(Code::UnreadableFile, named_at, format!("cannot read `{}`: {reason}", input.name()))
            }
        }
    }

    fn text(&mut self, file: SourceFile, is_template: bool, folder: &Path, identity: PathBuf) {
        self.spec.uses_extensions |= is_template;
        let Some(Parsed { mut root, parsed_completely }) = self.parse(file, is_template, folder) else {
            self.spec.parsed_completely = false;
            return;
        };
        self.spec.parsed_completely &= parsed_completely;
        self.spec.uses_extensions |= layer::expand(&mut root, folder, self.findings);
        self.open.push(identity.clone());
        for beneath in root.take("extends").iter().flat_map(Node::items) {
            self.extend(beneath, folder);
        }
        self.open.pop();
        self.merged.insert(identity);
        merge::merge_file(&mut self.spec.root, root, self.findings);
    }

    fn parse(&mut self, file: SourceFile, is_template: bool, folder: &Path) -> Option<Parsed<Expr>> {
        if !is_template {
            let file = Arc::new(file);
            return crate::load::formats::parse_or_identify(&file, self.findings, |findings| {
                parse(&file, file.text(), &Literal(|text| Expr::from(text)), findings)
            });
        }
        let expanded = self.runner.as_mut()?.expand(&Arc::new(file.template()), folder, self.findings);
        self.mentions.get_or_insert_default().extend(expanded.mentions);
        expanded.document
    }

    fn extend(&mut self, item: &Node<Expr>, folder: &Path) {
        let Some(name) = item.literal() else {
            self.spec.parsed_completely = false;
            return;
        };
        let builtin = name.strip_prefix(builtin::PREFIX);
        if self.is_sealed && builtin.is_none() {
            return self.fail(
                Code::SourceForbidden,
                &item.origin,
                "here `extends` takes only `builtin:` names".to_owned(),
            );
        }
        let input = Input::file(folder.join(name));
        let identity = if builtin.is_some() { PathBuf::from(name) } else { identity(input.path()) };
        if self.open.contains(&identity) {
            return self.fail(Code::InvalidSpec, &item.origin, format!("`{name}` ends up extending itself"));
        }
        if self.open.len() >= DEPTH {
            return self.fail(Code::PastLimit, &item.origin, format!("`extends` goes more than {DEPTH} files deep"));
        }
        // A base that two layers share is laid once, or it would undo the first of them.
        if self.merged.contains(&identity) {
            return;
        }
        let Some(builtin) = builtin else { return self.layer(&input, &item.origin) };
        match builtin::TEMPLATES.iter().find(|(known, _)| *known == builtin) {
            Some((_, text)) => self.text(SourceFile::new(name, *text).built_in(&item.origin), true, folder, identity),
            None => {
                let hint = choices(builtin, &builtin::TEMPLATES.map(|(known, _)| known));
                self.fail(
                    Code::InvalidSpec,
                    &item.origin,
                    format!("there is no built-in template `{builtin}`; {hint}"),
                );
            }
        }
    }

    /// Only likely slips are reported, since one command may serve specs with different needs.
    fn report_unused(&mut self, flags: &Variables, file: &Origin) {
        let Some(given) = self.runner.as_ref().map(|it| &it.variables).filter(|_| self.spec.parsed_completely) else {
            return;
        };
        for name in given.keys() {
            let hint = match &self.mentions {
                None if flags.contains_key(name) => "only a file whose name ends in `.tera` is a template".to_owned(),
                Some(mentions) if !mentions.contains(name) => {
                    match near_miss(name, mentions.iter().map(String::as_str).filter(|used| !given.contains_key(*used)))
                    {
                        Some(meant) => format!("did you mean `{meant}`?"),
                        None => continue,
                    }
                }
                _ => continue,
            };
            self.findings.add(Code::UnusedVariable, file, format!("no template uses the variable `{name}`")).hint(hint);
        }
    }

    fn fail(&mut self, code: Code, origin: &Origin, message: String) {
        self.findings.add(code, origin, message);
        self.spec.parsed_completely = false;
    }
}

fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
