//! The `mirrors` and `credentials` lists of `settings.container-registry`.

use std::collections::HashMap;

use crate::document::{Node, Value};
use crate::model::registry::{Endpoint, Host, Login, PUBLIC_ECR, Scheme, WILDCARD, login_name};
use crate::model::{Families, Target};
use crate::secret::Text;

pub const GROUP: &str = "container-registry";
pub const MIRRORS: &str = "container-registry.mirrors";
pub const CREDENTIALS: &str = "container-registry.credentials";

/// Turns `creds` and the table form of `mirrors` into the lists that mean the same.
/// What is malformed stays as it is, for the checks to report.
pub fn use_current_forms<S: for<'a> From<&'a str> + Clone>(settings: &mut Node<S>) {
    let Some(group) = settings.get_mut(GROUP) else { return };
    if group.get("credentials").is_none()
        && let Some(credentials) = group.take("creds")
    {
        group.set("credentials", credentials);
    }
    if let Some(mirrors) = group.get_mut("mirrors")
        && mirrors.table().is_some_and(|table| table.values().all(|endpoints| endpoints.list().is_some()))
    {
        let entries = mirrors
            .entries()
            .map(|(name, endpoints)| mirror(Node::new_text(name, &endpoints.origin.on_key()), endpoints.clone()));
        mirrors.value = Value::List(entries.collect());
    }
}

pub fn mirror<S>(registry: Node<S>, endpoints: Node<S>) -> Node<S> {
    let origin = registry.origin.clone();
    Node::new_table([("registry", registry), ("endpoint", endpoints)], &origin)
}

/// The registry of an entry of either list, and where it is named.
pub fn registry(entry: &Node) -> Option<(&str, &Node)> {
    let node = entry.get("registry")?;
    Some((node.expose()?, node))
}

/// The endpoints of a mirror that are known and well-formed.
pub fn endpoints(mirror: &Node) -> impl Iterator<Item = (Endpoint, &Node)> {
    mirror.items_at("endpoint").iter().filter_map(|node| Some((node.expose()?.parse().ok()?, node)))
}

/// A field of a credential, unless it is absent or empty.
pub fn field<'a>(credential: &'a Node, name: &str) -> Option<&'a Text> {
    credential.get(name)?.text().filter(|text| text.expose() != Some(""))
}

pub fn login(credential: &Node) -> Option<Login> {
    Login::from_table(credential, "identitytoken")
}

/// Whether logins also go to the ECS agent.
pub fn is_ecs(settings: &Node, target: &Target) -> bool {
    target.families().map_or(settings.get("ecs").is_some(), |family| family.intersects(Families::ECS))
}

/// Both lists, with look-ups as the node makes them.
pub struct Lists<'a> {
    pub mirrors: &'a [Node],
    pub credentials: &'a [Node],
    mirror_by_name: HashMap<&'a str, &'a Node>,
    credential_by_name: HashMap<&'a str, &'a Node>,
}

impl<'a> Lists<'a> {
    pub fn new(mirrors: &'a [Node], credentials: &'a [Node]) -> Self {
        let index = |entries: &'a [Node], key: fn(&str) -> &str| {
            entries.iter().rev().filter_map(|entry| Some((key(registry(entry)?.0), entry))).collect()
        };
        Self {
            mirrors,
            credentials,
            mirror_by_name: index(mirrors, |name| name),
            credential_by_name: index(credentials, login_name),
        }
    }

    pub fn of(settings: &'a Node) -> Self {
        let list = |path| settings.at(path).and_then(Node::list).unwrap_or_default();
        Self::new(list(MIRRORS), list(CREDENTIALS))
    }

    pub fn named_mirror(&self, registry: &str) -> Option<&'a Node> {
        self.mirror_by_name.get(registry).copied()
    }

    /// A named mirror replaces the `*` one; they do not add up.
    pub fn mirror_for(&self, registry: &str) -> Option<&'a Node> {
        self.named_mirror(registry).or(self.named_mirror(WILDCARD))
    }

    /// Whether `registry` is mirrored by an endpoint that is known and is not the registry itself.
    pub fn has_known_mirror(&self, registry: &str) -> bool {
        self.mirror_hosts(registry).next().is_some()
    }

    fn mirror_hosts(&self, registry: &str) -> impl Iterator<Item = String> {
        let hosts =
            self.mirror_for(registry).into_iter().flat_map(endpoints).map(|(endpoint, _)| endpoint.host.to_string());
        hosts.filter(move |host| login_name(host) != login_name(registry))
    }

    pub fn credential(&self, host: &str) -> Option<&'a Node> {
        self.credential_by_name.get(login_name(host)).copied()
    }

    /// The credentials of the hosts that mirror `registry`, other than `registry` itself.
    pub fn mirror_credentials(&self, registry: &str) -> Vec<&'a Node> {
        self.mirror_hosts(registry).filter_map(|host| self.credential(&host)).collect()
    }

    /// The name of the mirror whose login is filed under `registry` too, so that the upstream would be offered it.
    pub fn owner_of_copy(&self, registry: &str) -> Option<String> {
        let own = self.credential(registry)?;
        let upstream: Host = registry.parse().ok()?;
        let is_elsewhere = |host: &String| !host.parse().is_ok_and(|host| upstream.reaches(&host, Scheme::Https));
        let mut hosts = self.mirror_hosts(registry).filter(is_elsewhere);
        // Public ECR has no lasting login, so one under its name is the mirror's.
        if registry == PUBLIC_ECR && self.mirror_credentials(registry).is_empty() {
            return hosts.next();
        }
        let is_copy_of = |original: &Node| {
            let is_equal =
                login(own).zip(login(original)).is_some_and(|(own, it)| own.is_same_as(&it) && !own.differs_from(&it));
            let is_generated = own.origin.is_same_place(&original.origin)
                && own.origin.key().to_string() == original.origin.key().to_string();
            // A login under `[registries]`, or that of another route's mirror, is meant for its host.
            let is_meant = || own.origin.key().is_beneath(&["registries"]) || self.is_a_mirror(registry);
            is_equal && (is_generated || !is_meant())
        };
        hosts.find(|host| self.credential(host).is_some_and(is_copy_of))
    }

    /// Whether `host` is a mirror of any other registry.
    pub fn is_a_mirror(&self, host: &str) -> bool {
        let of_others = self.mirrors.iter().filter(|mirror| mirror.expose_at("registry") != Some(host));
        of_others.flat_map(endpoints).any(|(endpoint, _)| login_name(&endpoint.host.to_string()) == login_name(host))
    }

    /// With `hosts.toml`, a login gets a directory of its own, which hides that of the `*` mirror.
    /// That does no harm to the hosts of the `*` mirror themselves.
    pub fn hiding_wildcard(&self) -> Vec<(&'a str, &'a Node)> {
        let Some(wildcard) = self.named_mirror(WILDCARD) else { return Vec::new() };
        let own_hosts: Vec<String> = endpoints(wildcard).map(|(endpoint, _)| endpoint.host.to_string()).collect();
        let named = self.credentials.iter().filter_map(registry).map(|(name, node)| (login_name(name), node));
        named
            .filter(|(name, _)| name.parse::<Host>().is_ok() && self.named_mirror(name).is_none())
            .filter(|(name, _)| !own_hosts.iter().any(|host| login_name(host) == *name))
            .collect()
    }
}

/// Whether two credentials are known to give different logins.
pub fn logins_differ(first: &Node, second: &Node) -> bool {
    match (login(first), login(second)) {
        (Some(first), Some(second)) => first.differs_from(&second),
        _ => true,
    }
}
