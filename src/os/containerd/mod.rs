//! Stock containerd: `hosts.toml` files, and the keys of its configuration that make it read them.

pub mod check;
pub mod pulls;

use super::cloud_init::CloudInit;
use super::cloud_init::boot::FETCH_SCRIPT;
use super::files::{File, FileContent, TlsFiles, login_table};
use super::systemd::{DropIn, PROXY_FILE};
use crate::document::{Node, Value};
use crate::model::registry::folder_name;
use crate::model::{Os, v};
use crate::plan::Plan;
use crate::plan::proxy::{ClusterAddresses, PlannedProxy};
use crate::plan::routing::{PlannedHop, PlannedRoute};
use crate::plan::soci::Bypassed;
use crate::report::{Code, Findings};
use crate::resolve::passthrough::{PassthroughConfig, Syntax};
use crate::source::Origin;

pub const CONFIG: &str = "/etc/containerd/config.toml";
pub const HOSTS_FOLDER: &str = "/etc/containerd/certs.d";
/// The keys that the script on the node merges into its own configuration.
pub const OVERLAY: &str = "/etc/bootdata/containerd.toml";
/// Those of them that hold a secret, if the node fetches them at boot.
pub const SECRET_OVERLAY: &str = "/etc/bootdata/containerd-secrets.toml";
/// The plugin that pulls images, in version 2 of the configuration and in later ones.
pub const CRI: &str = "io.containerd.grpc.v1.cri";
pub const IMAGES: &str = "io.containerd.cri.v1.images";
pub const RUNTIME: &str = "io.containerd.cri.v1.runtime";
/// The only keys that stay under the CRI plugin's old name in version 3.
pub const STREAMING_KEYS: [&str; 6] = [
    "disable_tcp_service",
    "enable_tls_streaming",
    "stream_idle_timeout",
    "stream_server_address",
    "stream_server_port",
    "x509_key_pair_streaming",
];

const TLS_FOLDER: &str = "/etc/containerd/pki";
const SCRIPT: &str = "/etc/bootdata/start-containerd.sh";

pub fn on_any_linux(
    plan: &Plan<'_>,
    containerd_config: PassthroughConfig,
    cloud_config: PassthroughConfig,
    findings: &mut Findings,
) -> CloudInit {
    let mut setup = CloudInit::new(plan, cloud_config);
    setup.files.extend(registry_files(plan, findings));
    let (overlay, proxy) =
        (version_2(plan, containerd_config, findings), plan.proxy(ClusterAddresses::default(), findings));
    set_up_services(&mut setup, plan, Some(overlay), proxy.as_ref(), None, findings);
    setup
}

/// Gives containerd the keys of `overlay`, and gives the proxy to it, the kubelet and any `snapshotter`. All other files
/// must be in `setup` already.
///
/// The script runs at each start and changes no file of the node's, so containerd may be installed or configured later.
pub fn set_up_services(
    setup: &mut CloudInit,
    plan: &Plan<'_>,
    overlay: Option<Node>,
    proxy: Option<&PlannedProxy<'_>>,
    snapshotter: Option<&'static str>,
    findings: &mut Findings,
) {
    proxy.into_iter().for_each(|proxy| setup.add_proxy(proxy, findings));
    let script = include_str!("../../../templates/node/start-containerd.sh");
    let toml_file = |path, keys| File::new(path, FileContent::Toml, keys).private();
    let containerd = match overlay {
        // Both files always exist, so that a first login or a last one does not change the user data.
        _ if plan.fetches_at_boot => {
            let mut public = overlay.unwrap_or_else(|| version_2_alone(plan.origin));
            let mut secret = version_2_alone(plan.origin);
            take_secrets(&mut public).into_iter().for_each(|keys| secret.join(keys));
            public.join(version_2_alone(plan.origin));
            // awk takes an assignment between two files, so the script's second pass reads both.
            let script = script.replace(OVERLAY, &format!("{OVERLAY} pass=1 {SECRET_OVERLAY}"));
            setup.files.extend([toml_file(OVERLAY, public), toml_file(SECRET_OVERLAY, secret)]);
            setup.files.push(File::fixed(SCRIPT, &script, plan.origin));
            let mut drop_in = starts_through_script(proxy.is_some());
            // The fetch never gives up. The time limit lets the rest of the boot go on, which may be what it needs.
            let retries = ["TimeoutStartSec=600", "Restart=always", "RestartSec=5"].map(str::to_owned);
            drop_in.lines.extend([format!("ExecStartPre=/bin/sh {FETCH_SCRIPT}")].into_iter().chain(retries));
            drop_in
        }
        Some(overlay) => {
            setup.files.extend([toml_file(OVERLAY, overlay), File::fixed(SCRIPT, script, plan.origin)]);
            starts_through_script(proxy.is_some())
        }
        None if proxy.is_some() => DropIn::for_proxy("containerd"),
        None => return,
    };
    let mut drop_ins = vec![containerd];
    if proxy.is_some() {
        drop_ins.extend(["kubelet"].into_iter().chain(snapshotter).map(DropIn::for_proxy));
    }
    setup.add_services(&Vec::from_iter(drop_ins.iter().map(|drop_in| drop_in.service)), &drop_ins);
}

