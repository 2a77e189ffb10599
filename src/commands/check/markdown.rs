//! Writes the evidence for an auditor. All that comes from the files is in code spans, where it can form no link, mention
//! or markup.

use std::collections::HashSet;
use std::path::Path;

use indexmap::IndexMap;

use super::Checked;
use crate::base::printable::printable;
use crate::base::{Keyword, RealPath, git, path_in_repository, work_tree_of};
use crate::inspect::groups::JudgedGroup;
use crate::policy::{Basis, Outcome, Policy, Verdict};
use crate::report::{Finding, Severity};
use crate::source::Origin;

const PREDICTION: &str = "These results are worked out from the user data in the files. No node was inspected, so they are a \
                          prediction and no certification.";
const LEGEND: &str = "\
- **pass**: the rule holds. With *image*, the OS's image guarantees that.
- **fail**: the rule is broken. With *accepted*, the configuration makes an exception.
- **undecided**: the files do not show whether it holds. With *running node* or *manual*, no user data could.
- **n/a**: the rule is not about this group, or about a setting that its OS does not have.";

impl Checked {
    /// `folder` is in the repository that was checked.
    pub fn markdown(&self, folder: &Path) -> String {
        let verdict = if self.report.passed() { "The check passes." } else { "The check fails." };
        let mut sections = vec![
            "# Policy evidence".to_owned(),
            format!("**{verdict}** {}", self.last_line()),
            format!("Made by bootdata {}{}. {PREDICTION}", env!("CARGO_PKG_VERSION"), self.revision(folder)),
        ];
        sections.push(
            if self.evidence.groups.is_empty() { "No policy was applied to any node group." } else { LEGEND }
                .to_owned(),
        );
        for policy in self.evidence.policies() {
            sections.extend(self.sections_of(policy));
        }
        let others = self.report.findings().iter().filter(|it| it.severity() > Severity::Note && it.rule().is_none());
        let row =
            |it: &Finding| vec![it.severity().to_string(), code(it.code()), place(it.origin()), code(it.message())];
        let others: IndexMap<_, ()> = others.map(|finding| (row(finding), ())).collect();
        sections.extend(section("## Other findings", &["Severity", "Code", "Place", "Message"], others.into_keys()));
        let exclusions = self
            .evidence
            .configs
            .iter()
            .flat_map(|it| it.exclusions.iter().map(|pattern| vec![code(&it.name), code(pattern)]));
        sections.extend(section("## Excluded from the search", &["Configuration", "Pattern"], exclusions));
        sections.join("\n\n") + "\n"
    }

    /// Says which commit the files are from, if `folder` is in a repository that has one.
    fn revision(&self, folder: &Path) -> String {
        let real = RealPath::of(folder);
        let ask = |arguments: &[&str]| git::names(work_tree_of(&real)?, arguments, "").ok();
        let Some(commit) = ask(&["rev-parse", "--quiet", "--verify", "HEAD"]).and_then(|it| it.into_iter().next())
        else {
            return String::new();
        };
        let documents = self.documents.iter().map(|document| document.origin.file_name());
        let policies = self.evidence.policies().into_iter().map(|policy| policy.name.as_str());
        let read = documents.chain(policies).chain(self.evidence.configs.iter().map(|config| config.name.as_str()));
        let read: HashSet<String> = HashSet::<&str>::from_iter(read).into_iter().map(path_in_repository).collect();
        // A new file counts only if it was read, since this page is often one.
        let is_change = |entry: &String| entry.strip_prefix("?? ").is_none_or(|path| read.contains(path));
        let status = ask(&["--no-optional-locks", "status", "--porcelain", "-z", "--untracked-files=all"]);
        let is_clean = status.is_some_and(|entries| !entries.iter().any(is_change));
        format!(
            " from commit {}{}",
            code(commit.trim()),
            if is_clean { "" } else { ", with changes that are not committed" }
        )
    }

