//! Files on the node, and how their content becomes text.

use std::collections::{BTreeMap, HashMap};

use crate::document::toml::write::{self, Plain};
use crate::document::{Node, yaml};
use crate::model::registry::{Host, Login, folder_name};
use crate::model::{Form, Via};
use crate::plan::Plan;
use crate::resolve::HostSettings;
use crate::secret::Text;
use crate::source::{Origin, quote_key};

/// How a string is written: as it is, or redacted.
pub type TextWriter = fn(&Text) -> String;

/// How a configuration is written out.
#[derive(Clone, Copy)]
pub struct WriteOptions<'a> {
    /// One of the forms that the OS has.
    pub form: Form,
    pub via: Via,
    pub write_text: TextWriter,
    /// The spec as a whole.
    pub origin: &'a Origin,
}

pub enum Serialized {
    Text(String),
    Tree(Tree),
}

pub struct Tree {
    pub files: Vec<TreeFile>,
    /// What puts them to use on the node.
    pub commands: Vec<String>,
    /// The command that gives the proxy to the rest of a script, if the node has one.
    pub proxy_command: Option<String>,
}

pub struct TreeFile {
    /// The path relative to the node's root.
    pub path: String,
    pub text: String,
    pub mode: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileContent {
    Text,
    Toml,
    Yaml,
    /// Variables, in the form that both systemd and a shell read. No value has a quote in it.
    Environment,
}

#[derive(Clone)]
pub struct File {
    /// The absolute path on the node.
    pub path: String,
    pub content: FileContent,
    pub data: Node,
    /// Whether only root may read it.
    pub is_private: bool,
}

impl File {
    pub fn new(path: impl Into<String>, content: FileContent, data: Node) -> Self {
        Self { path: path.into(), content, data, is_private: false }
    }

    pub fn fixed(path: &str, text: &str, origin: &Origin) -> Self {
        Self::new(path, FileContent::Text, Node::new_text(text, origin))
    }

    pub fn private(self) -> Self {
        Self { is_private: true, ..self }
    }

    pub fn is_secret(&self) -> bool {
        self.data.first_secret().is_some()
    }

    /// Its values, with the key that `diff` shows them under.
    pub fn as_part(&self) -> (String, Node) {
        (format!("files.{}", quote_key(&self.path)), self.data.clone())
    }

    pub fn mode(&self) -> &'static str {
        if self.is_private { "0600" } else { "0644" }
    }

    pub fn text(&self, write_text: TextWriter) -> String {
        let plain = plain(&self.data, write_text);
        match self.content {
            FileContent::Text => plain.text().cloned().unwrap_or_default(),
            FileContent::Toml => write::for_containerd(&plain),
            FileContent::Yaml => yaml::write::document(&plain),
            FileContent::Environment => {
                plain.entries().filter_map(|(name, value)| Some(format!("{name}='{}'\n", value.text()?))).collect()
            }
        }
    }
}

pub fn plain(node: &Node, write_text: TextWriter) -> Plain {
    node.map(&mut |text, _| write_text(text))
}

/// The files that the TLS settings of all hosts need. What several hosts share is in the folder of the first.
pub struct TlsFiles {
    by_host: HashMap<Host, HostFiles>,
    files: BTreeMap<String, File>,
}

/// The paths of one host's files, each as a value that stems from that host's setting.
#[derive(Clone, Default)]
pub struct HostFiles {
    pub ca: Option<Node>,
    /// The certificate and the key.
    pub client: Option<[Node; 2]>,
}

impl TlsFiles {
    pub fn new(root: &str, plan: &Plan<'_>) -> Self {
        let (mut by_host, mut files, mut path_by_content) = (HashMap::new(), BTreeMap::new(), HashMap::new());
        for contact in plan.routing.contacts.values().filter(|contact| contact.uses_tls_settings) {
            let HostSettings { host, ca, client, .. } = contact.settings;
            let mut add = |name: &'static str, data: Node, is_private: bool| {
                // A key that is fetched at boot is read by `publish` and not by `render`, which must agree on its path.
                let owner = (is_private && plan.fetches_at_boot).then_some(host);
                let content = (name, owner, data.text().map(Text::exposed_or_named));
                let own_path = || format!("{root}/{}/{name}", folder_name(&host.to_string()));
                let path: &String = path_by_content.entry(content).or_insert_with(own_path);
                let reference = Node::new_text(path.as_str(), &data.origin);
                files.entry(path.clone()).or_insert(File { is_private, ..File::new(path, FileContent::Text, data) });
                reference
            };
            let ca = ca.as_ref().map(|bundle| add("ca.crt", bundle.pem(), false));
            let client = client
                .as_ref()
                .map(|it| [add("client.crt", it.chain.pem(), false), add("client.key", it.key.clone(), true)]);
            by_host.insert(host.clone(), HostFiles { ca, client });
        }
        Self { by_host, files }
    }

    pub fn of(&self, settings: &HostSettings) -> HostFiles {
        self.by_host.get(&settings.host).cloned().unwrap_or_default()
    }

    /// Each file once, sorted by path.
    pub fn into_files(self) -> impl Iterator<Item = File> {
        self.files.into_values()
    }
}

/// A login's fields. Each OS has its own name for the token.
pub fn login_table(login: &Login, token_key: &str, origin: &Origin) -> Node {
    let fields = match login {
        Login::Password { username, password } => vec![("username", username), ("password", password)],
        Login::IdentityToken(token) => vec![(token_key, token)],
    };
    Node::new_table(fields.into_iter().map(|(key, text)| (key, Node::new_text(text.clone(), origin))), origin)
}
