//! Follows Terraform's references from a document to the locals, variables, blocks and files that they lead to.
//! Nothing is evaluated: if none of those has changed, neither has the result.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::hcl::{EXPRESSION, HclFile};
use super::{Usage, owner};
use crate::base::{Memo, charset, outline, pattern, read_bounded};
use crate::commands::diff::keys::{self, Step, visit_leaves};
use crate::commands::diff::side::Files;
use crate::commands::diff::values::{Effect, Entry, Values, Visibility};
use crate::document::{Node, yaml};
use crate::secret::names_a_secret;
use crate::source::SourceFile;

/// The resources whose results are made from all their arguments. Of any other, only a name is.
const GENERATORS: &str = "^(random_|tls_|template_|cloudinit_|ignition_|local_|terraform_data|null_resource)";

/// A module may call itself. Beneath this many calls, all arguments of a call count.
const NESTED_CALLS: usize = 8;

/// The Terraform files of one side. Each is read once, and parsed only if it has a name that is looked for.
pub struct Modules<'a> {
    files: &'a Files,
    parsed: Memo<PathBuf, Option<Arc<HclFile>>>,
    folders: Memo<PathBuf, Arc<Vec<Arc<HclFile>>>>,
    calls: OnceLock<Vec<Call>>,
}

/// A call of a local module.
struct Call {
    target: PathBuf,
    name: String,
    scope: Scope,
    block: Node,
}

/// The module in which names are looked up.
#[derive(Clone)]
pub struct Scope {
    folder: PathBuf,
    /// The file that holds the document. Its names hide those of its neighbours, which may be the other side.
    own_file: Option<Arc<HclFile>>,
    /// The call whose output led into the module. Its arguments are the module's variables.
    call: Option<Arc<Call>>,
}

impl<'a> Modules<'a> {
    pub fn new(files: &'a Files) -> Self {
        Self { files, parsed: Memo::default(), folders: Memo::default(), calls: OnceLock::new() }
    }

    /// `source` is a file that has been read already, which may be a pipe.
    pub fn scope_of(&self, source: &SourceFile) -> (Scope, Option<Arc<HclFile>>) {
        let path = Path::new(source.name());
        let own_file = self.parsed.get(path.to_owned(), || Some(Arc::new(HclFile::new(source.name(), source.text()))));
        (
            Scope { folder: path.parent().unwrap_or(Path::new("")).to_owned(), own_file: own_file.clone(), call: None },
            own_file,
        )
    }

    pub fn file(&self, path: &Path) -> Option<Arc<HclFile>> {
        let read = || Some(Arc::new(HclFile::new(&path.display().to_string(), &self.files.text(path)?)));
        self.parsed.get(path.to_owned(), read)
    }

    fn files_in(&self, folder: &Path) -> Arc<Vec<Arc<HclFile>>> {
        self.folders.get(folder.to_owned(), || {
            let mut names = self.files.system.names_in(folder);
            names.retain(|name| [".tf", ".tofu", ".tf.json"].iter().any(|it| name.to_string_lossy().ends_with(it)));
            names.sort();
            Arc::new(names.iter().filter_map(|name| self.file(&folder.join(name))).collect())
        })
    }

    /// The blocks of one type, such as `aws_eks_node_group`, each with its name.
    pub fn blocks(&self, scope: &Scope, kind: &str) -> Vec<(String, Node)> {
        let files = self.files_in(&scope.folder);
        let mut blocks: Vec<(String, Node)> = Vec::new();
        for file in scope.own_file.iter().chain(files.iter()).filter(|file| file.source.text().contains(kind)) {
            for (name, block) in file.tree().into_iter().flat_map(|tree| tree.entries()) {
                if name.split('.').next() == Some(kind) && blocks.iter().all(|(known, _)| known != name) {
                    blocks.push((name.to_owned(), block.clone()));
                }
            }
        }
        blocks
    }

