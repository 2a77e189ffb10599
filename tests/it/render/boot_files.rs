//! `deliver = "boot"` on AL2023 and with cloud-init: what is in the user data, and what is in the document.
//! Nodes fetch it in `real/boot_fetch.rs`.

use std::collections::BTreeMap;

use serde_json::json;

use super::boot::boot;
use crate::support::{Authority, CANARY, Run, Sandbox, decoded};

const SYSTEMS: [&str; 2] = ["al2023", "cloud-init"];
const LOGINS: &str = "/etc/bootdata/containerd-secrets.toml";
const SPEC: &str = "mirrors.'docker.io' = 'h.example'\nregistries.'h.example' = { username = 'u', password.from = 'env://PASSWORD' }\n";

fn with_spec(more: &str) -> Sandbox {
    Sandbox::new().file("node.toml", boot("secretsmanager://prod/nodes") + SPEC + more)
}

/// The files in a printed document.
fn files(run: &Run) -> BTreeMap<String, String> {
    let document = run.ok().stdout();
    let lines = document.strip_prefix("# bootdata files, format 1\n").unwrap().lines();
    lines
        .map(|line| line.split_once(' ').unwrap())
        .map(|(path, text)| (path.to_owned(), decoded(&json!(text))))
        .collect()
}

#[test]
fn the_user_data_has_no_secret_and_needs_none() {
    let run = with_spec("").run("render node.toml --os al2023 --strict");
    insta::assert_snapshot!(run.ok().says("does not start containerd").stdout());
    for os in SYSTEMS {
        let run = with_spec("").run(&format!("render node.toml --os {os} --strict"));
        let sandbox = Sandbox::new().file("user-data", &run.ok().bytes);
        sandbox.run("check user-data --strict").ok().says("fetched at boot from `secretsmanager://prod/nodes`");
        sandbox.run("import user-data").says("fetches at boot are not carried over");
        sandbox.run("explain user-data nginx").ok().says("any login is fetched at boot");
        with_spec("").run(&format!("explain node.toml nginx --os {os}")).ok().says("login h.example");
        with_spec("").run(&format!("render node.toml --os {os} --via eks-managed --strict")).ok();
    }
    with_spec("").run("render node.toml --os al2023 --as ec2nodeclass --strict").ok();
}

#[test]
fn the_document_has_the_logins_the_keys_and_the_users_secret_files() {
    let client = Authority::new().issue("node");
    // Both hosts have the same key, which only `publish` can know.
    let more = "registries.'a.example' = { client-cert = 'client.pem', client-key = 'a.key' }
        registries.'b.example' = { client-cert = 'client.pem', client-key = 'b.key' }
        [cloud-init]
        write_files = [{ path = '/etc/token', content.from = 'env://PASSWORD', permissions = '0600' }, { path = '/etc/motd', content = 'hello' }]";
    let sandbox =
        with_spec(more).file("client.pem", &client.pem).file("a.key", &client.key_pem).file("b.key", &client.key_pem);
    let user_data = sandbox.run("render node.toml --os cloud-init --strict").ok().stdout();
    let files = files(&sandbox.env("PASSWORD", CANARY).run("publish node.toml --os cloud-init --print --strict"));
    let keys = ["a", "b"].map(|host| format!("/etc/containerd/pki/{host}.example/client.key"));
    assert_eq!(Vec::from_iter(files.keys()), [LOGINS, &keys[0], &keys[1], "/etc/token"]);
    assert!(files[LOGINS].contains(CANARY) && files["/etc/token"] == CANARY && files[&keys[1]] == client.key_pem);
    assert!(user_data.contains(&format!("files='{} {} {LOGINS} /etc/token'", keys[0], keys[1])), "{user_data}");
    assert!(user_data.contains("hello") && !user_data.contains("redacted") && !user_data.contains("PRIVATE KEY"));
}

