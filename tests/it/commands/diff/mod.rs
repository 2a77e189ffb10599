//! `diff`: the verdict of each member, and what is shown of it.

mod callers;
mod folders;
mod git;
mod other_systems;
mod plans;
mod random_pairs;
mod surroundings;

use serde_json::{Value, json};

use crate::commands::fleet::{FLEET, fleet};
use crate::support::{CANARY, Run, Sandbox, ca, encoded, utf16};

fn diff(old: &str, new: &str, flags: &str) -> Run {
    Sandbox::new().file("old.toml", old).file("new.toml", new).run(&format!("diff old.toml new.toml {flags}"))
}

fn verdict(old: &str, new: &str) -> Value {
    let member = &diff(old, new, "--format json").ok().json()["members"][0];
    json!([member["verdict"], member["replaces_nodes"], member["needs_publish"]])
}

/// Compares the folders `old` and `new`. Each file is the same in both, apart from what `edit` replaces in it.
#[track_caller]
fn edited(files: &[(&str, &str)], edit: [&str; 2]) -> Sandbox {
    assert!(files.iter().any(|(_, text)| text.contains(edit[0])), "no file has `{}`", edit[0]);
    files.iter().fold(Sandbox::new(), |sandbox, (name, text)| {
        sandbox.file(&format!("old/{name}"), text).file(&format!("new/{name}"), text.replacen(edit[0], edit[1], 1))
    })
}

/// Each member that is not the same, as `NAME VERDICT`.
#[track_caller]
fn verdicts(run: &Run) -> Vec<String> {
    let members = run.json()["members"].as_array().unwrap().clone();
    let line = |it: &Value| format!("{} {}", it["name"].as_str().unwrap(), it["verdict"].as_str().unwrap());
    members.iter().filter(|it| it["verdict"] != "same").map(line).collect()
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
    let all_verdicts = |sandbox: &Sandbox| -> Value {
        let run = sandbox.run("diff --base HEAD fleet.toml --format json");
        run.ok().json()["members"].as_array().unwrap().iter().map(|it| json!([it["name"], it["verdict"]])).collect()
    };
    let expected = json!([
        ["prod/general", "changed"],
        ["prod/gpu", "same"],
        ["test/general", "added"],
        ["dev/general", "removed"]
    ]);
    assert_eq!(all_verdicts(&sandbox), expected);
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

#[test]
fn the_text_around_an_unread_secret_is_compared() {
    let proxy = |host: &str| {
        format!("settings.network.https-proxy = 'http://u:{{{{ secret(from=\"env://PW\") }}}}@{host}:3128'")
    };
    let sandbox = Sandbox::new().file("old.tera", proxy("old.example")).file("new.tera", proxy("new.example"));
    let run = sandbox.run("diff old.tera new.tera --exit-code");
    assert_eq!(run.says("the text around the secret is changed").code, 4);

    let live = |host: &str| format!("[settings.network]\nhttps-proxy = \"http://u:{CANARY}@{host}:3128\"\n");
    let sandbox = sandbox.file("live.toml", live("old.example"));
    sandbox.run("diff live.toml old.tera --exit-code").ok().says("1 same");
    assert_eq!(sandbox.run("diff live.toml new.tera --exit-code").says("1 changed").code, 4);
}

#[test]
fn an_encrypted_file_that_changes_may_rotate_its_secret() {
    let spec = "registries.'h.example'.login = 'sops://login.yaml'\n";
    let files = |spec| [("node.toml", spec), ("login.yaml", "password: ENC[AES256_GCM,data:one]")];
    let line = "diff old/node.toml new/node.toml";
    edited(&files(spec), ["one", "two"]).run(line).says("unknown").says("the file login.yaml");
    let at_boot = format!("{spec}secrets = {{ deliver = 'boot', store = 'secretsmanager://nodes' }}");
    edited(&files(&at_boot), ["one", "two"]).run(line).says("no node is replaced; `publish` is needed");
}

#[test]
fn another_encoding_is_a_change_and_the_deliverys_own_base64_is_none() {
    let text = "[settings.kubernetes]\nmax-pods = 58\n";
    let sandbox = Sandbox::new().env("PATH", "/usr/bin:/bin").file("plain.toml", text).file("once.b64", encoded(text));
    let sandbox = sandbox.file("twice.b64", encoded(encoded(text))).file("bom.toml", format!("\u{FEFF}{text}"));
    let sandbox = sandbox.file("wide.toml", utf16(text));
    sandbox
        .shell("gzip -1 -c plain.toml > fast.gz && gzip -9n -c plain.toml > small.gz && base64 small.gz > small.b64")
        .ok();
    for (pair, verdict) in [
        ("plain.toml once.b64", "same"),
        ("small.gz small.b64", "same"),
        ("plain.toml twice.b64", "changed"),
        ("plain.toml bom.toml", "changed"),
        ("plain.toml wide.toml", "changed"),
        ("plain.toml small.gz", "changed"),
        ("fast.gz small.gz", "changed"),
    ] {
        let run = sandbox.run(&format!("diff {pair} --format json --exit-code"));
        assert_eq!(
            (&run.json()["members"][0]["verdict"], run.code),
            (&json!(verdict), if verdict == "same" { 0 } else { 4 }),
            "{pair}"
        );
    }
}

#[test]
fn markdown_starts_with_what_to_do_and_fits_into_a_comment() {
    let text = |group: usize, value: usize| {
        (0..300)
            .map(|key| format!("settings.kubernetes.node-labels.'g{group}-{key}' = '{value}'\n"))
            .collect::<String>()
    };
    let sandbox = (0..40).fold(Sandbox::new(), |sandbox, group| {
        sandbox.file(&format!("old/{group}.toml"), text(group, 1)).file(&format!("new/{group}.toml"), text(group, 2))
    });
    let text = sandbox.run("diff old new --format markdown --via karpenter").ok().stdout();
    assert_eq!(
        text.lines().next(),
        Some("**The nodes of 40 members are replaced automatically. 40 members: 40 changed.**")
    );
    assert!(text.len() < 65_536 && text.contains("more lines") && text.contains("This leaves out 3"), "{}", text.len());
    assert_eq!(text.lines().filter(|line| line.starts_with("```")).count() % 2, 0);
}
