//! A tree of files under `--out-dir`. It lists its own files, so that a later run can take away
//! those that it no longer has: a stale `hosts.toml`, or just its folder, would still route pulls.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::OutputError;
use super::changes::FileChange;
use super::files::{is_inside, read_list};

use crate::commands::render::Rendered;
use crate::os::containerd::HOSTS_FOLDER;

const LIST: &str = "etc/bootdata/files";

pub struct OutputTree<'a> {
    root: PathBuf,
    rendered: &'a Rendered,
    /// The files that only the earlier list has.
    stale: Vec<PathBuf>,
    list: String,
    list_with_stale: String,
}

impl<'a> OutputTree<'a> {
    pub fn new(root: PathBuf, rendered: &'a Rendered) -> Result<Self, OutputError> {
        let earlier_list = read_list(&root.join(LIST))?.unwrap_or_default();
        let current: HashSet<&Path> = rendered.files().map(|(path, _)| path).chain([Path::new(LIST)]).collect();
        let is_in_tree = |path: &&Path| path.starts_with("etc") && is_inside(path);
        let stale = earlier_list.lines().map(Path::new).filter(is_in_tree).filter(|path| !current.contains(path));
        let line = |path: &Path| format!("{}\n", path.display());
        let list: String = rendered.files().map(|(path, _)| line(path)).collect();
        let list_with_stale = list.clone() + &stale.clone().map(line).collect::<String>();
        Ok(Self { stale: stale.map(|path| root.join(path)).collect(), root, rendered, list, list_with_stale })
    }

    /// The list names the old and the new files until the end, so that the run after a killed one finds them all.
    pub fn changes(&self) -> impl Iterator<Item = FileChange<'_>> {
        let write = |path: &Path, bytes| FileChange::write(self.root.join(path), bytes);
        let first = write(Path::new(LIST), self.list_with_stale.as_bytes());
        let last = (!self.stale.is_empty()).then(|| write(Path::new(LIST), self.list.as_bytes()));
        let files = self.rendered.files().map(move |(path, bytes)| write(path, bytes));
        let removals = self.stale.iter().map(|path| FileChange::remove(path.clone()));
        [first].into_iter().chain(files).chain(removals).chain(last)
    }

    /// The root, and the path in it of each file that is written or removed.
    pub fn listed_files(&self) -> impl Iterator<Item = (&Path, PathBuf)> {
        self.changes().filter_map(|change| Some((&*self.root, change.path.strip_prefix(&self.root).ok()?.to_owned())))
    }

    /// Removes the empty folders of registries, whoever made them, since each would hide `"*"`.
    pub fn remove_empty_registry_folders(&self) {
        let hosts_folder = Path::new(HOSTS_FOLDER.trim_start_matches('/'));
        if self.listed_files().any(|(_, path)| path.starts_with(hosts_folder)) {
            for entry in fs::read_dir(self.root.join(hosts_folder)).into_iter().flatten().flatten() {
                // This fails for all but an empty folder, as it should.
                let _ = fs::remove_dir(entry.path());
            }
        }
    }
}

/// The roots of the trees that earlier runs wrote to `folder`.
pub fn roots_in(folder: &Path) -> BTreeSet<PathBuf> {
    let inside = fs::read_dir(folder).into_iter().flatten().flatten().filter(|it| !it.path().is_symlink());
    inside.map(|entry| entry.path()).chain([folder.to_owned()]).filter(|root| root.join(LIST).is_file()).collect()
}
