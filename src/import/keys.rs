//! Keys as people write them: in another case, or with `-` and `_` mixed up.

use super::Draft;
use crate::document::{Node, Value};
use crate::suggest::{near_miss, squeeze};

/// The keys that the importers read, in one spelling each.
#[rustfmt::skip]
const KNOWN: &[&str] = &[
    "apiVersion", "kind", "metadata", "name", "spec", "data", "stringData", "username", "password", "auth", "auths",
    "identity_token", "mirrors", "configs", "endpoint", "rewrite", "tls", "ca_file", "cert_file", "key_file",
    "insecure_skip_verify", "registries", "rkeConfig", "authConfigSecretName", "tlsSecretName", "caBundle",
    "machineGlobalConfig", "registryMirrorConfiguration", "port", "ociNamespaces", "registry", "namespace",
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
                (key.to_owned(), respell(inner, !has_names && OF_NAMES.contains(&key)))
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
    let key = squeeze(node.origin.key());
    ["skipverify", "overridepath", "authenticate", "insecureregistry"].iter().any(|ending| key.ends_with(ending))
}

impl Draft {
    /// Reports the keys of `table` that are not among `read`, and a value that is no table at all.
    pub(super) fn leave_others(&mut self, table: Option<&Node>, read: &[&str]) {
        let Some(table) = table.filter(|table| !matches!(table.value, Value::Null)) else { return };
        if table.table().is_none() {
            self.leave(
                &table.origin.on_key(),
                format!("`{}` is {}, where keys belong", table.origin.key(), table.kind()),
                "correct it, and import again",
            );
        }
        for (key, node) in table.entries().filter(|(key, _)| !read.contains(key)) {
            let hint = near_miss(key, read.iter().copied())
                .map(|meant| format!("did you mean `{meant}`? As it is, it has no effect"));
            let hint = hint.unwrap_or_else(|| "if it matters, set it in the spec by hand".to_owned());
            self.leave(&node.origin.on_key(), format!("`{}` is not carried over", node.origin.key()), hint);
        }
    }
}
