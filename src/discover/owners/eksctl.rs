//! The node groups of eksctl's ClusterConfig. The rules are those of `pkg/nodebootstrap` and `validation.go` in 0.230.

use super::image::{Image, ImageOs};
use super::{ADMIN_SWITCH, labels};
use crate::discover::HostFormat;
use crate::discover::context::{AncestorKeys, DocumentContext, known};
use crate::discover::recognise::Evidence;
use crate::document::{Node, Value};
use crate::model::Via;
use crate::report::{Code, Findings};

/// The lists of node groups.
pub const EKSCTL_GROUPS: [&str; 2] = ["nodeGroups", "managedNodeGroups"];
/// The keys of a group that add to its user data.
pub const KEYS: [&str; 3] = ["preBootstrapCommands", "overrideBootstrapCommand", "launchTemplate"];
const CLUSTER_KEYS: [&str; 3] = ["cluster-name", "api-server", "cluster-certificate"];

/// `keys` lead to `group` or to a value in it.
pub fn context(group: &Node, keys: &AncestorKeys<'_>) -> DocumentContext {
    let is_managed = keys.has_key(|key| key == "managedNodeGroups");
    let family = known(group.get("amiFamily"));
    let mut found = DocumentContext {
        name: known(group.get("name")).map(str::to_owned),
        host: Some(HostFormat::Eksctl),
        evidence: Evidence::Node,
        // eksctl adds the cluster's keys.
        excused: &[
            (Code::CannotJoin, "settings.kubernetes.api-server"),
            (Code::CannotJoin, "settings.kubernetes.cluster-"),
            (Code::CannotJoin, "spec.cluster."),
        ],
        ..DocumentContext::default()
    };
    let image = match family {
        Some("AmazonLinux2023") => Image::of_os(Some(ImageOs::Al2023)),
        Some("AmazonLinux2") => Image::of_os(Some(ImageOs::AmazonLinux2)),
        Some("Bottlerocket" | "BottlerocketFips") => bottlerocket(group, keys),
        None if group.get("bottlerocket").is_some() => bottlerocket(group, keys),
        _ => Image::default(),
    };
    let mut findings = Findings::default();
    check(group, is_managed, image.os, &mut findings);
    image.add_to(&mut found);
    found.target.via = Some(if is_managed { Via::EksManaged } else { Via::Ec2 });
    DocumentContext { findings: findings.into_findings(), owner_settings: admin_switch(group), ..found }
}

/// Without `enableAdminContainer`, the admin container is on if SSH is, and naming a key turns that on.
fn admin_switch(group: &Node) -> Option<Node> {
    let stated = |path: &str| group.at(path).filter(|value| !matches!(value.value, Value::Null));
    let key = ["ssh.publicKeyName", "ssh.publicKeyPath", "ssh.publicKey"].into_iter().find_map(stated);
    let switch = stated("bottlerocket.enableAdminContainer").or(stated("ssh.allow")).cloned();
    Some(switch.or(key.map(|key| Node::new_flag(true, &key.origin.on_key())))?.under(&ADMIN_SWITCH))
}

/// eksctl picks the NVIDIA variant by the instance type.
fn bottlerocket(group: &Node, keys: &AncestorKeys<'_>) -> Image {
    let is_nvidia =
        known(group.get("instanceType")).filter(|_| group.get("ami").is_none()).map(|it| it.starts_with(['g', 'p']));
    let fips = if group.expose_at("amiFamily") == Some("BottlerocketFips") { "-fips" } else { "" };
    let flavour = is_nvidia.map(|is_nvidia| format!("{}{fips}", if is_nvidia { "-nvidia" } else { "" }));
    Image::for_eks(keys.nearest("metadata.version"), flavour.as_deref()).with_release(group.get("releaseVersion"))
}

fn check(group: &Node, is_managed: bool, os: Option<ImageOs>, findings: &mut Findings) {
    labels::check_labels(group.get("labels"), findings);
    labels::check_taints(group.get("taints"), false, findings);
    let stated = |path: &str| group.at(path).filter(|value| !matches!(value.value, Value::Null));
    let mut refuse = |path: &str, reason: &str, hint: &str| {
        if let Some(value) = stated(path) {
            let message = format!("eksctl refuses `{}` {reason}", path.rsplit('.').next().unwrap_or(path));
            findings.add(Code::EksctlRefuses, &value.origin.on_key(), message).hint(hint);
        }
    };
    if os != Some(ImageOs::Bottlerocket) {
        if !is_managed && known(group.get("amiFamily")).is_some() {
            refuse("bottlerocket", "for another image", "set `amiFamily: Bottlerocket`");
        } else if let Some(settings) =
            stated("bottlerocket.settings").filter(|_| known(group.get("amiFamily")).is_some())
        {
            let message = "eksctl does not pass these settings on, because the image is not Bottlerocket";
            findings
                .add(Code::DroppedArgument, &settings.origin.on_key(), message)
                .hint("set `amiFamily: Bottlerocket`");
        }
        return;
    }
    let setting = |key: &str| format!("bottlerocket.settings.kubernetes.{key}");
    for key in ["preBootstrapCommands", "overrideBootstrapCommand", "kubeletExtraConfig"] {
        refuse(key, "for Bottlerocket", "use `bottlerocket.settings`, which can also have a bootstrap container");
    }
    refuse(&setting("node-labels"), "in the settings", "set `labels` in the node group");
    refuse(&setting("node-taints"), "in the settings", "set `taints` in the node group");
    if !is_managed {
        refuse(&setting("max-pods"), "in the settings of an unmanaged group", "set `maxPodsPerNode` in the node group");
        if stated("clusterDNS").is_some() {
            refuse(&setting("cluster-dns-ip"), "beside `clusterDNS`", "keep one of the two");
        }
    } else {
        for key in CLUSTER_KEYS.into_iter().chain(["cluster-dns-ip"]) {
            refuse(&setting(key), "in the settings of a managed group", "remove it, since EKS adds it");
        }
        if stated("bottlerocket.enableAdminContainer").is_some() {
            let path = "bottlerocket.settings.host-containers.admin.enabled";
            refuse(path, "of the admin container beside `enableAdminContainer`", "keep one of the two");
        }
    }
    let overwritten: &[&str] = match is_managed {
        true if stated("maxPodsPerNode").is_some() => &["max-pods"],
        true => &[],
        false => &CLUSTER_KEYS,
    };
    for (key, value) in overwritten.iter().filter_map(|key| Some((key, stated(&setting(key))?))) {
        findings
            .add(Code::OverriddenSetting, &value.origin.on_key(), format!("eksctl overwrites `{key}`"))
            .hint("remove it");
    }
}
