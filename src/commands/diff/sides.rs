//! Reads the two sides of a comparison, and tells each which files differ between them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::git::{Repository, Revision};
use super::renames;
use super::side::Side;
use crate::base::{HostSystem, Listing, LocalSystem, RealPath, charset, parallel, read_bounded};
use crate::discover::PlanSide;
use crate::load::Input;
use crate::request::Request;

pub struct Sides {
    pub old: Side,
    pub new: Side,
    /// Whether the user has named two paths, which need not have anything in common.
    pub(super) are_two_paths: bool,
    pub(super) revision: Option<Arc<Revision>>,
}

pub enum SideError {
    Usage(String),
    /// git cannot give the old side.
    Git(String),
}

impl Sides {
    pub fn of_paths(inputs: [&Input; 2], request: &Request) -> Result<Self, SideError> {
        let paths = inputs.map(Input::path);
        if let Some(file) =
            inputs.iter().find(|input| !input.path().is_dir()).filter(|_| paths.iter().any(|it| it.is_dir()))
        {
            return Err(SideError::Usage(format!(
                "`{}` is no folder, and a folder is compared only with a folder",
                file.name()
            )));
        }
        let [mut old, mut new] = inputs.map(|input| Side::read(input, request, PlanSide::After));
        let [old_changed, new_changed] = changed_files(paths);
        old.set_changed_files(old_changed);
        new.set_changed_files(new_changed);
        Ok(Self { old, new, are_two_paths: true, revision: None })
    }

    pub fn of_plan(input: &Input, request: &Request) -> Result<Self, SideError> {
        let (input, _) = input.peek(&*request.load.system);
        let read = |side| Side::read(&input, request, side);
        let new = (!input.path().is_dir()).then(|| read(PlanSide::After));
        match new.filter(|side| side.has_plan || side.is_unreadable()) {
            Some(new) => Ok(Self { old: read(PlanSide::Before), new, are_two_paths: false, revision: None }),
            None => Err(SideError::Usage(
                "give two paths, one path and `--base REV`, or a plan as `terraform show -json PLAN` prints it"
                    .to_owned(),
            )),
        }
    }

    pub fn of_revision(name: &str, input: &Input, request: &Request) -> Result<Self, SideError> {
        let (path, exists) = (input.path(), input.path().symlink_metadata().is_ok());
        let repository = Repository::find(name, path).map_err(SideError::Usage)?;
        let (revision, new) = std::thread::scope(|scope| {
            let revision = scope.spawn(|| Revision::new(&repository, name));
            let new = exists.then(|| Side::read(input, request, PlanSide::After));
            (revision.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), new)
        });
        let mut revision = revision.map_err(SideError::Git)?;
        if let Some(new) = new.as_ref().filter(|side| side.is_folder()) {
            revision.narrow(path, new.searched.clone());
        }
        let old_input =
            if revision.has(path) { Some(input.clone()) } else { name_before_rename(&revision, path).map(Input::file) };
        let (revision, mut earlier) = (Arc::new(revision), request.clone());
        earlier.load.system = Arc::clone(&revision) as Arc<dyn HostSystem>;
        let old = old_input.map(|input| Side::read(&input, &earlier, PlanSide::After));
        let (mut old, mut new) = match (old, new) {
            (Some(old), Some(new)) => (old, new),
            (None, Some(new)) => (Side::absent(input, &earlier, new.is_folder()), new),
            (Some(old), None) => {
                let new = Side::absent(input, request, old.is_folder());
                (old, new)
            }
            (None, None) => (Side::absent(input, &earlier, false), Side::read(input, request, PlanSide::After)),
        };
        [&mut old, &mut new].into_iter().for_each(|side| side.set_changed_files(revision.changed_files()));
        check_git(Some(&revision))?;
        Ok(Self { old, new, are_two_paths: false, revision: Some(revision) })
    }
}

/// Fails if git could not give a file that has been asked for so far.
pub fn check_git(revision: Option<&Revision>) -> Result<(), SideError> {
    revision.and_then(Revision::failure).map_or(Ok(()), |message| Err(SideError::Git(message.to_owned())))
}

/// The deleted file that `path` is most like, as a path from the current folder.
fn name_before_rename(revision: &Revision, path: &Path) -> Option<PathBuf> {
    let text = |system: &dyn HostSystem, path: &Path| {
        Some((path.to_owned(), charset::decode(&system.read(path).ok()?).ok()?.0))
    };
    let added = [text(&LocalSystem, &RealPath::of(path))?];
    let deleted = revision.deleted_files().filter(|old| {
        old.extension() == path.extension()
            || old.file_stem() == path.file_stem()
            || old.parent() == added[0].0.parent()
    });
    let old =
        renames::find(&Vec::from_iter(deleted.filter_map(|old| text(revision, old))), &added).into_keys().next()?;
    Some(RealPath::of(Path::new(".")).path_to(&RealPath::of(&old)).into())
}

/// The real paths of the files that differ between two folders, or beside two files.
fn changed_files(paths: [&Path; 2]) -> [Vec<PathBuf>; 2] {
    let is_folder = paths[1].is_dir();
    let folders = paths.map(|path| RealPath::of(if is_folder { path } else { path.parent().unwrap_or(path) }));
    let names_in = |folder: &RealPath| -> Vec<PathBuf> {
        Listing::of(folder)
            .files
            .iter()
            .filter_map(|file| Some(file.strip_prefix(&**folder).ok()?.to_owned()))
            .collect()
    };
    let beside = |folder: &RealPath| LocalSystem.names_in(folder).into_iter().map(PathBuf::from).collect::<Vec<_>>();
    let names: BTreeSet<PathBuf> = match () {
        () if folders[0] == folders[1] => BTreeSet::new(),
        () if is_folder => folders.iter().flat_map(names_in).collect(),
        () => folders.iter().flat_map(beside).collect(),
    };
    let content = |path: PathBuf| read_bounded(LocalSystem.open(&path).ok()?).ok();
    let if_different =
        |name: PathBuf| (content(folders[0].join(&name)) != content(folders[1].join(&name))).then_some(name);
    let different: Vec<PathBuf> = parallel::map(Vec::from_iter(names), if_different).into_iter().flatten().collect();
    [0, 1].map(|side| {
        let own = (!is_folder).then(|| RealPath::of(paths[side]).to_path_buf());
        let all: BTreeSet<PathBuf> = different.iter().map(|name| folders[side].join(name)).chain(own).collect();
        all.into_iter().collect()
    })
}
