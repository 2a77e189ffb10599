//! The files of a git repository as they were at a revision.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use crate::base::limits::FILE_BYTES;
use crate::base::{HostSystem, LocalSystem, ReadError, reason, too_large};

/// A file that is outside the repository, or that git ignores, has no history. It is read as it is now.
pub struct Revision {
    root: PathBuf,
    commit: String,
    /// As the user wrote it.
    name: String,
}

impl Revision {
    /// Finds `name` in the repository that holds `path`.
    pub fn new(name: &str, path: &Path) -> Result<Self, String> {
        let absolute = absolute(path);
        let folder = absolute.ancestors().skip(1).find(|folder| folder.is_dir()).unwrap_or(Path::new("."));
        let root = git(folder, &["rev-parse", "--show-toplevel"])?
            .ok_or(format!("`{}` is not in a git repository", path.display()))?;
        let commit =
            git(folder, &["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")])?;
        let commit =
            commit.ok_or(format!("git has no revision `{name}`; `git branch --all` lists the branches, and a shallow clone may need `git fetch`"))?;
        Ok(Self { root: root.into(), commit, name: name.to_owned() })
    }

    pub fn has(&self, path: &Path) -> bool {
        self.in_repository(path).is_some_and(|inside| !matches!(self.blob(&inside), Ok(None)))
    }

    /// The folder may be reached through a symbolic link, or may no longer exist.
    fn in_repository(&self, path: &Path) -> Option<String> {
        let path = absolute(path);
        let through_links = || {
            let (folder, real) = path.ancestors().skip(1).find_map(|it| Some((it, it.canonicalize().ok()?)))?;
            Some(real.strip_prefix(&self.root).ok()?.join(path.strip_prefix(folder).ok()?))
        };
        let inside = path.strip_prefix(&self.root).ok().map(Path::to_owned).or_else(through_links)?;
        Some(inside.to_str().filter(|text| !text.contains('\n'))?.replace(std::path::MAIN_SEPARATOR, "/"))
    }

    fn blob(&self, path: &str) -> std::io::Result<Option<Vec<u8>>> {
        let mut command = Command::new("git");
        command.arg("-C").arg(&self.root).args(["cat-file", "--batch", "--follow-symlinks"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let answer = child.stdin.take().zip(child.stdout.take()).map_or(Ok(None), |(mut input, output)| {
            writeln!(input, "{}:{path}", self.commit)?;
            drop(input);
            let (mut output, mut header) = (BufReader::new(output), String::new());
            output.read_line(&mut header)?;
            let Some(size) = header.split_once(" blob ").and_then(|(_, size)| size.trim().parse().ok()) else {
                return Ok(None);
            };
            if size > FILE_BYTES {
                return Err(too_large());
            }
            let mut bytes = vec![0; size];
            output.read_exact(&mut bytes).map(|()| Some(bytes))
        });
        child.wait()?;
        answer
    }
}

impl HostSystem for Revision {
    fn read(&self, path: &Path) -> Result<Vec<u8>, ReadError> {
        let Some(inside) = self.in_repository(path) else { return LocalSystem.read(path) };
        match self.blob(&inside).map_err(|error| ReadError::Failed(reason(&error)))? {
            Some(bytes) => Ok(bytes),
            None if matches!(git(&self.root, &["check-ignore", "--", &inside]), Ok(Some(_))) => LocalSystem.read(path),
            None => Err(ReadError::Failed(format!("it does not exist at `{}`", self.name))),
        }
    }

    fn variable(&self, name: &str) -> Result<Option<Vec<u8>>, ReadError> {
        LocalSystem.variable(name)
    }

    fn identity(&self, path: &Path) -> PathBuf {
        absolute(path)
    }
}

/// Returns what git prints, or `None` if it fails.
fn git(folder: &Path, arguments: &[&str]) -> Result<Option<String>, String> {
    let output = Command::new("git").arg("-C").arg(folder).args(arguments).stdin(Stdio::null()).output();
    let output = output.map_err(|error| format!("`--base` needs git, which cannot be run: {}", reason(&error)))?;
    Ok(output
        .status
        .success()
        .then(|| String::from_utf8_lossy(&output.stdout).trim_end_matches(['\r', '\n']).to_owned()))
}

/// It does not look at the disk, where the path may no longer exist.
fn absolute(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for part in std::path::absolute(path).unwrap_or_else(|_| path.to_owned()).components() {
        if part == Component::ParentDir {
            result.pop();
        } else {
            result.push(part);
        }
    }
    result
}
