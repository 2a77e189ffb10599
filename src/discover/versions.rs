//! Checks a document that has holes or conditions, and keeps only the findings that hold whatever fills them.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use super::find::{Found, Kind};
use super::{Content, UserData, al2023, bottlerocket};
use crate::base::{first_of, line_spans};
use crate::document::toml::read::header_key;
use crate::model::settings::home_of;
use crate::model::{Os, Target};
use crate::os::bottlerocket::check::CheckOptions;
use crate::report::{Code, Finding, Findings};
use crate::source::holes;
use crate::source::{Origin, SourceFile};

/// The findings on a table's header that are about the header itself, and not about what the table lacks.
const ABOUT_HEADER: [Code; 10] = [
    Code::TomlSyntax,
    Code::DuplicateKey,
    Code::IgnoredTable,
    Code::UnknownSetting,
    Code::InvalidName,
    Code::WrongType,
    Code::DatastoreKey,
    Code::ModuleHeader,
    Code::EksSubset,
    Code::KarpenterDrops,
];

struct Checked {
    file: Origin,
    findings: Vec<Finding>,
    /// Whether it parsed, so that every check has run on it.
    is_whole: bool,
}

/// `overrides` win over what the document's surroundings say of the target.
pub fn check(document: Found, overrides: &Target, options: CheckOptions, findings: &mut Findings) {
    let Found { origin, kind, name, versions, findings: mut kept, .. } = document;
    let holes: BTreeSet<usize> = versions.iter().flat_map(|it| holes::host_offsets(it.spelling())).collect();
    let versions: Vec<Checked> =
        versions.into_iter().map(|it| check_version(it.with_overrides(overrides), options)).collect();
    let mut seen = HashSet::new();
    for version in &versions {
        let holding = version.findings.iter().filter(|finding| holds(finding, &versions));
        kept.extend(holding.filter(|it| seen.insert((it.origin().host_offset(), it.message().to_owned()))).cloned());
    }
    if kept.is_empty() && !versions.iter().any(|version| version.is_whole) && !holes.is_empty() {
        let message = "only the keys of this user data are checked, because it does not parse until it is filled in";
        kept.push(Finding::new(Code::NotChecked, &origin, message));
    } else if !holes.is_empty() {
        kept.push(Finding::new(Code::NotChecked, &origin, describe_holes(&holes, origin.file().host())));
    }
    for mut finding in kept {
        finding.reword(holes::shown);
        if let (Kind::TerraformPlan, Some(address)) = (kind, &name) {
            finding.append(&format!(" (in {address})"));
        }
        findings.push(finding);
    }
}

fn describe_holes(offsets: &BTreeSet<usize>, host: &SourceFile) -> String {
    const LISTED: usize = 8;
    let lines: BTreeSet<usize> = offsets.iter().map(|offset| host.line_at(*offset).0 + 1).collect();
    let noun = if lines.len() == 1 { "line" } else { "lines" };
    format!("what is filled in later on {noun} {} is not checked", first_of(lines.iter(), LISTED))
}

fn check_version(user_data: UserData, mut options: CheckOptions) -> Checked {
    let (file, mut findings) = (user_data.origin().of_file(), Findings::default());
    let open_tables = open_tables(file.expose_file());
    let has_holes = holes::is_in(user_data.spelling());
    let is_via_known = user_data.target.via.is_some() || !file.file().is_embedded();
    options.is_complete &= !holes::stands_for_lines(user_data.spelling());
    let is_whole = if user_data.target.os() == Os::Al2023 {
        al2023::check(user_data, options.is_complete, &mut findings)
    } else {
        bottlerocket::check(user_data, options, &mut findings).is_some_and(|checked| checked.node.is_some())
    };
    let mut findings = findings.into_findings();
    findings.retain(|finding| is_via_known || !finding.is(Code::TooLarge));
    findings.retain(|finding| !has_holes || !depends_on_hole(finding, &open_tables));
    Checked { file, findings, is_whole }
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
    let Some(offset) = origin.offset() else { return finding.is(Code::NoSettings) };
    let table = open_tables.get(open_tables.partition_point(|table| table.after_hole.end <= offset));
    let is_elsewhere = || origin.key().names().last().is_some_and(|name| home_of(name).is_some());
    table.is_some_and(|table| match table.after_hole.contains(&offset) {
        true => finding.is(Code::IgnoredTable) || (finding.is(Code::UnknownSetting) && is_elsewhere()),
        false => table.header.contains(&offset) && !ABOUT_HEADER.iter().any(|code| finding.is(*code)),
    })
}

/// Which conditions go together is not known. So a finding holds only if each version that has its lines has it too.
fn holds(finding: &Finding, versions: &[Checked]) -> bool {
    let place = |origin: &Origin| {
        let (offset, host) = (origin.offset().and(origin.host_offset())?, origin.file().host());
        // A condition within a line may be what makes that line valid.
        Some(if finding.is(Code::TomlSyntax) { host.line_at(offset).1 } else { offset..offset + 1 })
    };
    let has = |version: &Checked, origin: &Origin| place(origin).is_none_or(|range| version.file.file().covers(&range));
    let has_only = |one: &Origin, other: &Origin| versions.iter().any(|it| has(it, one) && !has(it, other));
    let origin = finding.origin();
    let is_same =
        |other: &Finding| other.code() == finding.code() && other.origin().host_offset() == origin.host_offset();
    let refutes = |version: &Checked| {
        version.is_whole
            && finding.related().chain([origin]).all(|it| has(version, it))
            && !version.findings.iter().any(is_same)
    };
    let is_between_branches = finding.related().any(|other| has_only(origin, other) && has_only(other, origin));
    versions.len() == 1 || !(is_between_branches || versions.iter().any(refutes))
}

impl UserData {
    /// The text of the document, or of the whole YAML file that has it as a table.
    fn spelling(&self) -> &str {
        match &self.content {
            Content::Text(file) => file.text(),
            Content::Settings(settings) => {
                let (text, mut end) = (settings.origin.expose_file(), 0);
                settings
                    .walk(&mut |it| end = end.max(it.origin.offset().unwrap_or(0) + it.origin.expose_spelling().len()));
                text.get(settings.origin.offset().unwrap_or(0)..end).unwrap_or_default()
            }
        }
    }

    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        let surroundings =
            |it: &Self| (it.target.via, it.target.version, it.node_class.as_ref().map(|class| class.has_raid0));
        let start = |it: &Self| it.origin().at(0..0).host_offset();
        self.spelling() == other.spelling() && surroundings(self) == surroundings(other) && start(self) == start(other)
    }
}
