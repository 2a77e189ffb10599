//! Judges settings as the node would: by its API, its datastore, and what it makes of them then.

mod availability;
mod containers;
mod credentials;
mod datastore;
mod host_pulls;
mod keys;
mod kubernetes;
mod mirrors;
mod pastes;
mod payloads;
mod pki;
mod proxy;
mod releases;
mod system;
mod values;

use crate::document::Node;
use crate::model::registry::{Endpoint, registry_of};
use crate::model::settings::lists::{self, Lists};
use crate::model::target::Target;
use crate::report::Findings;
use crate::secret::Text;

/// Settings that passed the API. What it refused is a faulty text here, so one slip gives one finding.
struct AcceptedSettings<'a> {
    settings: &'a Node,
    lists: Lists<'a>,
    target: &'a Target,
}

/// If the document is not whole, only what is there is judged, and only by the API's rules.
pub fn check(settings: &Node, target: &Target, parsed_completely: bool, findings: &mut Findings) {
    let mut settings = settings.clone();
    keys::check(&mut settings, target, parsed_completely, findings);
    if !parsed_completely {
        return;
    }
    datastore::check(&settings, findings);
    lists::use_current_forms(&mut settings);
    conceal_secret_hosts(&settings, findings);
    let accepted = AcceptedSettings { settings: &settings, lists: Lists::of(&settings), target };
    for check in [
        pastes::check,
        mirrors::check,
        credentials::check,
        host_pulls::check,
        proxy::check,
        pki::check,
        containers::check,
        payloads::check,
        kubernetes::check,
        system::check,
        releases::check,
    ] {
        check(&accepted, findings);
    }
}

/// Messages name hosts freely, so one that came from a secret source is masked in all of them.
fn conceal_secret_hosts(settings: &Node, findings: &mut Findings) {
    let lists = Lists::of(settings);
    let entries = lists.mirrors.iter().chain(lists.credentials);
    let names = entries.flat_map(|entry| entry.get("registry").into_iter().chain(entry.items_at("endpoint")));
    let sources = super::containers::all(settings).filter_map(|container| container.node.get("source"));
    for text in names.chain(sources).filter(|node| node.text().is_some_and(Text::is_secret)).filter_map(Node::expose) {
        findings.concealed.add(text);
        match text.parse::<Endpoint>() {
            Ok(endpoint) => findings.concealed.add(&endpoint.host.name),
            Err(_) if text.contains("://") => {}
            Err(_) => findings.concealed.add(registry_of(text).unwrap_or_default()),
        }
    }
}
