//! Decides which node groups a rule is about.

use std::path::{Path, PathBuf};

use globset::Glob;

use crate::base::{PathPatterns, RealPath, selector, work_tree_of};
use crate::load::Input;
use crate::model::Os;

/// A part that is empty selects all.
#[derive(Default)]
pub struct Scope {
    pub paths: PathPatterns,
    pub systems: Vec<Os>,
    pub members: NamePatterns,
}

type Selector = Box<dyn Fn(&str) -> bool + Send + Sync + std::panic::RefUnwindSafe + std::panic::UnwindSafe>;

/// Patterns as `--only` takes them. One that starts with `!` takes names out again.
#[derive(Default)]
pub struct NamePatterns {
    included: Vec<Selector>,
    excepted: Vec<Selector>,
}

impl NamePatterns {
    pub fn add(&mut self, pattern: &str) -> Result<(), String> {
        let (list, glob) = match pattern.strip_prefix('!') {
            Some(glob) => (&mut self.excepted, glob),
            None => (&mut self.included, pattern),
        };
        Glob::new(glob).map_err(|error| error.to_string())?;
        list.push(Box::new(selector(&[glob.to_owned()])));
        Ok(())
    }

    pub fn selects(&self, names: &[String]) -> bool {
        let matches = |selector: &Selector| names.iter().any(|name| selector(name));
        (self.included.is_empty() || self.included.iter().any(matches)) && !self.excepted.iter().any(matches)
    }
}

/// Each of `files` as a path from `folder`, and as one from the root of its repository.
pub fn relative_paths(files: &[PathBuf], folder: &RealPath) -> Vec<PathBuf> {
    let paths_of = |file: &PathBuf| {
        let real = RealPath::of(file);
        let roots = [Some(&**folder), real.parent().and_then(work_tree_of)];
        Vec::from_iter(roots.into_iter().filter_map(|root| real.strip_prefix(root?).ok()).map(Path::to_owned))
    };
    // Standard input counts as a file of the current folder, which says nothing if that is the root.
    files.iter().flat_map(paths_of).filter(|path| !Input::file(path).is_stdin()).collect()
}
