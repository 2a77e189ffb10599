//! Of the findings about a document that has holes or conditions, keeps those that hold whatever fills them.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexMap;

use crate::base::{first_of, line_spans};
use crate::document::toml::read::header_key;
use crate::model::settings::home_of;
use crate::report::{Code, Finding, Findings};
use crate::source::{Origin, SourceFile, holes};

/// The findings on a table's header that are about the header itself, and not about what the table lacks.
const ABOUT_HEADER: [Code; 13] = [
    Code::TomlSyntax,
    Code::DuplicateKey,
    Code::IgnoredTable,
    Code::UnknownSetting,
    Code::UnconfirmedSetting,
    Code::IgnoredKey,
    Code::UnknownKey,
    Code::InvalidName,
    Code::WrongType,
    Code::DatastoreKey,
    Code::ModuleHeader,
    Code::EksSubset,
    Code::KarpenterDrops,
];

const FILLED_IN: &str = "it is filled in here";
const SET_HERE: &str = "the value is set here";

/// One way through the conditions of a document.
pub struct CheckedVersion {
    /// The texts that were made from templates, each with the part of it that is the document.
    texts: Vec<(Arc<SourceFile>, Range<usize>)>,
    /// The values that were filled into them.
    filled: Vec<Arc<SourceFile>>,
    findings: Findings,
    /// Whether it parsed, so that every check has run on it.
    is_whole: bool,
}

impl CheckedVersion {
    pub fn new(texts: Vec<(Arc<SourceFile>, Range<usize>)>, mut findings: Findings, is_whole: bool) -> Self {
        for (file, _) in texts.iter().filter(|(file, range)| holes::is_in(&file.text()[range.clone()])) {
            let open_tables = if Origin::whole(file).is_in_yaml() { Vec::new() } else { open_tables(file.text()) };
            findings.retain(|finding| finding.file() != file.name() || !depends_on_hole(finding, &open_tables));
        }
        findings.for_each(name_setters);
        let filled = texts.iter().flat_map(|(file, _)| file.filled_values()).cloned().collect();
        Self { texts, filled, findings, is_whole }
    }

    /// Whether it has the part of the host file that `range` is in.
    fn covers(&self, file_name: &str, range: &Range<usize>) -> bool {
        self.texts.iter().filter(|(file, _)| file.name() == file_name).all(|(file, _)| file.covers(range))
    }

    /// Whether a value that was filled in has that part.
    fn has_filled(&self, file_name: &str, range: &Range<usize>) -> bool {
        self.filled.iter().any(|value| value.name() == file_name && value.covers(range))
    }
}

/// Shows a finding about a line that was filled in where that line is written. One about a value also gets the line that
/// sets the value.
pub(super) fn name_setters(finding: &mut Finding) {
    finding.move_related(Origin::in_filled_text);
    if let Some(written) = finding.origin().in_filled_text() {
        finding.move_to(&written, FILLED_IN);
    }
    for setter in finding.origin().setters().into_iter().take(3) {
        finding.also(&setter, SET_HERE);
    }
}

/// Adds what holds of all `versions` to `findings`, and says what is left unchecked.
pub fn merge(mut versions: Vec<CheckedVersion>, document: &Origin, findings: &mut Findings) {
    let mut lines: IndexMap<String, (Origin, BTreeSet<usize>)> = IndexMap::new();
    for (file, range) in versions.iter().flat_map(|version| &version.texts) {
        for offset in holes::host_offsets(&file.text()[range.clone()]) {
            let origin = || if file.name() == document.file_name() { document.clone() } else { Origin::whole(file) };
            let (_, listed) = lines.entry(file.name().to_owned()).or_insert_with(|| (origin(), BTreeSet::new()));
            listed.insert(file.host().line_at(offset).0 + 1);
        }
    }
    let (mut seen, mut kept) = (HashSet::new(), Vec::new());
    if versions.len() > 1 {
        let holding = versions.iter().flat_map(|version| version.findings.iter()).filter(|it| holds(it, &versions));
        kept.extend(holding.filter(|it| seen.insert((it.origin().host_offset(), it.message()))).cloned());
        versions.iter_mut().for_each(|version| version.findings.retain(|_| false));
    }
    let is_whole = versions.iter().any(|version| version.is_whole);
    versions.into_iter().for_each(|version| findings.absorb(version.findings));
    kept.into_iter().for_each(|finding| findings.push(finding));
    if !is_whole && !lines.is_empty() && !findings.has_errors() {
        let message =
            "only the keys of this document are checked, because it cannot be read whole until it is filled in";
        findings.add(Code::NotChecked, document, message).lower_to_note();
        return;
    }
    for (origin, lines) in lines.values() {
        const LISTED: usize = 8;
        let noun = if lines.len() == 1 { "line" } else { "lines" };
        let message = format!("what is filled in later on {noun} {} is not checked", first_of(lines.iter(), LISTED));
        findings.add(Code::NotChecked, origin, message).lower_to_note();
    }
}

