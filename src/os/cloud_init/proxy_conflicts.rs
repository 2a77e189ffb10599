//! What in the user's own cloud-config and scripts contradicts `[proxy]`, or would show its login.

use crate::base::pattern;
use crate::document::Node;
use crate::os::{passthrough, scripts};
use crate::plan::proxy::PlannedProxy;
use crate::report::{Code, Findings};
use crate::resolve::passthrough::{PassthroughConfig, Syntax};
use crate::source::Origin;

pub fn check(user_config: &PassthroughConfig, proxy: &PlannedProxy<'_>, findings: &mut Findings) {
    // The faults of these documents are reported when they are written.
    let documents = user_config.clone().cloud_configs().documents(Syntax::CloudConfig, &mut Findings::default());
    let of_services = pattern(r"/(containerd|kubelet|k3s(-agent)?|rke2-(server|agent))(\.service\.(d/|env$)|$)");
    let items_at = |key: &'static str| documents.iter().flat_map(move |document| document.items_at(key));
    for file in items_at("write_files") {
        let path = file.get("path").filter(|path| path.expose().is_some_and(|path| of_services.is_match(path)));
        if let Some(path) = path
            && file.expose_at("content").is_some_and(scripts::sets_proxy)
        {
            passthrough::report_own_proxy("this service's proxy", &path.origin, proxy, findings);
        }
    }
    let Some(secret) = proxy.settings.secret() else { return };
    let commands: Vec<&Node> = items_at("runcmd").collect();
    let written = items_at("write_files").filter_map(|file| file.get("content"));
    let mut files = written.chain(user_config.files.iter().map(|file| &file.content));
    if let Some(origin) = unmasked_kubeadm(&commands).or_else(|| files.find_map(|file| unmasked_kubeadm(&[file]))) {
        let message = "kubeadm prints the proxy's login unless the API server is in `no-proxy`, and its errors are sent \
                       where bootdata cannot mask that";
        let hint = "remove the redirection, since cloud-init keeps a log; or put the API server into `no-proxy`, and \
                    allow this code";
        findings
            .add(Code::ReadableLogin, secret, message)
            .also(origin, "this runs kubeadm")
            .hint(hint)
            .stops_output(false);
    }
}

/// Where a script, which is given in parts, runs kubeadm with its errors redirected.
fn unmasked_kubeadm<'a>(script: &[&'a Node]) -> Option<&'a Origin> {
    let mut lines = script.iter().filter_map(|part| part.expose()).flat_map(str::lines);
    let is_all_redirected = lines.any(|line| line.trim_start().starts_with("exec ") && scripts::redirects_errors(line));
    let is_unmasked = |command: &String| is_all_redirected || scripts::redirects_errors(command);
    let part =
        script.iter().find(|part| scripts::kubeadm_commands(part.expose().unwrap_or_default()).iter().any(is_unmasked));
    part.map(|part| &part.origin)
}
