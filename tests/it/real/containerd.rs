//! One spec's output for each OS that runs stock containerd, and for Bottlerocket, given to the real program.

use serde_json::Value;

use super::debian;
use super::image::Image;
use super::node::Node;
use super::registries::{Registries, Setup};
use crate::support::{Authority, CANARY, Sandbox, decoded, entries};

const SPEC: &str = r#"
[mirrors]
"docker.io" = ["second.example/hub", "first.example:5000", "second.example:443/hub"]
"*" = "second.example/all"

[registries."second.example:443"]
ca = "private.pem"
username = "node"
password = { from = "env://PASSWORD" }

[registries."first.example:5000"]
plain-http = true

[registries."docker.io"]
login = { value = "node:hub" }

[registries."own.example"]
ca = "private.pem"

[trust]
public = "public.pem"
"#;

fn password() -> String {
    format!("a\"b\\c'd $(e) #{CANARY}é")
}

fn fleet() -> (Registries, Sandbox) {
    let (mut registries, public) = (Registries::new(), Authority::new());
    registries.serve("second.example", Setup::login(&password()));
    registries.serve("first.example:5000", Setup { is_plain_http: true, ..Setup::default() });
    registries.serve("own.example", Setup::default()).hold("own.example", "team/app", "own");
    let hub = "registry-1.docker.io";
    registries.serve(hub, Setup { identity: Some(public.issue(hub)), ..Setup::login("hub") }).hold(
        hub,
        "library/busybox",
        "hub",
    );
    let sandbox = Sandbox::new().env("PASSWORD", &password()).file("node.toml", SPEC);
    let sandbox = sandbox.file("private.pem", &registries.authority.pem).file("public.pem", &public.pem);
    (registries, sandbox)
}

#[track_caller]
fn assert_routes(node: &Node, registries: &Registries) {
    node.pull("busybox:hub").unwrap();
    assert_eq!(
        registries.lookups("hub"),
        [
            "second.example/v2/hub/library/busybox/manifests/hub?ns=docker.io as node",
            "first.example:5000/v2/library/busybox/manifests/hub?ns=docker.io",
            "registry-1.docker.io/v2/library/busybox/manifests/hub as node",
        ]
    );
    node.pull("own.example/team/app:own").unwrap();
    assert_eq!(
        registries.lookups("own"),
        [
            "second.example/v2/all/team/app/manifests/own?ns=own.example as node",
            "own.example/v2/team/app/manifests/own"
        ]
    );
}

/// Boots on top of the node's own files, with each containerd, and passes the node and its settings to `check`.
fn boots_on(own_files: &[(&str, &str)], check: impl Fn(&Node, &str)) {
    for prepare in [std::convert::identity, Image::with_containerd_2] {
        let (registries, sandbox) = fleet();
        let mut image = prepare(Image::new(&registries)).run("rm /etc/containerd/config.toml");
        for (path, text) in own_files {
            image = image.write(&format!("/etc/containerd/{path}"), text);
        }
        let node = image.boot(&sandbox.run("render node.toml --os cloud-init --strict").ok().bytes);
        assert_routes(&node, &registries);
        for (path, text) in own_files {
            assert_eq!(node.read(&format!("/etc/containerd/{path}")), *text);
        }
        check(&node, &node.containerd_settings());
    }
}

#[test]
#[ignore = "needs a node"]
fn cloud_init_keeps_debians_configuration() {
    let stock = std::fs::read_to_string(debian("etc/containerd/config.toml")).unwrap();
    boots_on(&[("config.toml", &stock)], |node, settings| {
        assert!(settings.contains("\"/usr/lib/cni\"") && settings.contains("/var/lib/containerd/opt"), "{settings}");
        node.assert_keeps_its_secrets();
    });
}

