//! `bootdata publish`: what it prints.

use indexmap::IndexSet;

use super::arguments::Publish;
use super::shared::Inputs;
use super::{Failure, report_beside_data, to_stdout};
use crate::commands::publish::{Action, publish};

pub fn run(arguments: &Publish) -> Result<(), Failure> {
    let action = match arguments {
        Publish { print: true, specs, .. } if specs.len() > 1 => {
            return Err(Failure::Call("`--print` takes one spec".to_owned()));
        }
        Publish { print: true, .. } => Action::Print,
        Publish { check: true, .. } => Action::Check,
        Publish { iam_policy: true, .. } => Action::Locate,
        Publish { force, .. } => Action::Store { force: *force },
    };
    let mut inputs = Inputs::default();
    let options = arguments.shared.options(&mut inputs)?;
    let (publications, report) = publish(&inputs.open_all(&arguments.specs)?, &options, action);
    report_beside_data(&report, arguments.shared.format)?;
    let printed: IndexSet<String> = publications
        .into_iter()
        .filter_map(|publication| match action {
            Action::Print => Some(publication.document),
            Action::Check => None,
            Action::Store { .. } | Action::Locate => {
                Some(publication.store.iam_policy(publication.resource.as_ref(), &options.stores))
            }
        })
        .collect();
    printed.iter().try_for_each(|text| to_stdout(text.as_bytes()))
}
