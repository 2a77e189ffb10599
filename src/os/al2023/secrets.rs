//! Keeps secrets out of the NodeConfig, which nodeadm prints to the EC2 console and saves where every user can read it.

use crate::document::Node;
use crate::report::{Code, Findings};
use crate::secret::{Text, login_in_url};
use crate::source::Origin;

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

/// Reports the passwords in a NodeConfig that someone else wrote.
pub fn report_logins(spec: &Node, findings: &mut Findings) {
    let hint = "write it to a file that only root can read, as `bootdata render` does";
    let hosts =
        spec.entries_at("containerd.config.plugins").flat_map(|(_, plugin)| plugin.entries_at("registry.configs"));
    for login in hosts.filter_map(|(_, host)| host.get("auth")).filter(|login| login.has_entries()) {
        report("this login", &login.origin.on_key(), hint, findings);
    }
    let variables = spec.entries_at("instance.environment").flat_map(|(_, variables)| variables.entries());
    for (_, url) in variables
        .filter(|(_, url)| url.expose().is_some_and(|it| it.contains("://") && login_in_url(it).is_some()))
        .take(1)
    {
        report(
            "the login in this URL",
            &url.origin.on_key(),
            "have the proxy admit the nodes by their addresses",
            findings,
        );
    }
}

pub fn report(what: &str, origin: &Origin, hint: &str, findings: &mut Findings) {
    let message = format!(
        "{what} is in the NodeConfig, which nodeadm prints to the EC2 console and saves where every user can read it"
    );
    findings.add(Code::ReadableLogin, origin, message).hint(hint);
}