    fn sections_of(&self, policy: &Policy) -> Vec<String> {
        let own = |group| outcomes_of(group, policy);
        let ids = Vec::from_iter(policy.rules.iter().map(|rule| code(&rule.id)));
        let header = Vec::from_iter(["Node group", "Place", "OS"].into_iter().chain(ids.iter().map(String::as_str)));
        let row = |group: &'_ JudgedGroup| {
            let variant = group.target.variant.as_ref().map(|variant| code(&variant.to_string()));
            let os = variant.or(group.target.os.map(|os| code(os.word()))).unwrap_or("not known".to_owned());
            let cells = outcomes_of(group, policy).map(cell).chain(std::iter::repeat("n/a".to_owned())).take(ids.len());
            Vec::from_iter([code(&group.name), place(&group.origin), os].into_iter().chain(cells))
        };
        // Groups that fail a rule at one line share a row.
        let mut causes: IndexMap<_, Vec<String>> = IndexMap::new();
        for (group, result) in self.evidence.groups.iter().flat_map(|group| own(group).map(move |it| (group, it))) {
            let outcome = &result.0;
            if outcome.verdict > Verdict::Pass {
                let at = outcome.place.as_ref().map(place).unwrap_or_default();
                causes
                    .entry([code(&outcome.rule().id), cell(result), at, code(&outcome.detail)])
                    .or_default()
                    .push(code(&group.name));
            }
        }
        causes.sort_by_cached_key(|[id, ..], _| ids.iter().position(|it| it == id));
        let causes =
            causes.into_iter().map(|(cause, groups)| Vec::from_iter(cause.into_iter().chain([groups.join(", ")])));
        let reasons = policy.rules.iter().map(|rule| {
            vec![code(&rule.id), if policy.is_built_in() { rule.reason.clone() } else { code(&rule.reason) }]
        });
        let source = match &policy.digest {
            Some(digest) => format!("The file has the SHA-256 {}.", code(digest)),
            None => {
                "This predicts what `apiclient report cis` says on Bottlerocket, for version 1.0.0 of the benchmark."
                    .to_owned()
            }
        };
        let title = format!("## {}\n\n{source}", code(&policy.name));
        let sections = [
            section(&title, &header, self.evidence.groups.iter().map(row)),
            section("### What does not pass", &["Rule", "Result", "Place", "Why", "Node groups"], causes),
            section("### Rules", &["Rule", "Reason"], reasons),
        ];
        sections.into_iter().flatten().collect()
    }
}

fn outcomes_of<'a>(group: &'a JudgedGroup, policy: &'a Policy) -> impl Iterator<Item = &'a (Outcome, bool)> {
    group.outcomes.iter().filter(|(outcome, _)| outcome.policy.name == policy.name)
}

fn cell((outcome, is_accepted): &(Outcome, bool)) -> String {
    let word = match (outcome.verdict, outcome.basis) {
        (Verdict::NotApplicable, _) => "n/a",
        (Verdict::Pass, Basis::Image) => "pass (image)",
        (Verdict::Pass, _) => "pass",
        (Verdict::Undecided, Basis::RunningNode) => return "undecided (running node)".to_owned(),
        (Verdict::Undecided, Basis::Manual) => return "undecided (manual)".to_owned(),
        (Verdict::Undecided, _) => "undecided",
        (Verdict::Fail, _) => "**fail**",
    };
    format!("{word}{}", if *is_accepted { " (accepted)" } else { "" })
}

/// A title and a table, unless that has no row.
fn section(title: &str, header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Option<String> {
    let rows: String = rows.map(|cells| format!("\n| {} |", cells.join(" | "))).collect();
    (!rows.is_empty()).then(|| format!("{title}\n\n| {} |\n|{}{rows}", header.join(" | "), "---|".repeat(header.len())))
}

fn place(origin: &Origin) -> String {
    code(&format!(
        "{}{}",
        origin.file_name(),
        origin.position().map(|(line, _)| format!(":{line}")).unwrap_or_default()
    ))
}

/// A code span for a cell of a table. It leaves out the backticks in `text`, which would end it.
fn code(text: &str) -> String {
    let text = printable(text).replace('`', "").replace("\\|", "\\ |").replace('|', "\\|");
    if text.trim().is_empty() { String::new() } else { format!("`{text}`") }
}
