//! `registries.yaml` of k3s and RKE2, and the `registries` of a Rancher cluster.

use super::proxy::{self, ProxyVariables};
use super::{SpecDraft, routes};
use crate::base::base64;
use crate::document::Node;
use crate::model::Os;
use crate::model::registry::{Login, WILDCARD};
use crate::os::pulls::files::{Files, OnDisk};
use crate::os::rancher::{self, NO_FALLBACK};

const RENAMING: &str = "system-default-registry";
const TLS_KEYS: [&str; 4] = ["ca_file", "cert_file", "key_file", "insecure_skip_verify"];
const HOST_KEYS: [&str; 6] =
    ["auth", "tls", "authConfigSecretName", "tlsSecretName", "caBundle", "insecure_skip_verify"];

pub fn import(document: &Node, _: &[Node], draft: &mut SpecDraft) -> bool {
    let inner =
        ["spec.rkeConfig.registries", "rkeConfig.registries", "registries"].iter().find_map(|path| document.at(path));
    let mut registries = inner.unwrap_or(document).clone();
    if registries.get("mirrors").or(registries.get("configs")).is_none() {
        return false;
    }
    let names_k3s = document.at("spec.kubernetesVersion").and_then(Node::expose).is_some_and(|it| it.contains("k3s"));
    let is_rke2 = (inner.is_some() && !names_k3s) || draft.origin.file_name().contains("rke2");
    draft.os = Some(if is_rke2 { Os::Rke2 } else { Os::K3s });
    for table in ["mirrors", "configs"] {
        if let Some(names) = registries.get_mut(table).and_then(Node::table_mut) {
            names.retain(|name, entry| draft.accepts(name, &entry.origin.on_key()));
        }
    }
    report_unread(&registries, draft);
    let is_for_nodes =
        inner.is_none() && registries.entries_at("configs").all(|(_, it)| it.get("insecure_skip_verify").is_none());
    if is_for_nodes {
        for (origin, meant) in rancher::pulls::misspelt_keys(&registries) {
            let message = format!("the nodes ignore this key today, since it is not spelt `{meant}`");
            draft.note(&origin, message, "it is imported as it was meant");
        }
    }
    let mut files = WithBundles::default();
    for (host, config) in registries.get_mut("configs").and_then(Node::table_mut).into_iter().flatten() {
        from_rancher(host, config, &mut files, draft);
    }
    let flags = flags(document.at("spec.rkeConfig").or(document.get("rkeConfig")), draft);
    if flags.iter().all(|it| it.flag(NO_FALLBACK).is_none()) && registries.get("mirrors").is_some() {
        let origin = draft.origin.clone();
        let hint = "if the nodes have `disable-default-registry-endpoint`, set `fallback = false` under `[target]`";
        draft.note(&origin, "pulls may fall back to the upstreams, since this file does not say otherwise", hint);
    }
    routes::add(&rancher::pulls::read(&registries, &flags, &files, None), draft);
    let of_agent = document.items_at("spec.agentEnvVars").iter();
    let of_agent = of_agent.filter_map(|variable| Some((variable.expose_at("name")?, variable.get("value")?.clone())));
    let environment = Node::new_table(of_agent, &document.origin);
    proxy::add(&ProxyVariables::at(&environment, ["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"]), draft);
    true
}

/// The settings that every machine of a Rancher cluster has.
fn flags(rke_config: Option<&Node>, draft: &mut SpecDraft) -> Vec<Node> {
    let mut flags: Vec<Node> = rke_config.and_then(|it| it.get("machineGlobalConfig")).into_iter().cloned().collect();
    for entry in rke_config.map_or(&[][..], |it| it.items_at("machineSelectorConfig")) {
        let Some(config) = entry.get("config") else { continue };
        let is_selective = entry.entries_at("machineLabelSelector").any(|(_, it)| !it.texts().is_empty());
        if !is_selective {
            flags.push(config.clone());
            continue;
        }
        for node in [NO_FALLBACK, "pause-image", RENAMING].iter().filter_map(|key| config.get(key)) {
            let hint = "set it in a spec for those machines, which extends this one";
            draft.report_not_imported(&node.origin.on_key(), "this setting is only for some machines", hint);
        }
    }
    for node in flags.iter().filter(|it| it.filled(RENAMING).is_some()).filter_map(|it| it.get(RENAMING)) {
        let hint = "keep it in the cluster's configuration, or mirror `docker.io` in the spec";
        let message = format!("`{RENAMING}` renames images, and is not a mirror");
        draft.report_not_imported(&node.origin.on_key(), message, hint);
    }
    flags
}

