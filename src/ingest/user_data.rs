//! What the user data of an OS other than Bottlerocket gives the node: files, and a few documents.

use flate2::read::MultiGzDecoder;
use mail_parser::{MessageParser, MimeHeaders};
use percent_encoding::percent_decode_str;

use crate::base::base64;
use crate::base::pattern::pattern;
use crate::document::toml::read::{count_tokens, is_toml};
use crate::document::{Node, yaml};
use crate::load::input::read_bounded;
use crate::model::target::{Os, Target};
use crate::model::version::Version;
use crate::os::cloud_init::{self, mime};
use crate::os::containerd::pulls::config::Config;
use crate::os::containerd::{self, CRI, IMAGES, OVERLAY};
use crate::os::passthrough::{CLOUD_CONFIG, Syntax};
use crate::os::pulls::files::{self, Files, InMemoryFiles};
use crate::os::pulls::{Pem, PullConfig};
use crate::os::rancher::{self, REGISTRIES};
use crate::os::{Emitted, flatcar, talos};
use crate::report::origin::Origin;
use crate::report::{Code, Findings};

const TRUST_FOLDERS: [&str; 4] = [
    flatcar::TRUST_FOLDER,
    "/usr/local/share/ca-certificates",
    "/etc/pki/ca-trust/source/anchors",
    "/etc/pki/trust/anchors",
];

pub const NOT_USER_DATA: &str = "this is neither a spec nor user data that sets up registries";

#[derive(Default)]
pub struct NodeFiles {
    files: InMemoryFiles,
    trusted: Vec<Pem>,
    /// On AL2023, the fragments that nodeadm lays over its own configuration.
    nodeadm: Option<Vec<Node>>,
    talos: Vec<Node>,
}

impl NodeFiles {
    pub fn emitted(emitted: &Emitted, findings: &mut Findings) -> Self {
        let mut given = Self::default();
        given.files.0.extend(emitted.files().iter().map(|file| (file.path.clone(), file.data.clone())));
        let mut add_own = |setup: &cloud_init::CloudInit| {
            setup
                .own
                .clone()
                .cloud_configs()
                .documents(Syntax::CloudConfig, findings)
                .iter()
                .for_each(|it| given.add_cloud_config(it));
        };
        match emitted {
            Emitted::CloudInit(setup) => add_own(setup),
            Emitted::Al2023 { containerd, rest, .. } => {
                add_own(rest);
                given.nodeadm = Some(vec![containerd.clone()]);
            }
            Emitted::Flatcar { ignition, .. } => given.add_ignition(ignition),
            Emitted::Talos(documents) => given.talos.clone_from(documents),
        }
        given
    }

