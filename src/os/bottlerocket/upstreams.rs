//! What a node offers to the upstream registries, and how one of them is blocked.
//!
//! Bottlerocket always tries the upstream after the mirrors, with whatever login is filed under its name. No mirror entry
//! can stop that, but an entry in `/etc/hosts` does. A proxy would resolve the name by itself, so it is also in `no-proxy`.

use std::net::{IpAddr, Ipv4Addr};

use crate::document::Node;
use crate::model::proxy::excludes;
use crate::model::registry::ecr::{self, PROVIDER, Pattern};
use crate::model::registry::{Endpoint, Host, PUBLIC_ECR, PUBLIC_REGISTRIES, api_host, is_private_ecr, login_name};
use crate::model::settings::lists::{self, Lists, logins_differ};
use crate::model::{Proxy, Target, Version};
use crate::plan::peers::Peer;

/// A loopback address that is not an alias of `localhost`. A request to it never leaves the node.
pub const BLOCK_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);
pub const HOSTS: &str = "network.hosts";
/// The bootstrap command that sets the list where the user data cannot. It runs before the one that fetches logins.
pub const COMMAND: &str = "000-bootdata-hosts";

/// The host that serves the images of `registry`.
pub fn host_of(registry: &str) -> Option<Host> {
    api_host(registry).parse().ok().map(Host::canonical)
}

/// The items of `network.hosts` that give `name` an address.
pub fn addresses<'a>(settings: &'a Node, name: &str) -> impl Iterator<Item = &'a Node> {
    settings.items_at(HOSTS).iter().filter_map(move |entry| match entry.list()? {
        [address, names] if names.items().iter().any(|it| it.expose() == Some(name)) => Some(address),
        _ => None,
    })
}

/// Whether the node resolves `host` only to addresses at which no registry answers.
pub fn resolves_to_nothing(settings: &Node, host: &Host) -> bool {
    // A name with a port of its own may be that of a registry on the node itself.
    let is_dead =
        |it: IpAddr| it == BLOCK_ADDRESS || (host.port.is_none() && (it.is_loopback() || it.is_unspecified()));
    let mut addresses = addresses(settings, &host.name).peekable();
    addresses.peek().is_some() && addresses.all(|it| it.expose().is_some_and(|it| it.parse().is_ok_and(is_dead)))
}

/// The proxy, if requests for `host` may go to it.
pub fn proxy_for(settings: &Node, host: &Host) -> Option<Proxy> {
    settings.at("network.https-proxy")?;
    let listed = settings.items_at("network.no-proxy").iter().filter_map(Node::expose);
    // A block adds the name itself, which is much quicker to find.
    let is_excluded = listed.clone().any(|entry| entry == host.name)
        || listed.flat_map(|entry| entry.split(',')).any(|entry| excludes(entry.trim(), host));
    if is_excluded { None } else { Proxy::of(settings) }
}

pub fn is_blocked(settings: &Node, registry: &str) -> bool {
    host_of(registry).is_some_and(|host| resolves_to_nothing(settings, &host) && proxy_for(settings, &host).is_none())
}

/// Whether the node is known to be on AWS: from its target, or else from the cluster that it joins.
pub fn is_on_aws(settings: &Node, target: &Target) -> bool {
    let joins_eks = settings.expose_at("kubernetes.api-server").is_some_and(|url| url.contains(".eks.amazonaws.com"));
    target.is_aws() || (joins_eks && target.variant.is_none() && target.via.is_none())
}

/// The image patterns for which the kubelet gets an ECR token. `defaults_of` is the release, if the node has the defaults.
pub fn token_patterns(settings: &Node, defaults_of: Option<Version>) -> Vec<String> {
    let provider = settings.at(&format!("kubernetes.credential-providers.{PROVIDER}"));
    match (provider.and_then(|provider| provider.get("image-patterns")), defaults_of) {
        _ if provider.is_some_and(|provider| provider.flag("enabled") == Some(false)) => Vec::new(),
        (Some(stated), _) => stated.items().iter().filter_map(Node::expose).map(str::to_owned).collect(),
        (None, Some(release)) => ecr::default_patterns(Some(release)),
        (None, None) => Vec::new(),
    }
}

pub fn has_endpoint_in_ecr(mirror: &Node) -> bool {
    lists::endpoints(mirror).any(|(endpoint, _)| is_private_ecr(&endpoint.host.name))
}

/// The mirrored registries outside ECR whose pulls get the ECR token, each with its mirror. A registry with neither a
/// mirror in ECR nor a well-known name may be a proxy for ECR, so it does not count.
pub fn with_ecr_token<'a>(settings: &Node, lists: &Lists<'a>) -> Vec<(&'a str, &'a Node)> {
    let patterns = token_patterns(settings, None);
    let gets_token = |(name, mirror): &(&str, &Node)| {
        (has_endpoint_in_ecr(mirror) || PUBLIC_REGISTRIES.contains(name))
            && !(is_private_ecr(name) || ecr::is_public(name) || name.contains([':', '*']))
            && patterns.iter().any(|pattern| Pattern::new(pattern).matches_registry(name))
    };
    lists.mirrors.iter().filter_map(|mirror| Some((lists::registry(mirror)?.0, mirror))).filter(gets_token).collect()
}

/// The mirrors that get the login of `registry` from a puller which offers one login to all hosts, though it is not theirs.
pub fn mirrors_offered_login<'a>(lists: &Lists<'a>, registry: &str) -> Vec<(Endpoint, &'a Node)> {
    let Some(offered) = lists.credential(registry) else { return Vec::new() };
    let is_for_all = registry == PUBLIC_ECR && lists.mirror_credentials(registry).is_empty();
    let is_foreign = |(endpoint, _): &(Endpoint, &Node)| {
        let host = endpoint.host.to_string();
        let has_another = lists.credential(&host).map(|own| logins_differ(own, offered));
        // A peer runs on the node itself.
        login_name(&host) != login_name(registry) && has_another.unwrap_or(!is_for_all && Peer::at(endpoint).is_none())
    };
    lists.mirror_for(registry).into_iter().flat_map(lists::endpoints).filter(is_foreign).collect()
}
