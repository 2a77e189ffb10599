//! `bootdata check`.

use std::io::{self, IsTerminal};

use super::arguments::CheckArguments;
use super::shared::{Format, Inputs};
use super::{CommandError, documents, format_report, has_colour, to_stderr, to_stdout};
use crate::commands::check::Checked;
use crate::discover::DiscoverOptions;
use crate::inspect::Coverage;
use crate::report::{Report, Severity};
use crate::request::Request;

pub fn run(arguments: &CheckArguments) -> Result<(), CommandError> {
    let (mut inputs, format) = (Inputs::default(), arguments.shared.format);
    let request = Request {
        complete: arguments.complete.then_some(true),
        is_template: arguments.template,
        ..arguments.shared.request(&mut inputs)?
    };
    let options = DiscoverOptions { skips_other_files: arguments.skip_other_files, ..DiscoverOptions::default() };
    let found = documents::find(&inputs.open_all(&arguments.paths)?, &request, options)?;
    let is_search =
        arguments.skip_other_files || arguments.paths.iter().any(|path| path.is_dir()) || !found.members.is_empty();
    let checked = Checked::of(found, &request);
    let output = match format {
        Format::Json => checked.json(),
        _ => format_report(&checked.report, arguments.shared.style(), has_colour(&io::stdout())),
    };
    to_stdout(output.as_bytes())?;
    if format == Format::Text && io::stderr().is_terminal() {
        suggest_rule(&checked.report);
    }
    if format == Format::Text || is_search || checked.count(Coverage::None) > 0 {
        to_stderr(&(checked.last_line() + "\n"));
    }
    CommandError::unless_passed(&checked.report)
}

/// Tells a person at a terminal that the first error or warning has a page.
fn suggest_rule(report: &Report) {
    if let Some(finding) = report.findings().iter().find(|finding| finding.severity() != Severity::Note) {
        to_stderr(&format!("To read why, and how to fix it, run `bootdata rule {}`.\n", finding.code()));
    }
}
