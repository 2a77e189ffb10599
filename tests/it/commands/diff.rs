//! `diff`: the verdict of each member, and what is shown of it.

use serde_json::{Value, json};

use crate::commands::fleet::{FLEET, fleet};
use crate::support::{CANARY, Run, Sandbox, ca, encoded};

fn diff(old: &str, new: &str, flags: &str) -> Run {
    Sandbox::new().file("old.toml", old).file("new.toml", new).run(&format!("diff old.toml new.toml {flags}"))
}

fn verdict(old: &str, new: &str) -> Value {
    let member = &diff(old, new, "--format json").ok().json()["members"][0];
    json!([member["verdict"], member["replaces_nodes"], member["needs_publish"]])
}

fn git(sandbox: &Sandbox, line: &str) {
    let mut git = sandbox.command("git");
    git.env("PATH", std::env::var("PATH").unwrap()).args(["-c", "user.name=test", "-c", "user.email=test@example.com"]);
    assert!(git.args(line.split(' ')).output().unwrap().status.success(), "git {line}");
}

pub fn committed(sandbox: Sandbox) -> Sandbox {
    ["init", "add .", "commit -m start"].into_iter().for_each(|line| git(&sandbox, line));
    sandbox.env("PATH", &std::env::var("PATH").unwrap())
}

#[test]
fn settings_are_compared_and_not_text() {
    let pods = "[settings.kubernetes]\nmax-pods = 58\n";
    assert_eq!(verdict(pods, pods), json!(["same", false, false]));
    assert_eq!(verdict(pods, "settings.kubernetes.max-pods = 58 # why"), json!(["equivalent", true, false]));
    assert_eq!(
        verdict(&format!("format = 1\n{pods}"), "format = 1\nsettings.kubernetes = { max-pods = 58 }"),
        json!(["same", false, false])
    );
    let run = diff(pods, &pods.replace("58", "110"), "--format json --exit-code");
    assert_eq!(
        run.json()["members"][0]["changes"],
        json!([{ "key": "settings.kubernetes.max-pods", "old": 58, "new": 110 }])
    );
    assert_eq!((run.code, diff(pods, pods, "--exit-code").code), (4, 0));
}

#[test]
fn a_secret_is_shown_only_as_changed() {
    let login = |password: &str| format!("registries.'h.example' = {{ username = 'u', password = {password} }}\n");
    let (old, new) = (login(&format!("'{CANARY}'")), login(&format!("'{CANARY}-2'")));
    for format in ["json", "markdown"] {
        diff(&old, &new, &format!("--format {format}")).ok();
    }
    diff(&old, &new, "").says("\"h.example\".password: the secret is changed").says("nodes must be replaced");
    let boot = "secrets = { deliver = 'boot', store = 'secretsmanager://nodes' }\n";
    assert_eq!(verdict(&(old + boot), &(new + boot)), json!(["changed", false, true]));

    let stored = login("{ from = 'secretsmanager://a' }");
    assert_eq!(verdict(&stored, &stored), json!(["same", false, false]));
    diff(&stored, &stored, "")
        .says("a rotation or another change of them cannot be seen")
        .says("No node is replaced, unless a value that was not read has changed.");
    assert_eq!(verdict(&stored, &stored.replace("://a", "://b")), json!(["changed", true, false]));
    diff(&(stored.clone() + boot), &(stored + boot), "").says("`publish --check` shows whether one was rotated");
}

#[test]
fn pulls_that_go_elsewhere_are_named_for_every_os() {
    for os in ["bottlerocket", "al2023", "k3s", "talos", "flatcar"] {
        let run = diff(
            "mirrors.'quay.io' = 'a.example'",
            "mirrors.'quay.io' = 'b.example/q'",
            &format!("--os {os} --format json"),
        );
        let member = &run.ok().json()["members"][0];
        let (old, new) =
            (["https://a.example/v2", "https://quay.io/v2"], ["https://b.example/v2/q", "https://quay.io/v2"]);
        assert_eq!(
            member["pulls"],
            json!([{ "registry": "quay.io", "puller": "pods", "old": old, "new": new }]),
            "{os}"
        );
        assert_eq!(member["verdict"], "changed");
    }
}

#[test]
fn a_migration_is_compared_with_a_launch_template_or_a_node_class() {
    let by_hand = format!(
        "[settings.container-registry]\nmirrors = {{ 'docker.io' = ['https://h.example'] }}\n\
         credentials = [{{ registry = 'h.example', auth = '{}' }}]\n",
        encoded(format!("u:{CANARY}"))
    );
    let spec = "mirrors.'docker.io' = 'h.example'\nregistries.'h.example'.login = 'secretsmanager://a'";
    let template =
        |text: &str| json!({ "LaunchTemplateVersions": [{ "LaunchTemplateData": { "UserData": encoded(text) } }] });
    let sandbox = Sandbox::new()
        .file("node.toml", spec)
        .file("known.toml", spec.replace("secretsmanager://a", "login.txt"))
        .file("login.txt", format!("u:{CANARY}"))
        .file("template.json", template(&by_hand).to_string())
        .file("class.yaml", json!({ "kind": "EC2NodeClass", "spec": { "userData": by_hand } }).to_string())
        .file("main.tf", format!("user_data = <<E\n{by_hand}E\n"));
    for live in ["template.json", "class.yaml", "main.tf"] {
        sandbox.run(&format!("diff {live} node.toml")).ok().says("equivalent").says("cannot be seen");
        assert_eq!(
            sandbox.run(&format!("diff {live} known.toml --format json")).json()["members"][0]["unseen"],
            json!([])
        );
    }
    let rendered = sandbox.run("render known.toml").ok().stdout();
    let sandbox = sandbox.file("template.json", template(&rendered).to_string()).file("none.tf", "a = 1");
    sandbox.run("diff template.json node.toml --exit-code").ok().says("1 same");
    sandbox.run("diff none.tf node.toml").fails(1).says("cannot-compare");
}

