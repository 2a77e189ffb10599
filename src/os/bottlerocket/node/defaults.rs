//! The defaults of each variant, from `sources/settings-defaults` of releases 1.26.0 and 1.50.0.
//!
//! Later releases are taken to have those of 1.50.0. Values that the node generates, such as its name, are left out.

use std::sync::{Arc, LazyLock};

use serde_json::json;

use super::{DEFAULTS, built_in};
use crate::base::Memo;
use crate::document::Node;
use crate::model::registry::ecr::PROVIDER;
use crate::model::{Families, Target, Variant, Version, Via, lifetime, v};

/// Without a stated variant, a finding must hold on a current one of the release.
pub fn assumed_variant(settings: &Node, target: &Target) -> Variant {
    let has = |group: &str| settings.get(group).is_some();
    let name = match target.via() {
        Via::Vmware | Via::File => "vmware-k8s-1.36",
        _ if target.families().map_or(has("ecs"), |families| families.intersects(Families::ECS)) => "aws-ecs-3",
        _ if has("kubelet-device-plugins") || has("nvidia-container-runtime") => "aws-k8s-1.36-nvidia",
        _ => "aws-k8s-1.36",
    };
    let variant: Variant = name.parse().expect("these names are those of variants");
    match target.kubernetes.or_else(|| target.variant.as_ref()?.kubernetes()) {
        None => lifetime::newest_at(variant, target.release()),
        stated => variant.with_kubernetes(stated),
    }
}

/// One variant for each set of defaults that the node may have, if `assumed` is only the likeliest.
pub fn possible_variants(assumed: &Variant, target: &Target) -> Vec<Variant> {
    let names: &[&str] = match target.exact_variant() {
        Some(stated) => return vec![stated.clone()],
        None if assumed.is_in(Families::ECS) => &["aws-ecs-3", "aws-ecs-3-nvidia"],
        None if !assumed.is_aws() || assumed.is_nvidia() => return vec![assumed.clone()],
        None if target.is_aws() => &["aws-k8s-1.36", "aws-k8s-1.36-nvidia"],
        None => &["aws-k8s-1.36", "aws-k8s-1.36-nvidia", "vmware-k8s-1.36"],
    };
    let variants = names.iter().filter_map(|name| name.parse::<Variant>().ok());
    let of_release = |variant| match assumed.kubernetes() {
        None => lifetime::newest_at(variant, target.release()),
        minor => Variant::with_kubernetes(variant, minor),
    };
    variants.map(of_release).collect()
}

/// The members of a fleet share a few variants and releases, so each pair is built once.
pub fn of(variant: &Variant, release: Version) -> Arc<Node> {
    static BUILT: LazyLock<Memo<String, Arc<Node>>> = LazyLock::new(Memo::default);
    BUILT.get(format!("{variant} {release}"), || Arc::new(build(variant, release)))
}

fn build(variant: &Variant, release: Version) -> Node {
    let (is_aws, is_kubernetes) = (variant.is_aws(), variant.is_in(Families::K8S));
    let is_from = |minor: u32| is_kubernetes && variant.kubernetes().is_none_or(|stated| stated >= minor);
    let is_unlocked =
        variant.is_nvidia() || variant.is_in(Families::AWS_DEV | Families::VMWARE_DEV | Families::METAL_DEV);
    let cloud_provider = match (is_aws, variant.is_in(Families::METAL)) {
        (true, _) if !is_from(26) => "aws",
        (_, true) => "",
        _ => "external",
    };
    let groups = [
        (true, "motd", json!("Welcome to Bottlerocket!")),
        (true, "updates", json!({ "version-lock": "latest", "ignore-waves": false })),
        (true, "kernel", json!({ "lockdown": if is_unlocked { "none" } else { "integrity" } })),
        (true, "host-containers", json!({ "admin": { "enabled": false, "superpowered": true } })),
        (true, "host-containers", json!({ "control": { "enabled": is_aws, "superpowered": false } })),
        (is_aws, "ntp", json!({ "time-servers": ["169.254.169.123", "2.amazon.pool.ntp.org"] })),
        (release >= v(1, 20, 0), "ntp", json!({ "options": ["iburst"] })),
        ((is_aws || is_kubernetes) && release >= v(1, 11, 0), "aws", json!({ "profile": "default" })),
        (is_kubernetes, "kubernetes", json!({ "cluster-domain": "cluster.local", "standalone-mode": false })),
        (is_kubernetes, "kubernetes", json!({ "authentication-mode": if is_aws { "aws" } else { "tls" } })),
        (is_kubernetes, "kubernetes", json!({ "server-tls-bootstrap": is_aws, "cloud-provider": cloud_provider })),
        (
            is_aws && is_from(34),
            "kubernetes",
            json!({ "shutdown-grace-period": "150s", "shutdown-grace-period-for-critical-pods": "30s" }),
        ),
        (
            is_aws && is_from(27),
            "kubernetes",
            json!({ "credential-providers": { PROVIDER: { "enabled": true, "cache-duration": "12h" } } }),
        ),
        (
            variant.is_in(Families::AWS_K8S_NVIDIA) && release >= v(1, 25, 0),
            "kubelet-device-plugins",
            json!({ "nvidia": { "pass-device-specs": true, "device-id-strategy": "index", "device-sharing-strategy": "none" } }),
        ),
        (
            variant.is_in(Families::AWS_K8S_NVIDIA) && release >= v(1, 23, 0),
            "nvidia-container-runtime",
            json!({ "visible-devices-as-volume-mounts": true, "visible-devices-envvar-when-unprivileged": false }),
        ),
        (variant.is_in(Families::ECS), "ecs", json!({ "allow-privileged-containers": false, "loglevel": "info" })),
        (variant.is_in(Families::ECS), "ecs", json!({ "logging-drivers": ["json-file", "awslogs", "none"] })),
    ];
    let mut defaults = built_in(DEFAULTS, &json!({}));
    for (_, group, values) in groups.into_iter().filter(|(applies, ..)| *applies) {
        defaults.merge(built_in(DEFAULTS, &json!({ group: values })));
    }
    defaults
}