#[test]
#[ignore = "needs a node"]
fn cloud_init_needs_no_configuration_and_survives_a_later_one() {
    boots_on(&[], |node, _| {
        node.run(
            "containerd config default | sed 's/SystemdCgroup = false/SystemdCgroup = true/; s/^oom_score = 0/oom_score = 7/' \
             > /etc/containerd/config.toml; systemctl restart containerd",
        );
        let settings = node.containerd_settings();
        assert!(settings.contains("oom_score = 7") && !settings.contains("SystemdCgroup = false"), "{settings}");
        assert!(
            settings.contains("config_path = \"/etc/containerd/certs.d\"") && settings.contains(CANARY),
            "{settings}"
        );
    });
}

#[test]
#[ignore = "needs a node"]
fn cloud_init_takes_an_empty_configuration() {
    boots_on(&[("config.toml", "")], |_, settings| assert!(settings.contains(CANARY), "{settings}"));
}

const CUSTOMISED: &str = r#"
version = 2
oom_score = 7
[plugins.'io.containerd.grpc.v1.cri']
containerd.runtimes.runc = { runtime_type = "io.containerd.runc.v2", options = { SystemdCgroup = true } }
  [plugins."io.containerd.grpc.v1.cri".registry.mirrors."docker.io"]
  endpoint = [
    "https://old.example",
  ]
  [plugins."io.containerd.grpc.v1.cri".registry.configs."old.example".tls]
  insecure_skip_verify = true
  [plugins."io.containerd.grpc.v1.cri".registry.configs."kept.example".auth]
  username = "kept-user"
  password = 'a"b\c'
  [plugins."io.containerd.grpc.v1.cri".registry.configs."second.example".auth]
  username = "stale-user"
  password = "stale"
"#;

#[test]
#[ignore = "needs a node"]
fn cloud_init_keeps_a_customised_configuration() {
    boots_on(&[("config.toml", CUSTOMISED)], |_, settings| {
        for kept in ["SystemdCgroup = true", "oom_score = 7", "kept-user"] {
            assert!(settings.contains(kept), "{kept}: {settings}");
        }
        assert!(!settings.contains("stale") && !settings.contains("https://old.example"), "{settings}");
    });
}

#[test]
#[ignore = "needs a node"]
fn cloud_init_keeps_imports_alive() {
    let main = "version = 2\nimports = [\n  \"conf.d/a.toml\",\n  \"/etc/containerd/conf.d/b*.toml\",\n]\n";
    boots_on(&[("config.toml", main), ("conf.d/a.toml", CUSTOMISED)], |node, settings| {
        assert!(settings.contains("SystemdCgroup = true"), "{settings}");
        node.write("/etc/containerd/conf.d/b.toml", "version = 2\noom_score = 9\n").run("systemctl restart containerd");
        let settings = node.containerd_settings();
        assert!(settings.contains("oom_score = 9") && settings.contains(CANARY), "{settings}");
    });
}

#[test]
#[ignore = "needs a node"]
fn cloud_init_turns_on_the_cri_that_dockers_package_turns_off() {
    boots_on(&[("config.toml", "disabled_plugins = [\"cri\"]\n")], |node, settings| {
        assert!(settings.contains("disabled_plugins = []"), "{settings}");
        assert!(node.journal("containerd").contains("bootdata: CRI turned on"));
    });
}

#[test]
#[ignore = "needs a node"]
fn containerd_stays_down_on_a_configuration_that_cannot_be_merged() {
    boots_on(&[], |node, _| {
        node.write("/etc/containerd/config.toml", "version = [\n");
        assert!(!node.attempt("systemctl restart containerd").status.success());
        assert!(node.journal("containerd").to_lowercase().contains("toml"));
        assert!(!node.path("/run/containerd/containerd.sock").exists());
    });
}

