//! Entries of `no-proxy` that match nothing, and mirrors that are reached through the proxy.

use std::collections::HashSet;

use super::{AcceptedSettings, mirrors};
use crate::model::proxy::{Proxy, is_on_the_internet, valid_exclusions};
use crate::report::{Code, Findings};

pub fn check(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let Some((url, proxy)) = accepted.settings.at("network.https-proxy").zip(Proxy::of(accepted.settings)) else {
        return;
    };
    for item in accepted.settings.items_at("network.no-proxy") {
        valid_exclusions(item, findings);
    }
    let mut seen = HashSet::new();
    // The OS excludes the API server, but no mirror.
    for (endpoint, node) in mirrors::all_endpoints(accepted) {
        let host = &endpoint.host;
        if !is_on_the_internet(host) && proxy.carries(endpoint.effective_scheme(), host) && seen.insert(host.clone()) {
            let message = format!("`{host}` is not in `no-proxy`, so pulls from this mirror go through `https-proxy`");
            let hint = format!(
                "add `{}` to `settings.network.no-proxy`, or allow `mirror-behind-proxy` if that is meant",
                host.name.trim_matches(['[', ']'])
            );
            findings
                .add(Code::MirrorBehindProxy, &node.origin, message)
                .also(&url.origin.on_key(), "set here")
                .hint(hint);
        }
    }
}
