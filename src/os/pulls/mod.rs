//! How each program on a node routes a pull. The models read what the node is given, never a spec.

pub mod entries;
pub mod files;
mod root;
pub mod rules;
pub mod unused;
pub mod values;

pub use self::root::ApiRoot;
use self::unused::Unused;
use super::bottlerocket::pulls::Pullers;
use super::containerd::pulls::{Containerd, Stop};
use crate::base::Keyword;
use crate::document::Node;
use crate::model::Proxy;
use crate::model::registry::ecr::{self, Pattern};
use crate::model::registry::{Image, Login, WILDCARD, api_host};
use crate::resolve::RouteTotals;
use crate::source::Origin;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Puller {
    Pods,
    HostContainers,
    Tasks,
}

impl Keyword for Puller {
    const WHAT: &'static str = "a puller";
}

/// A certificate or a key that the node is told to use.
#[derive(Clone)]
pub struct Pem {
    /// Its path on the node, or its name in the user data.
    pub name: String,
    /// `None` for a file that is not among those given.
    pub content: Option<Node>,
    pub origin: Origin,
}

#[derive(Clone, Default)]
pub struct Tls {
    pub cas: Vec<Pem>,
    /// The certificate and the key.
    pub client: Option<[Pem; 2]>,
    pub skips_verification: bool,
    /// Whether any TLS key is present, even one that changes nothing.
    pub is_set: bool,
}

impl Tls {
    pub fn new(cas: Vec<Pem>, client: Option<[Pem; 2]>, skips_verification: bool) -> Self {
        Self { is_set: skips_verification || !cas.is_empty() || client.is_some(), cas, client, skips_verification }
    }

    pub fn files(&self) -> impl Iterator<Item = &Pem> {
        self.cas.iter().chain(self.client.iter().flatten())
    }
}

#[derive(Clone)]
pub struct Credential {
    /// The name that it is filed under.
    pub name: String,
    pub login: Login,
    pub origin: Origin,
}

/// One place at which the manifest is asked for.
#[derive(Clone)]
pub struct Hop {
    pub root: ApiRoot,
    /// The repository after any rewrite.
    pub repository: String,
    pub tls: Tls,
    /// A plain HTTP host that is asked over TLS first.
    pub tries_https_first: bool,
    pub credential: Option<Credential>,
    /// Whether the kubelet passes the token of the node's IAM role, which takes the place of any login.
    pub gets_ecr_token: bool,
    /// Whether the node resolves the host's name to an address at which nothing answers.
    pub is_blocked: bool,
    /// The host whose password this is, if it is another.
    pub meant_for: Option<String>,
    /// The names of the headers that go with every request.
    pub headers: Vec<String>,
    /// Where the header `Authorization` is set, if it is among them.
    pub login_header: Option<Origin>,
    /// Whether the image's registry is named in a query, as containerd does for a mirror.
    pub names_registry: bool,
    /// Whether Docker's own client asks, which gets its token in another way than containerd.
    pub is_by_docker: bool,
    /// `None` for what the runtime does by itself.
    pub origin: Option<Origin>,
}

impl Hop {
    pub fn new(root: ApiRoot, image: &Image, origin: Option<&Origin>) -> Self {
        Self {
            names_registry: root.host != image.registry && root.host != api_host(&image.registry),
            root,
            repository: image.repository.clone(),
            tls: Tls::default(),
            tries_https_first: false,
            credential: None,
            gets_ecr_token: false,
            is_blocked: false,
            meant_for: None,
            headers: Vec::new(),
            login_header: None,
            is_by_docker: false,
            origin: origin.cloned(),
        }
    }

    pub fn url(&self, image: &Image) -> String {
        let query =
            if self.names_registry { format!("?ns={}", root::in_query(&image.registry)) } else { String::new() };
        format!("{}/{}/manifests/{}{query}", self.root, self.repository, image.reference)
    }

    pub fn has_login(&self) -> bool {
        self.credential.is_some() || self.login_header.is_some() || self.gets_ecr_token
    }

