//! Karpenter reads user data into types of its own and writes it out again.

use serde::Serialize;
use serde_saphyr::LitStr;

use crate::document::{Node, Value, yaml};
use crate::report::origin::Origin;
use crate::report::{Code, Findings};

/// The lists below were read from `pkg/providers/amifamily/bootstrap` of this version.
const VERSION: &str = "Karpenter 1.14";

/// The keys of `settings.kubernetes` that it keeps.
#[rustfmt::skip]
const KEPT: [&str; 44] = [
    "allowed-unsafe-sysctls", "cloud-provider", "cluster-dns-ip", "cluster-domain", "container-log-max-files",
    "container-log-max-size", "container-log-max-workers", "container-log-monitor-interval", "cpu-cfs-quota-enforced",
    "cpu-manager-policy", "cpu-manager-policy-options", "cpu-manager-reconcile-period", "credential-providers",
    "device-ownership-from-security-context", "event-burst", "event-qps", "eviction-hard",
    "eviction-max-pod-grace-period", "eviction-soft", "eviction-soft-grace-period", "hostname-override-source",
    "ids-per-pod", "image-gc-high-threshold-percent", "image-gc-low-threshold-percent", "kube-api-burst",
    "kube-api-qps", "kube-reserved", "log-level", "memory-manager-policy", "memory-manager-reserved-memory",
    "node-labels", "pod-pids-limit", "registry-burst", "registry-qps", "seccomp-default", "server-tls-bootstrap",
    "shutdown-grace-period", "shutdown-grace-period-for-critical-pods", "single-process-oom-kill", "static-pods",
    "system-reserved", "topology-manager-policy", "topology-manager-policy-options", "topology-manager-scope",
];

/// Those that it always writes itself, each with where to set it instead.
const OVERWRITTEN: [(&str, &str); 5] = [
    ("cluster-name", "take it out"),
    ("api-server", "take it out"),
    ("cluster-certificate", "take it out"),
    ("max-pods", "set `spec.kubelet.maxPods` in the EC2NodeClass"),
    ("node-taints", "set `spec.template.spec.taints` in the NodePool"),
];

/// Keys of `spec.kubelet` in an EC2NodeClass, each with the setting that it replaces.
const KUBELET_KEYS: [(&str, &str); 10] = [
    ("clusterDNS", "cluster-dns-ip"),
    ("systemReserved", "system-reserved"),
    ("kubeReserved", "kube-reserved"),
    ("evictionHard", "eviction-hard"),
    ("evictionSoft", "eviction-soft"),
    ("evictionSoftGracePeriod", "eviction-soft-grace-period"),
    ("evictionMaxPodGracePeriod", "eviction-max-pod-grace-period"),
    ("imageGCHighThresholdPercent", "image-gc-high-threshold-percent"),
    ("imageGCLowThresholdPercent", "image-gc-low-threshold-percent"),
    ("cpuCFSQuota", "cpu-cfs-quota-enforced"),
];

pub fn check(settings: &Node, findings: &mut Findings) {
    let known = crate::model::settings::root().field("kubernetes");
    for (key, node) in settings.entries_at("kubernetes") {
        if let Some((_, instead)) = OVERWRITTEN.iter().find(|(overwritten, _)| *overwritten == key) {
            findings
                .add(Code::KarpenterDrops, &node.origin.on_key(), format!("Karpenter overwrites `{key}`"))
                .hint(instead);
        } else if !KEPT.contains(&key) && known.is_some_and(|known| known.field(key).is_some()) {
            findings
                .add(
                    Code::KarpenterDrops,
                    &node.origin.on_key(),
                    format!(
                        "{VERSION} drops `{key}`, because it keeps only the `settings.kubernetes` keys on its own list"
                    ),
                )
                .hint("set it from a bootstrap command, with `apiclient set`");
        }
    }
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
        findings
            .add(
                Code::KarpenterType,
                &command.origin.child("mode"),
                format!("Karpenter writes an empty `mode` for `{name}`, which stops the boot"),
            )
            .hint("set `mode`");
    }
}

/// `kubelet` has the keys that the EC2NodeClass sets under `spec.kubelet`.
pub fn check_against_kubelet(settings: &Node, kubelet: &[String], findings: &mut Findings) {
    for (field, key) in KUBELET_KEYS.iter().filter(|(field, _)| kubelet.iter().any(|set| set == field)) {
        if let Some(node) = settings.get("kubernetes").and_then(|kubernetes| kubernetes.get(key)) {
            findings
                .add(
                    Code::KarpenterDrops,
                    &node.origin.on_key(),
                    format!("Karpenter overwrites `{key}` with `spec.kubelet.{field}`"),
                )
                .hint("keep one of the two");
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Patch<'a, T> {
    api_version: &'a str,
    kind: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Metadata<'a>>,
    spec: Spec<T>,
}

#[derive(Serialize)]
struct Metadata<'a> {
    name: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Spec<T> {
    user_data: T,
}

/// A literal block, since a folded one would join the TOML's lines.
pub fn patch(user_data: &str, name: Option<&str>, file: &Origin, findings: &mut Findings) -> String {
    let metadata = name.map(|name| Metadata { name });
    let patch = Patch {
        api_version: "karpenter.k8s.aws/v1",
        kind: "EC2NodeClass",
        metadata,
        spec: Spec { user_data: LitStr(user_data) },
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
