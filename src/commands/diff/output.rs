//! Writes differences for people, for a pull request and for programs. Members with the same difference are shown together.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Value, json};
use strum::VariantArray;

use super::pulls::{self, PullPlace};
use super::values::Change;
use super::{Difference, Verdict};
use crate::base::digest::sha256;
use crate::base::printable::{self, printable};
use crate::base::{Keyword, base64, counted, first_of};
use crate::model::certificate;

/// A longer text is described instead of shown.
const LONGEST_TEXT: usize = 200;
/// How many members, keys or certificates are named in one place.
const NAMED: usize = 12;

type Members = [(Arc<str>, Difference)];

pub fn json(members: &Members) -> String {
    let change = |it: &Change| json!({ "key": it.key, "old": it.old, "new": it.new, "secret": it.is_secret, "stored": it.is_stored });
    let changes = |all: &[Change]| -> Vec<Value> {
        let short = |it: &Change| json!({ "key": it.key, "old": it.old, "new": it.new });
        all.iter().map(|it| if it.is_secret || it.is_stored { change(it) } else { short(it) }).collect()
    };
    let member = |(name, it): &(Arc<str>, Difference)| {
        let pulls = it.pulls.iter().map(pull_as_json);
        json!({
            "name": **name,
            "verdict": it.verdict.word(),
            "replaces_nodes": it.replaces_nodes,
            "needs_publish": it.needs_publish,
            "changes": changes(&it.changes),
            "target_changes": changes(&it.target_changes),
            "pulls": pulls.collect::<Vec<_>>(),
            "unseen": it.unseen,
        })
    };
    printable::json(&json!({ "members": members.iter().map(member).collect::<Vec<_>>() }))
}

pub fn text(members: &Members) -> String {
    let block = |(difference, names): (&Difference, Vec<&str>)| {
        format!("{}: {}\n{}\n", listed(&names), headline(difference), indented(&details(difference)))
    };
    let remarks: String =
        remarks(members).into_iter().map(|(remark, keys)| format!("{remark}\n{}", indented(&keys))).collect();
    groups(members).map(block).collect::<String>() + &remarks + &summary(members) + "\n"
}

/// All that comes from the files is inside code fences, where it can form no link, mention or markup.
pub fn markdown(members: &Members) -> String {
    let block = |(difference, names): (&Difference, Vec<&str>)| {
        let lines: Vec<String> = [format!("@@ {} @@", listed(&names))].into_iter().chain(details(difference)).collect();
        format!("\n**{}: {}**\n\n{}", count(names.len()), headline(difference), fenced("diff", &lines))
    };
    let remarks: String =
        remarks(members).into_iter().map(|(remark, keys)| format!("\n{remark}\n{}", fenced("text", &keys))).collect();
    format!("### User data\n\n{}\n{}{remarks}", summary(members), groups(members).map(block).collect::<String>())
}

fn indented(lines: &[String]) -> String {
    lines.iter().map(|line| format!("  {line}\n")).collect()
}

fn fenced(language: &str, lines: &[String]) -> String {
    let longest_run = lines.iter().flat_map(|line| line.split(|c| c != '`')).map(str::len).max();
    let fence = "`".repeat(longest_run.unwrap_or(0).max(2) + 1);
    if lines.is_empty() { String::new() } else { format!("{fence}{language}\n{}\n{fence}\n", lines.join("\n")) }
}

fn groups(members: &Members) -> impl Iterator<Item = (&Difference, Vec<&str>)> {
    let mut groups: IndexMap<&Difference, Vec<&str>> = IndexMap::new();
    for (name, difference) in members.iter().filter(|(_, it)| it.verdict != Verdict::Same) {
        groups.entry(difference).or_default().push(name);
    }
    groups.into_iter()
}

fn count(members: usize) -> String {
    counted(members, "member")
}

fn listed(names: &[&str]) -> String {
    printable(&first_of(names.iter(), NAMED))
}

fn headline(difference: &Difference) -> String {
    let effect = match (difference.verdict, difference.replaces_nodes) {
        (Verdict::Added | Verdict::Removed, _) => "",
        (Verdict::Equivalent, _) => "; the settings are the same, but the bytes differ, so nodes are replaced",
        (_, true) if !difference.kept_on_nodes.is_empty() => {
            "; running nodes keep what is removed, so it takes new nodes"
        }
        (_, true) if difference.keeps_user_data => {
            "; the user data is the same, so nodes are replaced only once you change their image or delivery"
        }
        (_, true) => "; nodes are replaced",
        (_, false) => "; no node is replaced",
    };
    format!(
        "{}{effect}{}",
        difference.verdict.word(),
        if difference.needs_publish { "; `publish` is needed" } else { "" }
    )
}

fn pull_as_json(pull: &pulls::PullChange) -> Value {
    let urls = |places: &[PullPlace], is_wanted: fn(&&PullPlace) -> bool| -> Vec<String> {
        places.iter().filter(is_wanted).map(|place| place.url.clone()).collect()
    };
    let mut json = json!({ "registry": pull.registry, "puller": pull.puller, "old": urls(&pull.old, |_| true), "new": urls(&pull.new, |_| true) });
    if pull.old.iter().chain(&pull.new).any(|place| place.is_proxied) {
        json["proxied"] =
            json!({ "old": urls(&pull.old, |it| it.is_proxied), "new": urls(&pull.new, |it| it.is_proxied) });
    }
    json
}

