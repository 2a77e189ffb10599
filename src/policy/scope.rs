//! Decides which node groups a rule is about.

use std::path::{Path, PathBuf};

use globset::Glob;

use crate::base::{PathPatterns, RealPath, Selection, selector, work_tree_of};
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

/// Patterns as `--only` takes them.
#[derive(Default)]
pub struct NamePatterns(Selection<Selector>);

impl NamePatterns {
    pub fn add(&mut self, pattern: &str) -> Result<(), String> {
        self.0.add_with(pattern, |glob| {
            Glob::new(glob).map_err(|error| error.to_string())?;
            Ok(Box::new(selector(&[glob.to_owned()])))
        })
    }

    pub fn selects(&self, names: &[String]) -> bool {
        self.0.selects_if(|selector| names.iter().any(|name| selector(name)))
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
