//! How much a spec's routes come to. The endpoints of `*` and a mirror's login are repeated for
//! other registries, so a small spec could otherwise make output without bound.

use super::Registries;
use crate::base::limits::{HOP_BYTES, HOPS, ROUTES, in_mib};
use crate::document::Node;
use crate::model::registry::WILDCARD;
use crate::model::settings::lists::{CREDENTIALS, MIRRORS};
use crate::report::{Code, Findings};
use crate::source::Origin;

#[derive(Default)]
pub struct RouteTotals {
    pub routes: usize,
    pub hops: usize,
    pub bytes: usize,
}

impl RouteTotals {
    /// An upper bound. `settings` are Bottlerocket's, which may have mirrors, logins and containers of their own.
    pub fn of(registries: &Registries, settings: &Node) -> Self {
        let [mirrors, logins] = [MIRRORS, CREDENTIALS].map(|list| settings.items_at(list));
        let of_settings = mirrors.iter().map(|it| (it.expose_at("registry"), it.items_at("endpoint")));
        let of_spec =
            registries.mirrors.iter().map(|it| (Some(&*it.registry), it.endpoints.as_deref().unwrap_or_default()));
        let stated: Vec<_> = of_settings.chain(of_spec).collect();
        let without_endpoints = registries.mirrors.iter().filter(|mirror| mirror.endpoints.is_none()).count();
        let hosts = registries.hosts.len() + logins.len();
        let containers = ["host-containers", "bootstrap-containers"].map(|group| settings.entries_at(group).count());
        let login_copies = containers.iter().sum::<usize>()
            + registries.mirrors.iter().filter(|it| it.host_login == Some(true)).count();

        let mut size = Self { routes: stated.len() + hosts, ..Self::default() };
        for (registry, endpoints) in stated {
            let uses = if registry == Some(WILDCARD) { 1 + hosts + without_endpoints + login_copies } else { 1 };
            size.hops += uses * endpoints.len();
            size.bytes += uses * endpoints.iter().map(bytes).sum::<usize>();
        }
        let of_hosts =
            registries.hosts.iter().flat_map(|host| &host.login).map(|(login, _)| {
                login.parts().iter().filter_map(|(_, text)| text.expose()).map(str::len).sum::<usize>()
            });
        size.bytes += login_copies * of_hosts.chain(logins.iter().map(bytes)).max().unwrap_or(0);
        size
    }

    /// Reports the first limit that it is past.
    pub fn check(&self, file: &Origin, findings: &mut Findings) -> bool {
        let message = if self.routes > ROUTES {
            format!("there may be {ROUTES} mirrors and hosts together")
        } else if self.hops > HOPS || self.bytes > HOP_BYTES {
            format!(
                "all routes together may have {HOPS} endpoints, of {} with their logins; those of `*` count for each host",
                in_mib(HOP_BYTES)
            )
        } else {
            return true;
        };
        findings.add(Code::PastLimit, file, message);
        false
    }
}

fn bytes(node: &Node) -> usize {
    node.texts().iter().filter_map(|text| text.expose()).map(str::len).sum()
}