#[test]
#[ignore = "needs containerd"]
fn the_tree_routes_alike_and_takes_further_keys() {
    let (registries, sandbox) = fleet();
    let further = "[containerd]\noom_score = 5\n\
                   plugins.\"io.containerd.grpc.v1.cri\".containerd.discard_unpacked_layers = true\n\
                   plugins.\"io.containerd.grpc.v1.cri\".containerd.runtimes.added.runtime_type = \"a.b.v2\"\n\
                   plugins.\"io.containerd.grpc.v1.cri\".containerd.runtimes.runc.options.SystemdCgroup = true\n\
                   [registries.\"[fd00::5]:5000\"]\nlogin = { value = \"six:six\" }\n";
    let sandbox = sandbox.file("further.toml", further);
    let run = sandbox.run("render node.toml --with further.toml --os containerd --out-dir tree --strict");
    let node = Image::new(&registries).boot_without_user_data();
    assert_routes(node.install(&sandbox.path("tree"), &run.ok().stderr), &registries);
    let settings = node.containerd_settings();
    for set in ["SystemdCgroup = true", "oom_score = 5", "discard_unpacked_layers = true", "a.b.v2", "[fd00::5]:5000"] {
        assert!(settings.contains(set), "{set}: {settings}");
    }
}

#[test]
#[ignore = "needs containerd"]
fn mime_parts_add_up_with_ours_first() {
    let (registries, sandbox) = fleet();
    let theirs = "#cloud-config\nwrite_files: [{path: /etc/theirs, content: \"grüß\"}]\n\
                  runcmd: [ls /usr/local/share/ca-certificates > /run/seen]\n";
    let sandbox = sandbox
        .file("theirs.yaml", theirs)
        .file("script.sh", "#!/bin/sh\n# --==BOOTDATA==--\ncp /run/seen /run/script\n")
        .file("own.toml", "cloud-init.from = [\"theirs.yaml\", \"script.sh\"]");
    let run = sandbox.run("render node.toml --with own.toml --os cloud-init --as mime --encode gzip");
    let node = Image::new(&registries).boot(&run.ok().bytes);
    assert_routes(&node, &registries);
    assert_eq!(["/etc/theirs", "/run/script"].map(|path| node.read(path)), ["grüß", "bootdata-1.crt\n"]);
}

pub fn node_config(user_data: &str) -> Value {
    crate::render::systems::yaml(&super::validators::mime_parts(user_data)[0].1).remove(0)
}

/// nodeadm is not to be had. As it does, this prints the NodeConfig, saves it, writes containerd's configuration and
/// the default environment where all can read them, and restarts containerd once cloud-init is done.
pub fn with_nodeadm(image: Image, user_data: &str) -> Image {
    let config = node_config(user_data);
    let fragment = config["spec"]["containerd"]["config"].as_str().unwrap();
    let variables = config["spec"]["instance"]["environment"]["default"].as_object().into_iter().flatten();
    let environment: String = variables
        .map(|(name, value)| format!("DefaultEnvironment=\"{name}={}\"\n", value.as_str().unwrap().replace('%', "%%")))
        .collect();
    image
        .write("/etc/eks/config.json", &config.to_string())
        .write("/etc/containerd/config.toml", &format!("version = 2\n{fragment}"))
        .write("/etc/systemd/system.conf.d/environment.conf", &format!("[Manager]\n{environment}"))
        .write(
            "/etc/systemd/system/nodeadm-run.service",
            "[Unit]\nAfter=cloud-final.service\n[Service]\nType=oneshot\nExecStart=cat /etc/eks/config.json\n\
             ExecStart=systemctl restart containerd\n[Install]\nWantedBy=cloud-init.target\n",
        )
        .run("systemctl enable nodeadm-run")
}

#[test]
#[ignore = "needs a node"]
fn al2023_routes_alike_with_no_login_in_the_node_config() {
    for prepare in [std::convert::identity, Image::with_containerd_2] {
        let (registries, sandbox) = fleet();
        let run = sandbox.run("render node.toml --os al2023 --allow ecr-token-to-mirror --strict");
        let node = with_nodeadm(prepare(Image::new(&registries)), &run.ok().stdout()).boot(&run.bytes);
        assert_routes(&node, &registries);
        assert!(node.run("journalctl").contains("NodeConfig"));
        node.assert_keeps_its_secrets();
    }
}

