//! Amazon Linux 2023 for EKS. nodeadm writes containerd's configuration, and cloud-init all other files and the secrets.

pub mod effective;
pub mod finished;
pub mod fragment;
mod image;
mod kubelet;
pub mod node_config;
pub mod node_role;
mod proxy;
mod scripts;
mod secrets;

use super::cloud_init::CloudInit;
use super::files::{WriteOptions, plain};
use super::{containerd, passthrough};
use crate::document::toml::write;
use crate::document::{Node, yaml};
use crate::model::{Form, Target};
use crate::plan::Plan;
use crate::plan::soci::Bypassed;
use crate::report::Findings;
use crate::resolve::passthrough::{PassthroughConfig, PassthroughFile, Syntax, parsed};

pub struct Al2023 {
    pub node_config: Node,
    /// The fragment that nodeadm merges into containerd's configuration.
    pub containerd: Node,
    pub cloud_init: CloudInit,
}

impl Al2023 {
    pub fn check(&self, plan: &Plan<'_>, is_complete: bool, findings: &mut Findings) {
        self.cloud_init.check(Form::Mime, findings);
        let Some(spec) = self.node_config.get("spec") else { return };
        for (key, shape) in node_config::SPEC {
            spec.get(key).into_iter().for_each(|value| node_config::NODEADM.check(value, shape, findings));
        }
        kubelet::check(spec, None, plan.target.kubernetes, is_complete, findings);
        node_config::check_values(spec, plan.target.via(), None, findings);
        if let Some(switch) = node_config::soci_switch(spec) {
            Bypassed::in_plan(plan).report(
                &switch.origin,
                "remove `FastImagePull`, which turns it on for all but small instances",
                true,
                findings,
            );
        }
        if is_complete {
            node_config::check_complete(&[spec], plan.target.via(), plan.origin, findings);
        }
    }

    pub fn write(&self, options: WriteOptions<'_>) -> String {
        self.cloud_init.multipart(Some(self.node_config_text(options)), options)
    }

    pub fn node_config_text(&self, options: WriteOptions<'_>) -> String {
        let as_text = |fragment: &Node| {
            Node::new_text(write::for_containerd(&plain(fragment, options.write_text)), options.origin)
        };
        yaml::write::document(&plain(&self.whole_node_config(as_text), options.write_text))
    }

    /// The NodeConfig with containerd's fragment, in the form that `convert` gives it.
    pub fn whole_node_config(&self, convert: impl FnOnce(&Node) -> Node) -> Node {
        let mut node_config = self.node_config.clone();
        node_config.join(convert(&self.containerd).under(&["spec", "containerd", "config"]));
        node_config
    }
}

pub fn emit(plan: &Plan<'_>, mut user_config: PassthroughConfig, findings: &mut Findings) -> Al2023 {
    let origin = plan.origin;
    let mut cloud_init = CloudInit::new(plan, user_config.take_inner());
    cloud_init.files.extend(containerd::registry_files(plan, findings));

    let mut spec = Node::new_table([], origin);
    let mut containerd_config = Node::new_table([], origin);
    for document in user_config.documents(Syntax::Yaml, findings) {
        // A file may be a whole NodeConfig.
        let mut document = match document.get("spec") {
            Some(spec) if document.get("kind").is_some() => spec.clone(),
            _ => document,
        };
        if let Some(config) = document.get_mut("containerd").and_then(|table| table.take("config")) {
            let tables = if config.text().is_some() {
                parsed(&PassthroughFile::inline(config), Syntax::Toml, findings)
            } else {
                vec![config]
            };
            tables.into_iter().for_each(|table| containerd_config.combine(table, findings));
        }
        spec.combine(document, findings);
    }
    passthrough::check_keys(&spec, &node_config::SPEC.map(|(key, _)| key), "a NodeConfig's `spec`", findings);

    secrets::refuse_in(&spec, findings);
    // The release of a fleet may be meant for its members with Bottlerocket.
    let image = Target { version: plan.target.version.filter(|version| version.is_date()), ..plan.target.clone() };
    image::check_release(&spec, &image, findings);
    cloud_init.files.extend(node_role::add(plan, &mut spec, findings));
    let plugin = fragment::plugin_for(&containerd_config, findings);
    fragment::check_layers_are_kept(plan, &containerd_config, plugin, findings);
    let mut containerd = containerd::configuration(plan, plugin, containerd_config, findings);
    let proxy = proxy::add(plan, &image, &mut spec, findings);
    let snapshotter = node_config::soci_switch(&spec).map(|_| "soci-snapshotter");
    let overlay = containerd::take_secrets(&mut containerd);
    containerd::set_up_services(&mut cloud_init, plan, overlay, proxy.as_ref(), snapshotter, findings);
    let head = [("apiVersion", node_config::API_VERSION), ("kind", node_config::KIND)];
    let head = head.map(|(key, text)| (key, Node::new_text(text, origin)));
    Al2023 { node_config: Node::new_table(head.into_iter().chain([("spec", spec)]), origin), containerd, cloud_init }
}
