//! `.bootdata.toml`, in which a repository states its options once.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use super::Request;
use crate::base::{Keyword, LocalSystem, Memo, PathPatterns, RealPath, choices};
use crate::document::Node;
use crate::load::Input;
use crate::load::spec::keys::{Key, KeyKind, key, names};
use crate::load::tables::{self, TableReader};
use crate::model::{Os, Via};
use crate::report::{Code, Finding, Findings};
use crate::source::{Origin, SourceFile};

pub const FILE_NAME: &str = ".bootdata.toml";

/// The keys that `[check]` and an override share. Each means what the flag of its name means.
const OPTIONS: &[Key] = &[
    key("strict", KeyKind::Flag, "Fail on warnings too."),
    key("complete", KeyKind::Flag, "Require the settings that a node needs to join."),
    key("template", KeyKind::Flag, "Take TOML files as Terraform, Go or Jinja templates."),
    key("allow", KeyKind::Names, "Findings to accept."),
    key("policy", KeyKind::Names, "Policies that the nodes must meet: files, or `builtin:cis-level-1` and `-2`."),
    key("os", KeyKind::Choice(Os::words), "The node's OS, where a document does not say."),
    key("variant", KeyKind::Name, "The Bottlerocket variant, where a document does not say."),
    key("os-version", KeyKind::Name, "The release of the OS, where a document does not say."),
    key("via", KeyKind::Choice(Via::words), "How the user data is delivered, where a document does not say."),
];
const EXCLUDE: Key = key("exclude", KeyKind::Names, "Patterns for the files that are not searched.");
const PATHS: Key = key("paths", KeyKind::Names, "Patterns for the files that these options are for.");

/// The keys of `[check]` apart from `override`, and those of each `[[check.override]]`.
pub static CHECK: LazyLock<Vec<Key>> = LazyLock::new(|| [OPTIONS, &[EXCLUDE]].concat());
pub static OVERRIDE: LazyLock<Vec<Key>> = LazyLock::new(|| [OPTIONS, &[PATHS]].concat());

/// The configuration files of a run. Each is read when the first file beneath it is met.
pub struct Configs {
    /// The folders that the run searches.
    searched: Vec<RealPath>,
    by_folder: Memo<PathBuf, (RealPath, Option<Arc<Config>>)>,
    by_real_folder: Memo<PathBuf, Option<Arc<Config>>>,
    loaded: Mutex<Vec<Arc<Config>>>,
}

pub struct Config {
    pub name: String,
    folder: RealPath,
    /// The patterns of `exclude`, as they are written.
    pub exclusions: Vec<String>,
    excluded: PathPatterns,
    request: Request,
    overrides: Vec<(PathPatterns, Request)>,
    pub findings: Vec<Finding>,
}

impl Configs {
    /// `inputs` are the files and the folders that the user has named.
    pub fn new(inputs: &[Input]) -> Self {
        let folders = inputs.iter().map(Input::path).filter(|path| path.is_dir());
        let (by_folder, by_real_folder, loaded) = Default::default();
        let configs = Self { searched: folders.map(RealPath::of).collect(), by_folder, by_real_folder, loaded };
        // A fault is reported even if no file is found.
        configs.searched.iter().for_each(|folder| drop(configs.nearest(folder)));
        configs
    }

    /// Those that were read so far.
    pub fn loaded(&self) -> Vec<Arc<Config>> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner).clone();
        loaded.sort_by(|first, second| first.folder.cmp(&second.folder));
        loaded
    }

    pub fn excludes(&self, file: &Path) -> bool {
        let (real, Some(config)) = self.locate(file) else { return false };
        config.excluded.includes_some() && config.excluded.selects(config.inside(&real).into_iter())
    }

    pub(super) fn request_for(&self, files: &[impl AsRef<Path>]) -> Option<Request> {
        let config = self.locate(files.first()?.as_ref()).1?;
        let real = Vec::from_iter(files.iter().map(|file| self.locate(file.as_ref()).0));
        let paths = real.iter().filter_map(|path| config.inside(path));
        let overrides = config.overrides.iter().filter(|(patterns, _)| patterns.selects(paths.clone()));
        Some(overrides.fold(config.request.clone(), |lower, (_, request)| request.clone().over(&lower)))
    }

    /// The real path of `file`, and its configuration. A link to a file counts where it lies.
    fn locate(&self, file: &Path) -> (PathBuf, Option<Arc<Config>>) {
        let folder = file.parent().unwrap_or(Path::new(""));
        let (real, config) = self.by_folder.get(folder.to_owned(), || {
            let real = RealPath::of(folder);
            let config = self.nearest(&real);
            (real, config)
        });
        (real.join(file.file_name().unwrap_or_default()), config)
    }

    fn nearest(&self, folder: &Path) -> Option<Arc<Config>> {
        self.by_real_folder.get(folder.to_owned(), || {
            // The search of a folder takes in its submodules, and so does its configuration.
            let is_searched = self.searched.iter().any(|outer| folder.starts_with(&**outer) && folder != &**outer);
            let outer = || self.nearest(folder.parent().filter(|_| is_searched || !folder.join(".git").exists())?);
            if folder.join(FILE_NAME).symlink_metadata().is_err() {
                return outer();
            }
            let mut config = Config::read(RealPath::of(folder));
            if let Some(outer) = is_searched.then(outer).flatten() {
                config.report_lost_policy(&outer);
            }
            let config = Arc::new(config);
            self.loaded.lock().unwrap_or_else(PoisonError::into_inner).push(Arc::clone(&config));
            Some(config)
        })
    }
}

