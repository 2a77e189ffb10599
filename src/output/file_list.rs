//! `.bootdata-files`: the files that fleets have written to a folder.
//!
//! A line has a file's path in the folder, its member, and the path from the folder to the fleet, with tabs between.
//! A line of two fields has the path to another folder of a fleet's output, and the path to that fleet. If the
//! first is `.`, the folder itself has a copy of that fleet's output, which was made with `--out-dir`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::OutputError;
use super::files::{is_inside, read_list, unreadable_list};
use crate::base::{PathText, RealPath};

pub const NAME: &str = ".bootdata-files";

#[derive(Clone)]
pub struct FileList {
    /// The folder as messages name it.
    pub folder: PathBuf,
    pub exists: bool,
    /// Each file, by its path in the folder.
    pub files: BTreeMap<PathBuf, FileOwner>,
    /// Each other folder, with the fleet that writes to it.
    pub other_folders: BTreeSet<(RealPath, RealPath)>,
}

#[derive(Clone, PartialEq, Eq)]
pub struct FileOwner {
    pub member: String,
    pub fleet: RealPath,
}

impl FileList {
    pub fn read(folder: &Path) -> Result<Self, OutputError> {
        let text = read_list(&folder.join(NAME))?;
        let (files, other_folders) = Default::default();
        let mut list = Self { folder: folder.to_owned(), exists: text.is_some(), files, other_folders };
        let mut known = BTreeMap::new();
        let mut real =
            |path: &str| known.entry(path.to_owned()).or_insert_with(|| RealPath::of(&folder.join(path))).clone();
        for (line, number) in
            text.unwrap_or_default().lines().zip(1_usize..).filter(|(line, _)| !line.trim().is_empty())
        {
            match line.split('\t').collect::<Vec<_>>()[..] {
                [path, member, fleet] if is_inside(Path::new(path)) => {
                    list.files.insert(path.into(), FileOwner { member: member.to_owned(), fleet: real(fleet) });
                }
                // The list is in the repository, so it could name any file.
                [_, _, _] => {}
                [other, fleet] => drop(list.other_folders.insert((real(other), real(fleet)))),
                _ => {
                    let cause = format!(
                        "line {number} is not a file, a member and a fleet with tabs between; after a merge conflict, keep the lines of both sides"
                    );
                    return Err(unreadable_list(&list.path(), &cause));
                }
            }
        }
        Ok(list)
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join(NAME)
    }

    /// The entry of `other_folders` that marks the files of `fleet` as a copy.
    pub fn copy_mark(&self, fleet: &RealPath) -> (RealPath, RealPath) {
        (RealPath::of(&self.folder), fleet.clone())
    }

    pub fn text(&self) -> String {
        let folder = RealPath::of(&self.folder);
        let files = self.files.iter().map(|(path, FileOwner { member, fleet })| {
            format!("{}\t{member}\t{}\n", path.with_slashes(), folder.path_to(fleet))
        });
        let others = self
            .other_folders
            .iter()
            .map(|(other, fleet)| format!("{}\t{}\n", folder.path_to(other), folder.path_to(fleet)));
        files.chain(others).collect()
    }

    /// Whether `path` is where `member` is written beneath an `out-dir`. No other file is removed on the word of a list.
    pub fn may_remove(&self, path: &Path, member: &str) -> bool {
        let mut above = path.ancestors().skip(1).filter(|it| *it != Path::new(""));
        member.contains('/')
            && path.with_slashes().starts_with(member)
            && !above.any(|it| self.folder.join(it).is_symlink())
    }
}
