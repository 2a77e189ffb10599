//! `bootdata diff`.

use super::arguments::DiffArguments;
use super::shared::{Format, Inputs, Style};
use super::{CommandError, report_to_stderr, to_stderr, to_stdout};
use crate::commands::diff::{SideError, Sides, output};
use crate::report::Report;

impl From<SideError> for CommandError {
    fn from(error: SideError) -> Self {
        match error {
            SideError::Usage(message) => Self::Usage(message),
            SideError::Git(message) => Self::External(Some(format!("the old side cannot be read: {message}"))),
        }
    }
}

pub fn run(arguments: &DiffArguments) -> Result<(), CommandError> {
    let usage = |message: &str| CommandError::Usage(message.to_owned());
    let (mut inputs, style) = (Inputs::default(), arguments.shared.style());
    let write = match style.format {
        Format::Text => output::text,
        Format::Json => output::json,
        Format::Markdown => output::markdown,
        Format::Github => output::github,
        Format::Sarif => return Err(usage("`diff` writes `text`, `json`, `markdown` or `github`")),
    };
    let (request, inputs) = (arguments.shared.request_in_any_format(&mut inputs)?, inputs.open_all(&arguments.paths)?);
    let request = arguments.config.apply(request, &inputs);
    let sides = match (&arguments.base, &inputs[..]) {
        (None, [old, new]) => Sides::of_paths([old, new], &request)?,
        (None, [plan]) => Sides::of_plan(plan, &request)?,
        (Some(base), [input]) if !input.is_stdin() => Sides::of_revision(base, input, &request)?,
        _ => return Err(usage("`--base` takes one file or folder")),
    };
    let of_findings = Style { format: if style.format == Format::Json { Format::Json } else { Format::Text }, ..style };
    let config_faults = request.config_faults();
    if !config_faults.is_empty() {
        return report_to_stderr(&request.report_of(config_faults), of_findings);
    }
    // A change may well be the fix of a fault, so those of the old side are shown only if it cannot be read.
    if let Some((report, is_old)) = sides.obstacle() {
        to_stderr(if is_old && style.format != Format::Json { "The old side cannot be read:\n" } else { "" });
        return report_to_stderr(&report, of_findings).and(Err(CommandError::Input));
    }
    // A spec that is named must render. In a folder, its faults count like those of any other document.
    let report = if sides.new.is_spec() { sides.new.report() } else { Report::default() };
    if !report.findings().is_empty() {
        report_to_stderr(&report, of_findings)
            .or_else(|error| if arguments.fail_on_new { Ok(()) } else { Err(error) })?;
    }
    let review = sides.review(&request.only)?;
    to_stdout(write(&review).as_bytes())?;
    if arguments.fail_on_new {
        CommandError::unless_passed(&review.new_findings())?;
    }
    if arguments.exit_code && review.affects_nodes() { Err(CommandError::ReplacesNodes) } else { Ok(()) }
}
