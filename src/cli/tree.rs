//! A tree of files under `--out-dir`. It lists its own files, so that a later run can take away
//! those that it no longer has: a stale `hosts.toml`, or just its folder, would still route pulls.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::CommandError;
use super::changes::{FileChange, remove_leftovers};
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
    pub fn new(root: PathBuf, rendered: &'a Rendered) -> Result<Self, CommandError> {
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

    /// Removes the temporary files of a killed run, and folders that are left empty.
    pub fn tidy(&self) {
        let paths: Vec<PathBuf> = self.changes().map(|change| change.path).collect();
        let in_tree = |folder: &&Path| folder.starts_with(&self.root);
        let folders: BTreeSet<&Path> = paths.iter().flat_map(|it| it.ancestors().skip(1).take_while(in_tree)).collect();
        let hosts_folder = self.root.join(HOSTS_FOLDER.trim_start_matches('/'));
        remove_leftovers(folders.iter().copied());
        for folder in folders.into_iter().rev() {
            if folder == hosts_folder {
                // This fails for all but an empty folder, as it should.
                fs::read_dir(folder)
                    .into_iter()
                    .flatten()
                    .flatten()
                    .for_each(|entry| drop(fs::remove_dir(entry.path())));
            }
            if folder != self.root {
                let _ = fs::remove_dir(folder);
            }
        }
    }
}

/// The roots of the trees that earlier runs wrote to `folder`.
pub fn roots_in(folder: &Path) -> BTreeSet<PathBuf> {
    let inside = fs::read_dir(folder).into_iter().flatten().flatten().filter(|it| !it.path().is_symlink());
    inside.map(|entry| entry.path()).chain([folder.to_owned()]).filter(|root| root.join(LIST).is_file()).collect()
}
