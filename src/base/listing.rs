//! Lists the files in a folder as git sees them.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;

use super::{RealPath, git, reason, work_tree_of};

/// Folders that hold copies of other projects.
const SKIPPED: [&str; 4] = [".git", ".terraform", ".terragrunt-cache", "node_modules"];

#[derive(Default)]
pub struct Listing {
    /// The regular files, in no order.
    pub files: Vec<PathBuf>,
    /// Each folder that cannot be read, and why.
    pub unreadable: Vec<(PathBuf, String)>,
    /// Why the files that git tracks in spite of a `.gitignore` are missing, if they are.
    pub git_failure: Option<String>,
}

impl Listing {
    /// It follows no symbolic link. A `.gitignore` counts within its repository, and outside one only within `folder`.
    pub fn of(folder: &Path) -> Self {
        let is_in_git = work_tree_of(&RealPath::of(folder)).is_some();
        let mut walk = WalkBuilder::new(folder);
        walk.hidden(false).ignore(false).git_global(false).require_git(is_in_git).parents(is_in_git);
        walk.filter_entry(|entry| entry.depth() == 0 || !is_skipped(entry.file_name()));
        let mut listing = Self::default();
        let tracked = std::thread::scope(|scope| {
            let tracked = is_in_git.then(|| scope.spawn(|| tracked_files(folder)));
            for entry in walk.build() {
                match entry {
                    Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_file()) => {
                        listing.files.push(entry.into_path())
                    }
                    Ok(_) => {}
                    Err(error) => {
                        listing.unreadable.extend(error.io_error().map(|it| (path_of(&error, folder), reason(it))))
                    }
                }
            }
            tracked.and_then(|thread| thread.join().ok())
        });
        match tracked {
            Some(Ok(tracked)) => listing.add_tracked(folder, &tracked),
            Some(Err(cause)) => listing.git_failure = Some(cause),
            None => {}
        }
        for path in &mut listing.files {
            if let Ok(inside) = path.strip_prefix(".") {
                *path = inside.to_owned();
            }
        }
        listing
    }

    fn add_tracked(&mut self, folder: &Path, tracked: &HashSet<String>) {
        let listed: HashSet<&OsStr> = self.files.iter().map(|path| path.as_os_str()).collect();
        let is_missing =
            |name: &&String| !listed.contains(folder.join(name).as_os_str()) && !Path::new(name).iter().any(is_skipped);
        let paths = tracked.iter().filter(is_missing).map(|name| folder.join(name));
        let missing: Vec<PathBuf> = paths.filter(|path| path.symlink_metadata().is_ok_and(|it| it.is_file())).collect();
        self.files.extend(missing);
    }
}

/// Whether a search leaves out the folder of this name.
pub fn is_skipped(name: &OsStr) -> bool {
    SKIPPED.iter().any(|skipped| name == *skipped)
}

/// In a CI container the checkout often has another owner. Listing it runs none of its configuration.
fn tracked_files(folder: &Path) -> Result<HashSet<String>, String> {
    git::names(folder, &["-c", "safe.directory=*", "ls-files", "-z", "--recurse-submodules"], "")
}

fn path_of(error: &ignore::Error, folder: &Path) -> PathBuf {
    match error {
        ignore::Error::WithPath { path, .. } => path.clone(),
        ignore::Error::WithDepth { err, .. } => path_of(err, folder),
        _ => folder.to_owned(),
    }
}
