//! Gives the proxy to Flatcar's services, to the user's own, and to Ignition.

use crate::base::pattern;
use crate::document::Node;
use crate::os::systemd;
use crate::plan::proxy::PlannedProxy;
use crate::report::{Code, Findings, Origin};

/// Those that pull images, join the cluster or fetch updates.
const SERVICES: [&str; 4] = ["containerd.service", "kubelet.service", "docker.service", "update-engine.service"];

/// `ignition` has the user's config in it.
pub fn add(ignition: &mut Node, proxy: &PlannedProxy<'_>, findings: &mut Findings) {
    let (origin, secret) = (&proxy.settings.origin, proxy.settings.secret());
    if let Some(secret) = secret {
        refuse_kubeadm(ignition, secret, findings);
    }
    let of_user = ignition.items_at("systemd.units").iter().filter_map(|unit| {
        let (name, contents) = unit.expose_at("name").zip(unit.expose_at("contents"))?;
        // Another user could read the variables of a process that runs as that user.
        let mut settings =
            contents.lines().filter_map(|line| line.split_once('=')).map(|(key, it)| (key.trim(), it.trim()));
        let is_root = !settings.any(|(key, value)| key == "DynamicUser" || (key == "User" && value != "root"));
        (name.ends_with(".service") && name != super::TRUST_SERVICE && (is_root || secret.is_none())).then_some(name)
    });
    let names: indexmap::IndexSet<&str> = SERVICES.into_iter().chain(of_user).collect();
    let unit = |name: &str| {
        let fields =
            [("name", "50-bootdata-proxy.conf"), ("contents", &format!("[Service]\n{}\n", systemd::proxy_line()))];
        let drop_in = Node::new_table(fields.map(|(key, text)| (key, Node::new_text(text, origin))), origin);
        Node::new_table(
            [("name", Node::new_text(name, origin)), ("dropins", Node::new_list([drop_in], origin))],
            origin,
        )
    };
    let units = Node::new_list(names.into_iter().map(unit), origin);
    ignition.combine(units.under(&["systemd", "units"]), findings);
}

/// Ignition fetches remote files before any of ours exists, so it takes the proxy and `cas` in its own keys.
pub fn add_for_downloads(ignition: &mut Node, proxy: &PlannedProxy<'_>, cas: Option<Node>, findings: &mut Findings) {
    let mut has_download = false;
    ignition.walk(&mut |node| {
        has_download |= node.get("source").is_some_and(|url| url.expose().is_none_or(|url| !url.starts_with("data:")));
    });
    if !has_download || ignition.at("ignition.proxy").is_some() {
        return;
    }
    let (url, origin) = (&proxy.settings.url, &proxy.settings.origin);
    let no_proxy = Node::new_list(proxy.no_proxy.clone(), origin);
    let keys = [("httpProxy", url.clone()), ("httpsProxy", url.clone()), ("noProxy", no_proxy)];
    ignition.combine(Node::new_table(keys, origin).under(&["ignition", "proxy"]), findings);
    if let Some(pem) = cas.filter(|_| proxy.settings.ca.is_some()) {
        let list = Node::new_list([pem.under(&["inline"])], origin);
        ignition.combine(list.under(&["ignition", "security", "tls", "certificateAuthorities"]), findings);
    }
}

fn refuse_kubeadm(ignition: &Node, secret: &Origin, findings: &mut Findings) {
    let command = pattern(r"\bkubeadm\s+(\S+\s+)*?(join|init)\b");
    ignition.walk(&mut |node| {
        if node.expose().is_some_and(|text| text.lines().any(|line| command.is_match(line))) {
            let message = "kubeadm prints the proxy's login into the journal, unless the API server is in `no-proxy`";
            findings
                .add(Code::ReadableLogin, secret, message)
                .also(&node.origin, "this runs kubeadm")
                .hint("put the API server and, for `init`, the cluster's ranges into `no-proxy`, and allow this code");
        }
    });
}
