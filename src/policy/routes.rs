//! `mirrored`, `never-upstream` and `trusts`, on the same model of pulls that `explain` prints.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use super::claim::{Claim, Doubt};
use crate::model::certificate::{self, Certificate};
use crate::model::registry::{DOCKER_HUB, Image, WILDCARD, means_docker_hub};
use crate::os::pulls::entries::is_known;
use crate::os::pulls::{Hop, Pem, PullConfig, Puller, Route};
use crate::resolve::Bundle;

/// A CA file, and its certificates if they are known.
type CaFile = (Pem, Option<Vec<Certificate>>);

/// The pulls of one node. What several rules ask for is worked out once.
pub struct Pulls {
    config: PullConfig,
    of_workloads: RefCell<HashMap<String, Rc<Route>>>,
    of_node: OnceCell<Vec<Rc<Route>>>,
    /// The trusted files, and the distrusted ones.
    ca_files: OnceCell<[Vec<CaFile>; 2]>,
}

impl Pulls {
    pub fn new(config: PullConfig) -> Self {
        Self { config, of_workloads: RefCell::default(), of_node: OnceCell::new(), ca_files: OnceCell::new() }
    }

    fn of_workloads(&self, registry: &str) -> Rc<Route> {
        let route = || Rc::new(self.config.route_of_workloads(&Image::any_on(registry)));
        Rc::clone(self.of_workloads.borrow_mut().entry(registry.to_owned()).or_insert_with(route))
    }

    fn of_node(&self) -> &[Rc<Route>] {
        self.of_node.get_or_init(|| self.config.own_routes().into_iter().map(Rc::new).collect())
    }

    fn ca_files(&self) -> &[Vec<CaFile>; 2] {
        self.ca_files.get_or_init(|| {
            let routes = Vec::from_iter(self.config.containerd().registries().iter().map(|it| self.of_workloads(it)));
            let of_registries = routes.iter().flat_map(|route| &route.hops).flat_map(|hop| &hop.tls.cas);
            let read = |pem: &Pem| certificate::read(pem.content.as_ref()?.expose()?.as_bytes()).ok();
            let file = |pem: &Pem| (pem.clone(), read(pem));
            [
                self.config.trusted.iter().chain(of_registries).map(file).collect(),
                self.config.distrusted.iter().map(file).collect(),
            ]
        })
    }
}

pub fn mirrored(pulls: &Pulls, registry: &str) -> Claim {
    for_each_route(pulls, registry, |route, first, subject| {
        if is_upstream(first, route) {
            let in_full = pulls.config.routes(&route.image).into_iter().find(|it| it.puller == route.puller);
            let unused = in_full.iter().flat_map(|it| &it.unused).map(|unused| &unused.entry.origin).next();
            let place = route.discarded.as_ref().map(|file| &file.origin).or(unused);
            Claim::fail(first.origin.as_ref(), format!("{subject} start at the upstream"))
                .shown_at(first.origin.as_ref().or(place))
        } else if route.takes_layers_from_upstream {
            Claim::fail(
                first.origin.as_ref(),
                format!("{subject} take their layers from the upstream, because of SOCI"),
            )
        } else {
            unknown_host(first).unwrap_or_else(|| Claim::pass(first.origin.as_ref()))
        }
    })
}

pub fn never_upstream(pulls: &Pulls, registry: &str) -> Claim {
    for_each_route(pulls, registry, |route, first, subject| {
        let is_open = |hop: &Hop| is_docker_hub(hop, route) && !hop.is_upstream(&route.image);
        if !route.reaches_upstream() && !route.hops.iter().any(is_open) {
            return route.hops.iter().find_map(unknown_host).unwrap_or_else(|| Claim::pass(first.origin.as_ref()));
        }
        let stated = route
            .hops
            .iter()
            .find(|hop| is_upstream(hop, route) && !hop.is_blocked)
            .and_then(|hop| hop.origin.as_ref());
        let verb = if is_upstream(first, route) { "go" } else { "fall back" };
        Claim::fail(stated, format!("{subject} {verb} to the upstream")).shown_at(stated.or(first.origin.as_ref()))
    })
}

