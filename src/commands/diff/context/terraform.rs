//! Follows Terraform's references from a document to the locals, variables, blocks and files that they lead to.
//! Nothing is evaluated: if none of those has changed, neither has the result.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::hcl::EXPRESSION;
use super::modules::{Call, Modules, Scope, has_extension};
use super::{Usage, owner};
use crate::base::{PathText, charset, outline, pattern, read_bounded};
use crate::commands::diff::keys::{self, Step, visit_leaves};
use crate::commands::diff::values::{Effect, Entry, Values, Visibility};
use crate::document::{Node, yaml};
use crate::secret::names_a_secret;
use crate::source::SourceFile;

/// The resources whose results are made from all their arguments. Of any other, only a name is.
const GENERATORS: &str = "^(random_|tls_|template_|cloudinit_|ignition_|local_|terraform_data|null_resource)";

/// A module may call itself. Beneath this many calls, all arguments of a call count.
const NESTED_CALLS: usize = 8;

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

/// What Terraform does with the file that a string names.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    /// The string may be no path at all.
    Perhaps,
    AsText,
    AsData,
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
        let home = modules.real_folder(scope);
        Self { modules, values, home, block, is_document, pending: Vec::new(), seen: HashSet::new() }
    }

    pub fn follow(mut self, scope: &Scope, usages: &[Usage]) {
        let reference = pattern(r#"\b(data\.\w+|[A-Za-z_]\w*)\.([\w-]+)((?:\.[\w-]+|\["[^"$]*"\]|\[\d+\])*)"#);
        for scope in self.modules.linking_to(scope).iter().chain([scope]) {
            self.pending.extend(usages.iter().map(|usage| (scope.clone(), usage.clone())));
        }
        while let Some((scope, usage)) = self.pending.pop() {
            if !self.seen.insert((
                scope.folder.clone(),
                scope.call.as_ref().map(|call| call.name.clone()),
                usage.clone(),
            )) {
                continue;
            } else if usage.is_path {
                self.add_file(&scope, &usage.expression, usage.effect.min(Effect::Uncertain), Reading::Perhaps);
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
            let string =
                pattern(r#"(\b(?:(?:template)?file\w*|find_in_parent_folders)\(\s*)?"((?:\$\{[^}]*\}|[^"\s])+)""#);
            for found in string.captures_iter(&usage.expression) {
                let reading = match found.get(1) {
                    Some(call) if usage.expression[..call.start()].ends_with("yamldecode(") => Reading::AsData,
                    Some(_) => Reading::AsText,
                    None => Reading::Perhaps,
                };
                self.add_file(&scope, &found[2], effect, reading);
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
            return self.add_argument(call, name, &filing, keys, &usage);
        }
        let folder = modules.real_folder(scope);
        let set_by = |setter: &str, is_always_read: bool| Filing {
            key: format!("{} ({setter})", filing.key),
            definition: filing.definition.clone(),
            setter: (!is_always_read).then(|| setter.to_owned()),
        };
        for path in modules.input_files() {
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
            self.add_argument(call, name, &set_by(&modules.label(call), false), keys, &usage);
        }
    }

    /// Adds the argument `name` of a call, and the `for_each` of that call if the argument takes its value from there.
    fn add_argument(&mut self, call: &Call, name: &str, filing: &Filing, keys: &[&str], usage: &Usage) {
        let Some(value) = call.block.get(name) else { return };
        self.values.consulted.extend(filing.setter.clone());
        self.add(&call.scope, filing, value, keys, usage);
        if let Some(items) = call.block.get("for_each").filter(|_| super::spelling(value).contains("each.")) {
            let filing = self.filing(&call.scope, &format!("{}.for_each", call.name));
            self.add(&call.scope, &filing, items, &[], &usage.indirect());
        }
    }

    /// Adds what decides whether the block `name` counts as it is written: its overrides, and the calls of its module.
    pub fn add_block(&mut self, scope: &Scope, name: &str) {
        let usage = Usage::uncertain("");
        let (modules, filing) = (self.modules, self.filing(scope, &format!("the override of {name}")));
        modules.overrides(scope, name).iter().for_each(|block| self.add(scope, &filing, block, &[], &usage));
        let mut folders = vec![self.home.clone()];
        for call in modules.calls() {
            self.values.consulted.insert(modules.label(call));
            self.filing(&call.scope, &call.name);
        }
        for _ in 0..NESTED_CALLS {
            let calls = Vec::from_iter(modules.calls().iter().filter(|call| folders.contains(&call.target)));
            for call in &calls {
                let filing = self.filing(&call.scope, &call.name);
                let filing = Filing { setter: Some(modules.label(call)), ..filing };
                let usage = Usage { visibility: Visibility::Shown, ..usage.clone() };
                let target = Node::new_text(modules.files.label(&call.target), &call.block.origin);
                self.add_leaf(&call.scope, &filing, &[Step::Key("source")], &target, &usage);
                self.add(&call.scope, &filing, &call.block, &["count"], &usage);
            }
            folders = calls.iter().map(|call| call.scope.folder.clone()).collect();
        }
    }

    fn filing(&mut self, scope: &Scope, name: &str) -> Filing {
        let key = match (&scope.call, self.modules.real_folder(scope)) {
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
    fn add_file(&mut self, scope: &Scope, path: &str, effect: Effect, reading: Reading) {
        let (files, is_read) = (self.modules.files, reading != Reading::Perhaps);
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
                let folder = files.system.folder_identity(&scope.folder.join(start));
                let may_be_anywhere = !is_from_module && is_read && !end.is_empty();
                changed_that(&|it| (may_be_anywhere || it.starts_with(&folder)) && has_extension(it, &[end]))
            }
            Some(_) => Vec::new(),
        };
        for (file, name, effect) in candidates {
            let Some(bytes) = files.system.open(&file).ok().and_then(|file| read_bounded(file).ok()) else { continue };
            if !(self.is_document)(&file.with_slashes(), None) {
                let text =
                    charset::decode(&bytes).map_or_else(|_| crate::base::base64::encode(&bytes), |(text, _)| text);
                let text = if reading == Reading::AsData { as_data(&text).unwrap_or(text) } else { text };
                let filing = self.filing(scope, &format!("the file {name}"));
                self.values.define(filing.key, Entry::of_text(&text, effect, Visibility::Withheld));
            }
        }
    }
}

/// The values of YAML, without its comments and its layout.
fn as_data(text: &str) -> Option<String> {
    let documents = yaml::read::documents(SourceFile::new("", text)).ok()?;
    documents.iter().map(|document| Some(format!("{:#}", document.expose_as_json()?))).collect()
}

/// Whether the output `attribute` of a module that is not here is made from all its arguments, as user data is.
fn makes_text(call: &Node, attribute: &str) -> bool {
    owner::names_user_data(attribute)
        || attribute.contains("rendered")
        || ["spec", "spec_text", "layer"].iter().any(|key| call.get(key).is_some())
}
