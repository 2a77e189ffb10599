//! Checks a NodeConfig as nodeadm reads it. The keys and types are those of its API of July 2026.

use super::fragment;
use crate::base::{base64, choices, near_miss, pattern};
use crate::document::{Node, Value};
use crate::model::{Via, certificate};
use crate::os::cloud_init::mime;
use crate::os::kubelet::fields::CONFIGURATION;
use crate::os::pulls::entries::is_known;
use crate::os::pulls::values::refuse_placeholder;
use crate::os::shape::Decoder;
use crate::os::shape::Shape::{self, Any, Bool, Fields, List, Map, Text, TextWith};
use crate::report::{Code, Findings};
use crate::source::Origin;

pub const API_VERSION: &str = "node.eks.aws/v1alpha1";
pub const KIND: &str = "NodeConfig";

pub const NODEADM: Decoder = Decoder::new("nodeadm", "fails and the node never joins");

const CLUSTER: Shape = Fields(&[
    ("name", Text),
    ("apiServerEndpoint", TextWith(check_api_server)),
    ("certificateAuthority", TextWith(check_authority)),
    ("cidr", TextWith(check_range)),
    ("enableOutpost", Bool),
    ("id", Text),
]);
const LOCAL_STORAGE: Shape = Fields(&[
    ("strategy", TextWith(|word, findings| check_word(word, &["RAID0", "RAID10", "Mount"], findings))),
    ("mountPath", Text),
    (
        "disabledMounts",
        List(&TextWith(|word, findings| check_word(word, &["Containerd", "PodLogs", "SOCI"], findings))),
    ),
]);
const NETWORK: Shape = Fields(&[("nameservers", List(&Text)), ("domains", List(&Text))]);
pub const SPEC: [(&str, Shape); 5] = [
    ("cluster", CLUSTER),
    ("containerd", Fields(&[("config", Text), ("baseRuntimeSpec", Map(&Any))])),
    ("featureGates", Fields(&[("InstanceIdNodeName", Bool), ("FastImagePull", Bool)])),
    ("instance", Fields(&[("localStorage", LOCAL_STORAGE), ("environment", Map(&Map(&Text))), ("network", NETWORK)])),
    ("kubelet", Fields(&[("config", CONFIGURATION), ("flags", List(&Text)), ("maxPodsExpression", Text)])),
];
const DOCUMENT: Shape = Fields(&[("apiVersion", Any), ("kind", Any), ("metadata", Any), ("spec", Fields(&SPEC))]);

/// What Karpenter's own NodeConfig, which comes last, always sets. Each has where to set it instead.
const OVERRIDDEN: [(&str, &str); 7] = [
    ("cluster.name", "remove it"),
    ("cluster.apiServerEndpoint", "remove it"),
    ("cluster.certificateAuthority", "remove it"),
    ("cluster.cidr", "remove it"),
    ("kubelet.config.maxPods", "set `spec.kubelet.maxPods` in the EC2NodeClass"),
    ("kubelet.config.clusterDNS", "set `spec.kubelet.clusterDNS` in the EC2NodeClass"),
    ("kubelet.config.registerWithTaints", "set `spec.template.spec.taints` in the NodePool"),
];
const NEEDED_TO_JOIN: [&str; 4] = ["name", "apiServerEndpoint", "certificateAuthority", "cidr"];

/// Checks a whole NodeConfig that someone else wrote. `has_hosts_files` says whether its user data writes `hosts.toml`.
pub fn check_document(document: &Node, has_hosts_files: bool, findings: &mut Findings) {
    for (key, needed) in [("apiVersion", API_VERSION), ("kind", KIND)] {
        if document.expose_at(key) != Some(needed) {
            let origin = document.get(key).map_or_else(|| document.origin.child(key), |value| value.origin.clone());
            let message = format!("`{key}` is not `{needed}`, so nodeadm fails and the node never joins");
            findings.add(Code::InvalidValue, &origin, message).hint(format!("write `{key}: {needed}`"));
        }
    }
    let mut common = document.clone();
    if let Some(spec) = common.get_mut("spec")
        && is_for_hybrid_node(document)
    {
        spec.take("hybrid");
        spec.get_mut("cluster").and_then(|cluster| cluster.take("region"));
    }
    NODEADM.check(&common, DOCUMENT, findings);
    if let Some(config) = document.at("spec.containerd.config").filter(|config| config.expose().is_some()) {
        fragment::check(config, has_hosts_files, findings);
    }
}

