//! What Bottlerocket passes on and the kubelet then refuses.

use super::AcceptedSettings;
use crate::base::suggest::choices;
use crate::document::{Node, Value};
use crate::report::{Code, Findings, Severity};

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
/// Bottlerocket takes any 32-bit number for these.
const KUBELET_MINIMUMS: [(&str, i64); 8] = [
    ("container-log-max-files", 2),
    ("container-log-max-workers", 1),
    ("registry-qps", 0),
    ("registry-burst", 0),
    ("event-qps", 0),
    ("event-burst", 0),
    ("kube-api-qps", 0),
    ("kube-api-burst", 0),
];
const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];
const SHIPPED_PROVIDER: &str = "ecr-credential-provider";

pub fn check(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let Some(kubernetes) = accepted.settings.get("kubernetes") else { return };
    labels(kubernetes, findings);
    taints(kubernetes, findings);
    quantities(kubernetes, findings);
    pairs(kubernetes, findings);
    for (name, provider) in kubernetes.entries_at("credential-providers") {
        if name != SHIPPED_PROVIDER && provider.flag("enabled") == Some(true) {
            findings
                .add(
                    Code::UnknownProvider,
                    &provider.origin.on_key(),
                    format!("the OS has no credential provider `{name}`, so the kubelet cannot start"),
                )
                .hint(format!(
                    "only `{SHIPPED_PROVIDER}` is shipped; for a custom build that has this one, allow \
                     `unknown-provider`"
                ));
        }
    }
    let mode = kubernetes.get("authentication-mode");
    let uses_iam = mode.map_or(accepted.target.is_aws(), |mode| mode.expose() == Some("aws"));
    if let Some(token) = kubernetes.get("bootstrap-token").filter(|_| uses_iam) {
        findings
            .add(
                Code::NoEffect,
                &token.origin.on_key(),
                "`bootstrap-token` is not used, because this node authenticates with IAM",
            )
            .hint("set `authentication-mode = \"tls\"`");
    }
}

