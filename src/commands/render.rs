//! `render`: from specs to user data.

use std::path::{Path, PathBuf};

use crate::commands::options::Options;
use crate::commands::pipeline::{self, DeliveredSpec, Job};
use crate::deliver::Output;
use crate::load::input::Input;
use crate::load::spec::Spec;
use crate::model::form::Form;
use crate::model::source::Location;
use crate::model::target::Os;
use crate::os::bottlerocket::boot::BootStore;
use crate::report::{Allowance, Report};
use crate::resolve::Sources;

/// User data that passed every check.
pub struct Rendered {
    pub(crate) output: Output,
    pub(crate) os: Os,
    pub(crate) form: Form,
    pub(crate) has_secret: bool,
    report: Report,
    /// What its spec allows, for findings about where it is written.
    pub(crate) allowed: Vec<Allowance>,
    /// The files that it was made from, which an output must not replace.
    pub(crate) inputs: Vec<PathBuf>,
    /// Where the node fetches its secrets, if they are not in the user data.
    pub(crate) boot: Option<BootStore>,
}

impl Rendered {
    /// The user data, encoded as asked. It holds the secrets, unless it is redacted.
    /// It is empty if the output is a tree of [files](Self::files).
    pub fn bytes(&self) -> &[u8] {
        match &self.output {
            Output::Bytes(bytes) => bytes,
            Output::Tree(_) => &[],
        }
    }

    /// If the output is a tree, each file's path beneath the node's root, and its content.
    pub fn files(&self) -> impl Iterator<Item = (&Path, &[u8])> {
        let files = match &self.output {
            Output::Bytes(_) => &[][..],
            Output::Tree(tree) => &tree.files,
        };
        files.iter().map(|file| (Path::new(&file.path), file.text.as_bytes()))
    }

    pub(crate) fn is_tree(&self) -> bool {
        matches!(self.output, Output::Tree(_))
    }

    /// The warnings and notes.
    pub fn report(&self) -> &Report {
        &self.report
    }
}

impl std::fmt::Debug for Rendered {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Rendered").field("report", &self.report).finish_non_exhaustive()
    }
}

/// Turns a spec into user data. It blocks while it reads the sources that the spec names.
///
/// # Errors
///
/// All that was found, if there is an error among it, or in strict mode a warning.
pub fn render(spec: &Input, options: &Options) -> Result<Rendered, Report> {
    render_all(std::slice::from_ref(spec), options).swap_remove(0)
}

/// One result for each spec. A secret that several of them name is fetched once.
pub(crate) fn render_all(inputs: &[Input], options: &Options) -> Vec<Result<Rendered, Report>> {
    let jobs: Vec<Job> = inputs.iter().map(|input| Job::load(input, options)).collect();
    let mut sources = Sources::default();
    pipeline::fetch(jobs.iter().map(|job| (&job.spec, job.access(options))), options, &mut sources);
    let finish = |mut job: Job| {
        let built = job.build(options, job.access(options), &mut sources);
        let allowed = job.findings.allowances().to_vec();
        let report = job.findings.into_report(options.strict);
        match built {
            Some(DeliveredSpec { output, boot, os, form, has_secret, .. }) if report.passed() => {
                let (inputs, boot) = (files_of(&job.spec, options), boot.map(|(store, _)| store));
                Ok(Rendered { output, os, form, has_secret, report, allowed, inputs, boot })
            }
            _ => Err(report),
        }
    };
    jobs.into_iter().map(finish).collect()
}

fn files_of(spec: &Spec, options: &Options) -> Vec<PathBuf> {
    let sources = spec.root.sources().into_iter().filter_map(|source| match &source.location {
        Location::File(path) => Some(path.clone()),
        _ => None,
    });
    let variables = options.load.variable_files.iter().map(|file| file.path().to_owned());
    spec.files.iter().cloned().chain(sources).chain(variables).collect()
}
