//! Reservations, evictions, and the CPU and memory managers. These rules are read from the kubelet's source.

use super::{Kubelet, quantity, warn};
use crate::document::Node;
use crate::model::v;
use crate::report::Findings;

/// The options of the static CPU policy that need a feature gate, which the OS does not set, before this minor version.
const GATED_CPU_OPTIONS: [(&str, u32); 3] =
    [("distribute-cpus-across-numa", 33), ("strict-cpu-reservation", 33), ("prefer-align-cpus-by-uncorecache", 34)];
const MIB: f64 = 1_048_576.0;

pub fn check(kubelet: &Kubelet<'_>, findings: &mut Findings) {
    quantities(kubelet, findings);
    soft_evictions(kubelet, findings);
    cpu_manager(kubelet, findings);
    memory_manager(kubelet, findings);
}

fn quantities(kubelet: &Kubelet<'_>, findings: &mut Findings) {
    let reserved = ["kube-reserved", "system-reserved"].into_iter().flat_map(|key| kubelet.entries(key));
    let thresholds = ["eviction-hard", "eviction-soft"].into_iter().flat_map(|key| kubelet.entries(key));
    let log_size = kubelet.stated("container-log-max-size").map(|size| (size, false));
    for (value, is_threshold) in
        reserved.map(|(_, it)| (it, false)).chain(thresholds.map(|(_, it)| (it, true))).chain(log_size)
    {
        let (problem, hint) = match quantity::of(value) {
            Some(Err(hint)) => ("is not a quantity", hint),
            Some(Ok(..0.0)) => ("is negative", "remove the minus sign"),
            Some(Ok(0.0)) if is_threshold => ("is not above zero", "to turn a threshold off, write `0%`"),
            _ => continue,
        };
        warn(&value.origin, &format!("{} {problem}", value.shown()), findings).hint(hint);
    }
}

fn soft_evictions(kubelet: &Kubelet<'_>, findings: &mut Findings) {
    let periods = kubelet.get("eviction-soft-grace-period");
    for (signal, threshold) in kubelet.entries("eviction-soft").filter(|(_, it)| it.expose() != Some("0%")) {
        if periods.is_none_or(|periods| periods.table().is_some_and(|periods| !periods.contains_key(signal))) {
            let problem = format!("the soft threshold `{signal}` has no grace period");
            warn(&threshold.origin.on_key(), &problem, findings).hint("add it to `eviction-soft-grace-period`");
        }
    }
}

fn cpu_manager(kubelet: &Kubelet<'_>, findings: &mut Findings) {
    let (policy, options) = (kubelet.stated("cpu-manager-policy"), kubelet.items("cpu-manager-policy-options"));
    let first_option = options.iter().find(|option| option.expose().is_some());
    match (policy, policy.map_or(Some("none"), Node::expose), first_option) {
        (Some(policy), Some(name @ ("Static" | "None")), _) => {
            let hint = format!("write `{}`; the API passes the capital letter on", name.to_lowercase());
            warn(&policy.origin, &format!("there is no CPU manager policy {}", policy.shown()), findings).hint(hint);
        }
        (_, Some("none"), Some(option)) => {
            warn(&option.origin, "only the `static` CPU manager policy takes options", findings)
                .hint("set `cpu-manager-policy = \"static\"`");
        }
        (Some(policy), Some("static"), _) => static_cpu_policy(kubelet, policy, options, findings),
        _ => {}
    }
}

fn static_cpu_policy(kubelet: &Kubelet<'_>, policy: &Node, options: &[Node], findings: &mut Findings) {
    let is_zero = |key: &str| kubelet.get(key).map(|cpu| quantity::known(cpu) == Some(0.0));
    // Without a `kube-reserved.cpu`, the OS reserves some by the number of cores.
    if is_zero("kube-reserved.cpu") == Some(true)
        && is_zero("system-reserved.cpu") != Some(false)
        && kubelet.get("reserved-cpus").is_none()
    {
        warn(&policy.origin, "the `static` CPU manager policy needs some reserved CPU", findings)
            .hint("set `kube-reserved.cpu` above zero");
    }
    let find = |name: &str| options.iter().find(|option| option.expose() == Some(name));
    for (name, first) in GATED_CPU_OPTIONS.into_iter().filter(|(_, first)| kubelet.minor < *first) {
        if let Some(option) = find(name) {
            let problem = format!("`{name}` needs a feature gate before Kubernetes 1.{first}");
            warn(&option.origin, &problem, findings).hint("remove it, or use a later variant");
        }
    }
    if let (Some(first), Some(second)) = (find("distribute-cpus-across-numa"), find("prefer-align-cpus-by-uncorecache"))
    {
        warn(&second.origin, "these two CPU policy options exclude each other", findings)
            .also(&first.origin, "the other option")
            .hint("keep one");
    }
}

fn memory_manager(kubelet: &Kubelet<'_>, findings: &mut Findings) {
    let Some(policy) = kubelet.stated("memory-manager-policy") else { return };
    let all = kubelet.entries("memory-manager-reserved-memory").map(|(_, reservation)| reservation);
    let enabled: Vec<&Node> = all.filter(|reservation| reservation.flag("enabled") == Some(true)).collect();
    if enabled.is_empty() || !policy.expose().is_some_and(|name| name.eq_ignore_ascii_case("static")) {
        return;
    }
    let sizes = enabled
        .iter()
        .map(|it| it.get("memory").map_or(Some(0.0), |size| quantity::known(size).filter(|it| *it != 0.0)));
    if let Some((reserved, needed)) = sizes.sum::<Option<f64>>().zip(unallocatable_memory(kubelet))
        && (reserved - needed).abs() >= 1.0
    {
        let problem =
            format!("the NUMA reservations come to {}Mi, but must come to {}Mi", reserved / MIB, needed / MIB);
        let hint =
            "they must equal the memory of `kube-reserved` and `system-reserved`, plus the hard eviction threshold";
        warn(&enabled[0].get("memory").unwrap_or(enabled[0]).origin, &problem, findings).hint(hint);
    }
    if kubelet.accepted.target.release() < v(1, 55, 0) {
        for (_, pages) in enabled.iter().flat_map(|it| it.entries()).filter(|(key, _)| key.starts_with("hugepages")) {
            warn(&pages.origin.on_key(), "reserved huge pages can match no other reservation", findings)
                .hint("remove this key");
        }
    }
}

/// The bytes that are kept from pods, unless that depends on the instance.
fn unallocatable_memory(kubelet: &Kubelet<'_>) -> Option<f64> {
    let for_kubernetes = match (kubelet.get("kube-reserved.memory"), kubelet.get("max-pods")) {
        (Some(memory), _) => quantity::known(memory)?,
        (None, Some(pods)) => (11.0 * f64::from(u32::try_from(pods.integer()?).ok()?) + 255.0) * MIB,
        (None, None) if kubelet.accepted.node.variant.is_aws() => return None,
        (None, None) => 0.0,
    };
    // Any hard threshold replaces all of the kubelet's defaults, unless they are merged.
    let has_defaults =
        kubelet.entries("eviction-hard").next().is_none() || kubelet.get("merge-default-eviction-settings").is_some();
    let threshold = match kubelet.get("eviction-hard").and_then(|thresholds| thresholds.get("memory.available")) {
        Some(threshold) => quantity::known(threshold)?,
        None if has_defaults => 100.0 * MIB,
        None => 0.0,
    };
    Some(for_kubernetes + kubelet.get("system-reserved.memory").map_or(Some(0.0), quantity::known)? + threshold)
}
