//! Asks git what a commit has at each path where the working tree differs from it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use super::blobs::{BlobReader, cannot_run, failure};
use crate::base::{PathText, RealPath, git, work_tree_of};

const LINK: &str = "120000";
const SUBMODULE: &str = "160000";
const ABSENT: &str = "000000";

/// One commit of a repository that has a working tree.
pub struct Repository {
    root: PathBuf,
    commit: String,
    blobs: Arc<BlobReader>,
}

pub enum OldEntry {
    File(Blob),
    Link(Blob),
    Absent,
    /// A submodule whose files git cannot give, for this reason.
    Unreadable(String),
}

pub struct Blob {
    id: String,
    /// Its path in the repository, which decides its filter and its line ends.
    path: String,
    reader: Arc<BlobReader>,
}

impl Blob {
    pub fn read(&self) -> Result<Vec<u8>, String> {
        self.reader.read(&self.id, &self.path)
    }
}

impl Repository {
    /// Finds the revision `name` in the repository that holds `path`. If that is a submodule and the current folder is
    /// outside it, the revision is one of the repository around it.
    pub fn find(name: &str, path: &Path) -> Result<Self, String> {
        let (real, current) = (RealPath::of(path), RealPath::of(Path::new(".")));
        let mut folder = real.ancestors().find(|folder| folder.is_dir()).unwrap_or(&current).to_owned();
        while work_tree_of(&folder).is_some_and(|root| !current.starts_with(root)) {
            match run(&folder, &["rev-parse", "--show-superproject-working-tree"])?.trim_end_matches('\n') {
                "" => break,
                around => folder = around.into(),
            }
        }
        let root = run(&folder, &["rev-parse", "--show-toplevel"])?;
        let root = RealPath::of(Path::new(root.trim_end_matches('\n'))).to_path_buf();
        let commit = run(&root, &["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")]);
        let commit = commit.map_err(|message| {
            format!("git has no revision `{name}`; `git branch --all` lists the branches, and a shallow clone may need `git fetch` ({message})")
        })?;
        Ok(Self::new(root, commit.trim()))
    }

    fn new(root: PathBuf, commit: &str) -> Self {
        Self { blobs: Arc::new(BlobReader::new(&root, commit)), root, commit: commit.to_owned() }
    }

    pub(super) fn changes(&self) -> Result<BTreeMap<PathBuf, OldEntry>, String> {
        // Without `autoRefreshIndex`, a file that was only touched would count as changed.
        let diff = ["-c", "diff.autoRefreshIndex=true", "diff", "--raw", "-z", "--no-abbrev", "--no-renames"];
        let diff = [&diff[..], &["--ignore-submodules=none", &self.commit, "--"]].concat();
        let (differences, index) = std::thread::scope(|scope| {
            let index = ["ls-files", "-z", "-v", "--stage", "--others", "--exclude-standard"];
            let index = scope.spawn(move || run(&self.root, &index));
            (run(&self.root, &diff), index.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        let (differences, index) = (differences?, index?);
        // Each path with the mode and the id that it has in the commit.
        let mut old: BTreeMap<&str, (&str, &str)> = BTreeMap::new();
        let mut fields = differences.split('\0');
        while let Some((header, path)) = fields.next().zip(fields.next()) {
            if let [mode, _, id, ..] = Vec::from_iter(header.trim_start_matches(':').split(' '))[..] {
                old.insert(path, (mode, id));
            }
        }
        let with_new_attributes: Vec<&str> = old.keys().filter_map(|it| it.strip_suffix(".gitattributes")).collect();
        for line in index.split_terminator('\0') {
            if let Some(untracked) = line.strip_prefix("? ") {
                // A repository inside this one has no history here.
                if !untracked.ends_with('/') {
                    old.entry(untracked).or_insert((ABSENT, ""));
                }
            } else if let Some((header, path)) = line.split_once('\t') {
                // git does not look at a file that is marked `assume-unchanged` or `skip-worktree`.
                let is_unwatched = !header.starts_with('H') && self.root.join(path).symlink_metadata().is_ok();
                if (is_unwatched || with_new_attributes.iter().any(|folder| path.starts_with(folder)))
                    && let [_, mode, id, ..] = Vec::from_iter(header.split(' '))[..]
                    && mode != SUBMODULE
                {
                    old.entry(path).or_insert((mode, id));
                }
            }
        }
        let mut entries = BTreeMap::new();
        for (path, (mode, id)) in old {
            let blob = || Blob { id: id.to_owned(), path: path.to_owned(), reader: Arc::clone(&self.blobs) };
            let place = self.root.join(path);
            match mode {
                SUBMODULE => entries.extend(submodule_changes(place, id)),
                ABSENT => drop(entries.insert(place, OldEntry::Absent)),
                LINK => drop(entries.insert(place, OldEntry::Link(blob()))),
                _ => drop(entries.insert(place, OldEntry::File(blob()))),
            }
        }
        Ok(entries)
    }
}

fn submodule_changes(root: PathBuf, commit: &str) -> BTreeMap<PathBuf, OldEntry> {
    let name = Path::new(root.file_name().unwrap_or_default()).with_slashes();
    let changes = match root.join(".git").exists() {
        true => Repository::new(root.clone(), commit).changes(),
        false => Err("it is not checked out; run `git submodule update --init`".to_owned()),
    };
    let unreadable =
        |cause| OldEntry::Unreadable(format!("the submodule `{name}` has changed, and cannot be read: {cause}"));
    changes.unwrap_or_else(|cause| BTreeMap::from([(root, unreadable(cause))]))
}

/// Returns what git prints, or else its message.
fn run(folder: &Path, arguments: &[&str]) -> Result<String, String> {
    let output = git::command(folder).args(arguments).stdin(Stdio::null()).output().map_err(|it| cannot_run(&it))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(failure(&output.stderr)),
    }
}
