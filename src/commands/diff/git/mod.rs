//! The files of a git repository as a checkout of a revision would give them.
//!
//! git names the files that differ from the working tree, and only those are read from it. All others are read from the
//! disk. So is a file that has no history, because it is outside the repository or git ignores it.

mod blobs;
mod changes;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io::{Cursor, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

pub use self::changes::Repository;
use self::changes::{Blob, OldEntry};
use crate::base::limits::FILE_BYTES;
use crate::base::{HostSystem, Listing, LocalSystem, MAX_LINKS, ReadError, RealPath, is_skipped, reason, too_large};

pub struct Revision {
    /// As the user wrote it.
    name: String,
    /// What the revision has at each path that differs from the working tree. No path has a link before its last part.
    entries: BTreeMap<PathBuf, OldEntry>,
    current_folder: PathBuf,
    /// A folder of the working tree, and the only files in it that are worth a search.
    searched: Option<(PathBuf, Vec<PathBuf>)>,
    failure: OnceLock<String>,
}

impl Revision {
    /// An error is git's own message.
    pub fn new(repository: &Repository, name: &str) -> Result<Self, String> {
        Ok(Self {
            name: name.to_owned(),
            entries: repository.changes()?,
            current_folder: RealPath::of(Path::new(".")).to_path_buf(),
            searched: None,
            failure: OnceLock::new(),
        })
    }

    /// Saves a second look at the unchanged files in `folder`, of which only `files` may hold user data.
    pub fn narrow(&mut self, folder: &Path, files: Vec<PathBuf>) {
        self.searched = Some((RealPath::of(folder).to_path_buf(), files));
    }

    /// Why git could not give a file that was asked for. Nothing that was read can be trusted then.
    pub fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }

    /// The files that differ from the working tree, on either side.
    pub fn changed_files(&self) -> Vec<PathBuf> {
        self.entries.keys().cloned().collect()
    }

    /// The files that only the revision has.
    pub fn deleted_files(&self) -> impl Iterator<Item = &Path> {
        let files = self.entries.iter().filter(|(_, entry)| matches!(entry, OldEntry::File(_)));
        files.map(|(path, _)| path.as_path()).filter(|path| path.symlink_metadata().is_err())
    }

    pub fn has(&self, path: &Path) -> bool {
        let real = self.resolve(path);
        match self.entry_over(&real) {
            _ if self.files_beneath(&real).next().is_some() => true,
            Some((place, OldEntry::File(_))) => place == real,
            Some((_, OldEntry::Unreadable(_))) => true,
            Some(_) => false,
            None => real.exists(),
        }
    }

    /// The place that `path` leads to, through the links of the revision.
    fn resolve(&self, path: &Path) -> PathBuf {
        let mut real = self.current_folder.clone();
        self.follow(&mut real, path, &mut 0);
        real
    }

    fn follow(&self, real: &mut PathBuf, path: &Path, links: &mut usize) {
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => drop(real.pop()),
                Component::Prefix(_) | Component::RootDir => real.push(part),
                Component::Normal(name) => match self.link_at(&real.join(name)) {
                    Some(target) if *links < MAX_LINKS => {
                        *links += 1;
                        self.follow(real, &target, links);
                    }
                    _ => real.push(name),
                },
            }
        }
    }

    fn link_at(&self, real: &Path) -> Option<PathBuf> {
        match self.entry_over(real) {
            Some((place, OldEntry::Link(blob))) if place == real => {
                Some(String::from_utf8_lossy(&self.content(blob).ok()?).into_owned().into())
            }
            Some(_) => None,
            None => real.read_link().ok(),
        }
    }

    /// The entry for `real`, or else for the nearest folder above it that has one.
    fn entry_over<'a>(&self, real: &'a Path) -> Option<(&'a Path, &OldEntry)> {
        real.ancestors().find_map(|place| Some((place, self.entries.get(place)?)))
    }

    fn entries_beneath<'a>(&'a self, real: &'a Path) -> impl Iterator<Item = (&'a Path, &'a OldEntry)> {
        let later = self.entries.range(real.to_owned()..);
        later.map_while(move |(path, entry)| Some((path.strip_prefix(real).ok()?, entry)))
    }

    /// The files and links that the revision has beneath `real`, and that differ from the working tree.
    fn files_beneath<'a>(&'a self, real: &'a Path) -> impl Iterator<Item = (&'a Path, &'a OldEntry)> {
        self.entries_beneath(real).filter(|(inside, entry)| *inside != "" && !matches!(entry, OldEntry::Absent))
    }

    fn is_folder_on_disk(&self, real: &Path) -> bool {
        real.is_dir() && self.entry_over(real).is_none()
    }

    fn content(&self, blob: &Blob) -> Result<Vec<u8>, ReadError> {
        blob.read().map_err(|message| self.fail(&message))
    }

    fn fail(&self, message: &str) -> ReadError {
        ReadError::Failed(self.failure.get_or_init(|| message.to_owned()).clone())
    }

    /// The start of the file at `real`, or `None` if that is the one on the disk.
    fn changed_content(&self, real: &Path) -> Option<Result<Vec<u8>, ReadError>> {
        Some(match self.entry_over(real)? {
            (place, OldEntry::File(blob)) if place == real => self.content(blob),
            (_, OldEntry::Unreadable(message)) => Err(self.fail(message)),
            _ => Err(ReadError::Failed(format!("it does not exist at `{}`", self.name))),
        })
    }
}

