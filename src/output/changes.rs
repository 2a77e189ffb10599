//! Changes a set of files so that either all of them change or none does.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use tempfile::{Builder, TempPath};

use super::OutputError;
use super::files::{cannot_write, file_behind, folder_of, readable_by_all, write_temporary};
use super::interrupt::HeldSignals;
use crate::base::{PathText, RealPath, parallel};
use crate::report::Acceptance;
use crate::report::{Code, Findings, Report};
use crate::source::Origin;

/// Starts the names of temporary files in a [locked](lock) folder.
const LOCKED_PREFIX: &str = ".bootdata-tree-";
/// Starts the names of all other temporary files.
const UNLOCKED_PREFIX: &str = ".bootdata-tmp-";

pub struct FileChange<'a> {
    pub path: PathBuf,
    /// `None` removes the file.
    pub content: Option<&'a [u8]>,
    /// Whether other users may read the file.
    is_public: bool,
}

impl<'a> FileChange<'a> {
    pub fn write(path: PathBuf, content: &'a [u8]) -> Self {
        Self { path, content: Some(content), is_public: false }
    }

    pub fn remove(path: PathBuf) -> Self {
        Self { path, content: None, is_public: false }
    }

    pub fn public(self) -> Self {
        Self { is_public: true, ..self }
    }
}

/// A folder that no other run writes to while this lives.
pub struct Lock {
    _folder: File,
}

/// Makes the folder, and waits for any other run that writes to it.
pub fn lock(folder: &Path) -> Result<Lock, OutputError> {
    let opened = fs::create_dir_all(folder).and_then(|()| File::open(folder));
    let opened = opened.map_err(|error| cannot_write(folder, &error))?;
    // Some network file systems cannot lock a folder, and output must still work there.
    let _ = opened.lock();
    Ok(Lock { _folder: opened })
}

/// Reports each file that `changes` would make, alter or remove.
pub fn pending(changes: &[FileChange<'_>]) -> Report {
    let folders: BTreeSet<&Path> = changes.iter().map(|change| folder_of(&change.path)).collect();
    let leftovers: Vec<PathBuf> = folders.into_iter().flat_map(|it| temporary_files(it, LOCKED_PREFIX)).collect();
    let results = changes.iter().map(|change| (&*change.path, change.content));
    let results: IndexMap<&Path, Option<&[u8]>> = results.chain(leftovers.iter().map(|it| (&**it, None))).collect();
    let problems = parallel::map(results.into_iter().collect(), |(path, content)| {
        // A pipe in its place would block.
        let found = fs::metadata(path).ok().filter(fs::Metadata::is_file);
        let problem = match (content, found) {
            (Some(_), None) => "is missing",
            (Some(bytes), Some(file))
                if file.len() != bytes.len() as u64 || !fs::read(path).is_ok_and(|it| it == bytes) =>
            {
                "differs from what `render` writes"
            }
            (None, Some(_)) => "is stale: an earlier run wrote it, and `render` would remove it",
            _ => return None,
        };
        Some((path.with_slashes(), problem))
    });
    let mut findings = Findings::default();
    for (path, problem) in problems.into_iter().flatten() {
        findings.add(Code::OutOfDate, &Origin::named(&path), format!("`{path}` {problem}"));
    }
    findings.into_report(&Acceptance::default())
}

/// Every new file is written under a temporary name, with mode 0600, before the first change is made. A signal undoes
/// them all. Missing folders are made only under a lock.
pub fn apply(changes: &[FileChange<'_>], lock: Option<&Lock>) -> Result<(), OutputError> {
    let files = append_to_streams(changes)?;
    let folders: BTreeSet<&Path> = files.iter().map(|(file, _)| folder_of(file)).collect();
    let mut in_use = Vec::new();
    match lock {
        Some(_) => remove_leftovers(folders),
        None => in_use.extend(folders.into_iter().filter_map(share)),
    }
    let prefix = if lock.is_some() { LOCKED_PREFIX } else { UNLOCKED_PREFIX };
    // It is dropped last, and so after the temporary files.
    let signals = HeldSignals::start();
    let mut staged = Vec::new();
    for (file, change) in &files {
        let content = signals.check().and_then(|()| stage(file, change, lock.is_some(), prefix));
        staged.push((file, content.map_err(|error| cannot_write(&change.path, &error))?));
    }
    let mut journal = Vec::new();
    for (path, content) in staged {
        if let Err(error) = signals.check().and_then(|()| commit(path, content, prefix, &mut journal)) {
            journal.into_iter().rev().for_each(Undo::run);
            return Err(cannot_write(path, &error));
        }
    }
    Ok(())
}

/// Writes to pipes and devices, which may block and cannot be undone. Returns the other changes, each with its file.
fn append_to_streams<'a>(changes: &'a [FileChange<'_>]) -> Result<Vec<(PathBuf, &'a FileChange<'a>)>, OutputError> {
    let (mut files, mut taken) = (Vec::new(), HashMap::new());
    for change in changes {
        let failed = |error| cannot_write(&change.path, &error);
        let Some(bytes) = change.content else {
            files.push((change.path.clone(), change));
            continue;
        };
        let Some(file) = file_behind(&change.path).map_err(failed)? else {
            File::options().append(true).open(&change.path).and_then(|mut it| it.write_all(bytes)).map_err(failed)?;
            continue;
        };
        if let Some(other) = taken.insert(RealPath::of(&file), &change.path).filter(|other| **other != change.path) {
            let (first, second) = (other.display(), change.path.display());
            return Err(OutputError::Refused(format!(
                "`{first}` and `{second}` are one file, and each has its own content"
            )));
        }
        files.push((file, change));
    }
    Ok(files)
}

/// Removes the temporary files that a killed run has left in these folders, which must be in a locked one.
pub fn remove_leftovers<'a>(folders: impl IntoIterator<Item = &'a Path>) {
    folders.into_iter().for_each(|folder| remove_files(folder, LOCKED_PREFIX));
}

/// Marks a folder that is not locked as in use. If no other run uses it, what a killed one has left is removed first.
fn share(folder: &Path) -> Option<File> {
    let opened = File::open(folder).ok()?;
    if opened.try_lock().is_ok() {
        remove_files(folder, UNLOCKED_PREFIX);
    }
    opened.try_lock_shared().ok().map(|()| opened)
}

fn remove_files(folder: &Path, prefix: &str) {
    temporary_files(folder, prefix).for_each(|file| drop(fs::remove_file(file)));
}

fn temporary_files<'a>(folder: &Path, prefix: &'a str) -> impl Iterator<Item = PathBuf> + use<'a> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix)).map(|entry| entry.path())
}

