//! `check`: the findings of all documents, and how much of each was checked. It reads no secret.

use std::collections::HashSet;

use serde_json::json;

use crate::base::{Keyword, counted, printable};
use crate::discover::{DiscoverOptions, Discovery, discover};
use crate::inspect::{Coverage, DocumentEntry, Purpose, inspect};
use crate::load::Input;
use crate::report::{Report, Severity, machine, text};
use crate::request::{Options, Request};

pub struct Checked {
    pub report: Report,
    pub documents: Vec<DocumentEntry>,
}

/// Reports what the node, or the delivery to it, would refuse or misread in a spec, in finished user data for
/// Bottlerocket or AL2023, or in the user data that another file holds. It reads no secret and uses no network.
pub fn check(input: &Input, options: &Options) -> Report {
    Checked::of(discover(std::slice::from_ref(input), &options.0, DiscoverOptions::default()), &options.0).report
}

impl Checked {
    pub fn of(found: Discovery, request: &Request) -> Self {
        let (mut report, mut documents) = (Report::of(found.findings, &request.options().acceptance), Vec::new());
        for mut inspection in inspect(found.documents, request, Purpose::Check) {
            if let Some(reason) = inspection.unchecked.take() {
                // It says all that the notes about its parts would.
                inspection.findings.retain(|finding| finding.severity() > Severity::Note);
                inspection.findings.push(reason);
            }
            documents.push(inspection.entry.clone());
            report.append(inspection.into_report());
        }
        report.drop_repeats();
        Self { report, documents }
    }

    pub fn json(&self) -> String {
        let entry = |DocumentEntry { origin, line, host, name, target, is_empty, coverage }: &DocumentEntry| {
            json!({
                "file": origin.file_name(),
                "line": line,
                "kind": <&str>::from(host),
                "name": name,
                "os": target.os.map(Keyword::word),
                "variant": target.variant.as_ref().map(ToString::to_string),
                "version": target.version.map(|version| version.to_string()),
                "via": target.via.map(Keyword::word),
                "empty": is_empty,
                "checked": *coverage != Coverage::None,
                "coverage": <&str>::from(coverage),
            })
        };
        let documents: Vec<_> = self.documents.iter().map(entry).collect();
        printable::json(&json!({ "findings": machine::findings(&self.report), "documents": documents }))
    }

    pub fn count(&self, coverage: Coverage) -> usize {
        self.documents.iter().filter(|document| document.coverage == coverage).count()
    }

    pub fn last_line(&self) -> String {
        let checked = self.documents.iter().filter(|document| document.coverage != Coverage::None);
        let files: HashSet<&str> = checked.map(|document| document.origin.file_name()).collect();
        let [full, partial, none] = [Coverage::Full, Coverage::Partial, Coverage::None].map(|it| self.count(it));
        let subject = match (full + partial, none) {
            (0, 0) => "No user data was found".to_owned(),
            (0, _) => "No user data was checked".to_owned(),
            (documents, _) => format!("Checked {} in {}", counted(documents, "document"), counted(files.len(), "file")),
        };
        let findings =
            text::summary(&self.report).or_else(|| (full + partial > 0).then(|| "no errors or warnings".to_owned()));
        let line = findings.map_or_else(|| format!("{subject}."), |findings| format!("{subject}: {findings}."));
        if self.documents.is_empty() {
            line
        } else {
            format!("{line} Coverage: {full} in full, {partial} in part, {none} not at all.")
        }
    }
}
