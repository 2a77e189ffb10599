//! The kubelet, which exits on a configuration that it refuses, so that the node never joins.
//!
//! `config` has the rules that it applies before it needs a container runtime, which the tests compare with the real
//! kubelet. Those in `resources` and `startup` come after that point, and are read from its source.

mod config;
mod ignored;
mod labels;
mod quantity;
mod resources;
mod startup;
mod yaml_types;

use crate::document::Node;
use crate::model::Families;
use crate::os::bottlerocket::check::AcceptedSettings;
use crate::report::{Code, Finding, Findings};
use crate::source::Origin;

/// The settings under `settings.kubernetes`.
struct Kubelet<'a> {
    accepted: &'a AcceptedSettings<'a>,
    /// The minor version of Kubernetes.
    minor: u32,
}

impl<'a> Kubelet<'a> {
    /// The value of `key`, which may be the variant's default.
    fn get(&self, key: &str) -> Option<&'a Node> {
        self.accepted.node.get(&format!("kubernetes.{key}"))
    }

    /// The value of `key`, if the user has set it.
    fn stated(&self, key: &str) -> Option<&'a Node> {
        self.get(key).filter(|value| self.accepted.node.is_users(value))
    }

    fn entries(&self, key: &str) -> impl Iterator<Item = (&'a str, &'a Node)> + use<'a> {
        self.stated(key).into_iter().flat_map(Node::entries)
    }

    fn items(&self, key: &str) -> &'a [Node] {
        self.stated(key).map_or(&[], Node::items)
    }

    fn is_standalone(&self) -> bool {
        self.accepted.settings.get("kubernetes").and_then(|it| it.flag("standalone-mode")) == Some(true)
    }
}

pub fn check(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let variant = &accepted.node.variant;
    if !variant.is_in(Families::K8S) && accepted.settings.get("kubernetes").is_none() {
        return;
    }
    let kubelet = Kubelet { accepted, minor: variant.kubernetes().unwrap_or(u32::MAX) };
    for check in [yaml_types::check, config::check, labels::check, resources::check, startup::check, ignored::check] {
        check(&kubelet, findings);
    }
}

/// Reports a rule that the real kubelet was seen to apply.
fn refuse<'f>(origin: &Origin, problem: &str, findings: &'f mut Findings) -> &'f mut Finding {
    findings.add(Code::KubeletRefuses, origin, format!("{problem}, so the kubelet exits and the node never joins"))
}

/// Reports a rule that is read from the kubelet's source.
fn warn<'f>(origin: &Origin, problem: &str, findings: &'f mut Findings) -> &'f mut Finding {
    refuse(origin, problem, findings).lower_to_warning()
}
