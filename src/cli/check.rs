//! `bootdata check`.

use std::io::{self, IsTerminal};

use super::arguments::CheckArguments;
use super::shared::{Format, Inputs};
use super::{CommandError, format_report, has_colour, summarise, to_stderr, to_stdout};
use crate::commands::check::{check_all, summary};
use crate::load::Input;
use crate::pipeline::members::check_selection;
use crate::report::{Report, Severity};

pub fn run(arguments: &CheckArguments) -> Result<(), CommandError> {
    let (mut inputs, format) = (Inputs::default(), arguments.shared.format);
    let options = arguments.shared.options(&mut inputs)?.complete(arguments.complete).template(arguments.template);
    let inputs = inputs.open_all(&arguments.paths)?;
    let checked = check_all(&inputs, arguments.skip_other_files, &options);
    if checked.report.passed() || !checked.members.is_empty() {
        check_selection(checked.members.iter(), &options).map_err(CommandError::Usage)?;
    }
    let output = match format {
        Format::Json => summary::json(&checked),
        _ => format_report(&checked.report, arguments.shared.style(), has_colour(&io::stdout())),
    };
    to_stdout(output.as_bytes())?;
    if arguments.skip_other_files
        || inputs.iter().any(Input::is_folder)
        || summary::has_unchecked(&checked)
        || !checked.members.is_empty()
    {
        to_stderr(&(summary::line(&checked) + "\n"));
    } else {
        summarise(&checked.report, format);
    }
    if format == Format::Text && io::stderr().is_terminal() {
        suggest_rule(&checked.report);
    }
    CommandError::unless_passed(&checked.report)
}

/// Tells a person at a terminal that the first error or warning has a page.
fn suggest_rule(report: &Report) {
    if let Some(finding) = report.findings().iter().find(|finding| finding.severity() != Severity::Note) {
        to_stderr(&format!("To read why, and how to fix it, run `bootdata rule {}`.\n", finding.code()));
    }
}
