//! Host containers, bootstrap containers, static pods and bootstrap commands that cannot run, or never do.

use super::AcceptedSettings;
use crate::document::Node;
use crate::model::registry::registry_of;
use crate::model::version::{Version, v};
use crate::os::bottlerocket::containers::{self, Container};
use crate::report::{Code, Findings, Severity};

const DEFAULT_BOOTSTRAP_IMAGE: Version = v(1, 33, 0);
const STORE_PREFIXES: [&str; 4] = ["secretsmanager://", "ssm://", "s3://", "arn:"];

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
            findings.add(Code::NoEffect, &pod.origin.child("manifest"), message);
        }
    }
    for (name, command) in
        accepted.settings.entries_at("bootstrap-commands").filter(|(_, command)| command.table().is_some())
    {
        check_switch(name, command, "mode", findings);
        if command.expose_at("mode") != Some("off") {
            let applied = command
                .items_at("commands")
                .iter()
                .map(Node::items)
                .filter(|words| words.iter().any(|word| word.expose() == Some("apply")));
            applied.flatten().for_each(|word| check_applied(word, accepted, findings));
        }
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
        findings
            .add(
                Code::NoEffect,
                &node.origin.child(switch),
                format!("`{name}` never runs, because it has no `{switch}`"),
            )
            .hint(hint);
    }
}

fn check_source(container: &Container<'_>, release: Version, findings: &mut Findings) {
    let has_default = container.is_built_in() || (container.is_bootstrap && release >= DEFAULT_BOOTSTRAP_IMAGE);
    match container.node.get("source") {
        None if has_default => {}
        None => {
            let hint = match container.is_bootstrap {
                true => {
                    format!("set `source`; a default image came only in {DEFAULT_BOOTSTRAP_IMAGE}")
                }
                false => "set `source`; only `admin` and `control` have a default image".to_owned(),
            };
            findings
                .add(
                    Code::IncompleteEntry,
                    &container.node.origin.child("source"),
                    format!("`{}` has no `source`, so setting it up fails", container.name),
                )
                .with_severity(if container.is_on() == Some(true) { Severity::Error } else { Severity::Warning })
                .hint(hint);
        }
        Some(source) => {
            let is_image_name = |image: &str| {
                registry_of(image).is_some() && !image.contains("://") && !image.contains(char::is_whitespace)
            };
            if container.is_on() != Some(false) && source.expose().is_some_and(|image| !is_image_name(image)) {
                findings
                    .add(
                        Code::BadUrl,
                        &source.origin,
                        format!("{} is not an image name with its registry", source.shown()),
                    )
                    .hint("write `REGISTRY/REPOSITORY:TAG`, with no scheme");
            }
        }
    }
}

fn check_applied(word: &Node, accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let Some(address) = word.expose() else { return };
    let is_in_store = STORE_PREFIXES.iter().any(|prefix| address.starts_with(prefix));
    let release = accepted.target.release();
    let (severity, message) = match is_in_store {
        _ if (is_in_store || address.starts_with("base64:")) && release < Version::APPLY_FROM_STORES => (
            Severity::Error,
            format!(
                "`apiclient apply` reads such an address only from {}, not in {release}",
                Version::APPLY_FROM_STORES
            ),
        ),
        true if accepted.target.variant.is_some()
            && !accepted.target.is_aws()
            && accepted.settings.get("aws").is_none() =>
        {
            (Severity::Warning, "this variant has no instance role with which to read from AWS".to_owned())
        }
        true if accepted.settings.at("network.https-proxy").is_some() => (
            Severity::Warning,
            "bootstrap commands do not use `https-proxy`, so the store needs direct network access or a VPC endpoint"
                .to_owned(),
        ),
        _ => return,
    };
    findings
        .add(Code::BootFetch, &word.origin, message)
        .with_severity(severity)
        .hint("if an essential command fails, the boot stops");
}