    pub fn is_upstream(&self, image: &Image) -> bool {
        self.root.serves(&image.registry)
    }
}

/// A file that the runtime drops whole, and why.
#[derive(Clone)]
pub struct Discarded {
    pub file: String,
    pub reason: String,
    pub origin: Origin,
}

pub struct Route {
    pub image: Image,
    pub puller: Puller,
    /// Each is asked if the one before fails.
    pub hops: Vec<Hop>,
    pub discarded: Option<Discarded>,
    /// Why the pull fails before its first request.
    pub cannot_start: Option<String>,
    /// Whether the SOCI snapshotter asks the upstream for the layers, whichever hop has the manifest.
    pub takes_layers_from_upstream: bool,
    pub remarks: Vec<String>,
    /// The entries that look meant for this route, and do not apply to it.
    pub unused: Vec<Unused>,
}

impl Route {
    pub fn new(image: &Image, puller: Puller) -> Self {
        Self {
            image: image.clone(),
            puller,
            hops: Vec::new(),
            discarded: None,
            cannot_start: None,
            takes_layers_from_upstream: false,
            remarks: Vec::new(),
            unused: Vec::new(),
        }
    }

    pub fn add_to<'a>(&self, totals: &'a mut RouteTotals) -> &'a RouteTotals {
        totals.routes += 1;
        totals.hops += self.hops.len().saturating_sub(1) + self.unused.len();
        totals.bytes += self.hops.iter().map(|hop| hop.root.host.len() + hop.root.path.len()).sum::<usize>();
        totals
    }

    pub fn reaches_upstream(&self) -> bool {
        let mut upstream = self.hops.iter().filter(|hop| hop.is_upstream(&self.image)).peekable();
        if upstream.peek().is_none() { self.takes_layers_from_upstream } else { upstream.any(|hop| !hop.is_blocked) }
    }

    /// Marks the upstream if it is offered the password of one of `mirrors`, unless a spec gave it that one itself.
    pub fn mark_password_of_mirror(&mut self, mirrors: &[Credential]) {
        for hop in self.hops.iter_mut().filter(|hop| hop.root.serves(&self.image.registry)) {
            let Some(offered) = &hop.credential else { continue };
            let is_copy = |of_mirror: &&Credential| {
                let is_declared = offered.origin.key().is_beneath(&["registries"]);
                of_mirror.name != offered.name
                    && of_mirror.login.is_same_as(&offered.login)
                    && (!is_declared || offered.origin.is_same_place(&of_mirror.origin))
            };
            hop.meant_for = mirrors.iter().find(is_copy).map(|of_mirror| of_mirror.name.clone());
        }
    }
}

/// All that decides where a node's pulls go.
pub struct PullConfig {
    pub runtime: Runtime,
    /// CAs that the whole node trusts beside the public ones.
    pub trusted: Vec<Pem>,
    /// CAs that it does not trust, though they may be public.
    pub distrusted: Vec<Pem>,
    /// The store from which the node gets further settings, if their content is not known here.
    pub fetched_at_boot: Option<String>,
    /// The image patterns of the kubelet's ECR credential provider, as far as the node is known to have one.
    pub ecr_patterns: Vec<String>,
    pub has_soci: bool,
    pub proxy: Option<Proxy>,
}

pub enum Runtime {
    Containerd(Box<Containerd>),
    Bottlerocket(Box<Pullers>),
}

impl PullConfig {
    pub fn of(containerd: Containerd, trusted: Vec<Pem>) -> Self {
        Self {
            has_soci: containerd.has_soci,
            runtime: Runtime::Containerd(Box::new(containerd)),
            trusted,
            distrusted: Vec::new(),
            fetched_at_boot: None,
            ecr_patterns: Vec::new(),
            proxy: None,
        }
    }

    /// The CAs beside the public ones that may vouch for this hop.
    pub fn cas_of<'a>(&'a self, hop: &'a Hop) -> impl Iterator<Item = &'a Pem> {
        let is_verified = !hop.tls.skips_verification && (!hop.root.is_plain_http() || hop.tries_https_first);
        hop.tls.cas.iter().chain(&self.trusted).filter(move |_| is_verified)
    }

