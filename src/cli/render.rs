//! `bootdata render`: where the output goes.

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use super::arguments::RenderArguments;
use super::shared::{Format, Inputs};
use super::{CommandError, members, report_to_stderr, to_stderr, to_stdout};
use crate::base::{counted, parallel};
use crate::commands::render::{Rendered, render_all};
use crate::model::{Encoding, Form};
use crate::output::files::stem;
use crate::output::{Fleet, Placement, Writer};
use crate::pipeline::Job;
use crate::pipeline::members::{Member, load_all};
use crate::report::Report;
use crate::report::text::Verbosity;
use crate::request::Request;

pub fn run(arguments: &RenderArguments) -> Result<(), CommandError> {
    let (file, style) = (arguments.output.as_deref().filter(|path| *path != "-"), arguments.shared.style());
    let mut inputs = Inputs::default();
    let mut request = Request {
        uses_network: !arguments.redact,
        out_dir: arguments.out_dir.clone(),
        redact: arguments.redact.then_some(true),
        form: arguments.form,
        name: arguments.name.clone(),
        ..arguments.shared.request(&mut inputs)?
    };
    let encoding = request.encoding.unwrap_or_default();
    check_usage(arguments, file, encoding)?;
    arguments.policy.add_to(&mut request).or_else(|report| report_to_stderr(&report, style))?;
    let mut members = members::open(&inputs.open_all(&arguments.specs)?, &request, style)?;
    let placement = match (Fleet::of_members(&members, &request.only), &arguments.out_dir) {
        (Some(fleet), _) if arguments.output.is_none() => Some(Placement::Fleet(fleet)),
        (_, Some(folder)) => Some(Placement::Folder { folder: folder.clone(), specs: arguments.specs.clone() }),
        (_, None) => file.map(|path| Placement::File(path.to_owned())),
    };
    let is_fleet_output = matches!(placement, Some(Placement::Fleet(_)));
    let other_inputs =
        if placement.is_some() && !arguments.check { inputs_beside_selection(&members) } else { Vec::new() };
    members.retain(Member::is_selected);
    let is_placed = |member: &Member| is_fleet_output && member.in_fleet.iter().any(|it| it.destination.is_some());
    if members::is_fleet(&members) && !members.iter().all(is_placed) && (members.len() > 1 || is_fleet_output) {
        return Err(CommandError::Usage(
            "a fleet needs `out-dir` or `--out-dir`, unless `--only` selects one member".to_owned(),
        ));
    }
    if arguments.check && placement.is_none() {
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
    if matches!(placement, None | Some(Placement::File(_))) && outputs.iter().any(Rendered::is_tree) {
        return Err(CommandError::Usage("this output is a tree of files, so it needs `--out-dir`".to_owned()));
    }
    let Some(placement) = &placement else {
        report_to_stderr(&report, style)?;
        let ends_line = encoding.has_base64() && io::stdout().is_terminal();
        return outputs
            .iter()
            .try_for_each(|it| to_stdout(&[it.bytes(), if ends_line { b"\n" } else { b"" }].concat()));
    };
    let writer =
        Writer { placement, outputs: placement.place(&members, &outputs), only_checks: arguments.check, other_inputs };
    let written = writer.write(&mut report);
    drop(writer);
    // A large fleet has so much output that freeing it on one core delays the exit.
    parallel::map(outputs, drop);
    let reported = report_to_stderr(&report, style);
    written.map_err(CommandError::from).and(reported)?;
    if is_fleet_output && style.format == Format::Text && style.verbosity != Verbosity::Quiet {
        let count = counted(members.len(), "member");
        to_stderr(&if arguments.check {
            format!("The output of {count} is up to date.\n")
        } else {
            format!("Rendered {count}.\n")
        });
    }
    Ok(())
}

/// The fleet's own file, and the files of the members that `--only` leaves out.
fn inputs_beside_selection(members: &[Member]) -> Vec<PathBuf> {
    let fleet = members.iter().find_map(|member| member.in_fleet.as_ref()).map(|it| it.fleet.path().to_owned());
    load_all(members.iter().filter(|member| !member.is_selected()))
        .iter()
        .flat_map(Job::input_files)
        .chain(fleet)
        .collect()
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
