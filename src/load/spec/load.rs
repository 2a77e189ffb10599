//! Reads a spec with all that it extends, and merges the layers.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::layer::ParsedLayer;
use super::merge;
use crate::base::limits::{DEPTH, LAYER_BYTES, LAYERS, in_mib};
use crate::base::{CachedSystem, HostSystem, LocalSystem, choices, near_miss};
use crate::document::Node;
use crate::load::Input;
use crate::load::cache::LoadCache;
use crate::load::template::provenance::VariablePlaces;
use crate::load::template::spelling::Spellings;
use crate::load::template::unknown::UnknownValues;
use crate::load::template::variables::{self, VariableSet, VariableSource, Variables};
use crate::load::template::{Runner, builtin};
use crate::model::Expr;
use crate::model::registry::login_name;
use crate::report::{Allowance, Code, Findings};
use crate::source::{Origin, SourceFile};

/// A spec as it is written: its layers are merged, but its sources are not read yet.
pub struct Spec {
    /// The merged layers. Its origin is the file that the user named.
    pub root: Node<Expr>,
    /// This is false if a layer or a part of one could not be read. No key can then be called missing.
    pub parsed_completely: bool,
    /// This is false for a TOML file with no bootdata keys, which is finished user data.
    pub uses_extensions: bool,
    /// Whether a file turned out to be MIME, YAML or another format that no spec has.
    pub has_other_format: bool,
    /// Every layer that was read.
    pub files: Vec<PathBuf>,
    /// The variables that are set and that one of its templates mentions.
    pub used_variables: Vec<String>,
    pub variable_places: VariablePlaces,
    pub unknown_values: UnknownValues,
    /// What its `allow` accepts.
    pub allowances: Vec<Allowance>,
}

impl Spec {
    /// The hosts under `[registries]`, of which the output may keep no trace.
    pub fn hosts(&self) -> Vec<String> {
        self.root.entries_at("registries").map(|(host, _)| login_name(host).to_owned()).collect()
    }

    /// Returns where the spec says `deliver = "boot"`, if it does.
    pub fn fetch_at_boot(&self) -> Option<&Origin> {
        self.root.at("secrets.deliver").filter(|node| node.literal() == Some("boot")).map(|node| &node.origin)
    }
}

/// What a spec is loaded with.
#[derive(Clone)]
pub struct LoadOptions {
    pub layers: Vec<Input>,
    /// The variables of a fleet, lowest first. All are beneath those of `variable_files`.
    pub fleet_variables: Vec<VariableSource>,
    pub variable_files: Vec<Input>,
    pub variables: Variables,
    /// How the numbers in `variables` were typed.
    pub spellings: Spellings,
    /// If this is set, a template that lacks variables is read with holes, in the version of this number.
    pub template_version: Option<usize>,
    pub system: Arc<dyn HostSystem>,
    /// It is set only for one run over many specs, during which no file is expected to change.
    pub cache: Option<Arc<LoadCache>>,
}

impl LoadOptions {
    /// The same options, with which each file is read and parsed only once.
    pub fn with_cache(self) -> Self {
        if self.cache.is_some() {
            return self;
        }
        Self { system: Arc::new(CachedSystem::new(&self.system)), cache: Some(Arc::default()), ..self }
    }
}

impl Default for LoadOptions {
    fn default() -> Self {
        let (layers, fleet_variables, variable_files, variables, spellings, cache) = Default::default();
        Self {
            layers,
            fleet_variables,
            variable_files,
            variables,
            spellings,
            template_version: None,
            system: Arc::new(LocalSystem),
            cache,
        }
    }
}

