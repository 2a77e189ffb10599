//! The table of a spec that holds an OS's own content, such as `[cloud-init]`.

pub mod secrets;

use std::sync::Arc;

use super::Resolver;
use crate::document::toml::read::{Literal, parse};
use crate::document::{Node, yaml};
use crate::model::{Expr, ValueRole};
use crate::report::{Code, Findings};
use crate::secret::{Text, names_a_secret};
use crate::source::{Origin, SourceFile};

/// The first line of one.
pub const CLOUD_CONFIG: &str = "#cloud-config";
/// Keys that hold a whole file, final newline included.
const FILE_KEYS: [&str; 5] = ["from", "content", "contents", "inline", "config"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Toml,
    Yaml,
    CloudConfig,
}

#[derive(Clone)]
pub struct PassthroughConfig {
    /// The texts that `from` names.
    pub files: Vec<PassthroughFile>,
    pub table: Node,
    /// The document of another kind that this table may hold.
    inner: Option<Box<PassthroughConfig>>,
}

#[derive(Clone)]
pub struct PassthroughFile {
    /// The name of its source.
    pub name: Option<String>,
    pub content: Node,
    /// Whether the source as a whole is secret, so that findings may show nothing of it.
    pub is_from_secret: bool,
}

impl PassthroughFile {
    fn read(item: &Node<Expr>, resolver: &mut Resolver<'_, '_>) -> Self {
        let mut public = Vec::new();
        let content = read_sources(item, "from", resolver, &mut public);
        let name = item.sources().first().map(ToString::to_string);
        let mut file = Self { name, is_from_secret: content.first_secret().is_some(), content };
        secrets::mark(&mut file.content, "from", &public);
        // A file that goes out whole is secret if any value in it is.
        let has_secret = |document: &Node| document.first_secret().is_some();
        if public.is_empty() && parsed(&file, Syntax::Yaml, &mut Findings::default()).iter().any(has_secret) {
            file.content.make_secret();
        }
        file
    }

    /// A document that is given as the value of a key.
    pub fn inline(content: Node) -> Self {
        Self { name: None, is_from_secret: content.first_secret().is_some(), content }
    }
}

impl PassthroughConfig {
    pub fn none(origin: &Origin) -> Self {
        Self { files: Vec::new(), table: Node::new_table([], origin), inner: None }
    }

    pub fn read(
        node: Option<&Node<Expr>>,
        inner_key: Option<&str>,
        spec: &Origin,
        resolver: &mut Resolver<'_, '_>,
    ) -> Self {
        let Some(node) = node.filter(|node| node.table().is_some()) else { return Self::none(spec) };
        let mut config = Self::none(&node.origin);
        for (key, entry) in node.entries() {
            if inner_key == Some(key) {
                config.set_inner(Self::read(Some(entry), None, spec, resolver));
            } else if key == "from" {
                config.files = entry.items().iter().map(|item| PassthroughFile::read(item, resolver)).collect();
            } else {
                config.table.set(key, resolve(entry, key, resolver));
            }
        }
        config
    }

    pub fn set_inner(&mut self, inner: Self) {
        self.inner = Some(Box::new(inner));
    }

    pub fn take_inner(&mut self) -> Self {
        self.inner.take().map_or_else(|| Self::none(&self.table.origin), |inner| *inner)
    }

    /// Drops the files that only cloud-init itself can read, such as scripts and templates.
    pub fn cloud_configs(mut self) -> Self {
        self.files.retain(|file| file.content.expose().is_some_and(|text| text.starts_with(CLOUD_CONFIG)));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && !self.table.has_entries()
    }

    pub fn first_secret(&self) -> Option<&Origin> {
        let nodes = self.files.iter().map(|file| &file.content).chain([&self.table]);
        nodes.filter_map(Node::first_secret).next().or_else(|| self.inner.as_ref()?.first_secret())
    }
}

fn resolve(node: &Node<Expr>, key: &str, resolver: &mut Resolver<'_, '_>) -> Node {
    let mut public = Vec::new();
    let mut resolved = read_sources(node, key, resolver, &mut public);
    secrets::mark(&mut resolved, key, &public);
    resolved
}

/// `public` gets the places that say `secret = false`.
fn read_sources(node: &Node<Expr>, key: &str, resolver: &mut Resolver<'_, '_>, public: &mut Vec<Origin>) -> Node {
    node.map_keyed(key, &mut |key, expr, origin| {
        let is_public = expr.is_declared_public();
        public.extend(is_public.then(|| origin.clone()));
        let role = match key {
            _ if names_a_secret(key) && !is_public => ValueRole::Key,
            _ if FILE_KEYS.contains(&key) => ValueRole::Verbatim,
            _ => ValueRole::Plain,
        };
        resolver.text(expr, origin, role)
    })
}

/// The documents in one text. A string in them is secret if it looks so, or has such a key.
pub fn parsed(config: &PassthroughFile, syntax: Syntax, findings: &mut Findings) -> Vec<Node> {
    let file = &config.content;
    let Some(text) = file.expose() else { return Vec::new() };
    let name = config.name.clone().unwrap_or_else(|| format!("{} ({})", file.origin.file_name(), file.origin.key()));
    if syntax == Syntax::CloudConfig
        && ["#!", "## template", "Content-Type", "MIME-"].iter().any(|start| text.starts_with(start))
    {
        let message = format!("this is not a plain `{CLOUD_CONFIG}`, so it cannot be joined as data");
        let hint = "with `--as mime`, a script or a template becomes a part of its own, as it is";
        findings.add(Code::WrongFormat, &file.origin, message).hint(hint);
        return Vec::new();
    }
    let source = SourceFile::new(name, text).secret(config.is_from_secret);
    let mut documents = if syntax == Syntax::Toml {
        vec![parse(&Arc::new(source), text, &Literal(|text| Text::from(text)), findings).root]
    } else {
        yaml::read::parse_file(source, findings).unwrap_or_default()
    };
    if documents.iter().any(|document| document.table().is_none()) {
        findings.add(Code::WrongFormat, &file.origin, "this is not a table of keys and values");
        return Vec::new();
    }
    documents.iter_mut().for_each(|document| secrets::mark(document, "", &[]));
    documents
}