    /// `None` if the text is in none of these formats.
    pub fn read(name: &str, text: &str, findings: &mut Findings) -> Option<Self> {
        let mut given = Self::default();
        if pattern(r"(?i)^\s*(MIME-Version|Content-Type):").is_match(text) {
            for (part, number) in MessageParser::default().parse(text.trim_start())?.parts.iter().zip(1_usize..) {
                let content = String::from_utf8_lossy(part.contents());
                let media_type =
                    part.content_type().map(|it| format!("{}/{}", it.ctype(), it.subtype().unwrap_or_default()));
                if content.starts_with(CLOUD_CONFIG)
                    || matches!(media_type.as_deref(), Some(mime::NODE_CONFIG | mime::CLOUD_CONFIG))
                {
                    let documents = yaml::read::parse(&format!("{name} (part {number})"), &content, findings)?;
                    for document in &documents {
                        given.add(document, true);
                    }
                } else if content.starts_with("#!") {
                    report_commands(&Origin::named(name), findings);
                }
            }
            return Some(given);
        }
        let is_cloud_config = text.trim_start().starts_with(CLOUD_CONFIG);
        if !is_cloud_config && !pattern(r#"(?m)^\s*\{|^["']?[\w-]+["']?:(\s|$)"#).is_match(text)
            || (is_toml(text) && count_tokens(text) > 0 && !is_cloud_config)
        {
            return None;
        }
        let documents = yaml::read::parse(name, text, findings)?;
        let known = documents.iter().filter(|document| given.add(document, is_cloud_config)).count();
        if !is_cloud_config && known == 0 {
            findings
                .add(Code::WrongFormat, &Origin::named(name), NOT_USER_DATA)
                .hint("if it is another tool's registry configuration, `bootdata import` makes a spec of it");
            return None;
        }
        Some(given)
    }

    /// Returns whether the document is of a known kind.
    fn add(&mut self, document: &Node, is_cloud_config: bool) -> bool {
        if document.expose_at("kind") == Some("NodeConfig") {
            let fragment = document.at("spec.containerd.config").map(|text| embedded(text, "spec.containerd.config"));
            self.nodeadm.get_or_insert_default().extend(fragment);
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

    fn add_cloud_config(&mut self, config: &Node) {
        for file in config.items_at("write_files") {
            let Some((path, content)) = file.expose_at("path").zip(file.get("content")) else { continue };
            let is_encoded = file.expose_at("encoding").is_some_and(|it| it.contains("64"));
            let decoded = content.expose().filter(|_| is_encoded).and_then(base64::decode_wrapped);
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

    fn add_ignition(&mut self, config: &Node) {
        for file in config.items_at("storage.files") {
            let from_url = |source: &Node| {
                let (head, data) = source.expose()?.strip_prefix("data:")?.split_once(',')?;
                let bytes: Vec<u8> = percent_decode_str(data).collect();
                let bytes =
                    if head.ends_with("base64") { base64::decode(str::from_utf8(&bytes).ok()?)? } else { bytes };
                Some(as_text(&bytes, &source.origin))
            };
            let content = file.at("contents.inline").cloned().or_else(|| from_url(file.at("contents.source")?));
            if let Some((path, content)) = file.expose_at("path").zip(content) {
                self.add_file(path, content);
            }
        }
    }

    fn add_file(&mut self, path: &str, content: Node) {
        self.files.0.insert(path.to_owned(), embedded(&content, path));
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
        let rancher = ["/etc/rancher/k3s", "/etc/rancher/rke2"]
            .into_iter()
            .find_map(|root| Some((root, self.files.read(&format!("{root}/{REGISTRIES}"))?)));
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
            for (origin, meant) in &rancher::pulls::misspelt_keys(&registries) {
                findings.add(
                    Code::NoEffect,
                    origin,
                    format!("the node ignores this key, since it is not spelt `{meant}`"),
                );
            }
            rancher::pulls::read(&registries, &flags, &self.files, target.version)
        } else {
            let stated = target.version.filter(|_| matches!(target.os(), Os::CloudInit | Os::Containerd));
            let version = containerd.or(stated).unwrap_or(containerd::pulls::NEWEST);
            self.config(version).into_containerd(&self.files, version)
        };
        Some(PullConfig::of(runtime, self.trusted))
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
        if overlay.is_some() {
            // Our script takes these out.
            config = Config { logins: config.logins, pause_image: config.pause_image, ..Config::default() };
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

fn report_commands(file: &Origin, findings: &mut Findings) {
    findings.add(Code::NotRead, file, "a script in this user data is not read, and may change the routes");
}

/// A text whose lines are counted from its own start, under a name that says where it is.
fn embedded(content: &Node, name: &str) -> Node {
    Node { value: content.value.clone(), origin: Origin::named(format!("{} ({name})", content.origin.file_name())) }
}

fn as_text(bytes: &[u8], origin: &Origin) -> Node {
    let unpacked = read_bounded(MultiGzDecoder::new(bytes)).ok();
    Node::new_text(String::from_utf8_lossy(unpacked.as_deref().unwrap_or(bytes)).into_owned(), origin)
}

fn yaml(file: Node, findings: &mut Findings) -> Option<Node> {
    let Some(text) = file.expose() else { return Some(file) };
    let first = yaml::read::parse(file.origin.file_name(), text, findings)?.into_iter().next();
    Some(first.unwrap_or_else(|| Node::new_table([], &file.origin)))
}
