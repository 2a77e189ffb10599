//! `render`: from specs to user data.

use std::path::{Path, PathBuf};

use crate::base::parallel;
use crate::deliver::{Output, Rendering};
use crate::load::Input;
use crate::pipeline::consumer::{Consumer, Operator};
use crate::pipeline::members::{self, InFleet, Member};
use crate::pipeline::{self, Job};
use crate::report::{Acceptance, Report};
use crate::request::{Options, RunOptions};
use crate::source::Origin;

/// User data that passed every check.
pub struct Rendered {
    pub(crate) rendering: Rendering,
    report: Report,
    /// What its spec and its options accept, for findings about where it is written.
    pub(crate) acceptance: Acceptance,
    /// The files that it was made from, which an output must not replace.
    pub(crate) inputs: Vec<PathBuf>,
    is_redacted: bool,
}

impl Rendered {
    /// The user data, encoded as asked. It holds the secrets, unless it is redacted.
    /// It is empty if the output is a tree of [files](Self::files).
    pub fn bytes(&self) -> &[u8] {
        match &self.rendering.output {
            Output::Bytes(bytes) => bytes,
            Output::Tree(_) => &[],
        }
    }

    /// If the output is a tree, each file's path beneath the node's root, and its content.
    pub fn files(&self) -> impl Iterator<Item = (&Path, &[u8])> {
        let files = match &self.rendering.output {
            Output::Bytes(_) => &[][..],
            Output::Tree(tree) => &tree.files,
        };
        files.iter().map(|file| (Path::new(&file.path), file.text.as_bytes()))
    }

    pub(crate) fn is_tree(&self) -> bool {
        matches!(self.rendering.output, Output::Tree(_))
    }

    /// Where the first secret in the output comes from.
    pub(crate) fn secret(&self) -> Option<&Origin> {
        if self.is_redacted { None } else { self.rendering.first_secret.as_ref() }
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
    render_for(spec, &options.0.options(), &Operator)
}

pub(crate) fn render_for(spec: &Input, options: &RunOptions, consumer: &impl Consumer) -> Result<Rendered, Report> {
    let mut job = Job::load(spec, options);
    let rendering = job.run(&mut options.sources(), consumer);
    conclude(job, rendering, None)
}

/// Returns one result for each member. A secret that several of them read as one identity is fetched once.
pub(crate) fn render_all(members: &[Member]) -> Vec<Result<Rendered, Report>> {
    let mut jobs = members::load_all(members);
    jobs.iter_mut().for_each(|job| job.keeps_node = !job.options.policies.is_empty());
    let renderings = members::sources(members).map(|mut sources| pipeline::run(&mut jobs, &mut sources, &Operator));
    let renderings = renderings.unwrap_or_default();
    members::refuse_shared_stores(members.iter().map(Member::name), &mut jobs, &renderings);
    let results = jobs.into_iter().zip(renderings).zip(members).collect();
    parallel::map(results, |((job, rendering), member)| conclude(job, rendering, member.in_fleet.as_ref()))
}

/// Releases the rendering only if the job has passed, and meets its policies. `member` is its place in a fleet.
pub(crate) fn conclude(
    mut job: Job,
    mut rendering: Option<Rendering>,
    member: Option<&InFleet>,
) -> Result<Rendered, Report> {
    rendering.iter_mut().for_each(|rendering| job.enforce_policies(rendering, member));
    let (acceptance, inputs) = (job.acceptance(), job.input_files());
    let is_redacted = job.options.output.redact;
    let report = job.into_report();
    match rendering {
        Some(rendering) if report.passed() => Ok(Rendered { rendering, report, acceptance, inputs, is_redacted }),
        _ => Err(report),
    }
}
