//! A proxy as a node's programs see it, and the hosts that they reach without it.

use std::net::IpAddr;

use ipnet::IpNet;

use super::registry::{Endpoint, Host, PUBLIC_REGISTRIES, Scheme, is_private_ecr};
use super::source::Source;
use crate::document::Node;
use crate::report::{Code, Findings};
use crate::secret::Text;

pub const DEFAULT_CLUSTER_DOMAIN: &str = "cluster.local";

#[derive(Clone)]
pub struct Proxy {
    /// The proxy for HTTPS. Each URL may hold a password.
    pub https: Option<Node>,
    /// The proxy for plain HTTP.
    pub http: Option<Node>,
    /// The entries of `no-proxy` with those that the OS adds, or `None` if one of them was not read.
    pub exclusions: Option<Vec<String>>,
}

impl Proxy {
    /// Reads Bottlerocket's settings. That OS has no proxy for plain HTTP.
    pub fn of(settings: &Node) -> Option<Self> {
        let url = settings.at("network.https-proxy").filter(|url| url.expose() != Some(""))?.clone();
        let api_server = settings.expose_at("kubernetes.api-server").and_then(|url| url.parse::<Endpoint>().ok());
        let cluster_domain = settings.expose_at("kubernetes.cluster-domain").unwrap_or(DEFAULT_CLUSTER_DOMAIN);
        let added_by_os = api_server.map(|url| url.host.name).into_iter().chain([format!(".{cluster_domain}")]);
        let listed: Option<Vec<&str>> = settings.items_at("network.no-proxy").iter().map(Node::expose).collect();
        let exclusions =
            listed.map(|listed| listed.into_iter().flat_map(entries).map(str::to_owned).chain(added_by_os).collect());
        Some(Self { https: Some(url), http: None, exclusions })
    }

    /// Reads a table of environment variables as Go does, where a name in upper case wins.
    pub fn of_environment(variables: &Node) -> Option<Self> {
        let variable = |name: &str| {
            let spellings = [name.to_owned(), name.to_ascii_lowercase()];
            spellings.iter().filter_map(|name| variables.get(name)).find(|value| value.expose() != Some(""))
        };
        let (https, http) = (variable("HTTPS_PROXY").cloned(), variable("HTTP_PROXY").cloned());
        let listed = variable("NO_PROXY").map_or(Some(""), Node::expose);
        let exclusions = listed.map(|listed| entries(listed).map(str::to_owned).collect());
        (https.is_some() || http.is_some()).then_some(Self { https, http, exclusions })
    }

    pub fn url(&self, scheme: Scheme) -> Option<&Node> {
        match scheme {
            Scheme::Https => self.https.as_ref(),
            Scheme::Http => self.http.as_ref(),
        }
    }

    /// Whether a request goes through the proxy, if that is known.
    pub fn is_used_for(&self, scheme: Scheme, host: &Host) -> Option<bool> {
        if self.url(scheme).is_none() || host.is_loopback() {
            return Some(false);
        }
        let host = host.with_port(scheme);
        Some(!self.exclusions.as_ref()?.iter().any(|exclusion| excludes(exclusion, &host)))
    }

    /// Whether a request is known to go through the proxy.
    pub fn carries(&self, scheme: Scheme, host: &Host) -> bool {
        self.is_used_for(scheme, host) == Some(true)
    }
}

/// The entries in one item of `no-proxy`, which may be a list with commas.
pub fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|entry| !entry.is_empty())
}

/// Whether a registry is known to be on the internet, so that the proxy is the way to it.
pub fn is_on_the_internet(host: &Host) -> bool {
    is_private_ecr(&host.name) || PUBLIC_REGISTRIES.iter().any(|public| excludes(public, host))
}

/// The rules of Go's HTTP client, which containerd, the kubelet and host-ctr use.
pub fn excludes(exclusion: &str, host: &Host) -> bool {
    let covers = |address| {
        exclusion.parse() == Ok(address) || exclusion.parse().is_ok_and(|network: IpNet| network.contains(&address))
    };
    if host.address().is_some_and(covers) {
        return true;
    }
    let below = domain_of(exclusion);
    let Ok(excluded) = below.unwrap_or(exclusion).to_ascii_lowercase().parse::<Host>() else {
        return exclusion == "*";
    };
    let name = host.name.to_ascii_lowercase();
    let matches_name = (below.is_none() && name == excluded.name) || name.ends_with(&format!(".{}", excluded.name));
    matches_name && excluded.port.is_none_or(|port| port == host.port.unwrap_or(443))
}

/// The domain of an entry that stands only for the names beneath it.
fn domain_of(exclusion: &str) -> Option<&str> {
    exclusion.strip_prefix("*.").or(exclusion.strip_prefix('.'))
}

/// Reports each entry in an item of `no-proxy` that Go never matches, and returns the others.
pub fn valid_exclusions<'a>(item: &'a Node, findings: &mut Findings) -> Vec<&'a str> {
    let is_valid = |entry: &&str| {
        let Some((fault, hint)) = exclusion_fault(entry) else { return true };
        // A misplaced URL may have a password, with or without the `@` after it.
        let may_show = item.text().and_then(Text::public).is_some_and(|text| !text.contains(['@', ':']));
        let subject = if may_show { Text::from(*entry).shown() } else { "an entry".to_owned() };
        let message = format!("{subject} in `no-proxy` {fault}, so it takes no host off the proxy");
        findings.add(Code::BadNoProxy, &item.origin, message).hint(hint);
        false
    };
    item.expose().into_iter().flat_map(entries).filter(is_valid).collect()
}

/// The fault of an entry, and how to mend it.
fn exclusion_fault(entry: &str) -> Option<(&'static str, &'static str)> {
    const FORMS: &str = "write a name, a `.domain`, an address or a range such as `10.0.0.0/8`";
    if entry == "*" || entry.parse::<IpAddr>().is_ok() || entry.parse::<IpNet>().is_ok() {
        return None;
    }
    let name = domain_of(entry).unwrap_or(entry);
    let is_numeric = |name: &str| name.chars().all(|c| c.is_ascii_digit() || c == '.');
    match name.parse::<Host>() {
        _ if entry.contains(|c: char| c.is_whitespace() || c == ';') => {
            Some(("has a space or a semicolon", "give each entry as an item of its own, or put commas between them"))
        }
        _ if Source::has_scheme(entry) => Some(("names a source", "in a spec, write `{ from = SOURCE }`")),
        _ if name.contains('*') => Some(("has a `*` that is not a leading `*.`", FORMS)),
        Err(_) if name.split_once('/').is_some_and(|(address, _)| is_numeric(address)) => {
            Some(("is not a valid range of addresses", FORMS))
        }
        Err(fault) => Some((fault, FORMS)),
        Ok(host) if host.name.starts_with('[') && host.port.is_none() => {
            Some(("has brackets and no port", "write the address without brackets"))
        }
        Ok(host) if is_numeric(&host.name) && (host.address().is_none() || name != entry) => {
            Some(("is only a part of an address", FORMS))
        }
        Ok(host) if host.name.ends_with('.') => Some(("ends with a dot", FORMS)),
        Ok(_) => None,
    }
}
