//! Reads `[mirrors]`.

use std::collections::HashSet;

use super::registries::stated_flag;
use super::{PlainHttp, Resolver};
use crate::base::limits::ENDPOINTS;
use crate::document::Node;
use crate::model::registry::{DOCKER_HUB, DOCKER_HUB_API, Endpoint, Host, Scheme, WILDCARD};
use crate::model::{Expr, ValueRole};
use crate::report::{Code, Findings};
use crate::secret::Text;
use crate::source::Origin;

pub struct Mirror {
    /// The registry as an image name has it, or `*`.
    pub registry: String,
    /// URLs of API roots, each with its scheme. `None` if the entry only sets options.
    pub endpoints: Option<Vec<Node>>,
    pub fallback: Option<(bool, Origin)>,
    pub host_login: Option<bool>,
    pub origin: Origin,
}

impl Mirror {
    pub fn read(
        name: &str,
        entry: &Node<Expr>,
        plain_http: &PlainHttp<'_>,
        resolver: &mut Resolver<'_, '_>,
    ) -> Option<Self> {
        let origin = entry.origin.on_key();
        if let Some(fault) = name.parse::<Host>().err()
            && name != WILDCARD
        {
            resolver.findings.add(Code::InvalidSpec, &origin, format!("this name under `[mirrors]` {fault}")).hint(
                "write the registry as it stands in an image name, such as `\"docker.io\"`, or `\"*\"` for all others",
            );
            return None;
        }
        let endpoints = entry.get("endpoints");
        if let Some(none) = endpoints.filter(|endpoints| endpoints.items().is_empty()) {
            resolver.findings.add(Code::InvalidSpec, &none.origin, "a mirror needs at least one endpoint").hint(
                "to keep a registry away from the `\"*\"` mirror, name it as its own endpoint; to drop an inherited \
                 mirror, use `remove`",
            );
        }
        if let Some(first_too_many) = endpoints.and_then(|list| list.items().get(ENDPOINTS)) {
            resolver.report_limit(&first_too_many.origin, format!("a mirror may have {ENDPOINTS} endpoints"));
            return None;
        }
        Some(Self {
            registry: name.to_owned(),
            endpoints: endpoints.map(|list| distinct_endpoints(list, plain_http, resolver)),
            fallback: stated_flag(entry, "fallback"),
            host_login: entry.flag("host-login"),
            origin,
        })
    }

    /// Reports an entry that has only options, when there is no `*` mirror to apply them to.
    pub fn report_no_endpoints(&self, findings: &mut Findings) {
        findings.add(Code::InvalidSpec, &self.origin, format!("the mirror for `{}` has no `endpoints`", self.registry));
    }
}

/// A repeated endpoint is left out, since containerd would discard its whole `hosts.toml`.
fn distinct_endpoints(list: &Node<Expr>, plain_http: &PlainHttp<'_>, resolver: &mut Resolver<'_, '_>) -> Vec<Node> {
    let mut endpoints: Vec<Node> =
        list.items().iter().filter_map(|item| endpoint(item, plain_http, resolver)).collect();
    let mut seen = HashSet::new();
    let is_repeat = |node: &mut Node| node.expose().is_some_and(|url| !seen.insert(url.to_owned()));
    for repeat in endpoints.extract_if(.., is_repeat) {
        let message = "this endpoint is written once, though it is given twice";
        resolver.findings.add(Code::Repaired, &repeat.origin, message);
    }
    endpoints
}

fn endpoint(item: &Node<Expr>, plain_http: &PlainHttp<'_>, resolver: &mut Resolver<'_, '_>) -> Option<Node> {
    let api_root = item.get("api-root");
    let node = api_root.unwrap_or(item);
    let text = resolver.text(node.text()?, &node.origin, ValueRole::Plain);
    let Some(written) = text.expose() else { return Some(Node::new_text(text, &node.origin)) };
    let report = |fault| {
        resolver.findings.add(Code::InvalidSpec, &node.origin, format!("this endpoint {fault}")).hint(
            "write it as it would stand before an image name, such as `harbor.example.com:8443/project`; a login goes \
             under `[registries]`",
        );
    };
    let mut endpoint: Endpoint = written.parse().map_err(report).ok()?;
    endpoint.host = endpoint.host.canonical();

    let without_tls = plain_http.switch(&endpoint.host, endpoint.scheme.unwrap_or(Scheme::Http));
    if let Some(switch) = without_tls
        && endpoint.scheme == Some(Scheme::Https)
    {
        let message = "this endpoint says `https`, but its host has `plain-http`";
        resolver.findings.add(Code::InvalidSpec, &node.origin, message).also(switch, "set here");
    }
    let scheme = endpoint.scheme.unwrap_or(if without_tls.is_some() { Scheme::Http } else { Scheme::Https });
    if endpoint.host.name == DOCKER_HUB {
        DOCKER_HUB_API.clone_into(&mut endpoint.host.name);
    }
    let mut endpoint = endpoint.with_scheme(scheme);
    if api_root.is_some() {
        // With no path at all, the node would add `/v2`.
        endpoint.path = format!("/{}", endpoint.path.trim_matches('/'));
        resolver.findings.mark_intended(Code::EndpointPath, &node.origin);
    } else {
        if endpoint.may_name_a_repository() {
            let message =
                "this path is taken as a project, but Nexus and Artifactory have their `/v2` after such a path";
            let hint =
                "write `/v2` where the registry has it, before the path or after it; `bootdata probe` finds the place";
            resolver.findings.add(Code::EndpointPath, &node.origin, message).hint(hint);
        }
        endpoint = endpoint.into_api_root();
    }
    Some(Node::new_text(Text::new(endpoint.to_string(), text.is_secret()), &node.origin))
}
