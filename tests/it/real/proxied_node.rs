//! Booted nodes behind a real proxy, which alone can resolve the hosts outside.

use serde_json::json;

use super::containerd::{as_bottlerocket_does, with_nodeadm};
use super::first_boot::{with_containerd_before_cloud_init, with_early_pull};
use super::image::Image;
use super::node::Node;
use super::proxy::{Proxy, awkward_password};
use super::registries::{Registries, Setup};
use super::web;
use crate::render::systems::yaml;
use crate::support::{CANARY, Run, Sandbox, decoded};

const SPEC: &str = "\
    mirrors = { 'docker.io' = 'far.example', 'ghcr.io' = 'near.example' }
    registries.'far.example' = { proxy = true, login.value = 'node:mirror' }
    registries.'plain.example'.plain-http = true
    trust.a = 'ca.pem'
    proxy = { url = 'http://proxy.example:3128', username = 'node', password.from = 'env://PASSWORD' }
";
/// It fails without the proxy, and prints the proxy's URL as kubeadm does.
const DOWNLOAD: &str =
    "echo \"uses proxy $HTTPS_PROXY\"; curl --silent --show-error https://files.example >> /run/downloads";

struct Network {
    registries: Registries,
    proxy: Proxy,
    sandbox: Sandbox,
}

impl Network {
    fn registries() -> Registries {
        let mut registries = Registries::new();
        registries.serve("far.example", Setup::login("mirror")).serve("near.example", Setup::default());
        registries.serve("plain.example", Setup { is_plain_http: true, ..Setup::default() });
        registries.hold("near.example", "team/app", "near").hold("plain.example", "team/app", "plain");
        registries.serve("quay.io", Setup::default()).hold("quay.io", "team/app", "early");
        for tag in ["early", "rebooted"] {
            registries.hold("far.example", "library/app", tag);
        }
        web::serve(&mut registries, "files.example", 443, |_| "200 OK\n\nfetched\n".to_owned());
        let index = |request: &str| if request.contains("/Packages ") { "200 OK" } else { "404 No" }.to_owned();
        web::serve(&mut registries, "packages.example", 80, index);
        registries
    }

    fn with_tinyproxy() -> Self {
        let mut registries = Self::registries();
        let (proxy, sandbox) = (Proxy::start(&mut registries), Sandbox::new().env("PASSWORD", CANARY));
        Self { sandbox: sandbox.file("ca.pem", &registries.authority.pem), registries, proxy }
    }

    /// The spec must name `proxy.pem`.
    fn with_interception() -> Self {
        let mut registries = Self::registries();
        let proxy = Proxy::start_intercepting(&mut registries);
        let sandbox = Sandbox::new().env("PASSWORD", &awkward_password()).file("proxy.pem", proxy.ca());
        Self { sandbox: sandbox.file("ca.pem", &registries.authority.pem), registries, proxy }
    }

    fn image_of(&self, release: &str) -> Image {
        Image::of_release(release, &self.registries)
            .run("sed -i -E '/ (far|plain|files|packages|quay)[.]/d' /etc/hosts")
    }

    fn image(&self) -> Image {
        with_early_pull(self.image_of("bookworm"), "app:early")
    }

    fn render(&self, more: &str, flags: &str) -> Run {
        std::fs::write(self.sandbox.path("node.toml"), SPEC).unwrap();
        std::fs::write(self.sandbox.path("more.toml"), more).unwrap();
        let run = self.sandbox.run(&format!("render node.toml --with more.toml --strict {flags}"));
        run.ok();
        run
    }

    /// The node has pulled `app:early` by itself.
    #[track_caller]
    fn assert_routes(&self, node: &Node) {
        let lookups = self.registries.lookups("early");
        assert_eq!(lookups, ["far.example/v2/library/app/manifests/early?ns=docker.io as node"]);
        node.pull("ghcr.io/team/app:near").unwrap();
        assert!(self.proxy.was_asked_for("far.example") && !self.proxy.was_asked_for("near.example"));
    }
}

