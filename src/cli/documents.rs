//! Finds the documents of a command, and prints one result for each.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::shared::{Format, Style};
use super::{CommandError, report_to_stderr, to_stdout};
use crate::base::printable::{self, printable};
use crate::commands::explain;
use crate::discover::{DiscoverOptions, Discovery, HostFormat, discover};
use crate::inspect::{DocumentEntry, Inspection, Purpose, inspect};
use crate::load::Input;
use crate::report::{Code, Finding};
use crate::request::Request;
use crate::resolve::ReadLevel;
use crate::source::Origin;

/// Returns the documents that `--only` selects.
pub fn find(inputs: &[Input], request: &Request, options: DiscoverOptions) -> Result<Discovery, CommandError> {
    let mut found = discover(inputs, request, options);
    found.select(&request.only).map_err(CommandError::Usage)?;
    Ok(found)
}

/// The same for a command that has nothing to do without a document.
pub fn find_some(input: &Input, request: &Request) -> Result<Discovery, CommandError> {
    let mut found = find(std::slice::from_ref(input), request, DiscoverOptions::default())?;
    if found.documents.is_empty() {
        found.findings.push(Finding::new(
            Code::NoUserData,
            &Origin::named(input.name()),
            "no spec and no user data was found here",
        ));
    }
    Ok(found)
}

/// Prints the pages that `pages_of` makes of each document, one for each of its nodes, and then all findings.
pub fn print_each(
    input: &Input,
    request: &Request,
    read_level: ReadLevel,
    style: Style,
    mut pages_of: impl FnMut(&mut Inspection) -> Result<Vec<String>, CommandError>,
) -> Result<(), CommandError> {
    let found = find_some(input, request)?;
    let (is_fleet, count) = (!found.members.is_empty(), found.documents.len());
    let (mut report, mut pages) = (request.report_of(found.findings), Vec::new());
    for mut inspection in inspect(found.documents, request, Purpose::View(read_level)) {
        explain::withhold_sensitive(&mut inspection);
        let distinct: IndexSet<String> = pages_of(&mut inspection)?.into_iter().collect();
        if distinct.is_empty() {
            explain::report_no_result(&mut inspection, count == 1);
        }
        let has_branches = distinct.len() > 1;
        let page = |(text, number)| DocumentPage {
            entry: inspection.entry.clone(),
            branch: has_branches.then_some(number),
            text,
        };
        pages.extend(distinct.into_iter().zip(1..).map(page));
        report.append(inspection.into_report());
    }
    report.drop_repeats();
    let output = if !is_fleet && count <= 1 && pages.len() <= 1 {
        pages.into_iter().map(|page| page.text).collect()
    } else if style.format == Format::Json {
        printable::json(&json!({ "members": pages.iter().map(DocumentPage::as_member).collect::<Vec<_>>() }))
    } else {
        // Documents with the same text share it under one heading.
        let mut groups: IndexMap<&str, Vec<String>> = IndexMap::new();
        pages.iter().for_each(|page| groups.entry(&page.text).or_default().push(page.heading()));
        groups
            .iter()
            .map(|(text, names)| format!("== {}\n{text}", printable(&names.join(", "))))
            .collect::<Vec<_>>()
            .join("\n")
    };
    to_stdout(output.as_bytes())?;
    report_to_stderr(&report, style)
}

struct DocumentPage {
    entry: DocumentEntry,
    /// Its number, if the conditions of the document give several results.
    branch: Option<usize>,
    text: String,
}

impl DocumentPage {
    fn heading(&self) -> String {
        let DocumentEntry { origin, line, host, name, .. } = &self.entry;
        let place = match name {
            _ if *host == HostFormat::Fleet => String::new(),
            Some(_) => format!(" ({}:{line})", origin.file_name()),
            None if *line > 1 => format!(":{line}"),
            None => String::new(),
        };
        let branch = self.branch.map(|number| format!(" [branch {number}]")).unwrap_or_default();
        format!("{}{place}{branch}", self.entry.label())
    }

    fn as_member(&self) -> Value {
        let mut member = json!({ "name": self.entry.label(), "file": self.entry.origin.file_name(), "line": self.entry.line, "branch": self.branch });
        for (key, value) in serde_json::from_str::<serde_json::Map<_, _>>(&self.text).unwrap_or_default() {
            member[key] = value;
        }
        member
    }
}