    /// Whether the requests to this hop go through the proxy, if that is known.
    pub fn is_proxied(&self, hop: &Hop) -> Option<bool> {
        let Some(proxy) = self.proxy.as_ref() else { return Some(false) };
        if hop.is_blocked {
            return Some(false);
        }
        // Any registry that has no entry of its own is taken to be outside.
        let name = if hop.root.host == WILDCARD { "registry.invalid" } else { &hop.root.host };
        proxy.is_used_for(hop.root.scheme?, &name.parse().ok()?)
    }

    /// The route of a workload's pull, without the entries that it leaves unused.
    pub fn route_of_workloads(&self, image: &Image) -> Route {
        let mut route = match &self.runtime {
            Runtime::Containerd(containerd) => containerd.route(image, Puller::Pods),
            Runtime::Bottlerocket(pullers) => pullers.of_workloads(image),
        };
        if route.puller != Puller::Pods {
            return route;
        }
        self.add_ecr_token(&mut route);
        if self.has_soci {
            route.takes_layers_from_upstream = true;
            let remark = "the SOCI snapshotter asks only the upstream for layers, with none of the node's logins";
            route.remarks.push(remark.to_owned());
        }
        route
    }

    /// Returns a route for each puller that the node has.
    pub fn routes(&self, image: &Image) -> Vec<Route> {
        let mut routes = vec![self.route_of_workloads(image)];
        if let Runtime::Bottlerocket(pullers) = &self.runtime {
            routes.push(pullers.of_host_ctr(image));
        }
        for route in routes.iter_mut().filter(|route| !route.hops.is_empty()) {
            route.unused = unused::for_route(route, self.containerd(), !self.trusted.is_empty());
            // These two take one login for all hops, and their routes have remarks on that.
            if route.puller == Puller::HostContainers || route.hops.iter().any(|hop| hop.is_by_docker) {
                route
                    .unused
                    .retain(|unused| unused.entry.kind == entries::EntryKind::Mirror && unused.entry.name != WILDCARD);
            }
        }
        routes
    }

    /// Records that containerd is never started.
    pub fn stop(&mut self, stop: Stop) {
        if let Runtime::Containerd(containerd) = &mut self.runtime {
            containerd.is_down = Some(stop);
        }
    }

    /// The model of the runtime that pulls the images of pods.
    pub fn containerd(&self) -> &Containerd {
        match &self.runtime {
            Runtime::Containerd(containerd) => containerd,
            Runtime::Bottlerocket(pullers) => &pullers.containerd,
        }
    }

    fn add_ecr_token(&self, route: &mut Route) {
        let mut patterns = self.ecr_patterns.iter().map(|pattern| Pattern::new(pattern));
        let has_mirror = route.hops.iter().any(|hop| !hop.is_upstream(&route.image));
        let remark = if route.image == Image::any_on(WILDCARD) && patterns.clone().any(|it| it.matches_private_ecr()) {
            "for an image in private ECR, each of these hosts is offered the node's ECR token in place of its login"
        } else if !patterns.any(|pattern| pattern.matches(&route.image)) {
            return;
        } else if ecr::is_public(&route.image.registry) {
            "if the node's role can get a token for public ECR, that takes the place of each login"
        } else {
            for hop in route.hops.iter_mut().filter(|hop| !hop.is_blocked) {
                (hop.gets_ecr_token, hop.credential, hop.meant_for) = (true, None, None);
            }
            return;
        };
        if has_mirror {
            route.remarks.push(remark.to_owned());
        }
    }

    /// The pulls that the node makes for itself.
    pub fn own_routes(&self) -> Vec<Route> {
        match &self.runtime {
            Runtime::Containerd(containerd) => {
                containerd.pause_image.iter().flat_map(|image| self.routes(image)).collect()
            }
            Runtime::Bottlerocket(pullers) => pullers.host_images().iter().map(|it| pullers.of_host_ctr(it)).collect(),
        }
    }
}
