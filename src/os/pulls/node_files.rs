//! What the user data of an OS other than Bottlerocket gives the node: files, and a few documents.

use flate2::read::MultiGzDecoder;
use percent_encoding::percent_decode_str;

use super::files::{self, Files, InMemoryFiles};
use super::{Pem, PullConfig, environment};
use crate::base::{base64, read_bounded};
use crate::document::{Node, yaml};
use crate::model::registry::ecr;
use crate::model::{Os, Proxy, Target, Version};
use crate::os::al2023::node_config::soci_switch;
use crate::os::al2023::node_role::provider_flag;
use crate::os::cloud_init::{self, CloudInit};
use crate::os::containerd::pulls::config::Config;
use crate::os::containerd::{self, CRI, IMAGES, OVERLAY};
use crate::os::files::File;
use crate::os::rancher::{self, REGISTRIES};
use crate::os::systemd::UNIT_FOLDER;
use crate::os::{flatcar, talos};
use crate::report::Findings;
use crate::resolve::passthrough::Syntax;
use crate::source::Origin;

const TRUST_FOLDERS: [&str; 4] = [
    flatcar::TRUST_FOLDER,
    "/usr/local/share/ca-certificates",
    "/etc/pki/ca-trust/source/anchors",
    "/etc/pki/trust/anchors",
];

#[derive(Default)]
pub struct NodeFiles {
    files: InMemoryFiles,
    trusted: Vec<Pem>,
    /// On AL2023, the fragments that nodeadm merges into its own configuration.
    nodeadm: Option<Vec<Node>>,
    /// On AL2023, the NodeConfigs in the order in which nodeadm merges them.
    pub node_configs: Vec<Node>,
    /// The `kubelet` of the EC2NodeClass, which overrides them.
    pub class_kubelet: Option<Node>,
    pub ignition: Option<Origin>,
    /// The scripts and the keys of cloud-configs whose effect is not known.
    pub unread: Vec<Origin>,
    /// The path that the kubelet is given for the file of its credential providers.
    provider_file: Option<String>,
    has_soci: bool,
    /// The tables of variables that nodeadm gives to containerd.
    environment: Vec<Node>,
    pub talos: Vec<Node>,
}

impl NodeFiles {
    pub fn of(files: &[File]) -> Self {
        let files = files.iter().map(|file| (file.path.clone(), file.data.clone()));
        Self { files: InMemoryFiles(files.collect()), ..Self::default() }
    }

    pub fn add_user_config(&mut self, setup: &CloudInit) {
        // Its faults were reported when the spec was checked.
        for config in setup.user_config.clone().cloud_configs().documents(Syntax::CloudConfig, &mut Findings::default())
        {
            self.add_cloud_config(&config);
        }
    }

    /// Returns whether the document is of a known kind.
    pub fn add(&mut self, document: &Node, is_cloud_config: bool) -> bool {
        if document.expose_at("kind") == Some("NodeConfig") {
            let fragment = document.at("spec.containerd.config").map(|text| embedded(text, "spec.containerd.config"));
            self.add_node_config(document.clone(), fragment);
        } else if is_cloud_config || document.get("write_files").is_some() {
            self.add_cloud_config(document);
        } else if document.get("ignition").is_some() {
            self.add_ignition(document);
        } else if talos::pulls::is_machine_config(document) {
            self.talos.push(document.clone());
        } else if document.get("mirrors").or(document.get("configs")).is_some() {
            self.files.0.insert(format!("/etc/rancher/k3s/{REGISTRIES}"), document.clone());
        } else {
            return false;
        }
        true
    }

    /// `fragment` is its part of containerd's configuration.
    pub fn add_node_config(&mut self, node_config: Node, fragment: Option<Node>) {
        self.nodeadm.get_or_insert_default().extend(fragment);
        self.has_soci |= node_config.get("spec").and_then(soci_switch).is_some();
        let tables = ["spec.instance.environment.default", "spec.instance.environment.containerd"];
        self.environment.extend(tables.iter().filter_map(|path| node_config.at(path)).cloned());
        if let Some((_, path)) = node_config.get("spec").and_then(provider_flag) {
            self.provider_file = Some(path.to_owned());
        }
        self.node_configs.push(node_config);
    }

    fn ecr_patterns(&self, findings: &mut Findings) -> Vec<String> {
        if self.nodeadm.is_some() && self.provider_file.is_none() {
            return ecr::NODEADM_PATTERNS.map(str::to_owned).into();
        }
        let config = self.provider_file.as_ref().and_then(|path| yaml(self.files.read(path)?, findings));
        let providers = config.iter().flat_map(|config| config.items_at("providers"));
        let of_ecr = providers.filter(|provider| provider.expose_at("name") == Some(ecr::PROVIDER));
        of_ecr
            .flat_map(|provider| provider.items_at("matchImages"))
            .filter_map(Node::expose)
            .map(str::to_owned)
            .collect()
    }

