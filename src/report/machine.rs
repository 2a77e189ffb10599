//! Findings for programs: JSON, and GitHub's workflow commands.

use serde_json::json;

use super::{Finding, Report, Severity, printable};

pub fn json(report: &Report) -> String {
    let findings: Vec<_> = report
        .findings
        .iter()
        .map(|finding| {
            let (line, column) = finding.position().unzip();
            json!({
                "severity": finding.severity.to_string(),
                "code": finding.code(),
                "message": finding.message,
                "help": finding.help,
                "file": finding.file(),
                "line": line,
                "column": column,
                "key": finding.key(),
            })
        })
        .collect();
    format!("{:#}\n", json!({ "findings": findings }))
}

pub fn github(report: &Report) -> String {
    report.findings.iter().map(annotation).collect()
}

fn annotation(finding: &Finding) -> String {
    let command = match finding.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "notice",
    };
    let escape = |text: &str| text.replace('%', "%25");
    let file = escape(&printable(finding.file())).replace(':', "%3A").replace(',', "%2C");
    let position = finding.position().map(|(line, column)| format!(",line={line},col={column}"));
    let help = finding.help().map(|help| format!("%0Ahelp: {}", escape(help)));
    format!(
        "::{command} file={file}{},title={}::{}{}\n",
        position.unwrap_or_default(),
        finding.code(),
        escape(&finding.message),
        help.unwrap_or_default(),
    )
}