/// With a name of version 3 in the fragment, nodeadm starts from its template of that version.
#[test]
#[ignore = "needs a node"]
fn al2023_routes_alike_with_a_configuration_of_version_3() {
    let (registries, sandbox) = fleet();
    let own = "al2023.containerd.config.plugins.'io.containerd.cri.v1.runtime'.cni.bin_dir = '/opt/own'";
    let run =
        sandbox.file("own.toml", own).run("render node.toml --with own.toml --os al2023 --allow ecr-token-to-mirror");
    let image = with_nodeadm(Image::new(&registries).with_containerd_2(), &run.ok().stdout());
    let node = image.run("sed -i 's/^version = 2/version = 3/' /etc/containerd/config.toml").boot(&run.bytes);
    assert_routes(&node, &registries);
    assert!(node.containerd_settings().contains("/opt/own"));
}

#[test]
#[ignore = "needs a node"]
fn flatcar_routes_alike() {
    let (registries, sandbox) = fleet();
    let run = sandbox.run("render node.toml --os flatcar --strict");
    let node = Image::new(&registries).boot_with_ignition(&run.ok().bytes);
    assert_routes(&node, &registries);
    assert_eq!(node.run("systemctl is-active bootdata-trust"), "active\n");
    let settings = node.containerd_settings();
    assert!(settings.contains("SystemdCgroup = true") && settings.contains("enable_selinux = true"), "{settings}");
    node.assert_keeps_its_secrets();
}

/// The OS pastes each value between quotes, unescaped, and puts all CAs into the one trust store.
pub fn as_bottlerocket_does(settings: &Value, node: &Node) {
    const REGISTRY: &str = r#"plugins."io.containerd.grpc.v1.cri".registry"#;
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut config = "version = 2\n".to_owned();
    for mirror in entries(settings, "mirrors") {
        let endpoints: Vec<String> = mirror["endpoint"].as_array().unwrap().iter().map(text).collect();
        config += &format!(
            "[{REGISTRY}.mirrors.\"{}\"]\nendpoint = [\"{}\"]\n",
            text(&mirror["registry"]),
            endpoints.join("\", \"")
        );
    }
    for login in entries(settings, "credentials") {
        let host = text(&login["registry"]);
        config += &format!(
            "[{REGISTRY}.configs.\"{}\".auth]\n",
            if host == "docker.io" { "registry-1.docker.io" } else { &host }
        );
        for (key, value) in login.as_object().unwrap().iter().filter(|(key, _)| *key != "registry") {
            config += &format!("{key} = \"{}\"\n", text(value));
        }
    }
    let cas: String = settings["pki"].as_object().into_iter().flatten().map(|(_, it)| decoded(&it["data"])).collect();
    node.write("/etc/ssl/certs/ca-certificates.crt", &cas).write("/etc/containerd/config.toml", &config);
    apply_network(&settings["network"], node);
    node.run("systemctl daemon-reload; systemctl reset-failed containerd; systemctl restart containerd");
}

/// The rig's own hosts file stands for DNS, so a name in `hosts` takes the place of its line there.
fn apply_network(network: &Value, node: &Node) {
    let texts =
        |list: &Value| Vec::from_iter(list.as_array().into_iter().flatten().map(|it| it.as_str().unwrap().to_owned()));
    for entry in network["hosts"].as_array().into_iter().flatten() {
        let (address, names, file) = (entry[0].as_str().unwrap(), texts(&entry[1]), node.read("/etc/hosts"));
        let kept = file.lines().filter(|line| !names.iter().any(|name| line.ends_with(&format!(" {name}"))));
        node.write("/etc/hosts", &format!("{}\n{address} {}\n", Vec::from_iter(kept).join("\n"), names.join(" ")));
    }
    if let Some(proxy) = network["https-proxy"].as_str() {
        let excluded = [texts(&network["no-proxy"]), vec!["localhost,127.0.0.1".to_owned()]].concat().join(",");
        node.write("/etc/network/proxy.env", &format!("HTTPS_PROXY={proxy}\nNO_PROXY={excluded}\n"));
        let drop_in = "[Service]\nEnvironmentFile=/etc/network/proxy.env\n";
        node.write("/etc/systemd/system/containerd.service.d/proxy.conf", drop_in);
    }
}