    pub fn add_cloud_config(&mut self, config: &Node) {
        let others =
            config.entries().filter(|(key, _)| !["write_files", "ca_certs", "ca-certs", "merge_how"].contains(key));
        self.unread.extend(others.map(|(_, value)| value.origin.on_key()));
        for file in config.items_at("write_files") {
            let Some((path, content)) = file.expose_at("path").zip(file.get("content")) else { continue };
            let is_encoded = file.expose_at("encoding").is_some_and(|it| it.contains("64"));
            let decoded = if is_encoded { content.expose().and_then(base64::decode_wrapped) } else { None };
            self.add_file(path, decoded.map_or_else(|| content.clone(), |bytes| as_text(&bytes, &content.origin)));
        }
        for pem in ["ca_certs.trusted", "ca-certs.trusted"].iter().flat_map(|path| config.items_at(path)) {
            self.trusted.push(Pem {
                name: "ca_certs".to_owned(),
                content: Some(pem.clone()),
                origin: pem.origin.clone(),
            });
        }
    }

    pub fn add_ignition(&mut self, config: &Node) {
        self.ignition = Some(config.origin.clone());
        for (unit, name) in config.items_at("systemd.units").iter().filter_map(|it| Some((it, it.expose_at("name")?))) {
            let drop_ins = unit.items_at("dropins").iter();
            let drop_ins = drop_ins.filter_map(|it| Some((it, format!("{name}.d/{}", it.expose_at("name")?))));
            for (file, path) in drop_ins.chain([(unit, name.to_owned())]) {
                if let Some(contents) = file.get("contents") {
                    self.add_file(&format!("{UNIT_FOLDER}/{path}"), contents.clone());
                }
            }
        }
        for file in config.items_at("storage.files") {
            let content = file.at("contents.inline").cloned().or_else(|| data_url(file.at("contents.source")?));
            if let Some((path, content)) = file.expose_at("path").zip(content) {
                self.add_file(path, content);
            }
        }
    }

    fn add_file(&mut self, path: &str, content: Node) {
        self.files.0.insert(path.to_owned(), embedded(&content, path));
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.0.keys().map(String::as_str)
    }

    /// Whether the file at `path` is one of those that routes, trust and the proxy are read from.
    pub fn is_about_pulls(path: &str) -> bool {
        let folders = [containerd::HOSTS_FOLDER, "/etc/bootdata"].into_iter().chain(TRUST_FOLDERS);
        folders.into_iter().any(|folder| path.starts_with(folder))
            || path.ends_with(REGISTRIES)
            || path.contains("bootdata")
            || path.contains("/pki/")
    }

    /// The folder of k3s or RKE2, and the `registries.yaml` in it.
    fn rancher_registries(&self) -> Option<(&'static str, Node)> {
        let roots = ["/etc/rancher/k3s", "/etc/rancher/rke2"];
        roots.into_iter().find_map(|root| Some((root, self.files.read(&format!("{root}/{REGISTRIES}"))?)))
    }

    /// Runs the checks that need only the files.
    pub fn check(&self, findings: &mut Findings) {
        if let Some(registries) = self.rancher_registries().and_then(|(_, file)| yaml(file, findings)) {
            rancher::check::check_registries(&registries, findings);
        }
    }

    /// The OS that reads these files.
    pub fn os(&self) -> Os {
        match self.rancher_registries() {
            _ if !self.talos.is_empty() => Os::Talos,
            _ if !self.node_configs.is_empty() => Os::Al2023,
            Some((root, _)) if root.ends_with("k3s") => Os::K3s,
            Some(_) => Os::Rke2,
            None if self.ignition.is_some() => Os::Flatcar,
            None => Os::CloudInit,
        }
    }

