//! Writes `[proxy]` into `settings.network`. The OS itself excludes loopback, the API server and the cluster's domain.

use std::collections::HashSet;

use super::append_to_network;
use crate::document::Node;
use crate::model::registry::{Host, Scheme};
use crate::model::settings::lists::{self, MIRRORS};
use crate::plan::Plan;
use crate::plan::proxy::{ClusterAddresses, PlannedProxy, refuse_excluded_hosts};
use crate::report::{Code, Findings};

/// The mirrors must be in `settings` already.
pub fn write(settings: &mut Node, plan: &Plan<'_>, findings: &mut Findings) {
    let mirrors = settings.at(MIRRORS).and_then(Node::list).unwrap_or_default();
    let endpoints = mirrors.iter().flat_map(|mirror| {
        mirror.items_at("endpoint").iter().map(|endpoint| (mirror.expose_at("registry").unwrap_or_default(), endpoint))
    });
    let Some(mut proxy) =
        PlannedProxy::new(plan.registries, plan.target, endpoints, ClusterAddresses::default(), findings)
    else {
        return;
    };
    if let Some(by_hand) = settings.at("network.https-proxy") {
        findings
            .add(Code::InvalidSpec, &by_hand.origin.on_key(), "the proxy is set both here and under `[proxy]`")
            .also(&proxy.settings.origin, "the table is here")
            .hint("remove this setting; a layer does so with `remove = [\"settings.network.https-proxy\"]`");
        return;
    }
    refuse_plain_http(mirrors, plan, findings);
    let by_hand = settings.items_at("network.no-proxy");
    let domain = settings.at("kubernetes.cluster-domain").cloned();
    let of_os =
        ClusterAddresses { api_server: settings.at("kubernetes.api-server"), domain, ranges: Vec::new() }.entries();
    refuse_excluded_hosts(plan.registries, &[by_hand, &of_os].concat(), findings);
    proxy.no_proxy.retain(|entry| !by_hand.iter().any(|it| it.expose().is_some() && it.expose() == entry.expose()));
    settings.combine(proxy.settings.url.clone().under(&["network", "https-proxy"]), findings);
    append_to_network(settings, "no-proxy", proxy.no_proxy, findings);
}

fn refuse_plain_http(mirrors: &[Node], plan: &Plan<'_>, findings: &mut Findings) {
    let endpoints = mirrors.iter().flat_map(lists::endpoints).map(|(endpoint, _)| endpoint);
    let without_tls: HashSet<Host> = endpoints.filter(|it| it.scheme == Some(Scheme::Http)).map(|it| it.host).collect();
    for host in &plan.registries.hosts {
        if let Some((true, switch)) = &host.proxy
            && without_tls.iter().any(|it| it.reaches(&host.host, Scheme::Http))
        {
            let message = "Bottlerocket cannot send plain HTTP through a proxy";
            findings.add(Code::Inexpressible, switch, message).hint("reach this host over HTTPS, or directly");
        }
    }
}
