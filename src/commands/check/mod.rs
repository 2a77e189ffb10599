//! `check`: the findings of all documents, and how much of each was checked. It reads no secret.

mod evidence;
mod markdown;

use std::collections::HashSet;

use serde_json::json;

use self::evidence::Evidence;
use crate::base::{Keyword, counted, parallel, printable};
use crate::discover::{DiscoverOptions, Discovery, discover};
use crate::inspect::{Coverage, DocumentEntry, Inspection, Purpose, groups, inspect};
use crate::load::Input;
use crate::report::{Report, Severity, machine, sarif, text};
use crate::request::{Options, Request};

pub struct Checked {
    pub report: Report,
    pub documents: Vec<DocumentEntry>,
    evidence: Evidence,
}

/// Reports what the node, or the delivery to it, would refuse or misread in a spec, in finished user data for
/// Bottlerocket or AL2023, or in the user data that another file holds. It reads no secret and uses no network.
pub fn check(input: &Input, options: &Options) -> Report {
    Checked::of(discover(std::slice::from_ref(input), &options.0, DiscoverOptions::default()), &options.0).report
}

impl Checked {
    pub fn of(mut found: Discovery, request: &Request) -> Self {
        let (mut report, mut documents) = (request.report_of(found.findings), Vec::new());
        let mut inspections = inspect(found.documents, request, Purpose::Check);
        for inspection in &mut inspections {
            if let Some(reason) = inspection.unchecked.take() {
                // It says all that the notes about its parts would.
                inspection.findings.retain(|finding| finding.severity() > Severity::Note);
                inspection.findings.push(reason);
            }
            documents.push(inspection.entry.clone());
        }
        if request.may_have_policies() {
            // Only a policy has anything to say of a gap.
            found.gaps.iter_mut().for_each(|gap| gap.findings.clear());
            inspections.extend(inspect(found.gaps, request, Purpose::Check));
        }
        let groups = groups::judge_all(&mut inspections, request);
        parallel::map(inspections, Inspection::into_report).into_iter().for_each(|own| report.append(own));
        report.drop_repeats();
        let configs = request.loaded_configs();
        Self { report, documents, evidence: Evidence { groups, configs, excluded: found.excluded } }
    }

    pub fn sarif(&self, has_notes: bool) -> String {
        sarif::log(&self.report, has_notes, self.evidence.json())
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
        let mut result = json!({ "findings": machine::findings(&self.report), "documents": documents });
        if let Some(evidence) = self.evidence.json() {
            result["evidence"] = evidence;
        }
        printable::json(&result)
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
        let coverage = format!("Coverage: {full} in full, {partial} in part, {none} not at all.");
        let excluded = self.evidence.excluded.len();
        let sentences = [
            Some(line),
            (!self.documents.is_empty()).then_some(coverage),
            (excluded > 0).then(|| format!("Excluded: {}.", counted(excluded, "file"))),
        ];
        let line = Vec::from_iter(sentences.into_iter().flatten()).join(" ");
        self.evidence.summary().map_or(line.clone(), |summary| format!("{summary}\n{line}"))
    }
}
