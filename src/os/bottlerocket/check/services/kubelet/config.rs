//! The kubelet's check of its configuration: the range of each value, and the rules between two of them.

use super::{Kubelet, quantity, refuse};
use crate::document::Node;
use crate::os::bottlerocket::check::services::seconds;
use crate::report::Findings;

/// Each number with its least value, and the first minor version of Kubernetes that is given it.
const MINIMUMS: [(&str, i64, u32); 9] = [
    ("container-log-max-files", 2, 0),
    ("container-log-max-workers", 1, 30),
    ("max-parallel-image-pulls", 0, 0),
    ("registry-qps", 0, 0),
    ("registry-burst", 0, 0),
    ("event-qps", 0, 0),
    ("event-burst", 0, 0),
    ("kube-api-qps", 0, 0),
    ("kube-api-burst", 0, 0),
];
const TOTAL_GRACE: &str = "shutdown-grace-period";
const CRITICAL_GRACE: &str = "shutdown-grace-period-for-critical-pods";
const LOG_INTERVAL: &str = "container-log-monitor-interval";
const DURATIONS: [&str; 6] = [
    TOTAL_GRACE,
    CRITICAL_GRACE,
    LOG_INTERVAL,
    "cpu-manager-reconcile-period",
    "image-minimum-gc-age",
    "image-maximum-gc-age",
];
/// Go counts a duration's nanoseconds in 63 bits.
const LONGEST_SECONDS: f64 = i64::MAX as f64 / 1e9;

pub fn check(kubelet: &Kubelet<'_>, findings: &mut Findings) {
    numbers(kubelet, findings);
    durations(kubelet, findings);
    image_collection(kubelet, findings);
    shutdown(kubelet, findings);
    numa_reservations(kubelet, findings);
    let is_descending = |range: &str| {
        range.split_once('-').is_some_and(|(first, last)| first.parse::<u64>().ok() > last.parse::<u64>().ok())
    };
    if let Some(cpus) = kubelet.stated("reserved-cpus")
        && cpus.expose().is_some_and(|it| it.split(',').any(is_descending))
    {
        refuse(&cpus.origin, "a range of CPUs starts above its end", findings).hint("put the lower number first");
    }
}

fn numbers(kubelet: &Kubelet<'_>, findings: &mut Findings) {
    for (key, least, _) in MINIMUMS.into_iter().filter(|(.., minor)| kubelet.minor >= *minor) {
        if let Some(value) = kubelet.stated(key)
            && value.integer().is_some_and(|number| number < least)
        {
            refuse(&value.origin, &format!("`{key}` is below {least}"), findings).hint(format!("use {least} or more"));
        }
    }
    if let Some(pods) = kubelet.stated("max-pods")
        && pods.integer().is_some_and(|pods| i32::try_from(pods).is_err())
    {
        refuse(&pods.origin, "`max-pods` does not fit in 31 bits", findings).hint("use a number that the node can run");
    }
}

fn durations(kubelet: &Kubelet<'_>, findings: &mut Findings) {
    for key in DURATIONS {
        let Some((value, length)) = kubelet.stated(key).and_then(|value| Some((value, seconds(value)?))) else {
            continue;
        };
        let (problem, hint) = match key {
            LOG_INTERVAL if kubelet.minor < 30 => continue,
            LOG_INTERVAL if length < 3.0 => ("is shorter than 3s", "use `3s` or more"),
            TOTAL_GRACE | CRITICAL_GRACE if length > 0.0 && length < 1.0 => {
                ("is between 0s and 1s", "use `0s`, or `1s` or more")
            }
            _ if length > LONGEST_SECONDS => ("is longer than 292 years", "use a shorter time"),
            _ => continue,
        };
        refuse(&value.origin, &format!("`{key}` {problem}"), findings).hint(hint);
    }
}

/// Reports a rule between two values, of which one may be a default.
fn refuse_pair(kubelet: &Kubelet<'_>, values: [Option<&Node>; 2], problem: &str, hint: &str, findings: &mut Findings) {
    let mut users = values.into_iter().flatten().filter(|value| kubelet.accepted.node.is_users(value));
    let (Some(first), second) = (users.next(), users.next()) else { return };
    let finding = refuse(&first.origin, problem, findings).hint(hint);
    match second {
        Some(second) => finding.also(&second.origin, "the other value"),
        None if kubelet.accepted.is_complete && kubelet.accepted.knows_defaults() => finding,
        // Other user data, or another variant, could change the default.
        None => finding.lower_to_warning().stops_output(kubelet.accepted.knows_defaults()),
    };
}

fn image_collection(kubelet: &Kubelet<'_>, findings: &mut Findings) {
    let percent = |value: &Node| value.integer().or_else(|| value.expose()?.parse().ok());
    let (low, high) = (kubelet.get("image-gc-low-threshold-percent"), kubelet.get("image-gc-high-threshold-percent"));
    if let Some((lower, upper)) = low.map_or(Some(80), percent).zip(high.map_or(Some(85), percent))
        && lower >= upper
    {
        let problem = format!("the low image GC threshold ({lower}) is not below the high one ({upper})");
        refuse_pair(kubelet, [low, high], &problem, "set both; the kubelet's defaults are 80 and 85", findings);
    }
    let (minimum, maximum) = (kubelet.get("image-minimum-gc-age"), kubelet.get("image-maximum-gc-age"));
    // The kubelet takes its default for a minimum of zero too.
    let least = minimum.map_or(Some(0.0), seconds).map(|least| if least == 0.0 { 120.0 } else { least });
    if least.zip(maximum.and_then(seconds)).is_some_and(|(least, most)| most > 0.0 && most <= least) {
        let problem = "`image-maximum-gc-age` is not above `image-minimum-gc-age`";
        refuse_pair(
            kubelet,
            [maximum, minimum],
            problem,
            "raise the maximum; the minimum is 2m if it is unset or zero",
            findings,
        );
    }
}

fn shutdown(kubelet: &Kubelet<'_>, findings: &mut Findings) {
    let (critical, total) = (kubelet.get(CRITICAL_GRACE), kubelet.get(TOTAL_GRACE));
    let length = |period: Option<&Node>| period.map_or(Some(0.0), seconds);
    if let Some((part, whole)) = length(critical).zip(length(total))
        && part > whole
    {
        let problem = format!("`{CRITICAL_GRACE}` ({part}s) is longer than `{TOTAL_GRACE}` ({whole}s)");
        let hint = "set both; AWS variants default to 30s and 150s from Kubernetes 1.34, and other variants to 0s";
        refuse_pair(kubelet, [critical, total], &problem, hint, findings);
    }
}

fn numa_reservations(kubelet: &Kubelet<'_>, findings: &mut Findings) {
    let enabled = kubelet.entries("memory-manager-reserved-memory").filter(|(_, it)| it.flag("enabled") == Some(true));
    for (name, reservation) in enabled {
        if name.parse::<i32>().is_err() {
            let problem = format!("`{name}` is not the number of a NUMA node");
            refuse(&reservation.origin.on_key(), &problem, findings)
                .hint("name the table by the number alone, such as `0`");
        }
        let Some(memory) = reservation.get("memory") else { continue };
        match quantity::of(memory) {
            Some(Ok(0.0)) => {
                refuse(&memory.origin, "this reservation is zero", findings).hint("set `enabled = false` instead")
            }
            Some(Err(hint)) => {
                refuse(&memory.origin, &format!("{} is not a quantity", memory.shown()), findings).hint(hint)
            }
            _ => continue,
        };
    }
}