/// On some distributions containerd starts while cloud-init writes the files, so it waits for the last of them. That
/// wait must be able to start without the proxy's file.
fn starts_through_script(has_proxy: bool) -> DropIn {
    let lines = [
        "SyslogIdentifier=containerd".to_owned(),
        format!("ExecStartPre=/bin/sh -c \"until [ -s {SCRIPT} ]; do sleep 1; done\""),
        "ExecStart=".to_owned(),
        format!("ExecStart=/bin/sh {SCRIPT}"),
    ];
    let proxy = has_proxy.then(|| format!("EnvironmentFile=-{PROXY_FILE}"));
    DropIn { service: "containerd", lines: lines.into_iter().chain(proxy).collect() }
}

/// The `hosts.toml` files, and the certificates and keys that they name.
pub fn registry_files(plan: &Plan<'_>, findings: &mut Findings) -> Vec<File> {
    let tls_files = TlsFiles::new(TLS_FOLDER, plan);
    let routes = plan.routing.routes.iter().filter(|route| !route.is_implied);
    let mut files: Vec<File> = routes.map(|route| hosts_file(route, plan, &tls_files, findings)).collect();
    files.extend(tls_files.into_files());
    files
}

/// Only a host in `server` ends a route: without that key the upstream comes last, whatever else the file says.
fn hosts_file(route: &PlannedRoute<'_>, plan: &Plan<'_>, tls_files: &TlsFiles, findings: &mut Findings) -> File {
    let (mut hops, goes_on) = route.explicit_hops();
    let last = if goes_on { None } else { hops.pop() };
    let mut root = Node::new_table(last.map(|hop| ("server", Node::new_text(hop.url(), &hop.origin))), &route.origin);
    if let Some(hop) = last {
        root.combine(host_table(hop, route, tls_files), findings);
    }
    // Even an empty `[host]` is written: without one, containerd before 1.7.32 discards the file.
    let mut hosts = Node::new_table([], &route.origin);
    let is_version_2 = matches!(plan.target.os(), Os::CloudInit | Os::Containerd)
        && plan.target.version.is_some_and(|version| version >= v(2, 0, 0));
    for hop in hops {
        if !is_version_2 {
            check_for_version_1(hop, findings);
        }
        hosts.set(&hop.url(), host_table(hop, route, tls_files));
    }
    root.set("host", hosts);
    File::new(format!("{HOSTS_FOLDER}/{}/hosts.toml", folder_name(&route.registry)), FileContent::Toml, root)
}

/// Checks a hop that gets a `[host]` table on a node that may run containerd 1.x.
pub fn check_for_version_1(hop: &PlannedHop<'_>, findings: &mut Findings) {
    if hop.root.as_ref().is_ok_and(|root| root.host.name.starts_with('[')) {
        let message =
            "containerd 1.x discards a `hosts.toml` that has an IPv6 address here, and pulls from the upstream";
        let hint = "give the mirror a name; if the nodes run containerd 2.x, allow this code or state their `version`";
        findings.add(Code::DiscardedFile, &hop.origin, message).hint(hint);
    }
}

fn host_table(hop: &PlannedHop<'_>, route: &PlannedRoute<'_>, tls_files: &TlsFiles) -> Node {
    let origin = &hop.origin;
    let mut table = Node::new_table([], origin);
    if hop.has_own_path() || !hop.root.as_ref().is_ok_and(|root| root.host.to_string() == route.registry) {
        table.set("capabilities", Node::new_list(["pull", "resolve"].map(|word| Node::new_text(word, origin)), origin));
    }
    if hop.has_own_path() {
        table.set("override_path", Node::new_flag(true, origin));
    }
    let Some(settings) = hop.tls() else { return table };
    let files = tls_files.of(settings);
    if let Some(ca) = files.ca {
        table.set("ca", ca);
    }
    if let Some(pair) = files.client {
        let origin = pair[0].origin.clone();
        table.set("client", Node::new_list([Node::new_list(pair, &origin)], &origin));
    }
    if let Some(origin) = &settings.skip_verify {
        table.set("skip_verify", Node::new_flag(true, origin));
    }
    table
}