#[test]
fn a_secret_that_cannot_be_fetched_is_refused_by_render_and_by_publish() {
    let file = |fields: &str| format!("cloud-init.write_files = [{{ content.from = 'env://PASSWORD', {fields} }}]");
    for (more, reason) in [
        ("mirrors.'quay.io' = [{ from = 'env://MIRROR' }]".to_owned(), "addresses and certificates"),
        (
            "proxy = { url = 'http://p.example:3128', username = 'u', password.from = 'env://PASSWORD' }".to_owned(),
            "inline = [\"proxy\"]",
        ),
        (format!("cloud-init.runcmd = ['agent --password {CANARY}']"), "only whole files"),
        ("cloud-init.from = 'env://PASSWORD'".to_owned(), "only whole files"),
        (file("path = '/etc/a', permissions = '0644'"), "cannot have this `permissions`"),
        (file("path = '/etc/a', append = true"), "cannot have this `append`"),
        (file("path = '/etc/a b'"), "cannot have this `path`"),
        (file("path = '/etc/a' }, { path = '/etc//a', content = 'b', append = true"), "written a second time"),
        (file("path = '/etc/a' }, { path = '/etc/a', content.from = 'env://MIRROR'"), "written a second time"),
        (file("path = '/etc/a'") + "\ncloud-init.from = 'base.yaml'", "written a second time"),
        ("cloud-init.write_files = [{ path = '/a', content = { value = '', secret = true } }]".to_owned(), "not empty"),
        (file("owner = 'root'"), "has no `path`"),
    ] {
        let sandbox = with_spec(&more).env("PASSWORD", CANARY).env("MIRROR", "m.example");
        let sandbox = sandbox.file("base.yaml", "#cloud-config\nwrite_files: [{path: /etc/a, owner: app}]");
        for command in ["render", "check", "publish --print"] {
            sandbox.run(&format!("{command} node.toml --os cloud-init")).says("error[boot-delivery]").says(reason);
        }
    }
    for flags in [
        "--os k3s",
        "--os flatcar",
        "--os containerd --out-dir tree",
        "--os cloud-init --via vmware",
        "--os cloud-init --as tree --out-dir tree",
    ] {
        with_spec("").run(&format!("render node.toml {flags}")).fails(1).says("boot-delivery");
    }
}

#[test]
fn a_script_that_needs_a_fetched_file_must_wait_for_it() {
    let more = "al2023.cloud-init = { from = 'a.sh', write_files = [{ path = '/etc/token', content.from = 'env://PASSWORD' }] }";
    let render = |script: &str| with_spec(more).file("a.sh", script).run("render node.toml --os al2023 --strict");
    render("#!/bin/sh\nagent < /etc/token\n").fails(1).says("boot-race");
    render("#!/bin/sh\nsh /etc/bootdata/fetch-secrets.sh\nagent < /etc/token\n").ok();
}

#[test]
fn a_change_of_the_logins_needs_publish_and_no_new_nodes() {
    for os in SYSTEMS {
        let spec = boot("ssm:///prod/nodes") + &format!("target.os = '{os}'\n");
        let sandbox = Sandbox::new()
            .file("none.toml", spec.clone() + "mirrors.'docker.io' = 'h.example'")
            .file("one.toml", spec.clone() + SPEC)
            .file("other.toml", spec.clone() + &SPEC.replace("'u'", "'v'"))
            .file("moved.toml", spec.replace("nodes", "new") + SPEC);
        for (old, new, replaces_nodes) in [("none", "one", false), ("one", "other", false), ("one", "moved", true)] {
            let review = sandbox.run(&format!("diff {old}.toml {new}.toml --format json")).json();
            let member = &review["members"][0];
            assert_eq!(
                [&member["needs_publish"], &member["replaces_nodes"]],
                [true, replaces_nodes],
                "{os} {new}: {review:#}"
            );
        }
    }
}

#[test]
fn terraform_gets_the_store_and_its_policy_and_no_secret() {
    let sandbox = with_spec("").env("PASSWORD", CANARY);
    let answer = |query: serde_json::Value| sandbox.run_with(&["terraform"], query.to_string().as_bytes());
    let run = answer(json!({ "spec": "node.toml", "os": "al2023", "via": "eks-managed" }));
    assert_eq!(run.json()["boot_store"], "secretsmanager://prod/nodes");
    assert!(run.json()["parts"].as_str().unwrap().contains("fetch-secrets.sh") && !run.stdout().contains(CANARY));
    let layer = json!({ "registries": { "ghcr.io": { "login": "env://OTHER" } } }).to_string();
    answer(json!({ "spec": "node.toml", "os": "al2023", "layer": layer })).fails(1).says("unpublished-layer");
}

#[test]
fn members_of_two_systems_cannot_share_a_store() {
    let fleet = "[fleet]\nspec = 'node.toml'\n[groups.a]\n[groups.b]\nos = 'al2023'\n[clusters.prod]";
    let sandbox = with_spec("").file("fleet.toml", fleet).env("PASSWORD", CANARY);
    sandbox.run("check fleet.toml").says("error[store-taken]");
}
