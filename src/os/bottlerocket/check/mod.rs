//! Checks settings as the node would: by its API, its datastore, and what it makes of them then.

mod availability;
mod containers;
mod credentials;
mod datastore;
mod docker;
mod ecr;
mod host_pulls;
mod hybrid;
mod join;
mod keys;
mod late_mirrors;
mod leaks;
mod mirrors;
mod pastes;
mod payloads;
mod pki;
mod pluto;
mod proxy;
mod releases;
mod services;
mod system;
mod values;

use std::time::SystemTime;

pub use self::services::chrony::fatal_option as fatal_chrony_option;
use super::node::{NodeClass, NodeSettings};
use crate::document::Node;
use crate::model::registry::{Endpoint, registry_of};
use crate::model::settings::lists::{self, Lists};
use crate::model::{Target, Version};
use crate::report::{Code, Findings};
use crate::secret::Text;
use crate::source::Origin;

/// The options of a check that do not come from its input.
#[derive(Clone, Copy)]
pub struct CheckOptions {
    pub now: SystemTime,
    /// Whether the input is all that the node gets. Otherwise it may be a fragment.
    pub is_complete: bool,
}

/// What is known of the node besides its settings.
pub struct Context<'a> {
    pub target: &'a Target,
    pub options: CheckOptions,
    pub node_class: Option<&'a NodeClass>,
    /// Whether the settings include those that bootdata's own bootstrap command fetches.
    pub has_stored_settings: bool,
}

/// Settings that passed the API. What it refused is a faulty text here, so one mistake gives one finding.
struct AcceptedSettings<'a> {
    node: &'a NodeSettings,
    /// The node's settings without its defaults.
    settings: &'a Node,
    lists: Lists<'a>,
    target: &'a Target,
    now: SystemTime,
    is_complete: bool,
}

impl AcceptedSettings<'_> {
    fn knows_defaults(&self) -> bool {
        self.target.exact_variant().is_some() && self.node.unknown_sources.is_empty()
    }

    /// Where the user sets the setting at a dotted path, or else where it would go.
    fn place_of(&self, path: &str) -> Origin {
        let (mut table, mut origin) = (Some(self.settings), self.settings.origin.clone());
        for name in path.split('.') {
            table = table.and_then(|table| table.get(name)).filter(|value| self.node.is_users(value));
            origin = table.map_or_else(|| origin.child(name), |value| value.origin.clone());
        }
        origin
    }

    /// Whether a fault that was last seen in `release` may have been fixed since.
    fn may_be_fixed_after(&self, release: Version) -> bool {
        self.target.release().is_past(release)
    }
}

/// Checks what could be read of a faulty document, and only by the API's rules.
pub fn check_incomplete(settings: &mut Node, target: &Target, findings: &mut Findings) {
    keys::check(settings, target, false, findings);
}

/// Returns the settings that the node ends up with.
pub fn check(settings: &Node, context: &Context<'_>, findings: &mut Findings) -> NodeSettings {
    let (mut settings, target) = (settings.clone(), context.target);
    keys::check(&mut settings, target, true, findings);
    datastore::check(&settings, findings);
    lists::use_current_forms(&mut settings);
    let mut node = NodeSettings::new(settings, target, context.node_class);
    for dropped in &node.dropped {
        findings
            .add(Code::KarpenterDrops, &dropped.origin, &dropped.reason)
            .hint(dropped.hint)
            .stops_output(dropped.is_lost);
    }
    services::bootstrap_commands::run(&mut node, context, findings);
    let (settings, CheckOptions { now, is_complete }) = (&node.stated, context.options);
    conceal_secret_hosts(settings, findings);
    let accepted = AcceptedSettings { node: &node, settings, lists: Lists::of(settings), target, now, is_complete };
    for check in [
        pastes::check,
        mirrors::check,
        late_mirrors::check,
        ecr::check,
        credentials::check,
        docker::check,
        host_pulls::check,
        leaks::check,
        proxy::check,
        pki::check,
        containers::check,
        payloads::check,
        services::check,
        system::check,
        pluto::check,
        releases::check,
        join::check,
        hybrid::check,
    ] {
        check(&accepted, findings);
    }
    node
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