pub fn load(input: &Input, options: &LoadOptions, findings: &mut Findings) -> Spec {
    let file = Origin::named(input.name());
    let flags = VariableSet::new(options.variables.clone()).with_spellings(options.spellings.clone());
    let sets = variables::gather(options, findings);
    let mut loader = Loader {
        spec: Spec {
            root: Node::new_table([], &file),
            parsed_completely: true,
            uses_extensions: !options.layers.is_empty(),
            has_other_format: false,
            files: Vec::new(),
            used_variables: Vec::new(),
            variable_places: VariablePlaces::default(),
            allowances: Vec::new(),
            unknown_values: UnknownValues::default(),
        },
        // Without all its variables, a template would only report what is missing.
        runner: sets.as_ref().map(|sets| Runner::new(sets, &flags, options.cache.clone())),
        sets: sets.unwrap_or_default(),
        cache: options.cache.as_deref(),
        template_version: options.template_version,
        bytes: 0,
        mentions: None,
        system: &*options.system,
        open: Vec::new(),
        merged: HashSet::new(),
        findings,
    };
    for layer in std::iter::once(input).chain(&options.layers) {
        loader.layer(layer, &Origin::named(layer.name()));
    }
    // The flags of a fleet serve all its members, of which some may have no template.
    let no_flags = Variables::new();
    loader.report_unused(if options.fleet_variables.is_empty() { &options.variables } else { &no_flags }, &file);
    let Loader { mut spec, findings, sets, mentions, runner, .. } = loader;
    spec.used_variables = mentions.unwrap_or_default();
    spec.used_variables.retain(|name| runner.as_ref().is_some_and(|it| it.variables.values.contains_key(name)));
    spec.variable_places = VariablePlaces { sets, flags: options.variables.keys().cloned().collect() };
    spec.root.origin = file;
    for item in spec.root.items_at("allow") {
        match item.literal().map(str::parse) {
            Some(Ok(allowance)) => spec.allowances.push(allowance),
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
    /// The files and tables that set variables, lowest first.
    sets: Vec<Arc<VariableSet>>,
    cache: Option<&'a LoadCache>,
    template_version: Option<usize>,
    /// The size of the layers that were read so far.
    bytes: usize,
    /// The variables that templates mention; `None` until there is a template.
    mentions: Option<Vec<String>>,
    system: &'a dyn HostSystem,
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
        if let Some(parsed) = input.as_parsed() {
            let layer = ParsedLayer::expand(parsed.clone(), input.folder(), self.findings);
            return self.merge(layer, input.folder(), input.path().to_owned());
        }
        let text = input.read_text(self.system);
        self.bytes += text.as_ref().map_or(0, String::len);
        if self.is_past_limits() {
            let message = format!("a spec may have {LAYERS} layers, of {} together", in_mib(LAYER_BYTES));
            return self.fail(Code::PastLimit, named_at, message);
        }
        match text {
            Ok(text) => {
                let identity = self.system.identity(input.path());
                self.text(SourceFile::new(input.name(), text), input.is_template(), input.folder(), identity);
            }
            Err(error) => {
                input.report(&error, named_at, self.findings);
                self.spec.parsed_completely = false;
            }
        }
    }

    fn text(&mut self, file: SourceFile, is_template: bool, folder: &Path, identity: PathBuf) {
        self.spec.uses_extensions |= is_template;
        let layer = if is_template { self.run_template(file, folder) } else { self.parse(file, folder) };
        self.merge(layer, folder, identity);
    }

    /// Merges what `layer` extends, and then the layer itself.
    fn merge(&mut self, layer: ParsedLayer, folder: &Path, identity: PathBuf) {
        self.spec.parsed_completely &= layer.parsed_completely;
        self.spec.uses_extensions |= layer.uses_extensions;
        self.spec.has_other_format |= layer.has_other_format;
        let Some(mut root) = layer.root else { return };
        let defaults = root.take("vars").filter(|table| table.table().is_some());
        let outer_variables = defaults.and_then(|table| self.add_defaults(&table));
        self.open.push(identity.clone());
        for beneath in root.take("extends").iter().flat_map(Node::items) {
            self.extend(beneath, folder);
        }
        self.open.pop();
        if let Some((runner, variables)) = self.runner.as_mut().zip(outer_variables) {
            runner.replace_variables(variables);
        }
        self.merged.insert(identity);
        // What lies beneath is not known if a template lacks its variables, or if a layer is found by itself.
        let is_alone = self.template_version.is_some() && !self.spec.root.has_entries();
        let is_beneath_known =
            !is_alone && self.spec.unknown_values.versions == 0 && !self.findings.has(Code::NotChecked);
        let mut of_merging = self.findings.trial();
        merge::merge_file(&mut self.spec.root, root, &mut of_merging);
        of_merging.retain(|finding| is_beneath_known || !finding.is(Code::NothingToRemove));
        self.findings.absorb(of_merging);
    }

    /// Puts `[vars]` beneath the variables, and returns those as they were.
    fn add_defaults(&mut self, table: &Node<Expr>) -> Option<VariableSet> {
        let table = table.map(&mut |expr, _| expr.literal().unwrap_or_default().to_owned());
        let defaults = Arc::new(VariableSet::of_table(&table));
        self.sets.insert(0, Arc::clone(&defaults));
        let runner = self.runner.as_mut()?;
        let all = variables::combine([&*defaults, &runner.variables]);
        Some(runner.replace_variables(all))
    }

    fn parse(&mut self, file: SourceFile, folder: &Path) -> ParsedLayer {
        let Some(cache) = self.cache else { return ParsedLayer::parse(file, folder, self.findings) };
        let origin = Origin::named(file.name());
        let parsed = cache.layers.get(file.name().to_owned(), || {
            let mut findings = Findings::default();
            Arc::new((ParsedLayer::parse(file, folder, &mut findings), findings))
        });
        if self.findings.replay(&parsed.1, &origin) { parsed.0.clone() } else { ParsedLayer::default() }
    }

    fn run_template(&mut self, file: SourceFile, folder: &Path) -> ParsedLayer {
        let Some(runner) = &mut self.runner else { return ParsedLayer::default() };
        let (file, mut while_running) = (Arc::new(file.template()), self.findings.trial());
        let expanded = runner.expand(&file, folder, &mut while_running);
        self.mentions.get_or_insert_default().extend(expanded.mentions);
        let document = match (self.template_version, Origin::whole(&file).outside_built_in()) {
            (Some(_), Some(named_at)) if expanded.lacks_variables => {
                self.spec.unknown_values.versions = self.spec.unknown_values.versions.max(1);
                self.findings
                    .add(Code::NotChecked, &named_at, "this built-in is not checked, because its variables are not set")
                    .lower_to_note();
                return ParsedLayer { parsed_completely: true, ..ParsedLayer::default() };
            }
            (Some(version), None) if expanded.lacks_variables => {
                self.spec.unknown_values.parse(&file, version, self.findings)
            }
            _ => {
                self.findings.absorb(while_running);
                expanded.document
            }
        };
        document.map(|parsed| ParsedLayer::expand(parsed, folder, self.findings)).unwrap_or_default()
    }

    fn extend(&mut self, item: &Node<Expr>, folder: &Path) {
        let Some(name) = item.literal() else {
            self.spec.parsed_completely = false;
            return;
        };
        let builtin = name.strip_prefix(builtin::PREFIX);
        let input = Input::file(folder.join(name));
        let identity = if builtin.is_some() { PathBuf::from(name) } else { self.system.identity(input.path()) };
        if self.open.contains(&identity) {
            return self.fail(Code::InvalidSpec, &item.origin, format!("`{name}` ends up extending itself"));
        }
        if self.open.len() >= DEPTH {
            return self.fail(Code::PastLimit, &item.origin, format!("`extends` goes more than {DEPTH} files deep"));
        }
        // A base that two layers share is merged only once, or it would undo the first of them.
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

    /// Only likely typos are reported, since one command may serve specs with different needs.
    fn report_unused(&mut self, flags: &Variables, file: &Origin) {
        let Some(given) = self.runner.as_ref().map(|it| &it.variables.values) else {
            return;
        };
        if !self.spec.parsed_completely {
            return;
        }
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
