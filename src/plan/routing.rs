//! Where each registry's pulls are meant to go. Every OS that can be told so exactly is given these routes.

use std::collections::{BTreeMap, HashMap};

use crate::document::Node;
use crate::model::registry::{DOCKER_HUB, Endpoint, Host, Scheme, WILDCARD, api_host, is_private_ecr, login_name};
use crate::report::{Code, Findings};
use crate::resolve::{HostSettings, Mirror, Registries};
use crate::secret::Text;
use crate::source::Origin;

/// One API root that is asked for an image.
#[derive(Clone)]
pub struct PlannedHop<'a> {
    /// The error is what stands for an endpoint that was not read.
    pub root: Result<Endpoint, String>,
    pub settings: Option<&'a HostSettings>,
    pub origin: Origin,
}

impl PlannedHop<'_> {
    /// The URL, with no path if the API is at its usual place.
    pub fn url(&self) -> String {
        match &self.root {
            Ok(root) if !self.has_own_path() => Endpoint { path: String::new(), ..root.clone() }.to_string(),
            Ok(root) => root.to_string(),
            Err(unread) => unread.clone(),
        }
    }

    pub fn has_own_path(&self) -> bool {
        self.root.as_ref().is_ok_and(|root| root.path != "/v2")
    }

    pub fn is_plain_http(&self) -> bool {
        self.root.as_ref().is_ok_and(|root| root.scheme == Some(Scheme::Http))
    }

    /// A TLS setting on a plain HTTP hop would make containerd try HTTPS first.
    pub fn tls(&self) -> Option<&HostSettings> {
        self.settings.filter(|settings| settings.has_tls_settings() && !self.is_plain_http())
    }

    /// Whether a runtime would reach this upstream in just this way by itself.
    pub fn needs_no_settings(&self) -> bool {
        self.tls().is_none() && !self.is_plain_http()
    }
}

pub struct PlannedRoute<'a> {
    /// The registry as an image name has it, or `*`.
    pub registry: String,
    pub mirrors: Vec<PlannedHop<'a>>,
    /// This is `None` if fallback is off, if the upstream is among the mirrors, and for `*`.
    pub upstream: Option<PlannedHop<'a>>,
    /// Where `fallback = false` keeps the upstream off this route.
    pub fallback_off: Option<Origin>,
    /// Whether `[mirrors]` names this registry.
    pub is_stated: bool,
    /// Whether a runtime takes this route with no entry for it: as for `*`, or else straight to the upstream.
    pub is_implied: bool,
    pub origin: Origin,
}

impl<'a> PlannedRoute<'a> {
    pub fn hops(&self) -> impl Iterator<Item = &PlannedHop<'a>> {
        self.mirrors.iter().chain(&self.upstream)
    }

    /// The hops that must be written out, and whether the runtime's own way to the upstream follows them.
    pub fn explicit_hops(&self) -> (Vec<&PlannedHop<'a>>, bool) {
        match &self.upstream {
            Some(upstream) if upstream.needs_no_settings() => (self.mirrors.iter().collect(), true),
            _ => (self.hops().collect(), self.registry == WILDCARD && self.fallback_off.is_none()),
        }
    }
}

/// A host that some route reaches and that has settings.
pub struct ContactedHost<'a> {
    pub settings: &'a HostSettings,
    pub uses_tls_settings: bool,
}

#[derive(Default)]
pub struct Routing<'a> {
    /// The routes, sorted by registry.
    pub routes: Vec<PlannedRoute<'a>>,
    /// The hosts that have settings, each as its URL spells it, which is how runtimes look a login up.
    pub contacts: BTreeMap<String, ContactedHost<'a>>,
}

impl<'a> Routing<'a> {
    pub fn new(registries: &'a Registries, findings: &mut Findings) -> Self {
        let router = Router::new(registries, findings);
        let mut routes: BTreeMap<String, PlannedRoute<'a>> = BTreeMap::new();
        for mirror in &registries.mirrors {
            routes.extend(router.stated(mirror, findings).map(|route| (route.registry.clone(), route)));
        }
        let of_wildcard = router.wildcard.iter().flat_map(|(_, hops)| hops);
        let own_hosts = of_wildcard.filter_map(|hop| Some((hop.root.as_ref().ok()?.host.to_string(), &hop.origin)));
        let with_settings = registries.hosts.iter().flat_map(|host| image_names(host).map(|name| (name, &host.origin)));
        for (name, origin) in own_hosts.chain(with_settings) {
            routes.entry(name).or_insert_with_key(|name| router.unstated(name, origin));
        }
        let mut routing = Self { routes: routes.into_values().collect(), contacts: BTreeMap::new() };
        routing.gather_contacts(registries);
        routing
    }

