//! Fetch at boot: the secrets stay out of the user data, and the node applies a stored document.

mod order;
mod policy;
pub mod split;
mod store;

pub use self::store::BootStore;
use super::commands;
use super::node::NodeSettings;
use crate::document::Node;
use crate::model::settings::lists::{CREDENTIALS, GROUP};
use crate::model::{Os, Target, Version, Via};
use crate::report::{Code, Findings};
use crate::resolve::FetchAtBoot;
use crate::secret::Text;
use crate::source::quote_key;

/// Commands run in the order of their names, and the user's may need the settings.
pub const COMMAND: &str = "000-bootdata-secrets";

/// Returns `None` if a fault was reported.
pub fn store_of(request: &FetchAtBoot, target: &Target, findings: &mut Findings) -> Option<BootStore> {
    let deliver = &request.origin;
    if let Some(reason) = obstacle(target) {
        let message = format!("secrets cannot be fetched at boot: {reason}");
        findings.add(Code::BootDelivery, deliver, message).hint("use `deliver = \"inline\"` for this target");
        return None;
    }
    let Some(store) = &request.store else {
        let hint = "such as `store = \"secretsmanager://prod/node-settings\"`";
        findings.add(Code::InvalidSpec, deliver, "`deliver = \"boot\"` needs a `store` beside it").hint(hint);
        return None;
    };
    let report = |reason| {
        findings.add(Code::InvalidSource, &store.origin, reason);
    };
    let parsed = BootStore::parse(store.literal()?, &store.origin).map_err(report).ok()?;
    if request.sources.iter().any(|address| parsed.may_be(address)) {
        let message = "the spec reads from this store too, so publishing would overwrite its own source";
        findings.add(Code::BootDelivery, &store.origin, message).hint("give the document a name of its own");
        return None;
    }
    Some(BootStore { inline: request.inline, ..parsed })
}

fn obstacle(target: &Target) -> Option<String> {
    match &target.variant {
        _ if target.os() != Os::Bottlerocket => Some("only Bottlerocket can apply a stored document".to_owned()),
        Some(variant) if !variant.is_aws() => {
            Some(format!("`{variant}` is off AWS, and has no role with which to read the store"))
        }
        _ if matches!(target.via(), Via::Vmware | Via::File) => {
            Some("this delivery leads off AWS, where a node has no role with which to read the store".to_owned())
        }
        _ if target.release() < Version::APPLY_FROM_STORES => Some(format!(
            "the OS can do so only from {}, and the target is {}",
            Version::APPLY_FROM_STORES,
            target.release()
        )),
        _ => None,
    }
}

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

/// The part of the settings that the node fetches at boot.
pub struct StoredSettings {
    pub store: BootStore,
    pub settings: Node,
    /// These settings together with those of the user data.
    pub whole: Node,
}

impl StoredSettings {
    /// The document, with a marker for each value that was not read. It is only for comparing.
    pub fn outline(&self) -> String {
        super::write::user_data(&self.settings, Via::File, Text::outline)
    }
}

/// Leaves in `user_data` no secret but those that the spec keeps inline, and returns the rest.
pub fn withhold_secrets(user_data: &mut Node, store: BootStore, findings: &mut Findings) -> StoredSettings {
    let whole = user_data.clone();
    let settings = split::take_secrets(user_data, store.inline);
    order::check(user_data, &settings, findings);
    // Secrets that were not read count as empty, so `publish` has the last word on the size.
    store.check_size(&settings, findings);
    StoredSettings { store, settings, whole }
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