impl HostSystem for Revision {
    fn read(&self, path: &Path) -> Result<Vec<u8>, ReadError> {
        let real = self.resolve(path);
        match self.changed_content(&real) {
            Some(Ok(bytes)) if bytes.len() > FILE_BYTES => Err(ReadError::Failed(reason(&too_large()))),
            Some(result) => result,
            None => LocalSystem.read(&real),
        }
    }

    fn open(&self, path: &Path) -> Result<Box<dyn Read>, ReadError> {
        let real = self.resolve(path);
        match self.changed_content(&real) {
            Some(result) => Ok(Box::new(Cursor::new(result?))),
            None => LocalSystem.open(&real),
        }
    }

    fn list(&self, path: &Path) -> Option<Listing> {
        if !self.is_folder(path) {
            return None;
        }
        let real = self.resolve(path);
        let named = |inside: &Path| {
            if path == "." { inside.to_owned() } else { path.strip_prefix(".").unwrap_or(path).join(inside) }
        };
        let mut files: Vec<PathBuf> = match &self.searched {
            _ if !self.is_folder_on_disk(&real) => Vec::new(),
            Some((folder, files)) if *folder == real => files.clone(),
            _ => {
                Listing::of(&real).files.iter().filter_map(|file| Some(named(file.strip_prefix(&real).ok()?))).collect()
            }
        };
        files.retain(|file| {
            self.entry_over(&self.resolve(file.parent().unwrap_or(file)).join(file.file_name().unwrap_or_default()))
                .is_none()
        });
        for (inside, entry) in self.files_beneath(&real).filter(|(inside, _)| !inside.iter().any(is_skipped)) {
            match entry {
                OldEntry::File(_) => files.push(named(inside)),
                OldEntry::Unreadable(message) => drop(self.fail(message)),
                OldEntry::Link(_) | OldEntry::Absent => {}
            }
        }
        Some(Listing { files, ..Listing::default() })
    }

    fn is_folder(&self, path: &Path) -> bool {
        let real = self.resolve(path);
        if let Some((_, OldEntry::Unreadable(message))) = self.entry_over(&real) {
            self.fail(message);
        }
        self.is_folder_on_disk(&real) || self.files_beneath(&real).next().is_some()
    }

    fn names_in(&self, folder: &Path) -> Vec<OsString> {
        let real = self.resolve(folder);
        let mut names = BTreeSet::from_iter(LocalSystem.names_in(&real));
        names.retain(|name| self.entry_over(&real.join(name)).is_none());
        names.extend(self.files_beneath(&real).filter_map(|(inside, _)| Some(inside.iter().next()?.to_owned())));
        names.into_iter().collect()
    }

    fn variable(&self, name: &str) -> Result<Option<Vec<u8>>, ReadError> {
        LocalSystem.variable(name)
    }

    fn identity(&self, path: &Path) -> PathBuf {
        self.resolve(path)
    }
}
