//! Lists the files in a folder that may hold user data.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, mpsc};

use ignore::{DirEntry, WalkBuilder, WalkState};
use memchr::memmem::Finder;

use super::find::{Kind, recognise};
use crate::base::limits::FILE_BYTES;
use crate::base::reason;

/// Folders that hold copies of other projects.
const SKIPPED: [&str; 4] = [".git", ".terraform", ".terragrunt-cache", "node_modules"];

static SPEC_KEYS: LazyLock<[Finder<'static>; 8]> = LazyLock::new(|| {
    ["mirrors", "registries", "trust", "no-proxy", "target", "secrets", "extends", "fleet"].map(Finder::new)
});
/// A call of `file` or `templatefile` may lead to user data.
static FILE_CALL: LazyLock<[Finder<'static>; 2]> = LazyLock::new(|| ["file(", "filebase64("].map(Finder::new));

pub struct Unreadable {
    pub path: PathBuf,
    pub reason: String,
}

/// Returns the files in the order of their paths. It honours `.gitignore`, and follows no symbolic link.
pub fn candidates(folder: &Path) -> Vec<Result<PathBuf, Unreadable>> {
    let mut walk = WalkBuilder::new(folder);
    walk.hidden(false).ignore(false).git_global(false).require_git(false);
    walk.filter_entry(|entry| entry.depth() == 0 || !SKIPPED.iter().any(|name| entry.file_name() == *name));
    let (sender, receiver) = mpsc::channel();
    walk.build_parallel().run(|| {
        let (sender, mut buffer) = (sender.clone(), Vec::new());
        Box::new(move |entry| {
            let found = match entry {
                Ok(entry) => inspect(&entry, &mut buffer),
                Err(error) => error
                    .io_error()
                    .map(|cause| Err(Unreadable { path: path_of(&error, folder), reason: reason(cause) })),
            };
            found.into_iter().for_each(|found| sender.send(found).unwrap_or_default());
            WalkState::Continue
        })
    });
    drop(sender);
    let mut found: Vec<_> = receiver.into_iter().collect();
    found.sort_by_cached_key(|found| found.as_ref().map_or_else(|error| error.path.clone(), PathBuf::clone));
    found
}

fn path_of(error: &ignore::Error, folder: &Path) -> PathBuf {
    match error {
        ignore::Error::WithPath { path, .. } => path.clone(),
        ignore::Error::WithDepth { err, .. } => path_of(err, folder),
        _ => folder.to_owned(),
    }
}

fn inspect(entry: &DirEntry, buffer: &mut Vec<u8>) -> Option<Result<PathBuf, Unreadable>> {
    let path = entry.path().strip_prefix(".").unwrap_or(entry.path());
    if !entry.file_type()?.is_file() || !has_fitting_name(path) {
        return None;
    }
    match read_start(path, buffer) {
        Ok(_) => may_hold_user_data(path, buffer).then(|| Ok(path.to_owned())),
        Err(error) => Some(Err(Unreadable { path: path.to_owned(), reason: reason(&error) })),
    }
}

/// The first bytes of a file that is too large to be read.
pub fn start_of(path: &Path) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    path.is_file().then(|| read_start(path, &mut bytes))?.ok()?;
    Some(bytes)
}

fn read_start(path: &Path, buffer: &mut Vec<u8>) -> std::io::Result<usize> {
    buffer.clear();
    File::open(path)?.take(FILE_BYTES as u64).read_to_end(buffer)
}

/// Documentation and programs quote user data more often than they deliver it, so they are left out.
pub fn has_fitting_name(path: &Path) -> bool {
    match path.extension() {
        Some(extension) if ["txt", "conf", "ini", "cfg", "in"].iter().any(|it| extension == *it) => {
            recognise::is_named_for_user_data(path)
        }
        Some(_) => Kind::of_path(path).is_some(),
        None => true,
    }
}

fn without_nul(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().copied().filter(|byte| *byte != 0).collect()
}

/// A quick look at the bytes, which most files of a repository do not pass.
fn may_hold_user_data(path: &Path, bytes: &[u8]) -> bool {
    if bytes[..bytes.len().min(1024)].contains(&0) {
        // A file that is named as text is read even so, for the error that says why it is not text.
        return Kind::of_path(path).is_some() && recognise::has_sign(&without_nul(bytes))
            || crate::base::charset::decode(bytes).is_ok();
    }
    match Kind::of_path(path) {
        Some(Kind::UserData | Kind::Spec) => {
            recognise::has_sign(bytes) || SPEC_KEYS.iter().any(|key| key.find(bytes).is_some())
        }
        Some(Kind::Hcl) => recognise::has_sign(bytes) || FILE_CALL.iter().any(|call| call.find(bytes).is_some()),
        _ => recognise::has_sign(bytes),
    }
}
