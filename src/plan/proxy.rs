//! Works out which hosts the node reaches without its proxy.

use std::collections::HashSet;

use crate::document::Node;
use crate::model::proxy::{DEFAULT_CLUSTER_DOMAIN, entries, excludes, is_on_the_internet};
use crate::model::registry::{Endpoint, Host, Scheme, api_host};
use crate::model::{Os, Target, Via};
use crate::report::{Code, Findings};
use crate::resolve::{HostSettings, ProxySettings, Registries};
use crate::secret::Text;
use crate::source::Origin;

/// The variables that Go's programs read, in upper or in lower case.
pub const VARIABLES: [&str; 3] = ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"];
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];
const INSTANCE_METADATA: [&str; 2] = ["169.254.169.254", "fd00:ec2::254"];

/// What an OS's own configuration says of the cluster. Any of it may be missing.
#[derive(Default)]
pub struct ClusterAddresses<'a> {
    pub api_server: Option<&'a Node>,
    pub domain: Option<Node>,
    /// The ranges of the addresses of its services and pods.
    pub ranges: Vec<&'a Node>,
}

/// The proxy, with every host that is reached without it.
pub struct PlannedProxy<'a> {
    pub settings: &'a ProxySettings,
    pub no_proxy: Vec<Node>,
}

impl<'a> PlannedProxy<'a> {
    /// `mirrors` are all endpoints, each with the registry that it serves. Returns `None` if the spec has no proxy.
    pub fn new<'n>(
        registries: &'a Registries,
        target: &Target,
        mirrors: impl Iterator<Item = (&'n str, &'n Node)>,
        cluster: ClusterAddresses<'_>,
        findings: &mut Findings,
    ) -> Option<Self> {
        let settings = registries.proxy.as_ref()?;
        let fixed = built_in(target).map(|entry| Node::new_text(entry, &settings.origin));
        let mut no_proxy: Vec<Node> = settings.no_proxy.iter().cloned().chain(fixed).chain(cluster.entries()).collect();
        let proxied: Vec<ProxiedHost<'_>> = registries.hosts.iter().filter_map(ProxiedHost::of).collect();
        for settings in registries.hosts.iter().filter(|host| matches!(host.proxy, Some((false, _)))) {
            let entry = entry_for(&contacted_host(settings), settings.scheme(), &proxied);
            no_proxy.push(Node::new_text(entry, &settings.origin));
        }
        for (registry, endpoint) in mirrors {
            no_proxy.extend(entry_for_mirror(registry, endpoint, &settings.no_proxy, &proxied, findings));
        }
        let mut seen = HashSet::new();
        no_proxy.retain(|entry| entry.text().is_some_and(|text| seen.insert(text.exposed_or_named())));
        refuse_excluded_hosts(registries, &no_proxy, findings);
        Some(Self { settings, no_proxy })
    }

    /// A table of [`VARIABLES`].
    pub fn variables(&self) -> Node {
        let entries: Vec<&Text> = self.no_proxy.iter().filter_map(Node::text).collect();
        let outline = |_: &str| Vec::from_iter(entries.iter().map(|entry| entry.redacted())).join(",");
        let no_proxy = Text::derive(&entries, |entries| entries.join(",")).described(outline);
        let (url, origin) = (&self.settings.url, &self.settings.origin);
        Node::new_table(VARIABLES.into_iter().zip([url.clone(), url.clone(), Node::new_text(no_proxy, origin)]), origin)
    }
}

/// The same table of variables with their names in lower case.
pub fn in_lower_case(variables: &Node) -> Node {
    let mut table = Node::new_table([], &variables.origin);
    variables.entries().for_each(|(name, value)| table.set(&name.to_ascii_lowercase(), value.clone()));
    table
}

/// Reports each host that has `proxy = true`, and that one of the items of `no_proxy` covers.
pub fn refuse_excluded_hosts(registries: &Registries, no_proxy: &[Node], findings: &mut Findings) {
    for ProxiedHost { host, switch } in registries.hosts.iter().filter_map(ProxiedHost::of) {
        let covers = |item: &&Node| item.expose().into_iter().flat_map(entries).any(|entry| excludes(entry, &host));
        if let Some(item) = no_proxy.iter().find(covers) {
            findings
                .add(
                    Code::InvalidSpec,
                    switch,
                    format!("this host has `proxy = true`, but {} takes it off the proxy", item.shown()),
                )
                .also(&item.origin, "that entry of `no-proxy` follows from this")
                .hint("an entry also covers every name beneath it, and nothing can make an exception; narrow it");
        }
    }
}

