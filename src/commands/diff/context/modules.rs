//! The Terraform modules of one side: their definitions, their calls of each other, and the files that set their variables.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::hcl::HclFile;
use crate::base::{Memo, PathText, is_skipped, outline, pattern};
use crate::commands::diff::side::Files;
use crate::document::Node;
use crate::source::{Origin, SourceFile};

const MODULE_FILES: [&str; 5] = [".tf", ".tofu", ".tf.json", ".tfvars", ".tfvars.json"];

/// The Terraform files of one side. Each is read once, and parsed only if it has a name that is looked for.
pub struct Modules<'a> {
    pub files: &'a Files,
    parsed: Memo<PathBuf, Option<Arc<HclFile>>>,
    folders: Memo<PathBuf, Arc<Vec<Arc<HclFile>>>>,
    calls: OnceLock<Vec<Call>>,
    input_files: OnceLock<Vec<PathBuf>>,
    /// The target and the path of each link in a module that has changed.
    links: OnceLock<Vec<(PathBuf, PathBuf)>>,
}

/// A call of a local module.
pub struct Call {
    pub target: PathBuf,
    pub name: String,
    pub scope: Scope,
    pub block: Node,
}

/// The module in which names are looked up.
#[derive(Clone)]
pub struct Scope {
    pub folder: PathBuf,
    /// The file that holds the document. Its names hide those of its neighbours, which may be the other side.
    pub own_file: Option<Arc<HclFile>>,
    /// The call whose output led into the module. Its arguments are the module's variables.
    pub call: Option<Arc<Call>>,
}

impl<'a> Modules<'a> {
    pub fn new(files: &'a Files) -> Self {
        let (parsed, folders, calls, input_files, links) = Default::default();
        Self { files, parsed, folders, calls, input_files, links }
    }

    /// `source` is a file that has been read already, which may be a pipe.
    pub fn scope_of(&self, source: &SourceFile) -> Scope {
        let path = Path::new(source.name());
        let own_file = self.parsed.get(path.to_owned(), || Some(Arc::new(HclFile::new(source.name(), source.text()))));
        Scope { folder: path.parent().unwrap_or(Path::new("")).to_owned(), own_file, call: None }
    }

    /// The real path of the module's folder.
    pub fn real_folder(&self, scope: &Scope) -> PathBuf {
        self.files.system.folder_identity(&scope.folder)
    }

    pub fn file(&self, path: &Path) -> Option<Arc<HclFile>> {
        let read = || Some(Arc::new(HclFile::new(&path.with_slashes(), &self.files.text(path)?)));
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
    pub fn definitions(&self, scope: &Scope, name: &str) -> Vec<Node> {
        let word = name.rsplit('.').next().unwrap_or(name);
        let in_file = |file: &Arc<HclFile>| match file.source.text().contains(word).then(|| file.tree())? {
            Some(tree) => tree.get(name).cloned(),
            None => Some(Node::new_text(outline::marker(file.source.text()), &Origin::named(""))),
        };
        let (own, files) = (scope.own_file.as_ref().and_then(in_file), self.files_in(&scope.folder));
        let others = files.iter().filter(|file| own.is_none() || is_override(file));
        others.filter_map(in_file).chain(own.clone()).collect()
    }

    /// The calls that lead down from the modules in which something has changed. No other call can have a new argument.
    pub fn calls(&self) -> &[Call] {
        self.calls.get_or_init(|| {
            let changed = self.files.changed.iter().filter(|path| has_extension(path, &MODULE_FILES));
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

    /// The other modules that have changed, and that have a link to the file of `scope`.
    pub fn linking_to(&self, scope: &Scope) -> Vec<Scope> {
        let Some(own) = scope.own_file.as_ref().map(|file| self.files.system.identity(Path::new(file.source.name())))
        else {
            return Vec::new();
        };
        let links = self.links.get_or_init(|| {
            let changed = self.files.changed.iter().filter(|path| has_extension(path, &MODULE_FILES));
            let folders = BTreeSet::from_iter(changed.filter_map(|path| path.parent()));
            let paths =
                folders.into_iter().flat_map(|it| self.files.system.names_in(it).into_iter().map(|name| it.join(name)));
            paths
                .map(|path| (self.files.system.identity(&path), path))
                .filter(|(target, path)| target != path)
                .collect()
        });
        let folders = links.iter().filter(|(target, _)| *target == own).filter_map(|(_, link)| link.parent());
        folders.map(|folder| Scope { folder: folder.to_owned(), own_file: None, call: None }).collect()
    }

    /// The name that `call` has on both sides.
    pub fn label(&self, call: &Call) -> String {
        format!("{} in {}", call.name, self.files.label(&call.scope.folder))
    }

    /// The blocks that Terraform merges into the block `name`.
    pub fn overrides(&self, scope: &Scope, name: &str) -> Vec<Node> {
        let files = self.files_in(&scope.folder);
        let overrides = files.iter().filter(|file| is_override(file));
        overrides.filter_map(|file| file.tree()?.get(name).cloned()).collect()
    }

    /// The changed files that may set variables, and each `terragrunt.hcl` that may read a changed file above it.
    pub fn input_files(&self) -> &[PathBuf] {
        self.input_files.get_or_init(|| {
            let changed =
                self.files.changed.iter().filter(|it| has_extension(it, &[".tfvars", ".tfvars.json", ".hcl"]));
            let mut found = BTreeSet::from_iter(changed.cloned());
            let shared = self.files.changed.iter().filter(|it| has_extension(it, &[".hcl", ".yaml", ".yml", ".json"]));
            let mut pending = Vec::from_iter(shared.filter_map(|path| Some(path.parent()?.to_owned())));
            let mut seen = HashSet::new();
            while let Some(folder) = pending.pop() {
                if !seen.insert(folder.clone()) {
                    continue;
                }
                for name in self.files.system.names_in(&folder) {
                    let path = folder.join(&name);
                    if name == "terragrunt.hcl" {
                        found.insert(path);
                    } else if !is_skipped(&name)
                        && self.files.system.is_folder(&path)
                        && self.files.system.identity(&path) == path
                    {
                        pending.push(path);
                    }
                }
            }
            found.into_iter().collect()
        })
    }

    pub fn local_source(&self, scope: &Scope, call: &Node) -> Option<PathBuf> {
        let source = call.expose_at("source").filter(|source| source.starts_with('.'))?;
        Some(self.files.system.folder_identity(&scope.folder.join(source)))
    }

    /// The values that a changed `.tfvars` file or Terragrunt's `inputs` may give the module in `folder`.
    pub fn inputs(&self, path: &Path, folder: &Path) -> Option<Node> {
        let is_other_module = path.parent().is_some_and(|it| it != folder && !self.files_in(it).is_empty());
        match () {
            () if is_other_module => None,
            () if has_extension(path, &[".tfvars"]) => Some(Node::clone(self.file(path)?.tree()?)),
            () if has_extension(path, &[".hcl"]) => self.file(path)?.tree()?.get("inputs").cloned(),
            () => self.files.documents(path)?.pop(),
        }
    }
}

fn is_override(file: &HclFile) -> bool {
    pattern(r"(^|[/_])override\.(tf|tofu)(\.json)?$").is_match(file.source.name())
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    extensions.iter().any(|extension| path.to_string_lossy().ends_with(extension))
}