/// A table in which a hole stands for lines.
struct OpenTable {
    header: Range<usize>,
    /// The lines from the hole to the next header. The hole may have opened another table for them.
    after_hole: Range<usize>,
}

fn open_tables(text: &str) -> Vec<OpenTable> {
    let (mut tables, mut header) = (Vec::<OpenTable>::new(), 0..0);
    for (range, line) in line_spans(text) {
        if header_key(line).is_some() {
            header = range.clone();
        }
        match tables.last_mut().filter(|table| table.header == header) {
            Some(table) => table.after_hole.end = range.end,
            None if holes::stands_for_lines(line) => {
                tables.push(OpenTable { header: header.clone(), after_hole: range })
            }
            None => {}
        }
    }
    tables
}

fn depends_on_hole(finding: &Finding, open_tables: &[OpenTable]) -> bool {
    let origin = finding.origin();
    let spelling = origin.expose_spelling();
    // A string with a hole in it is still a string, which may be the wrong type.
    let is_typed = finding.is(Code::WrongType) && !origin.is_in_yaml() && spelling.starts_with(['"', '\'']);
    let is_value = !origin.is_same_place(&origin.on_key()) && !holes::is_any_value(spelling);
    if holes::is_in(spelling) && !(is_value && (is_typed || finding.is(Code::KarpenterType))) {
        return true;
    }
    let Some(offset) = origin.offset() else { return finding.is(Code::NoSettings) || finding.is(Code::EmptyUserData) };
    let table = open_tables.get(open_tables.partition_point(|table| table.after_hole.end <= offset));
    let is_elsewhere = || origin.key().names().last().is_some_and(|name| home_of(name).is_some());
    table.is_some_and(|table| match table.after_hole.contains(&offset) {
        true => finding.is(Code::IgnoredTable) || (finding.is(Code::UnknownSetting) && is_elsewhere()),
        false => table.header.contains(&offset) && !ABOUT_HEADER.iter().any(|code| finding.is(*code)),
    })
}

/// Which conditions go together is not known. So a finding holds only if each version that has its lines has it too.
fn holds(finding: &Finding, versions: &[CheckedVersion]) -> bool {
    let place = |origin: &Origin| {
        let (offset, host) = (origin.offset().and(origin.host_offset())?, origin.file().host());
        // A condition within a line may be what makes that line valid.
        Some(if finding.is(Code::TomlSyntax) { host.line_at(offset).1 } else { offset..offset + 1 })
    };
    let has = |version: &CheckedVersion, origin: &Origin| {
        let Some(range) = place(origin) else { return true };
        match versions.iter().any(|it| it.has_filled(origin.file_name(), &range)) {
            true => version.has_filled(origin.file_name(), &range),
            false => version.covers(origin.file_name(), &range),
        }
    };
    let has_only = |one: &Origin, other: &Origin| versions.iter().any(|it| has(it, one) && !has(it, other));
    let origin = finding.origin();
    let is_same =
        |other: &Finding| other.code() == finding.code() && other.origin().host_offset() == origin.host_offset();
    // Two strings on one line, such as those of Terraform's `a ? b : c`, say nothing about each other.
    let start = Origin::whole(origin.file()).at(0..0).host_offset().unwrap_or_default();
    let is_same_text = |version: &CheckedVersion| {
        !finding.is(Code::TomlSyntax) || version.covers(origin.file_name(), &(start..start + 1))
    };
    let refutes = |version: &CheckedVersion| {
        version.is_whole
            && is_same_text(version)
            && finding.related().chain([origin]).all(|it| has(version, it))
            && !version.findings.iter().any(is_same)
    };
    let is_between_branches = finding.related().any(|other| has_only(origin, other) && has_only(other, origin));
    !(is_between_branches || versions.iter().any(refutes))
}
