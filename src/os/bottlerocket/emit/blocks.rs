//! Blocks each upstream that the node must not fall back to.

use std::collections::{BTreeMap, BTreeSet};

use super::{append_to_network, report_malformed};
use crate::document::Node;

use crate::model::Via;
use crate::model::registry::{Endpoint, Host, Scheme, WILDCARD, is_private_ecr, login_name};
use crate::model::settings::lists::{self, Lists};
use crate::os::bottlerocket::upstreams::{self, BLOCK_ADDRESS, COMMAND};
use crate::os::bottlerocket::{commands, containers};
use crate::plan::{Plan, advice, node_role};
use crate::report::{Code, Findings};
use crate::resolve::Registries;
use crate::secret::Text;
use crate::source::Origin;

/// The settings besides mirrors and images that name a host which the node must reach.
const URLS: [&str; 5] = [
    "kubernetes.api-server",
    "network.https-proxy",
    "updates.metadata-base-url",
    "updates.targets-base-url",
    "ntp.time-servers",
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum BlockReason {
    CopiedLogin,
    EcrToken,
    NoFallback,
}

struct Block<'a> {
    /// The entry of either list that names the registry.
    name: &'a Node,
    reason: BlockReason,
    origin: Origin,
}

/// Why an upstream cannot be blocked. The problem completes the sentence "it cannot be blocked, because …".
struct Obstacle {
    problem: String,
    origin: Origin,
}

/// `is_fetched_at_boot` says whether logins reach the node only after the bootstrap commands have begun.
pub fn write(settings: &mut Node, plan: &Plan<'_>, is_fetched_at_boot: bool, findings: &mut Findings) {
    let (lists, by_command) = (Lists::of(settings), plan.target.via() == Via::EksManaged);
    let wanted = wanted(settings, &lists, plan.registries, findings);
    if wanted.is_empty() {
        return;
    }
    let needed = NeededHosts::of(settings, &lists, &wanted);
    let (mut hosts, mut for_token) = (BTreeMap::new(), Vec::new());
    for (registry, block) in &wanted {
        let Some(host) = upstreams::host_of(registry) else { continue };
        let is_early = by_command && !(is_fetched_at_boot && block.reason == BlockReason::CopiedLogin);
        let obstacle = stated_fallback(registry, block, plan.registries)
            .or_else(|| in_the_name(&host, settings, block))
            .or_else(|| needed.obstacle_to(&host, settings))
            .or_else(|| is_early.then(|| early_pull(registry, settings, plan.registries)).flatten());
        match obstacle {
            Some(obstacle) => refuse(registry, block, &obstacle, findings),
            None => {
                let is_secret = block.name.text().is_some_and(Text::is_secret);
                let name = Node::new_text(Text::new(&host.name, is_secret), &block.origin);
                hosts.entry(host.name.clone()).or_insert((host, name));
                for_token.extend((block.reason == BlockReason::EcrToken).then_some((*registry, &block.origin)));
            }
        }
    }
    if let Some((_, origin)) = for_token.first() {
        node_role::note_no_fallback(&for_token.iter().map(|(name, _)| *name).collect::<Vec<_>>(), origin, findings);
    }
    let names = |is_missing: &dyn Fn(&Host) -> bool| -> Vec<Node> {
        hosts.values().filter(|(host, _)| is_missing(host)).map(|(_, name)| name.clone()).collect()
    };
    let unresolved = names(&|host| !upstreams::resolves_to_nothing(settings, host));
    let proxied = names(&|host| upstreams::proxy_for(settings, host).is_some());
    append_to_network(settings, "no-proxy", proxied, findings);
    let Some(origin) = unresolved.first().map(|name| name.origin.clone()) else { return };
    let entry = [Node::new_text(BLOCK_ADDRESS.to_string(), &origin), Node::new_list(unresolved, &origin)];
    let entry = Node::new_list(entry, &origin);
    if by_command {
        add_command(settings, entry, findings)
    } else {
        append_to_network(settings, "hosts", vec![entry], findings)
    }
}