#[test]
#[ignore = "needs containerd"]
fn bottlerocket_routes_alike_with_a_quote_and_a_backslash_in_the_password() {
    let (registries, sandbox) = fleet();
    let node = Image::new(&registries).boot_without_user_data();
    as_bottlerocket_does(
        &sandbox.run("render node.toml --variant aws-k8s-1.31 --allow ecr-token-to-mirror").settings(),
        &node,
    );
    assert_routes(&node, &registries);
}

#[test]
#[ignore = "needs containerd"]
fn a_client_certificate_reaches_its_mirror_and_a_barred_upstream_stays_unasked() {
    let mut registries = Registries::new();
    registries.serve("empty.example", Setup::default()).serve("quay.io", Setup::default());
    registries.serve("strict.example", Setup { wants_client_certificate: true, ..Setup::default() });
    registries.hold("strict.example", "team/app", "1").hold("quay.io", "team/app", "2");
    let client = registries.authority.issue("node");
    let spec = r#"
        mirrors."quay.io" = { endpoints = ["empty.example", "strict.example"], fallback = false }
        registries."empty.example".skip-verify = true
        registries."strict.example" = { ca = "ca.pem", client-cert = "client.pem", client-key = "client.key" }"#;
    let sandbox = Sandbox::new().file("node.toml", spec).file("ca.pem", &registries.authority.pem);
    let sandbox = sandbox.file("client.pem", client.pem).file("client.key", client.key_pem);
    let node = Image::new(&registries).boot(&sandbox.run("render node.toml --os cloud-init --strict").ok().bytes);

    node.pull("quay.io/team/app:1").unwrap();
    node.pull("quay.io/team/app:2").unwrap_err();
    let asked = ["empty.example", "strict.example"].map(|host| format!("{host}/v2/team/app/manifests/2?ns=quay.io"));
    assert_eq!(registries.lookups("2"), asked);
    assert!(!registries.was_contacted("quay.io"));
    assert_eq!(node.mode("/etc/containerd/pki/strict.example/client.key"), 0o600);
}

/// Karpenter reads the parts, and writes each with no header but `Content-Type` and with no carriage return.
fn as_karpenter_passes_it(message: &str) -> String {
    let part = |part: &str| {
        let (headers, body) = part.split_once("\n\n").unwrap();
        let content_type = headers.lines().find(|line| line.starts_with("Content-Type:")).unwrap();
        format!("--//\n{content_type}\n\n{}\n", body.replace('\r', ""))
    };
    let parts = message.split("\n--==BOOTDATA==").skip(1).filter(|part| !part.starts_with("--")).map(part);
    format!(
        "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n{}--//--\n",
        parts.collect::<String>()
    )
}

#[test]
#[ignore = "needs cloud-init"]
fn through_karpenter_scripts_keep_their_text_and_run_after_the_cas_are_installed() {
    let registries = Registries::new();
    let line_of_ca = registries.authority.pem.lines().nth(4).unwrap();
    let script = |word: &str| {
        format!(
            "#!/bin/sh\necho \"{word} $(grep -cF '{line_of_ca}' /etc/ssl/certs/ca-certificates.crt)\" >> /etc/seen\n"
        )
    };
    let sandbox = Sandbox::new()
        .file("ca.pem", &registries.authority.pem)
        .file("a.sh", script("first"))
        .file("b.sh", script("grüß"))
        .file("c.sh", script("last"))
        .file("d.yaml", "#cloud-config\nwrite_files: [{path: /etc/d, content: ü}]\n");
    let spec = "target = { os = 'al2023', via = 'karpenter' }\ntrust.a = 'ca.pem'\n\
                al2023.cloud-init.from = ['a.sh', 'b.sh', 'c.sh', 'd.yaml']";
    let node = Image::new(&registries).boot(as_karpenter_passes_it(&sandbox.render(spec).ok().stdout()).as_bytes());
    assert_eq!([node.read("/etc/seen"), node.read("/etc/d")], ["first 1\ngrüß 1\nlast 1\n", "ü"]);
}
