//! Picks the files of a folder that may hold user data, with a quick look at each.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::context::DocumentContext;
use super::recognise::Evidence;
use super::{Discovery, Document, HostFormat, file_names, readers, recognise, unwrap};
use crate::base::limits::FILE_BYTES;
use crate::base::{HostSystem, Listing, PathText, ReadError, parallel, reason};
use crate::report::{Code, Finding};
use crate::source::Origin;

/// How much of a file shows whether it is binary or encoded.
const HEAD_BYTES: usize = 1024;
/// Copies and samples are not what a node gets.
const COPY_EXTENSIONS: [&str; 9] = ["bak", "backup", "old", "orig", "rej", "example", "sample", "golden", "tfstate"];

/// Returns the files in the order of their paths, and adds what cannot be read to `found`.
pub fn candidates(listing: Listing, folder: &Path, system: &dyn HostSystem, found: &mut Discovery) -> Vec<PathBuf> {
    let Listing { files, mut unreadable, git_failure } = listing;
    let mut candidates = Vec::new();
    let look = |path: PathBuf| match has_fitting_name(&path).then(|| may_hold_user_data(&path, system)) {
        Some(Ok(false)) | None => None,
        Some(result) => Some((path, result.err())),
    };
    for (path, error) in parallel::map(files, look).into_iter().flatten() {
        match error {
            Some(error) => unreadable.push((path, error.to_string())),
            None => candidates.push(path),
        }
    }
    candidates.sort();
    unreadable.sort();
    found.searched.extend(candidates.iter().chain(unreadable.iter().map(|(path, _)| path)).cloned());
    for (path, cause) in unreadable {
        let origin = Origin::named(path.with_slashes());
        let finding =
            Finding::new(Code::NotChecked, &origin, format!("this cannot be read, so it is not checked: {cause}"));
        found.documents.push(Document::unreadable(
            &origin,
            HostFormat::of_path(&path).unwrap_or(HostFormat::UserData),
            vec![finding],
        ));
    }
    if let Some(cause) = git_failure {
        let message =
            format!("files that git both tracks and ignores are not checked, because git does not list them: {cause}");
        found
            .findings
            .push_mut(Finding::new(Code::NotChecked, &Origin::named(folder.with_slashes()), message))
            .lower_to_note();
    }
    candidates
}

pub fn has_fitting_name(path: &Path) -> bool {
    (!recognise::is_prose_or_program(path) || file_names::may_be_talos_patch(path))
        && !path.extension().is_some_and(|it| COPY_EXTENSIONS.iter().any(|copy| it == *copy))
}

/// Most files of a repository do not pass this.
fn may_hold_user_data(path: &Path, system: &dyn HostSystem) -> Result<bool, ReadError> {
    let (mut file, mut bytes) = (system.open(path)?, Vec::with_capacity(8 * HEAD_BYTES));
    let mut read = |limit: usize, bytes: &mut Vec<u8>| {
        file.by_ref().take(limit as u64).read_to_end(bytes).map_err(|error| ReadError::Failed(reason(&error)))
    };
    let (host, is_short) = (HostFormat::of_path(path), read(8 * HEAD_BYTES, &mut bytes)? < 8 * HEAD_BYTES);
    let head = &bytes[..bytes.len().min(HEAD_BYTES)];
    let evidence = DocumentContext::of_file(path).evidence;
    if evidence >= Evidence::Machine || recognise::starts_encoded(head) {
        return Ok(true);
    } else if head.starts_with(&unwrap::GZIP) {
        return Ok(!path.to_string_lossy().ends_with(".tar.gz") && path.extension().is_none_or(|it| it != "tgz"));
    } else if head.contains(&0) {
        // It may be UTF-16, or a text with a fault that gets an error.
        return Ok(host.is_some() || encoding_rs::Encoding::for_bom(head).is_some());
    }
    if !is_short && read(FILE_BYTES, &mut bytes)? == FILE_BYTES {
        return Ok(host.is_some() || readers::starts_as_plan(&bytes));
    }
    Ok(bytes.len() > FILE_BYTES
        || evidence == Evidence::Name
        || file_names::is_named_as_node_file(path)
        || recognise::has_sign_for(host, &bytes))
}

/// Searches a file that cannot be read as a whole, such as one that is too large.
pub fn has_user_data_anywhere(path: &Path, system: &dyn HostSystem) -> bool {
    /// What stays of one piece for the next, so that no sign is cut in two.
    const OVERLAP: usize = 16 << 10;
    let (Ok(mut file), mut bytes) = (system.open(path), Vec::new()) else { return false };
    while file.by_ref().take(FILE_BYTES as u64).read_to_end(&mut bytes).is_ok_and(|length| length > 0) {
        if recognise::is_unreadable_user_data(path, &bytes) {
            return true;
        }
        bytes.drain(..bytes.len().saturating_sub(OVERLAP));
    }
    false
}
