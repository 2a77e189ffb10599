//! Writes a review for people, for a pull request and for programs. Members with the same difference are shown together.

mod json;
mod lines;
mod markdown;

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use strum::VariantArray;

pub use self::json::json;
pub use self::markdown::markdown;
use super::context::Rollout;
use super::difference::{Difference, Replacement, Verdict};
use super::{Review, Reviewed};
use crate::base::printable::printable;
use crate::base::{Keyword, counted, first_of};
use crate::report::{machine, text};

/// How many members, keys or certificates are named in one place.
const NAMED: usize = 12;

pub fn text(review: &Review) -> String {
    let indented = |lines: &[String]| lines.iter().map(|line| format!("  {line}\n")).collect::<String>();
    let block = |(difference, names): (&Difference, Vec<String>)| {
        format!("{}: {}\n{}\n", listed(&names), lines::headline(difference), indented(&lines::details(difference)))
    };
    let new_findings = match findings(review) {
        lines if lines.is_empty() => String::new(),
        lines => format!("New findings:\n{}\n", indented(&lines)),
    };
    let remarks: String =
        remarks(review).into_iter().map(|(remark, keys)| format!("{remark}\n{}", indented(&keys))).collect();
    let verdicts = verdicts(review);
    groups(review).map(block).collect::<String>()
        + &new_findings
        + &remarks
        + &format!("{verdicts} {}\n", consequences(review))
}

/// The new findings, as annotations.
pub fn github(review: &Review) -> String {
    machine::github(&review.new_findings(), false)
}

/// The line that a reviewer can act on.
fn summary(review: &Review) -> String {
    format!("{} {}", consequences(review), verdicts(review))
}

fn groups(review: &Review) -> impl Iterator<Item = (&Difference, Vec<String>)> {
    let mut namesakes: HashMap<(&str, &str), usize> = HashMap::new();
    review.0.iter().for_each(|member| *namesakes.entry((&member.name, &member.file)).or_default() += 1);
    let mut groups: IndexMap<&Difference, Vec<String>> = IndexMap::new();
    for member in
        review.0.iter().filter(|it| it.difference.verdict != Verdict::Same || !it.difference.other_changes.is_empty())
    {
        let has_namesake = namesakes.get(&(&member.name, &member.file)) > Some(&1);
        groups.entry(&member.difference).or_default().push(heading(member, has_namesake));
    }
    groups.into_iter()
}

fn heading(Reviewed { name, file, line, is_in_file, old_file, .. }: &Reviewed, has_namesake: bool) -> String {
    let place = if has_namesake { Some(format!("{file}:{line}")) } else { is_in_file.then(|| file.clone()) };
    let place = place.into_iter().chain(old_file.iter().map(|old| format!("was in {old}")));
    match Vec::from_iter(place).join(", ") {
        place if place.is_empty() => name.clone(),
        place => format!("{name} ({place})"),
    }
}

fn listed(names: &[String]) -> String {
    printable(&first_of(names.iter(), NAMED))
}

/// One line for each new finding, however many members have it.
fn findings(review: &Review) -> Vec<String> {
    let lines: IndexSet<String> = machine::short(&review.new_findings(), |_| true).lines().map(printable).collect();
    lines.into_iter().collect()
}

/// What could not be seen, each with the keys that it is about.
fn remarks(review: &Review) -> Vec<(String, Vec<String>)> {
    let with_unseen = review.0.iter().filter(|it| !it.difference.unseen.is_empty());
    let keys: IndexSet<String> =
        with_unseen.clone().flat_map(|it| &it.difference.unseen).map(|key| printable(key)).collect();
    let mut remarks = Vec::new();
    if !keys.is_empty() {
        let remark = format!(
            "These values in the user data of {} were not read, so a rotation or another change of them cannot be seen here. \
             It would replace nodes.",
            counted(with_unseen.count(), "member")
        );
        let more = (keys.len() > NAMED).then(|| format!("and {} more", keys.len() - NAMED));
        remarks.push((remark, keys.into_iter().take(NAMED).chain(more).collect()));
    }
    if review.0.iter().any(|it| it.difference.has_unseen_stored) {
        let remark = "Secrets that are fetched at boot were not read. `publish --check` shows whether one was rotated.";
        remarks.push((remark.to_owned(), Vec::new()));
    }
    remarks
}

fn count(review: &Review, is_counted: impl Fn(&Difference) -> bool) -> usize {
    review.0.iter().filter(|member| is_counted(&member.difference)).count()
}

fn verdicts(review: &Review) -> String {
    let numbers = Verdict::VARIANTS.iter().map(|verdict| (count(review, |it| it.verdict == *verdict), verdict.word()));
    let verdicts: Vec<String> =
        numbers.filter(|(number, _)| *number > 0).map(|(number, word)| format!("{number} {word}")).collect();
    format!(
        "{}{}{}.",
        counted(review.0.len(), "member"),
        if verdicts.is_empty() { "" } else { ": " },
        verdicts.join(", ")
    )
}

fn consequences(review: &Review) -> String {
    let replaced = |rollout: Rollout| {
        count(review, |it| {
            matches!(it.replacement, Replacement::Yes | Replacement::WithTheImage) && it.rollout == rollout
        })
    };
    let members = |number: usize| (number > 0).then(|| counted(number, "member"));
    let mut sentences: Vec<String> = [
        members(replaced(Rollout::Automatic)).map(|it| format!("The nodes of {it} are replaced automatically.")),
        members(replaced(Rollout::Manual))
            .map(|it| format!("The nodes of {it} must be replaced, and nothing does so.")),
        members(replaced(Rollout::Unknown))
            .map(|it| format!("The nodes of {it} must be replaced; check whether anything does so.")),
        members(count(review, |it| it.verdict == Verdict::Unknown))
            .map(|it| format!("The effect on {it} is unknown, so nodes may be replaced.")),
        members(count(review, |it| it.verdict == Verdict::Removed))
            .map(|it| format!("Check what becomes of the nodes of {it} that the change removes.")),
    ]
    .into_iter()
    .flatten()
    .collect();
    if review.0.is_empty() {
        sentences.push("No user data was found, so nothing is known of any nodes.".to_owned());
    } else if sentences.is_empty() {
        let conditions = [
            (count(review, |it| !it.unseen.is_empty()), "a value that was not read has changed"),
            (
                count(review, |it| it.replacement == Replacement::IfGivenToOldNodes),
                "added user data goes to existing nodes",
            ),
            (count(review, |it| !it.other_changes.is_empty()), "a change that was not judged does so"),
        ];
        let conditions: Vec<&str> =
            conditions.into_iter().filter(|(number, _)| *number > 0).map(|(_, it)| it).collect();
        sentences.push(format!(
            "No node is replaced{}{}.",
            if conditions.is_empty() { "" } else { ", unless " },
            conditions.join(", or ")
        ));
    }
    sentences.extend(members(count(review, |it| it.needs_publish)).map(|it| format!("`publish` is needed for {it}.")));
    sentences.extend(text::summary(&review.new_findings()).map(|findings| format!("The change brings {findings}.")));
    sentences.join(" ")
}
