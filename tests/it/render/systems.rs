//! The output for OSes other than Bottlerocket, and what each of them refuses.

use serde_json::{Value, json};

use crate::support::{Authority, CANARY, Run, Sandbox, decoded, encoded};

const EVERYTHING: &str = r#"
allow = ["ignored-table"]
target.pause-image = "registry.k8s.io/pause:3.10"

[mirrors]
"*" = { endpoints = ["proxy.example.com/all"], fallback = false }
"docker.io" = ["cache.example.com:5000", "proxy.example.com/hub"]
"quay.io" = { endpoints = ["strict.example.com"], fallback = false }
"own.example.com" = { fallback = true }

[registries]
"proxy.example.com" = { ca = "ca.pem", username = "node", password = { from = "env://PASSWORD" } }
"cache.example.com:5000".plain-http = true
"strict.example.com" = { client-cert = "client.pem", client-key = "client.key", skip-verify = true }
"docker.io".identity-token = { from = "env://PASSWORD" }
"own.example.com".ca = "ca.pem"

[trust]
corp = "ca.pem"

[cloud-init]
packages = ["jq"]

[al2023]
kubelet.config.maxPods = 58

[k3s]
token = { from = "env://PASSWORD" }

[flatcar]
storage.files = [{ path = "/etc/motd", contents.inline = "hello\n" }]
systemd.units = [{ name = "containerd.service", enabled = true }]

[talos]
machine.nodeLabels.team = "payments"
documents = [{ apiVersion = "v1alpha1", kind = "KmsgLogConfig", name = "log", url = "tcp://log.example.com:514" }]
"#;

/// A spec that uses every key, for every OS.
pub fn everything() -> Sandbox {
    with_certificates(EVERYTHING)
}

fn with_certificates(spec: &str) -> Sandbox {
    let authority = Authority::new();
    let client = authority.issue("node");
    let sandbox = Sandbox::new().env("PASSWORD", CANARY).file("node.toml", spec).file("ca.pem", &authority.pem);
    sandbox.file("client.pem", client.pem).file("client.key", client.key_pem)
}

fn render(flags: &str, spec: &str) -> Run {
    with_certificates(spec).run(&format!("render node.toml --os {flags}"))
}