/// Bottlerocket adds loopback by itself.
fn built_in(target: &Target) -> impl Iterator<Item = &'static str> {
    let is_off_aws = matches!(target.via(), Via::Vmware | Via::File) && !target.is_aws();
    let loopback = (target.os() != Os::Bottlerocket).then_some(LOOPBACK).into_iter().flatten();
    loopback.chain((!is_off_aws).then_some(INSTANCE_METADATA).into_iter().flatten())
}

impl<'a> ClusterAddresses<'a> {
    /// A cluster that has the default domain unless it states one. `spec` is the spec as a whole.
    pub fn new(api_server: Option<&'a Node>, domain: Option<&Node>, ranges: Vec<&'a Node>, spec: &Origin) -> Self {
        let domain = domain.cloned().unwrap_or_else(|| Node::new_text(DEFAULT_CLUSTER_DOMAIN, spec));
        Self { api_server, domain: Some(domain), ranges }
    }

    pub fn entries(self) -> Vec<Node> {
        let derive = |node: &Node, entry: &dyn Fn(&str) -> Option<String>| {
            let text = node.text()?;
            let entry = text.expose().map_or(Some(String::new()), entry)?;
            Some(Node::new_text(Text::derive(&[text], |_| entry), &node.origin))
        };
        let host_of = |url: &str| Some(bare_name(&url.trim().parse::<Endpoint>().ok()?.host));
        let beneath = |domain: &str| Some(format!(".{}", domain.trim_matches('.').parse::<Host>().ok()?));
        let range = |range: &str| Some(range.parse::<ipnet::IpNet>().ok()?.to_string());
        let of_cluster = [
            self.api_server.and_then(|url| derive(url, &host_of)),
            self.domain.as_ref().map(|domain| Node::new_text(".svc", &domain.origin)),
            self.domain.as_ref().and_then(|domain| derive(domain, &beneath)),
        ];
        of_cluster.into_iter().flatten().chain(self.ranges.iter().filter_map(|it| derive(it, &range))).collect()
    }
}

/// A host that has `proxy = true`.
struct ProxiedHost<'a> {
    /// It has a port only if the spec gives one.
    host: Host,
    switch: &'a Origin,
}

impl<'a> ProxiedHost<'a> {
    fn of(settings: &'a HostSettings) -> Option<Self> {
        let (_, switch) = settings.proxy.as_ref().filter(|(is_proxied, _)| *is_proxied)?;
        Some(Self { host: contacted_host(settings), switch })
    }
}

fn contacted_host(settings: &HostSettings) -> Host {
    Host { name: api_host(&settings.host.name).to_owned(), port: settings.host.port }
}

fn bare_name(host: &Host) -> String {
    host.name.trim_matches(['[', ']']).to_ascii_lowercase()
}

/// An entry has no port, since a token service may be on another one, unless it would then cover a proxied host.
fn entry_for(host: &Host, scheme: Scheme, proxied: &[ProxiedHost<'_>]) -> String {
    let name = bare_name(host);
    if proxied.iter().any(|it| excludes(&name, &it.host)) {
        host.with_port(scheme).canonical().to_string()
    } else {
        name
    }
}

/// Returns `None` for an endpoint that is the registry itself, is reached through the proxy, is on the node, or is among
/// the `stated` entries.
fn entry_for_mirror(
    registry: &str,
    mirror: &Node,
    stated: &[Node],
    proxied: &[ProxiedHost<'_>],
    findings: &mut Findings,
) -> Option<Node> {
    let text = mirror.text()?;
    let Some(url) = text.expose() else { return Some(mirror.clone()) };
    let endpoint: Endpoint = url.parse().ok()?;
    let (host, scheme) = (&endpoint.host, endpoint.effective_scheme());
    let is_upstream = api_host(registry).parse().is_ok_and(|upstream| host.reaches(&upstream, scheme));
    let canonical = host.with_port(scheme).canonical();
    if is_upstream || proxied.iter().any(|it| it.host.reaches(&canonical, scheme)) {
        findings.mark_intended(Code::MirrorBehindProxy, &mirror.origin);
        return None;
    }
    let entry = Text::derive(&[text], |_| entry_for(host, scheme, proxied));
    let is_stated = stated.iter().filter_map(Node::expose).any(|entry| excludes(entry, &canonical));
    (!host.is_loopback() && !is_on_the_internet(host) && !is_stated).then(|| Node::new_text(entry, &mirror.origin))
}
