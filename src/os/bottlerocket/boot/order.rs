//! What cannot wait for the stored document, given the order in which a node boots.
//!
//! The node applies its user data, generates defaults such as a bootstrap container's image, runs
//! the bootstrap commands, and then starts the bootstrap containers. `apiclient apply` returns before
//! its settings take effect, so whatever starts only once may start without them. Host containers and
//! static pods are safe: the OS starts or restarts them when their settings arrive, and retries their pulls.

use crate::document::Node;
use crate::model::registry::{is_private_ecr, registry_of};
use crate::model::settings::lists::Lists;
use crate::os::bottlerocket::containers;
use crate::report::{Code, Findings};

/// What the node uses before the command has run, or in order to run it.
const NEEDED_FIRST: [&str; 8] =
    ["aws", "network", "dns", "ntp", "pki", "boot", "bootstrap-commands", "kubernetes.cluster-name"];

/// `stored` has the settings that are withheld from `user_data`.
pub fn check(user_data: &Node, stored: &Node, findings: &mut Findings) {
    for (group, origin) in NEEDED_FIRST.iter().filter_map(|group| Some((group, stored.at(group)?.first_secret()?))) {
        let message = format!(
            "this secret cannot be fetched at boot: the node needs `settings.{group}` first, in order to reach the store"
        );
        let is_proxy = stored.at("network.https-proxy").is_some_and(|url| url.origin.is_same_place(origin));
        let way = if is_proxy { "add `inline = [\"proxy\"]` under `[secrets]`" } else { "use `deliver = \"inline\"`" };
        findings.add(Code::BootDelivery, origin, message).hint(format!(
            "{way}; or, if the value has no password or other secret in it, mark it with `secret = false`"
        ));
    }
    refuse_bootstrap_containers(stored, findings);
    check_bootstrap_images(user_data, stored, findings);
}

/// Storing only the script would not do either: the container could run without it, and then turn itself off.
fn refuse_bootstrap_containers(stored: &Node, findings: &mut Findings) {
    for (name, container) in stored.entries_at("bootstrap-containers") {
        let mode = container.get("mode");
        let is_off = mode.is_none_or(|mode| mode.expose() == Some("off"));
        let Some(origin) = container.first_secret() else { continue };
        if is_off {
            continue;
        }
        let is_once = mode.and_then(Node::expose) == Some("once");
        let message = format!(
            "the bootstrap container `{name}` holds a secret, and cannot be fetched at boot: it could miss the first \
             boot{}",
            if is_once { ", and would run again on every later one" } else { "" }
        );
        findings.add(Code::BootDelivery, origin, message).hint(
            "let its script read the secret from a store with the node's role, or use `deliver = \"inline\"`; if this \
             is not a secret, add `secret = false` beside its `from` or `value`",
        );
    }
}

/// host-ctr reads its mirrors and logins once, when it starts. It needs neither for private ECR.
fn check_bootstrap_images(user_data: &Node, stored: &Node, findings: &mut Findings) {
    let lists = Lists::of(stored);
    for container in containers::running_bootstrap(user_data) {
        let Some(source) = container.node.get("source") else { continue };
        let Some(registry) = source.expose().and_then(registry_of).filter(|name| !is_private_ecr(name)) else {
            continue;
        };
        let (what, entry) = match (lists.credential(registry), lists.mirror_for(registry)) {
            (Some(login), _) => ("login", login),
            (None, Some(mirror)) => ("mirror", mirror),
            (None, None) => continue,
        };
        let message = format!(
            "the {what} for this image is fetched at boot, and the bootstrap container `{}` may start before it takes \
             effect",
            container.name
        );
        findings.add(Code::BootRace, &source.origin, message).also(&entry.origin, "fetched at boot").hint(
            "the first boot would then pull without it; keep the image in private ECR, which the node's role can read, \
             or use `deliver = \"inline\"`",
        );
    }
}
