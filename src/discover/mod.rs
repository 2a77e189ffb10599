//! The one way in: finds the specs and the user data in files and folders. Nothing in them is run.
//!
//! `check`, `explain`, `probe`, `import` and `diff` all start here, so they agree on what a file is. A file is read in
//! the same way whether the user names it or its folder. Naming it only adds that it must hold something.

pub mod containerd_files;
mod context;
mod defaults;
mod document;
mod edits;
mod file;
mod file_names;
mod helm;
mod holder;
mod own_module;
mod owners;
mod readers;
mod recipient;
mod recognise;
mod specs;
mod terraform;
mod unwrap;
mod walk;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};

pub use self::document::{Body, Content, Document, HostFormat, OwnerValues, UserData};
use self::file::FileReader;
pub use self::holder::{Holder, Packing, TreePlace};
pub use self::owners::LAUNCHERS;
pub use self::owners::eks_module::defaults_key;
pub use self::owners::eksctl::EKSCTL_GROUPS;
pub use self::owners::image::ImageOs;
pub use self::owners::karpenter::names_image;
pub use self::readers::{AFTER_APPLY, INCLUDES, PATCHES, PlanSide, REPLACED, kustomization_in, read_stream};
use self::recipient::Gap;
pub use self::recipient::{Choice, GapKind, Recipient};
pub use self::recognise::{NODE_CLASS, has_node_config, is_cloudformation, is_prose_or_program};
pub use self::specs::output_paths;
use self::terraform::Stack;
pub use self::terraform::spelling::span;
pub use self::terraform::syntax::{block_words, parse as parse_hcl};
use crate::base::{HostSystem, PathText, read_text, selector};
use crate::document::TextFormat;
use crate::load::Input;
use crate::model::{Os, Target};
use crate::pipeline::members::check_selection;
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
    /// Whether the tags of templates stay holes, for a command that compares what they refer to.
    pub keeps_expressions: bool,
}

/// What one file, or a whole run, gives.
#[derive(Default)]
pub struct Discovery {
    pub documents: Vec<Document>,
    /// The places that decide what nodes get, and have no document of their own. An example is a node group that takes
    /// its user data from a local.
    pub related: Vec<Document>,
    /// A stand-in for each [`Gap`].
    pub gaps: Vec<Document>,
    /// The files of folders that were worth a search.
    pub searched: Vec<PathBuf>,
    /// The files that a configuration file excludes, although they may hold user data.
    pub excluded: Vec<PathBuf>,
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
    /// The paths of the files that Terraform fills in although it is not seen to read them, with `*` for any text.
    template_paths: Vec<String>,
    /// The texts that are checked as a part of another document.
    parts_of_documents: Vec<Origin>,
    /// Whether a default that a caller may override would say more.
    has_met_default: bool,
}

/// A file of a run, and whether the user has said that it holds a spec or user data.
type Candidate = (Input, bool);

pub fn discover(inputs: &[Input], request: &Request, options: DiscoverOptions) -> Discovery {
    let (system, mut all) = (&*request.load.system, Discovery::default());
    let mut files: Vec<Candidate> = Vec::new();
    for input in inputs {
        match input.list(system) {
            Some(listing) => {
                let candidates = walk::candidates(listing, input.path(), system, &mut all);
                files.extend(candidates.into_iter().map(|path| (Input::file(path), false)));
            }
            None => files.push((input.clone(), !options.skips_other_files)),
        }
    }
    if options.skips_other_files {
        add_modules(&mut files, request);
    }
    if let Some(configs) = &request.configs {
        let excluded = files.extract_if(.., |(input, is_named)| configs.excludes(input.path()) && !*is_named);
        all.excluded.extend(excluded.map(|(input, _)| input.path().to_owned()));
        all.documents.retain(|unreadable| !configs.excludes(unreadable.origin.file_name().as_ref()));
    }
    let mut hcl_texts = IndexMap::new();
    for (input, _) in files.iter_mut().filter(|(input, _)| is_hcl(input) || input.is_stdin()) {
        let text;
        (*input, text) = input.peek(system);
        let text = text.filter(|text| is_hcl(input) || TextFormat::of(text) == TextFormat::Terraform);
        hcl_texts.extend(text.map(|text| (input.path().to_owned(), text)));
    }
    terraform::with_stack(hcl_texts, system, |stack| all.read(&files, request, options, stack));
    all.drop_parts_of_documents(system);
    if !options.keeps_expressions {
        containerd_files::join(&mut all.documents, system);
        edits::add(&mut all.documents, inputs, &files, system);
    }
    all.apply_flags(request);
    all.findings.splice(0..0, request.loaded_configs().iter().flat_map(|config| config.findings.clone()));
    all
}

