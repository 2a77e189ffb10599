//! Files on the node, and how their content becomes text.

use crate::document::toml::write::{self, Plain};
use crate::document::{Node, yaml};
use crate::model::registry::{Login, folder_name};
use crate::model::{Form, Via};
use crate::plan::Plan;
use crate::report::Origin;
use crate::resolve::HostSettings;
use crate::secret::Text;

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
}

pub struct TreeFile {
    /// The path relative to the node's root.
    pub path: String,
    pub text: String,
    pub mode: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Text,
    Toml,
    Yaml,
}

#[derive(Clone)]
pub struct File {
    /// The absolute path on the node.
    pub path: String,
    pub content: Content,
    pub data: Node,
    /// Whether only root may read it.
    pub is_private: bool,
}

impl File {
    pub fn new(path: impl Into<String>, content: Content, data: Node) -> Self {
        Self { path: path.into(), content, data, is_private: false }
    }

    pub fn fixed(path: &str, text: &str, origin: &Origin) -> Self {
        Self::new(path, Content::Text, Node::new_text(text, origin))
    }

    pub fn private(self) -> Self {
        Self { is_private: true, ..self }
    }

    pub fn mode(&self) -> &'static str {
        if self.is_private { "0600" } else { "0644" }
    }

    pub fn text(&self, write_text: TextWriter) -> String {
        let plain = plain(&self.data, write_text);
        match self.content {
            Content::Text => plain.text().cloned().unwrap_or_default(),
            Content::Toml => write::for_containerd(&plain),
            Content::Yaml => yaml::write::document(&plain),
        }
    }
}

pub fn plain(node: &Node, write_text: TextWriter) -> Plain {
    node.map(&mut |text, _| write_text(text))
}

/// The files that a host's TLS settings need.
pub struct TlsFiles {
    pub ca: Option<File>,
    /// The certificate and the key.
    pub client: Option<[File; 2]>,
}

impl TlsFiles {
    pub fn new(root: &str, settings: &HostSettings) -> Self {
        let folder = folder_name(&settings.host.to_string());
        let file = |name: &str, data: Node| File::new(format!("{root}/{folder}/{name}"), Content::Text, data);
        let client = settings.client.as_ref();
        Self {
            ca: settings.ca.as_ref().map(|bundle| file("ca.crt", bundle.pem())),
            client: client.map(|it| [file("client.crt", it.chain.pem()), file("client.key", it.key.clone()).private()]),
        }
    }

    /// Returns the files of all hosts that are reached over TLS, each once.
    pub fn of_all(root: &str, plan: &Plan<'_>) -> Vec<File> {
        let contacts = plan.routing.contacts.values().filter(|contact| contact.uses_tls_settings);
        let each = contacts.map(|contact| Self::new(root, contact.settings));
        let mut files: Vec<File> =
            each.flat_map(|it| it.ca.into_iter().chain(it.client.into_iter().flatten())).collect();
        files.sort_by(|first, second| first.path.cmp(&second.path));
        files.dedup_by(|next, kept| next.path == kept.path);
        files
    }
}

/// The path of `file` as a value that stems from its content.
pub fn path_of(file: &File) -> Node {
    Node::new_text(file.path.as_str(), &file.data.origin)
}

/// A login's fields. Each OS has its own name for the token.
pub fn login_table(login: &Login, token_key: &str, origin: &Origin) -> Node {
    let fields = match login {
        Login::Password { username, password } => vec![("username", username), ("password", password)],
        Login::IdentityToken(token) => vec![(token_key, token)],
    };
    Node::new_table(fields.into_iter().map(|(key, text)| (key, Node::new_text(text.clone(), origin))), origin)
}
