//! Mirrors that are reached through the proxy. The OS excludes the API server, but no mirror.

use std::collections::HashSet;

use super::{AcceptedSettings, mirrors};
use crate::model::proxy::{Proxy, excludes};
use crate::model::registry::{PUBLIC_REGISTRIES, is_private_ecr};
use crate::report::{Code, Findings};

pub fn check(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let Some(proxy) = Proxy::of(accepted.settings) else { return };
    let mut seen = HashSet::new();
    for (endpoint, node) in mirrors::all_endpoints(accepted) {
        let host = &endpoint.host;
        // These are on the internet, so the proxy is the way to them.
        let is_public = is_private_ecr(&host.name) || PUBLIC_REGISTRIES.iter().any(|public| excludes(public, host));
        if !is_public && proxy.carries(endpoint.effective_scheme(), host) && seen.insert(host.clone()) {
            let message = format!("`{host}` is not in `no-proxy`, so pulls from this mirror go through `https-proxy`");
            let hint = format!(
                "add `{}` to `settings.network.no-proxy`, or allow `mirror-behind-proxy` if that is meant",
                host.name.trim_matches(['[', ']'])
            );
            findings
                .add(Code::MirrorBehindProxy, &node.origin, message)
                .also(&proxy.url.origin.on_key(), "set here")
                .hint(hint);
        }
    }
}
