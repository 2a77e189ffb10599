//! Mirrors that are reached through the proxy. The OS excludes the API server, but no mirror.

use std::collections::HashSet;

use ipnet::IpNet;

use super::{AcceptedSettings, mirrors};
use crate::document::Node;
use crate::model::registry::{Endpoint, Host, Scheme};
use crate::report::{Code, Findings};

/// These are on the internet, so the proxy is the way to them.
const PUBLIC_REGISTRIES: [&str; 6] = ["docker.io", "gcr.io", "ghcr.io", "public.ecr.aws", "quay.io", "registry.k8s.io"];

pub fn check(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let settings = accepted.settings;
    let Some(proxy) = settings.at("network.https-proxy") else { return };
    let Some(listed) = settings.items_at("network.no-proxy").iter().map(Node::expose).collect::<Option<Vec<_>>>()
    else {
        return;
    };
    let api_server = settings
        .expose_at("kubernetes.api-server")
        .and_then(|url| url.parse::<Endpoint>().ok())
        .map(|url| url.host.name);
    let cluster_domain = format!(".{}", settings.expose_at("kubernetes.cluster-domain").unwrap_or("cluster.local"));
    let added_by_os = api_server.as_deref().into_iter().chain([cluster_domain.as_str()]);
    let exclusions: Vec<&str> =
        listed.into_iter().flat_map(|entry| entry.split(',')).chain(added_by_os).map(str::trim).collect();

    let mut seen = HashSet::new();
    for (endpoint, node) in
        mirrors::all_endpoints(accepted).filter(|(endpoint, _)| endpoint.effective_scheme() == Scheme::Https)
    {
        let host = endpoint.host;
        let is_public = PUBLIC_REGISTRIES.iter().any(|public| excludes(public, &host));
        if !host.is_loopback()
            && !is_public
            && !exclusions.iter().any(|exclusion| excludes(exclusion, &host))
            && seen.insert(host.clone())
        {
            findings
                .add(
                    Code::MirrorBehindProxy,
                    &node.origin,
                    format!("`{host}` is not in `no-proxy`, so pulls from this mirror go through `https-proxy`"),
                )
                .also(&proxy.origin.on_key(), "set here")
                .hint(format!(
                    "add `{}` to `settings.network.no-proxy`, or allow `mirror-behind-proxy` if that is meant",
                    host.name.trim_matches(['[', ']'])
                ));
        }
    }
}

/// The rules of Go's HTTP client, which containerd and host-ctr use.
fn excludes(exclusion: &str, host: &Host) -> bool {
    let covers = |address| {
        exclusion.parse() == Ok(address) || exclusion.parse().is_ok_and(|network: IpNet| network.contains(&address))
    };
    if host.address().is_some_and(covers) {
        return true;
    }
    let below = exclusion.strip_prefix("*.").or(exclusion.strip_prefix('.'));
    let Ok(excluded) = below.unwrap_or(exclusion).to_ascii_lowercase().parse::<Host>() else {
        return exclusion == "*";
    };
    let name = host.name.to_ascii_lowercase();
    let matches_name = (below.is_none() && name == excluded.name) || name.ends_with(&format!(".{}", excluded.name));
    matches_name && excluded.port.is_none_or(|port| port == host.port.unwrap_or(443))
}
