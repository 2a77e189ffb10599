//! Karpenter reads user data into types of its own and writes it out again.

use serde::Serialize;
use serde_saphyr::LitStr;

use crate::document::{Node, Value, yaml};
use crate::report::{Code, Findings};
use crate::source::Origin;

/// Reports the values that Karpenter cannot read. What it drops is part of the node model.
pub fn check(settings: &Node, findings: &mut Findings) {
    let mut unreadable = |node: &Node, form: &str| {
        let message = format!("Karpenter reads `{}` only as {form}, and otherwise launches no node", node.origin.key());
        findings.add(Code::KarpenterType, &node.origin, message);
    };
    settings
        .at("kubernetes.cluster-dns-ip")
        .into_iter()
        .filter(|node| node.list().is_some())
        .for_each(|node| unreadable(node, "one string"));
    settings
        .entries_at("kubernetes.node-taints")
        .filter(|(_, node)| node.text().is_some())
        .for_each(|(_, node)| unreadable(node, "a list"));
    let thresholds = settings
        .entries_at("kubernetes")
        .filter(|(key, node)| key.starts_with("image-gc-") && matches!(node.value, Value::Integer(_)));
    thresholds.for_each(|(_, node)| unreadable(node, "a string, such as `\"85\"`"));
    for (name, command) in settings
        .entries_at("bootstrap-commands")
        .filter(|(_, command)| command.table().is_some() && command.get("mode").is_none())
    {
        let message = format!("Karpenter writes an empty `mode` for `{name}`, which stops the boot");
        findings.add(Code::KarpenterType, &command.origin.child("mode"), message).hint("set `mode`");
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct NodeClassPatch<'a, T> {
    api_version: &'a str,
    kind: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Metadata<'a>>,
    spec: NodeClassSpec<T>,
}

#[derive(Serialize)]
struct Metadata<'a> {
    name: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct NodeClassSpec<T> {
    user_data: T,
}

/// A literal block, since a folded one would join the TOML's lines.
pub fn patch(user_data: &str, name: Option<&str>, file: &Origin, findings: &mut Findings) -> String {
    let metadata = name.map(|name| Metadata { name });
    let patch = NodeClassPatch {
        api_version: "karpenter.k8s.aws/v1",
        kind: "EC2NodeClass",
        metadata,
        spec: NodeClassSpec { user_data: LitStr(user_data) },
    };
    let reads_back = |written: &String| {
        yaml::documents::<serde_json::Value>(written)
            .is_ok_and(|read| read.first().is_some_and(|read| read["spec"]["userData"] == user_data))
    };
    serde_saphyr::to_string(&patch).ok().filter(reads_back).unwrap_or_else(|| {
        findings.add(Code::Inexpressible, file, "the user data has a character that YAML cannot carry");
        String::new()
    })
}

pub fn report_secret_in_manifest(origin: &Origin, way_to_keep_out: Option<&str>, findings: &mut Findings) {
    let keep_out = way_to_keep_out.map(|way| format!("keep it out, {way}; or ")).unwrap_or_default();
    findings
        .add(Code::SecretInManifest, origin, "this secret is written into the manifest, which usually goes to git")
        .hint(format!("{keep_out}allow `secret-in-manifest`, and apply the manifest without storing it"));
}