#[test]
fn a_revision_has_all_its_files_and_members_with_one_change_are_grouped() {
    let spec = "settings.kubernetes.pod-pids-limit = {{ pods }}\ntrust.corp = 'ca.pem'\ntarget.variant = 'aws-k8s-{{ k8s | default(value=\"1.33\") }}'";
    let sandbox = committed(fleet().file("node.toml.tera", spec).file("ca.pem", ca().pem));
    sandbox.run("diff --base HEAD fleet.toml --exit-code").ok().says("3 members: 3 same. No node is replaced.");
    let sandbox =
        sandbox.file("prod.yaml", "pods: 20").file("fleet.toml", FLEET.replace("clusters.dev", "clusters.test"));
    let verdicts = |sandbox: &Sandbox| -> Value {
        let run = sandbox.run("diff --base HEAD fleet.toml --format json");
        run.ok().json()["members"].as_array().unwrap().iter().map(|it| json!([it["name"], it["verdict"]])).collect()
    };
    let expected = json!([
        ["prod/general", "changed"],
        ["prod/gpu", "same"],
        ["test/general", "added"],
        ["dev/general", "removed"]
    ]);
    assert_eq!(verdicts(&sandbox), expected);
    let sandbox = sandbox.file("prod.yaml", "k8s: '1.34'").file("fleet.toml", FLEET);
    let upgrade = sandbox.run("diff --base HEAD fleet.toml");
    upgrade.ok().says("+ target.variant = \"aws-k8s-1.34\"").says("The nodes of 2 members must be replaced");
    let sandbox = sandbox.file("prod.yaml", "").file("ca.pem", ca().pem);
    let run = sandbox.run("diff --base HEAD fleet.toml");
    run.says("prod/general, prod/gpu, dev/general: changed; nodes are replaced")
        .says("+ settings.pki.corp.data = <the certificate");
    sandbox.run("diff --base nowhere fleet.toml").fails(2).says("no revision");
    sandbox.file("new.toml", "settings.motd = 'a'").run("diff --base HEAD new.toml").ok().says("1 added");
}

#[test]
fn another_image_replaces_nodes_but_naming_the_image_does_not() {
    let spec = |target: &str| format!("settings.motd = 'a'\ntarget = {{ {target} }}");
    let (unnamed, old) = (spec("via = 'ec2'"), spec("variant = 'aws-k8s-1.33'"));
    assert_eq!(diff(&old, &spec("variant = 'aws-k8s-1.34'"), "--exit-code").code, 4);
    diff(&old, &spec("variant = 'aws-k8s-1.34'"), "").says("the user data is the same");
    diff(&unnamed, &old, "--exit-code").ok().says("changed; no node is replaced");
}

#[test]
fn a_patch_for_another_node_class_is_a_change() {
    let renamed = FLEET.replace("[groups.gpu]", "[groups.gpu]\nname = 'default'");
    let run = fleet().file("new.toml", renamed).run("diff fleet.toml new.toml --exit-code");
    assert_eq!(run.code, 4);
    run.says("prod/gpu: changed; nodes are replaced").says("+ node-class = \"default\"").says("2 same");
}

#[test]
fn a_certificate_that_joins_a_bundle_is_named() {
    let (kept, added) = (ca(), ca());
    let sandbox = Sandbox::new().file("old.pem", &kept.pem).file("new.pem", kept.pem + &added.pem);
    let sandbox = sandbox.file("old.toml", "trust.corp = 'old.pem'").file("new.toml", "trust.corp = 'new.pem'");
    let run = sandbox.run("diff old.toml new.toml");
    run.says("- settings.pki.corp.data = <1 certificate that both sides have>");
    run.says("+ settings.pki.corp.data = <the certificate ").says(", and 1 that both sides have>");
}

#[test]
fn a_store_in_another_account_is_the_reason_to_publish() {
    let spec = "secrets = { deliver = 'boot', store = 'secretsmanager://nodes' }\n\
        registries.'h.example'.login = 'secretsmanager://login'";
    let fleet = |account: &str| {
        format!("[fleet]\nspec = 'node.toml'\n[groups.g]\n[clusters.c]\nrole-arn = 'arn:aws:iam::{account}:role/r'")
    };
    let sandbox = Sandbox::new().file("node.toml", spec).file("old.toml", fleet("111111111111"));
    let sandbox = sandbox.file("new.toml", fleet("222222222222"));
    let run = sandbox.run("diff old.toml new.toml --exit-code");
    run.ok().says("no node is replaced; `publish` is needed").says("+ store.account = \"222222222222\"");
    let added = fleet("111111111111") + "\n[clusters.d]\nrole-arn = 'arn:aws:iam::333333333333:role/r'";
    let run = sandbox.file("new.toml", added).run("diff old.toml new.toml --variant aws-k8s-1.33 --exit-code");
    run.ok().says("d/g: added").says("+ store.account = \"333333333333\"").says("+ target.variant = \"aws-k8s-1.33\"");
}

#[test]
fn text_from_the_files_stays_text_in_markdown() {
    let text =
        diff("settings.motd = 'a'", r#"settings.motd = "\n```\n@team <b> ````""#, "--format markdown").ok().stdout();
    let outside: String = text.split("`````").step_by(2).collect();
    assert!(text.contains("@team") && !outside.contains(['@', '<', '`']), "{text}");
}
