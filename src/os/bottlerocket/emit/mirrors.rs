//! Builds the `mirrors` list.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::drop_repeats;
use crate::document::{Node, Value};
use crate::model::registry::{Endpoint, Host, Scheme, WILDCARD, api_host, is_private_ecr};
use crate::model::settings::lists::{self, Lists, registry};
use crate::os::bottlerocket::{containers, upstreams};
use crate::plan::advice::BareMirrors;
use crate::report::{Code, Findings};
use crate::resolve::{PlainHttp, Registries};
use crate::secret::Text;
use crate::source::Origin;

pub fn gather(mut mirrors: Vec<Node>, registries: &Registries, is_ecs: bool, findings: &mut Findings) -> Vec<Node> {
    let plain_http = PlainHttp::among(&registries.hosts);
    for endpoint in mirrors.iter_mut().filter_map(endpoint_list).flatten() {
        make_scheme_explicit(endpoint, &plain_http, findings);
    }
    for mirror in &registries.mirrors {
        let Some(mut endpoints) = mirror.endpoints.clone() else { continue };
        if is_ecs {
            endpoints.iter_mut().for_each(leave_v2_to_docker);
        }
        mirrors.push(entry(&mirror.registry, endpoints, &mirror.origin));
    }
    drop_repeats(&mut mirrors, |name| name, |first, second| api_roots(first) != api_roots(second), findings);
    give_endpoints_to_bare_options(&mut mirrors, registries, findings);
    check_plain_http_hosts(&mirrors, registries, findings);
    reach_plain_http_hosts(&mut mirrors, registries);
    mirrors
}

pub fn keep_wildcard_in_force(mirrors: &mut Vec<Node>, credentials: &[Node], findings: &mut Findings) {
    let lists = Lists::new(mirrors, credentials);
    let Some(endpoints) = lists.named_mirror(WILDCARD).and_then(|wildcard| wildcard.get("endpoint")) else {
        return;
    };
    let mut added = Vec::new();
    for (name, node) in lists.hiding_wildcard() {
        let message = format!(
            "`{name}` gets the `\"*\"` endpoints as a mirror of its own, because from 1.56.0 its login would hide \
                 that mirror"
        );
        findings.add(Code::WildcardKept, &node.origin, message);
        let name = Text::new(name, node.text().is_some_and(Text::is_secret));
        added.push(lists::mirror(Node::new_text(name, &node.origin), endpoints.clone()));
    }
    added.dedup_by(|next, kept| next.expose_at("registry") == kept.expose_at("registry"));
    mirrors.append(&mut added);
}

/// host-ctr offers the login of an image's registry to all its mirrors. A registry that is its own endpoint has none.
pub fn keep_logins_from_wildcard(
    mirrors: &mut Vec<Node>,
    credentials: &[Node],
    settings: &Node,
    is_ecs: bool,
    findings: &mut Findings,
) {
    let lists = Lists::new(mirrors, credentials);
    let mut added = BTreeMap::new();
    for (name, source) in containers::stated_pulls(settings).filter(|(name, _)| !is_private_ecr(name)) {
        // If the `*` mirror has a login too, the two conflict, and that is reported with the copy for host-ctr.
        let is_exposed = lists.named_mirror(name).is_none()
            && lists.mirror_credentials(name).is_empty()
            && !upstreams::mirrors_offered_login(&lists, name).is_empty();
        if !is_exposed || added.contains_key(name) {
            continue;
        }
        let message =
            format!("`{name}` is pulled from directly, because host-ctr would offer its login to the `\"*\"` mirror");
        findings
            .add(Code::Repaired, &source.origin, message)
            .hint("this holds for pods too; to keep the mirror, point this `source` at it");
        let text = |text: String| Node::new_text(Text::new(text, source.first_secret().is_some()), &source.origin);
        let mut endpoint = text(format!("https://{}/v2", api_host(name)));
        if is_ecs {
            leave_v2_to_docker(&mut endpoint);
        }
        added.insert(name, lists::mirror(text(name.to_owned()), Node::new_list([endpoint], &source.origin)));
    }
    mirrors.extend(added.into_values());
}

fn entry(name: &str, endpoints: Vec<Node>, origin: &Origin) -> Node {
    lists::mirror(Node::new_text(name, origin), Node::new_list(endpoints, origin))
}

fn endpoint_list(mirror: &mut Node) -> Option<&mut Vec<Node>> {
    mirror.get_mut("endpoint")?.list_mut()
}

fn rewrite(node: &mut Node, endpoint: &Endpoint) {
    node.value = Value::Text(Text::new(endpoint.to_string(), node.text().is_some_and(Text::is_secret)));
}

