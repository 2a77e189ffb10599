//! `registries.yaml` of k3s and RKE2, and the `registries` of a Rancher cluster.

use super::{Draft, routes};
use crate::base64;
use crate::document::Node;
use crate::registry::{Login, WILDCARD};
use crate::runtime::files::{Files, OnDisk};
use crate::runtime::rancher;
use crate::target::Os;

const TLS_KEYS: [&str; 4] = ["ca_file", "cert_file", "key_file", "insecure_skip_verify"];
const HOST_KEYS: [&str; 6] =
    ["auth", "tls", "authConfigSecretName", "tlsSecretName", "caBundle", "insecure_skip_verify"];

pub fn import(document: &Node, _: &[Node], draft: &mut Draft) -> bool {
    let inner =
        ["spec.rkeConfig.registries", "rkeConfig.registries", "registries"].iter().find_map(|path| document.at(path));
    let mut registries = inner.unwrap_or(document).clone();
    if registries.get("mirrors").or(registries.get("configs")).is_none() {
        return false;
    }
    let names_k3s = document.at("spec.kubernetesVersion").and_then(Node::expose).is_some_and(|it| it.contains("k3s"));
    let is_rke2 = (inner.is_some() && !names_k3s) || draft.origin.file_name().contains("rke2");
    draft.os = Some(if is_rke2 { Os::Rke2 } else { Os::K3s });
    report_unread(&registries, draft);
    let mut files = WithBundles::default();
    for (host, config) in registries.get_mut("configs").and_then(Node::table_mut).into_iter().flatten() {
        from_rancher(host, config, &mut files, draft);
    }
    let flags: Vec<Node> = document.at("spec.rkeConfig.machineGlobalConfig").into_iter().cloned().collect();
    if inner.is_none() && registries.get("mirrors").is_some() {
        let origin = draft.origin.clone();
        let hint = "if the nodes have `disable-default-registry-endpoint`, set `fallback = false` under `[target]`";
        draft.note(&origin, "pulls may fall back to the upstreams, since this file does not say otherwise", hint);
    }
    routes::add(&rancher::read(&registries, &flags, &files, None), draft);
    true
}

fn report_unread(registries: &Node, draft: &mut Draft) {
    draft.leave_others(Some(registries), &["mirrors", "configs"]);
    for table in ["mirrors", "configs"].iter().filter_map(|key| registries.get(key)).filter(|it| it.table().is_none()) {
        draft.leave_others(Some(table), &[]);
    }
    for (name, mirror) in registries.entries_at("mirrors") {
        draft.leave_others(Some(mirror), &["endpoint", "rewrite"]);
        for odd in mirror.items_at("endpoint").iter().filter(|it| it.table().is_some() || it.list().is_some()) {
            draft.leave(&odd.origin, "this endpoint is not a URL", "correct it, and import again");
        }
        if !mirror.items_at("endpoint").iter().any(|endpoint| endpoint.text().is_some()) {
            let hint = "if it is listed for the embedded registry mirror, note that a spec has no such entry";
            draft.leave(&mirror.origin.on_key(), format!("the mirror for `{name}` has no endpoint"), hint);
        }
    }
    for (host, config) in registries.entries_at("configs") {
        draft.leave_others(Some(config), &HOST_KEYS);
        draft.leave_others(config.get("tls"), &TLS_KEYS);
        draft.leave_others(config.get("auth"), &["username", "password", "auth", "identity_token"]);
        if let Some(auth) =
            config.get("auth").filter(|auth| auth.has_entries() && Login::from_table(auth, "identity_token").is_none())
        {
            draft.leave(
                &auth.origin.on_key(),
                format!("the login for `{host}` is incomplete"),
                "add it to the spec by hand",
            );
        }
        if let Some(tls) = config.get("tls").filter(|_| host == WILDCARD && registries.at("mirrors.*").is_some()) {
            draft.leave(
                &tls.origin.on_key(),
                "beside a `*` mirror, TLS settings for `*` have no effect",
                "set them for the mirror's host",
            );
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
fn from_rancher(host: &str, config: &mut Node, files: &mut WithBundles, draft: &mut Draft) {
    let origin = config.origin.on_key();
    let mut tls = Vec::new();
    tls.extend(config.take("insecure_skip_verify").map(|switch| ("insecure_skip_verify", switch)));
    if let Some((bundle, text)) =
        config.get("caBundle").and_then(|bundle| Some((bundle, bundle.expose().filter(|it| !it.is_empty())?)))
    {
        let name = format!("caBundle of {host}");
        let pem =
            base64::decode_wrapped(text).map_or(text.to_owned(), |bytes| String::from_utf8_lossy(&bytes).into_owned());
        files.0.insert(name.clone(), Node::new_text(pem, &bundle.origin));
        tls.push(("ca_file", Node::new_text(name, &bundle.origin)));
    }
    if let Some(name) =
        config.filled("authConfigSecretName").filter(|_| host != WILDCARD && draft.accepts(host, &origin))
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
        draft.leave(&origin, format!("the client certificate for `{host}` is in a Secret"), hint);
    }
    if let Some(table) = (!tls.is_empty()).then(|| config.open("tls", &origin)).flatten() {
        tls.into_iter().for_each(|(key, node)| table.set(key, node));
    }
}
