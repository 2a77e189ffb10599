//! Opens the specs and the fleet of a command, and prints one result for each member.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::shared::{Format, Style};
use super::{CommandError, report_to_stderr, to_stdout};
use crate::base::printable;
use crate::load::Input;
use crate::pipeline::members::{self, Member};
use crate::report::{Findings, Report};
use crate::request::Options;

/// Returns every member, selected or not.
pub fn open(inputs: &[Input], options: &Options, style: Style) -> Result<Vec<Member>, CommandError> {
    let members =
        members::members(inputs, options).or_else(|report| report_to_stderr(&report, style).map(|()| Vec::new()))?;
    if inputs.len() > 1 && is_fleet(&members) {
        return Err(CommandError::Usage("a fleet must be the only file of a command".to_owned()));
    }
    members::check_selection(members.iter().filter_map(Member::name), options).map_err(CommandError::Usage)?;
    Ok(members)
}

pub fn selected(input: Input, options: &Options, style: Style) -> Result<Vec<Member>, CommandError> {
    Ok(open(&[input], options, style)?.into_iter().filter(Member::is_selected).collect())
}

pub fn is_fleet(members: &[Member]) -> bool {
    members.iter().any(|member| member.in_fleet.is_some())
}

/// Prints the page and the findings of each member. Members with the same text share it under one heading.
pub fn print(members: &[Member], results: Vec<(Option<String>, Findings)>, style: Style) -> Result<(), CommandError> {
    let (mut pages, mut report) = (Vec::new(), Report::default());
    for (member, (page, findings)) in members.iter().zip(results) {
        pages.extend(page.map(|page| (member.name().map_or("", |name| &**name), page)));
        report.append(findings.into_report(member.options.strict).of_member(member.name()));
    }
    let output = if !is_fleet(members) {
        pages.into_iter().map(|(_, page)| page).collect()
    } else if style.format == Format::Json {
        let entry = |(name, page): (&str, String)| {
            let fields = serde_json::from_str::<serde_json::Map<_, _>>(&page).unwrap_or_default();
            Value::from_iter([("name".to_owned(), json!(name))].into_iter().chain(fields))
        };
        printable::json(&json!({ "members": pages.into_iter().map(entry).collect::<Vec<_>>() }))
    } else {
        let mut groups: IndexMap<String, Vec<&str>> = IndexMap::new();
        pages.into_iter().for_each(|(name, page)| groups.entry(page).or_default().push(name));
        groups.iter().map(|(page, names)| format!("== {}\n{page}", names.join(", "))).collect::<Vec<_>>().join("\n")
    };
    to_stdout(output.as_bytes())?;
    report_to_stderr(&report, style)
}
