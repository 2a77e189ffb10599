//! Findings for people: the line, a caret and a hint.

use annotate_snippets::{AnnotationKind, Element, Level, Renderer, Snippet};

use super::grouping::{FindingGroup, groups};
use super::{Report, Severity};
use crate::base::counted;
use crate::base::printable::printable;
use crate::source::Origin;

/// The lines of notes that a fleet gets, unless all are asked for.
const FLEET_NOTES: usize = 15;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verbosity {
    /// No notes.
    Quiet,
    /// One line for each note.
    Normal,
    /// Notes with their source lines.
    Verbose,
}

pub fn render(report: &Report, verbosity: Verbosity, colour: bool) -> String {
    let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
    let (mut text, mut fleet_notes) = (String::new(), 0);
    for group in groups(report, verbosity != Verbosity::Verbose) {
        let is_note = group.finding.severity == Severity::Note;
        match verbosity {
            Verbosity::Quiet if is_note => {}
            Verbosity::Normal if is_note => {
                fleet_notes += usize::from(group.finding.member.is_some());
                if fleet_notes <= FLEET_NOTES || group.finding.member.is_none() {
                    text += &one_line(&group);
                }
            }
            _ => text += &(render_one(&group, &renderer) + "\n\n"),
        }
    }
    if fleet_notes > FLEET_NOTES {
        text += &format!("{} more notes are shown with `--verbose`.\n", fleet_notes - FLEET_NOTES);
    }
    text
}

fn one_line(group: &FindingGroup<'_>) -> String {
    let finding = group.finding;
    let help = finding.help().map(|help| format!("; {help}")).unwrap_or_default();
    let position = finding.position().map(|(line, column)| format!(":{line}:{column}")).unwrap_or_default();
    let extent = group.extent().map(|extent| format!(", {extent}")).unwrap_or_default();
    format!("note[{}]: {}{help} ({}{position}{extent})\n", finding.code(), finding.message, printable(finding.file()))
}

/// "2 errors, 1 warning", or nothing if there are only notes.
pub fn summary(report: &Report) -> Option<String> {
    let groups = groups(report, true);
    let counts: Vec<String> = [Severity::Error, Severity::Warning]
        .into_iter()
        .filter_map(|severity| match groups.iter().filter(|group| group.finding.severity == severity).count() {
            0 => None,
            count => Some(counted(count, severity)),
        })
        .collect();
    let fails_on_warnings = !report.passed() && report.failures().all(|found| found.severity != Severity::Error);
    let suffix = if fails_on_warnings { " (failing because of --strict)" } else { "" };
    (!counts.is_empty()).then(|| counts.join(", ") + suffix)
}

fn render_one(group: &FindingGroup<'_>, renderer: &Renderer) -> String {
    let (finding, extent) = (group.finding, group.extent());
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
        .elements(finding.help.iter().map(|help| Level::HELP.message(help)))
        .elements(extent.iter().map(|extent| Level::NOTE.message(extent)));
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
