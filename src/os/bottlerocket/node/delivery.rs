//! What each delivery adds to the user data, drops from it or overwrites in it.

use serde_json::json;

use super::{DELIVERY, built_in};
use crate::document::{Node, Value};
use crate::model::settings::{self, rules};
use crate::model::{Target, Via, v};
use crate::secret::Text;
use crate::source::Origin;

/// EKS and the Terraform EKS module add these. EKS does so only for a node group that names no AMI of its own.
const ADDED_FOR_EKS: [&str; 4] = ["cluster-name", "api-server", "cluster-certificate", "cluster-dns-ip"];
const NAMES_CLUSTER: [&str; 3] = ["cluster-name", "api-server", "cluster-certificate"];
/// The bootstrap command that Karpenter adds for `instanceStorePolicy: RAID0`.
const RAID0_COMMAND: &str = "000-mount-instance-storage";

/// The lists below were read from `pkg/providers/amifamily/bootstrap` of version 1.14.1.
const KARPENTER: &str = "Karpenter 1.14";

/// The keys of `settings.kubernetes` that it keeps.
#[rustfmt::skip]
const KEPT: [&str; 42] = [
    "allowed-unsafe-sysctls", "cloud-provider", "cluster-domain", "container-log-max-files",
    "container-log-max-size", "container-log-max-workers", "container-log-monitor-interval", "cpu-cfs-quota-enforced",
    "cpu-manager-policy", "cpu-manager-policy-options", "cpu-manager-reconcile-period", "credential-providers",
    "device-ownership-from-security-context", "event-burst", "event-qps", "eviction-hard",
    "eviction-max-pod-grace-period", "eviction-soft", "eviction-soft-grace-period", "hostname-override-source",
    "ids-per-pod", "image-gc-high-threshold-percent", "image-gc-low-threshold-percent", "kube-api-burst",
    "kube-api-qps", "kube-reserved", "log-level", "memory-manager-policy",
    "node-labels", "pod-pids-limit", "registry-burst", "registry-qps", "seccomp-default", "server-tls-bootstrap",
    "shutdown-grace-period", "shutdown-grace-period-for-critical-pods", "single-process-oom-kill", "static-pods",
    "system-reserved", "topology-manager-policy", "topology-manager-policy-options", "topology-manager-scope",
];

/// The keys that Karpenter always writes itself, each with where to set it instead.
const OVERWRITTEN: [(&str, &str); 6] = [
    ("cluster-name", "remove it"),
    ("api-server", "remove it"),
    ("cluster-certificate", "remove it"),
    (
        "cluster-dns-ip",
        "set `spec.kubelet.clusterDNS` in the EC2NodeClass; without it, Karpenter takes the address of `kube-dns`",
    ),
    ("max-pods", "set `spec.kubelet.maxPods` in the EC2NodeClass"),
    ("node-taints", "set `spec.template.spec.taints` in the NodePool"),
];