/// A hook names only the files that have changed. Where a policy applies, the nodes that they give need their whole module,
/// whose templates may be in a subfolder.
fn add_modules(files: &mut Vec<Candidate>, request: &Request) {
    let (system, mut folders) = (&*request.load.system, IndexSet::new());
    for path in files.iter().map(|(input, _)| input.path()) {
        let depth = match HostFormat::of_path(path) {
            Some(HostFormat::Hcl) => 1,
            Some(HostFormat::Template | HostFormat::UserData) => 2,
            _ => 0,
        };
        if depth > 0 && !request.for_files(&[path]).policies.is_empty() {
            folders.extend(path.ancestors().skip(1).take(depth).map(Path::to_owned));
        }
    }
    let named: HashSet<PathBuf> = files.iter().map(|(input, _)| system.identity(input.path())).collect();
    let mut added =
        Vec::from_iter(folders.iter().flat_map(|it| system.names_in(it).into_iter().map(|name| it.join(name))));
    added.retain(|path| {
        path.extension().is_some_and(|it| it == "tf" || it == "tofu") && !named.contains(&system.identity(path))
    });
    added.sort();
    files.extend(added.into_iter().map(|path| (Input::file(path), false)));
}

fn is_hcl(input: &Input) -> bool {
    HostFormat::of_path(input.path()) == Some(HostFormat::Hcl)
}

