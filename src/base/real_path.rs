//! A path as the place that it leads to, so that two spellings of one file are equal.

use std::path::{Component, Path, PathBuf};

/// Linux follows this many symbolic links in one path.
pub const MAX_LINKS: usize = 40;

/// An absolute path with no `.`, `..` or symbolic link in it. The file and its folders need not exist.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RealPath(PathBuf);

impl RealPath {
    pub fn of(path: &Path) -> Self {
        let mut real = Self(std::env::current_dir().unwrap_or_default());
        real.follow(path, &mut 0);
        real
    }

    fn follow(&mut self, path: &Path, links: &mut usize) {
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => drop(self.0.pop()),
                Component::Prefix(_) | Component::RootDir => self.0.push(part),
                Component::Normal(name) => match self.0.join(name).read_link() {
                    Ok(target) if *links < MAX_LINKS => {
                        *links += 1;
                        self.follow(&target, links);
                    }
                    _ => self.0.push(name),
                },
            }
        }
    }

    /// The same for two paths that are one file on macOS, which ignores case.
    pub fn without_case(&self) -> PathBuf {
        self.0.to_string_lossy().to_lowercase().into()
    }

    /// The relative path from this folder to `other`, with forward slashes. It is the same in every clone.
    pub fn path_to(&self, other: &Self) -> String {
        let common = self.components().zip(other.components()).take_while(|(ours, theirs)| ours == theirs).count();
        let up = self.components().skip(common).map(|_| Component::ParentDir);
        let path: PathBuf = up.chain(other.components().skip(common)).collect();
        if self == other { ".".to_owned() } else { path.with_slashes() }
    }
}

impl std::ops::Deref for RealPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

pub trait PathText {
    /// The path as text that is the same on every platform. Patterns for the names of files rely on that.
    fn with_slashes(&self) -> String;
}

impl PathText for Path {
    fn with_slashes(&self) -> String {
        self.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
    }
}

/// The root of the git work tree that `folder` is in.
pub fn work_tree_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|above| above.join(".git").exists())
}

/// How code hosts name a file: from the root of the work tree that it is in. Any other path only loses its detours.
pub fn path_in_repository(name: &str) -> String {
    let path = Path::new(name);
    if !path.exists() {
        return path.with_slashes();
    }
    let real = RealPath::of(path);
    match real.parent().and_then(work_tree_of) {
        Some(root) => RealPath::of(root).path_to(&real),
        None if path.is_absolute() => path.with_slashes(),
        None => RealPath::of(Path::new(".")).path_to(&real),
    }
}
