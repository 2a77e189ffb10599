//! Bottlerocket's `https-proxy`, and the hosts that its pullers reach without it.

use ipnet::IpNet;

use super::registry::{Endpoint, Host, Scheme};
use crate::document::Node;

#[derive(Clone)]
pub struct Proxy {
    /// It may hold a password.
    pub url: Node,
    /// The entries of `no-proxy` with those that the OS adds, or `None` if one of them was not read.
    pub exclusions: Option<Vec<String>>,
}

impl Proxy {
    pub fn of(settings: &Node) -> Option<Self> {
        let url = settings.at("network.https-proxy").filter(|url| url.expose() != Some(""))?.clone();
        let api_server = settings.expose_at("kubernetes.api-server").and_then(|url| url.parse::<Endpoint>().ok());
        let cluster_domain = format!(".{}", settings.expose_at("kubernetes.cluster-domain").unwrap_or("cluster.local"));
        let added_by_os = api_server.map(|url| url.host.name).into_iter().chain([cluster_domain]);
        let listed: Option<Vec<&str>> = settings.items_at("network.no-proxy").iter().map(Node::expose).collect();
        let exclusions = listed.map(|listed| {
            let entries = listed.into_iter().flat_map(|entry| entry.split(','));
            entries.map(|entry| entry.trim().to_owned()).chain(added_by_os).collect()
        });
        Some(Self { url, exclusions })
    }

    /// Whether a request is known to go through the proxy. The OS sets none for plain HTTP.
    pub fn carries(&self, scheme: Scheme, host: &Host) -> bool {
        let is_included = |exclusions: &Vec<String>| !exclusions.iter().any(|exclusion| excludes(exclusion, host));
        scheme == Scheme::Https && !host.is_loopback() && self.exclusions.as_ref().is_some_and(is_included)
    }
}

/// The rules of Go's HTTP client, which containerd and host-ctr use.
pub fn excludes(exclusion: &str, host: &Host) -> bool {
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
