//! Writes a plan into Bottlerocket's settings, beside what the user wrote there by hand.

mod credentials;
mod host_login;
mod mirrors;
mod pki;

use crate::document::{Node, Value};
use crate::model::settings::lists::{self, GROUP, registry};
use crate::model::target::Target;
use crate::plan::Plan;
use crate::report::origin::Origin;
use crate::report::{Code, Findings};

pub fn emit(settings: &mut Node, plan: &Plan, target: &Target, findings: &mut Findings) {
    refuse_the_inexpressible(plan, findings);
    pki::write(settings, plan, findings);
    if let Some(image) = &plan.pause_image {
        settings.combine(image.clone().under(&["kubernetes", "pod-infra-container-image"]), findings);
    }

    let is_ecs = lists::is_ecs(settings, target);
    let mut mirrors = mirrors::gather(take_list(settings, "mirrors"), plan, is_ecs, findings);
    let mut credentials =
        credentials::gather(take_list(settings, "credentials"), plan, &mirrors, settings, is_ecs, findings);
    host_login::add_copies(&mut credentials, &mirrors, settings, plan, target, findings);
    if target.may_use_hosts_toml() {
        mirrors::keep_wildcard_in_force(&mut mirrors, &credentials, findings);
    }
    for list in [&mut mirrors, &mut credentials] {
        list.sort_by(|first, second| {
            registry(first).map(|(name, _)| name).cmp(&registry(second).map(|(name, _)| name))
        });
    }
    if is_ecs {
        credentials::suit_the_ecs_agent(&mut credentials);
    }
    put_list(settings, "mirrors", mirrors, findings);
    put_list(settings, "credentials", credentials, findings);
}

fn refuse_the_inexpressible(plan: &Plan, findings: &mut Findings) {
    let mut refuse = |origin: &Origin, what: &str, instead: &str| {
        findings.add(Code::Inexpressible, origin, format!("Bottlerocket cannot {what}")).hint(instead);
    };
    let barred = plan.mirrors.iter().flat_map(|mirror| &mirror.fallback).filter(|(falls_back, _)| !falls_back);
    for origin in barred.map(|(_, origin)| origin).chain(&plan.no_fallback) {
        refuse(
            origin,
            "express `fallback = false`: it always tries the upstream after the mirrors",
            "take this out, and block the upstream in your network",
        );
    }
    for host in &plan.hosts {
        if let Some(origin) = &host.skip_verify {
            refuse(
                origin,
                "express `skip-verify`: it always checks a registry's certificate",
                "give the registry's CA as `ca` instead",
            );
        }
        if let Some(client) = &host.client {
            refuse(
                &client.origin,
                "express `client-cert` or `client-key`: it presents no certificate to a registry",
                "use a `login` instead",
            );
        }
    }
}

/// Leaves an empty list, or whatever is there in place of a list.
fn take_list(settings: &mut Node, key: &str) -> Vec<Node> {
    match settings.get_mut(GROUP).and_then(|group| group.get_mut(key)) {
        Some(Node { value: Value::List(entries), .. }) => std::mem::take(entries),
        _ => Vec::new(),
    }
}

fn put_list(settings: &mut Node, key: &str, entries: Vec<Node>, findings: &mut Findings) {
    let Some(origin) = entries.first().map(|first| first.origin.clone()) else { return };
    let group = settings.open(GROUP, &origin).and_then(Node::table_mut);
    match group.map(|group| group.entry(key.to_owned()).or_insert_with(|| Node::new(Value::List(Vec::new()), &origin)))
    {
        Some(Node { value: Value::List(list), .. }) => *list = entries,
        _ => blocked(&origin, &format!("{GROUP}.{key}"), findings),
    }
}

fn blocked(origin: &Origin, key: &str, findings: &mut Findings) {
    findings.add(Code::InvalidSpec, origin, format!("this cannot be written while `settings.{key}` is malformed"));
}

/// Drops entries that only repeat an earlier one. Those that contradict it stay, for the checks.
fn drop_repeats(
    entries: &mut Vec<Node>,
    key: fn(&str) -> &str,
    differ: fn(&Node, &Node) -> bool,
    findings: &mut Findings,
) {
    let mut first_by_name = std::collections::HashMap::<String, Node>::new();
    entries.retain(|entry| {
        let Some((name, node)) = registry(entry) else { return true };
        match first_by_name.get(key(name)) {
            Some(first) if differ(first, entry) => true,
            Some(first) => {
                let message = format!("the entry for `{name}` is written once, though it is given twice");
                findings.add(Code::Repaired, &node.origin, message).also(&first.origin, "also given here");
                false
            }
            None => first_by_name.insert(key(name).to_owned(), entry.clone()).is_none(),
        }
    });
}
