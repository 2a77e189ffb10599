//! Amazon Linux 2023 for EKS. nodeadm writes containerd's configuration, and cloud-init all other files.

use super::containerd::{self, CRI, IMAGES, RUNTIME};
use super::passthrough::{self, PassthroughConfig, Syntax};
use super::{CloudInit, EmitContext, Emitted};
use crate::document::{Node, Value};
use crate::report::{Code, Findings};

const SPEC_KEYS: [&str; 5] = ["cluster", "containerd", "featureGates", "instance", "kubelet"];
/// The only keys that stay under the CRI plugin's old name in version 3.
const STREAMING_KEYS: [&str; 6] = [
    "disable_tcp_service",
    "enable_tls_streaming",
    "stream_idle_timeout",
    "stream_server_address",
    "stream_server_port",
    "x509_key_pair_streaming",
];

pub fn emit(context: &EmitContext<'_>, mut own: PassthroughConfig, findings: &mut Findings) -> Emitted {
    let origin = context.origin;
    let mut rest = CloudInit::new(context, own.take_inner());
    rest.files.extend(containerd::registry_files(context, findings));

    let mut spec = Node::new_table([], origin);
    let mut own_config = Node::new_table([], origin);
    for document in own.documents(Syntax::Yaml, findings) {
        // A file may be a whole NodeConfig.
        let mut document = document.get("spec").filter(|_| document.get("kind").is_some()).cloned().unwrap_or(document);
        if let Some(config) = document.get_mut("containerd").and_then(|table| table.take("config")) {
            let tables = if config.text().is_some() {
                passthrough::parsed(&passthrough::PassthroughFile::inline(config), Syntax::Toml, findings)
            } else {
                vec![config]
            };
            tables.into_iter().for_each(|table| own_config.combine(table, findings));
        }
        spec.combine(document, findings);
    }
    passthrough::check_keys(&spec, &SPEC_KEYS, "a NodeConfig's `spec`", findings);

    for (_, _, login) in context.logins() {
        findings
            .add(
                Code::ReadableLogin,
                login,
                "nodeadm writes this login into a file that every user on the node can read",
            )
            .hint("use a login that can only pull, and keep pods from mounting `/etc/containerd`");
    }
    let plugin = plugin_for(&own_config, findings);
    let head = [("apiVersion", "node.eks.aws/v1alpha1"), ("kind", "NodeConfig")];
    let head = head.map(|(key, text)| (key, Node::new_text(text, origin)));
    Emitted::Al2023 {
        node_config: Node::new_table(head.into_iter().chain([("spec", spec)]), origin),
        containerd: containerd::configuration(context, plugin, own_config, findings),
        rest: Box::new(rest),
    }
}

/// The plugin under which our keys go. nodeadm takes its template of version 3 if the fragment's text has
/// a plugin name of that version anywhere, and the fragment's `version` then overrides the template's.
fn plugin_for(config: &Node, findings: &mut Findings) -> &'static str {
    let is_version_3 = match config.get("version") {
        None | Some(Node { value: Value::Integer(2), .. }) => false,
        Some(Node { value: Value::Integer(3..), .. }) => true,
        Some(other) => {
            findings
                .add(
                    Code::InvalidSpec,
                    &other.origin,
                    "with this `version`, containerd loses all of nodeadm's settings",
                )
                .hint("write the number 2 or 3, or leave `version` out");
            false
        }
    };
    let mut has_later_name = false;
    config.walk(&mut |node| {
        let mut texts = node.entries().map(|(key, _)| key).chain(node.expose());
        has_later_name |= texts.any(|text| text.contains(IMAGES) || text.contains(RUNTIME));
    });
    if !is_version_3 && !has_later_name {
        return CRI;
    }
    let is_migrated = config.get("version").is_some() && !is_version_3;
    let under_old_name = config.get("plugins").and_then(|plugins| plugins.get(CRI)).into_iter().flat_map(Node::entries);
    for (_, node) in under_old_name.filter(|(key, _)| !is_migrated && !STREAMING_KEYS.contains(key)) {
        findings
            .add(Code::NoEffect, &node.origin.on_key(), "containerd ignores this key in a configuration of version 3")
            .hint(format!("move it under `{IMAGES}` or `{RUNTIME}`, or write all of the configuration in version 2"));
    }
    IMAGES
}
