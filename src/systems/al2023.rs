//! Amazon Linux 2023 for EKS. nodeadm writes containerd's configuration, and cloud-init all other files.

use super::containerd::{self, CRI, IMAGES};
use super::own::{self, Own, Syntax};
use super::{CloudInit, Emitted, Request};
use crate::document::Node;
use crate::report::{Code, Findings};

const SPEC_KEYS: [&str; 5] = ["cluster", "containerd", "featureGates", "instance", "kubelet"];

pub fn emit(request: &Request<'_>, mut own: Own, findings: &mut Findings) -> Emitted {
    let origin = request.origin;
    let mut rest = CloudInit::new(request, own.take_inner());
    rest.files.extend(containerd::registry_files(request, findings));

    let mut spec = Node::new_table([], origin);
    let mut own_config = Node::new_table([], origin);
    for document in own.documents(Syntax::Yaml, findings) {
        // A file may be a whole NodeConfig.
        let mut document = document.get("spec").filter(|_| document.get("kind").is_some()).cloned().unwrap_or(document);
        if let Some(config) = document.get_mut("containerd").and_then(|table| table.take("config")) {
            let tables =
                if config.text().is_some() { own::parsed(None, &config, Syntax::Toml, findings) } else { vec![config] };
            tables.into_iter().for_each(|table| own_config.combine(table, findings));
        }
        spec.combine(document, findings);
    }
    own::check_keys(&spec, &SPEC_KEYS, "a NodeConfig's `spec`", findings);

    for (_, _, login) in request.logins() {
        findings
            .add(
                Code::ReadableLogin,
                login,
                "nodeadm writes this login into a file that every user on the node can read",
            )
            .hint("use a login that can only pull, and keep pods from mounting `/etc/containerd`");
    }
    // nodeadm picks its template by the plugin names in the fragment, so ours follow the user's.
    let plugin = if containerd::uses_later_names(&own_config).is_some() { IMAGES } else { CRI };
    let head = [("apiVersion", "node.eks.aws/v1alpha1"), ("kind", "NodeConfig")];
    let head = head.map(|(key, text)| (key, Node::new_text(text, origin)));
    Emitted::Al2023 {
        node_config: Node::new_table(head.into_iter().chain([("spec", spec)]), origin),
        containerd: containerd::configuration(request, plugin, own_config, findings),
        rest: Box::new(rest),
    }
}
