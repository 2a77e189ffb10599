//! Findings for people: the line, a caret and a hint.

use annotate_snippets::{AnnotationKind, Element, Level, Renderer, Snippet};

use super::origin::Origin;
use super::{Finding, Report, Severity};
use crate::base::printable::printable;

pub fn render(report: &Report, colour: bool) -> String {
    let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
    report.findings.iter().map(|finding| render_one(finding, &renderer) + "\n\n").collect()
}

/// "2 errors, 1 warning", or nothing if there are only notes.
pub fn summary(report: &Report) -> Option<String> {
    let counts: Vec<String> = [Severity::Error, Severity::Warning]
        .into_iter()
        .filter_map(|severity| match report.findings.iter().filter(|found| found.severity == severity).count() {
            0 => None,
            1 => Some(format!("1 {severity}")),
            count => Some(format!("{count} {severity}s")),
        })
        .collect();
    let fails_on_warnings = !report.passed() && report.failures().all(|found| found.severity != Severity::Error);
    let suffix = if fails_on_warnings { " (failing because of --strict)" } else { "" };
    (!counts.is_empty()).then(|| counts.join(", ") + suffix)
}

fn render_one(finding: &Finding, renderer: &Renderer) -> String {
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let related = finding.related.iter().filter(|(origin, _)| !origin.is_same_place(&finding.origin));
    let group = level
        .primary_title(&finding.message)
        .id(finding.code.name())
        .element(place(&finding.origin, AnnotationKind::Primary, None))
        .elements(related.map(|(origin, label)| place(origin, AnnotationKind::Context, Some(label))))
        .elements(finding.help.iter().map(|help| Level::HELP.message(help)));
    renderer.render(&[group])
}

fn place<'a>(origin: &Origin, kind: AnnotationKind, label: Option<&'a str>) -> Element<'a> {
    let path = printable(origin.file_name());
    match (origin.excerpt(), origin.position()) {
        (Some(excerpt), Some((line, _))) => Snippet::source(excerpt.text)
            .path(path)
            .line_start(line)
            .annotation(kind.span(excerpt.caret).label(label))
            .into(),
        (None, Some((line, column))) => annotate_snippets::Origin::path(path).line(line).char_column(column).into(),
        (_, None) => annotate_snippets::Origin::path(path).into(),
    }
}
