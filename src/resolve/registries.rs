//! The mirrors, hosts and CAs that a spec asks for, with their sources read. They are the same for every OS.

use super::{Bundle, HostSettings, Mirror, PlainHttp, ProxySettings, ReadLevel, Resolver};
use crate::document::Node;
use crate::model::registry::{Image, WILDCARD};
use crate::model::{Expr, ValueRole};
use crate::report::Code;
use crate::source::Origin;

/// What `[mirrors]`, `[registries]`, `[trust]`, `[proxy]` and `[target]` say about pulling images.
pub struct Registries {
    pub mirrors: Vec<Mirror>,
    pub hosts: Vec<HostSettings>,
    /// The CAs of `[trust]`, and then that of the proxy.
    pub trust: Vec<Bundle>,
    pub proxy: Option<ProxySettings>,
    /// Whether `[target]` lets pulls fall back to the upstream, and where it says so.
    fallback: Option<(bool, Origin)>,
    pub pause_image: Option<Node>,
    /// Whether the run reads secrets. If it does not, it treats a literal secret as unread too.
    pub has_secrets_read: bool,
}

impl Registries {
    /// Each list is sorted by name, so that the order of a spec's lines does not reach the output.
    pub fn read(spec: &Node<Expr>, resolver: &mut Resolver<'_, '_>) -> Self {
        let sorted = |table: &str| {
            let mut entries: Vec<_> = spec.entries_at(table).collect();
            entries.sort_by_key(|(name, _)| *name);
            entries.into_iter()
        };
        let hosts: Vec<_> =
            sorted("registries").filter_map(|(name, entry)| HostSettings::read(name, entry, resolver)).collect();
        let plain_http = PlainHttp::among(&hosts);
        let mirrors =
            sorted("mirrors").filter_map(|(name, entry)| Mirror::read(name, entry, &plain_http, resolver)).collect();
        let cas = sorted("trust").chain(spec.at("proxy.ca").map(|sources| ("proxy", sources)));
        let trust = cas.map(|(name, sources)| Bundle::read(name, sources, resolver)).collect();
        let proxy = spec.get("proxy").and_then(|table| ProxySettings::read(table, resolver));
        let fallback = spec.get("target").and_then(|target| stated_flag(target, "fallback"));
        let pause_image = spec.at("target.pause-image").map(|image| read_image(image, resolver));
        Self {
            mirrors,
            hosts,
            trust,
            proxy,
            fallback,
            pause_image,
            has_secrets_read: resolver.read_level > ReadLevel::Public,
        }
    }

    /// Where `[target]` turns fallback to the upstream off.
    pub fn no_fallback(&self) -> Option<&Origin> {
        self.fallback.as_ref().filter(|(falls_back, _)| !falls_back).map(|(_, origin)| origin)
    }

    /// What the spec says of fallback for `registry`: in its own entry, in that of `*` whose endpoints it has, or in
    /// `[target]`.
    pub fn fallback_of(&self, registry: &str) -> Option<(bool, &Origin)> {
        let entry = |name: &str| Some(&self.mirrors[self.mirrors.binary_search_by_key(&name, |it| &it.registry).ok()?]);
        let own = entry(registry);
        let wildcard = if own.is_none_or(|own| own.endpoints.is_none()) { entry(WILDCARD) } else { None };
        let stated = own.into_iter().chain(wildcard).find_map(|mirror| mirror.fallback.as_ref());
        stated.or(self.fallback.as_ref()).map(|(falls_back, origin)| (*falls_back, origin))
    }

    pub fn is_empty(&self) -> bool {
        self.mirrors.is_empty()
            && self.hosts.is_empty()
            && self.trust.is_empty()
            && self.proxy.is_none()
            && self.pause_image.is_none()
    }
}

fn read_image(node: &Node<Expr>, resolver: &mut Resolver<'_, '_>) -> Node {
    let image = resolver.node(node, ValueRole::Public);
    if let Some(Err(fault)) = image.expose().map(str::parse::<Image>) {
        let hint = "write it as in a pod, such as `registry.k8s.io/pause:3.10`";
        resolver.findings.add(Code::InvalidSpec, &node.origin, format!("this image name {fault}")).hint(hint);
    }
    image
}

/// Where `key` is set, if it is set to `value`.
pub fn switched(table: &Node<Expr>, key: &str, value: bool) -> Option<Origin> {
    if table.flag(key) == Some(value) { Some(table.get(key)?.origin.on_key()) } else { None }
}

/// The value of `key`, and where it is set.
pub fn stated_flag(table: &Node<Expr>, key: &str) -> Option<(bool, Origin)> {
    table.flag(key).zip(table.get(key).map(|node| node.origin.on_key()))
}
