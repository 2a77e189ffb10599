//! The fourth and fifth stages: writes a plan as an OS's own configuration, and checks the result.
//!
//! Each OS has a folder, with what is written for it, how that is checked, and in `pulls` how it pulls images.
//! This file calls the right one.

pub mod al2023;
pub mod boot;
pub mod bottlerocket;
pub mod cloud_init;
pub mod containerd;
pub mod files;
pub mod flatcar;
pub mod kubelet;
pub mod node;
mod passthrough;
pub mod pulls;
pub mod rancher;
mod scripts;
mod shape;
mod systemd;
pub mod talos;
pub mod view;

use self::al2023::Al2023;
use self::boot::{BootStore, StoredSecrets};
use self::bottlerocket::check::{CheckOptions, Context};
use self::bottlerocket::node::NodeSettings;
use self::cloud_init::CloudInit;
use self::files::{File, Serialized, WriteOptions};
use self::flatcar::Flatcar;
use self::node::NodeFiles;
use crate::document::Node;
use crate::model::{Form, Os, Target};
use crate::plan::Plan;
use crate::report::{Code, Findings};
use crate::resolve::passthrough::PassthroughConfig;
use crate::resolve::{OsInput, Unresolved, is_set_by_proxy};
use crate::secret::Text;
use crate::source::{Origin, quote_key};

/// A spec that has passed every stage but delivery.
pub struct CheckedSpec {
    /// The spec as a whole.
    pub origin: Origin,
    pub target: Target,
    pub form: Form,
    pub emit_result: EmitResult,
    /// On Bottlerocket, the settings that the node ends up with.
    pub node: Option<NodeSettings>,
    pub unresolved: Unresolved,
}

/// All that a spec gives a node, as data.
pub struct EmitResult {
    pub documents: OsDocuments,
    /// The store from which the node fetches its secrets at boot, if it does.
    pub boot_store: Option<BootStore>,
    /// Where the first secret comes from. The proxy's login counts last, so that allowing it hides no other.
    pub first_secret: Option<Origin>,
    pub proxy_secret: Option<Origin>,
    /// Whether the spec asks for nothing at all.
    is_empty: bool,
}

/// The configuration in the OS's own terms.
pub enum OsDocuments {
    Bottlerocket(Node),
    /// This also serves `containerd`, `k3s` and `rke2`.
    CloudInit(CloudInit),
    Al2023(Box<Al2023>),
    Flatcar(Flatcar),
    Talos(Vec<Node>),
}

pub fn emit(plan: &Plan<'_>, config: OsInput, findings: &mut Findings) -> EmitResult {
    let OsInput { settings, mut passthrough, is_stated, fetch_at_boot } = config;
    let boot_store = fetch_at_boot.and_then(|request| boot::store_of(&request, plan.target, findings));
    if let Some(store) = boot_store.as_ref().filter(|_| plan.target.os() != Os::Bottlerocket) {
        cloud_init::boot::check_plan(plan, store, findings);
    }
    let mut first_secret = [plan.first_secret(), passthrough.first_secret(), plan.proxy_secret()]
        .into_iter()
        .flatten()
        .min_by_key(|it| is_set_by_proxy(it))
        .cloned();
    let mut is_empty = plan.registries.is_empty();
    let none = || PassthroughConfig::none(plan.origin);
    let documents = match plan.target.os() {
        Os::Bottlerocket => {
            let settings = bottlerocket::emit::emit(plan, settings, boot_store.as_ref(), findings);
            let mut secrets = Vec::new();
            settings.walk(&mut |node| secrets.extend(node.text().is_some_and(Text::is_secret).then_some(&node.origin)));
            let of_proxy = || plan.proxy_secret().or(secrets.first().copied());
            first_secret = secrets.iter().copied().find(|it| !is_set_by_proxy(it)).or_else(of_proxy).cloned();
            is_empty = !settings.has_entries();
            OsDocuments::Bottlerocket(settings)
        }
        Os::CloudInit => {
            OsDocuments::CloudInit(containerd::on_any_linux(plan, passthrough.take_inner(), passthrough, findings))
        }
        Os::Containerd => OsDocuments::CloudInit(containerd::on_any_linux(plan, passthrough, none(), findings)),
        Os::Al2023 => OsDocuments::Al2023(Box::new(al2023::emit(plan, passthrough, findings))),
        Os::K3s | Os::Rke2 => OsDocuments::CloudInit(rancher::emit(plan, passthrough, findings)),
        Os::Flatcar => OsDocuments::Flatcar(flatcar::emit(plan, passthrough, findings)),
        Os::Talos => OsDocuments::Talos(talos::emit(plan, passthrough, findings)),
    };
    EmitResult {
        documents,
        boot_store,
        first_secret,
        proxy_secret: plan.proxy_secret().cloned(),
        is_empty: is_empty && !is_stated,
    }
}

/// Checks the configuration as the node will read it. `form` is one that the OS has.
pub fn check(
    emit_result: &EmitResult,
    plan: &Plan<'_>,
    form: Form,
    options: CheckOptions,
    findings: &mut Findings,
) -> Option<NodeSettings> {
    let mut node = None;
    match &emit_result.documents {
        OsDocuments::Bottlerocket(settings) => {
            let has_stored_settings = emit_result.boot_store.is_some();
            let context = Context { target: plan.target, options, node_class: None, has_stored_settings };
            node = Some(bottlerocket::check::check(settings, &context, findings));
        }
        OsDocuments::Al2023(al2023) => al2023.check(plan, options.is_complete, findings),
        OsDocuments::CloudInit(setup) => {
            setup.check(form, findings);
            if matches!(plan.target.os(), Os::K3s | Os::Rke2) {
                rancher::check::check_form(setup, form, findings);
                rancher::check::check_users_registries(&emit_result.documents.node_files(), findings);
            }
        }
        OsDocuments::Flatcar(flatcar) => flatcar.check(findings),
        // Its patch is checked as the user's documents are joined to ours.
        OsDocuments::Talos(_) => {}
    }
    // A spec of which a part was left out or not read is empty for that reason, which has its own finding.
    let has_reason =
        findings.has_blocking_errors() || findings.has(Code::IgnoredTable) || findings.has(Code::NotChecked);
    if emit_result.is_empty && !has_reason {
        findings.add(Code::EmptyUserData, plan.origin, "this spec sets nothing");
    }
    node
}

