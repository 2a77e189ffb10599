//! `mirrored`, `never-upstream` and `trusts`.

use super::{assert_results, node_class, results, with_rule, with_script};
use crate::rules::node_files::cloud_config;
use crate::support::{ca, encoded};

const SYSTEMS: [&str; 8] = ["bottlerocket", "al2023", "cloud-init", "containerd", "k3s", "rke2", "flatcar", "talos"];
const HOSTS: &str = "[host.\"https://m.example\"]\ncapabilities = [\"pull\", \"resolve\"]";

fn mirror(registry: &str, endpoints: &str) -> String {
    format!("[[settings.container-registry.mirrors]]\nregistry = '{registry}'\nendpoint = [{endpoints}]\n")
}

#[test]
fn each_rule_holds_alike_for_a_spec_and_its_output_on_every_os() {
    let (ours, other) = (ca().pem, ca().pem);
    let strict =
        "mirrors.'docker.io' = { endpoints = ['m.example'], fallback = false }\nregistries.'m.example'.ca = 'ours.pem'";
    let loose = "mirrors.'docker.io' = 'm.example'\ntrust.a = 'ours.pem'";
    let elsewhere = "mirrors.'quay.io' = 'm.example'\ntrust.a = 'other.pem'";
    for (rule, expected) in [
        ("mirrored = ['docker.io']", ["pass", "pass", "fail"]),
        ("never-upstream = ['docker.io']", ["pass", "fail", "fail"]),
        ("trusts = '../ours.pem'", ["pass", "pass", "fail"]),
    ] {
        for ((spec, expected), os) in
            [strict, loose, elsewhere].iter().zip(expected).flat_map(|it| SYSTEMS.map(|os| (it, os)))
        {
            let sandbox = with_rule(rule).file("ours.pem", &ours).file("other.pem", &other).file("a.toml", spec);
            assert_eq!(
                results(&sandbox, &format!("a.toml --os {os}")),
                [format!("a.toml: {expected}")],
                "{os}: {rule}\n{spec}"
            );
            if os != "containerd" {
                sandbox.run(&format!("render a.toml --os {os} -o out")).ok();
                let found = results(&sandbox, &format!("out --os {os}"));
                assert_eq!(found, [format!("out: {expected}")], "{os}: {rule}\n{spec}");
            }
        }
    }
}

#[test]
fn a_mirror_counts_only_if_the_first_request_goes_there() {
    let hub = mirror("docker.io", "'https://m.example'");
    assert_results(
        "mirrored = ['registry-1.docker.io']",
        "",
        &[
            ("pass", "a.toml", &hub),
            ("pass", "a.toml", &mirror("*", "'https://m.example'")),
            ("fail", "a.toml", &mirror("registry-1.docker.io", "'https://m.example'")),
            ("fail", "a.toml", &mirror("docker.io", "'https://registry-1.docker.io', 'https://z.example'")),
            ("fail", "a.toml", &format!("settings.container-runtime.snapshotter = 'soci'\n{hub}")),
            ("fail", "a.yaml", &node_class("bottlerocket@latest", "")),
            ("fail", "a.yaml", &node_class("al2023@latest", "")),
            ("fail", "a.yaml", &node_class("al2@latest", "")),
            ("undecided", "a.tftpl", &mirror("docker.io", "'${url}'")),
            ("undecided", "a.tftpl", &mirror("${name}", "'https://m.example'")),
            ("pass", "a.tftpl", &mirror("docker.io", "'https://${region}.m.example'")),
            ("undecided", "a.toml", "mirrors.'docker.io' = { from = 'ssm://mirror' }"),
        ],
    );
}

#[test]
fn a_star_stands_for_every_registry_but_the_mirrors() {
    let login =
        |host: &str| format!("[[settings.container-registry.credentials]]\nregistry = '{host}'\nauth = 'YTpi'\n");
    let all = mirror("*", "'https://m.example'") + &login("m.example");
    // A login of its own hides `*` from a registry.
    assert_results(
        "mirrored = ['*']",
        "",
        &[("pass", "a.toml", &all), ("fail", "a.toml", &(all.clone() + &login("quay.io")))],
    );
    assert_results("mirrored = ['*']", "", &[("fail", "a.toml", &mirror("docker.io", "'https://m.example'"))]);
}