/// The registries whose upstreams must be blocked. A leak is the reason that counts, if there are several.
fn wanted<'a>(
    settings: &Node,
    lists: &Lists<'a>,
    registries: &Registries,
    findings: &mut Findings,
) -> BTreeMap<&'a str, Block<'a>> {
    let mut wanted = BTreeMap::new();
    for (registry, name) in lists.mirrors.iter().filter_map(lists::registry) {
        let Some((false, origin)) = registries.fallback_of(registry) else { continue };
        if registry == WILDCARD {
            let message = "Bottlerocket cannot turn fallback off for `\"*\"`, since an upstream is blocked by its name";
            let hint = "list the registries in place of `\"*\"`, or block the upstreams in your network";
            findings.add(Code::Inexpressible, origin, message).hint(hint);
        } else if !is_its_own_mirror(registry, lists) && lists.mirror_for(registry).is_some_and(has_stated_endpoint) {
            wanted.insert(registry, Block { name, reason: BlockReason::NoFallback, origin: origin.clone() });
        }
    }
    if lists.named_mirror(WILDCARD).is_none() {
        advice::note_direct_pulls(registries, "list each registry that must not be reached", findings);
    }
    for (registry, mirror) in upstreams::with_ecr_token(settings, lists) {
        let name = mirror.get("registry").unwrap_or(mirror);
        wanted.insert(registry, Block { name, reason: BlockReason::EcrToken, origin: name.origin.clone() });
    }
    for (registry, name) in lists.credentials.iter().filter_map(lists::registry) {
        let registry = login_name(registry);
        if lists.owner_of_copy(registry).is_some() {
            wanted.insert(registry, Block { name, reason: BlockReason::CopiedLogin, origin: name.origin.clone() });
        }
    }
    wanted
}

/// A host with `plain-http` is given itself as an endpoint, which the user has not asked for.
fn is_stated(endpoint: &Node) -> bool {
    !endpoint.origin.key().is_beneath(&["registries"])
}

fn has_stated_endpoint(mirror: &Node) -> bool {
    mirror.items_at("endpoint").iter().any(is_stated)
}

/// Whether the spec lists `registry` among its own mirrors.
fn is_its_own_mirror(registry: &str, lists: &Lists<'_>) -> bool {
    let Some((host, mirror)) = upstreams::host_of(registry).zip(lists.mirror_for(registry)) else { return false };
    lists::endpoints(mirror).any(|(it, node)| is_stated(node) && it.host.reaches(&host, it.effective_scheme()))
}

fn stated_fallback(registry: &str, block: &Block<'_>, registries: &Registries) -> Option<Obstacle> {
    let (falls_back, origin) = registries.fallback_of(registry)?;
    let problem = "the spec says `fallback = true`".to_owned();
    (falls_back && block.reason != BlockReason::NoFallback).then(|| Obstacle { problem, origin: origin.clone() })
}

fn in_the_name(host: &Host, settings: &Node, block: &Block<'_>) -> Option<Obstacle> {
    let (problem, origin) = if host.address().is_some() || host.is_loopback() {
        ("it has an address, and only a name can be", &block.origin)
    } else if host.name.contains('_') || host.name.ends_with('.') {
        ("`settings.network.hosts` does not take its name", &block.origin)
    } else if upstreams::resolves_to_nothing(settings, host) {
        return None;
    } else {
        ("this gives it another address", &upstreams::addresses(settings, &host.name).next()?.origin)
    };
    Some(Obstacle { problem: problem.to_owned(), origin: origin.clone() })
}

/// The hosts that the node must still reach, each with the first place that names it.
struct NeededHosts<'a> {
    by_name: BTreeMap<String, &'a Origin>,
    /// Those from which images come, under each domain above them.
    pulled_beneath: BTreeMap<String, Vec<(Host, &'a Origin)>>,
}

