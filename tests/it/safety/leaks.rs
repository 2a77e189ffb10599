//! Secrets in places that are not meant for one. Every run of the sandbox also watches for the canary.

use serde_json::json;

use crate::render::boot::boot;
use crate::support::{CANARY, Sandbox, decoded, encoded};

/// No command that promises to keep secrets back shows `hidden`, which is in these Bottlerocket settings.
#[track_caller]
fn is_kept_back(spec: &str, hidden: &str) {
    let query = json!({ "spec": "node.toml" }).to_string();
    let sandbox = Sandbox::new().file("node.toml", spec).file("boot.toml", boot("ssm://a") + spec);
    let lines = ["render boot.toml", "render node.toml --redact", "import node.toml", "check node.toml"];
    let of_terraform = sandbox.run_with(&["terraform"], query.as_bytes());
    assert_eq!(of_terraform.code, 1, "{spec}");
    for run in lines.map(|line| sandbox.run(line)).into_iter().chain([of_terraform]) {
        let shown = run.stdout() + &run.stderr;
        assert!(!shown.contains(hidden), "{spec}\n{shown}");
    }
}

#[test]
fn a_malformed_proxy_is_secret_if_it_may_hold_a_login() {
    for proxy in [
        "http://u:PW@proxy:3128 ",
        " u:PW@proxy:3128",
        "http://u:a PW@proxy:3128",
        "http://u:PW proxy:3128",
        "http://u:PW%40proxy:3128",
        "http:/u:PW@proxy",
        "PW@proxy:3128",
        "u:PW@proxy:3128\\n",
    ] {
        let proxy = proxy.replace("PW", CANARY);
        is_kept_back(&format!("settings.network.https-proxy = \"{proxy}\""), CANARY);
        let own = format!("target.os = 'cloud-init'\ncloud-init.apt.http_proxy = \"{proxy}\"");
        Sandbox::new().file("node.toml", own).run("render node.toml --redact").ok();
        Sandbox::new().render(&format!("settings.network.https-proxy = {proxy}")).fails(1);
    }
    for endpoint in ["http://u:PW@m.example ", "u:a PW@m.example"] {
        Sandbox::new().render(&format!("mirrors.'a.io' = '{}'", endpoint.replace("PW", CANARY))).fails(1);
    }
    let ssh = "target.os = 'cloud-init'\ncloud-init.ansible.pull.url = 'git@git.example:a/b.git'";
    Sandbox::new().file("node.toml", ssh).run("render node.toml --redact").says("git@git.example");
    let public =
        boot("ssm://a") + "settings.network.https-proxy = 'http://proxy:3128'\nsettings.motd = 'Ask: a@example.com'";
    assert_eq!(Sandbox::new().render(&public).settings()["motd"], "Ask: a@example.com");
}

#[test]
fn secrets_in_commands_scripts_and_headers_are_recognised() {
    for words in ["'--password', 'PW'", "'--registry-token', 'PW', 'a b'", "'login', '-p', 'PW'"] {
        let command =
            format!("settings.bootstrap-commands.a = {{ mode = 'once', commands = [['apiclient', {words}]] }}");
        is_kept_back(&command.replace("PW", CANARY), CANARY);
    }
    for line in [
        "SECRET_KEY=PW",
        "PASSWD=PW",
        "curl -H 'Authorization: Bearer PW' h",
        "echo PW | docker login --password-stdin h",
    ] {
        let script = format!("#!/bin/sh\n{}\n", line.replace("PW", CANARY));
        let container = format!("{{ enabled = true, source = 'r.example/a:1', user-data = '{}' }}", encoded(&script));
        is_kept_back(&format!("settings.host-containers.a = {container}"), &encoded(&script));
        let own = format!("target.os = 'cloud-init'\ncloud-init.runcmd = [{}]", json!(script));
        Sandbox::new().file("node.toml", own).run("render node.toml --redact").ok();
    }
    let headers =
        format!("containerd.plugins.'io.containerd.grpc.v1.cri'.registry.headers.Authorization = ['{CANARY}']");
    Sandbox::new()
        .file("node.toml", format!("cloud-init.{headers}"))
        .run("render node.toml --redact --os cloud-init")
        .ok();
}

