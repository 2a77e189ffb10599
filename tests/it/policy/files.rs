//! The faults of a policy file, and the places that name or try to lift a policy.

use serde_json::json;

use super::{ADMIN_ON, NO_ADMIN, with_rule};
use crate::support::{Sandbox, utf16};

#[test]
fn a_faulty_rule_is_an_error_on_its_line() {
    for (keys, line, says) in [
        ("requier = {}", 4, "did you mean `require`?"),
        ("", 1, "exactly one of"),
        ("forbid = ['settings.motd']\nmirrored = ['docker.io']", 5, "exactly one of"),
        ("forbid = []", 4, "would hold for every node"),
        ("require = {}", 4, "would hold for every node"),
        ("paths = []\nforbid = ['settings.motd']", 4, "would hold for every node"),
        ("require = ['settings.motd']", 4, "must be a table"),
        ("require = { 'settings.host-containers.admin.enable' = false }", 4, "did you mean `enabled`?"),
        ("forbid = ['kernel.lockdown']", 4, "starts with `settings.`"),
        ("forbid = ['setings.motd']", 4, "did you mean `settings`?"),
        ("forbid = ['settings.host-containers.*.source']", 4, "no wildcard"),
        ("forbid = ['settings.container-registry.mirrors.endpoint']", 4, "inside a list"),
        ("forbid = ['spec.kublet.flags']", 4, "did you mean `kubelet`?"),
        ("forbid = ['spec.kubelet.config.readonlyPort']", 4, "did you mean `readOnlyPort`?"),
        ("mirrored = ['https://docker.io']", 4, "not the name of a registry"),
        ("os = 'botlerocket'\nforbid = ['settings.motd']", 4, "did you mean `bottlerocket`?"),
        ("paths = ['../prod']\nforbid = ['settings.motd']", 4, "out of its folder"),
        ("members = ['[a']\nforbid = ['settings.motd']", 4, "unclosed"),
        ("trusts = 'missing.pem'", 4, "cannot be read"),
        ("trusts = 'p.toml'", 4, "holds no certificate"),
        ("forbid = ['settings.motd']\n[[rule]]\nid = 'r'\nforbid = ['settings.motd']", 6, "two rules"),
        ("forbid = ['settings.motd']\n[[rule]]\nforbid = ['settings.motd']", 5, "has no `id`"),
        ("forbid = ['settings.motd']\n[[rules]]", 5, "did you mean `rule`?"),
    ] {
        let sandbox = with_rule(keys).file("a.toml", ADMIN_ON);
        for command in ["check .", "render a.toml --policy policy/p.toml", "check policy/p.toml --no-config"] {
            assert_eq!(sandbox.run(command).says(says).says(&format!("policy/p.toml:{line}:")).code, 1, "{keys}");
        }
    }
}

#[test]
fn a_policy_that_is_missing_or_empty_never_passes() {
    let sandbox =
        Sandbox::new().file("a.toml", ADMIN_ON).file("empty.toml", "# later\n").file("one.toml", "[rule]\nid = 'a'");
    for (name, says) in [
        ("missing.toml", "cannot read `missing.toml`"),
        ("empty.toml", "has no rule"),
        ("one.toml", "`[[rule]]`"),
        ("a.toml", "has no key `settings`"),
        ("builtin:cis-level2", "did you mean `builtin:cis-level-2`?"),
    ] {
        assert_eq!(sandbox.run(&format!("check a.toml --policy {name}")).says(says).code, 1);
        sandbox.run(&format!("render a.toml --policy {name}")).fails(1);
    }
}

#[test]
fn a_policy_is_read_as_people_save_it_and_is_never_taken_for_user_data() {
    let text = "[[rule]]\r\nid = 'a'\r\n[rule.require]\r\nsettings.host-containers.admin.enabled = false";
    for bytes in [format!("\u{FEFF}{text}").into_bytes(), utf16(text)] {
        let sandbox = Sandbox::new().file("p.toml", bytes).file("a.toml", ADMIN_ON);
        sandbox.run("check . --policy p.toml").finds(&["error[policy]"]).says("Checked 1 document");
    }
}