impl Config {
    fn read(real_folder: RealPath) -> Self {
        let folder = PathBuf::from(RealPath::of(Path::new(".")).path_to(&real_folder));
        let folder = folder.strip_prefix(".").unwrap_or(&folder);
        let (input, mut findings) = (Input::file(folder.join(FILE_NAME)), Findings::default());
        let mut reader =
            TableReader { subject: "a configuration file", code: Code::InvalidConfig, findings: &mut findings };
        let empty = Node::new_table([], &Origin::named(input.name()));
        let mut check = read_check_table(&input, &mut reader).unwrap_or(empty);
        let mut tables = check.take("override").filter(|tables| reader.list_of_tables(tables));
        let (excluded, request) = read_table(&mut check, &CHECK, folder, &mut reader);
        let read_override = |table: &mut Node<String>| {
            let errors = reader.findings.iter().count();
            let (paths, request) = read_table(table, &OVERRIDE, folder, &mut reader);
            if paths.is_empty() && errors == reader.findings.iter().count() {
                reader
                    .report(&table.origin, "this override has no `paths`")
                    .hint("what holds for all files goes into `[check]`");
            }
            (!paths.is_empty()).then_some((paths, request))
        };
        let overrides = tables.iter_mut().flat_map(Node::children_mut).filter_map(read_override).collect();
        let exclusions = check.items_at(EXCLUDE.name).iter().filter_map(Node::text).cloned().collect();
        let findings = findings.into_findings();
        Self { name: input.name(), folder: real_folder, exclusions, excluded, request, overrides, findings }
    }

    fn inside<'a>(&self, real_path: &'a Path) -> Option<&'a Path> {
        real_path.strip_prefix(&*self.folder).ok()
    }

    pub fn has_policies(&self) -> bool {
        self.overrides.iter().map(|(_, request)| request).chain([&self.request]).any(|it| !it.policies.is_empty())
    }

    fn report_lost_policy(&mut self, outer: &Self) {
        if let Some(policy) = outer.request.policies.missing_from(&self.request.policies) {
            let message = format!(
                "this file takes the place of `{}`, so `{}` does not apply beneath it",
                outer.name, policy.name
            );
            let finding = self.findings.push_mut(Finding::new(Code::OwnConfig, &Origin::named(&outer.name), message));
            finding.hint("name that policy there too, or use `[[check.override]]` here");
        }
    }
}

/// Returns `[check]`, if the file can be read and has that table.
fn read_check_table(input: &Input, reader: &mut TableReader<'_>) -> Option<Node<String>> {
    let report = |error| input.report(&error, &Origin::named(input.name()), reader.findings);
    let file = SourceFile::new(input.name(), input.read_text(&LocalSystem).map_err(report).ok()?);
    let mut root = tables::parse(file, reader.findings)?;
    let check = root.take("check");
    for (name, value) in root.entries() {
        let hint = match name {
            "override" => "open it with `[[check.override]]`".to_owned(),
            "rule" => "rules go into a file of their own, which `policy` names".to_owned(),
            _ if names(&CHECK).contains(&name) => "move it beneath `[check]`".to_owned(),
            _ => choices(name, &["check"]),
        };
        reader.unknown(value, &hint);
    }
    check
}

/// Returns the patterns of `exclude` or `paths`, and the options.
fn read_table(
    table: &mut Node<String>,
    keys: &[Key],
    folder: &Path,
    reader: &mut TableReader<'_>,
) -> (PathPatterns, Request) {
    reader.table(table, keys, |name, _| choices(name, &[&names(keys)[..], &["override"]].concat()));
    let is_pattern = |key: &str| key == EXCLUDE.name || key == PATHS.name;
    let mut patterns = PathPatterns::default();
    for item in table.entries().filter(|(key, _)| is_pattern(key)).flat_map(|(_, list)| list.items()) {
        if let Err(reason) = patterns.add(item.text().map_or("", String::as_str)) {
            reader.report(&item.origin, reason);
        }
    }
    let options = table.entries().filter(|(key, _)| !is_pattern(key));
    let mut request = Request::of_entries(options, folder, &Request::default(), reader.code, reader.findings);
    // `render` does not read this file, so a target that replaced that of a spec would have another node checked.
    request.default_target = std::mem::take(&mut request.target);
    (patterns, request)
}
