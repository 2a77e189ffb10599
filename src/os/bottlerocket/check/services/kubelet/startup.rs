//! Sysctls, credential providers and the cloud provider. These rules are read from the kubelet's source.

use std::net::IpAddr;

use super::{Kubelet, warn, yaml_types};
use crate::base::pattern;
use crate::document::Node;
use crate::model::registry::ecr::PROVIDER;
use crate::report::{Code, Findings};

/// With `protectKernelDefaults`, which the OS sets, the kubelet requires these values.
const PROTECTED_SYSCTLS: [(&str, i64); 6] = [
    ("vm.overcommit_memory", 1),
    ("vm.panic_on_oom", 0),
    ("kernel.panic", 10),
    ("kernel.panic_on_oops", 1),
    ("kernel.keys.root_maxkeys", 1_000_000),
    ("kernel.keys.root_maxbytes", 25_000_000),
];
/// The sysctls that belong to a namespace, and so to one pod.
const NAMESPACED: &str = r"^(net[./]|fs[./]mqueue[./]|kernel[./](shm|msg|sem))[a-z0-9_./-]*\*?$";

pub fn check(kubelet: &Kubelet<'_>, findings: &mut Findings) {
    sysctls(kubelet, findings);
    for (name, provider) in kubelet.entries("credential-providers").filter(|(_, it)| it.flag("enabled") == Some(true)) {
        credential_provider(name, provider, findings);
    }
    let cloud = kubelet.stated("cloud-provider").filter(|name| name.expose() == Some("aws"));
    if let Some(cloud) = cloud
        && kubelet.minor >= 27
        && !kubelet.is_standalone()
    {
        warn(&cloud.origin, "the `aws` cloud provider was removed in Kubernetes 1.27", findings)
            .hint("use `external`, which is the default");
    }
    let is_unusable = |address: IpAddr| address.is_loopback() || address.is_multicast();
    if let Some(ip) = kubelet.stated("node-ip")
        && ip.expose().is_some_and(|it| it.parse().is_ok_and(is_unusable))
    {
        findings
            .add(
                Code::KubeletMayRefuse,
                &ip.origin,
                "the kubelet takes no loopback or multicast address as the node's, so it cannot report one",
            )
            .hint("remove the key, and the OS takes the address of the primary interface");
    }
}

fn sysctls(kubelet: &Kubelet<'_>, findings: &mut Findings) {
    for (key, value) in kubelet.accepted.settings.entries_at("kernel.sysctl") {
        let Some((name, needed)) = PROTECTED_SYSCTLS.iter().find(|(name, _)| *name == key.replace('/', ".")) else {
            continue;
        };
        if value.expose().is_some_and(|text| text.trim().parse() != Ok(*needed)) {
            warn(&value.origin, &format!("the kubelet protects `{name}`, and requires it to be {needed}"), findings)
                .hint("remove this sysctl");
        }
    }
    let allowed = kubelet.items("allowed-unsafe-sysctls");
    let namespaced = (!allowed.is_empty()).then(|| pattern(NAMESPACED));
    let is_refused = |name: &str| {
        !name.is_empty()
            && yaml_types::other_type(name).is_none()
            && namespaced.as_ref().is_some_and(|it| !it.is_match(name))
    };
    for item in
        allowed.iter().filter(|item| item.expose().is_some_and(|text| text.split(',').map(str::trim).any(is_refused)))
    {
        let hint = "only `net.*`, `kernel.shm*`, `kernel.msg*`, `kernel.sem` and `fs.mqueue.*` can be allowed; set others under `settings.kernel.sysctl`";
        warn(&item.origin, &format!("{} is not a sysctl that a pod can have for itself", item.shown()), findings)
            .hint(hint);
    }
}

fn credential_provider(name: &str, provider: &Node, findings: &mut Findings) {
    if name != PROVIDER {
        let message = format!("the OS has no credential provider `{name}`, so the kubelet cannot start");
        let hint =
            format!("only `{PROVIDER}` is shipped; for a custom build that has this one, allow `unknown-provider`");
        findings.add(Code::UnknownProvider, &provider.origin.on_key(), message).hint(hint);
    }
    if let Some(none) = provider.get("image-patterns").filter(|patterns| patterns.items().is_empty()) {
        warn(&none.origin, "this provider is enabled but has no pattern", findings)
            .hint("add one, or set `enabled = false`");
    }
    for item in provider.items_at("image-patterns") {
        let Some(text) = item.expose() else { continue };
        let host = text.split('/').next().unwrap_or_default();
        let has_bad_port = host
            .rsplit_once(':')
            .is_some_and(|(_, port)| !port.ends_with(']') && !port.bytes().all(|it| it.is_ascii_digit()));
        if text.contains("://") {
            let message = "a pattern with a scheme matches no image, so the provider is not asked";
            findings
                .add(Code::IgnoredValue, &item.origin, message)
                .hint("start it with the registry's host")
                .stops_output(true);
        } else if has_bad_port || host.contains([' ', '\\', '^', '|', '{', '}']) {
            warn(&item.origin, &format!("{} is not an image pattern", item.shown()), findings)
                .hint("write `HOST[:PORT][/PATH]`, with `*` only in the host");
        }
    }
    for (variable, value) in provider.entries_at("environment") {
        if let Some(what) = yaml_types::other_type(variable) {
            let problem = format!("the OS writes this name into YAML without quotes, where it is read as {what}");
            warn(&value.origin.on_key(), &problem, findings).hint("rename the variable");
        }
    }
}
