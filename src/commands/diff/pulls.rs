//! Finds the pulls that go to other hosts than before, or by another way.

use std::collections::BTreeSet;

use crate::base::Keyword;
use crate::model::registry::Image;
use crate::os::pulls::{Hop, PullConfig, Puller};
use crate::os::view::NodeView;
use crate::report::{Concealed, Findings};

#[derive(PartialEq, Eq, Hash)]
pub struct PullChange {
    pub registry: String,
    pub puller: &'static str,
    /// The places that are asked, in order.
    pub old: Vec<PullPlace>,
    pub new: Vec<PullPlace>,
}

#[derive(PartialEq, Eq, Hash)]
pub struct PullPlace {
    pub url: String,
    /// Whether it is known to be reached through the proxy.
    pub is_proxied: bool,
}

pub fn compare((old, new): (NodeView, NodeView), concealed: [&Concealed; 2]) -> Vec<PullChange> {
    let mask = |text: String| concealed.iter().fold(text, |text, concealed| concealed.mask(&text));
    let read = |node: NodeView| node.pull_config(None, &mut Findings::default());
    let Some((old, new)) = read(old).zip(read(new)) else { return Vec::new() };
    let of_the_node: BTreeSet<String> =
        [&old, &new].iter().flat_map(|it| it.own_routes()).map(|it| it.image.registry).collect();
    let registries: BTreeSet<String> = old
        .containerd()
        .registries()
        .into_iter()
        .chain(new.containerd().registries())
        .chain(of_the_node.clone())
        .collect();
    let mut changes = Vec::new();
    for registry in registries {
        let places = |pulls: &PullConfig| -> Vec<(Puller, Vec<PullPlace>)> {
            let place = |hop: &Hop| PullPlace {
                url: mask(hop.root.to_string()),
                is_proxied: pulls.is_proxied(hop) == Some(true),
            };
            let routes = pulls.routes(&Image::any_on(&registry)).into_iter();
            routes
                .map(|route| (route.puller, route.hops.iter().filter(|hop| !hop.is_blocked).map(place).collect()))
                .collect()
        };
        for ((puller, old), (_, new)) in places(&old).into_iter().zip(places(&new)) {
            if old != new && (puller != Puller::HostContainers || of_the_node.contains(&registry)) {
                changes.push(PullChange { registry: mask(registry.clone()), puller: puller.word(), old, new });
            }
        }
    }
    changes
}