fn is_within(domain: &str, parent: &str) -> bool {
    domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

/// The OS also takes capitals, empty parts and misplaced hyphens in the prefix of a key.
fn prefix_is_valid(key: &str, node: &Node, findings: &mut Findings) -> bool {
    let is_part = |part: &str| !part.is_empty() && part.trim_matches('-') == part && !part.contains(char::is_uppercase);
    let is_valid = key.split_once('/').is_none_or(|(prefix, _)| prefix.split('.').all(is_part));
    if !is_valid {
        findings
            .add(
                Code::KubeletRefuses,
                &node.origin.on_key(),
                format!("Kubernetes refuses `{key}`, so the node cannot register"),
            )
            .hint("the part before `/` must be a lower-case DNS name");
    }
    is_valid
}

fn labels(kubernetes: &Node, findings: &mut Findings) {
    for (key, node) in kubernetes.entries_at("node-labels") {
        let Some((domain, _)) = key.split_once('/').filter(|_| prefix_is_valid(key, node, findings)) else {
            continue;
        };
        let is_reserved = ["kubernetes.io", "k8s.io"].iter().any(|parent| is_within(domain, parent));
        if is_reserved
            && !KUBELET_LABELS.contains(&key)
            && !KUBELET_DOMAINS.iter().any(|parent| is_within(domain, parent))
        {
            findings
                .add(
                    Code::KubeletRefuses,
                    &node.origin.on_key(),
                    format!("the kubelet may not set the label `{key}`, and exits"),
                )
                .hint(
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
                findings
                    .add(Code::KubeletRefuses, &node.origin, "the kubelet knows no such taint effect, and exits")
                    .hint(choices(effect, &EFFECTS));
            } else if seen.contains(&effect) {
                let message = format!("the taint `{key}` has the effect `{effect}` twice, so the node cannot register");
                findings.add(Code::KubeletRefuses, &node.origin, message).hint("keep one value for each effect");
            }
            seen.push(effect);
        }
    }
}

fn quantities(kubernetes: &Node, findings: &mut Findings) {
    let tables = ["kube-reserved", "system-reserved", "eviction-hard", "eviction-soft"]
        .into_iter()
        .flat_map(|key| kubernetes.entries_at(key));
    let numa = kubernetes.entries_at("memory-manager-reserved-memory").flat_map(|(_, reserved)| reserved.entries());
    for node in tables.chain(numa).map(|(_, node)| node).chain(kubernetes.get("container-log-max-size")) {
        let Some(text) = node.expose().filter(|text| !text.ends_with('%')) else { continue };
        let hint = match text {
            _ if text.starts_with('-') => "it cannot be negative",
            _ if text.matches('.').count() > 1
                || text.ends_with('e')
                || !text.contains(|c: char| c.is_ascii_digit()) =>
            {
                "it is not a number"
            }
            _ if text.ends_with('K') => "a thousand is `k`, and 1024 is `Ki`",
            _ => continue,
        };
        findings
            .add(Code::KubeletRefuses, &node.origin, format!("the kubelet refuses {} as a quantity", node.shown()))
            .with_severity(Severity::Warning)
            .hint(hint);
    }
}

/// The API never compares two keys. Where one is absent, another source of settings may give it.
fn pairs(kubernetes: &Node, findings: &mut Findings) {
    let percent = |node: &Node| {
        if let Value::Integer(number) = node.value { Some(number) } else { node.expose()?.parse().ok() }
    };
    let (high, low) =
        (kubernetes.get("image-gc-high-threshold-percent"), kubernetes.get("image-gc-low-threshold-percent"));
    let with_defaults = high.map_or(Some(85), percent).zip(low.map_or(Some(80), percent));
    if let Some(((high_percent, low_percent), node)) = with_defaults.filter(|(high, low)| low >= high).zip(low.or(high))
    {
        findings
            .add(
                Code::KubeletRefuses,
                &node.origin,
                format!("the low image GC threshold ({low_percent}) must be below the high one ({high_percent})"),
            )
            .with_severity(if high.and(low).is_some() { Severity::Error } else { Severity::Warning })
            .hint("the kubelet exits otherwise; its defaults are 80 and 85");
    }
    let mut warn = |node: &Node, message: String| {
        findings.add(Code::KubeletRefuses, &node.origin.on_key(), message).with_severity(Severity::Warning);
    };
    let grace_periods = kubernetes.get("eviction-soft-grace-period");
    for (signal, node) in kubernetes.entries_at("eviction-soft") {
        if grace_periods.is_none_or(|periods| periods.table().is_some_and(|periods| !periods.contains_key(signal))) {
            warn(node, format!("the kubelet exits unless `eviction-soft-grace-period` has `{signal}` too"));
        }
    }
    for (key, least) in KUBELET_MINIMUMS {
        if let Some(node) =
            kubernetes.get(key).filter(|node| matches!(node.value, Value::Integer(number) if number < least))
        {
            warn(node, format!("the kubelet exits if `{key}` is below {least}"));
        }
    }
    if let Some(node) = kubernetes
        .get("ids-per-pod")
        .filter(|node| matches!(node.value, Value::Integer(ids) if ids <= 0 || ids % 65_536 != 0))
    {
        warn(node, "the kubelet takes only a positive multiple of 65536 here".to_owned());
    }
    if let Some(critical) = kubernetes.get("shutdown-grace-period-for-critical-pods") {
        let total = kubernetes.get("shutdown-grace-period");
        if seconds(critical).zip(total.map_or(Some(0.0), seconds)).is_some_and(|(critical, total)| critical > total) {
            findings
                .add(
                    Code::KubeletRefuses,
                    &critical.origin,
                    "the kubelet exits if this is longer than `shutdown-grace-period`",
                )
                .with_severity(if total.is_some() { Severity::Error } else { Severity::Warning });
        }
    }
}

fn seconds(duration: &Node) -> Option<f64> {
    let text = duration.expose()?.replace("ms", "x");
    let part = |part: &str| {
        let unit = [('h', 3600.0), ('m', 60.0), ('s', 1.0), ('x', 0.001)]
            .into_iter()
            .find(|(unit, _)| part.ends_with(*unit))?;
        Some(part.trim_end_matches(unit.0).parse::<f64>().ok()? * unit.1)
    };
    text.split_inclusive(char::is_alphabetic).map(part).sum()
}