#[test]
fn import_refers_to_a_secret_that_is_to_be_encoded() {
    for value in [format!("value = 'export PASSWORD={CANARY}'"), format!("value = '{CANARY}', secret = true")] {
        let container =
            format!("{{ enabled = true, source = 'r.example/a:1', user-data = {{ {value}, encode = 'base64' }} }}");
        let sandbox = Sandbox::new().file("node.tftpl", format!("settings.host-containers.a = {container}"));
        let imported = sandbox.run("import node.tftpl").ok().stdout();
        let run = Sandbox::new().env("HOST_CONTAINERS_A_USER_DATA", "script").render(&imported);
        assert_eq!(decoded(&run.settings()["host-containers"]["a"]["user-data"]), "script");
    }
}

#[test]
fn import_refers_to_a_value_with_a_login_inside_it() {
    let login = format!(r#"{{"h":{{"username":"u","password":"{CANARY}"}}}}"#);
    let node_config =
        format!("apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  instance:\n    data: '{login}'\n");
    for text in [format!("[settings.ecs]\nengine-auth-data = '{login}'\n"), node_config] {
        Sandbox::new().file("user-data", text).run("import user-data").ok().says("env://");
    }
}

#[test]
fn no_text_of_a_secret_source_is_shown() {
    for (table, text) in [
        ("containerd.from", "a = PW x"),
        ("containerd.from", "PW = 1\nPW = 2"),
        ("containerd.from", "[PW"),
        ("al2023.containerd.config.from", "a = 'b' PW"),
        ("al2023.from", "PW: 1"),
        ("flatcar.from", "PW: {a_PW: 1}"),
        ("cloud-init.from", "PW: [}"),
    ] {
        let os = table.split('.').next().unwrap();
        let sandbox = Sandbox::new()
            .env("CFG", &text.replace("PW", CANARY))
            .file("node.toml", format!("target.os = '{os}'\n{table} = 'env://CFG'"));
        for format in ["text", "json", "github"] {
            sandbox.run(&format!("render node.toml --format {format} --out-dir out")).fails(1);
        }
    }
}

#[test]
fn a_manifest_with_a_secret_points_to_boot_mode() {
    let login = "registries.'h.example' = { username = 'u', password = 'p' }";
    let run = |spec: &str| Sandbox::new().file("node.toml", spec).run("render node.toml --as ec2nodeclass --name a");
    run(login).fails(1).finds(&["error[secret-in-manifest]"]).says("deliver = \"boot\"");
    run(&format!("allow = ['secret-in-manifest']\n{login}")).ok().finds(&[]);
    run(&(boot("ssm://a") + login)).ok().finds(&["note[publish]"]);
    run("mirrors.'a.io' = 'h.example'").ok().finds(&[]);
}

#[test]
fn only_a_secret_host_itself_is_masked() {
    for (host, os) in [("up:5000", "bottlerocket"), ("up", "bottlerocket"), ("up:5000", "k3s")] {
        let spec = format!("target.os = '{os}'\nmirrors.'a.io' = {{ value = '{host}', secret = true }}\n");
        let sandbox = Sandbox::new().file("node.toml", spec);
        let run = sandbox.run("explain node.toml a.io/setup:1 --format json");
        let route = &run.ok().json()["routes"][0];
        assert_eq!((&route["reaches_upstream"], &route["hops"][1]["upstream"]), (&json!(true), &json!(true)));
        let text =
            sandbox.run("explain node.toml a.io/setup:1").says("falls back to the upstream").says("/setup/").stdout();
        assert!(!(text + &run.stdout()).contains("//up"));
    }
}