#[test]
fn nothing_but_the_policy_makes_an_exception() {
    for allowance in ["policy", "policy:r", "policy-undecided", "policy:settings.host-containers"] {
        let commented = ADMIN_ON.replace("enabled", &format!("# bootdata: allow {allowance}\nenabled"));
        with_rule(NO_ADMIN).file("a.toml", commented).run("check .").finds(&["error[policy]"]);
        let spec = with_rule(NO_ADMIN).file("a.toml", format!("allow = ['{allowance}']\n{ADMIN_ON}"));
        assert_eq!(spec.run("check .").says("cannot be allowed here").code, 1);
        spec.run(&format!("check . --allow {allowance}")).fails(2);
    }
}

#[test]
fn render_enforces_the_policies_of_its_flags_and_its_fleet() {
    let fleet = "[fleet]\nspec = 'a.toml'\nout-dir = 'out'\n[groups.a]\n[clusters.dev]\n[clusters.prod]\npolicy = 'policy/p.toml'";
    let sandbox = with_rule(NO_ADMIN).file("a.toml", ADMIN_ON).file("fleet.toml", fleet);
    sandbox.run("render a.toml").ok();
    sandbox.run("render a.toml --policy policy/p.toml -o out").fails(1).finds(&["error[policy]"]);
    sandbox.run("render fleet.toml").fails(1).finds(&["error[policy]"]).says("in prod/a");
    assert!(!sandbox.path("out").exists());
    sandbox.run("check fleet.toml --no-config").finds(&["error[policy]"]).says("No rule applies to 1 of them");
    sandbox.run("check fleet.toml").says("Policy for 2 node groups: 0 pass, 2 fail");
    sandbox.run("render fleet.toml --only dev").ok();
}

#[test]
fn terraform_enforces_a_policy() {
    let sandbox = with_rule(NO_ADMIN);
    let ask = |spec: &str, policy: &str| {
        let query = json!({ "spec_text": spec, "base_dir": "policy", "policy": json!([policy]).to_string() });
        sandbox.run_with(&["terraform"], query.to_string().as_bytes())
    };
    ask(ADMIN_ON, "p.toml").fails(1).says("error[policy]").says("It is the rule.");
    ask("settings.motd = 'a'", "p.toml").ok();
    ask("settings.motd = 'a'", "missing.toml").fails(1).says("cannot read");
}

#[test]
fn the_library_enforces_a_policy() {
    let sandbox = with_rule(NO_ADMIN);
    let options = bootdata::Options::default().policy(sandbox.path("policy/p.toml").to_str().unwrap()).unwrap();
    let input = bootdata::Input::memory("a.toml", ADMIN_ON);
    assert_eq!(bootdata::check(&input, &options).findings()[0].rule(), Some("r"));
    assert_eq!(bootdata::render(&input, &options).unwrap_err().findings()[0].code(), "policy");
    assert!(options.policy("builtin:none").is_err());
}

#[test]
fn diff_reports_only_what_a_change_newly_breaks() {
    let sandbox = with_rule(NO_ADMIN)
        .file("old.toml", ADMIN_ON)
        .file("a.toml", "settings.motd = 'a'")
        .env("PATH", "/usr/bin:/bin");
    sandbox.shell("git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a").ok();
    let sandbox = sandbox.file("old.toml", format!("settings.motd = 'b'\n{ADMIN_ON}"));
    sandbox.run("diff --base HEAD . --fail-on-new").ok();
    let run = sandbox.file("a.toml", ADMIN_ON).run("diff --base HEAD . --fail-on-new --format json");
    let new = |index: usize| run.json()["members"][index]["new_findings"].as_array().unwrap().len();
    assert_eq!((run.code, &run.json()["members"][0]["file"], new(0), new(1)), (1, &json!("a.toml"), 1, 0));
}
