//! Tells which files were renamed. Unlike git, it needs neither file to be tracked, and serves two folders too.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

/// Beyond this many pairs, only files of the same name are compared.
const PAIRS: usize = 250_000;

/// Returns the new path for each of the `removed` files that one of the `added` is like. Each comes with its text.
///
/// As in git, two files are alike if the lines that they share come to half of the larger one.
pub fn find(removed: &[(PathBuf, String)], added: &[(PathBuf, String)]) -> HashMap<PathBuf, PathBuf> {
    let [old_lines, new_lines] =
        [removed, added].map(|files| Vec::from_iter(files.iter().map(|(_, text)| count_lines(text))));
    let mut candidates = Vec::new();
    for ((old, _), old_lines) in removed.iter().zip(&old_lines) {
        for ((new, _), new_lines) in added.iter().zip(&new_lines) {
            let common_end = old.iter().rev().zip(new.iter().rev()).take_while(|(ours, theirs)| ours == theirs).count();
            if common_end == 0 && removed.len() * added.len() > PAIRS {
                continue;
            }
            let shared: usize = old_lines.iter().map(|(line, size)| *size.min(new_lines.get(line).unwrap_or(&0))).sum();
            let larger = [old_lines, new_lines].map(|lines| lines.values().sum::<usize>()).into_iter().max();
            let percent = 100 * shared / larger.unwrap_or(1).max(1);
            // The groups of one repository are often much alike, so a file that keeps its name goes first.
            candidates.extend((percent >= 50).then_some((Reverse((common_end, percent)), old, new)));
        }
    }
    candidates.sort();
    let (mut renamed, mut taken) = (HashMap::new(), HashSet::new());
    for (_, old, new) in candidates {
        if !renamed.contains_key(old) && taken.insert(new) {
            renamed.insert(old.clone(), new.clone());
        }
    }
    renamed
}

/// The bytes that all copies of each line take.
fn count_lines(text: &str) -> HashMap<&str, usize> {
    let mut sizes = HashMap::new();
    text.lines().for_each(|line| *sizes.entry(line).or_default() += line.len() + 1);
    sizes
}
