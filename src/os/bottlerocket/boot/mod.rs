//! Fetch at boot: the secrets stay out of the user data, and the node applies a stored document.

mod order;
mod policy;
pub mod split;
mod store;

pub use self::policy::Resource;
pub use self::store::BootStore;
use super::node::NodeSettings;
use crate::document::Node;
use crate::model::settings::lists::{CREDENTIALS, GROUP};
use crate::model::{Os, Target, Version, Via};
use crate::report::{Code, Findings};
use crate::resolve::FetchAtBoot;
use crate::secret::Text;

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
    Some(parsed)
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
    let origin = &store.origin;
    let list = |items: Vec<Node>| Node::new_list(items, origin);
    let words = ["apiclient", "apply", &store.to_string()].map(|word| Node::new_text(word, origin));
    let entries = [
        ("commands", list(vec![list(words.into())])),
        ("mode", Node::new_text("always", origin)),
        ("essential", Node::new_flag(true, origin)),
    ];
    match settings.open("bootstrap-commands", origin).filter(|commands| commands.get(COMMAND).is_none()) {
        Some(commands) => commands.set(COMMAND, Node::new_table(entries, origin)),
        None => {
            let message = format!(
                "the bootstrap command `{COMMAND}` cannot be added: its name is taken, or its group is malformed"
            );
            findings.add(Code::BootDelivery, origin, message);
        }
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
    /// The document, with the name of its source for each value that was not read. It is only for comparing.
    pub fn outline(&self) -> String {
        super::write::user_data(&self.settings, Via::File, Text::exposed_or_named)
    }
}

/// Leaves in `user_data` what is safe to commit, and returns the rest.
pub fn withhold_secrets(user_data: &mut Node, store: BootStore, findings: &mut Findings) -> StoredSettings {
    let whole = user_data.clone();
    let settings = split::take_secrets(user_data);
    order::check(user_data, &settings, findings);
    // Secrets that were not read count as empty, so `publish` has the last word on the size.
    store.check_size(&settings, findings);
    StoredSettings { store, settings, whole }
}

/// The API refuses a document that sets nothing, and that stops the boot. So such a document
/// repeats the user data's list of logins, which is almost always empty.
pub fn never_empty(document: Node, user_data: &Node) -> Node {
    let mut sets_something = false;
    document.walk(&mut |node| sets_something |= node.table().is_none());
    if sets_something {
        return document;
    }
    let logins = user_data.at(CREDENTIALS).cloned().unwrap_or_else(|| Node::new_list([], &document.origin));
    logins.under(&[GROUP, "credentials"])
}