    pub fn hops(&self) -> impl Iterator<Item = &PlannedHop<'a>> {
        self.routes.iter().flat_map(PlannedRoute::hops)
    }

    pub fn wildcard(&self) -> Option<&PlannedRoute<'a>> {
        self.routes.iter().find(|route| route.registry == WILDCARD)
    }

    fn gather_contacts(&mut self, registries: &'a Registries) {
        for hop in self.routes.iter().flat_map(PlannedRoute::hops) {
            if let (Ok(root), Some(settings)) = (&hop.root, hop.settings) {
                let contact = ContactedHost { settings, uses_tls_settings: false };
                self.contacts.entry(root.host.to_string()).or_insert(contact).uses_tls_settings |= hop.tls().is_some();
            }
        }
        // An endpoint that was not read may be any of the hosts.
        if self.hops().any(|hop| hop.root.is_err()) {
            for settings in &registries.hosts {
                let contact = ContactedHost { settings, uses_tls_settings: settings.has_tls_settings() };
                self.contacts.entry(api_host(&settings.host.to_string()).to_owned()).or_insert(contact);
            }
        }
    }
}

/// The names under which images may come from this host.
fn image_names(settings: &HostSettings) -> impl Iterator<Item = String> {
    let host = &settings.host;
    let bare = (host.port == Some(settings.scheme().default_port())).then(|| host.name.clone());
    let of_hub = (login_name(&host.to_string()) == DOCKER_HUB).then(|| [DOCKER_HUB, api_host(DOCKER_HUB)]);
    [host.to_string()].into_iter().chain(bare).chain(of_hub.into_iter().flatten().map(str::to_owned))
}

struct Router<'a> {
    registries: &'a Registries,
    hosts_by_name: HashMap<&'a str, Vec<&'a HostSettings>>,
    wildcard: Option<(&'a Mirror, Vec<PlannedHop<'a>>)>,
}

impl<'a> Router<'a> {
    fn new(registries: &'a Registries, findings: &mut Findings) -> Self {
        let mut router = Self { registries, hosts_by_name: HashMap::new(), wildcard: None };
        for host in &registries.hosts {
            if let Some(other) = router.settings(&host.host, host.scheme()) {
                findings
                    .add(Code::DuplicateRegistry, &host.origin, "two entries under `[registries]` name this one host")
                    .also(&other.origin, "the other is here")
                    .hint("put all its settings into one; it is found with or without a default port");
            }
            router.hosts_by_name.entry(api_host(&host.host.name)).or_default().push(host);
        }
        let wildcard = registries.mirrors.iter().find(|mirror| mirror.registry == WILDCARD);
        router.wildcard = wildcard.and_then(|mirror| Some((mirror, router.hops(mirror.endpoints.as_ref()?, findings))));
        router
    }

