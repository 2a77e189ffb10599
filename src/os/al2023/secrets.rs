//! Keeps secrets out of the NodeConfig, which nodeadm prints to the EC2 console and saves where every user can read it.

use crate::document::Node;
use crate::report::{Code, Findings};
use crate::secret::Text;
use crate::source::Origin;

/// Moves each login and each other secret out of containerd's configuration, and returns those as a document.
pub fn take_from_containerd(config: &mut Node) -> Option<Node> {
    let mut taken = Node::new_table([], &config.origin);
    config.table_mut()?.retain(|key, value| {
        if value.first_secret().is_none() {
            return true;
        }
        // A login replaces the one beneath it whole, so its user name goes with its password.
        let is_whole = value.table().is_none() || key == "auth";
        let part = if is_whole { Some(value.clone()) } else { take_from_containerd(value) };
        part.into_iter().for_each(|part| taken.set(key, part));
        !is_whole && value.has_entries()
    });
    taken.has_entries().then_some(taken)
}

/// Reports each secret in a NodeConfig's `spec`.
pub fn refuse_in(spec: &Node, findings: &mut Findings) {
    spec.walk(&mut |node| {
        if node.text().is_some_and(Text::is_secret) {
            let hint = "if this is not a secret, add `secret = false` beside its `from` or `value`; otherwise write it \
                        to a file under `[al2023.cloud-init]`";
            report("this secret", &node.origin, hint, findings);
        }
    });
}

pub fn report(what: &str, origin: &Origin, hint: &str, findings: &mut Findings) {
    let message = format!(
        "{what} would be in the NodeConfig, which nodeadm prints to the EC2 console and saves where every user can read it"
    );
    findings.add(Code::ReadableLogin, origin, message).hint(hint);
}