impl OsDocuments {
    pub fn write(&self, options: WriteOptions<'_>) -> Serialized {
        Serialized::Text(match self {
            Self::Bottlerocket(settings) => bottlerocket::write::user_data(settings, options.via, options.write_text),
            Self::CloudInit(setup) => match options.form {
                Form::Tree => return Serialized::Tree(setup.tree(options.write_text)),
                Form::RegistriesYaml => rancher::registries_alone(setup, options.write_text),
                Form::Mime => setup.multipart(None, options),
                Form::UserData | Form::Ec2NodeClass => setup.whole(options.write_text),
            },
            Self::Al2023(al2023) => al2023.write(options),
            Self::Flatcar(flatcar) => flatcar.write(options.write_text),
            Self::Talos(documents) => talos::write(documents, options.write_text),
        })
    }

    /// Takes the secrets out of the user data. Returns them, and where the first that stays in it comes from.
    pub fn withhold_secrets(
        &mut self,
        store: BootStore,
        findings: &mut Findings,
    ) -> Option<(StoredSecrets, Option<Origin>)> {
        let setup = match self {
            Self::Bottlerocket(settings) => {
                let stored = bottlerocket::boot::withhold_secrets(settings, store, findings);
                return Some((stored, settings.first_secret().cloned()));
            }
            Self::CloudInit(setup) => setup,
            Self::Al2023(al2023) => &mut al2023.cloud_init,
            Self::Flatcar(_) | Self::Talos(_) => return None,
        };
        let stored = setup.withhold_secrets(store, findings);
        let in_cloud_config = setup.inline_secret().cloned();
        let in_node_config = if let Self::Al2023(al2023) = self { al2023.node_config.first_secret() } else { None };
        Some((stored, in_cloud_config.or(in_node_config.cloned())))
    }

    /// The settings tree, or `None` for an OS other than Bottlerocket.
    pub fn into_settings(self) -> Option<Node> {
        if let Self::Bottlerocket(settings) = self { Some(settings) } else { None }
    }

    /// All that it holds, as named trees of values.
    pub fn parts(&self) -> Vec<(String, Node)> {
        let of_user = |setup: &CloudInit| {
            let config = &setup.user_config;
            let files = config
                .files
                .iter()
                .enumerate()
                .map(|(index, file)| (format!("cloud-init.from[{index}]"), file.content.clone()));
            files.chain([("cloud-init".to_owned(), config.table.clone())]).collect::<Vec<_>>()
        };
        let mut parts = match self {
            Self::Bottlerocket(settings) => vec![("settings".to_owned(), settings.clone())],
            Self::CloudInit(setup) => of_user(setup),
            Self::Al2023(al2023) => {
                let own = [("node-config", &al2023.node_config), ("containerd", &al2023.containerd)];
                own.map(|(name, part)| (name.to_owned(), part.clone()))
                    .into_iter()
                    .chain(of_user(&al2023.cloud_init))
                    .collect()
            }
            Self::Flatcar(flatcar) => vec![("ignition".to_owned(), flatcar.ignition.clone())],
            Self::Talos(documents) => {
                let name = |document: &Node| {
                    let words = ["kind", "name"].into_iter().filter_map(|key| document.get(key)?.text()?.public());
                    words.fold("talos".to_owned(), |name, word| format!("{name}.{}", quote_key(word)))
                };
                documents.iter().map(|document| (name(document), document.clone())).collect()
            }
        };
        parts.extend(self.files_on_node().map(File::as_part));
        parts
    }

    /// The files in the user data, and those that the node fetches at boot.
    fn files_on_node(&self) -> impl Iterator<Item = &File> {
        let fetched = match self {
            Self::CloudInit(setup) => &setup.fetched_files[..],
            Self::Al2023(al2023) => &al2023.cloud_init.fetched_files,
            Self::Bottlerocket(_) | Self::Flatcar(_) | Self::Talos(_) => &[],
        };
        self.files().iter().chain(fetched)
    }

    /// The files in the user data.
    pub fn files(&self) -> &[File] {
        match self {
            Self::CloudInit(setup) => &setup.files,
            Self::Al2023(al2023) => &al2023.cloud_init.files,
            Self::Flatcar(flatcar) => &flatcar.files,
            Self::Bottlerocket(_) | Self::Talos(_) => &[],
        }
    }

    /// Reads the configuration back, as an OS other than Bottlerocket gets it.
    pub fn node_files(&self) -> NodeFiles {
        let mut node = NodeFiles::of(self.files_on_node());
        match self {
            Self::Bottlerocket(_) => {}
            Self::CloudInit(setup) => node.add_user_config(setup),
            Self::Al2023(al2023) => {
                node.add_node_config(al2023.whole_node_config(Node::clone), Some(al2023.containerd.clone()));
                node.add_user_config(&al2023.cloud_init);
            }
            Self::Flatcar(flatcar) => node.add_ignition(&flatcar.ignition),
            Self::Talos(documents) => node.talos.clone_from(documents),
        }
        node
    }
}
