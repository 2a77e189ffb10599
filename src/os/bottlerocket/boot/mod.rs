//! Fetch at boot: the secrets stay out of the user data, and the node applies a stored document.

mod order;
mod policy;
pub mod split;
mod store;

pub use self::policy::Resource;
pub use self::store::BootStore;
use crate::document::{Node, Value};
use crate::model::expr::Expr;
use crate::model::settings::lists::{CREDENTIALS, GROUP};
use crate::model::source::Location;
use crate::model::target::{Os, Target, Via};
use crate::model::version::Version;
use crate::report::{Code, Findings};

/// Commands run in the order of their names, and the user's may need the settings.
const COMMAND: &str = "000-bootdata-secrets";

/// Whether `[secrets]` asks for this mode, be it sound or not.
pub fn is_asked_for(spec: &Node<Expr>) -> bool {
    spec.at("secrets.deliver").and_then(Node::literal) == Some("boot")
}

/// Reads `[secrets]`. `None` if secrets go inline, or if a fault was reported.
pub fn store_of(spec: &Node<Expr>, target: &Target, findings: &mut Findings) -> Option<BootStore> {
    let deliver = &spec.at("secrets.deliver").filter(|_| is_asked_for(spec))?.origin;
    if let Some(reason) = obstacle(target) {
        findings
            .add(Code::BootDelivery, deliver, format!("secrets cannot be fetched at boot: {reason}"))
            .hint("use `deliver = \"inline\"` for this target");
        return None;
    }
    let Some(store) = spec.at("secrets.store") else {
        findings
            .add(Code::InvalidSpec, deliver, "`deliver = \"boot\"` needs a `store` beside it")
            .hint("such as `store = \"secretsmanager://prod/node-settings\"`");
        return None;
    };
    let report = |reason| {
        findings.add(Code::InvalidSource, &store.origin, reason);
    };
    let parsed = BootStore::parse(store.literal()?, &store.origin).map_err(report).ok()?;
    if spec.sources().iter().any(|source| matches!(&source.location, Location::Store(stored) if parsed.may_be(stored)))
    {
        findings
            .add(
                Code::BootDelivery,
                &store.origin,
                "the spec reads from this store too, so publishing would overwrite its own source",
            )
            .hint("give the document a name of its own");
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
    let list = |items: Vec<Node>| Node::new(Value::List(items), origin);
    let words = ["apiclient", "apply", &store.to_string()].map(|word| Node::new_text(word, origin));
    let entries = [
        ("commands", list(vec![list(words.into())])),
        ("mode", Node::new_text("always", origin)),
        ("essential", Node::new(Value::Bool(true), origin)),
    ];
    match settings.open("bootstrap-commands", origin).filter(|commands| commands.get(COMMAND).is_none()) {
        Some(commands) => commands.set(COMMAND, Node::new_table(entries, origin)),
        None => {
            findings.add(
                Code::BootDelivery,
                origin,
                format!(
                    "the bootstrap command `{COMMAND}` cannot be added: its name is taken, or its group is malformed"
                ),
            );
        }
    }
}

/// In finished user data, the stores that bootstrap commands apply.
pub fn applied_stores(settings: &Node) -> impl Iterator<Item = &Node> {
    let running = settings.entries_at("bootstrap-commands").filter(|(_, it)| it.expose_at("mode") != Some("off"));
    let arguments =
        running.flat_map(|(_, entry)| entry.items_at("commands")).flat_map(|command| match command.items() {
            [_, verb, arguments @ ..] if verb.expose() == Some("apply") => arguments,
            _ => &[],
        });
    arguments.filter(|word| word.expose().is_some_and(|address| BootStore::parse(address, &word.origin).is_ok()))
}

/// Leaves in `settings` what is safe to commit, and returns the rest.
pub fn withhold_secrets(settings: &mut Node, store: &BootStore, findings: &mut Findings) -> Node {
    let withheld = split::take(settings, None, &|unit, _| unit.first_secret().is_some());
    order::check(settings, &withheld, findings);
    // Secrets that were not read add nothing here, so `publish` checks this again.
    store.check_size(&withheld, findings);
    findings
        .add(
            Code::Publish,
            &store.origin,
            format!("the node fetches its secret settings from `{store}`, and stops booting if it cannot"),
        )
        .hint("store them with `bootdata publish` before nodes launch");
    withheld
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
