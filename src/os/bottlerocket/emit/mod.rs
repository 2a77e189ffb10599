//! Writes a plan into Bottlerocket's settings, beside what the user wrote there by hand.

mod blocks;
mod credentials;
mod host_login;
mod mirrors;
mod node_role;
mod pki;
mod proxy;

use super::boot;
use crate::document::Node;
use crate::model::Target;
use crate::model::settings::lists::{self, GROUP, registry};
use crate::os::boot::BootStore;
use crate::plan::Plan;
use crate::report::{Code, Findings};
use crate::resolve::Registries;
use crate::source::Origin;

pub fn emit(plan: &Plan<'_>, mut settings: Node, boot_store: Option<&BootStore>, findings: &mut Findings) -> Node {
    add_registries(&mut settings, plan.registries, plan.target, findings);
    proxy::write(&mut settings, plan, findings);
    blocks::write(&mut settings, plan, boot_store.is_some(), findings);
    if let Some(store) = boot_store {
        boot::add_command(&mut settings, store, findings);
    }
    settings
}

fn add_registries(settings: &mut Node, registries: &Registries, target: &Target, findings: &mut Findings) {
    refuse_unsupported(registries, findings);
    pki::write(settings, registries, findings);
    if let Some(image) = &registries.pause_image {
        settings.combine(image.clone().under(&["kubernetes", "pod-infra-container-image"]), findings);
    }

    let is_ecs = lists::is_ecs(settings, target);
    let mut mirrors = mirrors::gather(take_list(settings, "mirrors"), registries, is_ecs, findings);
    let mut credentials =
        credentials::gather(take_list(settings, "credentials"), registries, &mirrors, settings, is_ecs, findings);
    mirrors::keep_logins_from_wildcard(&mut mirrors, &credentials, settings, is_ecs, findings);
    host_login::add_copies(&mut credentials, &mirrors, settings, registries, target, findings);
    node_role::write(settings, &mirrors, registries, target, is_ecs, findings);
    if target.may_use_hosts_toml() {
        mirrors::keep_wildcard_in_force(&mut mirrors, &credentials, findings);
    }
    for list in [&mut mirrors, &mut credentials] {
        list.sort_by(|first, second| first.expose_at("registry").cmp(&second.expose_at("registry")));
    }
    if is_ecs {
        credentials::adapt_to_ecs_agent(&mut credentials, &mirrors, target);
    }
    put_list(settings, "mirrors", mirrors, findings);
    put_list(settings, "credentials", credentials, findings);
}

fn refuse_unsupported(registries: &Registries, findings: &mut Findings) {
    let mut refuse = |origin: &Origin, what: &str, instead: &str| {
        findings.add(Code::Inexpressible, origin, format!("Bottlerocket cannot {what}")).hint(instead);
    };
    for host in &registries.hosts {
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
    let list = settings.get_mut(GROUP).and_then(|group| group.get_mut(key)?.list_mut());
    list.map(std::mem::take).unwrap_or_default()
}

fn put_list(settings: &mut Node, key: &str, entries: Vec<Node>, findings: &mut Findings) {
    let Some(origin) = entries.first().map(|first| first.origin.clone()) else { return };
    let group = settings.open(GROUP, &origin).and_then(Node::table_mut);
    match group.and_then(|group| group.entry(key.to_owned()).or_insert(Node::new_list([], &origin)).list_mut()) {
        Some(list) => *list = entries,
        None => report_malformed(&origin, &format!("{GROUP}.{key}"), findings),
    }
}

/// Adds to a list in `settings.network`. The user's own entries stay first.
fn append_to_network(settings: &mut Node, key: &str, mut entries: Vec<Node>, findings: &mut Findings) {
    let Some(origin) = entries.first().map(|first| first.origin.clone()) else { return };
    let network = settings.open("network", &origin).and_then(Node::table_mut);
    match network.and_then(|it| it.entry(key.to_owned()).or_insert(Node::new_list([], &origin)).list_mut()) {
        Some(list) => list.append(&mut entries),
        None => report_malformed(&origin, &format!("network.{key}"), findings),
    }
}

fn report_malformed(origin: &Origin, key: &str, findings: &mut Findings) {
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
