//! The lines that say what has changed for one member.

use serde_json::Value;

use super::NAMED;
use crate::base::printable::printable;
use crate::base::{Keyword, base64, first_of};
use crate::commands::diff::context::Rollout;
use crate::commands::diff::difference::{Difference, Replacement, Verdict};
use crate::commands::diff::pulls::PullPlace;
use crate::commands::diff::values::{Change, Effect};
use crate::model::certificate;

/// A longer text is described instead of shown.
const LONGEST_TEXT: usize = 200;

pub fn headline(difference: &Difference) -> String {
    let replaced = match difference.rollout {
        Rollout::Automatic => "nodes are replaced automatically",
        Rollout::Manual => "nodes must be replaced, and nothing does so",
        Rollout::Unknown => "nodes must be replaced, and bootdata cannot tell whether anything does so",
    };
    let effect = match (difference.verdict, difference.replacement) {
        (Verdict::Added | Verdict::Removed, _) => String::new(),
        (Verdict::Equivalent, _) => format!("; the settings are the same, but the bytes differ, so {replaced}"),
        (Verdict::Same, _) => "; other keys of its resource have changed".to_owned(),
        _ if !difference.kept_on_nodes.is_empty() => {
            "; running nodes keep what is removed, so it takes new nodes".to_owned()
        }
        (_, Replacement::WithTheImage) => {
            "; the user data is the same, so nodes are replaced only once you change their image or delivery".to_owned()
        }
        (_, Replacement::Yes) => format!("; {replaced}"),
        (_, Replacement::Perhaps) => format!("; if the result differs, {replaced}"),
        (_, Replacement::No | Replacement::IfGivenToOldNodes) => "; no node is replaced".to_owned(),
    };
    let publish = if difference.needs_publish { "; `publish` is needed" } else { "" };
    format!("{}{effect}{publish}", difference.verdict.word())
}

pub fn details(difference: &Difference) -> Vec<String> {
    let mut lines = Vec::new();
    let mut changes = Vec::from_iter(difference.target_changes.iter().chain(&difference.changes));
    changes.sort_by_key(|change| change.effect == Effect::Uncertain);
    for Change { key, old, new, remark, effect, is_stored, .. } in changes {
        let place = match effect {
            _ if *is_stored => "  (fetched at boot)",
            Effect::Uncertain if difference.verdict != Verdict::Unknown => "  (its effect is not known)",
            _ => "",
        };
        if let Some(remark) = remark {
            lines.push(format!("! {key}: {remark}{place}"));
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
    if !difference.other_changes.is_empty() {
        lines.push(format!("  Changed, and not judged: {}", first_of(difference.other_changes.iter(), NAMED)));
    }
    lines.iter().map(|line| printable(line)).collect()
}

fn places_as_text(places: &[PullPlace]) -> String {
    let text = |place: &PullPlace| format!("{}{}", place.url, if place.is_proxied { " through the proxy" } else { "" });
    places.iter().map(text).collect::<Vec<_>>().join(", then ")
}

/// A long text may have a secret that nothing shows, so it gets no hash.
fn describe(value: &Value, other_side: Option<&Value>) -> String {
    let Some(text) = value.as_str().filter(|text| text.len() > LONGEST_TEXT) else { return value.to_string() };
    let (all, others) = (certificates(text), other_side.and_then(Value::as_str).map(certificates).unwrap_or_default());
    let own: Vec<&str> = all.iter().filter(|it| !others.contains(it)).map(String::as_str).collect();
    let (named, common) = (first_of(own.iter(), NAMED), all.len() - own.len());
    let content = match (own.len(), common) {
        (0, 0) => format!("{} bytes", text.len()),
        (0, 1) => "1 certificate that both sides have".to_owned(),
        (0, _) => format!("{common} certificates that both sides have"),
        (1, 0) => format!("the certificate {named}"),
        (1, _) => format!("the certificate {named}, and {common} that both sides have"),
        (_, 0) => format!("the certificates {named}"),
        _ => format!("the certificates {named}, and {common} that both sides have"),
    };
    format!("<{content}>")
}

/// Names each certificate of a bundle. A renewed CA often keeps its subject, so the name has a fingerprint.
fn certificates(text: &str) -> Vec<String> {
    let bundle = certificate::read_as_node(&base64::decode_text(text).unwrap_or_else(|| text.to_owned()));
    let name = |it: &certificate::Certificate| {
        format!("{} (until {}, fingerprint {})", it.subject, it.not_after.1, &it.fingerprint()[..8])
    };
    bundle.iter().flatten().map(name).collect()
}
