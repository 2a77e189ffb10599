//! `bootdata publish`: what it prints.

use indexmap::IndexSet;

use super::arguments::PublishArguments;
use super::shared::Inputs;
use super::{CommandError, members, report_to_stderr, to_stdout};
use crate::commands::publish::{Action, publish};
use crate::report::text::Verbosity;

pub fn run(arguments: &PublishArguments) -> Result<(), CommandError> {
    let action = match arguments {
        PublishArguments { print: true, .. } => Action::Print,
        PublishArguments { check: true, .. } => Action::Check,
        PublishArguments { iam_policy: true, .. } => Action::Locate,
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
    let (publications, report) = publish(members, action, arguments.probe);
    report_to_stderr(&report, style)?;
    let printed: IndexSet<String> = publications
        .into_iter()
        .filter_map(|publication| match action {
            Action::Print => Some(publication.document),
            Action::Check => None,
            Action::Store { .. } if is_brief => None,
            Action::Store { .. } | Action::Locate => {
                Some(publication.store.iam_policy(publication.arn.as_deref(), &publication.options))
            }
        })
        .collect();
    printed.iter().try_for_each(|text| to_stdout(text.as_bytes()))
}