fn report_unread(registries: &Node, draft: &mut SpecDraft) {
    draft.report_unknown_keys(Some(registries), &["mirrors", "configs"]);
    for (name, mirror) in draft.entries(registries.get("mirrors")) {
        draft.report_unknown_keys(Some(mirror), &["endpoint", "rewrite"]);
        draft.report_invalid_urls(mirror.get("endpoint"));
        draft.entries(mirror.get("rewrite"));
        if !mirror.items_at("endpoint").iter().any(|endpoint| endpoint.text().is_some()) {
            let hint = "if it is listed for the embedded registry mirror, note that a spec has no such entry";
            let message = format!("the mirror for `{name}` has no endpoint");
            draft.report_not_imported(&mirror.origin.on_key(), message, hint);
        }
    }
    for (host, config) in draft.entries(registries.get("configs")) {
        draft.report_unknown_keys(Some(config), &HOST_KEYS);
        draft.report_unknown_keys(config.get("tls"), &TLS_KEYS);
        draft.report_unknown_keys(config.get("auth"), &["username", "password", "auth", "identity_token"]);
        if let Some(auth) =
            config.get("auth").filter(|auth| auth.has_entries() && Login::from_table(auth, "identity_token").is_none())
        {
            let message = format!("the login for `{host}` is incomplete");
            draft.report_not_imported(&auth.origin.on_key(), message, "add it to the spec by hand");
        }
        if let Some(tls) = config.get("tls")
            && host == WILDCARD
            && registries.at("mirrors.*").is_some()
        {
            let message = "beside a `*` mirror, TLS settings for `*` have no effect";
            draft.report_not_imported(&tls.origin.on_key(), message, "set them for the mirror's host");
        }
    }
}

/// This machine's files, and Rancher's inline CAs under names of their own.
#[derive(Default)]
struct WithBundles(std::collections::HashMap<String, Node>);

impl Files for WithBundles {
    fn read(&self, path: &str) -> Option<Node> {
        self.0.get(path).cloned().or_else(|| OnDisk::default().read(path))
    }

    fn list(&self, _: &str) -> Vec<String> {
        Vec::new()
    }
}

/// Rewrites a host's entry as Rancher writes it for the node.
fn from_rancher(host: &str, config: &mut Node, files: &mut WithBundles, draft: &mut SpecDraft) {
    let origin = config.origin.on_key();
    let mut tls = Vec::new();
    match config.take("insecure_skip_verify") {
        // Rancher's own key is in camel case.
        Some(switch) if switch.origin.on_key().expose_spelling().contains('_') => {
            let hint = "if the certificate is not to be verified, set `skip-verify = true` for this host";
            let message = "`insecure_skip_verify` has no effect outside `tls`";
            draft.report_not_imported(&switch.origin.on_key(), message, hint);
        }
        switch => tls.extend(switch.map(|switch| ("insecure_skip_verify", switch))),
    }
    if let Some((bundle, text)) =
        config.get("caBundle").and_then(|bundle| Some((bundle, bundle.expose().filter(|it| !it.is_empty())?)))
    {
        let name = format!("caBundle of {host}");
        let pem =
            base64::decode_wrapped(text).map_or(text.to_owned(), |bytes| String::from_utf8_lossy(&bytes).into_owned());
        files.0.insert(name.clone(), Node::new_text(pem, &bundle.origin));
        tls.push(("ca_file", Node::new_text(name, &bundle.origin)));
    }
    if let Some(name) = config.filled("authConfigSecretName")
        && host != WILDCARD
    {
        let name = name.redacted();
        for key in ["username", "password"] {
            let reference =
                draft.variable(&format!("{name}_{key}"), None, &format!("the `{key}` of the Secret `{name}`"), &origin);
            draft.set_for_host(host, key, reference);
        }
        // As on the node, the login gives this host a folder of its own.
        config.open("auth", &origin);
    }
    if let Some(name) = config.filled("tlsSecretName") {
        let source = format!("k8s://NAMESPACE/{}", name.redacted());
        let hint = format!("set `client-cert = \"{source}#tls.crt\"` and `client-key = \"{source}#tls.key\"`");
        draft.report_not_imported(&origin, format!("the client certificate for `{host}` is in a Secret"), hint);
    }
    if let Some(table) = (!tls.is_empty()).then(|| config.open("tls", &origin)).flatten() {
        tls.into_iter().for_each(|(key, node)| table.set(key, node));
    }
}