    /// `containerd` is its stated release, where the OS does not bring its own.
    pub fn into_pull_config(
        mut self,
        target: &Target,
        containerd: Option<Version>,
        findings: &mut Findings,
    ) -> Option<PullConfig> {
        if !self.talos.is_empty() {
            return Some(talos::pulls::read(&self.talos, target.version, findings));
        }
        let in_stores = TRUST_FOLDERS
            .iter()
            .flat_map(|folder| self.files.list(folder).into_iter().map(move |name| format!("{folder}/{name}")));
        for path in in_stores.chain([cloud_init::TRUST.to_owned()]) {
            self.trusted.extend(self.files.read(&path).map(|content| self.files.pem(&path, &content.origin)));
        }
        let rancher = self.rancher_registries();
        let proxy =
            self.proxy(rancher.as_ref().map(|(root, _)| if root.ends_with("k3s") { Os::K3s } else { Os::Rke2 }));
        let runtime = if let Some((root, registries)) = rancher {
            let drop_ins = self
                .files
                .list(&format!("{root}/config.yaml.d"))
                .into_iter()
                .map(|name| format!("{root}/config.yaml.d/{name}"));
            let flags =
                [format!("{root}/config.yaml")].into_iter().chain(drop_ins).filter_map(|path| self.files.read(&path));
            let flags: Vec<Node> = flags.map(|file| yaml(file, findings)).collect::<Option<_>>()?;
            let registries = yaml(registries, findings)?;
            rancher::pulls::read(&registries, &flags, &self.files, target.version)
        } else {
            let stated = if matches!(target.os(), Os::CloudInit | Os::Containerd) { target.version } else { None };
            let version = containerd.or(stated).unwrap_or(containerd::pulls::NEWEST);
            self.config(version).into_containerd(&self.files, version)
        };
        Some(PullConfig {
            ecr_patterns: self.ecr_patterns(findings),
            has_soci: self.has_soci || runtime.has_soci,
            proxy,
            ..PullConfig::of(runtime, self.trusted)
        })
    }

    /// The proxy of containerd, which runs within the service of `rancher` if the node has that.
    fn proxy(&self, rancher: Option<Os>) -> Option<Proxy> {
        let Some(os) = rancher else {
            return Proxy::of_environment(&environment::of_service("containerd", &self.environment, &[], &self.files));
        };
        rancher::services(os).into_iter().find_map(|service| {
            let folders = ["/etc/default", "/etc/sysconfig"].map(|folder| format!("{folder}/{service}"));
            let unit_files = [&folders[..], &[format!("{UNIT_FOLDER}/{service}.service.env")]].concat();
            let mut variables = environment::of_service(service, &[], &unit_files, &self.files);
            for (name, value) in variables.clone().entries() {
                name.strip_prefix("CONTAINERD_").into_iter().for_each(|name| variables.set(name, value.clone()));
            }
            Proxy::of_environment(&variables)
        })
    }

    fn config(&self, version: Version) -> Config {
        let overlay = self.files.read(OVERLAY);
        let mut config = match (&self.nodeadm, self.files.read(flatcar::CONFIG)) {
            (Some(_), _) => Config { pulls_locally: true, ..Config::with_hosts_folder() },
            (None, Some(_)) => Config::read(flatcar::CONFIG, &self.files, version),
            (None, None) if overlay.is_some() => Config::default(),
            (None, None) => {
                let remark = "this has no `config.toml`, so that of the node is taken to set `config_path`".to_owned();
                Config { remarks: vec![remark], ..Config::with_hosts_folder() }
            }
        };
        if overlay.is_some() && self.nodeadm.is_none() {
            // Our script takes these out.
            let Config { logins, pause_image, has_soci, .. } = config;
            config = Config { logins, pause_image, has_soci, ..Config::default() };
        }
        for fragment in self.nodeadm.iter().flatten().chain(&overlay) {
            let Ok(root) = files::toml(fragment) else {
                config.is_down = Some(format!("`{}` is not valid TOML", fragment.origin.file_name()));
                continue;
            };
            let plugins = [CRI, IMAGES].into_iter().filter_map(|name| root.get("plugins")?.get(name));
            plugins.for_each(|plugin| config.merge_plugin(plugin, &self.files, false));
        }
        config
    }
}

/// A text whose lines are counted from its own start, under a name that says where it is.
fn embedded(content: &Node, name: &str) -> Node {
    Node { value: content.value.clone(), origin: Origin::named(format!("{} ({name})", content.origin.file_name())) }
}

/// The content of one of Ignition's `data:` URLs.
pub fn data_url(source: &Node) -> Option<Node> {
    let (head, data) = source.expose()?.strip_prefix("data:")?.split_once(',')?;
    let bytes: Vec<u8> = percent_decode_str(data).collect();
    let bytes = if head.ends_with("base64") { base64::decode(str::from_utf8(&bytes).ok()?)? } else { bytes };
    Some(as_text(&bytes, &source.origin))
}

/// The text in `bytes`, which may be in gzip.
pub fn as_text(bytes: &[u8], origin: &Origin) -> Node {
    let unpacked = read_bounded(MultiGzDecoder::new(bytes)).ok();
    Node::new_text(String::from_utf8_lossy(unpacked.as_deref().unwrap_or(bytes)).into_owned(), origin)
}

fn yaml(file: Node, findings: &mut Findings) -> Option<Node> {
    let Some(text) = file.expose() else { return Some(file) };
    let first = yaml::read::parse(file.origin.file_name(), text, findings)?.into_iter().next();
    Some(first.unwrap_or_else(|| Node::new_table([], &file.origin)))
}
