//! Changes a set of files so that either all of them change or none does.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use tempfile::{Builder, TempPath};

use super::CommandError;
use super::files::{cannot_write, file_behind, folder_of, write_temporary};
use crate::base::parallel;
use crate::report::{Code, Findings, Origin, Report};

/// Starts the names of temporary files in a [locked](lock) folder.
pub const LOCKED_PREFIX: &str = ".bootdata-tree-";

pub struct Change<'a> {
    pub path: PathBuf,
    /// `None` removes the file.
    pub content: Option<&'a [u8]>,
}

/// A folder that no other run writes to while this lives.
pub struct Lock {
    _folder: File,
}

/// Makes the folder, and waits for any other run that writes to it.
pub fn lock(folder: &Path) -> Result<Lock, CommandError> {
    let opened = fs::create_dir_all(folder).and_then(|()| File::open(folder));
    let opened = opened.map_err(|error| cannot_write(folder, &error))?;
    // Some network file systems cannot lock a folder, and output must still work there.
    let _ = opened.lock();
    Ok(Lock { _folder: opened })
}

/// Reports each file that `changes` would make, alter or remove.
pub fn pending(changes: &[Change<'_>]) -> Report {
    let results: IndexMap<&Path, Option<&[u8]>> =
        changes.iter().map(|change| (&*change.path, change.content)).collect();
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
        Some((path.display().to_string(), problem))
    });
    let mut findings = Findings::default();
    for (path, problem) in problems.into_iter().flatten() {
        findings.add(Code::OutOfDate, &Origin::named(&path), format!("`{path}` {problem}"));
    }
    findings.into_report(false)
}

/// Every new file is written under a temporary name, with mode 0600, before the first change is made.
/// Missing folders are made only under a lock.
pub fn apply(changes: &[Change<'_>], lock: Option<&Lock>) -> Result<(), CommandError> {
    let mut names = Builder::new();
    names.prefix(if lock.is_some() { LOCKED_PREFIX } else { ".bootdata-" });
    let mut staged = Vec::new();
    for change in changes {
        staged.extend(stage(change, lock.is_some(), &names).map_err(|error| cannot_write(&change.path, &error))?);
    }
    let mut journal = Vec::new();
    for (path, content) in staged {
        if let Err(error) = commit(&path, content, &names, &mut journal) {
            journal.into_iter().rev().for_each(Undo::run);
            return Err(cannot_write(&path, &error));
        }
    }
    Ok(())
}

/// The file to change, and its new content. No folder is made yet, since even an empty one routes pulls.
fn stage(
    change: &Change<'_>,
    makes_folders: bool,
    names: &Builder<'_, '_>,
) -> io::Result<Option<(PathBuf, Option<TempPath>)>> {
    let Some(bytes) = change.content else { return Ok(Some((change.path.clone(), None))) };
    let Some(file) = file_behind(&change.path)? else {
        return File::options().append(true).open(&change.path)?.write_all(bytes).map(|()| None);
    };
    let existing = folder_of(&file).ancestors().find(|folder| !makes_folders || folder.exists());
    let temporary = write_temporary(existing.unwrap_or(Path::new(".")), bytes, names)?;
    Ok(Some((file, Some(temporary))))
}

fn commit(path: &Path, content: Option<TempPath>, names: &Builder<'_, '_>, journal: &mut Vec<Undo>) -> io::Result<()> {
    let folder = folder_of(path);
    let existed = path.symlink_metadata().is_ok();
    if existed {
        let keep = |copy: &Path| match fs::hard_link(path, copy) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => fs::copy(path, copy).map(drop),
            linked => linked,
        };
        // A file that may be replaced but not read has no copy to go back to.
        let earlier = names.make_in(folder, keep).ok();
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
