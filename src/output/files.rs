//! Where output files go.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use tempfile::TempPath;

use super::OutputError;
use crate::base::{MAX_LINKS, charset, read_file, reason};

pub fn refuse_to_replace_inputs<'a>(
    mut outputs: impl Iterator<Item = &'a PathBuf>,
    inputs: impl Iterator<Item = &'a PathBuf>,
) -> Result<(), OutputError> {
    let distinct: HashSet<&PathBuf> = inputs.collect();
    let inputs: HashSet<PathBuf> = distinct.into_iter().filter_map(|path| path.canonicalize().ok()).collect();
    match outputs.find(|output| output.canonicalize().is_ok_and(|output| inputs.contains(&output))) {
        Some(output) => Err(OutputError::Refused(format!(
            "`{}` is an input of this run, so it is not overwritten or removed",
            output.display()
        ))),
        None => Ok(()),
    }
}

/// A new file with no secret in it. It appears whole or not at all.
pub fn create(path: &Path, text: &str) -> Result<(), OutputError> {
    let mut builder = readable_by_all(tempfile::Builder::new());
    let written = file_behind(path).and_then(|file| {
        let file = file.ok_or(io::ErrorKind::AlreadyExists)?;
        let temporary = write_temporary(folder_of(&file), text.as_bytes(), builder.prefix(".bootdata-"))?;
        temporary.persist_noclobber(file).map_err(|failed| failed.error)
    });
    written.map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => {
            OutputError::Refused(format!("`{}` exists already, and is left as it is", path.display()))
        }
        _ => cannot_write(path, &error),
    })
}

/// The files get the mode that the umask allows, in place of 0600.
pub fn readable_by_all<'a>(
    #[cfg_attr(not(unix), expect(unused_mut))] mut builder: tempfile::Builder<'a, 'a>,
) -> tempfile::Builder<'a, 'a> {
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    builder
}

/// The regular file that `path` leads to through any symlinks, which need not exist yet.
/// `None` for a pipe, a device or an open descriptor such as `/dev/stderr`, which can only be appended to.
pub fn file_behind(path: &Path) -> io::Result<Option<PathBuf>> {
    let holds_descriptors =
        |folder: PathBuf| folder == Path::new("/dev/fd") || (folder.starts_with("/proc") && folder.ends_with("fd"));
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        if folder_of(&path).canonicalize().is_ok_and(holds_descriptors) {
            return Ok(None);
        }
        match fs::read_link(&path) {
            Ok(target) => path = folder_of(&path).join(target),
            Err(_) => return Ok((path.is_file() || !path.exists()).then_some(path)),
        }
    }
    Err(io::Error::other("its symlinks form a loop"))
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn write_temporary(folder: &Path, bytes: &[u8], builder: &tempfile::Builder<'_, '_>) -> io::Result<TempPath> {
    let mut file = builder.tempfile_in(folder).map_err(|error| io::Error::from(error.kind()))?;
    file.as_file_mut().write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file.into_temp_path())
}

pub fn cannot_write(path: &Path, error: &io::Error) -> OutputError {
    let reason =
        if error.kind() == io::ErrorKind::NotFound { "its folder does not exist".to_owned() } else { reason(error) };
    OutputError::Failed(format!("cannot write `{}`: {reason}", path.display()))
}

/// The name of a spec's output, without an extension.
pub fn stem(spec: &Path) -> String {
    let name = spec.file_name().filter(|name| *name != "-").map_or("stdin".into(), |name| name.to_string_lossy());
    let stem = name.strip_suffix(".tera").unwrap_or(&name);
    let stem = stem.strip_suffix(".toml").unwrap_or(stem);
    // As the name of a folder, `..` would lead out of `--out-dir`.
    if stem.trim_matches('.').is_empty() { &name } else { stem }.to_owned()
}

/// Reads a list of the files that an earlier run wrote. Taking one that cannot be read for empty would disown them.
pub fn read_list(path: &Path) -> Result<Option<String>, OutputError> {
    let text = match path.metadata() {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        Ok(file) if !file.is_file() => Err("it is not a regular file".to_owned()),
        _ => read_file(path).map_err(|error| reason(&error)).and_then(|bytes| charset::decode(&bytes)),
    };
    text.map(|(text, _)| Some(text)).map_err(|cause| unreadable_list(path, &cause))
}

pub fn unreadable_list(path: &Path, cause: &str) -> OutputError {
    OutputError::Failed(format!(
        "cannot read `{}`, which lists the earlier output, so nothing is changed: {cause}",
        path.display()
    ))
}

/// Whether a path from a list of files stays beneath that list's folder.
pub fn is_inside(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_)))
}
