//! Fetch at boot on Bottlerocket: the secret settings leave the user data, and a bootstrap command applies them.

mod order;
pub mod split;

use serde_json::json;

use super::commands;
use super::node::NodeSettings;
use crate::document::Node;
use crate::document::toml::write;
use crate::model::settings::lists::{CREDENTIALS, GROUP};
use crate::os::boot::{BootContent, BootStore, StoredSecrets};
use crate::os::files::{TextWriter, plain};
use crate::report::{Code, Findings};
use crate::source::quote_key;

/// Commands run in the order of their names, and the user's may need the settings.
pub const COMMAND: &str = "000-bootdata-secrets";

/// It is essential, so that a node without its logins stops rather than pulls from the internet.
pub fn add_command(settings: &mut Node, store: &BootStore, findings: &mut Findings) {
    if !commands::add_essential(settings, COMMAND, ["apply".into(), store.to_string().into()], &store.origin) {
        let message =
            format!("the bootstrap command `{COMMAND}` cannot be added: its name is taken, or its group is malformed");
        findings.add(Code::BootDelivery, &store.origin, message);
    }
}

/// Returns the stores whose documents the bootstrap commands apply.
pub fn applied_stores(node: &NodeSettings) -> impl Iterator<Item = &Node> {
    node.unknown_sources
        .iter()
        .filter(|word| word.expose().is_some_and(|it| BootStore::parse(it, &word.origin).is_ok()))
}

/// Leaves in `user_data` no secret but those that the spec keeps inline, and returns the rest.
pub fn withhold_secrets(user_data: &mut Node, store: BootStore, findings: &mut Findings) -> StoredSecrets {
    let whole = Box::new(user_data.clone());
    let stored = split::take_secrets(user_data, store.inline);
    order::check(user_data, &stored, findings);
    StoredSecrets { store, content: BootContent::Settings { stored, whole } }
}

/// The stored document. For a store that refuses `{{` it may be JSON, which the node also reads, and where that can be
/// only in a string.
pub fn document(settings: &Node, avoids_braces: bool, write_text: TextWriter) -> String {
    let toml = write::user_data(plain(settings, write_text));
    match settings.expose_as_json() {
        Some(settings) if avoids_braces && toml.contains("{{") => {
            json!({ "settings": settings }).to_string().replace("{{", r"{\u007b")
        }
        _ => toml,
    }
}

/// Every document sets the list of logins, if only to that of the user data, which is almost always empty. The node merges
/// the document into its settings, so it would keep a login that is left out. It also refuses one that sets nothing.
pub fn with_logins(mut document: Node, user_data: &Node) -> Node {
    if document.at(CREDENTIALS).is_none() {
        let logins = user_data.at(CREDENTIALS).cloned().unwrap_or_else(|| Node::new_list([], &document.origin));
        document.merge(logins.under(&[GROUP, "credentials"]));
    }
    document
}

/// The keys of the stored document `earlier` that the settings `now` no longer have. Running nodes keep those, even
/// after a reboot. The logins are not among them, since [every document sets those](with_logins).
pub fn kept_on_nodes(earlier: &Node, now: &Node) -> Vec<String> {
    let now = with_logins(now.clone(), now);
    let (mut kept, mut pending) = (Vec::new(), vec![("settings".to_owned(), earlier, &now)]);
    while let Some((path, earlier, now)) = pending.pop() {
        for (name, value) in earlier.entries() {
            let (is_group, path) = (path == "settings", format!("{path}.{}", quote_key(name)));
            match now.get(name) {
                Some(now) => pending.push((path, value, now)),
                None if is_group && value.has_entries() => {
                    kept.extend(value.entries().map(|(name, _)| format!("{path}.{}", quote_key(name))));
                }
                None => kept.push(path),
            }
        }
    }
    kept.sort();
    kept
}
