//! A tree of files under `--out-dir`. It lists its own files, so that a later run can take away
//! those that it no longer has: a stale `hosts.toml`, or just its folder, would still route pulls.

use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use super::Failure;
use super::files::cannot_write;
use crate::input::read_file;
use crate::render::Rendered;

const LIST: &str = "etc/bootdata/files";

pub struct Tree<'a> {
    root: PathBuf,
    rendered: &'a Rendered,
    list: String,
    earlier_list: String,
}

impl<'a> Tree<'a> {
    pub fn new(root: PathBuf, rendered: &'a Rendered) -> Self {
        let list = rendered.files().map(|(path, _)| format!("{}\n", path.display())).collect();
        let earlier_list = String::from_utf8(read_file(&root.join(LIST)).unwrap_or_default()).unwrap_or_default();
        Self { root, rendered, list, earlier_list }
    }

    pub fn files(&self) -> impl Iterator<Item = (PathBuf, &[u8])> {
        let files = self.rendered.files().chain([(Path::new(LIST), self.list.as_bytes())]);
        files.map(|(path, bytes)| (self.root.join(path), bytes))
    }

    pub fn remove_stale(&self) -> Result<(), Failure> {
        let current: std::collections::HashSet<&str> = self.list.lines().collect();
        let is_inside =
            |path: &&Path| path.starts_with("etc") && path.components().all(|it| matches!(it, Component::Normal(_)));
        for stale in self.earlier_list.lines().filter(|line| !current.contains(line)).map(Path::new).filter(is_inside) {
            let path = self.root.join(stale);
            match fs::remove_file(&path) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(cannot_write(&path, &error)),
                // This fails at the first folder that holds anything else, as it should.
                _ => drop(
                    path.ancestors().skip(1).take_while(|folder| *folder != self.root).try_for_each(fs::remove_dir),
                ),
            }
        }
        Ok(())
    }
}
