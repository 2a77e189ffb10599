//! The table of a spec that holds an OS's own content, such as `[cloud-init]`.

use std::sync::Arc;

use super::secrets;
use crate::document::parse::{Literal, parse};
use crate::document::{Node, Value, parse_yaml};
use crate::expr::Expr;
use crate::fetch::{Resolver, Slot};
use crate::origin::{Origin, SourceFile};
use crate::report::{Code, Findings};
use crate::secret::{Text, names_a_secret};
use crate::spec::keys::inner_documents;
use crate::suggest::choices;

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
pub struct Own {
    /// The texts that `from` names, each with the name of its source.
    pub files: Vec<(Option<String>, Node)>,
    pub table: Node,
    /// The document of another kind that this table may hold.
    inner: Option<Box<Own>>,
}

impl Own {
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
                let name = |item: &Node<Expr>| item.sources().first().map(ToString::to_string);
                own.files = entry.items().iter().map(|item| (name(item), resolve(item, key, resolver))).collect();
                own.files.iter_mut().zip(entry.items()).for_each(|((_, file), item)| mark_by_content(file, item));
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
        self.files.retain(|(_, file)| file.expose().is_some_and(|text| text.starts_with(CLOUD_CONFIG)));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && !self.table.has_entries()
    }

    pub fn first_secret(&self) -> Option<&Origin> {
        let nodes = self.files.iter().map(|(_, file)| file).chain([&self.table]);
        nodes.filter_map(Node::first_secret).next().or_else(|| self.inner.as_ref()?.first_secret())
    }

    /// The documents in the files, and then the table.
    pub fn documents(self, syntax: Syntax, findings: &mut Findings) -> Vec<Node> {
        let in_files = self.files.into_iter().flat_map(|(name, file)| parsed(name, &file, syntax, findings));
        in_files.chain([self.table]).collect()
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

/// A file that goes out whole is secret if any value in it is.
fn mark_by_content(file: &mut Node, item: &Node<Expr>) {
    let has_secret =
        parsed(None, file, Syntax::Yaml, &mut Findings::default()).iter().any(|it| it.first_secret().is_some());
    if has_secret && !item.text().is_some_and(Expr::is_declared_public) {
        *file = file.map(&mut |text, _| text.clone().into_secret());
    }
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
            let slot = match key {
                _ if names_a_secret(key) && !is_public => Slot::Key,
                _ if FILE_KEYS.contains(&key) => Slot::Prose,
                _ => Slot::Plain,
            };
            return resolver.node(node, slot);
        }
    };
    Node::new(value, &node.origin)
}

/// The documents in one text. A string in them is secret if it looks so, or has such a key.
pub fn parsed(name: Option<String>, file: &Node, syntax: Syntax, findings: &mut Findings) -> Vec<Node> {
    let Some(text) = file.expose() else { return Vec::new() };
    let name = name.unwrap_or_else(|| format!("{} ({})", file.origin.file_name(), file.origin.key()));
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
    let mut documents = if syntax == Syntax::Toml {
        vec![parse(&Arc::new(SourceFile::new(name, text)), text, &Literal(|text| Text::from(text)), findings).root]
    } else {
        parse_yaml::parse(&name, text, findings).unwrap_or_default()
    };
    if documents.iter().any(|document| document.table().is_none()) {
        findings.add(Code::WrongFormat, &file.origin, "this is not a table of keys and values");
        return Vec::new();
    }
    documents.iter_mut().for_each(|document| secrets::mark(document, "", &[]));
    documents
}
