//! Findings for programs: JSON, GitHub's workflow commands, and lines for Terraform to show.

use serde_json::json;

use super::grouping::{FindingGroup, groups};
use super::{Finding, Report, Severity};
use crate::base::path_in_repository;
use crate::base::printable::{self, printable};

/// The name of a layer that was given as data. It has no lines that the user could look up.
pub const DATA_LAYER: &str = "<layer>";

pub fn json(report: &Report) -> String {
    printable::json(&json!({ "findings": findings(report) }))
}

pub fn findings(report: &Report) -> Vec<serde_json::Value> {
    report
        .findings
        .iter()
        .map(|finding| {
            let (line, column) = finding.position().unzip();
            let mut entry = json!({
                "severity": finding.severity.to_string(),
                "code": finding.code(),
                "message": finding.message,
                "help": finding.help,
                "file": finding.file(),
                "line": line,
                "column": column,
                "key": finding.key(),
            });
            if let Some(member) = &finding.member {
                entry["member"] = json!(**member);
            }
            if let Some(rule) = finding.rule() {
                entry["rule"] = json!(rule);
            }
            entry
        })
        .collect()
}

pub fn github(report: &Report, has_notes: bool) -> String {
    groups(report, true)
        .iter()
        .filter(|group| has_notes || group.finding.severity > Severity::Note)
        .map(annotation)
        .collect()
}

fn annotation(group: &FindingGroup<'_>) -> String {
    let finding = group.finding;
    let command = match finding.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "notice",
    };
    let escape = |text: &str| text.replace('%', "%25");
    let path = printable(&path_in_repository(finding.file()));
    // GitHub shows ten annotations of each kind, and of the others only the message.
    let place = finding.position().map(|(line, column)| format!(":{line}:{column}")).unwrap_or_default();
    let file = escape(&path).replace(':', "%3A").replace(',', "%2C");
    let position = finding.position().map(|(line, column)| format!(",line={line},col={column}"));
    let help = finding.help().map(|help| format!("%0Ahelp: {}", escape(help)));
    format!(
        "::{command} file={file}{},title={}::{}{}\n",
        position.unwrap_or_default(),
        finding.code(),
        escape(&format!("{} ({path}{place})", group.message())),
        help.unwrap_or_default(),
    )
}

/// Writes one line for each finding. Terraform wraps text again, which would move a caret away from its column.
pub fn short(report: &Report, is_wanted: impl Fn(Severity) -> bool) -> String {
    let line = |finding: &Finding| {
        let position = finding.position().map(|(line, column)| format!(":{line}:{column}"));
        let place = match finding.key() {
            Some(key) if std::path::Path::new(finding.file()).ends_with(DATA_LAYER) => format!("{DATA_LAYER}: {key}"),
            _ => printable(finding.file()) + &position.unwrap_or_default(),
        };
        let help = finding.help().map(|help| format!(" ({help})")).unwrap_or_default();
        format!("{place}: {}[{}]: {}{help}", finding.severity, finding.code(), finding.message)
    };
    report.findings.iter().filter(|finding| is_wanted(finding.severity)).map(line).collect::<Vec<_>>().join("\n")
}
