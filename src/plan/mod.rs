//! The third stage: works out where each registry's pulls go, and which hosts they reach. It writes nothing.

pub mod advice;
pub mod ecr_token;
pub mod node_role;
pub mod peers;
pub mod proxy;
pub mod routing;
pub mod soci;

use self::proxy::{ClusterAddresses, PlannedProxy};
use self::routing::Routing;
use crate::base::Keyword;
use crate::document::Node;
use crate::model::registry::Login;
use crate::model::{Os, Target, Version};
use crate::report::{Code, Findings};
use crate::resolve::{Bundle, ProxySettings, Registries, is_set_by_proxy};
use crate::secret::Text;
use crate::source::Origin;

/// What every OS's configuration is written from.
pub struct Plan<'a> {
    pub registries: &'a Registries,
    /// This is empty for Bottlerocket. Its routes also depend on the lists in its settings, which its emitter merges.
    pub routing: Routing<'a>,
    pub target: &'a Target,
    /// The spec as a whole.
    pub origin: &'a Origin,
    /// Whether the secrets are to stay out of the user data.
    pub fetches_at_boot: bool,
}

impl<'a> Plan<'a> {
    pub fn new(
        registries: &'a Registries,
        target: &'a Target,
        origin: &'a Origin,
        fetches_at_boot: bool,
        findings: &mut Findings,
    ) -> Self {
        let mut routing = Routing::default();
        if target.os() != Os::Bottlerocket {
            routing = Routing::new(registries, findings);
            node_role::require_provider(registries, target, false, findings);
            advice::check_routes(registries, &routing, target, findings);
        }
        Self { registries, routing, target, origin, fetches_at_boot }
    }

    /// Returns where the first secret that the routes need comes from.
    pub fn first_secret(&self) -> Option<&Origin> {
        let keys = self.routing.contacts.values().flat_map(|contact| &contact.settings.client).map(|it| &it.key);
        let logins = self.logins().map(|(.., origin)| origin);
        let others = keys.chain(&self.registries.pause_image).filter_map(Node::first_secret);
        logins
            .chain(others)
            .chain(self.secret_addresses_and_certificates())
            .min_by_key(|origin| is_set_by_proxy(origin))
    }

    pub fn proxy_secret(&self) -> Option<&Origin> {
        self.registries.proxy.as_ref().and_then(ProxySettings::secret)
    }

    /// The secrets that are no credential, and that lose their mark when they are written.
    pub fn secret_addresses_and_certificates(&self) -> impl Iterator<Item = &Origin> {
        let of_hosts = self.routing.contacts.values().flat_map(|contact| contact.settings.bundles());
        let is_secret = |bundle: &&Bundle| bundle.unknown.as_ref().is_some_and(Text::is_secret);
        let bundles = self.registries.trust.iter().chain(of_hosts).filter(is_secret).map(|bundle| &bundle.origin);
        let no_proxy = self.registries.proxy.iter().flat_map(|proxy| &proxy.no_proxy);
        let addresses = self.endpoints().map(|(_, endpoint)| endpoint).chain(no_proxy);
        addresses.filter_map(Node::first_secret).chain(bundles)
    }

    /// Each endpoint, with the registry that it serves.
    fn endpoints(&self) -> impl Iterator<Item = (&'a str, &'a Node)> {
        let mirrors = self.registries.mirrors.iter();
        mirrors.flat_map(|mirror| mirror.endpoints.iter().flatten().map(|endpoint| (&*mirror.registry, endpoint)))
    }

    /// The proxy, on an OS that has no mirrors but those of `[mirrors]`.
    pub fn proxy(&self, cluster: ClusterAddresses<'_>, findings: &mut Findings) -> Option<PlannedProxy<'a>> {
        PlannedProxy::new(self.registries, self.target, self.endpoints(), cluster, findings)
    }

    /// Each contacted host's login, with the origin of its secret.
    pub fn logins(&self) -> impl Iterator<Item = (&str, &Login, &Origin)> {
        self.routing.contacts.iter().filter_map(|(name, contact)| {
            contact.settings.login.as_ref().map(|(login, origin)| (name.as_str(), login, origin))
        })
    }

    /// Every CA of `[trust]`, once.
    pub fn trusted(&self) -> Vec<Node> {
        let mut seen = std::collections::HashSet::new();
        let mut texts = Vec::new();
        for bundle in &self.registries.trust {
            let new = bundle.certificates.iter().filter(|certificate| seen.insert(*certificate));
            let pems = new.map(|certificate| Text::from(certificate.pem())).chain(bundle.unknown.clone());
            texts.extend(pems.map(|pem| Node::new_text(pem, &bundle.origin)));
        }
        texts
    }

    /// The CAs of `[trust]` as one text, if there are any.
    pub fn trusted_pem(&self) -> Option<Node> {
        let each = self.trusted();
        let pem = each.iter().filter_map(Node::text).map(Text::exposed_or_named).collect::<String>();
        Some(Node::new_text(pem, &each.first()?.origin))
    }

    pub fn refuse_too_old(&self, what: &str, since: Version, origin: &Origin, findings: &mut Findings) {
        let message = format!("`{}` has {what} only from {since}", self.target.os().word());
        findings.add(Code::Inexpressible, origin, message).hint("use a later release, or remove this");
    }
}
