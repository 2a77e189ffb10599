//! Keeps secrets out of files that git would commit.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use crate::base::{RealPath, git, parallel, work_tree_of};
use crate::commands::render::Rendered;
use crate::report::{Code, Findings, Report};

/// Which files count as being in git.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// A file that the user names is often a scratch file, until it is added.
    Tracked,
    /// A folder of output is usually added as a whole.
    NotIgnored,
}

/// Reports each output with a secret that has a file in git. `outputs` has the files that each is written to.
pub fn check_secrets(outputs: &[(&Rendered, Vec<PathBuf>)], scope: Scope) -> Vec<Report> {
    let mut by_tree: BTreeMap<PathBuf, Vec<(usize, &Path, String)>> = BTreeMap::new();
    let with_secrets = outputs.iter().enumerate().filter(|(_, (rendered, _))| rendered.secret().is_some());
    let files = with_secrets.flat_map(|(index, (_, paths))| paths.iter().map(move |path| (index, &**path))).collect();
    let in_work_trees = parallel::map(files, |(index, path): (usize, &Path)| {
        let real = RealPath::of(path);
        let root = real.parent().and_then(work_tree_of)?;
        Some((root.to_owned(), (index, path, RealPath::of(root).path_to(&real))))
    });
    for (root, file) in in_work_trees.into_iter().flatten() {
        by_tree.entry(root).or_default().push(file);
    }
    let mut problems = BTreeMap::new();
    for (root, files) in &by_tree {
        let names: Vec<&str> = files.iter().map(|(.., name)| name.as_str()).collect();
        let answer = in_git(root, &names, scope);
        for (index, path, name) in files {
            let why = match (&answer, scope) {
                (Ok(found), _) if !found.contains(name) => continue,
                (Err(_), Scope::Tracked) if !path.exists() => continue,
                (Ok(_), Scope::Tracked) => "which git tracks".to_owned(),
                (Ok(_), Scope::NotIgnored) => "which git does not ignore".to_owned(),
                (Err(cause), _) => format!("and git cannot tell whether that is ignored: {cause}"),
            };
            problems.entry(*index).or_insert(format!("this secret would be written to `{}`, {why}", path.display()));
        }
    }
    let report = |(index, (rendered, _)): (usize, &(&Rendered, _))| {
        let mut findings = Findings::default();

        if let Some((message, origin)) = problems.get(&index).zip(rendered.secret()) {
            let keep_out = rendered.rendering.way_to_keep_out().map(|way| format!("keep the secret out, {way}; or "));
            let elsewhere = "write the output elsewhere or with `redact`, or have git ignore it; if git encrypts it, allow `secret-in-git`";
            findings.add(Code::SecretInGit, origin, message).hint(keep_out.unwrap_or_default() + elsewhere);
        }
        findings.into_report(&rendered.acceptance)
    };
    outputs.iter().enumerate().map(report).collect()
}

/// Those of `names` that are in git. The names start from `root`, which is that of a work tree.
fn in_git(root: &Path, names: &[&str], scope: Scope) -> Result<HashSet<String>, String> {
    if scope == Scope::Tracked {
        return git::names(root, &[&["--literal-pathspecs", "ls-files", "-z", "--"], names].concat(), "");
    }
    let ignored = git::ignored(root, names.iter().copied())?;
    Ok(names.iter().filter(|name| !ignored.contains(**name)).map(|name| (*name).to_owned()).collect())
}
