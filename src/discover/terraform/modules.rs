//! The modules that a run's files belong to or call. A file is parsed only when something is looked up in it.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use hcl_edit::Span;
use hcl_edit::structure::{Attribute, Block, Body};
use indexmap::IndexMap;

use super::spelling::key_at;
use super::syntax::{block_words, parse};
use crate::base::{HostSystem, PathText, pattern, read_text};
use crate::discover::recognise;
use crate::report::Findings;
use crate::source::{Origin, SourceFile};

pub struct HclFile {
    /// We cannot tell which values of HCL are secret, so all are masked.
    pub source: Arc<SourceFile>,
    /// Whether the run searches it. Otherwise it is only looked into.
    pub is_searched: bool,
    has_sign: OnceCell<bool>,
    body: OnceCell<Option<Body>>,
    /// The index of each block by its address, and of each local by `local.NAME`.
    addresses: OnceCell<IndexMap<String, usize>>,
}

#[derive(Default)]
pub struct Module {
    /// The folder as the user names it.
    pub folder: PathBuf,
    /// The files that override others come first.
    pub files: Vec<HclFile>,
    /// The `.tfvars` files, from the one that wins.
    pub variable_files: Vec<HclFile>,
    /// The real folders of the local modules that it calls.
    calls: Vec<PathBuf>,
}

/// The modules by their real folders. A file of another tool, such as Terragrunt, is a module by itself.
#[derive(Default)]
pub struct Modules(IndexMap<PathBuf, Module>);

/// A block, after those that override it.
#[derive(Clone)]
pub struct Definition<'a>(pub Vec<(&'a HclFile, &'a Block)>);

impl HclFile {
    fn new(name: &Path, text: String, is_searched: bool) -> Self {
        let source = Arc::new(SourceFile::new(name.with_slashes(), text).mask_all_values());
        Self { source, is_searched, has_sign: OnceCell::new(), body: OnceCell::new(), addresses: OnceCell::new() }
    }

    pub fn body(&self) -> Option<&Body> {
        self.body.get_or_init(|| parse(&self.source, &mut Findings::default())).as_ref()
    }

    pub fn key_at(&self, key: &impl Span) -> Origin {
        key_at(&Origin::whole(&self.source), key)
    }

    pub fn key_of(&self, attribute: &Attribute) -> Origin {
        self.key_at(&attribute.key)
    }

    /// Whether it may have or read user data. This is asked for each instance of its module.
    pub fn has_sign(&self) -> bool {
        *self.has_sign.get_or_init(|| recognise::has_sign_in_hcl(self.source.text()))
    }

    pub fn is_override(&self) -> bool {
        self.source.name().contains("override")
            && pattern(r"(^|[/\\_])override\.(tf|tofu)$").is_match(self.source.name())
    }

    /// Whether Terraform reads this file of variables without being told to.
    pub fn is_read_by_itself(&self) -> bool {
        pattern(r"((^|[/\\])terraform|\.auto)\.tfvars(\.json)?$").is_match(self.source.name())
    }

    fn block(&self, address: &str) -> Option<&Block> {
        let body = self.source.text().contains(address.rsplit('.').next()?).then(|| self.body())??;
        let addresses = self.addresses.get_or_init(|| {
            let blocks = body.iter().enumerate().filter_map(|(index, it)| Some((index, it.as_block()?)));
            let names = |block: &Block| match block.ident.as_str() {
                "locals" => block.body.attributes().map(|it| format!("local.{}", it.key.as_str())).collect(),
                _ => vec![block_words(block).join(".")],
            };
            blocks.flat_map(|(index, block)| names(block).into_iter().map(move |name| (name, index))).collect()
        });
        body.get(*addresses.get(address)?)?.as_block()
    }
}

impl<'a> Definition<'a> {
    pub fn attribute(&self, name: &str) -> Option<(&'a HclFile, &'a Attribute)> {
        self.0.iter().find_map(|(file, block)| Some((*file, block.body.get_attribute(name)?)))
    }

    /// Whether it declares a variable or an output that Terraform does not show.
    pub fn is_sensitive(&self) -> bool {
        ["sensitive", "ephemeral"]
            .iter()
            .filter_map(|key| self.attribute(key))
            .any(|(_, it)| it.value.as_bool() != Some(false))
    }

    /// The words of its address, such as `module` and `eks`.
    pub fn words(&self) -> Vec<&'a str> {
        self.0.first().map_or_else(Vec::new, |(_, block)| block_words(block))
    }
}

