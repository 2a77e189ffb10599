//! What a node needs in order to join its cluster. It is required only of input that is said to be complete.

use super::{AcceptedSettings, hybrid};
use crate::document::{Node, Value};
use crate::model::Families;
use crate::report::{Code, Findings};

pub fn check(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    if !accepted.is_complete {
        return;
    }
    let (node, has_variant) = (accepted.node, accepted.target.variant.is_some());
    let mut require = |key: &str, code, consequence: &str| {
        if node.get(key).is_some_and(|value| value.expose() != Some("")) {
            return;
        }
        let (code, hint) = match node.unknown_sources.is_empty() {
            true => (code, "set it, or name the delivery that adds it with `--via`"),
            false => (Code::MayNotJoin, "set it, unless a bootstrap command applies it from elsewhere"),
        };
        findings
            .add(code, &accepted.place_of(key), format!("`settings.{key}` is not set, so {consequence}"))
            .stops_output(node.unknown_sources.is_empty() && !key.starts_with("ecs."))
            .hint(hint);
    };
    if node.variant.is_in(Families::ECS) {
        require("ecs.cluster", Code::MayNotJoin, "the node joins the ECS cluster named `default`");
    }
    if !node.variant.is_in(Families::K8S)
        || node.get("kubernetes.standalone-mode").is_some_and(|it| !matches!(it.value, Value::Bool(false)))
    {
        return;
    }
    require("kubernetes.api-server", Code::CannotJoin, "the node cannot find its cluster");
    require("kubernetes.cluster-certificate", Code::CannotJoin, "the kubelet cannot verify its cluster");
    // Without a variant, a token shows that the node is one that uses tokens by default.
    let has_token = accepted.settings.at("kubernetes.bootstrap-token").is_some();
    let is_assumed = !has_variant && accepted.settings.at("kubernetes.authentication-mode").is_none();
    match node.get("kubernetes.authentication-mode").and_then(Node::expose) {
        _ if is_assumed && has_token => {}
        // A hybrid node always needs IAM, and has its own finding if it is set to use a token.
        mode if mode == Some("aws") || hybrid::is_hybrid(accepted) => {
            require("kubernetes.cluster-name", Code::CannotJoin, "the node cannot authenticate with IAM")
        }
        Some("tls") => require("kubernetes.bootstrap-token", Code::CannotJoin, "the node cannot authenticate"),
        _ => {}
    }
    if !node.variant.is_aws() {
        require("kubernetes.cluster-dns-ip", Code::MayNotJoin, "pods cannot resolve the cluster's names");
    }
}
