//! The labels and taints that the kubelet refuses to register its node with.

use super::Kubelet;
use crate::base::choices;
use crate::document::Node;
use crate::report::{Code, Findings};

/// The labels under `kubernetes.io` and `k8s.io` that a kubelet may set on its own node.
const KUBELET_LABELS: [&str; 10] = [
    "kubernetes.io/hostname",
    "kubernetes.io/arch",
    "kubernetes.io/os",
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/os",
    "beta.kubernetes.io/instance-type",
    "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region",
];
const KUBELET_DOMAINS: [&str; 2] = ["kubelet.kubernetes.io", "node.kubernetes.io"];
const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

pub fn check(kubelet: &Kubelet<'_>, findings: &mut Findings) {
    let Some(kubernetes) = kubelet.accepted.settings.get("kubernetes") else { return };
    labels(kubernetes, findings);
    taints(kubernetes, findings);
}

fn is_within(domain: &str, parent: &str) -> bool {
    domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

/// The OS also takes capitals, empty parts and misplaced hyphens in the prefix of a key.
fn prefix_is_valid(key: &str, node: &Node, findings: &mut Findings) -> bool {
    let is_part = |part: &str| !part.is_empty() && part.trim_matches('-') == part && !part.contains(char::is_uppercase);
    let is_valid = key.split_once('/').is_none_or(|(prefix, _)| prefix.split('.').all(is_part));
    if !is_valid {
        let message = format!("Kubernetes refuses `{key}`, so the node cannot register");
        let hint = "the part before `/` must be a lower-case DNS name";
        findings.add(Code::KubeletRefuses, &node.origin.on_key(), message).hint(hint);
    }
    is_valid
}

fn labels(kubernetes: &Node, findings: &mut Findings) {
    for (key, node) in kubernetes.entries_at("node-labels") {
        let Some((domain, _)) = key.split_once('/') else {
            continue;
        };
        if !prefix_is_valid(key, node, findings) {
            continue;
        }
        let is_reserved = ["kubernetes.io", "k8s.io"].iter().any(|parent| is_within(domain, parent));
        if is_reserved
            && !KUBELET_LABELS.contains(&key)
            && !KUBELET_DOMAINS.iter().any(|parent| is_within(domain, parent))
        {
            let message = format!("the kubelet may not set the label `{key}`, and exits");
            findings.add(Code::KubeletRefuses, &node.origin.on_key(), message).hint(
                "use a domain of your own or `node.kubernetes.io/`, or set it with `kubectl label` after the node \
                     has joined",
            );
        }
    }
}

fn taints(kubernetes: &Node, findings: &mut Findings) {
    for (key, taints) in kubernetes.entries_at("node-taints") {
        prefix_is_valid(key, taints, findings);
        let mut seen = Vec::new();
        for (node, (_, effect)) in
            taints.items().iter().filter_map(|node| Some((node, node.expose()?.split_once(':')?)))
        {
            if !EFFECTS.contains(&effect) {
                let message = "the kubelet knows no such taint effect, and exits";
                findings.add(Code::KubeletRefuses, &node.origin, message).hint(choices(effect, &EFFECTS));
            } else if seen.contains(&effect) {
                let message = format!("the taint `{key}` has the effect `{effect}` twice, so the node cannot register");
                findings.add(Code::KubeletRefuses, &node.origin, message).hint("keep one value for each effect");
            }
            seen.push(effect);
        }
    }
}
