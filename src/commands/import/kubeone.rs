//! The registries and the proxy of a KubeOne manifest.

use std::collections::BTreeMap;

use super::proxy::{self, ProxyVariables};
use super::{SpecDraft, routes};
use crate::document::Node;
use crate::model::Os;
use crate::model::registry::{Login, Scheme, WILDCARD, api_host, folder_name};
use crate::os::containerd::pulls::{Containerd, Folder, HostEntry, Hosts, NEWEST};
use crate::os::pulls::{ApiRoot, Credential, Tls};

pub fn import(document: &Node, _: &[Node], draft: &mut SpecDraft) -> bool {
    let has_our_keys = ["containerRuntime", "registryConfiguration"].iter().any(|key| document.get(key).is_some());
    if document.expose_at("kind") != Some("KubeOneCluster") && !has_our_keys {
        return false;
    }
    draft.os = Some(Os::CloudInit);
    draft.report_unknown_keys(document.at("containerRuntime.containerd"), &["registries", "sandboxImage"]);
    let (mut folders, mut logins) = (BTreeMap::new(), BTreeMap::new());
    for (name, registry) in draft.entries(document.at("containerRuntime.containerd.registries")) {
        if !draft.accepts(name, &registry.origin.on_key()) {
            continue;
        }
        draft.report_invalid_urls(registry.get("mirrors"));
        draft.report_unknown_keys(registry.get("auth"), &["username", "password", "auth", "identity_token"]);
        draft.report_unknown_keys(Some(registry), &["mirrors", "override_path", "tlsConfig", "auth"]);
        draft.report_unknown_keys(registry.get("tlsConfig"), &["insecure_skip_verify"]);
        let entries = entries(registry);
        add_logins(name, registry, &entries, &mut logins, draft);
        folders.insert(folder_name(name), Folder::new(entries));
    }
    let pause_image = document.at("containerRuntime.containerd.sandboxImage").and_then(|node| {
        let report = |fault| {
            draft.report_not_imported(&node.origin, format!("this image name {fault}"), "correct it, and import again")
        };
        node.scalar()?.expose().filter(|name| !name.is_empty())?.parse().map_err(report).ok()
    });
    routes::add(&Containerd { logins, pause_image, ..Containerd::new(NEWEST, Hosts::Folders(folders)) }, draft);

    let bundles = ["caBundle", "certificateAuthority.bundle"].iter().filter_map(|path| document.at(path));
    for (bundle, pem) in bundles.filter_map(|it| Some((it, it.expose().filter(|pem| !pem.is_empty())?))) {
        if let Some(pem) = draft.certificates(pem.as_bytes(), &bundle.origin) {
            draft.set(&["trust", "kubeone"], pem);
        }
    }
    draft.report_unknown_keys(document.get("certificateAuthority"), &["bundle"]);
    overwrite_registry(document, draft);
    if let Some(table) = document.get("proxy") {
        proxy::add(&ProxyVariables::at(table, ["https", "http", "noProxy"]), draft);
    }
    true
}

/// The mirrors, and then the upstream.
fn entries(registry: &Node) -> Vec<HostEntry> {
    let is_unverified = registry.get("tlsConfig").and_then(|it| it.flag("insecure_skip_verify")) == Some(true);
    let mirror = |node: &Node| {
        let root = ApiRoot::parse(node.expose()?, |_| Scheme::Https);
        let root = if registry.flag("override_path") == Some(true) { root.cleaned() } else { root.with_v2() };
        Some(HostEntry::new(Some(root), Some(&node.origin)))
    };
    let mirrors = registry.items_at("mirrors").iter().filter_map(mirror);
    let all = mirrors.chain([HostEntry::new(None, Some(&registry.origin.on_key()))]);
    all.map(|entry| HostEntry { tls: Tls::new(Vec::new(), None, is_unverified), ..entry }).collect()
}

/// KubeOne gives one login to the upstream and to all its mirrors.
fn add_logins(
    name: &str,
    registry: &Node,
    entries: &[HostEntry],
    logins: &mut BTreeMap<String, Credential>,
    draft: &mut SpecDraft,
) {
    let Some(auth) = registry.get("auth").filter(|auth| auth.has_entries()) else { return };
    let origin = auth.origin.on_key();
    let Some(login) = Login::from_table(auth, "identity_token") else {
        let message = format!("the login for `{name}` is incomplete");
        return draft.report_not_imported(&origin, message, "add it to the spec by hand");
    };
    if name == WILDCARD {
        return draft.login(name, &login, &origin);
    }
    if entries.len() > 1 {
        let message = format!("the login for `{name}` goes to its mirrors and to the upstream, as it does today");
        draft.note(&origin, message, "remove it for the hosts that it is not meant for");
    }
    for host in entries.iter().map(|entry| entry.root.as_ref().map_or(api_host(name), |root| &root.host)) {
        match logins.get(host) {
            Some(first) if first.login.differs_from(&login) => {
                let message = format!("this is a second login for `{host}`, which can have one");
                draft.report_not_imported(&origin, message, "check the first, which is kept");
            }
            _ => {
                let credential = Credential { name: host.to_owned(), login: login.clone(), origin: origin.clone() };
                logins.insert(host.to_owned(), credential);
            }
        }
    }
}

fn overwrite_registry(document: &Node, draft: &mut SpecDraft) {
    let Some(configuration) = document.get("registryConfiguration") else { return };
    draft.report_unknown_keys(Some(configuration), &["overwriteRegistry", "insecureRegistry"]);
    let Some((node, target)) =
        configuration.get("overwriteRegistry").and_then(|it| Some((it, it.expose().filter(|it| !it.is_empty())?)))
    else {
        return;
    };
    let root = ApiRoot::parse(target, |_| Scheme::Https);
    let scheme = if configuration.flag("insecureRegistry") == Some(true) { "http://" } else { "" };
    let message = "`overwriteRegistry` is not a mirror: it renames images, and flattens `coredns/coredns` to `coredns`";
    let hint = format!(
        "remove it from the manifest, and write `\"*\" = {{ endpoints = [\"{scheme}{}{}\"], fallback = false }}` under \
             `[mirrors]`, which keeps every path; if you keep it, set `features.coreDNS.imageRepository` to `{}{}/coredns`",
        root.host, root.path, root.host, root.path
    );
    draft.report_not_imported(&node.origin.on_key(), message, hint);
}