/// Whether `text` has a NodeConfig in it, even one that nodeadm would not find.
pub fn is_in(text: &str) -> bool {
    text.contains(mime::NODE_CONFIG)
        || (text.contains(KIND) && pattern(r#"(?m)(^|[{,])\s*"?kind"?:\s*["']?NodeConfig"#).is_match(text))
}

/// The feature gate that makes nodeadm use the SOCI snapshotter, if it is on.
pub fn soci_switch(spec: &Node) -> Option<&Node> {
    spec.at("featureGates.FastImagePull").filter(|gate| matches!(gate.value, Value::Bool(true)))
}

/// EKS Hybrid Nodes have another nodeadm, whose NodeConfig has more keys.
pub fn is_for_hybrid_node(document: &Node) -> bool {
    document.at("spec.hybrid").is_some()
}

/// Checks the values of a `spec` whose types are right, and what the delivery does to them.
pub fn check_values(spec: &Node, via: Via, class_kubelet: Option<&Node>, findings: &mut Findings) {
    if let Some(outpost) = spec.at("cluster.enableOutpost").filter(|it| matches!(it.value, Value::Bool(true)))
        && spec.get("cluster").is_some_and(|cluster| cluster.filled("name").is_some() && cluster.filled("id").is_none())
    {
        let message = "with `enableOutpost`, nodeadm needs `spec.cluster.id`";
        findings
            .add(Code::MayNotJoin, &outpost.origin.on_key(), message)
            .hint("set it, unless another NodeConfig does")
            .stops_output(false);
    }
    for (key, value) in spec.entries_at("hybrid.ssm").chain(spec.entries_at("hybrid.iamRolesAnywhere")) {
        let is_needed =
            ["activationCode", "activationId", "nodeName", "trustAnchorArn", "profileArn", "roleArn"].contains(&key);
        if is_needed && (matches!(value.value, Value::Null) || value.expose() == Some("")) {
            let message = format!("`{key}` is empty, so this hybrid node cannot register");
            findings
                .add(Code::MayNotJoin, &value.origin.on_key(), message)
                .hint("fill it in before nodeadm reads the file");
        }
    }
    if via != Via::Karpenter {
        return;
    }
    for (path, hint) in overridden_by_karpenter(class_kubelet) {
        if let Some(value) = spec.at(&path) {
            let message = format!("Karpenter overrides `{path}` with a NodeConfig of its own");
            // Karpenter's own values for the cluster are the right ones.
            findings
                .add(Code::KarpenterDrops, &value.origin.on_key(), message)
                .hint(hint)
                .stops_output(!path.starts_with("cluster."));
        }
    }
}

/// The index of the first part of a path in `spec` that is no key, with the keys that may stand there.
pub fn unknown_part(path: &[String]) -> Option<(usize, Vec<&'static str>)> {
    Fields(&SPEC).unknown_part(path)
}

/// The paths in `spec` that Karpenter's own NodeConfig sets, each with where to set it instead.
pub fn overridden_by_karpenter(class_kubelet: Option<&Node>) -> impl Iterator<Item = (String, &'static str)> {
    let of_class = class_kubelet.into_iter().flat_map(Node::entries).filter(|(_, value)| value.table().is_none());
    let of_class = of_class.map(|(key, _)| (format!("kubelet.config.{key}"), "keep one of the two"));
    OVERRIDDEN.map(|(path, hint)| (path.to_owned(), hint)).into_iter().chain(of_class)
}

/// Reports what all `specs` together lack for the node to join. EKS and Karpenter add it themselves.
pub fn check_complete(specs: &[&Node], via: Via, file: &Origin, findings: &mut Findings) {
    let is_set = |key: &str| specs.iter().any(|spec| spec.get("cluster").is_some_and(|it| it.filled(key).is_some()));
    if matches!(via, Via::Karpenter | Via::EksManaged) {
        return;
    }
    if specs.is_empty() {
        let hint = "add one, or name the delivery that adds it with `--via`";
        findings
            .add(Code::CannotJoin, file, "this has no NodeConfig, so nodeadm fails and the node never joins")
            .hint(hint);
        return;
    }
    let origin = specs.iter().find_map(|spec| spec.get("cluster")).map_or(file, |cluster| &cluster.origin);
    let is_on_outpost =
        specs.iter().any(|spec| spec.get("cluster").and_then(|it| it.flag("enableOutpost")) == Some(true));
    for key in NEEDED_TO_JOIN.into_iter().chain(is_on_outpost.then_some("id")).filter(|key| !is_set(key)) {
        let message = format!("`spec.cluster.{key}` is not set, so nodeadm fails and the node never joins");
        findings
            .add(Code::CannotJoin, &origin.child(key), message)
            .hint("set it, or name the delivery that adds it with `--via`");
    }
}

/// The node's release cannot be seen, and a newer one may know any word but a misspelling.
fn check_word(node: &Node, known: &[&str], findings: &mut Findings) {
    if let Some(word) = node.expose().filter(|word| !word.is_empty() && !known.contains(word)) {
        let (value, key) = (node.shown(), node.origin.key());
        findings
            .add(
                Code::IgnoredValue,
                &node.origin,
                format!("nodeadm does not know {value} as `{key}`, so the disks are not set up as meant"),
            )
            .stops_output(near_miss(word, known.iter().copied()).is_some())
            .hint(choices(word, known));
    }
}

/// The text of a value that is not empty, and has no placeholder.
fn stated<'a>(node: &'a Node, findings: &mut Findings) -> Option<&'a str> {
    node.expose().filter(|text| !text.is_empty() && !refuse_placeholder(text, &node.origin, findings) && is_known(text))
}

