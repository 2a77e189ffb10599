//! Host and bootstrap containers: the images that host-ctr pulls.

use crate::document::Node;
use crate::model::registry::registry_of;

pub const POINT_AT_MIRROR: &str = "point the `source` of each host and bootstrap container at the mirror";

pub struct Container<'a> {
    pub name: &'a str,
    pub is_bootstrap: bool,
    pub node: &'a Node,
}

pub fn all(settings: &Node) -> impl Iterator<Item = Container<'_>> {
    let group =
        |key, is_bootstrap| settings.entries_at(key).map(move |(name, node)| Container { name, is_bootstrap, node });
    group("host-containers", false)
        .chain(group("bootstrap-containers", true))
        .filter(|container| container.node.table().is_some())
}

/// The bootstrap containers that this document switches on.
pub fn running_bootstrap(settings: &Node) -> impl Iterator<Item = Container<'_>> {
    all(settings).filter(|container| container.is_bootstrap && container.is_on() == Some(true))
}

/// The bootstrap containers that this document does not switch off.
pub fn possible_bootstrap(settings: &Node) -> impl Iterator<Item = Container<'_>> {
    all(settings).filter(|container| container.is_bootstrap && container.is_on() != Some(false))
}

/// The registries that stated images come from, each with its `source`. User data is often a
/// fragment, so a container counts unless it is switched off in so many words.
pub fn stated_pulls(settings: &Node) -> impl Iterator<Item = (&str, &Node)> {
    let sources = all(settings)
        .filter(|container| container.is_on() != Some(false))
        .filter_map(|container| container.node.get("source"));
    sources.filter_map(|source| Some((registry_of(source.expose()?)?, source)))
}

impl Container<'_> {
    /// `None` if this document does not say.
    pub fn is_on(&self) -> Option<bool> {
        if self.is_bootstrap {
            self.node.expose_at("mode").map(|mode| mode != "off")
        } else {
            self.node.flag("enabled")
        }
    }

    pub fn is_built_in(&self) -> bool {
        !self.is_bootstrap && matches!(self.name, "admin" | "control")
    }

    /// Whether it runs the image that the OS names for it.
    pub fn runs_default_image(&self) -> bool {
        (self.is_bootstrap || self.is_built_in()) && self.is_on() == Some(true) && self.node.get("source").is_none()
    }
}
