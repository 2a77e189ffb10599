//! Keys as people write them: in another case, or with `-` and `_` mixed up.

use super::SpecDraft;
use crate::base::{near_miss, squeeze};
use crate::document::{Node, Value};
use crate::secret::without_login;

/// The keys that the importers read, in one spelling each.
#[rustfmt::skip]
const KNOWN: &[&str] = &[
    "apiVersion", "kind", "metadata", "name", "spec", "data", "stringData", "username", "password", "auth", "auths",
    "identity_token", "mirrors", "configs", "endpoint", "rewrite", "tls", "ca_file", "cert_file", "key_file",
    "insecure_skip_verify", "registries", "rkeConfig", "authConfigSecretName", "tlsSecretName", "caBundle",
    "machineGlobalConfig", "machineSelectorConfig", "machineLabelSelector",
    "registryMirrorConfiguration", "port", "ociNamespaces", "registry", "namespace",
    "caCertContent", "authenticate", "osFamily", "containerRuntime", "containerd", "override_path", "tlsConfig",
    "sandboxImage", "registryConfiguration", "overwriteRegistry", "insecureRegistry", "certificateAuthority",
    "containerd_registries_mirrors", "containerd_registry_auth", "prefix", "server", "host", "capabilities",
    "skip_verify", "ca", "client", "header", "credHelpers", "credsStore",
];

/// Tables whose keys are names that the user picks.
const OF_NAMES: [&str; 6] = ["mirrors", "configs", "auths", "rewrite", "header", "credHelpers"];

pub fn respelt(document: &Node) -> Node {
    respell(document, false)
}

fn respell(node: &Node, has_names: bool) -> Node {
    let value = match &node.value {
        Value::Table(table) => {
            let entry = |(key, inner): (&String, &Node)| {
                let known = KNOWN.iter().find(|known| !has_names && squeeze(known) == squeeze(key));
                let key = known.map_or(key.as_str(), |known| known);
                (without_login(key), respell(inner, !has_names && OF_NAMES.contains(&key)))
            };
            Value::Table(table.iter().map(entry).collect())
        }
        Value::List(items) => Value::List(items.iter().map(|item| respell(item, false)).collect()),
        // A switch in quotes is still meant as one.
        Value::Text(text) if is_switch(node) => {
            text.expose().and_then(|it| it.to_lowercase().parse().ok()).map_or(node.value.clone(), Value::Bool)
        }
        other => other.clone(),
    };
    Node::new(value, &node.origin)
}

fn is_switch(node: &Node) -> bool {
    let key = squeeze(node.origin.key().split_name().map_or("", |(_, name)| name));
    ["skipverify", "overridepath", "authenticate", "insecureregistry"].iter().any(|ending| key.ends_with(ending))
}

impl SpecDraft {
    /// Reports the keys of `table` that are not among `read`, and a value that is not a table at all.
    pub(super) fn report_unknown_keys(&mut self, table: Option<&Node>, read: &[&str]) {
        let Some(table) = table else { return };
        for (key, node) in self.entries(Some(table)).into_iter().filter(|(key, _)| !read.contains(key)) {
            let meant = near_miss(key, read.iter().copied());
            // If a space or a quote is missing, a part of a password is read as a key.
            if meant.is_none() && (read.contains(&"password") || matches!(node.value, Value::Null)) {
                let message = format!("this key of `{}` is not carried over", table.origin.key());
                let hint = "if it is a part of a value, put that value in quotes, after a colon and a space";
                self.report_not_imported(&node.origin.on_key().with_key_of(&table.origin), message, hint);
                continue;
            }
            let hint = meant.map(|meant| format!("did you mean `{meant}`? As it is, it has no effect"));
            let hint = hint.unwrap_or_else(|| "if it matters, set it in the spec by hand".to_owned());
            let message = format!("`{}` is not carried over", node.origin.key());
            self.report_not_imported(&node.origin.on_key(), message, hint);
        }
    }

    /// The entries of a table. Anything else in its place is reported.
    pub(super) fn entries<'a>(&mut self, table: Option<&'a Node>) -> Vec<(&'a str, &'a Node)> {
        self.report_unless(table, |node| node.table().is_some(), "keys belong");
        table.into_iter().flat_map(Node::entries).collect()
    }

    /// The items of a list. Anything else in its place is reported.
    pub(super) fn items<'a>(&mut self, list: Option<&'a Node>) -> &'a [Node] {
        self.report_unless(list, |node| node.list().is_some(), "a list belongs");
        list.and_then(Node::list).unwrap_or_default()
    }

    /// Reports the items of a list of URLs that are none.
    pub(super) fn report_invalid_urls(&mut self, list: Option<&Node>) {
        for item in list.map_or(&[][..], Node::items) {
            self.report_unless(Some(item), |node| node.text().is_some(), "a URL belongs");
        }
    }

    fn report_unless(&mut self, node: Option<&Node>, is_valid: fn(&Node) -> bool, instead: &str) {
        if let Some(node) = node.filter(|node| !matches!(node.value, Value::Null) && !is_valid(node)) {
            let message = format!("`{}` is {}, where {instead}", node.origin.key(), node.kind());
            self.report_not_imported(&node.origin.on_key(), message, "correct it, and import again");
        }
    }
}
