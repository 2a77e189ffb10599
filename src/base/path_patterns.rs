//! Patterns that select files.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Selection;

/// Patterns as a `.gitignore` has them.
pub type PathPatterns = Selection<Gitignore>;

impl PathPatterns {
    pub fn add(&mut self, pattern: &str) -> Result<(), String> {
        self.add_with(pattern, compile)
    }

    /// Whether something that has these relative `paths` is selected.
    pub fn selects<'a>(&self, paths: impl Iterator<Item = &'a Path> + Clone) -> bool {
        self.selects_if(|matcher| {
            paths.clone().any(|path| matcher.matched_path_or_any_parents(path, false).is_ignore())
        })
    }
}

fn compile(glob: &str) -> Result<Gitignore, String> {
    if glob.split('/').any(|part| part == "..") {
        return Err("a pattern cannot lead out of its folder with `..`".to_owned());
    }
    let anchored = glob.strip_prefix("./").map_or_else(|| glob.to_owned(), |rest| format!("/{rest}"));
    let built =
        GitignoreBuilder::new("").allow_unclosed_class(false).add_line(None, &anchored).and_then(|it| it.build());
    let matcher = built.map_err(|error| error.to_string())?;
    if matcher.is_empty() { Err("this pattern matches no file".to_owned()) } else { Ok(matcher) }
}