/// Consumers guess a missing scheme differently, and some releases mishandle a default port.
fn make_scheme_explicit(node: &mut Node, plain_http: &PlainHttp<'_>, findings: &mut Findings) {
    let Some(written) = node.expose().and_then(|text| text.parse::<Endpoint>().ok()) else {
        return;
    };
    let is_plain_http = written.scheme.is_none() && plain_http.switch(&written.host, Scheme::Http).is_some();
    let scheme = if is_plain_http { Scheme::Http } else { written.effective_scheme() };
    let repaired = written.clone().with_scheme(scheme);
    if repaired != written {
        rewrite(node, &repaired);
        let message = format!("this endpoint is written as `{repaired}`, with its scheme and no default port");
        findings.add(Code::Repaired, &node.origin, message);
    }
}

/// Docker appends `/v2` itself, and the other consumers do where there is no path.
fn leave_v2_to_docker(node: &mut Node) {
    if let Some(endpoint) =
        node.expose().and_then(|text| text.parse::<Endpoint>().ok()).filter(|endpoint| endpoint.path == "/v2")
    {
        rewrite(node, &Endpoint { path: String::new(), ..endpoint });
    }
}

fn api_roots(mirror: &Node) -> Vec<Endpoint> {
    let with_path = |endpoint: Endpoint| {
        if endpoint.path.is_empty() { endpoint.into_api_root() } else { endpoint }
    };
    lists::endpoints(mirror).map(|(endpoint, _)| with_path(endpoint)).collect()
}

/// `"public.ecr.aws" = { host-login = false }` applies to the mirror that the registry has anyway.
fn give_endpoints_to_bare_options(mirrors: &mut Vec<Node>, registries: &Registries, findings: &mut Findings) {
    let lists = Lists::new(mirrors, &[]);
    let mut added = Vec::new();
    for mirror in registries.mirrors.iter().filter(|mirror| lists.named_mirror(&mirror.registry).is_none()) {
        match lists.named_mirror(WILDCARD) {
            Some(wildcard) => {
                added.push(entry(&mirror.registry, wildcard.items_at("endpoint").to_vec(), &mirror.origin))
            }
            None => mirror.report_no_endpoints(findings),
        }
    }
    mirrors.append(&mut added);
}

/// A login under the wrong name is found in the finished lists, but `plain-http` leaves no trace there.
fn check_plain_http_hosts(mirrors: &[Node], registries: &Registries, findings: &mut Findings) {
    let endpoints: Vec<Endpoint> = mirrors.iter().flat_map(lists::endpoints).map(|(endpoint, _)| endpoint).collect();
    let address =
        |host: &Host, scheme: Scheme| (host.name.to_ascii_lowercase(), host.port.unwrap_or(scheme.default_port()));
    let with_settings: HashSet<_> = registries.hosts.iter().map(|it| address(&it.host, it.scheme())).collect();
    let upstreams = mirrors.iter().filter_map(registry).filter_map(|(name, _)| name.parse().ok());
    let mut in_use: HashSet<_> = upstreams.map(|host| address(&host, Scheme::Http)).collect();
    in_use.extend(endpoints.iter().map(|it| address(&it.host, it.effective_scheme())));
    let bare = endpoints.iter().filter(|it| !with_settings.contains(&address(&it.host, it.effective_scheme())));
    let bare = BareMirrors(bare.map(|endpoint| (&*endpoint.host.name, &endpoint.host)).collect());
    for settings in registries.hosts.iter().filter(|settings| settings.plain_http.is_some() && settings.login.is_none())
    {
        if !in_use.contains(&address(&settings.host, Scheme::Http)) {
            bare.report_near_miss(settings, findings);
        }
    }
}

/// The OS has no switch for plain HTTP, so such a host becomes its own last mirror.
fn reach_plain_http_hosts(mirrors: &mut Vec<Node>, registries: &Registries) {
    let named = mirrors.iter().enumerate().rev().filter_map(|(index, it)| Some((registry(it)?.0.to_owned(), index)));
    let mut positions: HashMap<String, usize> = named.collect();
    let of_wildcard = positions.get(WILDCARD).copied();
    for (host, origin) in registries.hosts.iter().filter_map(|host| Some((&host.host, host.plain_http.as_ref()?))) {
        let name = host.to_string();
        let direct = Endpoint { scheme: None, host: host.clone(), path: String::new() }.with_scheme(Scheme::Http);
        let is_direct = |(endpoint, _): (Endpoint, &Node)| {
            endpoint.host == direct.host && matches!(endpoint.path.as_str(), "" | "/v2")
        };
        let index = *positions.entry(name.clone()).or_insert_with(|| {
            let wildcard = of_wildcard.map(|index| &mirrors[index]);
            let wildcard = wildcard
                .filter(|wildcard| lists::endpoints(wildcard).all(|(endpoint, _)| endpoint.host != direct.host));
            let inherited = wildcard.map(|wildcard| wildcard.items_at("endpoint").to_vec());
            mirrors.push(entry(&name, inherited.unwrap_or_default(), origin));
            mirrors.len() - 1
        });
        if !lists::endpoints(&mirrors[index]).any(is_direct)
            && let Some(endpoints) = endpoint_list(&mut mirrors[index])
        {
            endpoints.push(Node::new_text(direct.to_string().as_str(), origin));
        }
    }
}
