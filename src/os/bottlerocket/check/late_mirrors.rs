//! Bootstrap steps that set the list of mirrors again, as Spegel's guide does. A list is always replaced whole.

use super::{AcceptedSettings, leaks};
use crate::base::{base64, pattern};
use crate::document::Node;
use crate::model::registry::WILDCARD;
use crate::model::settings::lists::{self, MIRRORS};
use crate::os::bottlerocket::containers;
use crate::plan::peers;
use crate::report::{Code, Finding, Findings};
use crate::source::Origin;

/// Looks into the scripts of bootstrap containers, which cannot be run here.
pub fn check(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let running = containers::running_bootstrap(accepted.settings);
    for node in running.filter_map(|container| container.node.get("user-data")) {
        let Some(script) = node.expose().and_then(base64::decode_text) else { continue };
        let script: String = script.split_inclusive('\n').filter(|line| !line.trim_start().starts_with('#')).collect();
        if !pattern(r"apiclient\s+(set|apply)").is_match(&script) {
            continue;
        }
        leaks::check_script(accepted.settings, &script, &node.origin, findings);
        if !pattern(r"container-registry\W+mirrors").is_match(&script) {
            continue;
        }
        if pattern(r"\b3002[01]\b").is_match(&script) {
            peers::check_spegel_release(&node.origin, accepted.target, findings);
        }
        // A script that reads the list first may add to it.
        if !pattern(r"apiclient\s+get\s+\S*container-registry").is_match(&script) {
            let has_wildcard = pattern(r#"["']\*\\?["']"#).is_match(&script);
            let is_kept = |name: &str| if name == WILDCARD { has_wildcard } else { script.contains(name) };
            // The script is only searched, so it may do something else.
            if let Some(finding) = report_lost(accepted.settings, is_kept, "this script", &node.origin, findings) {
                finding.stops_output(false);
            }
        }
    }
}

/// Compares the settings that a bootstrap command applies with those before it.
pub fn check_command(before: &Node, applied: &Node, findings: &mut Findings) {
    if let Some(list) = applied.at(MIRRORS) {
        let new = lists::Lists::of(applied);
        report_lost(before, |name| new.named_mirror(name).is_some(), "this command", &list.origin, findings);
    }
}

fn report_lost<'f>(
    before: &Node,
    is_kept: impl Fn(&str) -> bool,
    step: &str,
    origin: &Origin,
    findings: &'f mut Findings,
) -> Option<&'f mut Finding> {
    let mut lost = before.items_at(MIRRORS).iter().filter_map(lists::registry).filter(|(name, _)| !is_kept(name));
    let (_, first) = lost.next()?;
    let others = match lost.count() {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    let message = format!("{step} replaces the whole list of mirrors, so pods lose that for {}{others}", first.shown());
    Some(findings.add(Code::MirrorsReplaced, origin, message).also(&first.origin, "this mirror is lost").hint(
        "repeat every mirror in the new list, or keep them all in the user data; Spegel is at `http://127.0.0.1:30020`",
    ))
}
