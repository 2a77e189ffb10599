//! Writes a review for programs.

use serde_json::{Value, json};

use crate::base::{Keyword, printable};
use crate::commands::diff::pulls::{PullChange, PullPlace};
use crate::commands::diff::values::{Change, Effect};
use crate::commands::diff::{Review, Reviewed};
use crate::report::machine;

pub fn json(review: &Review) -> String {
    let member = |Reviewed { name, file, line, old_file, difference: it, new_findings, .. }: &Reviewed| {
        json!({
            "name": name,
            "file": file,
            "line": line,
            "old_file": old_file,
            "verdict": it.verdict.word(),
            "replaces_nodes": it.replaces_nodes(),
            "rollout": it.rollout.word(),
            "needs_publish": it.needs_publish,
            "changes": it.changes.iter().map(change_as_json).collect::<Vec<_>>(),
            "target_changes": it.target_changes.iter().map(change_as_json).collect::<Vec<_>>(),
            "other_changes": it.other_changes,
            "kept_on_nodes": it.kept_on_nodes,
            "pulls": it.pulls.iter().map(pull_as_json).collect::<Vec<_>>(),
            "unseen": it.unseen,
            "new_findings": machine::findings(new_findings),
        })
    };
    printable::json(&json!({ "members": review.0.iter().map(member).collect::<Vec<_>>() }))
}

fn change_as_json(change: &Change) -> Value {
    let mut json = json!({ "key": change.key, "old": change.old, "new": change.new });
    if change.is_secret || change.is_stored {
        (json["secret"], json["stored"]) = (change.is_secret.into(), change.is_stored.into());
    }
    if change.effect == Effect::Uncertain {
        json["uncertain"] = true.into();
    }
    json
}

fn pull_as_json(pull: &PullChange) -> Value {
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