/// Keys of `spec.kubelet` in an EC2NodeClass, each with the setting that it replaces.
const KUBELET_KEYS: [(&str, &str); 9] = [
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

/// The parts of an EC2NodeClass that become settings.
#[derive(Clone)]
pub struct NodeClass {
    /// Its `spec.kubelet`.
    pub kubelet: Option<Node>,
    /// Whether it has `instanceStorePolicy: RAID0`.
    pub has_raid0: bool,
}

/// A setting of the user data that does not reach the node.
pub struct Dropped {
    /// The setting's key.
    pub origin: Origin,
    pub reason: String,
    pub hint: &'static str,
    /// This is false where the delivery puts the cluster's own value in its place.
    pub is_lost: bool,
}

/// Changes `settings` as the target's delivery does, and returns what is lost.
pub fn apply(settings: &mut Node, target: &Target, node_class: Option<&NodeClass>) -> Vec<Dropped> {
    let mut dropped = Vec::new();
    let origin = Origin::named(DELIVERY).child("settings").child("kubernetes");
    let unknown = |key: &str| Node::new_text(Text::unknown(DELIVERY, false), &origin.child(key));
    let added: Vec<&str> = match target.via() {
        Via::EksManaged | Via::EksModuleAppend => ADDED_FOR_EKS.into(),
        Via::Karpenter => OVERWRITTEN.map(|(key, _)| key).into(),
        Via::Ec2 | Via::Vmware | Via::File => return dropped,
    };
    if let Some(kubernetes) = settings.open("kubernetes", &origin) {
        if target.via() == Via::Karpenter {
            drop_for_karpenter(kubernetes, &mut dropped);
        }
        for key in added {
            if kubernetes.get(key).is_none() {
                kubernetes.set(key, unknown(key));
            }
        }
        if let Some(kubelet) = node_class.and_then(|class| class.kubelet.as_ref()) {
            overwrite_from_kubelet(kubernetes, kubelet, &mut dropped);
        }
    }
    if node_class.is_some_and(|class| class.has_raid0) {
        add_raid0_command(settings, target, &mut dropped);
    }
    dropped
}

fn drop_for_karpenter(kubernetes: &mut Node, dropped: &mut Vec<Dropped>) {
    let is_setting = |key: &str| settings::root().field("kubernetes").is_some_and(|group| group.field(key).is_some());
    let Some(table) = kubernetes.table_mut() else { return };
    for (key, node) in table.extract_if(.., |key, _| !KEPT.contains(&key.as_str()) && is_setting(key)) {
        // A misspelt key stands in for the one that was meant, and is reported already.
        if node.origin.key().names().last() != Some(&key.as_str()) {
            continue;
        }
        let (reason, hint) = match OVERWRITTEN.iter().find(|(overwritten, _)| *overwritten == key) {
            Some((_, instead)) => (format!("Karpenter overwrites `{key}`"), *instead),
            None => (
                format!(
                    "{KARPENTER} drops `{key}`, because it keeps only the `settings.kubernetes` keys on its own list"
                ),
                "set it from a bootstrap command, with `apiclient set`",
            ),
        };
        dropped.push(Dropped {
            origin: node.origin.on_key(),
            reason,
            hint,
            is_lost: !NAMES_CLUSTER.contains(&key.as_str()),
        });
    }
}

fn overwrite_from_kubelet(kubernetes: &mut Node, kubelet: &Node, dropped: &mut Vec<Dropped>) {
    for (field, key) in KUBELET_KEYS {
        let Some(mut value) = kubelet.get(field).filter(|it| !matches!(it.value, Value::Null)).cloned() else {
            continue;
        };
        if let Some(stated) = kubernetes.get(key) {
            let reason = format!("Karpenter overwrites `{key}` with `spec.kubelet.{field}`");
            dropped.push(Dropped {
                origin: stated.origin.on_key(),
                reason,
                hint: "keep one of the two",
                is_lost: true,
            });
        }
        for entry in value.children_mut() {
            // A reservation may be an expression, which Karpenter evaluates for each instance type.
            let is_literal =
                |text: &Text| !key.ends_with("reserved") || text.expose().is_some_and(|it| rules::QUANTITY.accepts(it));
            let unknown = Text::unknown(DELIVERY, false);
            entry.value = Value::Text(entry.scalar().filter(is_literal).unwrap_or(unknown));
        }
        kubernetes.set(key, value);
    }
}

fn add_raid0_command(settings: &mut Node, target: &Target, dropped: &mut Vec<Dropped>) {
    if let Some(replaced) = settings.get_mut("bootstrap-commands").and_then(|commands| commands.take(RAID0_COMMAND)) {
        let reason = format!("Karpenter overwrites `{RAID0_COMMAND}` for `instanceStorePolicy: RAID0`");
        dropped.push(Dropped { origin: replaced.origin.on_key(), reason, hint: "keep one of the two", is_lost: true });
    }
    let mut bind = vec!["apiclient", "ephemeral-storage", "bind"];
    if target.is_before(v(1, 46, 0)) {
        bind.extend(["--dirs", "/var/lib/containerd", "/var/lib/kubelet", "/var/log/pods"]);
    }
    let command =
        json!({ "commands": [["apiclient", "ephemeral-storage", "init"], bind], "mode": "always", "essential": true });
    let mut added = built_in(DELIVERY, &json!({ "bootstrap-commands": { RAID0_COMMAND: command } }));
    added.origin = settings.origin.clone();
    settings.merge(added);
}
