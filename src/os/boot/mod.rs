//! Fetch at boot: the secrets stay out of the user data, and the node reads them from a stored document.
//!
//! This folder has what holds on every OS. `bottlerocket/boot` and `cloud_init/boot.rs` say what each node fetches, and how.

pub mod file_list;
mod policy;
pub mod refresh;
mod store;

pub use self::store::BootStore;
use super::containerd::SECRET_OVERLAY;
use super::files::{File, TextWriter};
use super::{bottlerocket, pulls};
use crate::base::Keyword;
use crate::document::Node;
use crate::model::settings::command_words;
use crate::model::settings::lists::CREDENTIALS;
use crate::model::{Os, Target, Version, Via};
use crate::report::{Code, Findings};
use crate::resolve::{FetchAtBoot, FullyResolved};
use crate::secret::Text;
use crate::source::Origin;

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

/// Why the nodes of `target` cannot fetch their secrets, if they cannot.
pub fn obstacle(target: &Target) -> Option<String> {
    let os = target.os();
    match &target.variant {
        _ if !matches!(os, Os::Bottlerocket | Os::Al2023 | Os::CloudInit) => {
            Some(format!("only `bottlerocket`, `al2023` and `cloud-init` can do so, and the OS is `{}`", os.word()))
        }
        Some(variant) if !variant.is_aws() => {
            Some(format!("`{variant}` is off AWS, and has no role with which to read the store"))
        }
        _ if matches!(target.via(), Via::Vmware | Via::File) => {
            Some("this delivery leads off AWS, where a node has no role with which to read the store".to_owned())
        }
        _ if os == Os::Bottlerocket && target.release() < Version::APPLY_FROM_STORES => Some(format!(
            "the OS can do so only from {}, and the target is {}",
            Version::APPLY_FROM_STORES,
            target.release()
        )),
        _ => None,
    }
}

/// What a node fetches at boot, and from where.
pub struct StoredSecrets {
    pub store: BootStore,
    pub content: BootContent,
}

#[derive(Clone)]
pub enum BootContent {
    Settings {
        stored: Node,
        /// The stored settings together with those of the user data.
        whole: Box<Node>,
    },
    Files(Vec<File>),
}

impl BootContent {
    /// Reads a document that was published earlier. Every text in the result is secret.
    pub fn parse(document: &str, origin: &Origin) -> Option<Self> {
        if let Some(files) = file_list::parse(document, origin) {
            return Some(Self::Files(files));
        }
        let settings = Node::from_json(&command_words::from_document(document)?, origin);
        let stored = settings.map(&mut |text, _| Text::new(text, true));
        Some(Self::Settings { whole: Box::new(stored.clone()), stored })
    }

    /// Completes the sentence "A node that cannot fetch this …".
    pub fn effect_of_failure(&self) -> &'static str {
        match self {
            Self::Settings { .. } => "stops booting",
            Self::Files(_) => "does not start containerd",
        }
    }

    /// The registries that it has a login for.
    pub fn login_hosts(&self) -> Vec<String> {
        match self {
            Self::Settings { stored, .. } => stored
                .items_at(CREDENTIALS)
                .iter()
                .filter_map(|it| Some(it.expose_at("registry")?.to_owned()))
                .collect(),
            Self::Files(files) => {
                let overlay = files.iter().find(|file| file.path == SECRET_OVERLAY);
                let config = overlay.and_then(|file| pulls::files::toml(&file.data).ok());
                let plugins = config.iter().flat_map(|config| config.entries_at("plugins"));
                plugins.flat_map(|(_, it)| it.entries_at("registry.configs")).map(|(host, _)| host.to_owned()).collect()
            }
        }
    }

    /// Whether the nodes that read one of the two could read the other.
    pub fn has_format_of(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }

    /// The keys or the paths that `earlier` has and this has not. Running nodes keep those, even after a reboot.
    pub fn removed_since(&self, earlier: &Self) -> Vec<String> {
        match (earlier, self) {
            (Self::Settings { stored, .. }, Self::Settings { whole, .. }) => {
                bottlerocket::boot::kept_on_nodes(stored, whole)
            }
            (Self::Files(earlier), Self::Files(now)) => {
                let removed = earlier.iter().filter(|file| !now.iter().any(|it| it.path == file.path));
                removed.map(|file| file.path.clone()).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl StoredSecrets {
    /// The text to store. It holds the secrets.
    pub fn document(&self, _: FullyResolved) -> String {
        self.serialize(exposed_or_empty)
    }

    /// The document, with a marker for each value that was not read. It is only for comparing.
    pub fn outline(&self) -> String {
        match &self.content {
            BootContent::Settings { stored, .. } => bottlerocket::write::user_data(stored, Via::File, Text::outline),
            BootContent::Files(files) => {
                files.iter().map(|it| format!("{}\n{}\n", it.path, it.text(Text::outline))).collect()
            }
        }
    }

    /// Secrets that were not read count as empty, so `publish` has the last word on the size.
    pub fn check_size(&self, findings: &mut Findings) {
        self.store.check_size(self.serialize(exposed_or_empty).len(), findings);
    }

    fn serialize(&self, write_text: TextWriter) -> String {
        match &self.content {
            BootContent::Settings { stored, .. } => {
                bottlerocket::boot::document(stored, self.store.refuses_braces(), write_text)
            }
            BootContent::Files(files) => file_list::write(files, write_text),
        }
    }
}

fn exposed_or_empty(text: &Text) -> String {
    text.expose().unwrap_or_default().to_owned()
}
