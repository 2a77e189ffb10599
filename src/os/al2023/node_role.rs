//! Gives the kubelet a provider file of its own for mirrors that have `node-role`, since nodeadm rewrites its file.

use serde_json::json;

use crate::document::Node;
use crate::model::registry::ecr::{NODEADM_PATTERNS, PROVIDER, Pattern};
use crate::model::registry::{is_private_ecr, login_name};
use crate::os::files::{File, FileContent};
use crate::plan::Plan;
use crate::plan::ecr_token::{MirrorHost, Provider};
use crate::plan::node_role::{self, MirrorEndpoint, ProviderNeeds};
use crate::plan::routing::PlannedRoute;
use crate::report::{Code, Findings};

const FILE: &str = "/etc/bootdata/credential-providers.yaml";
const FLAG: &str = "--image-credential-provider-config";

/// Adds the kubelet's flag to `spec`, where it comes after nodeadm's own, and returns the file that it names.
pub fn add(plan: &Plan<'_>, spec: &mut Node, findings: &mut Findings) -> Option<File> {
    let stated = || plan.routing.routes.iter().filter(|route| route.is_stated);
    let endpoints = stated().flat_map(|route| {
        route.mirrors.iter().map(|hop| MirrorEndpoint {
            registry: &route.registry,
            host: hop.root.as_ref().ok().map(|root| root.host.clone()),
            origin: &hop.origin,
        })
    });
    let endpoints: Vec<MirrorEndpoint<'_>> = endpoints.collect();
    let needs = ProviderNeeds::of(&endpoints, plan.registries, findings);
    if let Some((own_flag, _)) = provider_flag(spec) {
        // The user's own file decides who gets a token.
        endpoints.iter().for_each(|endpoint| findings.mark_intended(Code::EcrMirror, endpoint.origin));
        findings
            .add(Code::InvalidSpec, &needs?.origin, "`node-role` needs a provider file of its own")
            .also(&own_flag.origin, "this names another")
            .hint("remove that flag; or remove `node-role`, and add the mirrored registries to your file");
        return None;
    }
    let patterns = NODEADM_PATTERNS.map(Pattern::new);
    for host in stated().flat_map(mirror_hosts) {
        host.check(&Provider { patterns: &patterns, is_certain: true }, findings);
    }
    let needs = needs?;
    let origin = &needs.origin;
    let mut without_fallback = Vec::new();
    for route in stated().filter(|route| needs.registries.contains_key(&route.registry)) {
        if !is_private_ecr(&route.registry) {
            check_token_stays_in_ecr(route, plan, findings);
        }
        if route.fallback_off.is_some() {
            without_fallback.push(route.registry.as_str());
        }
        for (_, login) in route.hops().filter_map(|hop| hop.settings?.login.as_ref()) {
            node_role::report_overridden_login(&route.registry, login, findings);
        }
    }
    node_role::note_no_fallback(&without_fallback, origin, findings);

    let flag = Node::new_text(format!("{FLAG}={FILE}"), origin);
    spec.combine(Node::new_list([flag], origin).under(&["kubelet", "flags"]), findings);
    let config = json!({
        "apiVersion": "kubelet.config.k8s.io/v1",
        "kind": "CredentialProviderConfig",
        "providers": [{
            "name": PROVIDER,
            "apiVersion": "credentialprovider.kubelet.k8s.io/v1",
            "defaultCacheDuration": "12h",
            "matchImages": ([&NODEADM_PATTERNS[..], &needs.missing_patterns(&NODEADM_PATTERNS)].concat()),
            "env": [{ "name": "AWS_REGION", "value": needs.region }],
        }],
    });
    Some(File::new(FILE, FileContent::Yaml, Node::from_json(&config, origin).map(&mut |text, _| text.as_str().into())))
}

fn mirror_hosts<'a>(route: &'a PlannedRoute<'_>) -> impl Iterator<Item = MirrorHost<'a>> {
    route.mirrors.iter().filter_map(|hop| {
        let login = hop.settings.and_then(|settings| settings.login.as_ref()).map(|(_, origin)| origin);
        Some(MirrorHost { registry: &route.registry, endpoint: hop.root.as_ref().ok()?, origin: &hop.origin, login })
    })
}

fn check_token_stays_in_ecr(route: &PlannedRoute<'_>, plan: &Plan<'_>, findings: &mut Findings) {
    let registry = &route.registry;
    let is_upstream = |host: &MirrorHost<'_>| login_name(&host.endpoint.host.name) == login_name(registry);
    let (listed, others): (Vec<_>, Vec<_>) = mirror_hosts(route).partition(is_upstream);
    others.iter().for_each(|host| host.check_beside_ecr(findings));
    if route.fallback_off.is_none() {
        let stated = plan.registries.fallback_of(registry).map(|(_, origin)| origin);
        let origin = listed.first().map(|host| host.origin).or(stated).unwrap_or(&route.origin);
        findings
            .add(
                Code::EcrTokenOffered,
                origin,
                format!("with this, the node offers its ECR token to the real `{registry}`"),
            )
            .hint("remove it; a pull-through cache fetches a missing image by itself");
    }
}

/// The flag in a NodeConfig's `spec` that names a provider file, and that file's path.
pub fn provider_flag(spec: &Node) -> Option<(&Node, &str)> {
    let flags = spec.items_at("kubelet.flags");
    flags.iter().enumerate().rev().find_map(|(index, flag)| {
        let path = match flag.expose()?.trim().strip_prefix(FLAG)? {
            "" => flags.get(index + 1)?.expose()?,
            rest => rest.strip_prefix(['=', ' '])?,
        };
        Some((flag, path.trim_matches(['"', '\'', ' '])))
    })
}