#[test]
#[ignore = "needs a node and tinyproxy"]
fn pulls_packages_commands_and_the_kubelet_have_the_proxy_from_the_first_boot() {
    let network = Network::with_tinyproxy();
    let own = format!(
        "cloud-init = {{ package_update = true, apt.preserve_sources_list = true, runcmd = ['''{DOWNLOAD}'''] }}"
    );
    let image =
        network.image().write("/etc/apt/sources.list", "deb [trusted=yes] http://packages.example/ ./\n").service(
            "kubelet",
            "[Unit]\nBefore=cloud-final.service\n[Service]\nType=oneshot\n\
         ExecStart=curl --silent --cacert /etc/bootdata/trust.pem --output /run/kubelet https://files.example",
        );
    let mut node = image.boot(&network.render(&own, "--os cloud-init").bytes);
    network.assert_routes(&node);
    node.pull("plain.example/team/app:plain").unwrap();
    assert!(network.proxy.was_asked_for("packages.example"));
    assert_eq!([node.read("/run/downloads"), node.read("/run/kubelet")], ["fetched\n"; 2]);
    assert!(node.read("/var/log/cloud-init-output.log").contains("uses proxy http://***@proxy.example:3128"));
    node.assert_keeps_its_secrets();
    node.reboot();
    node.pull("app:rebooted").unwrap();
}

#[test]
#[ignore = "needs a node and mitmproxy"]
fn a_proxy_may_intercept_tls_and_have_any_password() {
    for prepare in [with_containerd_before_cloud_init, Image::with_containerd_2] {
        let network = Network::with_interception();
        let own = format!("proxy.ca = 'proxy.pem'\ncloud-init.runcmd = ['''{DOWNLOAD}''']");
        let node = prepare(network.image()).boot(&network.render(&own, "--os cloud-init").bytes);
        network.assert_routes(&node);
        assert_eq!(node.read("/run/downloads"), "fetched\n");
        node.assert_keeps_its_secrets();
    }
}

/// Debian 13's cloud-init runs all its stages in one process.
#[test]
#[ignore = "needs a node and tinyproxy"]
fn scripts_in_mime_parts_have_the_proxy_and_cannot_print_its_login() {
    for release in ["bookworm", "trixie"] {
        let mut network = Network::with_tinyproxy();
        network.sandbox = network
            .sandbox
            .file("a.sh", format!("#!/bin/bash -ex\n{DOWNLOAD}\nsleep 9999 &\n"))
            .file("b.py", "#!/usr/bin/python3\nimport os\nprint('python has', os.environ['https_proxy'])\n")
            .file("c.sh", format!("## template: jinja\n#!/bin/sh\n{DOWNLOAD}\n"))
            .file("d.sh", "#!/bin/bash\nset -euxv\n. /etc/bootdata/use-proxy.sh\n");
        let run = network.render("cloud-init.from = ['a.sh', 'b.py', 'c.sh', 'd.sh']", "--os cloud-init --as mime");
        let node = with_early_pull(network.image_of(release), "app:early").boot(&run.bytes);
        network.assert_routes(&node);
        assert_eq!(node.read("/run/downloads"), "fetched\nfetched\n");
        assert!(node.read("/var/log/cloud-init-output.log").contains("python has http://***@proxy.example:3128"));
        node.assert_keeps_its_secrets();
    }
}

#[test]
#[ignore = "needs a node and tinyproxy"]
fn a_tree_gives_a_running_containerd_the_proxy() {
    let network = Network::with_tinyproxy();
    let run = network.render("", "--os containerd --out-dir tree");
    let node = network.image_of("bookworm").boot_without_user_data();
    node.install(&network.sandbox.path("tree"), &run.stderr).pull("app:early").unwrap();
    network.assert_routes(&node);
}

#[test]
#[ignore = "needs a node and mitmproxy"]
fn al2023_keeps_the_login_from_nodeadm_if_that_can_do_without() {
    let network = Network::with_interception();
    let run = network.render("proxy = { ca = 'proxy.pem', no-proxy = 'ec2.eu-west-1.amazonaws.com' }", "--os al2023");
    let node = with_nodeadm(network.image(), &run.stdout()).boot(&run.bytes);
    network.assert_routes(&node);
    node.assert_keeps_its_secrets();
}

