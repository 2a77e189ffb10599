//! The table of a spec that holds an OS's own content, such as `[cloud-init]`.

mod secrets;

use std::sync::Arc;

use crate::base::base64;
use crate::base::suggest::choices;
use crate::document::toml::read::{Literal, parse};
use crate::document::{Node, Value, yaml};
use crate::load::spec::keys::inner_documents;
use crate::model::expr::Expr;
use crate::model::value_role::ValueRole;
use crate::plan::scripts;
use crate::report::origin::{Origin, SourceFile};
use crate::report::{Code, Findings};
use crate::resolve::Resolver;
use crate::secret::{Text, names_a_secret};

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
    fn read(item: &Node<Expr>, resolver: &mut Resolver<'_>) -> Self {
        let mut public = Vec::new();
        let content = read_sources(item, "from", resolver, &mut public);
        let name = item.sources().first().map(ToString::to_string);
        let mut file = Self { name, is_from_secret: content.first_secret().is_some(), content };
        secrets::mark(&mut file.content, "from", &public);
        // A file that goes out whole is secret if any value in it is.
        let has_secret = |document: &Node| document.first_secret().is_some();
        if public.is_empty() && parsed(&file, Syntax::Yaml, &mut Findings::default()).iter().any(has_secret) {
            file.content = file.content.map(&mut |text, _| text.clone().into_secret());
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

    pub fn read(node: Option<&Node<Expr>>, spec: &Origin, resolver: &mut Resolver<'_>) -> Self {
        let Some(node) = node.filter(|node| node.table().is_some()) else { return Self::none(spec) };
        let mut own = Self::none(&node.origin);
        for (key, entry) in node.entries() {
            if inner_documents(node.origin.key()).contains(&key) {
                own.inner = Some(Box::new(Self::read(Some(entry), spec, resolver)));
            } else if key == "from" {
                own.files = entry.items().iter().map(|item| PassthroughFile::read(item, resolver)).collect();
            } else {
                own.table.set(key, resolve(entry, key, resolver));
            }
        }
        own
    }

    pub fn take_inner(&mut self) -> Self {
        self.inner.take().map_or_else(|| Self::none(&self.table.origin), |inner| *inner)
    }

    /// Without the files that only cloud-init itself can read, such as scripts and templates.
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

    /// The documents in the files, and then the table.
    pub fn documents(self, syntax: Syntax, findings: &mut Findings) -> Vec<Node> {
        let in_files = self.files.iter().flat_map(|file| parsed(file, syntax, findings));
        let documents: Vec<Node> = in_files.chain([self.table]).collect();
        documents.iter().for_each(|document| check_scripts(document, false, findings));
        documents
    }

    /// All of those as one.
    pub fn document(self, syntax: Syntax, findings: &mut Findings) -> Node {
        let mut whole = Node::new_table([], &self.table.origin);
        self.documents(syntax, findings).into_iter().for_each(|document| whole.combine(document, findings));
        whole
    }
}

pub fn report_own_routes(origin: &Origin, findings: &mut Findings) {
    findings
        .add(Code::OwnRoutes, origin, "this sets up a registry beside the spec's own tables, and may undo their routes")
        .hint("move it to `[mirrors]` or `[registries]`; `bootdata explain` shows what it does");
}

/// Even a lone certificate in a registry's folder takes that registry off the `*` mirror.
pub fn check_paths(files: &[Node], findings: &mut Findings) {
    let is_in_a_folder = |path: &&Node| path.expose().is_some_and(|path| path.contains("/containerd/certs.d/"));
    for path in files.iter().filter_map(|file| file.get("path")).filter(is_in_a_folder) {
        report_own_routes(&path.origin, findings);
    }
}

/// Finds scripts by their `#!`, also in base64, by a path that ends in `.sh`, and in cloud-init's lists of commands.
fn check_scripts(node: &Node, is_run_by_shell: bool, findings: &mut Findings) {
    let is_shell_file = node.expose_at("path").is_some_and(|path| path.ends_with(".sh"));
    for (key, entry) in node.entries() {
        check_scripts(entry, is_run_by_shell || is_shell_file || ["runcmd", "bootcmd"].contains(&key), findings);
    }
    node.list().into_iter().flatten().for_each(|item| check_scripts(item, is_run_by_shell, findings));
    let Some(text) = node.expose() else { return };
    let decoded = base64::decode_text(text);
    if let Some(fault) = scripts::fault(decoded.as_deref().unwrap_or(text), is_run_by_shell) {
        findings
            .add(Code::Payload, &node.origin, format!("the content of `{}` {fault}", node.origin.key()))
            .hint("save the file that holds it as plain UTF-8 with LF line ends");
    }
}

/// Reports top-level keys that `reader` does not have.
pub fn check_keys(document: &Node, known: &[&str], reader: &str, findings: &mut Findings) {
    for (key, node) in document.entries().filter(|(key, _)| !known.contains(key)) {
        findings
            .add(Code::UnknownSetting, &node.origin.on_key(), format!("{reader} has no key `{key}` here"))
            .hint(choices(key, known));
    }
}

fn resolve(node: &Node<Expr>, key: &str, resolver: &mut Resolver<'_>) -> Node {
    let mut public = Vec::new();
    let mut resolved = read_sources(node, key, resolver, &mut public);
    secrets::mark(&mut resolved, key, &public);
    resolved
}

/// `public` gets the places that say `secret = false`.
fn read_sources(node: &Node<Expr>, key: &str, resolver: &mut Resolver<'_>, public: &mut Vec<Origin>) -> Node {
    let value = match &node.value {
        Value::Table(table) => {
            Value::Table(table.iter().map(|(key, it)| (key.clone(), read_sources(it, key, resolver, public))).collect())
        }
        Value::List(items) => Value::List(items.iter().map(|item| read_sources(item, key, resolver, public)).collect()),
        _ => {
            let is_public = node.text().is_some_and(Expr::is_declared_public);
            public.extend(is_public.then(|| node.origin.clone()));
            let role = match key {
                _ if names_a_secret(key) && !is_public => ValueRole::Key,
                _ if FILE_KEYS.contains(&key) => ValueRole::Prose,
                _ => ValueRole::Plain,
            };
            return resolver.node(node, role);
        }
    };
    Node::new(value, &node.origin)
}

/// The documents in one text. A string in them is secret if it looks so, or has such a key.
pub fn parsed(own: &PassthroughFile, syntax: Syntax, findings: &mut Findings) -> Vec<Node> {
    let file = &own.content;
    let Some(text) = file.expose() else { return Vec::new() };
    let name = own.name.clone().unwrap_or_else(|| format!("{} ({})", file.origin.file_name(), file.origin.key()));
    if syntax == Syntax::CloudConfig
        && ["#!", "## template", "Content-Type", "MIME-"].iter().any(|start| text.starts_with(start))
    {
        findings
            .add(
                Code::WrongFormat,
                &file.origin,
                format!("this is no plain `{CLOUD_CONFIG}`, so it cannot be joined as data"),
            )
            .hint("with `--as mime`, a script or a template becomes a part of its own, as it is");
        return Vec::new();
    }
    let source = SourceFile::new(name, text).secret(own.is_from_secret);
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
