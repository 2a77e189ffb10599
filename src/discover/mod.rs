//! The one way in: finds the specs and the user data in files and folders. Nothing in them is run.
//!
//! `check`, `explain`, `probe`, `import` and `diff` all start here, so they agree on what a file is. A file is read in
//! the same way whether the user names it or its folder. Naming it only adds that it must hold something.

pub mod containerd_files;
mod context;
mod document;
mod file;
mod holder;
mod readers;
mod recognise;
mod references;
mod specs;
mod unwrap;
mod walk;

use std::collections::HashSet;
use std::path::PathBuf;

pub use self::context::{EKSCTL_GROUPS, defaults_key, names_image};
pub use self::document::{Body, Content, Document, HostFormat, UserData};
use self::file::FileReader;
pub use self::holder::{Holder, Packing, TreePlace};
pub use self::readers::{AFTER_APPLY, LAUNCHERS, PlanSide, REPLACED, block_words, parse_hcl, span};
pub use self::recognise::{NODE_CLASS, has_node_config, is_prose_or_program};
use self::references::Definitions;
pub use self::specs::output_paths;
use crate::load::Input;
use crate::pipeline::members::{check_selection, selector};
use crate::report::{Code, Finding};
use crate::request::Request;
use crate::source::Origin;

/// How inputs are taken, where commands differ.
#[derive(Clone, Copy, Default)]
pub struct DiscoverOptions {
    /// Whether a named file may hold nothing, as one in a folder may.
    pub skips_other_files: bool,
    /// Whether a spec's template is an error if it lacks a variable. Otherwise that value is unknown.
    pub needs_variables: bool,
    pub plan_side: PlanSide,
}

/// What one file, or a whole run, gives.
#[derive(Default)]
pub struct Discovery {
    pub documents: Vec<Document>,
    /// The places that decide what nodes get, and have no document of their own. An example is a node group that takes
    /// its user data from a local.
    pub related: Vec<Document>,
    /// The files of folders that were worth a search.
    pub searched: Vec<PathBuf>,
    /// Whether a Terraform plan was among the inputs.
    pub has_plan: bool,
    /// The names of the members of all fleets. Only those that `--only` selects are among the documents.
    pub members: Vec<String>,
    /// The findings about the search itself.
    pub findings: Vec<Finding>,
    /// The layers of specs and the output of fleets, which are checked as a part of those.
    parts: Vec<PathBuf>,
    /// The files that Terraform reads, which are checked as its calls mean them.
    referenced: Vec<PathBuf>,
    definitions: Definitions,
}

pub fn discover(inputs: &[Input], request: &Request, options: DiscoverOptions) -> Discovery {
    let (system, mut all) = (&*request.load.system, Discovery::default());
    let mut files: Vec<(Input, bool, Vec<Document>)> = Vec::new();
    for input in inputs {
        match input.list(system) {
            Some(listing) => {
                let candidates = walk::candidates(listing, input.path(), system, &mut all);
                files.extend(candidates.into_iter().map(|path| (Input::file(path), false, Vec::new())));
            }
            None => files.push((input.clone(), !options.skips_other_files, Vec::new())),
        }
    }
    let (mut parts, mut referenced) = (HashSet::new(), HashSet::new());
    let is_in = |paths: &HashSet<PathBuf>, input: &Input| {
        !paths.is_empty() && system.identity(input.path()).ancestors().any(|it| paths.contains(it))
    };
    // Terraform goes first, because its calls say how the files that they read are meant.
    for wants_hcl in [true, false] {
        for (input, is_named, documents) in &mut files {
            let is_hcl = HostFormat::of_path(input.path()) == Some(HostFormat::Hcl);
            if is_hcl == wants_hcl && !is_in(&referenced, input) && (*is_named || !is_in(&parts, input)) {
                let found = FileReader { input, is_named: *is_named, request, options }.read();
                *documents = found.documents;
                all.related.extend(found.related);
                all.has_plan |= found.has_plan;
                all.members.extend(found.members);
                all.definitions.extend(found.definitions);
                parts.extend(found.parts.iter().map(|path| system.identity(path)));
                referenced.extend(found.referenced.iter().map(|path| system.identity(path)));
            }
        }
    }
    for (input, is_named, documents) in files {
        if is_named || !is_in(&parts, &input) {
            all.documents.extend(documents);
        }
    }
    all.drop_references_to_found_documents();
    all.apply_flags(request);
    all
}

impl Discovery {
    /// Keeps the documents that the patterns of `--only` select. It fails if one of them selects none.
    pub fn select(&mut self, patterns: &[String]) -> Result<(), String> {
        let (places, of_names): (Vec<String>, Vec<String>) =
            patterns.iter().cloned().partition(|pattern| self.documents.iter().any(|document| document.is_at(pattern)));
        let names = self.documents.iter().map(Document::label).chain(self.members.iter().map(String::as_str));
        let is_unreadable_file =
            |document: &Document| matches!(document.content, Content::Unknown(_)) && document.name.is_none();
        match check_selection(names, &of_names) {
            Ok(()) => {
                let is_selected = selector(patterns);
                self.documents.retain(|document| {
                    is_selected(document.label()) || places.iter().any(|place| document.is_at(place))
                });
            }
            // The document may well be in a file that could not be read.
            Err(_)
                if self
                    .documents
                    .iter()
                    .any(|it| is_unreadable_file(it) && it.findings.iter().any(Finding::is_error)) =>
            {
                self.documents.retain(is_unreadable_file);
            }
            Err(problem) => return Err(problem),
        }
        Ok(())
    }

    fn drop_references_to_found_documents(&mut self) {
        self.related.extend(self.documents.extract_if(.., |document| match &document.content {
            Content::Unknown(references) => self.definitions.cover(references, &document.origin),
            _ => false,
        }));
    }

    fn apply_flags(&mut self, request: &Request) {
        for document in &mut self.documents {
            document.target = document::overridden(std::mem::take(&mut document.target), &request.target);
            if let Content::UserData(versions) = &mut document.content {
                for version in versions {
                    version.target = document::overridden(std::mem::take(&mut version.target), &request.target);
                }
            }
        }
        let is_finished = |document: &Document| matches!(document.content, Content::UserData(_) | Content::Empty);
        if let Some(layer) = request.load.layers.first()
            && !self.documents.is_empty()
            && self.documents.iter().all(is_finished)
        {
            let message = "this layer is not used, because `--with` applies only to specs and to files of TOML";
            self.findings.push(Finding::new(Code::UnusedOption, &Origin::named(layer.name()), message));
        }
    }
}
