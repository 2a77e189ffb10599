//! `bootdata render`: where the output goes.

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use super::arguments::RenderArguments;
use super::changes::{self, FileChange, Lock};
use super::files::{self, stem};
use super::fleet_output::FleetOutput;
use super::git::{self, Scope};
use super::shared::{Inputs, Style};
use super::tree::{self, OutputTree};
use super::{CommandError, members, report_to_stderr, to_stdout};
use crate::commands::render::{Rendered, files_of, render_all};
use crate::deliver::{OutputOptions, Rendering};
use crate::model::{Encoding, Form};
use crate::pipeline::members::{Member, load_all};
use crate::report::{Code, Report};
use crate::request::Options;
use crate::source::Origin;

pub fn run(arguments: &RenderArguments) -> Result<(), CommandError> {
    let (file, style) = (arguments.output.as_deref().filter(|path| *path != "-"), arguments.shared.style());
    let mut inputs = Inputs::default();
    let mut options = arguments.shared.options(&mut inputs)?;
    options.fleet.out_dir.clone_from(&arguments.out_dir);
    options.output = OutputOptions {
        redact: arguments.redact,
        form: arguments.form,
        name: arguments.name.clone(),
        ..options.output
    };
    check_usage(arguments, file, options.output.encoding)?;
    let mut members = members::open(&inputs.open_all(&arguments.specs)?, &options, style)?;
    let fleet_output = if arguments.output.is_none() { FleetOutput::new(&members, &options) } else { None };
    let writes_files = !arguments.check && (fleet_output.is_some() || arguments.out_dir.is_some() || file.is_some());
    let other_inputs = if writes_files { inputs_beside_selection(&members) } else { Vec::new() };
    members.retain(Member::is_selected);
    let is_placed =
        |member: &Member| fleet_output.is_some() && member.in_fleet.iter().any(|it| it.destination.is_some());
    if members::is_fleet(&members) && !members.iter().all(is_placed) && (members.len() > 1 || fleet_output.is_some()) {
        return Err(CommandError::Usage(
            "a fleet needs `out-dir` or `--out-dir`, unless `--only` selects one member".to_owned(),
        ));
    }
    if arguments.check && fleet_output.is_none() && arguments.out_dir.as_deref().or(file).is_none() {
        return Err(CommandError::Usage(
            "`--check` needs the output to compare: `-o FILE` or `--out-dir DIR`".to_owned(),
        ));
    }

    let (mut report, mut outputs) = (Report::default(), Vec::new());
    for (member, result) in members.iter().zip(render_all(&members)) {
        report.append(result.as_ref().map_or_else(Report::clone, |it| it.report().clone()).of_member(member.name()));
        outputs.extend(result);
    }
    // If one spec fails, none is written, so a folder never mixes old and new.
    if !report.passed() {
        return report_to_stderr(&report, style);
    }
    let mut run = Run { report, style, only_checks: arguments.check, other_inputs };
    if let Some(fleet_output) = fleet_output {
        return fleet_output.finish(&members, outputs, run);
    }
    match (&arguments.out_dir, file, &outputs[..]) {
        (Some(folder), ..) => {
            run.report.append(stale_trees(folder, arguments, &outputs, &options));
            into_folder(folder, arguments, &outputs, run)
        }
        _ if outputs.iter().any(Rendered::is_tree) => {
            Err(CommandError::Usage("this output is a tree of files, so it needs `--out-dir`".to_owned()))
        }
        (None, Some(path), [only]) => {
            git::check_secrets(&[(only, vec![path.to_owned()])], Scope::Tracked)
                .into_iter()
                .for_each(|it| run.report.append(it));
            run.finish(&[FileChange::write(path.to_owned(), only.bytes())], &outputs, None)
        }
        _ => {
            report_to_stderr(&run.report, style)?;
            let ends_line = options.output.encoding.has_base64() && io::stdout().is_terminal();
            outputs.iter().try_for_each(|it| to_stdout(&[it.bytes(), if ends_line { b"\n" } else { b"" }].concat()))
        }
    }
}

/// The fleet's own file, and the files of the members that `--only` leaves out.
fn inputs_beside_selection(members: &[Member]) -> Vec<PathBuf> {
    let fleet = members.iter().find_map(|member| member.in_fleet.as_ref()).map(|it| it.fleet.path().to_owned());
    let jobs = load_all(members.iter().filter(|member| !member.is_selected()));
    jobs.iter().flat_map(|job| files_of(&job.spec, &job.options)).chain(fleet).collect()
}

/// The findings of a run whose output is ready.
pub struct Run {
    pub report: Report,
    pub style: Style,
    /// Whether the files are only compared.
    pub only_checks: bool,
    /// The files that must not be overwritten, beside those that the outputs were made from.
    other_inputs: Vec<PathBuf>,
}

impl Run {
    /// Waits for other runs that write to `folder`. A run that writes nothing does not make the folder either.
    pub fn lock(&self, folder: &Path) -> Result<Option<Lock>, CommandError> {
        (!self.only_checks && self.report.passed()).then(|| changes::lock(folder)).transpose()
    }