/// Our keys and the user's in version 2, which every containerd reads.
pub fn version_2(plan: &Plan<'_>, user_config: PassthroughConfig, findings: &mut Findings) -> Node {
    let user_config = user_config.document(Syntax::Toml, findings);
    if let Some(origin) = uses_later_names(&user_config) {
        findings
            .add(Code::InvalidSpec, &origin, "containerd ignores this plugin's name in a file of version 2")
            .hint(format!("write these keys under `{CRI}`; containerd 2.x converts them"));
    }
    let mut config = version_2_alone(plan.origin);
    config.combine(configuration(plan, CRI, user_config, findings), findings);
    config
}

fn version_2_alone(origin: &Origin) -> Node {
    Node::new_table([("version", Node::new(Value::Integer(2), origin))], origin)
}

/// Moves each login and each other secret out of containerd's configuration, and returns those as a document.
pub fn take_secrets(config: &mut Node) -> Option<Node> {
    let mut taken = Node::new_table([], &config.origin);
    config.table_mut()?.retain(|key, value| {
        if value.first_secret().is_none() {
            return true;
        }
        // A login replaces the one beneath it whole, so its user name goes with its password.
        let is_whole = value.table().is_none() || key == "auth";
        let part = if is_whole { Some(value.clone()) } else { take_secrets(value) };
        part.into_iter().for_each(|part| taken.set(key, part));
        !is_whole && value.has_entries()
    });
    taken.has_entries().then_some(taken)
}

fn uses_later_names(config: &Node) -> Option<Origin> {
    [IMAGES, RUNTIME].iter().find_map(|name| config.get("plugins")?.get(name)).map(|plugin| plugin.origin.on_key())
}

/// `config_path` is always one folder, since containerd 2.x may take a list for one name.
pub fn configuration(plan: &Plan<'_>, plugin: &str, user_config: Node, findings: &mut Findings) -> Node {
    let origin = plan.origin;
    let mut table = Node::new_text(HOSTS_FOLDER, origin).under(&["registry", "config_path"]);
    for (host, login, origin) in plan.logins() {
        table.combine(
            login_table(login, "identitytoken", origin).under(&["registry", "configs", host, "auth"]),
            findings,
        );
    }
    if let Some(image) = &plan.registries.pause_image {
        table.combine(image.clone().under(pause_image_key(plugin)), findings);
    }
    refuse_legacy_keys(&user_config, findings);
    for switch in user_config.entries_at("plugins").filter_map(|(_, plugin)| soci_switch(plugin)) {
        let way_out = "use `overlayfs`; if SOCI's own configuration has these routes and logins, allow this code";
        Bypassed::in_plan(plan).report(&switch.origin, way_out, true, findings);
    }
    let mut config = table.under(&["plugins", plugin]);
    config.combine(user_config, findings);
    config
}

/// The key of a plugin's table that selects the SOCI snapshotter, if it does.
pub fn soci_switch(plugin: &Node) -> Option<&Node> {
    plugin.get("snapshotter").or(plugin.at("containerd.snapshotter")).filter(|name| name.expose() == Some("soci"))
}

pub fn pause_image_key(plugin: &str) -> &'static [&'static str] {
    if plugin == CRI { &["sandbox_image"] } else { &["pinned_images", "sandbox"] }
}

fn refuse_legacy_keys(user_config: &Node, findings: &mut Findings) {
    if let Some(imports) = user_config.get("imports").filter(|imports| !imports.items().is_empty()) {
        let message = "an import can replace the whole CRI table, and all routes with it";
        findings
            .add(Code::RoutesReplaced, &imports.origin.on_key(), message)
            .hint("put its keys here; for `containerd`, the node's own `config.toml` may have `imports`");
    }
    refuse_legacy_mirrors(user_config, Code::InvalidSpec, "move it to `[mirrors]` or `[registries]`", findings);
}

/// Reports the old tables for mirrors and TLS in a configuration that also gets a `config_path`.
pub fn refuse_legacy_mirrors(config: &Node, code: Code, hint: &str, findings: &mut Findings) {
    for registry in [CRI, IMAGES].iter().filter_map(|name| config.get("plugins")?.get(name)?.get("registry")) {
        let tls = registry.entries_at("configs").filter_map(|(_, host)| host.get("tls"));
        for table in registry.get("mirrors").into_iter().chain(tls).filter(|table| table.has_entries()) {
            findings
                .add(code, &table.origin.on_key(), "beside `config_path`, this takes containerd's CRI service down")
                .hint(hint);
        }
    }
}