/// The worst claim about the pulls of workloads from `registry`, and about those that the node makes for itself.
/// `judge` is given a route, its first hop, and how a message names its pulls.
fn for_each_route(pulls: &Pulls, registry: &str, judge: impl Fn(&Route, &Hop, &str) -> Claim) -> Claim {
    let mut routes = vec![pulls.of_workloads(registry)];
    if registry == WILDCARD {
        // An entry of its own hides `*` from a registry. A mirror has no upstream to keep away from.
        routes.extend(
            pulls.config.containerd().registries().iter().filter(|it| *it != WILDCARD).map(|it| pulls.of_workloads(it)),
        );
        let mirrors = routes.iter().flat_map(|route| route.hops.iter().filter(|hop| !hop.is_upstream(&route.image)));
        let mirrors = Vec::from_iter(mirrors.map(|hop| hop.root.clone()));
        routes.retain(|route| !mirrors.iter().any(|mirror| mirror.serves(&route.image.registry)));
    } else {
        let is_of_host =
            |route: &&Rc<Route>| route.puller == Puller::HostContainers && route.image.registry == registry;
        routes.extend(pulls.of_node().iter().filter(is_of_host).cloned());
    }
    let claim = |route: &Rc<Route>| {
        let source = match &route.image {
            image if *image == Image::any_on(WILDCARD) => "a registry that has no entry".to_owned(),
            image => format!("`{}`", image.registry),
        };
        let puller = if route.puller == Puller::HostContainers { "the host's own pulls" } else { "pulls" };
        match route.hops.first().filter(|_| route.cannot_start.is_none()) {
            Some(first) => judge(route, first, &format!("{puller} from {source}")),
            None => Doubt::may_override(None, format!("{puller} from {source} cannot start")).as_claim(),
        }
    };
    routes.iter().map(claim).max_by_key(Claim::rank).unwrap_or_else(Claim::not_applicable)
}

fn is_upstream(hop: &Hop, route: &Route) -> bool {
    is_docker_hub(hop, route) || hop.is_upstream(&route.image)
}

/// Docker Hub has several names.
fn is_docker_hub(hop: &Hop, route: &Route) -> bool {
    route.image.registry == DOCKER_HUB && means_docker_hub(&hop.root.host)
}

/// A host of which nothing is known may be the upstream itself. Any other shows by a part of its name that it is not.
fn unknown_host(hop: &Hop) -> Option<Claim> {
    let host = &hop.root.host;
    let has_known_part =
        || host.split('}').map(|part| part.split("${").next().unwrap_or(part)).any(|it| it.contains('.'));
    (hop.root.is_unread() || (!is_known(host) && !has_known_part()))
        .then(|| Claim::undecided(hop.origin.as_ref(), "the address of this mirror is not known here".to_owned()))
}

/// A CA counts if the whole node trusts it, or if it is trusted for a registry.
pub fn trusts(pulls: &Pulls, bundle: &Bundle) -> Claim {
    if bundle.unknown.is_some() {
        return Doubt::may_override(Some(&bundle.origin), "`check` does not read this source").as_claim();
    }
    let [trusted, distrusted] = pulls.ca_files();
    let claim = |wanted| {
        let holder = |pems: &[CaFile]| {
            pems.iter()
                .find(|(_, all)| all.as_ref().is_some_and(|all| all.contains(wanted)))
                .map(|(pem, _)| pem.origin.clone())
        };
        match (holder(distrusted), holder(trusted), trusted.iter().find(|(_, all)| all.is_none())) {
            (Some(place), ..) => Claim::fail(Some(&place), format!("the node distrusts {}", bundle.name)),
            (_, Some(place), _) => Claim::pass(Some(&place)),
            (.., Some((pem, _))) => {
                Doubt::may_add(Some(&pem.origin), "the content of this CA is not known here").as_claim()
            }
            _ => Claim::fail(None, format!("the node does not trust {}", bundle.name)),
        }
    };
    bundle.certificates.iter().map(claim).max_by_key(Claim::rank).unwrap_or_else(Claim::not_applicable)
}
