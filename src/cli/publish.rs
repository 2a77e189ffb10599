//! `bootdata publish`: what it prints.

use serde_json::json;

use super::arguments::PublishArguments;
use super::shared::{Format, Inputs, Style};
use super::{CommandError, members, report_to_stderr, to_stderr, to_stdout};
use crate::base::printable;
use crate::commands::publish::{Action, Publication, output, publish};
use crate::report::text::Verbosity;
use crate::report::{Code, Report, Severity, machine};

pub fn run(arguments: &PublishArguments) -> Result<(), CommandError> {
    let action = match arguments {
        PublishArguments { print: true, .. } => Action::Print,
        PublishArguments { check: true, .. } => Action::Check,
        PublishArguments { iam_policy: true, .. } => Action::Locate,
        PublishArguments { refresh_command: Some(_), .. } => Action::Refresh,
        PublishArguments { force, .. } => Action::Store { force: *force },
    };
    let mut inputs = Inputs::default();
    let request = arguments.shared.request(&mut inputs)?;
    let style = arguments.shared.style();
    let members = members::open(&inputs.open_all(&arguments.specs)?, &request, style)?;
    if action == Action::Print && members.iter().filter(|member| member.is_selected()).count() > 1 {
        return Err(CommandError::Usage("`--print` takes one spec, or one member of a fleet with `--only`".to_owned()));
    }
    if arguments.probe && cfg!(not(feature = "probe")) {
        return Err(CommandError::Usage("this build has no `--probe`; build it with the feature `probe`".to_owned()));
    }
    let is_brief = members::is_fleet(&members) && style.verbosity != Verbosity::Verbose;
    let selected = members.iter().filter(|member| member.is_selected());
    let selected = Vec::from_iter(selected.filter_map(|member| Some(member.name()?.to_string())));
    let (publications, report) = publish(members, action, arguments.probe);
    print_outcomes(&publications, report, style)?;
    if style.format == Format::Text && !matches!(action, Action::Print | Action::Locate) {
        to_stderr(&output::skipped(&selected, &publications));
    }
    let printed = match (action, &arguments.refresh_command) {
        (_, Some(tag)) => output::refresh_commands(&publications, tag),
        (Action::Print, _) => publications.into_iter().map(|publication| publication.document).collect(),
        (Action::Store { .. }, _) if !is_brief => output::iam_policies(&publications),
        (Action::Locate, _) => output::iam_policies(&publications),
        _ => String::new(),
    };
    to_stdout(printed.as_bytes())
}

/// What was done is said even with `--quiet`, and even if another store then failed.
fn print_outcomes(publications: &[Publication], mut report: Report, style: Style) -> Result<(), CommandError> {
    if style.format == Format::Json {
        let result =
            json!({ "findings": machine::findings(&report), "stores": output::outcomes_as_json(publications) });
        to_stderr(&printable::json(&result));
        return CommandError::unless_passed(&report);
    }
    if style.verbosity != Verbosity::Verbose {
        // The other notes explain the user data, which `render` writes. Here they would bury what was done.
        report.retain(|finding| finding.severity() > Severity::Note || finding.is(Code::NotChecked));
    }
    let verdict = report_to_stderr(&report, style);
    if style.format != Format::Sarif {
        to_stderr(&output::outcomes(publications));
    }
    verdict
}