impl Discovery {
    /// Keeps the documents that the patterns of `--only` select. It fails if one of them selects none.
    pub fn select(&mut self, patterns: &[String]) -> Result<(), String> {
        let (places, of_names): (Vec<String>, Vec<String>) =
            patterns.iter().cloned().partition(|pattern| self.documents.iter().any(|document| document.is_at(pattern)));
        let names = self.documents.iter().map(Document::label).chain(self.members.iter().map(String::as_str));
        let is_unreadable_file =
            |document: &Document| matches!(document.content, Content::Unknown) && document.name.is_none();
        match check_selection(names, &of_names) {
            Ok(()) => {
                let is_selected = selector(patterns);
                self.gaps.retain(|it| it.gap == Some(GapKind::UnknownText) || is_selected(it.label()));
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

    fn read(&mut self, files: &[Candidate], request: &Request, options: DiscoverOptions, stack: &Stack<'_>) {
        let system = &*request.load.system;
        let (mut parts, mut referenced, mut results) = (HashSet::new(), HashSet::new(), Vec::new());
        let is_in = |paths: &HashSet<PathBuf>, input: &Input| {
            !paths.is_empty() && system.identity(input.path()).ancestors().any(|it| paths.contains(it))
        };
        // Terraform goes first, because its calls say how the files that they read are meant.
        let (of_hcl, others): (Vec<_>, Vec<_>) = files.iter().enumerate().partition(|(_, (input, _))| is_hcl(input));
        for (index, (input, is_named)) in of_hcl.into_iter().chain(others) {
            if is_in(&referenced, input) || (!is_named && is_in(&parts, input)) {
                continue;
            }
            let is_template = request.for_files(&[input.path()]).is_template || self.is_filled_in(input.path(), system);
            let calls = stack.flows(false).own_calls.iter().filter(|call| call.reporter == input.name());
            // A comparison follows the arguments of such a call by itself.
            let calls = Vec::from_iter(calls.filter(|_| !options.keeps_expressions));
            let is_named = *is_named && calls.is_empty();
            let mut found = FileReader { input, is_named, request, options, stack, is_template }.read();
            for of_call in calls.into_iter().map(|call| own_module::read(call, request)) {
                found.documents.extend(of_call.documents);
                found.parts.extend(of_call.parts);
                found.parts_of_documents.extend(of_call.parts_of_documents);
            }
            results.push((index, found.documents));
            self.related.extend(found.related);
            self.has_plan |= found.has_plan;
            self.members.extend(found.members);
            self.findings.extend(found.findings);
            self.template_paths.extend(found.template_paths);
            self.parts_of_documents.extend(found.parts_of_documents);
            parts.extend(found.parts.iter().map(|path| system.identity(path)));
            referenced.extend(found.referenced.iter().map(|path| system.identity(path)));
        }
        self.gaps.extend(
            stack.flows(false).gaps.iter().filter(|gap| stack.is_searched(&gap.consumer)).map(Gap::as_document),
        );
        results.sort_by_key(|(index, _)| *index);
        for (index, documents) in results {
            let (input, is_named) = &files[index];
            if *is_named || !is_in(&parts, input) {
                self.documents.extend(documents);
            }
        }
        // A finding about an owner of nodes goes with its documents, where it has any.
        let of_documents = self.documents.iter().flat_map(Document::with_its_defaults).flat_map(|it| &it.findings);
        let places: HashSet<_> = of_documents.map(Finding::place).collect();
        self.findings.retain(|finding| finding.origin().offset().is_none() || !places.contains(&finding.place()));
    }

    /// Whether Terraform or Helm fills in a file of TOML that has tags, although no call of it was followed.
    fn is_filled_in(&self, path: &Path, system: &dyn HostSystem) -> bool {
        let has_tags =
            || read_text(system, path).is_some_and(|text| ["${", "%{", "{{"].iter().any(|it| text.contains(it)));
        let is_named_in_call =
            || !self.template_paths.is_empty() && selector(&self.template_paths)(&path.with_slashes());
        HostFormat::of_path(path) == Some(HostFormat::UserData)
            && (is_named_in_call() || helm::may_be_given_to_tpl(path, system))
            && has_tags()
    }

    /// Drops the texts that are checked within another, unless they also reach a machine by themselves.
    fn drop_parts_of_documents(&mut self, system: &dyn HostSystem) {
        let place = |origin: &Origin| (system.identity(origin.file_name().as_ref()), origin.host_offset());
        let filled = self.documents.iter().flat_map(Document::filled_texts);
        let parts: HashSet<_> = filled.chain(self.parts_of_documents.drain(..)).map(|origin| place(&origin)).collect();
        if !parts.is_empty() {
            self.documents.retain(|it| {
                it.is_delivered || !matches!(it.content, Content::UserData(_)) || !parts.contains(&place(&it.origin))
            });
        }
    }

    fn apply_flags(&mut self, request: &Request) {
        // A release that comes without its OS is Bottlerocket's, if any document is.
        let flags = &request.target;
        let is_of_bottlerocket = flags.os.map_or(
            flags.variant.is_some() || self.documents.iter().any(|it| it.target.os == Some(Os::Bottlerocket)),
            |os| os == Os::Bottlerocket,
        );
        let for_others = Target { version: flags.version.filter(|_| !is_of_bottlerocket), ..flags.clone() };
        for document in self.documents.iter_mut().chain(&mut self.gaps) {
            let is_for_other_os =
                matches!(document.content, Content::UserData(_)) && document.target.os != Some(Os::Bottlerocket);
            document.apply_flags(if is_for_other_os { &for_others } else { flags });
            if request.configs.is_some() {
                document.apply_defaults(&request.for_files(&document.files()).default_target);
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
