//! Finished user data for the OSes other than Bottlerocket is compared by key.

use serde_json::json;

use super::edited;
use crate::support::{CANARY, Sandbox, encoded};

const AL2023: &str = "\
MIME-Version: 1.0
Content-Type: multipart/mixed; boundary=\"B\"

--B
Content-Type: application/node.eks.aws

apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  kubelet:
    config:
      maxPods: 58
  containerd:
    config: |
      [plugins.'io.containerd.grpc.v1.cri'.containerd]
      discard_unpacked_layers = true

--B
Content-Type: text/x-shellscript

#!/bin/sh
echo hello

--B--
";
const REGISTRIES: &str = "mirrors:\n  docker.io:\n    endpoint: ['https://old.example']\n";

#[test]
fn the_keys_that_differ_are_named() {
    let hosts = "[host.'https://m.example']\ncapabilities = ['pull']\n";
    let cloud_config = |content: &str| {
        format!(
            "#cloud-config\nwrite_files:\n  - path: /etc/containerd/certs.d/a/hosts.toml\n    encoding: b64\n    content: {content}\n"
        )
    };
    let ignition =
        r#"{"ignition": {"version": "3.3.0"}, "systemd": {"units": [{"name": "a.service", "enabled": true}]}}"#;
    let talos = "machine:\n  kubelet:\n    extraArgs: {max-pods: '58'}\n";
    let [before, after] = [hosts, &hosts.replace("'pull'", "'pull', 'resolve'")].map(encoded);
    for (text, edit, key) in [
        (AL2023, ["58", "110"], "node-config.spec.kubelet.config.maxPods"),
        (
            AL2023,
            ["= true", "= false"],
            r#"node-config.spec.containerd.config.plugins."io.containerd.grpc.v1.cri".containerd.discard_unpacked_layers"#,
        ),
        (AL2023, ["hello", "bye"], "script"),
        (REGISTRIES, ["old.", "new."], r#"registries.mirrors."docker.io".endpoint"#),
        (
            &cloud_config(&before),
            [&before, &after],
            r#"cloud-config.write_files."/etc/containerd/certs.d/a/hosts.toml".keys.host."https://m.example".capabilities"#,
        ),
        (ignition, ["true", "false"], r#"ignition.systemd.units."a.service".enabled"#),
        (talos, ["58", "110"], "talos.machine.kubelet.extraArgs.max-pods"),
    ] {
        let sandbox = edited(&[("user-data", text)], edit);
        for sides in ["old new", "old/user-data new/user-data"] {
            let member = &sandbox.run(&format!("diff {sides} --format json")).ok().json()["members"][0];
            let changes = member["changes"].as_array().unwrap();
            assert_eq!(Vec::from_iter(changes.iter().map(|it| (&it["key"], it.get("secret")))), [(&json!(key), None)]);
        }
    }
    edited(&[("registries.yaml", REGISTRIES)], ["old.", "new."])
        .run("diff old new")
        .says("Pulls of docker.io by pods go elsewhere");
    edited(&[("user-data", AL2023)], ["maxPods: 58", "maxPods:  58"]).run("diff old new").says("equivalent");
}

#[test]
fn no_secret_of_another_os_is_shown() {
    let texts = [
        AL2023.replace("echo hello", &format!("frobnicate {CANARY}")),
        AL2023.replace("discard_unpacked_layers = true", &format!("auth.password = '{CANARY}'")),
        AL2023.replace("    config:\n      maxPods: 58", &format!("    flags: ['--token', '{CANARY}']")),
        format!("{REGISTRIES}configs:\n  a:\n    auth: {{username: u, password: {CANARY}}}\n"),
        REGISTRIES.replace("//old", &format!("//u:{CANARY}@old")),
        format!("#cloud-config\nruncmd:\n  - [frobnicate, {CANARY}]\n"),
        format!("#cloud-config\nwrite_files:\n  - {{path: /root/word, content: {CANARY}}}\n"),
        format!(
            "#cloud-config\nwrite_files:\n  - path: /etc/containerd/a.toml\n    content: host.a.header.x = '{CANARY}'\n"
        ),
        format!("machine:\n  token: {CANARY}\n  kubelet: {{}}\n"),
    ];
    for text in texts {
        for format in ["text", "json", "markdown"] {
            edited(&[("user-data", &text)], [CANARY, &format!("{CANARY}-2")])
                .run(&format!("diff old new --format {format}"))
                .says("changed");
        }
    }
}

#[test]
fn a_spec_is_the_same_as_its_own_output_on_every_os() {
    let spec = "mirrors.'docker.io' = 'a.example'\nregistries.'a.example' = { username = 'u', password = { from = 'word' } }\n";
    for os in ["al2023", "cloud-init", "k3s", "flatcar", "talos"] {
        let flags = format!("--os {os} --allow readable-login");
        let sandbox = Sandbox::new().file("node.toml", spec).file("word", CANARY);
        let output = sandbox.run(&format!("render node.toml {flags}")).ok().stdout();
        let sandbox = sandbox.file("user-data", output);
        let line = format!("diff user-data node.toml {flags} --exit-code");
        sandbox.run(&line).ok().says("1 same");
        let run = sandbox.file("word", format!("{CANARY}-2")).run(&line);
        assert_eq!(run.says("1 changed").code, 4, "{os}");
        assert!(!run.stdout().contains(&encoded(format!("u:{CANARY}"))[..16]), "{}", run.stdout());
    }
}

#[test]
fn the_order_of_mirrors_is_a_setting() {
    let [first, second] =
        ["a", "b"].map(|host| format!("      [host.\"https://{host}.example\"]\n      capabilities = [\"pull\"]\n"));
    let text = format!(
        "#cloud-config\nwrite_files:\n  - path: /etc/containerd/certs.d/docker.io/hosts.toml\n    content: |\n{first}{second}"
    );
    let sandbox = edited(&[("user-data", &text)], [&format!("{first}{second}"), &format!("{second}{first}")]);
    sandbox.run("diff old new").says("1 changed").says("order-of-hosts");
}
