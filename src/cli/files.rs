//! Writes output files so that a failure leaves the earlier ones whole.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::Failure;
use crate::input::reason;

pub fn refuse_to_replace_inputs<'a>(
    mut outputs: impl Iterator<Item = &'a PathBuf>,
    inputs: impl Iterator<Item = &'a PathBuf>,
) -> Result<(), Failure> {
    let distinct: HashSet<&PathBuf> = inputs.collect();
    let inputs: HashSet<PathBuf> = distinct.into_iter().filter_map(|path| path.canonicalize().ok()).collect();
    match outputs.find(|output| output.canonicalize().is_ok_and(|output| inputs.contains(&output))) {
        Some(output) => {
            Err(Failure::Call(format!("`{}` is an input of this run, so it is not overwritten", output.display())))
        }
        None => Ok(()),
    }
}

/// Every file is written beside its place with mode 0600 before the first is renamed into it.
pub fn replace_all(files: &[(PathBuf, &[u8])], makes_folders: bool) -> Result<(), Failure> {
    let mut staged = Vec::new();
    for (path, bytes) in files {
        if let Some(folder) = path.parent().filter(|_| makes_folders) {
            fs::create_dir_all(folder).map_err(|error| cannot_write(folder, &error))?;
        }
        staged.extend(stage(path, bytes).map_err(|error| cannot_write(path, &error))?);
    }
    staged
        .into_iter()
        .try_for_each(|(temporary, path)| temporary.persist(&path).map_err(|failed| cannot_write(&path, &failed.error)))
}

/// A new file with no secret in it. It appears whole or not at all.
pub fn create(path: &Path, text: &str) -> Result<(), Failure> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let written = write_beside(path, text.as_bytes(), &mut builder);
    written.and_then(|it| it.persist_noclobber(path).map_err(|failed| failed.error)).map_err(|error| {
        match error.kind() {
            io::ErrorKind::AlreadyExists => {
                Failure::Call(format!("`{}` exists already, and is left as it is", path.display()))
            }
            _ => cannot_write(path, &error),
        }
    })
}

fn stage(path: &Path, bytes: &[u8]) -> io::Result<Option<(TempPath, PathBuf)>> {
    // A pipe or `/dev/stdout` cannot be replaced, and holds nothing to lose.
    if path == "/dev/stdout"
        || path.starts_with("/dev/fd")
        || fs::metadata(path).is_ok_and(|existing| !existing.is_file())
    {
        return File::options().append(true).open(path)?.write_all(bytes).map(|()| None);
    }
    let through_links = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    Ok(Some((write_beside(&through_links, bytes, &mut tempfile::Builder::new())?, through_links)))
}

fn write_beside(path: &Path, bytes: &[u8], builder: &mut tempfile::Builder<'_, '_>) -> io::Result<TempPath> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut file = builder.prefix(".bootdata-").tempfile_in(folder).map_err(|error| io::Error::from(error.kind()))?;
    file.as_file_mut().write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file.into_temp_path())
}

pub fn cannot_write(path: &Path, error: &io::Error) -> Failure {
    let reason =
        if error.kind() == io::ErrorKind::NotFound { "its folder does not exist".to_owned() } else { reason(error) };
    Failure::Outside(Some(format!("cannot write `{}`: {reason}", path.display())))
}

/// The name of a spec's output, without an extension.
pub fn stem(spec: &Path) -> String {
    let name = spec.file_name().filter(|name| *name != "-").map_or("stdin".into(), |name| name.to_string_lossy());
    let stem = name.strip_suffix(".tera").unwrap_or(&name);
    let stem = stem.strip_suffix(".toml").unwrap_or(stem);
    // As the name of a folder, `..` would lead out of `--out-dir`.
    if stem.trim_matches('.').is_empty() { &name } else { stem }.to_owned()
}
