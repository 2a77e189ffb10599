//! Mistakes in mirrors, logins and CAs that do the same harm on every OS.

use std::collections::{BTreeMap, HashSet};
use std::time::SystemTime;

use super::routing::Routing;
use super::{Plan, node_role, peers};
use crate::base::{Keyword, is_typo_of};
use crate::model::registry::{DOCKER_HUB, Host, Login, PUBLIC_ECR, ecr, is_private_ecr, login_name, means_docker_hub};
use crate::model::{Os, Target, certificate};
use crate::report::{Code, Findings};
use crate::resolve::{HostSettings, Registries};
use crate::secret::has_edge_whitespace;
use crate::source::Origin;

/// How the base64 JSON of an ECR token begins.
const ECR_TOKEN_START: &str = "eyJwYXlsb2FkIjoi";

/// Runs the checks that every OS gets.
pub fn check(plan: &Plan<'_>, now: SystemTime, findings: &mut Findings) {
    let Plan { registries, target, .. } = plan;
    let cas = registries.trust.iter().chain(registries.hosts.iter().flat_map(|host| &host.ca));
    let clients = registries.hosts.iter().flat_map(|host| &host.client).map(|client| (&client.chain, true));
    for (bundle, is_needed) in cas.map(|ca| (ca, false)).chain(clients) {
        certificate::check_dates(&bundle.certificates, is_needed, &bundle.origin, now, findings);
    }
    if let Some((login, origin)) = registries.proxy.as_ref().and_then(|proxy| proxy.login.as_ref()) {
        check_whitespace(login, origin, findings);
    }
    for mirror in &registries.mirrors {
        check_capitals(&mirror.registry, &mirror.origin, findings);
    }
    if let Some(variant) = target.variant.as_ref()
        && target.os() != Os::Bottlerocket
    {
        let message = format!("the variant `{variant}` means nothing to `{}`", target.os().word());
        findings.add(Code::UnusedOption, plan.origin, message).hint("only Bottlerocket has variants; remove it");
    }
}

/// Bottlerocket's own checks apply the same rules to its finished lists, through the public functions below.
pub fn check_routes(registries: &Registries, routing: &Routing<'_>, target: &Target, findings: &mut Findings) {
    check_mirrors(registries, routing, findings);
    check_ecr_mirrors(routing, target, findings);
    check_peers(routing, target, findings);
    // After an error, a host may look unused only because its mirror was dropped.
    if !findings.has_blocking_errors() {
        check_hosts(registries, routing, findings);
    }
    if routing.wildcard().is_none() {
        note_direct_pulls(registries, "to keep every pull away from the upstreams, add a mirror for `\"*\"`", findings);
    }
}

/// `fallback = false` under `[target]` does not reach a registry that no mirror covers.
pub fn note_direct_pulls(registries: &Registries, hint: &str, findings: &mut Findings) {
    if let Some(origin) = registries.no_fallback() {
        findings
            .add(Code::FallbackKept, origin, "a registry that has no mirror is still pulled from directly")
            .hint(hint);
    }
}

fn check_mirrors(registries: &Registries, routing: &Routing<'_>, findings: &mut Findings) {
    if !registries.mirrors.iter().any(|mirror| mirror.registry == DOCKER_HUB) {
        for mirror in registries.mirrors.iter().filter(|mirror| means_docker_hub(&mirror.registry)) {
            misses_docker_hub(&mirror.registry, &mirror.origin, findings);
        }
    }
    let mut warned = HashSet::new();
    for route in &routing.routes {
        for (hop, root) in route.hops().filter_map(|hop| Some((hop, hop.root.as_ref().ok()?))) {
            let login = hop.settings.and_then(|settings| settings.login.as_ref());
            if let Some((_, login)) = login
                && hop.is_plain_http()
                && warned.insert(&root.host)
            {
                login_in_the_clear(&root.host, &hop.origin, login, findings);
            }
        }
    }
}

fn check_ecr_mirrors(routing: &Routing<'_>, target: &Target, findings: &mut Findings) {
    let hint = match target.os() {
        Os::Al2023 => "set `node-role = true` for this host under `[registries]`",
        _ => "name ECR in the images themselves, or set up the kubelet's credential provider for this registry",
    };
    for route in routing.routes.iter().filter(|route| route.is_stated) {
        for hop in route.mirrors.iter().filter(|hop| hop.settings.is_none_or(|it| it.node_role.is_none())) {
            // A token serves every account in its region.
            let region = hop.root.as_ref().ok().and_then(|root| ecr::region(&root.host.name));
            if let Some(region) = region
                && Some(region) != ecr::region(&route.registry)
            {
                // The image of another OS may bring a credential provider of its own.
                node_role::report_no_token(&route.registry, region, &hop.origin, hint, findings)
                    .stops_output(target.os() == Os::Al2023);
            }
        }
    }
}

fn check_peers(routing: &Routing<'_>, target: &Target, findings: &mut Findings) {
    let mut mirrors = Vec::new();
    for route in routing.routes.iter().filter(|route| route.is_stated) {
        let endpoints = route.mirrors.iter().filter_map(|hop| Some((hop.root.clone().ok()?, &hop.origin))).collect();
        mirrors.push(peers::ListedMirror { registry: &route.registry, endpoints, origin: &route.origin });
    }
    peers::check(&mirrors, target, findings);
}