#[test]
#[ignore = "needs a node and mitmproxy"]
fn flatcar_gives_the_proxy_to_ignition_to_containerd_and_to_the_users_units() {
    let network = Network::with_interception();
    let own = "proxy.ca = 'proxy.pem'\n[flatcar]\n\
        storage.files = [{ path = '/etc/remote', contents.source = 'https://files.example/a' }]\n\
        systemd.units = [{ name = 'own.service', enabled = true, contents = '''[Unit]\nAfter=bootdata-trust.service\n\
        [Service]\nType=oneshot\nExecStart=curl --silent --output /run/downloads https://files.example\n\
        [Install]\nWantedBy=multi-user.target''' }]";
    let node = network.image().boot_with_ignition(&network.render(own, "--os flatcar").bytes);
    network.assert_routes(&node);
    assert_eq!([node.read("/etc/remote"), node.read("/run/downloads")], ["fetched\n"; 2]);
    node.assert_keeps_its_secrets();
}

/// A unit with their name stands in for each, and runs containerd as they do. It does not read `registries.yaml`.
#[test]
#[ignore = "needs a node and mitmproxy"]
fn the_services_of_k3s_and_rke2_have_the_proxy_and_its_ca_from_their_first_start() {
    for (os, service) in [("k3s", "k3s-agent"), ("rke2", "rke2-server")] {
        let network = Network::with_interception();
        let image = with_early_pull(network.image_of("bookworm"), "quay.io/team/app:early")
            .run(&format!(
                "systemctl disable containerd; sed -i s/containerd/{service}/ /etc/systemd/system/early.service"
            ))
            .service(service, "[Unit]\nAfter=network-online.target\n[Service]\nType=notify\nExecStart=containerd");
        let node =
            image.boot(&network.render("proxy.ca = 'proxy.pem'", &format!("--os {os} --allow readable-login")).bytes);
        assert_eq!(network.registries.lookups("early"), ["quay.io/v2/team/app/manifests/early"]);
        node.assert_keeps_its_secrets();
    }
}

#[test]
#[ignore = "needs a node and mitmproxy"]
fn bottlerockets_settings_take_containerd_through_it() {
    let network = Network::with_interception();
    let node = network.image_of("bookworm").boot_without_user_data();
    as_bottlerocket_does(&network.render("proxy.ca = 'proxy.pem'", "--variant vmware-k8s-1.33").settings(), &node);
    node.pull("app:early").unwrap();
    network.assert_routes(&node);
}

/// kubeadm's provider makes `write_files` of the fragment's files, and runs kubeadm after its commands.
#[test]
#[ignore = "needs a node and tinyproxy"]
fn the_fragment_for_cluster_api_gives_the_proxy_to_containerd_and_to_kubeadm() {
    let mut network = Network::with_tinyproxy();
    network.sandbox = network.sandbox.file("node.toml", SPEC);
    let capi = |flag: &str| {
        yaml(&network.sandbox.run(&format!("capi secret node.toml --os cloud-init --cluster a {flag}")).ok().stdout())
    };
    let (secret, fragment) = (capi("").remove(0), capi("--fragment").remove(0));
    let files = fragment["files"].as_array().unwrap().iter().map(|file| {
        let content = decoded(&secret["data"][file["contentFrom"]["secret"]["key"].as_str().unwrap()]);
        json!({ "path": file["path"], "permissions": file["permissions"], "encoding": file["encoding"], "content": content })
    });
    let commands = [fragment["preKubeadmCommands"].as_array().unwrap().clone(), vec![DOWNLOAD.into()]].concat();
    let config = json!({ "write_files": Vec::from_iter(files), "runcmd": commands });
    let node = network.image_of("bookworm").boot(format!("#cloud-config\n{config}").as_bytes());
    node.pull("app:early").unwrap();
    network.assert_routes(&node);
    assert_eq!(node.read("/run/downloads"), "fetched\n");
    node.assert_keeps_its_secrets();
}

#[test]
#[ignore = "needs a node and tinyproxy"]
fn packages_have_the_proxy_where_cloud_init_is_one_process() {
    let network = Network::with_tinyproxy();
    let own = "cloud-init = { package_update = true, apt.preserve_sources_list = true }";
    let image =
        network.image_of("trixie").write("/etc/apt/sources.list", "deb [trusted=yes] http://packages.example/ ./\n");
    let node = image.boot(&network.render(own, "--os cloud-init").bytes);
    assert!(network.proxy.was_asked_for("packages.example"));
    node.assert_keeps_its_secrets();
}