    /// Makes the changes, or reports those that are needed.
    pub fn finish(
        mut self,
        changes: &[FileChange<'_>],
        outputs: &[Rendered],
        lock: Option<&Lock>,
    ) -> Result<(), CommandError> {
        if self.only_checks {
            self.report.append(changes::pending(changes));
            return report_to_stderr(&self.report, self.style);
        }
        report_to_stderr(&self.report, self.style)?;
        let inputs = outputs.iter().flat_map(|rendered| &rendered.inputs).chain(&self.other_inputs);
        files::refuse_to_replace_inputs(changes.iter().map(|change| &change.path), inputs)?;
        changes::apply(changes, lock)
    }
}

fn check_usage(arguments: &RenderArguments, file: Option<&Path>, encoding: Encoding) -> Result<(), CommandError> {
    let mut taken: HashMap<String, &PathBuf> = HashMap::new();
    // On macOS, names that differ only in case are one file.
    let twins = arguments.specs.iter().find_map(|spec| Some((taken.insert(stem(spec).to_lowercase(), spec)?, spec)));
    Err(CommandError::Usage(match (&arguments.out_dir, twins) {
        _ if arguments.name.is_some() && arguments.form != Some(Form::Ec2NodeClass) => {
            "`--name` goes with `--as ec2nodeclass`".to_owned()
        }
        (None, _) if arguments.specs.len() > 1 => {
            "several specs need `--out-dir`; to combine files into one output, use `--with`".to_owned()
        }
        (None, _) if file.is_none() && encoding.has_gzip() && !encoding.has_base64() && io::stdout().is_terminal() => {
            "gzip is not written to a terminal; use `-o FILE`".to_owned()
        }
        (Some(folder), Some((first, second))) => format!(
            "`{}` and `{}` would both be written to `{}.*`",
            first.display(),
            second.display(),
            folder.join(stem(first)).display()
        ),
        _ => return Ok(()),
    }))
}

/// The tree of a lone spec is the folder itself.
fn tree_root(folder: &Path, spec: &Path, arguments: &RenderArguments) -> PathBuf {
    if arguments.specs.len() == 1 { folder.to_owned() } else { folder.join(stem(spec)) }
}

/// Warns of the trees in `folder` that this run does not write.
fn stale_trees(folder: &Path, arguments: &RenderArguments, outputs: &[Rendered], options: &Options) -> Report {
    let mut findings = options.findings();
    findings.allow(outputs.iter().flat_map(|rendered| rendered.allowed.iter().cloned()));
    let mut roots = tree::roots_in(folder);
    if !outputs.iter().any(Rendered::is_tree) {
        roots.retain(|root| arguments.specs.iter().any(|spec| *root == folder.join(stem(spec))));
    }
    for (spec, _) in arguments.specs.iter().zip(outputs).filter(|(_, rendered)| rendered.is_tree()) {
        roots.remove(&tree_root(folder, spec, arguments));
    }
    for root in roots {
        let shown = if root == folder { root.join("etc") } else { root }.display().to_string();
        let message = format!("`{shown}` is a stale tree from an earlier run, and keeps its old routes and logins");
        let hint = "remove it if it is no longer used; the tree of a lone spec is `--out-dir` itself";
        findings.add(Code::StaleOutput, &Origin::named(&shown), message).hint(hint);
    }
    findings.into_report(options.strict)
}

fn into_folder(
    folder: &Path,
    arguments: &RenderArguments,
    outputs: &[Rendered],
    mut run: Run,
) -> Result<(), CommandError> {
    let place = |(spec, rendered): (&PathBuf, &Rendered)| match rendered.is_tree() {
        true => tree_root(folder, spec, arguments),
        false => folder.join(file_name(&stem(spec), rendered)),
    };
    let places: Vec<PathBuf> = arguments.specs.iter().zip(outputs).map(place).collect();
    let written: Vec<_> =
        outputs.iter().zip(&places).map(|(rendered, place)| (rendered, files_at(place, rendered))).collect();
    git::check_secrets(&written, Scope::NotIgnored).into_iter().for_each(|report| run.report.append(report));
    let lock = run.lock(folder)?;
    let (mut files, mut trees) = (Vec::new(), Vec::new());
    for (place, rendered) in places.into_iter().zip(outputs) {
        if rendered.is_tree() {
            trees.push(OutputTree::new(place, rendered)?);
        } else {
            files.push(FileChange::write(place, rendered.bytes()));
        }
    }
    files.extend(trees.iter().flat_map(OutputTree::changes));
    run.finish(&files, outputs, lock.as_ref())?;
    if lock.is_some() {
        trees.iter().for_each(OutputTree::tidy);
    }
    Ok(())
}

pub fn file_name(stem: &str, rendered: &Rendered) -> String {
    let Rendering { os, form, encoding, .. } = rendered.rendering;
    format!("{stem}{}{}", os.extension(form), encoding.suffix())
}

/// The files of an output that is written to `place`, which is the root if it is a tree.
pub fn files_at(place: &Path, rendered: &Rendered) -> Vec<PathBuf> {
    if rendered.is_tree() {
        rendered.files().map(|(path, _)| place.join(path)).collect()
    } else {
        vec![place.to_owned()]
    }
}
