//! Findings as SARIF 2.1.0, which code scanning reads.

use std::path::Path;

use indexmap::IndexSet;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::grouping::{FindingGroup, groups};
use super::{Code, Report, Severity};
use crate::base::{path_in_repository, printable};
use crate::source::Origin;

const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// `evidence` becomes a property of the run. Code scanning would take a result that passes for an alert.
pub fn log(report: &Report, has_notes: bool, evidence: Option<Value>) -> String {
    let mut groups = groups(report, false);
    groups.retain(|group| has_notes || group.finding.severity > Severity::Note);
    let codes: IndexSet<Code> = groups.iter().map(|group| group.finding.code).collect();
    let driver = json!({
        "name": "bootdata",
        "version": env!("CARGO_PKG_VERSION"),
        "rules": codes.iter().map(|code| rule(*code)).collect::<Vec<_>>(),
    });
    let results: Vec<Value> = groups.iter().map(|it| result(it, codes.get_index_of(&it.finding.code))).collect();
    let mut run = json!({ "tool": { "driver": driver }, "columnKind": "unicodeCodePoints", "results": results });
    if let Some(evidence) = evidence {
        run["properties"] = json!({ "evidence": evidence });
    }
    printable::json(&json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [run],
    }))
}

fn rule(code: Code) -> Value {
    json!({
        "id": code.name(),
        "shortDescription": { "text": code.summary() },
        "fullDescription": { "text": code.summary() },
        "help": { "text": code.page(), "markdown": code.page() },
        "defaultConfiguration": { "level": code.severity().to_string() },
    })
}

fn result(group: &FindingGroup<'_>, rule_index: Option<usize>) -> Value {
    let finding = group.finding;
    let help = finding.help().map(|help| format!("\nhelp: {help}")).unwrap_or_default();
    let related = finding.related.iter().enumerate().map(
        |(id, (origin, label))| json!({ "id": id, "physicalLocation": location(origin), "message": { "text": label } }),
    );
    let mut result = json!({
        "ruleId": finding.code(),
        "ruleIndex": rule_index,
        "level": finding.severity.to_string(),
        "message": { "text": without_links(&format!("{}{help}", group.message())) },
        "locations": [{ "physicalLocation": location(&finding.origin) }],
        "relatedLocations": related.collect::<Vec<_>>(),
    });
    if let Some(rule) = finding.rule() {
        result["properties"] = json!({ "rule": rule });
    }
    result
}

/// Code scanning shows no result without a line, so one about a whole file is put on its first.
fn location(origin: &Origin) -> Value {
    let (line, column) = origin.position().unwrap_or((1, 1));
    let path = path_in_repository(origin.file_name());
    let uri = match url::Url::from_file_path(Path::new(&path)) {
        Ok(absolute) => absolute.into(),
        Err(()) => utf8_percent_encode(&path, ESCAPED_IN_PATH).to_string(),
    };
    json!({ "artifactLocation": { "uri": uri }, "region": { "startLine": line, "startColumn": column } })
}

/// In the text of a message, `[text](target)` is a link.
fn without_links(text: &str) -> String {
    text.replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]")
}