    /// Each definition of `name`. A file that mentions it and cannot be parsed stands for one as a whole.
    fn definitions(&self, scope: &Scope, name: &str) -> Vec<Node> {
        let word = name.rsplit('.').next().unwrap_or(name);
        let in_file = |file: &Arc<HclFile>| match file.source.text().contains(word).then(|| file.tree())? {
            Some(tree) => tree.get(name).cloned(),
            None => Entry::of_text(&outline::marker(file.source.text()), Effect::Uncertain, Visibility::Withheld)
                .nodes
                .pop(),
        };
        let (own, files) = (scope.own_file.as_ref().and_then(in_file), self.files_in(&scope.folder));
        let others = files.iter().filter(|file| own.is_none() || file.source.name().ends_with("override.tf"));
        others.filter_map(in_file).chain(own.clone()).collect()
    }

    /// The calls that lead down from the modules in which something has changed. No other call can have a new argument.
    fn calls(&self) -> &[Call] {
        self.calls.get_or_init(|| {
            let changed = self
                .files
                .changed
                .iter()
                .filter(|path| has_extension(path, &[".tf", ".tofu", ".tfvars", ".tfvars.json"]));
            let mut pending: Vec<PathBuf> =
                changed.flat_map(|path| path.ancestors().skip(1).take(2)).map(Path::to_owned).collect();
            let (mut seen, mut calls) = (HashSet::new(), Vec::new());
            while let Some(folder) = pending.pop() {
                if !seen.insert(folder.clone()) {
                    continue;
                }
                let scope = Scope { folder, own_file: None, call: None };
                for (name, block) in self.blocks(&scope, "module") {
                    if let Some(target) = self.local_source(&scope, &block) {
                        pending.push(target.clone());
                        calls.push(Call { target, name, scope: scope.clone(), block });
                    }
                }
            }
            calls
        })
    }

    fn local_source(&self, scope: &Scope, call: &Node) -> Option<PathBuf> {
        let source = call.expose_at("source").filter(|source| source.starts_with('.'))?;
        Some(self.files.system.identity(&Path::new(".").join(&scope.folder).join(source)))
    }

    /// The values that a changed `.tfvars` file or Terragrunt's `inputs` may give the module in `folder`.
    fn inputs(&self, path: &Path, folder: &Path) -> Option<Node> {
        let is_other_module = path.parent().is_some_and(|it| it != folder && !self.files_in(it).is_empty());
        match () {
            () if is_other_module => None,
            () if has_extension(path, &[".tfvars"]) => Some(Node::clone(self.file(path)?.tree()?)),
            () if has_extension(path, &[".hcl"]) => self.file(path)?.tree()?.get("inputs").cloned(),
            () => yaml::read::documents(SourceFile::new("", self.files.text(path)?)).ok()?.pop(),
        }
    }
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    extensions.iter().any(|extension| path.to_string_lossy().ends_with(extension))
}

/// Collects all that the expressions of one member refer to.
pub struct Follower<'a> {
    modules: &'a Modules<'a>,
    values: &'a mut Values,
    home: PathBuf,
    /// The block that holds the document, whose `for_each` gives `each`.
    block: &'a Node,
    /// Whether a value or a file is a document that is compared by itself.
    is_document: &'a dyn Fn(&str, Option<&Node>) -> bool,
    pending: Vec<(Scope, Usage)>,
    seen: HashSet<(PathBuf, Option<String>, Usage)>,
}

/// Where the values of a definition are filed.
struct Filing {
    key: String,
    definition: String,
    setter: Option<String>,
}

impl<'a> Follower<'a> {
    pub fn new(
        modules: &'a Modules<'a>,
        values: &'a mut Values,
        scope: &Scope,
        block: &'a Node,
        is_document: &'a dyn Fn(&str, Option<&Node>) -> bool,
    ) -> Self {
        let home = modules.files.system.identity(&Path::new(".").join(&scope.folder));
        Self { modules, values, home, block, is_document, pending: Vec::new(), seen: HashSet::new() }
    }

