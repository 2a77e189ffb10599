//! The files that a run is given, and the one place where files are read.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::limits::{FILE_BYTES, in_mib};
use crate::report::origin::Origin;
use crate::report::{Code, Findings};
use crate::secret::Ciphertext;

/// A spec, a template, a file of variables or finished user data.
#[derive(Clone)]
pub struct Input {
    path: PathBuf,
    content: Option<Arc<[u8]>>,
}

impl Input {
    /// The file at `path`. It is read when it is needed.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), content: None }
    }

    /// `content`, treated as if it were the file at `path`: findings carry that name, a name
    /// that ends in `.tera` makes it a template, and its relative paths start from that folder.
    pub fn memory(path: impl Into<PathBuf>, content: impl Into<Vec<u8>>) -> Self {
        Self { path: path.into(), content: Some(content.into().into()) }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn name(&self) -> String {
        self.path.display().to_string()
    }

    pub(crate) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    pub(crate) fn is_template(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension == "tera")
    }

    pub(crate) fn read_or_report(&self, findings: &mut Findings) -> Option<Arc<[u8]>> {
        let report = |error| {
            let message = format!("cannot read `{}`: {}", self.name(), reason(&error));
            findings.add(Code::UnreadableFile, &Origin::named(self.name()), message);
        };
        self.read().map_err(report).ok()
    }

    pub(crate) fn read(&self) -> io::Result<Arc<[u8]>> {
        let content = match &self.content {
            Some(content) => Arc::clone(content),
            None => read_file(&self.path)?.into(),
        };
        match Ciphertext::by_signature(&content) {
            Some(Ciphertext { description, hint }) => Err(io::Error::other(format!("it is {description}; {hint}"))),
            None => Ok(content),
        }
    }
}

impl std::fmt::Debug for Input {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Input").field(&self.path).finish()
    }
}

/// Reads a regular file or a pipe, as a shell's `<(…)` gives.
pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let kind = std::fs::metadata(path)?.file_type();
    if kind.is_dir() {
        return Err(io::Error::other("it is a directory"));
    }
    #[cfg(unix)]
    if !kind.is_file() && !std::os::unix::fs::FileTypeExt::is_fifo(&kind) {
        return Err(io::Error::other("it is a device or socket, not a file"));
    }
    read_bounded(File::open(path)?)
}

pub fn read_bounded(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than {}", in_mib(FILE_BYTES))));
    }
    Ok(bytes)
}

/// The reason for a failed read or write, without the "(os error 2)".
pub fn reason(error: &io::Error) -> String {
    let text = error.to_string();
    text.split_once(" (os error").map_or(text.clone(), |(of_system, _)| of_system.to_lowercase())
}
