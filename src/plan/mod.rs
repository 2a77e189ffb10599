//! The mirrors, hosts and CAs that a spec asks for, with their sources read. It knows no OS.

pub mod advice;
mod client;
mod hosts;
mod mirrors;
pub mod routing;
pub mod scripts;
pub mod size;
mod target;
mod trust;

pub use self::client::ClientIdentity;
pub use self::hosts::{HostSettings, PlainHttp};
pub use self::mirrors::Mirror;
pub use self::target::{os, read as target};
pub use self::trust::Bundle;
use crate::document::Node;
use crate::model::expr::Expr;
use crate::model::registry::Image;
use crate::model::value_role::ValueRole;
use crate::report::Code;
use crate::report::origin::Origin;
use crate::resolve::Resolver;

pub struct Plan {
    pub mirrors: Vec<Mirror>,
    pub hosts: Vec<HostSettings>,
    pub trust: Vec<Bundle>,
    /// Where `[target]` turns fallback to the upstream off.
    pub no_fallback: Option<Origin>,
    pub pause_image: Option<Node>,
}

impl Plan {
    /// Each list is sorted by name, so that the order of a spec's lines does not reach the output.
    pub fn new(spec: &Node<Expr>, resolver: &mut Resolver<'_>) -> Self {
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
        let trust = sorted("trust").map(|(name, sources)| Bundle::read(name, sources, resolver)).collect();
        let no_fallback = spec.get("target").and_then(|target| switched(target, "fallback", false));
        let pause_image = spec.at("target.pause-image").map(|image| read_image(image, resolver));
        Self { mirrors, hosts, trust, no_fallback, pause_image }
    }

    pub fn is_empty(&self) -> bool {
        self.mirrors.is_empty() && self.hosts.is_empty() && self.trust.is_empty() && self.pause_image.is_none()
    }
}

fn read_image(node: &Node<Expr>, resolver: &mut Resolver<'_>) -> Node {
    let image = resolver.node(node, ValueRole::Public);
    if let Some(Err(fault)) = image.expose().map(str::parse::<Image>) {
        resolver
            .findings
            .add(Code::InvalidSpec, &node.origin, format!("this image name {fault}"))
            .hint("write it as in a pod, such as `registry.k8s.io/pause:3.10`");
    }
    image
}

/// Where `key` is set, if it is set to `value`.
fn switched(table: &Node<Expr>, key: &str, value: bool) -> Option<Origin> {
    table.get(key).filter(|_| table.flag(key) == Some(value)).map(|node| node.origin.on_key())
}
