//! `bootdata check`.

use std::io::{self, IsTerminal};
use std::path::Path;

use super::arguments::CheckArguments;
use super::shared::{Format, Inputs};
use super::{CommandError, documents, format_report, has_colour, to_stderr, to_stdout};
use crate::commands::check::Checked;
use crate::discover::DiscoverOptions;
use crate::inspect::Coverage;
use crate::load::Input;
use crate::report::text::Verbosity;
use crate::report::{Report, Severity};
use crate::request::Request;

pub fn run(arguments: &CheckArguments) -> Result<(), CommandError> {
    let (mut inputs, format) = (Inputs::default(), arguments.shared.format);
    let mut request = Request {
        complete: arguments.complete.then_some(true),
        is_template: arguments.template,
        ..arguments.shared.request_in_any_format(&mut inputs)?
    };
    let (policy_faults, inputs) = (arguments.policy.add_to(&mut request).err(), inputs.open_all(&arguments.paths)?);
    let request = arguments.config.apply(request, &inputs);
    let options = DiscoverOptions { skips_other_files: arguments.skip_other_files, ..DiscoverOptions::default() };
    let found = documents::find(&inputs, &request, options)?;
    let is_search =
        arguments.skip_other_files || arguments.paths.iter().any(|path| path.is_dir()) || !found.members.is_empty();
    let mut checked = Checked::of(found, &request);
    checked.report.append(policy_faults.unwrap_or_default());
    let output = match format {
        Format::Json => checked.json(),
        Format::Sarif => checked.sarif(arguments.shared.style().verbosity != Verbosity::Quiet),
        Format::Markdown => checked.markdown(inputs.first().map_or(Path::new(""), Input::path)),
        Format::Text | Format::Github => {
            format_report(&checked.report, arguments.shared.style(), has_colour(&io::stdout()))
        }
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
