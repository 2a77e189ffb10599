//! The `registryMirrorConfiguration` and the `proxyConfiguration` of an EKS Anywhere `Cluster`.

use indexmap::IndexMap;

use super::SpecDraft;
use super::proxy::{self, ProxyVariables};
use crate::document::Node;
use crate::model::Os;
use crate::model::registry::{PUBLIC_ECR, Scheme};
use crate::os::pulls::ApiRoot;

const KEYS: [&str; 6] = ["endpoint", "port", "ociNamespaces", "caCertContent", "authenticate", "insecure_skip_verify"];

const PROXY_KEYS: [&str; 3] = ["httpsProxy", "httpProxy", "noProxy"];

pub fn import(document: &Node, all: &[Node], draft: &mut SpecDraft) -> bool {
    let part = |key: &str| document.get("spec").and_then(|spec| spec.get(key)).or(document.get(key));
    let (mirror, proxy) = (part("registryMirrorConfiguration"), part("proxyConfiguration"));
    if mirror.is_none() && proxy.is_none() {
        return false;
    }
    let is_other_os =
        all.iter().filter_map(|it| it.expose_at("spec.osFamily")).any(|it| !it.eq_ignore_ascii_case("bottlerocket"));
    let is_unverified = mirror.is_some_and(|mirror| mirror.flag("insecure_skip_verify") == Some(true));
    draft.os = Some(if is_other_os || is_unverified { Os::CloudInit } else { Os::Bottlerocket });
    if let Some(mirror) = mirror {
        add_mirror(mirror, all, draft);
    }
    if let Some(table) = proxy {
        draft.report_unknown_keys(proxy, &PROXY_KEYS);
        // Bottlerocket is given only the proxy for HTTPS.
        let variables = ProxyVariables::at(table, PROXY_KEYS);
        proxy::add(
            &ProxyVariables {
                http: if draft.os == Some(Os::Bottlerocket) { None } else { variables.http },
                ..variables
            },
            draft,
        );
    }
    true
}

fn add_mirror(mirror: &Node, all: &[Node], draft: &mut SpecDraft) {
    let origin = mirror.origin.on_key();
    draft.report_unknown_keys(Some(mirror), &KEYS);
    let text = |node: &Node, key: &str| node.filled(key).map(|text| text.redacted());
    let Some(name) = text(mirror, "endpoint") else {
        draft.report_not_imported(&origin, "this mirror has no `endpoint`", "correct it, and import again");
        return;
    };
    if name.contains('/') {
        let hint = "give the host alone, and each project under `ociNamespaces`";
        let message = "this mirror's `endpoint` has a scheme or a path, which EKS Anywhere does not take";
        draft.report_not_imported(&origin, message, hint);
        return;
    }
    let name = if name.parse::<std::net::Ipv6Addr>().is_ok() { format!("[{name}]") } else { name };
    let host = text(mirror, "port").filter(|port| port != "443").map_or(name.clone(), |port| format!("{name}:{port}"));
    if !draft.accepts(&host, &origin) {
        return;
    }
    // The last entry for a registry wins.
    let mut projects: IndexMap<String, (String, &Node)> = IndexMap::new();
    for entry in draft.items(mirror.get("ociNamespaces")) {
        draft.report_unknown_keys(Some(entry), &["registry", "namespace"]);
        let (registry, project) =
            (text(entry, "registry").unwrap_or_default(), text(entry, "namespace").unwrap_or_default());
        if let Some((_, earlier)) = projects.insert(registry.clone(), (project, entry)) {
            let message = format!("`{registry}` is listed twice, and the later entry is taken");
            draft.note(&earlier.origin, message, "EKS Anywhere does the same");
        }
    }
    if projects.is_empty() {
        projects.insert(PUBLIC_ECR.to_owned(), (String::new(), mirror));
    }
    for (registry, (project, entry)) in projects {
        let root =
            ApiRoot { scheme: Some(Scheme::Https), host: host.clone(), path: format!("/v2/{project}") }.cleaned();
        if let Some(endpoint) =
            draft.accepts(&registry, &entry.origin).then(|| draft.endpoint(&root, &entry.origin)).flatten()
        {
            draft.mirror(&registry, vec![endpoint], &[], &entry.origin);
        }
    }
    let ca = mirror.get("caCertContent").and_then(|it| Some((it.expose().filter(|pem| !pem.is_empty())?, &it.origin)));
    if let Some(pem) = ca.and_then(|(pem, origin)| draft.certificates(pem.as_bytes(), origin)) {
        draft.set_for_host(&host, "ca", pem);
    }
    if mirror.flag("authenticate") == Some(true) {
        add_login(&host, all, mirror, draft);
    }
    if mirror.flag("insecure_skip_verify") == Some(true) {
        draft.set_for_host(&host, "skip-verify", Node::new_flag(true, &origin));
    }
}

/// The variables have the names that EKS Anywhere's own command reads.
fn add_login(host: &str, all: &[Node], mirror: &Node, draft: &mut SpecDraft) {
    let origin = mirror.get("authenticate").unwrap_or(mirror).origin.on_key();
    let secret = all.iter().find(|it| it.expose_at("metadata.name") == Some("registry-credentials"));
    let encoded = || crate::base::base64::decode_text(secret?.expose_at("data.username")?);
    let username =
        match secret.and_then(|it| it.get("stringData")?.filled("username")).map(|it| it.redacted()).or_else(encoded) {
            Some(name) => Node::new_text(name.trim_end(), &origin),
            None => draft.variable("REGISTRY_USERNAME", None, &format!("the user name for `{host}`"), &origin),
        };
    draft.set_for_host(host, "username", username);
    let password = draft.variable("REGISTRY_PASSWORD", None, &format!("the password for `{host}`"), &origin);
    draft.set_for_host(host, "password", password);
}