fn check_hosts(registries: &Registries, routing: &Routing<'_>, findings: &mut Findings) {
    let stated = || routing.routes.iter().filter(|route| route.is_stated);
    let without_settings = stated().flat_map(|route| &route.mirrors).filter(|hop| hop.settings.is_none());
    let roots = without_settings.filter_map(|hop| hop.root.as_ref().ok());
    let bare_mirrors = BareMirrors(roots.map(|root| (&*root.host.name, &root.host)).collect());
    let hosts_of = |settings: &mut dyn Iterator<Item = &HostSettings>| settings.map(|it| it.host.clone()).collect();
    let in_stated_routes: HashSet<Host> =
        hosts_of(&mut stated().flat_map(|route| route.hops()).flat_map(|hop| hop.settings));
    let reached: HashSet<Host> = hosts_of(&mut routing.contacts.values().map(|contact| contact.settings));
    let over_tls = routing.contacts.values().filter(|contact| contact.uses_tls_settings);
    let over_tls: HashSet<Host> = hosts_of(&mut over_tls.map(|contact| contact.settings));

    for settings in &registries.hosts {
        let (host, name) = (&settings.host, settings.host.to_string());
        if let Some((login, origin)) = &settings.login {
            check_login(&name, login, origin, findings);
        }
        if !in_stated_routes.contains(host) && bare_mirrors.report_near_miss(settings, findings) {
            continue;
        }
        let (code, message, hint) = if means_docker_hub(&name) && login_name(&name) != DOCKER_HUB {
            (
                Code::UnmatchedLogin,
                "Docker Hub is not contacted under this name".to_owned(),
                "write `docker.io`".to_owned(),
            )
        } else if !reached.contains(host) {
            // The second entry for a host is not reached either, and has its own finding.
            if findings.has(Code::DuplicateRegistry) {
                continue;
            }
            (
                Code::UnusedOption,
                format!("these settings are left out: with `fallback = false`, no pull reaches `{name}`"),
                format!("remove them, or pull from it directly, with `\"{name}\" = \"{name}\"` under `[mirrors]`"),
            )
        } else if settings.has_tls_settings() && !over_tls.contains(host) {
            (
                Code::UnusedOption,
                format!("the TLS settings of `{name}` are left out, since it is reached only over plain HTTP"),
                "remove them, or use HTTPS".to_owned(),
            )
        } else {
            continue;
        };
        findings.add(code, &settings.origin, message).hint(hint);
    }
}

pub fn check_login(host: &str, login: &Login, origin: &Origin, findings: &mut Findings) {
    check_whitespace(login, origin, findings);
    check_lifetime(host, login, origin, findings);
}

fn check_whitespace(login: &Login, origin: &Origin, findings: &mut Findings) {
    for (part, _) in login.parts().into_iter().filter(|(_, text)| text.expose().is_some_and(has_edge_whitespace)) {
        let message = format!("the {part} of this login starts or ends with a space, a tab or a newline");
        let hint = "the node sends that too; remove it unless it is meant, and if `echo` added it, use `printf %s`";
        findings.add(Code::IncompleteLogin, origin, message).hint(hint).stops_output(false);
    }
}

fn check_lifetime(host: &str, login: &Login, origin: &Origin, findings: &mut Findings) {
    let Login::Password { username, password } = login else { return };
    let is_for_ecr = is_private_ecr(host) || (host == PUBLIC_ECR && username.expose() == Some("AWS"));
    if is_for_ecr || password.expose().is_some_and(|password| password.starts_with(ECR_TOKEN_START)) {
        let message = "an ECR token expires after 12 hours, but user data is fixed for the life of the node";
        let hint = "remove this login, since the node's role fetches tokens; for a mirror, set `node-role = true`";
        findings.add(Code::ShortLivedToken, origin, message).hint(hint);
    }
}

pub fn login_in_the_clear(host: &Host, endpoint: &Origin, login: &Origin, findings: &mut Findings) {
    let message = format!("the login for `{host}` is sent over plain HTTP, where anyone on the path can read it");
    findings
        .add(Code::PlainHttpLogin, endpoint, message)
        .also(login, "this login")
        .hint("serve the registry over HTTPS, or use a login that can only pull");
}

pub fn misses_docker_hub(name: &str, origin: &Origin, findings: &mut Findings) {
    let message = format!("a mirror for `{name}` does not catch Docker Hub's images");
    findings.add(Code::UnusedMirror, origin, message).hint("name it `docker.io`");
}

pub fn check_capitals(registry: &str, origin: &Origin, findings: &mut Findings) {
    if registry.contains(|c: char| c.is_ascii_uppercase()) {
        let message = "this mirror catches only images that spell the registry with these capitals";
        findings
            .add(Code::UnusedMirror, origin, message)
            .hint(format!("name it `{}`", registry.to_ascii_lowercase()))
            .stops_output(false);
    }
}

/// The mirrors that have no settings, by their names without a port.
pub struct BareMirrors<'a>(pub BTreeMap<&'a str, &'a Host>);

impl BareMirrors<'_> {
    /// `settings` apply to no mirror. Returns whether they seem to be meant for one of these, which is then reported.
    pub fn report_near_miss(&self, settings: &HostSettings, findings: &mut Findings) -> bool {
        let name = &*settings.host.name;
        let near = || self.0.iter().find(|(other, _)| is_typo_of(name, other)).map(|(_, host)| host);
        let Some(meant) = self.0.get(name).or_else(near) else { return false };
        findings
            .add(Code::UnmatchedLogin, &settings.origin, format!("these settings do not apply to the mirror `{meant}`"))
            .hint(format!("if they are meant for it, write `{meant}`; name and port must match"))
            .stops_output(false);
        true
    }
}