/// A temporary file ends as `file` does, so that a pattern by which git ignores that file also covers what a killed run leaves.
fn suffix_of(file: &Path) -> String {
    file.extension().map(|extension| format!(".{}", extension.display())).unwrap_or_default()
}

/// The new content of `file`. No folder is made yet, since even an empty one routes pulls.
fn stage(file: &Path, change: &FileChange<'_>, makes_folders: bool, prefix: &str) -> io::Result<Option<TempPath>> {
    let Some(bytes) = change.content else { return Ok(None) };
    let existing = folder_of(file).ancestors().find(|folder| !makes_folders || folder.exists());
    let (mut names, suffix) =
        (if change.is_public { readable_by_all(Builder::new()) } else { Builder::new() }, suffix_of(file));
    write_temporary(existing.unwrap_or(Path::new(".")), bytes, names.prefix(prefix).suffix(&suffix)).map(Some)
}

fn commit(path: &Path, content: Option<TempPath>, prefix: &str, journal: &mut Vec<Undo>) -> io::Result<()> {
    let folder = folder_of(path);
    let existed = path.symlink_metadata().is_ok();
    if existed {
        let keep = |copy: &Path| match fs::hard_link(path, copy) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => fs::copy(path, copy).map(drop),
            linked => linked,
        };
        // A file that may be replaced but not read has no copy to go back to.
        let earlier = Builder::new().prefix(prefix).suffix(&suffix_of(path)).make_in(folder, keep).ok();
        journal.extend(earlier.map(|earlier| Undo::Restore(earlier.into_temp_path(), path.to_owned())));
    }
    let Some(content) = content else { return if existed { fs::remove_file(path) } else { Ok(()) } };
    let missing: Vec<&Path> = folder.ancestors().take_while(|it| !it.exists() && *it != Path::new("")).collect();
    for folder in missing.into_iter().rev() {
        fs::create_dir(folder)?;
        journal.push(Undo::RemoveFolder(folder.to_owned()));
    }
    content.persist(path).map_err(|failed| failed.error)?;
    journal.extend((!existed).then(|| Undo::RemoveFile(path.to_owned())));
    Ok(())
}

/// Takes one step back. When it is dropped instead, the earlier file goes with it.
enum Undo {
    Restore(TempPath, PathBuf),
    RemoveFile(PathBuf),
    RemoveFolder(PathBuf),
}

impl Undo {
    /// The failure that led here is the one to report.
    fn run(self) {
        let _ = match self {
            Self::Restore(earlier, path) => fs::rename(&earlier, path),
            Self::RemoveFile(path) => fs::remove_file(path),
            Self::RemoveFolder(path) => fs::remove_dir(path),
        };
    }
}
