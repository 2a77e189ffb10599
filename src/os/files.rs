//! Files on the node, and how their content becomes text.

use crate::document::toml::write::{self, Plain};
use crate::document::{Node, yaml};
use crate::model::registry::folder_name;
use crate::plan::HostSettings;
use crate::report::origin::Origin;
use crate::secret::Text;

/// How a string is written: as it is, or redacted.
pub type TextWriter = fn(&Text) -> String;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Text,
    Toml,
    Yaml,
}

#[derive(Clone)]
pub struct File {
    /// Absolute.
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

    /// Those of all hosts that are reached over TLS, each once.
    pub fn of_all(root: &str, context: &super::EmitContext<'_>) -> Vec<File> {
        let contacts = context.routing.contacts.values().filter(|contact| contact.uses_tls_settings);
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
