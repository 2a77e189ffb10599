//! `bootdata diff`: where its two sides come from.

use std::sync::Arc;

use super::arguments::DiffArguments;
use super::shared::{Format, Inputs, Style};
use super::{CommandError, report_to_stderr, to_stderr, to_stdout};
use crate::commands::diff::git::Revision;
use crate::commands::diff::{Side, compare, output};
use crate::pipeline::members::check_selection;

pub fn run(arguments: &DiffArguments) -> Result<(), CommandError> {
    let usage = |message: &str| CommandError::Usage(message.to_owned());
    let (mut inputs, style) = (Inputs::default(), arguments.shared.style());
    let write = match style.format {
        Format::Text => output::text,
        Format::Json => output::json,
        Format::Markdown => output::markdown,
        Format::Github | Format::Sarif => return Err(usage("`diff` writes `text`, `json` or `markdown`")),
    };
    let request = arguments.shared.request_for_diff(&mut inputs)?;
    let sides = inputs.open_all(&arguments.paths)?;
    if arguments.paths.iter().any(|path| path.is_dir()) {
        return Err(usage("`diff` compares files, such as a spec or a fleet, and not folders"));
    }
    let (old, new) = match (&arguments.base, &sides[..]) {
        (None, [old, new]) => (Side::read(old, &request), Side::read(new, &request)),
        (Some(base), [input]) if !input.is_stdin() => {
            let (revision, mut earlier) =
                (Revision::new(base, input.path()).map_err(CommandError::Usage)?, request.clone());
            let existed = revision.has(input.path());
            earlier.load.system = Arc::new(revision);
            let old = if existed { Side::read(input, &earlier) } else { Side::default() };
            (old, if existed && !input.path().exists() { Side::default() } else { Side::read(input, &request) })
        }
        _ => return Err(usage("give two files, or one file and `--base REV`")),
    };
    // A change may well be the fix of a fault, so those of the old side are shown only if it cannot be read.
    if old.is_incomplete {
        to_stderr(if style.format == Format::Json { "" } else { "The old side cannot be read:\n" });
        return report_to_stderr(&old.report, style).and(Err(CommandError::Input));
    }
    if style.format != Format::Json || !new.report.findings().is_empty() {
        report_to_stderr(
            &new.report,
            Style { format: if style.format == Format::Json { Format::Json } else { Format::Text }, ..style },
        )?;
    }
    check_selection(old.members.iter().chain(&new.members).map(String::as_str), &request.only)
        .map_err(CommandError::Usage)?;
    if old.is_unlike(&new) {
        return Err(usage("to compare a fleet with a single file, select one member with `--only`"));
    }
    let members = compare(old, new);
    to_stdout(write(&members).as_bytes())?;
    match arguments.exit_code && members.iter().any(|(_, difference)| difference.replaces_nodes) {
        true => Err(CommandError::ReplacesNodes),
        false => Ok(()),
    }
}
