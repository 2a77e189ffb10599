//! Asks git about the files of a work tree.

use std::collections::HashSet;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use super::reason;

/// git, for the repository that holds `folder`.
pub fn command(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder).args(["-c", "core.fsmonitor=false"]);
    // In a hook, these name the repository of that hook.
    git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    git
}

/// Returns the names that git prints. An error is the first line of its own message.
pub fn names(root: &Path, arguments: &[&str], input: &str) -> Result<HashSet<String>, String> {
    let mut git = command(root);
    git.args(arguments);
    // With a file for its input, git never waits for us while we wait for it.
    let output = tempfile::tempfile()
        .and_then(|mut file| file.write_all(input.as_bytes()).and_then(|()| file.rewind()).map(|()| file))
        .and_then(|file| git.stdin(file).output())
        .map_err(|error| format!("it cannot be run: {}", reason(&error)))?;
    // `check-ignore` exits with 1 if nothing is ignored.
    if !matches!(output.status.code(), Some(0 | 1)) {
        return Err(String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or("it failed").to_owned());
    }
    Ok(String::from_utf8_lossy(&output.stdout).split_terminator('\0').map(str::to_owned).collect())
}

/// Those of `paths` that git ignores, which a tracked file never is. They start from `root`, that of a work tree.
pub fn ignored<'a>(root: &Path, paths: impl Iterator<Item = &'a str>) -> Result<HashSet<String>, String> {
    // With `./`, no name is taken for a pathspec's magic. In a CI container the checkout often has another owner.
    let input: String = paths.map(|path| format!("./{path}\0")).collect();
    let ignored = names(root, &["-c", "safe.directory=*", "check-ignore", "-z", "--stdin"], &input)?;
    Ok(ignored.iter().filter_map(|path| path.strip_prefix("./")).map(str::to_owned).collect())
}