#[test]
fn a_script_leaves_a_doubt_only_if_it_may_change_the_routes() {
    let write = format!(
        "mkdir -p /etc/containerd/certs.d/docker.io\ncat > /etc/containerd/certs.d/docker.io/hosts.toml <<EOF\n{HOSTS}\nEOF"
    );
    let mime = |script: &str| with_script("{}", script);
    let registries = [("/etc/rancher/k3s/registries.yaml", "mirrors: {docker.io: {endpoint: ['https://m.example']}}")];
    assert_results(
        "mirrored = ['docker.io']",
        "",
        &[
            ("pass", "a.mime", &mime(&format!("set -e\n{write}\nsudo systemctl restart containerd"))),
            ("fail", "a.mime", &mime("echo hello > /etc/motd")),
            ("undecided", "a.mime", &mime(&format!("{write}\nrm -r /etc/containerd/certs.d"))),
            ("undecided", "a.mime", &mime(&format!("{write}\ncurl https://a.example | sudo bash"))),
            ("undecided", "a.mime", &mime("echo a && /opt/setup.sh")),
            ("undecided", "a.mime", &mime("aws s3 cp s3://a/b /etc/containerd/certs.d/docker.io/hosts.toml")),
            ("pass", "a.yaml", &cloud_config(&registries, &["curl -sfL https://get.k3s.io | sh -"])),
            ("undecided", "etc/rancher/k3s/config.yaml", "node-name: a\n"),
            ("fail", "registries.yaml", &registries[0].1.replace("docker", "quay")),
        ],
    );
    let spec = "target.os = 'al2023'\nmirrors.'docker.io' = 'm.example'\nal2023.cloud-init.from = 'a.sh'";
    for (script, expected) in [("dnf install -y jq", "pass"), ("rm -r /etc/containerd/certs.d", "undecided")] {
        let sandbox =
            with_rule("mirrored = 'docker.io'").file("a.toml", spec).file("a.sh", format!("#!/bin/sh\n{script}\n"));
        assert_eq!(results(&sandbox, "a.toml"), [format!("a.toml: {expected}")]);
    }
}

#[test]
fn a_ca_is_known_by_its_certificate() {
    let (first, second) = (ca().pem, ca().pem);
    let bundle = |pem: &str, is_trusted: bool| {
        format!("settings.pki.a = {{ data = '{}', trusted = {is_trusted} }}", encoded(pem))
    };
    assert_results(
        &format!("trusts = '''\n{first}{second}'''"),
        "",
        &[
            ("pass", "a.toml", &bundle(&format!("{second}{first}"), true)),
            ("fail", "a.toml", &bundle(&first, true)),
            ("fail", "a.toml", &bundle(&format!("{first}{second}"), false)),
            ("undecided", "a.tftpl", "[settings.pki.a]\ndata = '${ca}'\ntrusted = true"),
            ("undecided", "a.toml", "trust.a = 'ssm://ca'"),
        ],
    );
    assert_results("trusts = 'ssm://ca'", "", &[("undecided", "a.toml", &bundle(&first, true))]);
}

#[test]
#[cfg(feature = "secretsmanager")]
fn render_reads_the_ca_of_a_rule_from_its_store() {
    let pem = ca().pem;
    let answer = serde_json::json!({ "SecretString": pem }).to_string();
    let store = crate::support::stub::Stub::start(move |_| Some((200, answer.clone())));
    let sandbox =
        store.sandbox().file("p.toml", "[[rule]]\nid = 'ca'\ntrusts = 'secretsmanager://ca'").file("a.pem", pem);
    let sandbox = sandbox.file("a.toml", "trust.a = 'a.pem'").file("b.toml", "settings.motd = 'a'");
    sandbox.run("check a.toml --policy p.toml").finds(&["warning[policy-undecided]"]);
    assert!(store.requests().is_empty());
    sandbox.run("render a.toml --policy p.toml --strict").ok();
    sandbox.run("render b.toml --policy p.toml").fails(1).finds(&["error[policy]"]);
}

#[test]
fn a_file_that_a_script_may_never_write_decides_nothing() {
    let write = "cat > /etc/containerd/certs.d/docker.io/hosts.toml <<EOF\n[host.\"https://m.example\"]\nEOF\n";
    for (expected, before, after) in [
        ("pass", "if [ -f /a ]; then\nexit 1\nfi\nf() {\necho\n}\n", ""),
        ("undecided", "if [ -f /a ]; then\n", "fi\n"),
        ("undecided", "f() {\n", "}\n"),
        ("undecided", "exit 0\n", ""),
    ] {
        let text = super::node_class("al2023@latest", &format!("#!/bin/bash\n{before}{write}{after}"));
        assert_results("mirrored = ['docker.io']", "", &[(expected, "a.yaml", &text)]);
    }
}

#[test]
fn another_name_of_docker_hub_is_no_mirror() {
    let text =
        "[[settings.container-registry.mirrors]]\nregistry = 'docker.io'\nendpoint = ['https://index.docker.io']";
    assert_results("mirrored = ['docker.io']", "", &[("fail", "a.toml", text)]);
}
