//! Host containers, bootstrap containers, static pods and bootstrap commands that cannot run, or never do.

use super::AcceptedSettings;
use crate::document::Node;
use crate::model::{Version, v};
use crate::os::bottlerocket::containers::{self, Container};
use crate::report::{Code, Findings};

const DEFAULT_BOOTSTRAP_IMAGE: Version = v(1, 33, 0);

pub fn check(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    for container in containers::all(accepted.settings) {
        check_source(&container, accepted.target.release(), findings);
        let switch = if container.is_bootstrap { "mode" } else { "enabled" };
        // The built-in ones have defaults, and users turn `admin` on when they need it.
        if !container.is_built_in() {
            check_switch(container.name, container.node, switch, findings);
        }
    }
    for (name, pod) in accepted.settings.entries_at("kubernetes.static-pods") {
        check_switch(name, pod, "enabled", findings);
        if pod.flag("enabled") == Some(true) && pod.get("manifest").is_none() {
            let message = format!("the static pod `{name}` has no `manifest`");
            findings.add(Code::InactiveSetting, &pod.origin.child("manifest"), message).stops_output(true);
        }
    }
    for (name, command) in
        accepted.settings.entries_at("bootstrap-commands").filter(|(_, command)| command.table().is_some())
    {
        check_switch(name, command, "mode", findings);
    }
}

fn check_switch(name: &str, node: &Node, switch: &str, findings: &mut Findings) {
    if node.get(switch).is_none()
        && ["source", "user-data", "commands", "manifest"].iter().any(|key| node.get(key).is_some())
    {
        let hint = if switch == "mode" {
            "set `mode` to `once` or `always`, or to `off` if that is meant"
        } else {
            "set `enabled`"
        };
        let message = format!("`{name}` never runs, because it has no `{switch}`");
        findings.add(Code::InactiveSetting, &node.origin.child(switch), message).hint(hint).stops_output(true);
    }
}

fn check_source(container: &Container<'_>, release: Version, findings: &mut Findings) {
    let has_default = container.is_built_in() || (container.is_bootstrap && release >= DEFAULT_BOOTSTRAP_IMAGE);
    match container.node.get("source") {
        Some(_) => {}
        None if has_default => {}
        None => {
            let hint = match container.is_bootstrap {
                true => {
                    format!("set `source`; a default image came only in {DEFAULT_BOOTSTRAP_IMAGE}")
                }
                false => "set `source`; only `admin` and `control` have a default image".to_owned(),
            };
            let message = format!("`{}` has no `source`, so setting it up fails", container.name);
            let code = if container.is_on() == Some(true) { Code::IncompleteEntry } else { Code::PartialEntry };
            findings.add(code, &container.node.origin.child("source"), message).stops_output(false).hint(hint);
        }
    }
}
