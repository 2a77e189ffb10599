//! What a node needs in order to join its cluster. It is required only of input that is said to be complete.

use super::AcceptedSettings;
use crate::document::{Node, Value};
use crate::model::Families;
use crate::report::{Code, Findings, Severity};

pub fn check(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    if !accepted.is_complete {
        return;
    }
    let (node, has_variant) = (accepted.node, accepted.target.variant.is_some());
    let mut require = |key: &str, severity, consequence: &str| {
        if node.get(key).is_some_and(|value| value.expose() != Some("")) {
            return;
        }
        let (group, name) = key.split_once('.').unwrap_or_default();
        let table = accepted.settings.get(group).filter(|table| node.is_users(table));
        let origin =
            table.map_or_else(|| accepted.settings.origin.child(group), |table| table.origin.clone()).child(name);
        let (severity, hint) = match node.unknown_sources.is_empty() {
            true => (severity, "set it, or name the delivery that adds it with `--via`"),
            false => (Severity::Warning, "set it, unless a bootstrap command applies it from elsewhere"),
        };
        findings
            .add(Code::CannotJoin, &origin, format!("`settings.{key}` is not set, so {consequence}"))
            .with_severity(severity)
            .stops_output(node.unknown_sources.is_empty() && group != "ecs")
            .hint(hint);
    };
    if node.variant.is_in(Families::ECS) {
        require("ecs.cluster", Severity::Warning, "the node joins the ECS cluster named `default`");
    }
    if !node.variant.is_in(Families::K8S)
        || node.get("kubernetes.standalone-mode").is_some_and(|it| !matches!(it.value, Value::Bool(false)))
    {
        return;
    }
    require("kubernetes.api-server", Severity::Error, "the node cannot find its cluster");
    require("kubernetes.cluster-certificate", Severity::Error, "the kubelet cannot verify its cluster");
    // Without a variant, a token shows that the node is one that uses tokens by default.
    let has_token = accepted.settings.at("kubernetes.bootstrap-token").is_some();
    let is_assumed = !has_variant && accepted.settings.at("kubernetes.authentication-mode").is_none();
    match node.get("kubernetes.authentication-mode").and_then(Node::expose) {
        _ if is_assumed && has_token => {}
        Some("aws") => require("kubernetes.cluster-name", Severity::Error, "the node cannot authenticate with IAM"),
        Some("tls") => require("kubernetes.bootstrap-token", Severity::Error, "the node cannot authenticate"),
        _ => {}
    }
    if !node.variant.is_aws() {
        require("kubernetes.cluster-dns-ip", Severity::Warning, "pods cannot resolve the cluster's names");
    }
}