pub fn yaml(text: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(text).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn written_file(run: &Run, path_end: &str) -> String {
    let files = yaml(&run.ok().stdout()).remove(0)["write_files"].as_array().unwrap().clone();
    let file = files.iter().find(|file| file["path"].as_str().unwrap().ends_with(path_end));
    file.unwrap_or_else(|| panic!("no {path_end}"))["content"].as_str().unwrap().to_owned()
}

#[track_caller]
fn k3s(flags: &str, spec: &str) -> Value {
    yaml(&written_file(&render(&format!("k3s {flags}"), spec), "registries.yaml")).remove(0)
}

/// Changed bytes replace users' nodes. The certificates are new on each run, so they are left out.
#[test]
fn each_os_has_its_pinned_bytes_and_redacts_every_secret() {
    let sandbox = everything();
    for (name, flags) in
        [("al2023", "al2023"), ("k3s", "k3s"), ("talos", "talos"), ("talos-1.11", "talos --os-version 1.11")]
    {
        let text =
            sandbox.run(&format!("render node.toml --redact --allow ecr-token-to-mirror --os {flags}")).ok().stdout();
        let mut is_inside = false;
        let kept = text.lines().filter(|line| {
            let was_inside = is_inside;
            is_inside = line.contains("-----BEGIN") || (was_inside && !line.contains("-----END"));
            let is_base64_of_pem = line.contains("LS0tLS1CRUdJTi");
            !(is_base64_of_pem || was_inside && is_inside)
        });
        insta::assert_snapshot!(name, kept.collect::<Vec<_>>().join("\n"));
    }
}

#[test]
fn the_order_of_lines_and_a_second_run_change_nothing() {
    let lines = [
        "mirrors.\"a.example\" = \"m.example\"",
        "registries.\"m.example\".ca = \"ca.pem\"",
        "mirrors.\"*\" = \"n.example\"",
        "registries.\"b.example\".skip-verify = true",
    ];
    let sandbox =
        with_certificates(&lines.join("\n")).file("other.toml", [lines[3], lines[2], lines[1], lines[0]].join("\n"));
    for os in ["cloud-init", "al2023", "k3s", "rke2", "flatcar", "talos"] {
        assert_eq!(
            sandbox.run(&format!("render node.toml --os {os}")).ok().bytes,
            sandbox.run(&format!("render other.toml --os {os}")).bytes
        );
    }
}

#[test]
fn a_table_for_another_os_is_a_warning_and_its_sources_are_not_read() {
    let spec = "mirrors.\"docker.io\" = \"m.example\"\nsettings.motd = { from = \"absent\" }\ntalos.machine.token = { from = \"env://ABSENT\" }";
    render("k3s", spec)
        .ok()
        .finds(&["warning[ignored-table]"; 2])
        .says("`talos` is for `talos`, so it is left out for `k3s`");
    let by_hand =
        "[[settings.container-registry.mirrors]]\nregistry = \"docker.io\"\nendpoint = [\"https://m.example\"]";
    render("talos", by_hand).says("its mirrors, logins and CAs are lost too");
}

#[test]
fn a_variant_and_a_version_go_with_their_os() {
    let base =
        "target = { variant = \"aws-k8s-1.33\", version = \"1.3.0\" }\nmirrors.\"docker.io\" = \"m.example/hub\"";
    render("talos", base).ok().finds(&[]).says("RegistryMirrorConfig");
    let sandbox = with_certificates(base).file("talos.toml", "extends = [\"node.toml\"]\ntarget.os = \"talos\"");
    sandbox.run("render talos.toml").ok().finds(&[]).says("RegistryMirrorConfig");
    render("talos", "target.version = \"1.11\"\nmirrors.\"docker.io\" = \"m.example\"").ok().says("machine:");
    render("talos --variant aws-k8s-1.33", base).finds(&["warning[unused-option]"]);
}

#[test]
fn what_a_target_cannot_do_is_an_error() {
    let barred = "mirrors.\"quay.io\" = { endpoints = [\"m.example\"], fallback = false }";
    let also = |line: &str| format!("{barred}\n{line}");
    for (flags, spec, code, says) in [
        ("k3s --os-version v1.28.5+k3s1", barred.to_owned(), "inexpressible", "only from 1.28.6"),
        ("rke2 --os-version 1.29.2", "mirrors.\"*\" = \"m.example\"".to_owned(), "inexpressible", "only from 1.29.3"),
        ("k3s", also("mirrors.\"*\" = \"m.example\""), "inexpressible", "one switch"),
        (
            "k3s",
            also("mirrors.\"a.example\" = \"quay.io/a\"\nregistries.\"quay.io\".skip-verify = true"),
            "inexpressible",
            "always falls back",
        ),
        ("k3s", "mirrors.\"a.example\".api-root = \"m.example\"".to_owned(), "inexpressible", "adds `/v2`"),
        ("k3s --as registries-yaml", barred.to_owned(), "fallback-left-out", "cannot turn fallback off"),
        ("flatcar", also("flatcar.containerd.imports = [\"a.toml\"]"), "routes-replaced", "whole CRI table"),
        ("k3s", also("k3s.private-registry = \"/a.yaml\""), "routes-replaced", "this flag"),
        ("k3s", "k3s.disable-default-registry-endpoint = true".to_owned(), "routes-replaced", "this flag"),
        ("talos --os-version 1.8.4", barred.to_owned(), "inexpressible", "only from 1.9.0"),
        ("talos --os-version 1.7.0", "trust.corp = \"ca.pem\"".to_owned(), "inexpressible", "only from 1.8.0"),
        (
            "talos --os-version 1.3.0",
            "mirrors.\"a.example\" = \"m.example/a\"".to_owned(),
            "inexpressible",
            "only from 1.4.0",
        ),
        ("cloud-init", "mirrors.\"a.example\" = \"[fd00::5]:5000\"".to_owned(), "discarded-file", "IPv6"),
        (
            "cloud-init",
            also("target.via = \"vmware\"\nsecrets = { deliver = \"boot\", store = \"ssm://a\" }"),
            "boot-delivery",
            "leads off AWS",
        ),
        ("cloud-init --via karpenter", barred.to_owned(), "invalid-spec", "`--via karpenter` does not support"),
        ("talos --as mime", barred.to_owned(), "invalid-spec", "has no form `mime`"),
        ("flatcar --encode gzip", barred.to_owned(), "encoding", "Ignition"),
        ("flatcar", also("flatcar.ignition.version = \"2.2.0\""), "invalid-spec", "version 3"),
        (
            "flatcar",
            also("flatcar.containerd.plugins.\"io.containerd.cri.v1.images\".a = 1"),
            "invalid-spec",
            "version 2",
        ),
        ("al2023", also("al2023.kublet.flags = []"), "unknown-setting", "did you mean `kubelet`?"),
        (
            "al2023",
            also("al2023.containerd.config = '[plugins.\"io.containerd.grpc.v1.cri\".registry.mirrors.a]'"),
            "invalid-spec",
            "CRI service",
        ),
        ("k3s", also("k3s.disable-default-registry-endpoint = false"), "invalid-spec", "another value"),
        (
            "talos",
            "registries = { \"a.example\".skip-verify = true, \"a.example:443\".ca = \"ca.pem\" }".to_owned(),
            "duplicate-registry",
            "one host",
        ),
        ("talos", "registries.\"a.example\".client-cert = \"client.pem\"".to_owned(), "invalid-spec", "go together"),
        (
            "talos",
            "registries.\"a.example\" = { client-cert = \"ca.pem\", client-key = \"client.key\" }".to_owned(),
            "invalid-certificate",
            "does not belong",
        ),
        (
            "talos",
            "registries.\"a.example\" = { client-cert = \"client.pem\", client-key = \"ca.pem\" }".to_owned(),
            "invalid-certificate",
            "not a private key",
        ),
        ("cloud-init", "target.pause-image = \"Pause; reboot\"".to_owned(), "invalid-spec", "image name"),
    ] {
        render(flags, &spec).fails(1).finds(&[&format!("error[{code}]")]).says(says);
    }
    render("cloud-init --os-version 2.1", "mirrors.\"a.example\" = \"[fd00::5]:5000\"").ok().finds(&[]);
    render("cloud-init", "mirrors.\"a.example\" = { endpoints = [\"[fd00::5]:5000\"], fallback = false }")
        .ok()
        .finds(&[]);
}

#[test]
fn slips_that_end_at_the_upstream_are_reported() {
    let mirror = "mirrors.\"docker.io\" = \"harbor.example.com:8443\"\n";
    for (spec, finding) in [
        (format!("{mirror}registries.\"harbor.example.com\".ca = \"ca.pem\""), "warning[unmatched-login]"),
        (format!("{mirror}registries.\"harbr.example.com:8443\".ca = \"ca.pem\""), "warning[unmatched-login]"),
        (format!("{mirror}target.fallback = false"), "note[fallback-kept]"),
        (
            "registries.\"a.example\" = { plain-http = true, login = { value = \"a:b\" } }".to_owned(),
            "warning[plain-http-login]",
        ),
        ("registries.\"a.example\" = { plain-http = true, skip-verify = true }".to_owned(), "warning[unused-option]"),
        ("mirrors.\"Docker.io\" = \"m.example\"".to_owned(), "warning[unused-mirror]"),
        (
            "cloud-init.write_files = [{ path = \"/etc/containerd/certs.d/a/ca.crt\" }]".to_owned(),
            "warning[own-routes]",
        ),
    ] {
        render("cloud-init", &spec).ok().finds(&[finding]);
    }
    render("talos", "talos.machine.registries.mirrors.a.endpoints = []").ok().finds(&["warning[own-routes]"]);
    render("flatcar", "flatcar.passwd.users = [{ name = \"core\", ssh_authorized_keys = [] }]")
        .finds(&["error[ignored-key]"]);
    render("cloud-init", "cloud-init.from = { value = 'runcmds: []' }").fails(1).finds(&["error[ignored-key]"]);
    render("cloud-init", "mirrors.'index.docker.io' = 'm.example'").fails(1).finds(&["error[unused-mirror]"]);
}

#[test]
fn k3s_keeps_the_wildcard_for_a_host_with_settings() {
    let spec = "mirrors.\"*\" = \"m.example/all\"\nregistries.\"ghcr.io\".login = { value = \"a:b\" }";
    let expected = json!({
        "*": { "endpoint": ["https://m.example/v2/all"] },
        "ghcr.io": { "endpoint": ["https://m.example/v2/all"] },
        "m.example": { "endpoint": ["https://m.example/v2/"] },
    });
    assert_eq!(k3s("", spec)["mirrors"], expected);
    // With no fallback the login would reopen the way to the upstream.
    assert_eq!(k3s("", &format!("target.fallback = false\n{spec}")).get("configs"), None);
}

#[test]
fn k3s_lists_the_upstreams_that_the_switch_must_spare() {
    let spec =
        "[mirrors]\n\"docker.io\" = \"m.example\"\n\"quay.io\" = { endpoints = [\"m.example\"], fallback = false }";
    let mirrors = &k3s("", spec)["mirrors"];
    assert_eq!(mirrors["docker.io"]["endpoint"], json!(["https://m.example", "https://registry-1.docker.io"]));
    assert_eq!(mirrors["quay.io"]["endpoint"], json!(["https://m.example"]));
    assert_eq!(
        written_file(&render("rke2", spec), "rke2/config.yaml.d/50-bootdata.yaml"),
        "disable-default-registry-endpoint: true\n"
    );
}

#[test]
fn old_rke2_gets_a_host_table_for_a_registry_without_a_mirror() {
    let spec = "registries.\"192.168.2.74:31443\".skip-verify = true";
    let configs = json!({ "192.168.2.74:31443": { "tls": { "insecure_skip_verify": true } } });
    assert_eq!(k3s("", spec), json!({ "configs": configs }));
    let mirrors = json!({ "192.168.2.74:31443": { "endpoint": ["https://192.168.2.74:31443/v2/"] } });
    assert_eq!(k3s("--os-version 1.27.12", spec), json!({ "mirrors": mirrors, "configs": configs }));
}

#[test]
fn k3s_gets_a_password_with_a_control_character_as_auth() {
    let registries = k3s("", "registries.\"a.example\" = { username = \"u\", password = \"a\\u0007b\" }");
    assert_eq!(decoded(&registries["configs"]["a.example"]["auth"]["auth"]), "u:a\u{7}b");
}

#[test]
fn registries_yaml_alone_names_what_it_lacks() {
    let run = render("rke2 --as registries-yaml", "registries.\"a.example\".ca = \"ca.pem\"");
    run.fails(1).finds(&["error[left-out]"]).says("/etc/rancher/rke2/pki/a.example/ca.crt");
    let run = render("rke2 --as registries-yaml --allow left-out", "registries.\"a.example\".ca = \"ca.pem\"");
    assert!(run.ok().stdout().starts_with("configs:\n"));
}

#[test]
fn a_users_cloud_config_is_joined_as_data() {
    let theirs = format!(
        "#cloud-config\r\nssh_pwauth: no\r\ngrowpart: null\r\nruncmd:\r\n- [join, y]\r\nchpasswd: {{password: {CANARY}}}\r\n"
    );
    let spec = "[cloud-init]\nfrom = \"theirs.yaml\"\nruncmd = [\"last\"]";
    let sandbox = with_certificates(spec).file("theirs.yaml", theirs);
    let config = yaml(&sandbox.run("render node.toml --os cloud-init").ok().stdout()).remove(0);
    assert_eq!(config["runcmd"].as_array().unwrap()[2..], [json!(["join", "y"]), json!("last")]);
    assert_eq!((&config["ssh_pwauth"], config.get("growpart")), (&json!(false), Some(&Value::Null)));
    for form in ["user-data", "mime"] {
        sandbox.run(&format!("render node.toml --os cloud-init --redact --as {form}")).ok().says("<redacted>");
    }

    let sandbox = sandbox.file("more.toml", "cloud-init.ssh_pwauth = true\ncloud-init.chpasswd.password = \"other\"");
    for form in ["user-data", "mime"] {
        let run = sandbox.run(&format!("render node.toml --os cloud-init --with more.toml --as {form}"));
        run.fails(1).finds(&["error[invalid-spec]"; 2]).says("theirs.yaml:2");
    }
    let sandbox = sandbox.file("theirs.yaml", "#!/bin/sh\n");
    sandbox.run("render node.toml --os cloud-init").fails(1).says("--as mime");
    let clash = "cloud-init.write_files = [{ path = \"/etc/bootdata/containerd.toml\", content = \"\" }]";
    render("cloud-init", clash).fails(1).says("another value");
}

#[test]
fn al2023_follows_the_plugin_names_of_the_users_fragment() {
    let spec =
        "al2023.containerd.config = \"[plugins.'io.containerd.cri.v1.images']\\ndiscard_unpacked_layers = false\"";
    let text = render("al2023", spec).ok().stdout();
    assert!(
        text.contains("[plugins.\"io.containerd.cri.v1.images\".registry]") && !text.contains("grpc.v1.cri"),
        "{text}"
    );
    let patch = yaml(&render("al2023 --as ec2nodeclass", spec).ok().stdout()).remove(0);
    assert_eq!(patch["spec"]["userData"], text);
}

#[test]
fn a_tree_loses_its_stale_files_and_keeps_all_others() {
    let sandbox = with_certificates(
        "target.os = \"containerd\"\nmirrors = { \"a.example\" = \"m.example\", \"b.example:5000\" = \"m.example\" }",
    );
    sandbox.run("render node.toml").fails(2).says("--out-dir");
    sandbox.run("render node.toml --out-dir out").ok().finds(&["note[run-on-node]"]);
    assert!(sandbox.path("out/etc/containerd/certs.d/b.example_5000_/hosts.toml").exists());

    let list = sandbox.read("out/etc/bootdata/files") + "../victim\netc/../../victim\n";
    let sandbox = sandbox.file("victim", "").file("out/etc/bootdata/files", list).file("out/etc/mine", "");
    let sandbox = sandbox.file("node.toml", "target.os = \"containerd\"\nmirrors.\"a.example\" = \"m.example\"");
    sandbox.run("render node.toml --out-dir out").ok();
    let exists = [
        "victim",
        "out/etc/mine",
        "out/etc/containerd/certs.d/a.example",
        "out/etc/containerd/certs.d/b.example_5000_",
    ];
    assert_eq!(exists.map(|path| sandbox.path(path).exists()), [true, true, true, false]);
}

#[test]
fn a_mixed_fleet_goes_into_one_folder() {
    let mut sandbox = with_certificates("mirrors.\"docker.io\" = \"m.example\"");
    let systems = ["bottlerocket", "containerd", "al2023", "flatcar", "k3s"];
    for os in systems {
        sandbox = sandbox.file(&format!("{os}.toml"), format!("extends = [\"node.toml\"]\ntarget.os = \"{os}\""));
    }
    sandbox.run(&format!("render --out-dir out {}.toml", systems.join(".toml "))).ok();
    for name in
        ["bottlerocket.toml", "containerd/etc/bootdata/containerd.toml", "al2023.mime", "flatcar.ign", "k3s.yaml"]
    {
        assert!(sandbox.path("out").join(name).is_file(), "{name}");
    }
}

#[test]
fn the_size_limit_names_the_largest_files() {
    let spec = format!("cloud-init.final_message = \"{}\"", "a".repeat(17_000));
    render("cloud-init", &spec).fails(1).finds(&["error[too-large]"]).says("it would fit with gzip");
    render("cloud-init --encode gzip", &spec).ok();
}

#[test]
fn terraform_keeps_the_secrets_of_every_os_out_of_its_state() {
    let ask = |layer: Value, os: &str| {
        let query = json!({ "layer": layer.to_string(), "os": os });
        Sandbox::new().env("PASSWORD", CANARY).run_with(&["terraform"], query.to_string().as_bytes())
    };
    let from = json!({ "from": "env://PASSWORD" });
    for (os, layer) in [
        ("talos", json!({ "registries": { "a.example": { "login": from } } })),
        ("flatcar", json!({ "mirrors": { "a.example": from } })),
        ("k3s", json!({ "k3s": { "token": CANARY } })),
        ("rke2", json!({ "rke2": { "cloud-init": { "runcmd": [format!("join --token {CANARY}")] } } })),
    ] {
        ask(layer, os).fails(1).says("secret-in-state");
    }
    ask(json!({ "mirrors": { "a.example": "m.example" } }), "k3s").ok().says("#cloud-config");
    ask(json!({ "mirrors": { "a.example": "m.example" } }), "containerd").fails(1).says("a tree of files");
}

#[test]
fn secrets_in_a_users_own_content_are_redacted() {
    let key = encoded(Authority::new().issue("a").key_pem);
    for (content, secret) in [
        (format!("write_files: [{{path: /k, encoding: b64, content: {key}}}]"), &key[100..140]),
        (format!("a: {{source: 'data:;base64,{key}'}}"), &key[100..140]),
        ("password: 12345678".to_owned(), "12345678"),
        (format!("chpasswd: {{list: 'root:{CANARY}'}}"), CANARY),
        (format!("runcmd: [[kubeadm, join, --token, {CANARY}]]"), CANARY),
        (format!("runcmd: [[ctr, pull, --user, 'bob:{CANARY}']]"), CANARY),
        (format!("runcmd: [docker login -u bob -p {CANARY}]"), CANARY),
        (format!("write_files: [{{path: /n, content: machine a login bob password {CANARY}}}]"), CANARY),
    ] {
        let sandbox = Sandbox::new().file("node.toml", "cloud-init.from = \"own.yaml\"");
        let sandbox = sandbox.file("own.yaml", format!("#cloud-config\n{content}\n"));
        for form in ["user-data", "mime"] {
            let flags = format!("render node.toml --os cloud-init --as {form}");
            assert!(sandbox.run(&flags).ok().stdout().contains(secret));
            assert!(!sandbox.run(&format!("{flags} --redact")).ok().stdout().contains(secret), "{content}");
        }
    }
    render("k3s --redact", "k3s.token = { value = \"open\", secret = false }").ok().says("token: open");
}

#[test]
fn a_client_certificate_and_its_key_may_be_one_file() {
    let client = Authority::new().issue("node");
    let spec = "registries.\"a.example\" = { client-cert = \"both.pem\", client-key = \"both.pem\" }";
    let sandbox = Sandbox::new().file("node.toml", spec).file("both.pem", client.key_pem.clone() + &client.pem);
    let run = sandbox.run("render node.toml --os k3s");
    assert_eq!((written_file(&run, "client.crt"), written_file(&run, "client.key")), (client.pem, client.key_pem));
}

#[test]
fn an_alias_has_the_value_of_its_anchor() {
    let own = "a: &x no\nb: *x\nc: &y {d: on, e: 0644, f: 'no'}\ng: *y\nh: {<<: *y}\ni: !!str no\n";
    let run = Sandbox::new().file("own.yaml", own).render("target.os = 'cloud-init'\ncloud-init.from = 'own.yaml'");
    let config = yaml(&run.ok().stdout()).remove(0);
    assert_eq!([&config["a"], &config["b"], &config["i"]], [&json!(false), &json!(false), &json!("no")]);
    assert_eq!((&config["c"]["d"], &config["c"]["f"]), (&json!(true), &json!("no")));
    assert_eq!([&config["g"], &config["h"]], [&config["c"]; 2]);
}

#[test]
fn al2023_files_its_keys_under_the_plugin_that_the_stated_version_reads() {
    let run = |config: &str| {
        let spec =
            format!("target.os = 'al2023'\nmirrors.'a.io' = 'm.example'\nal2023.containerd.config = \"{config}\"");
        Sandbox::new().render(&spec)
    };
    for (config, plugin) in [
        ("version = 3\\n[debug]\\nlevel = 'info'", "io.containerd.cri.v1.images"),
        ("version = 2", "io.containerd.grpc.v1.cri"),
    ] {
        run(config).ok().finds(&[]).says(&format!("{plugin}\".registry]"));
    }
    run("version = 1").fails(1).finds(&["error[invalid-spec]"]);
}

#[test]
fn no_secret_stands_in_a_node_config() {
    let spec = format!(
        "registries.'a.example' = {{ username = 'node', password = '{CANARY}' }}\n\
         al2023.containerd.config.plugins.'io.containerd.cri.v1.images'.registry.configs.'b.example'.auth = \
         {{ username = 'other', password = '{CANARY}' }}"
    );
    let output = render("al2023", &spec).ok().finds(&[]).stdout();
    let (node_config, cloud_config) = output.split_once("#cloud-config").unwrap();
    assert!(node_config.contains("cri.v1.images\".registry]") && !node_config.contains("auth"), "{node_config}");
    assert_eq!([CANARY, "username"].map(|text| cloud_config.matches(text).count()), [2, 2]);

    let flag = |options: &str| render("al2023", &format!("al2023.kubelet.flags = [{{ value = '--a=b', {options} }}]"));
    flag("secret = true").fails(1).finds(&["error[readable-login]"]);
    flag("secret = false").ok().finds(&[]);
}

#[test]
fn a_certificate_that_several_hosts_share_is_written_once() {
    let (shared, other) = (crate::support::ca().pem, crate::support::ca().pem);
    let hosts: String =
        ["a", "b", "c", "d"].map(|name| format!("registries.'{name}.example'.ca = 'shared.pem'\n")).concat();
    let sandbox = Sandbox::new().file("shared.pem", &shared).file("other.pem", &other);
    let sandbox = sandbox.file("node.toml", hosts + "registries.'e.example'.ca = 'other.pem'");
    for os in ["cloud-init", "al2023", "k3s"] {
        let output = sandbox.run(&format!("render node.toml --os {os}")).ok().stdout();
        assert_eq!([&shared, &other].map(|pem| output.matches(pem.lines().nth(5).unwrap()).count()), [1, 1], "{os}");
        let routes = sandbox.run(&format!("explain node.toml d.example/a --os {os}"));
        routes.ok().says("/pki/a.example/ca.crt or public");
    }
}
