//! Reads a registry's folder as containerd does: one fault, and its `hosts.toml` is dropped whole.

use std::collections::{BTreeMap, HashSet};

use super::{Folder, HostEntry};
use crate::document::toml::read::{dotted_key, header_key};
use crate::document::{Node, Value};
use crate::model::registry::Scheme;
use crate::model::{Version, v};
use crate::os::pulls::files::{self, Files};
use crate::os::pulls::{ApiRoot, Discarded, Pem, Tls};
use crate::source::Origin;

/// A place in the file, and what completes the sentence "it is discarded, because …".
type HostsFileFault = (Origin, String);

pub struct HostsFileReader<'a> {
    pub files: &'a dyn Files,
    pub version: Version,
}

impl HostsFileReader<'_> {
    /// A folder in an earlier root hides that of the same name in a later one.
    pub fn folders(&self, roots: &[&str]) -> BTreeMap<String, Folder> {
        let each = roots.iter().rev().flat_map(|root| self.files.list(root).into_iter().map(move |name| (root, name)));
        each.map(|(root, name)| (name.clone(), self.folder(&format!("{root}/{name}")))).collect()
    }

    fn folder(&self, path: &str) -> Folder {
        let file = self.files.read(&format!("{path}/hosts.toml")).filter(|file| file.expose() != Some(""));
        file.map_or_else(|| self.loose_certificates(path), |file| self.with_file(path, &file))
    }

    pub fn with_file(&self, path: &str, file: &Node) -> Folder {
        self.hosts(path, file).unwrap_or_else(|(origin, reason)| {
            let discarded = Discarded { file: format!("{path}/hosts.toml"), reason, origin };
            Folder { discarded: Some(discarded), ..self.loose_certificates(path) }
        })
    }

    /// Docker's layout, which counts only where there is no usable file.
    fn loose_certificates(&self, path: &str) -> Folder {
        let names = self.files.list(path);
        let pem = |name: &str| self.files.pem(&format!("{path}/{name}"), &Origin::named(format!("{path}/{name}")));
        let cas = names.iter().filter(|name| name.ends_with(".crt")).map(|name| pem(name)).collect();
        let client =
            names.iter().find_map(|name| Some([pem(name), pem(&format!("{}.key", name.strip_suffix(".cert")?))]));
        Folder::new(vec![HostEntry { tls: Tls::new(cas, client, false), ..HostEntry::new(None, None) }])
    }

    fn hosts(&self, path: &str, file: &Node) -> Result<Folder, HostsFileFault> {
        let root = files::toml(file).map_err(|origin| (origin, "it is not valid TOML".to_owned()))?;
        let is_version_1 = self.version < v(2, 0, 0);
        if root.get("host").is_none() && self.version < v(1, 7, 32) {
            return Err((root.origin, "containerd before 1.7.32 needs a `[host]` table, even an empty one".to_owned()));
        }
        expect(&root, "host", |node| node.table().is_some())?;
        let in_headers: Option<HashSet<String>> = file.expose().map(|text| {
            let keys = text.lines().filter_map(|line| dotted_key(header_key(line)?));
            keys.filter(|key| key.first().is_some_and(|first| first == "host"))
                .filter_map(|key| key.get(1).cloned())
                .collect()
        });
        let mut folder = Folder::new(Vec::new());
        for (url, table) in root.entries_at("host") {
            match in_headers.as_ref().is_none_or(|hosts| hosts.contains(url)) {
                true if is_version_1 && url.contains('[') => {
                    return Err((
                        table.origin.on_key(),
                        "containerd 1.x cannot read an IPv6 address in a header".to_owned(),
                    ));
                }
                false if !is_version_1 => folder.skipped.push(ApiRoot::inline(url).host),
                _ => folder.entries.push(self.entry(url, table, &table.origin.on_key(), path)?),
            }
        }
        expect(&root, "server", |node| node.text().is_some())?;
        let server = root.get("server").filter(|server| server.expose() != Some(""));
        let url = server.and_then(Node::text).map(|text| text.exposed_or_named()).unwrap_or_default();
        let last = self.entry(&url, &root, server.map_or(&root.origin, |server| &server.origin), path)?;
        folder.entries.push(match &last.root {
            Some(root) if root.scheme.is_some() || root.is_unread() => last,
            // The upstream keeps the TLS keys and the headers, and nothing else.
            _ => HostEntry {
                tls: last.tls,
                headers: last.headers,
                ..HostEntry::new(None, server.map(|server| &server.origin))
            },
        });
        Ok(folder)
    }

    fn entry(&self, url: &str, table: &Node, origin: &Origin, folder: &str) -> Result<HostEntry, HostsFileFault> {
        let is_texts = |node: &Node| node.items().iter().all(|item| item.text().is_some());
        let is_flag = |node: &Node| matches!(node.value, Value::Bool(_));
        expect(table, "capabilities", |node| node.list().is_some() && is_texts(node))?;
        expect(table, "override_path", is_flag)?;
        expect(table, "skip_verify", is_flag)?;
        expect(table, "ca", is_texts)?;
        expect(table, "client", |node| {
            node.items().iter().all(|pair| is_texts(pair) && pair.list().is_none_or(|it| it.len() == 2))
        })?;
        expect(table, "header", |node| node.table().is_some_and(|headers| headers.values().all(is_texts)))?;

        let mut root = ApiRoot::parse(url, |_| Scheme::Https);
        if url.starts_with("http") && !url.contains("://") {
            root.scheme = None;
        }
        let root = if table.flag("override_path") == Some(true) { root.cleaned() } else { root.with_v2() };
        let mut entry = HostEntry::new(if url.is_empty() { None } else { Some(root) }, Some(origin));
        let capabilities = table.items_at("capabilities");
        (entry.pulls, entry.resolves) = (capabilities.is_empty(), capabilities.is_empty());
        for capability in capabilities {
            match capability.expose().unwrap_or_default().to_ascii_lowercase().as_str() {
                "pull" => entry.pulls = true,
                "resolve" => entry.resolves = true,
                "push" => {}
                "referrers" if self.version >= v(2, 2, 0) => {}
                _ => {
                    let reason = format!("containerd {} has no capability {}", self.version, capability.shown());
                    return Err((capability.origin.clone(), reason));
                }
            }
        }
        let pem = |node: &Node| -> Pem {
            let path = node.expose().unwrap_or_default();
            self.files
                .pem(&if path.starts_with('/') { path.to_owned() } else { format!("{folder}/{path}") }, &node.origin)
        };
        let client = table
            .items_at("client")
            .last()
            .map(Node::items)
            .and_then(|pair| Some([pem(pair.first()?), pem(pair.last()?)]));
        entry.tls =
            Tls::new(table.items_at("ca").iter().map(pem).collect(), client, table.flag("skip_verify") == Some(true));
        entry.tls.is_set |= table.get("skip_verify").is_some();
        entry.headers = table.entries_at("header").map(|(name, value)| (name.to_owned(), value.clone())).collect();
        Ok(entry)
    }
}

fn expect(table: &Node, key: &str, is_valid: impl Fn(&Node) -> bool) -> Result<(), HostsFileFault> {
    match table.get(key).filter(|node| !is_valid(node)) {
        Some(node) => Err((node.origin.clone(), format!("`{key}` cannot be {} like this", node.kind()))),
        None => Ok(()),
    }
}
