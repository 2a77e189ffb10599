//! The NodeConfig that nodeadm ends up with.

use std::sync::LazyLock;

use serde_json::json;

use super::node_config::overridden_by_karpenter;
use crate::document::Node;
use crate::model::Via;
use crate::os::node::NodeFiles;
use crate::resolve::passthrough::secrets;
use crate::source::Origin;

/// The `spec` of all `node_configs` together, with its secrets marked and containerd's fragment as a table.
pub fn merged_spec(node_configs: &[Node]) -> Node {
    let mut merged = Node::new_table([], &Origin::named(""));
    for mut spec in
        node_configs.iter().filter_map(|document| document.get("spec")).filter(|it| it.table().is_some()).cloned()
    {
        if let Some(config) = spec.at_mut("containerd.config").filter(|config| config.expose().is_some()) {
            *config = fragment_as_table(config);
        }
        // Flags add up, and every other list replaces an earlier one.
        if let Some(flags) = spec.at_mut("kubelet.flags").and_then(Node::list_mut) {
            flags.splice(0..0, merged.items_at("kubelet.flags").iter().cloned());
        }
        merged.merge(spec);
    }
    secrets::mark(&mut merged, "", &[]);
    merged
}

/// The same as the delivery leaves it, with the `kubelet` of an EC2NodeClass.
pub fn delivered_spec(node: &NodeFiles, via: Via) -> Node {
    let mut spec = merged_spec(&node.node_configs);
    take_overridden(&mut spec, via, node.class_kubelet.as_ref());
    node.class_kubelet.iter().for_each(|kubelet| spec.merge(kubelet.clone().under(&["kubelet", "config"])));
    spec
}

/// What nodeadm gives the kubelet unless a NodeConfig says otherwise, from `nodeadm/internal/kubelet/config.go`.
pub fn defaults() -> &'static Node {
    static DEFAULTS: LazyLock<Node> = LazyLock::new(|| {
        let config = json!({
            "address": "0.0.0.0",
            "authentication": { "anonymous": { "enabled": false }, "webhook": { "enabled": true } },
            "authorization": { "mode": "Webhook" },
            "cgroupDriver": "systemd",
            "clusterDomain": "cluster.local",
            "evictionHard": { "memory.available": "100Mi", "nodefs.available": "10%", "nodefs.inodesFree": "5%" },
            "featureGates": { "RotateKubeletServerCertificate": true },
            "hairpinMode": "hairpin-veth",
            "protectKernelDefaults": true,
            "readOnlyPort": 0,
            "serializeImagePulls": false,
            "serverTLSBootstrap": true,
        });
        let spec = Node::from_json(&json!({ "kubelet": { "config": config } }), &Origin::named(""));
        spec.map(&mut |text, _| text.as_str().into())
    });
    &DEFAULTS
}

/// Takes the values that the delivery replaces out of `spec`, and returns them.
pub fn take_overridden(spec: &mut Node, via: Via, class_kubelet: Option<&Node>) -> Vec<Node> {
    if via != Via::Karpenter {
        return Vec::new();
    }
    let take = |(path, _): (String, &str)| path.rsplit_once('.').and_then(|(table, key)| spec.at_mut(table)?.take(key));
    overridden_by_karpenter(class_kubelet).filter_map(take).collect()
}

/// Text that is not TOML may have a password anywhere, so it stays one secret value.
fn fragment_as_table(config: &Node) -> Node {
    let table = super::fragment::parsed(config).filter(|parsed| parsed.table().is_some());
    table.unwrap_or_else(|| config.map(&mut |text, _| text.clone().into_secret()))
}