fn check_api_server(node: &Node, findings: &mut Findings) {
    if stated(node, findings).is_some_and(|url| {
        url.starts_with("http://")
            || !url::Url::parse(&if url.contains("://") { url.to_owned() } else { format!("https://{url}") })
                .is_ok_and(|it| it.has_host())
    }) {
        let message = "this is not the HTTPS address of an API server, so the node never joins";
        findings
            .add(Code::CannotJoin, &node.origin, message)
            .hint("give the endpoint as `aws eks describe-cluster` prints it");
    }
}

fn check_range(node: &Node, findings: &mut Findings) {
    if stated(node, findings).is_some_and(|range| range.parse::<ipnet::IpNet>().is_err()) {
        let message = "this is not a range of addresses, so nodeadm fails and the node never joins";
        findings
            .add(Code::InvalidValue, &node.origin, message)
            .hint("give the range of the cluster's services, such as `172.20.0.0/16`");
    }
}

fn check_authority(node: &Node, findings: &mut Findings) {
    let Some(text) = node.expose().filter(|text| !text.is_empty()) else { return };
    let hint = "give the base64 of the PEM file, as `aws eks describe-cluster` prints it";
    // Go's decoder passes over line ends.
    match base64::decode(&text.replace(['\r', '\n'], ""))
        .map(|pem| certificate::read_as_node(&String::from_utf8_lossy(&pem)))
    {
        None => findings.add(
            Code::InvalidValue,
            &node.origin,
            "this CA is not base64, so nodeadm fails and the node never joins",
        ),
        Some(None) => findings.add(
            Code::Payload,
            &node.origin,
            "this CA does not decode to a certificate in PEM, so the kubelet cannot verify its cluster",
        ),
        Some(Some(_)) => return,
    }
    .hint(hint);
}