impl Module {
    /// The block at `address`, or the one that has the local. If two files have it, as two sides of a comparison do, that
    /// of the file named `near` counts.
    pub fn definition(&self, address: &str, near: &str) -> Option<Definition<'_>> {
        let (mut found, others): (Vec<_>, Vec<_>) = (self.files.iter())
            .filter_map(|file| Some((file, file.block(address)?)))
            .partition(|(file, _)| file.is_override());
        found.extend(others.iter().find(|(file, _)| file.source.name() == near).or(others.first()));
        (!found.is_empty()).then_some(Definition(found))
    }

    /// Whether several files have a block at `address` without overriding each other.
    pub fn is_repeated(&self, address: &str) -> bool {
        self.files.iter().filter(|file| !file.is_override() && file.block(address).is_some()).nth(1).is_some()
    }

    fn read(folder: &Path, given: &mut IndexMap<PathBuf, String>, system: &dyn HostSystem) -> Self {
        let mut paths = Vec::from_iter(system.names_in(folder).into_iter().map(|name| folder.join(name)));
        paths.extend(given.keys().filter(|path| path.parent() == Some(folder)).cloned());
        paths.sort();
        paths.dedup();
        let mut module = Self { folder: folder.to_owned(), ..Self::default() };
        for path in paths {
            let files = match path.to_string_lossy() {
                name if name.ends_with(".tf") || name.ends_with(".tofu") => &mut module.files,
                name if name.ends_with(".tfvars") || name.ends_with(".tfvars.json") => &mut module.variable_files,
                _ => continue,
            };
            let searched = given.swap_remove(&path).map(|text| HclFile::new(&path, text, true));
            files.extend(searched.or_else(|| Some(HclFile::new(&path, read_text(system, &path)?, false))));
        }
        module.files.sort_by_key(|file| !file.is_override());
        module.variable_files.sort_by_key(|file| file.source.name().contains(".auto."));
        module.variable_files.reverse();
        module
    }
}

impl Modules {
    /// `given` has the path and the text of each file of HCL that the run searches.
    pub fn load(mut given: IndexMap<PathBuf, String>, system: &dyn HostSystem) -> Self {
        let folder_of = |path: &Path| path.parent().unwrap_or(Path::new("")).to_owned();
        let is_in_module =
            |path: &&PathBuf| path.extension().is_some_and(|it| it == "tf" || it == "tofu" || it == "tfvars");
        let mut pending = Vec::from_iter(given.keys().filter(is_in_module).map(|path| folder_of(path)));
        let (mut modules, mut next) = (IndexMap::new(), 0);
        pending.dedup();
        while let Some(folder) = pending.get(next).cloned() {
            next += 1;
            let real = system.folder_identity(&folder);
            if modules.contains_key(&real) {
                continue;
            }
            let mut module = Module::read(&folder, &mut given, system);
            let texts =
                module.files.iter().map(|file| file.source.text()).filter(|text| recognise::has_local_path(text));
            let source = pattern(r#"(?m)^[^#/\n]*\bsource\s*=\s*"(\.\.?(/[^"]*)?)""#);
            for call in texts.flat_map(|text| source.captures_iter(text)) {
                let target = without_detours(&folder.join(&call[1]), system);
                module.calls.push(system.folder_identity(&target));
                pending.push(target);
            }
            modules.insert(real, module);
        }
        for (path, text) in given {
            let module =
                Module { folder: folder_of(&path), files: vec![HclFile::new(&path, text, true)], ..Module::default() };
            modules.insert(system.identity(&path), module);
        }
        Self(modules)
    }

    /// The local module that `source` names in a call from `caller`.
    pub fn called(&self, caller: &Module, source: &str, system: &dyn HostSystem) -> Option<&Module> {
        self.0.get(&source.starts_with('.').then(|| system.folder_identity(&caller.folder.join(source)))?)
    }

    /// The modules that no other calls, and that may lead to user data.
    pub fn roots(&self) -> Vec<&Module> {
        let calls = self.0.iter().flat_map(|(folder, module)| module.calls.iter().filter(move |it| *it != folder));
        let called: HashSet<&PathBuf> = calls.collect();
        let roots = self.0.iter().filter(|(folder, _)| !called.contains(folder)).map(|(_, module)| module);
        roots.filter(|root| self.may_lead_to_user_data(root)).collect()
    }

    pub fn may_lead_to_user_data(&self, module: &Module) -> bool {
        let (mut pending, mut seen) = (vec![module], HashSet::new());
        while let Some(module) = pending.pop() {
            if module.files.iter().any(HclFile::has_sign) {
                return true;
            }
            pending.extend(module.calls.iter().filter(|it| seen.insert(*it)).filter_map(|it| self.0.get(it)));
        }
        false
    }

    pub fn files(&self) -> impl Iterator<Item = &HclFile> {
        self.0.values().flat_map(|module| module.files.iter().chain(&module.variable_files))
    }
}

/// `a/../b` as `b`, where that is the same file.
pub fn without_detours(path: &Path, system: &dyn HostSystem) -> PathBuf {
    let mut direct = PathBuf::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        if part == Component::ParentDir && direct.file_name().is_some() {
            direct.pop();
        } else {
            direct.push(part);
        }
    }
    if system.folder_identity(&direct) == system.folder_identity(path) { direct } else { path.to_owned() }
}