impl<'a> NeededHosts<'a> {
    fn of(settings: &'a Node, lists: &Lists<'a>, wanted: &BTreeMap<&str, Block<'_>>) -> Self {
        let blocked: BTreeSet<&str> = wanted.keys().map(|name| login_name(name)).collect();
        let endpoints = lists.mirrors.iter().flat_map(lists::endpoints).filter(|(_, node)| is_stated(node));
        let named = lists.mirrors.iter().chain(lists.credentials).filter_map(lists::registry);
        let registries =
            named.chain(containers::stated_pulls(settings)).filter(|(name, _)| !blocked.contains(login_name(name)));
        let pulled = endpoints
            .map(|(endpoint, node)| (endpoint.host, node))
            .chain(registries.filter_map(|(name, node)| Some((upstreams::host_of(name)?, node))));
        let mut needed = Self { by_name: BTreeMap::new(), pulled_beneath: BTreeMap::new() };
        for (host, node) in pulled {
            let name = host.name.to_ascii_lowercase();
            for (dot, _) in name.match_indices('.') {
                needed.pulled_beneath.entry(name[dot + 1..].to_owned()).or_default().push((host.clone(), &node.origin));
            }
            needed.by_name.entry(name).or_insert(&node.origin);
        }
        for node in URLS.iter().flat_map(|key| settings.items_at(key)) {
            if let Some(url) = node.expose().and_then(|url| url.rsplit('@').next()?.parse::<Endpoint>().ok()) {
                needed.by_name.entry(url.host.name.to_ascii_lowercase()).or_insert(&node.origin);
            }
        }
        needed
    }

    /// A block holds for every port of a name, and an entry of `no-proxy` for every name beneath it too.
    fn obstacle_to(&self, host: &Host, settings: &Node) -> Option<Obstacle> {
        let name = host.name.to_ascii_lowercase();
        let (problem, origin) = match self.by_name.get(&name) {
            Some(origin) => ("the node needs that host here", origin),
            None => {
                let (beneath, proxy) = (self.pulled_beneath.get(&name)?, upstreams::proxy_for(settings, host)?);
                let (_, origin) = beneath.iter().find(|(other, _)| proxy.carries(Scheme::Https, other))?;
                ("its entry in `no-proxy` would take this host off the proxy too", origin)
            }
        };
        Some(Obstacle { problem: problem.to_owned(), origin: (*origin).clone() })
    }
}

/// A bootstrap command returns before its settings take effect, and host-ctr may pull in that moment.
fn early_pull(registry: &str, settings: &Node, registries: &Registries) -> Option<Obstacle> {
    let pulled = containers::stated_pulls(settings).find(|(name, _)| *name == registry && !is_private_ecr(name));
    let with_copy = || {
        registries
            .mirrors
            .iter()
            .find(|it| [registry, WILDCARD].contains(&&*it.registry) && it.host_login == Some(true))
    };
    let origin = pulled.map(|(_, source)| &source.origin).or_else(|| Some(&with_copy()?.origin))?;
    let problem = "`eks-managed` can do that only from a bootstrap command, which may be too late for host-ctr";
    Some(Obstacle { problem: problem.to_owned(), origin: origin.clone() })
}

fn refuse(registry: &str, block: &Block<'_>, obstacle: &Obstacle, findings: &mut Findings) {
    let (code, harm, hint) = match block.reason {
        BlockReason::CopiedLogin => (
            Code::LoginOfferedToUpstream,
            "would be offered its mirror's login",
            format!("{}, and set `host-login = false` for `{registry}` under `[mirrors]`", containers::POINT_AT_MIRROR),
        ),
        BlockReason::EcrToken => (
            Code::EcrTokenOffered,
            "would be offered the node's ECR token",
            "remove that cause, or name the cache in the images themselves".to_owned(),
        ),
        BlockReason::NoFallback => (
            Code::Inexpressible,
            "has `fallback = false`",
            "remove that cause, or remove `fallback = false` and block the upstream in your network".to_owned(),
        ),
    };
    let message = format!("`{registry}` {harm}, and cannot be blocked, because {}", obstacle.problem);
    let finding = findings.add(code, &obstacle.origin, message).hint(hint);
    if !obstacle.origin.is_same_place(&block.origin) {
        finding.also(&block.origin, "this needs the block");
    }
}

/// EKS cannot merge `hosts`, whose items are of two types.
fn add_command(settings: &mut Node, entry: Node, findings: &mut Findings) {
    let origin = entry.origin.clone();
    let hosts = Node::new_list([entry], &origin).under(&["network", "hosts"]);
    let json = hosts.as_json_text();
    if !commands::add_essential(settings, COMMAND, ["set".into(), "--json".into(), json], &origin) {
        report_malformed(&origin, &format!("bootstrap-commands.{COMMAND}"), findings);
    }
}
