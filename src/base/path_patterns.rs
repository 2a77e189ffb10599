//! Patterns that select files.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// Patterns as a `.gitignore` has them. One that starts with `!` takes files out again, wherever it stands.
#[derive(Clone, Default)]
pub struct PathPatterns {
    included: Vec<Gitignore>,
    excepted: Vec<Gitignore>,
}

impl PathPatterns {
    pub fn add(&mut self, pattern: &str) -> Result<(), String> {
        let (list, glob) = match pattern.strip_prefix('!') {
            Some(glob) => (&mut self.excepted, glob),
            None => (&mut self.included, pattern),
        };
        if glob.split('/').any(|part| part == "..") {
            return Err("a pattern cannot lead out of its folder with `..`".to_owned());
        }
        let anchored = glob.strip_prefix("./").map_or_else(|| glob.to_owned(), |rest| format!("/{rest}"));
        let built =
            GitignoreBuilder::new("").allow_unclosed_class(false).add_line(None, &anchored).and_then(|it| it.build());
        match built.map_err(|error| error.to_string())? {
            matcher if matcher.is_empty() => Err("this pattern matches no file".to_owned()),
            matcher => {
                list.push(matcher);
                Ok(())
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.included.is_empty() && self.excepted.is_empty()
    }

    /// Whether it has a pattern without `!`.
    pub fn includes_some(&self) -> bool {
        !self.included.is_empty()
    }

    /// Whether something that has these relative `paths` is selected. Without a pattern that includes, all is.
    pub fn selects<'a>(&self, paths: impl Iterator<Item = &'a Path> + Clone) -> bool {
        let matches = |matcher: &Gitignore| {
            paths.clone().any(|path| matcher.matched_path_or_any_parents(path, false).is_ignore())
        };
        (self.included.is_empty() || self.included.iter().any(matches)) && !self.excepted.iter().any(matches)
    }
}