    pub fn follow(mut self, scope: &Scope, usages: Vec<Usage>) {
        let reference = pattern(r#"\b(data\.\w+|[A-Za-z_]\w*)\.([\w-]+)((?:\.[\w-]+|\["[^"$]*"\]|\[\d+\])*)"#);
        self.pending.extend(usages.into_iter().map(|usage| (scope.clone(), usage)));
        while let Some((scope, usage)) = self.pending.pop() {
            if !self.seen.insert((
                scope.folder.clone(),
                scope.call.as_ref().map(|call| call.name.clone()),
                usage.clone(),
            )) {
                continue;
            } else if usage.is_path {
                self.add_file(&scope, &usage.expression, usage.effect.min(Effect::Uncertain), false);
                continue;
            }
            for found in reference.captures_iter(&usage.expression) {
                let keys = pattern(r#"\.([\w-]+)|\["([^"]*)"\]"#);
                let keys: Vec<&str> =
                    keys.captures_iter(&found[3]).filter_map(|it| Some(it.get(1).or(it.get(2))?.as_str())).collect();
                self.follow_reference(&scope, &found[1], &found[2], &keys, &usage.of_part(&found[0]));
            }
            let is_all_of_it =
                pattern(r"^\$\{(base64(encode|gzip)\()?(file|filebase64|templatefile)\(").is_match(&usage.expression);
            let effect = if is_all_of_it { usage.effect } else { usage.effect.min(Effect::Uncertain) };
            let string = pattern(r#"(\b(?:template)?file\w*\(\s*)?"((?:\$\{[^}]*\}|[^"\s])+)""#);
            for found in string.captures_iter(&usage.expression) {
                self.add_file(&scope, &found[2], effect, found.get(1).is_some());
            }
        }
    }

    fn follow_reference(&mut self, scope: &Scope, kind: &str, name: &str, keys: &[&str], usage: &Usage) {
        let whole = usage.indirect();
        match kind {
            "path" | "terraform" | "self" => {}
            "var" => self.follow_variable(scope, name, keys, usage),
            "each" | "count" => {
                let key = if kind == "each" { "for_each" } else { "count" };
                let filing = self.filing(scope, key);
                self.block.get(key).into_iter().for_each(|node| self.add(scope, &filing, node, &[], &whole));
            }
            _ => {
                let filing = self.filing(scope, &format!("{kind}.{name}"));
                for node in self.modules.definitions(scope, &format!("{kind}.{name}")) {
                    let attribute = keys.first().copied().unwrap_or_default();
                    if kind == "local" || node.table().is_none() {
                        self.add(scope, &filing, &node, keys, usage);
                    } else if let Some(folder) = self.modules.local_source(scope, &node).filter(|_| kind == "module") {
                        let call = Call { target: folder, name: filing.key.clone(), scope: scope.clone(), block: node };
                        self.follow_output(&filing, call.into(), keys, &whole);
                    } else if kind.starts_with("data.")
                        || pattern(GENERATORS).is_match(kind)
                        || (kind == "module" && makes_text(&node, attribute))
                    {
                        self.add(scope, &filing, &node, &[], &whole);
                    } else {
                        for keys in [keys, &["name"], &["name_prefix"]].into_iter().filter(|keys| !keys.is_empty()) {
                            self.add(scope, &filing, &node, keys, &whole);
                        }
                        // A launch template that has user data is a member of its own.
                        if kind == "aws_launch_template" && node.get("user_data").is_none() {
                            self.add(scope, &filing, &node, &["image_id"], usage);
                        }
                    }
                }
            }
        }
    }

    /// Without `keys`, all outputs are meant.
    fn follow_output(&mut self, filing: &Filing, call: Arc<Call>, keys: &[&str], usage: &Usage) {
        let inner = Scope { folder: call.target.clone(), own_file: None, call: Some(Arc::clone(&call)) };
        let depth = std::iter::successors(Some(&call), |call| call.scope.call.as_ref()).count();
        let name = format!("output.{}", keys.first().copied().unwrap_or_default());
        let outputs =
            if depth < NESTED_CALLS && !keys.is_empty() { self.modules.definitions(&inner, &name) } else { Vec::new() };
        let of_output = self.filing(&inner, &name);
        outputs.iter().for_each(|output| self.add(&inner, &of_output, output, &["value"], usage));
        self.add(&call.scope, filing, &call.block, if outputs.is_empty() { &[] } else { &["source"] }, usage);
    }

    fn follow_variable(&mut self, scope: &Scope, name: &str, keys: &[&str], usage: &Usage) {
        let (modules, mut usage) = (self.modules, usage.clone());
        let filing = self.filing(scope, &format!("var.{name}"));
        let declarations = modules.definitions(scope, &format!("variable.{name}"));
        if declarations.iter().any(|block| block.flag("sensitive") == Some(true)) {
            usage.visibility = Visibility::Secret;
        }
        // A caller may override the default, and a type may have defaults of its own.
        for block in &declarations {
            for (part, keys) in [("default", keys), ("type", &[])] {
                let value = if block.table().is_some() { block.get(part) } else { Some(block) };
                let filing = Filing {
                    key: format!("{} ({part})", filing.key),
                    definition: filing.definition.clone(),
                    setter: None,
                };
                if let Some(value) = value.filter(|it| part == "default" || super::spelling(it).contains("optional(")) {
                    self.add(scope, &filing, value, keys, &usage.indirect());
                }
            }
        }
        if let Some(call) = &scope.call {
            return call
                .block
                .get(name)
                .into_iter()
                .for_each(|value| self.add(&call.scope, &filing, value, keys, &usage));
        }
        let folder = modules.files.system.identity(&Path::new(".").join(&scope.folder));
        let set_by = |setter: &str, is_always_read: bool| Filing {
            key: format!("{} ({setter})", filing.key),
            definition: filing.definition.clone(),
            setter: (!is_always_read).then(|| setter.to_owned()),
        };
        for path in
            modules.files.changed.iter().filter(|path| has_extension(path, &[".tfvars", ".tfvars.json", ".hcl"]))
        {
            let Some(inputs) = modules.inputs(path, &folder) else { continue };
            let is_own = path.parent() == Some(&folder);
            let is_always_read = is_own && pattern(r"(\bterraform|\.auto)\.tfvars").is_match(&path.to_string_lossy());
            let filing = set_by(&modules.files.label(path), is_always_read);
            self.values.consulted.extend(filing.setter.clone());
            let usage = if path.starts_with(&folder) { usage.clone() } else { usage.indirect() };
            let outside =
                Scope { folder: path.parent().unwrap_or(path).to_owned(), own_file: modules.file(path), call: None };
            inputs.get(name).into_iter().for_each(|value| self.add(&outside, &filing, value, keys, &usage));
        }
        for call in modules.calls().iter().filter(|call| call.target == folder) {
            let filing = set_by(&format!("{} in {}", call.name, modules.files.label(&call.scope.folder)), false);
            self.values.consulted.extend(filing.setter.clone());
            call.block.get(name).into_iter().for_each(|value| self.add(&call.scope, &filing, value, keys, &usage));
        }
    }

    fn filing(&mut self, scope: &Scope, name: &str) -> Filing {
        let key = match (&scope.call, self.modules.files.system.identity(&Path::new(".").join(&scope.folder))) {
            (Some(call), _) => format!("{}: {name}", call.name),
            (None, folder) if folder == self.home => name.to_owned(),
            (None, folder) => format!("{}/: {name}", self.modules.files.label(&folder)),
        };
        self.values.consulted.insert(key.clone());
        Filing { definition: key.clone(), key, setter: None }
    }

    /// Adds the part of `node` that `keys` lead to.
    fn add(&mut self, scope: &Scope, filing: &Filing, mut node: &Node, keys: &[&str], usage: &Usage) {
        let (mut path, mut usage) = (Vec::new(), usage.clone());
        for key in keys {
            if let Some(expression) = node.get(EXPRESSION) {
                usage = usage.indirect();
                self.add_leaf(scope, filing, &path, expression, &usage);
            }
            match node.get(key) {
                Some(inner) if node.get(&format!("{key} 1")).is_none() => node = inner,
                None if node.table().is_some()
                    && !node.entries().any(|(key, _)| outline::has_marker(key))
                    && node.get(EXPRESSION).is_none() =>
                {
                    return;
                }
                _ => {
                    usage = usage.indirect();
                    break;
                }
            }
            path.push(Step::Key(key));
        }
        let mut leaves = Vec::new();
        visit_leaves(node, &mut Vec::new(), false, &mut |inner, leaf| leaves.push(([&path[..], inner].concat(), leaf)));
        for (whole_path, leaf) in leaves {
            let is_harmless = keys::names(&whole_path[path.len()..])
                .next_back()
                .is_some_and(|key| key.contains('_') && owner::is_harmless(key));
            let is_computed = whole_path.len() > path.len() && node.get(EXPRESSION).is_some();
            if !is_harmless {
                self.add_leaf(
                    scope,
                    filing,
                    &whole_path,
                    leaf,
                    &if is_computed { usage.indirect() } else { usage.clone() },
                );
            }
        }
    }

    fn add_leaf(&mut self, scope: &Scope, filing: &Filing, path: &[Step<'_>], leaf: &Node, usage: &Usage) {
        if (self.is_document)(leaf.origin.file_name(), Some(leaf)) {
            return;
        }
        let is_secret = filing.definition.split(['.', ' ']).any(names_a_secret);
        let visibility = if is_secret { Visibility::Secret } else { usage.visibility_of(keys::visibility(path, leaf)) };
        let (definition, setter) = (Some(filing.definition.clone()), filing.setter.clone());
        let entry = Entry { definition, setter, ..Entry::new(leaf.clone(), usage.effect, visibility) };
        let key = keys::dotted(&filing.key, path);
        self.pending.extend(Usage::all_in(&key, &entry).into_iter().map(|usage| (scope.clone(), usage)));
        self.values.insert(key, entry);
    }

    /// Adds the file that `path` names, if there is one. A path that is computed stands for each changed file that fits.
    /// With `is_read`, the string is the argument of a function that reads a file.
    fn add_file(&mut self, scope: &Scope, path: &str, effect: Effect, is_read: bool) {
        let files = self.modules.files;
        let is_from_module = !path.starts_with("${") || path.starts_with("${path.module}");
        let path = pattern(r"^\$\{(path\.\w+|get_terragrunt_dir\(\))\}").replace(path, ".").into_owned();
        let (own, name) = (scope.folder.join(&path), path.trim_start_matches("./"));
        let changed_that = |fits: &dyn Fn(&Path) -> bool| {
            let fitting = files.changed.iter().filter(|it| fits(it) && !has_extension(it, &[".tf", ".tofu", ".md"]));
            Vec::from_iter(fitting.map(|it| (it.clone(), files.label(it), effect.min(Effect::Uncertain))))
        };
        let candidates = match path.rsplit_once('}') {
            // The path is from the root module, which may be any that calls this one.
            None if is_read && files.system.open(&own).is_err() => changed_that(&|it| it.ends_with(name)),
            None => vec![(own, name.to_owned(), effect)],
            Some((_, end)) if is_read || end.contains('.') => {
                let start = path.split("${").next().and_then(|it| it.rsplit_once('/')).map_or("", |(it, _)| it);
                let folder = files.system.identity(&Path::new(".").join(&scope.folder).join(start));
                let may_be_anywhere = !is_from_module && is_read && !end.is_empty();
                changed_that(&|it| (may_be_anywhere || it.starts_with(&folder)) && has_extension(it, &[end]))
            }
            Some(_) => Vec::new(),
        };
        for (file, name, effect) in candidates {
            let Some(bytes) = files.system.open(&file).ok().and_then(|file| read_bounded(file).ok()) else { continue };
            if !(self.is_document)(&file.display().to_string(), None) {
                let text =
                    charset::decode(&bytes).map_or_else(|_| crate::base::base64::encode(&bytes), |(text, _)| text);
                let filing = self.filing(scope, &format!("the file {name}"));
                let entry = Entry::of_text(&text, effect, Visibility::Withheld);
                self.values.insert(filing.key, Entry { definition: Some(filing.definition), ..entry });
            }
        }
    }
}

/// Whether the output `attribute` of a module that is not here is made from all its arguments, as user data is.
fn makes_text(call: &Node, attribute: &str) -> bool {
    owner::names_user_data(attribute)
        || attribute.contains("rendered")
        || ["spec", "spec_text", "layer"].iter().any(|key| call.get(key).is_some())
}