    fn settings(&self, host: &Host, scheme: Scheme) -> Option<&'a HostSettings> {
        let port = |host: &Host| host.port.unwrap_or(scheme.default_port());
        let named = self.hosts_by_name.get(api_host(&host.name))?;
        named.iter().copied().find(|settings| port(&settings.host) == port(host))
    }

    fn hops(&self, endpoints: &[Node], findings: &mut Findings) -> Vec<PlannedHop<'a>> {
        let hop = |node: &Node| {
            let text = node.text()?;
            let known = if self.registries.has_secrets_read { text.expose() } else { text.public() };
            let root = known.and_then(|url| url.parse::<Endpoint>().ok()).ok_or_else(|| text.redacted());
            if let (Ok(root), Text::Secret(_)) = (&root, text) {
                findings.concealed.add(&root.to_string());
                findings.concealed.add(&root.host.name);
            }
            let settings = root.as_ref().ok().and_then(|root| self.settings(&root.host, root.effective_scheme()));
            Some(PlannedHop { root, settings, origin: node.origin.clone() })
        };
        endpoints.iter().filter_map(hop).collect()
    }

    fn upstream(&self, registry: &str, origin: &Origin) -> Option<PlannedHop<'a>> {
        let host: Host = api_host(registry).parse().ok()?;
        let canonical = host.clone().canonical();
        let without_tls = self.settings(&canonical, Scheme::Http).filter(|settings| settings.plain_http.is_some());
        let settings = without_tls.or(self.settings(&canonical, Scheme::Https).filter(|it| it.plain_http.is_none()));
        let scheme = settings.map_or(Scheme::Https, HostSettings::scheme);
        let origin = settings.map_or(origin, |settings| &settings.origin).clone();
        Some(PlannedHop { root: Ok(Endpoint { scheme: Some(scheme), host, path: "/v2".to_owned() }), settings, origin })
    }

    /// Where fallback is turned off for `registry`. A route through a `node-role` mirror has none unless the spec says so,
    /// since the upstream would be offered the node's ECR token.
    fn fallback_switch(&self, registry: &str, mirrors: &[PlannedHop<'_>]) -> Option<Origin> {
        match self.registries.fallback_of(registry) {
            Some((true, _)) => None,
            Some((false, origin)) => Some(origin.clone()),
            None if is_private_ecr(registry) || registry == WILDCARD => None,
            None => mirrors.iter().find_map(|hop| hop.settings?.node_role.clone()),
        }
    }

    fn route(
        &self,
        registry: &str,
        mirrors: Vec<PlannedHop<'a>>,
        fallback_off: Option<Origin>,
        origin: &Origin,
    ) -> PlannedRoute<'a> {
        let upstream = self.upstream(registry, origin);
        let is_listed = upstream.as_ref().is_some_and(|upstream| mirrors.iter().any(|hop| is_same_root(hop, upstream)));
        PlannedRoute {
            registry: registry.to_owned(),
            mirrors,
            upstream: if !is_listed && fallback_off.is_none() { upstream } else { None },
            fallback_off: if is_listed { None } else { fallback_off },
            is_stated: true,
            is_implied: false,
            origin: origin.clone(),
        }
    }

    /// An entry that has only options takes the endpoints of `*`, and its `fallback` too.
    fn stated(&self, mirror: &Mirror, findings: &mut Findings) -> Option<PlannedRoute<'a>> {
        let hops = match (&mirror.endpoints, &self.wildcard) {
            (Some(endpoints), _) => self.hops(endpoints, findings),
            (None, Some((_, hops))) => hops.clone(),
            (None, None) => {
                mirror.report_no_endpoints(findings);
                return None;
            }
        };
        let fallback_off = self.fallback_switch(&mirror.registry, &hops);
        Some(self.route(&mirror.registry, hops, fallback_off, &mirror.origin))
    }

    /// The hosts of the `*` mirror are asked directly for their own images. All others keep to that mirror.
    fn unstated(&self, registry: &str, origin: &Origin) -> PlannedRoute<'a> {
        let of_wildcard = self.wildcard.as_ref().map_or(&[][..], |(_, hops)| hops);
        let is_on_host = |hop: &&PlannedHop<'_>| hop.root.as_ref().is_ok_and(|root| root.host.to_string() == registry);
        let (route, is_implied) = match of_wildcard.iter().find(is_on_host) {
            Some(own) => {
                let root = own.root.clone().map(|root| Endpoint { path: "/v2".to_owned(), ..root });
                let is_same = of_wildcard.len() == 1 && !own.has_own_path();
                (
                    PlannedRoute {
                        upstream: None,
                        ..self.route(registry, vec![PlannedHop { root, ..own.clone() }], None, origin)
                    },
                    is_same,
                )
            }
            None => {
                let fallback_off = self.wildcard.as_ref().and_then(|(_, hops)| self.fallback_switch(WILDCARD, hops));
                let route = self.route(registry, of_wildcard.to_vec(), fallback_off, origin);
                let is_usual = route.upstream.as_ref().is_none_or(PlannedHop::needs_no_settings);
                (route, is_usual)
            }
        };
        PlannedRoute { is_stated: false, is_implied, ..route }
    }
}

fn is_same_root(first: &PlannedHop<'_>, second: &PlannedHop<'_>) -> bool {
    let (Ok(first), Ok(second)) = (&first.root, &second.root) else { return false };
    first.scheme == second.scheme
        && first.path == second.path
        && first.host.reaches(&second.host, first.effective_scheme())
}