fn places_as_text(places: &[PullPlace]) -> String {
    let text = |place: &PullPlace| format!("{}{}", place.url, if place.is_proxied { " through the proxy" } else { "" });
    places.iter().map(text).collect::<Vec<_>>().join(", then ")
}

fn details(difference: &Difference) -> Vec<String> {
    let mut lines = Vec::new();
    for Change { key, old, new, is_secret, is_stored } in difference.target_changes.iter().chain(&difference.changes) {
        let place = if *is_stored { "  (fetched at boot)" } else { "" };
        if *is_secret && old == new {
            lines.push(format!("! {key}: the secret is changed{place}"));
            continue;
        }
        for (sign, value, other) in [('-', old, new), ('+', new, old)] {
            lines.extend(value.as_ref().map(|it| format!("{sign} {key} = {}{place}", describe(it, other.as_ref()))));
        }
    }
    lines.extend(
        difference.kept_on_nodes.iter().map(|key| format!("! {key}: running nodes keep this, even after a reboot")),
    );
    for pull in &difference.pulls {
        lines.push(format!("  Pulls of {} by {} go elsewhere:", pull.registry, pull.puller));
        lines.extend(
            [('-', &pull.old), ('+', &pull.new)].map(|(sign, places)| format!("{sign}   {}", places_as_text(places))),
        );
    }
    lines.iter().map(|line| printable(line)).collect()
}

/// Only public values get here at any length, so their hash may be shown.
fn describe(value: &Value, other_side: Option<&Value>) -> String {
    let Some(text) = value.as_str().filter(|text| text.len() > LONGEST_TEXT) else { return value.to_string() };
    let (all, others) = (certificates(text), other_side.and_then(Value::as_str).map(certificates).unwrap_or_default());
    let own: Vec<&str> = all.iter().filter(|it| !others.contains(it)).map(String::as_str).collect();
    let (named, common) = (listed(&own), all.len() - own.len());
    let content = match (own.len(), common) {
        (0, 0) => format!("{} bytes", text.len()),
        (0, 1) => "1 certificate that both sides have".to_owned(),
        (0, _) => format!("{common} certificates that both sides have"),
        (1, 0) => format!("the certificate {named}"),
        (1, _) => format!("the certificate {named}, and {common} that both sides have"),
        (_, 0) => format!("the certificates {named}"),
        _ => format!("the certificates {named}, and {common} that both sides have"),
    };
    format!("<{content}; SHA-256 {}>", &sha256(text)[..12])
}

/// Names each certificate of a bundle. A renewed CA often keeps its subject, so the name has a fingerprint.
fn certificates(text: &str) -> Vec<String> {
    let bundle = certificate::read_as_node(&base64::decode_text(text).unwrap_or_else(|| text.to_owned()));
    let name = |it: &certificate::Certificate| {
        format!("{} (until {}, fingerprint {})", it.subject, it.not_after.1, &it.fingerprint()[..8])
    };
    bundle.iter().flatten().map(name).collect()
}

/// What could not be seen, each with the keys that it is about.
fn remarks(members: &Members) -> Vec<(String, Vec<String>)> {
    let with_unseen = members.iter().filter(|(_, it)| !it.unseen.is_empty());
    let keys: indexmap::IndexSet<String> =
        with_unseen.clone().flat_map(|(_, it)| &it.unseen).map(|key| printable(key)).collect();
    let mut remarks = Vec::new();
    if !keys.is_empty() {
        let remark = format!(
            "These values in the user data of {} were not read, so a rotation or another change of them cannot be seen here. \
             It would replace nodes.",
            count(with_unseen.count())
        );
        remarks.push((remark, keys.into_iter().take(NAMED).collect()));
    }
    if members.iter().any(|(_, it)| it.has_unseen_stored) {
        let remark = "Secrets that are fetched at boot were not read. `publish --check` shows whether one was rotated.";
        remarks.push((remark.to_owned(), Vec::new()));
    }
    remarks
}

fn summary(members: &Members) -> String {
    let number = |is_counted: &dyn Fn(&Difference) -> bool| members.iter().filter(|(_, it)| is_counted(it)).count();
    let verdicts = Verdict::VARIANTS.iter().map(|verdict| (number(&|it| it.verdict == *verdict), verdict.word()));
    let verdicts: Vec<String> =
        verdicts.filter(|(number, _)| *number > 0).map(|(number, word)| format!("{number} {word}")).collect();
    let replaced = match number(&|it| it.replaces_nodes) {
        0 if number(&|it| !it.unseen.is_empty()) > 0 => {
            "No node is replaced, unless a value that was not read has changed.".to_owned()
        }
        0 => "No node is replaced.".to_owned(),
        members if number(&|it| !it.kept_on_nodes.is_empty()) > 0 => {
            format!("The nodes of {} must be replaced.", count(members))
        }
        members => format!("The nodes of {} are replaced.", count(members)),
    };
    let published = match number(&|it| it.needs_publish) {
        0 => String::new(),
        members => format!(" `publish` is needed for {}.", count(members)),
    };
    format!("{}: {}. {replaced}{published}", count(members.len()), verdicts.join(", "))
}
