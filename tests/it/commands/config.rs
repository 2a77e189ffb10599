//! `.bootdata.toml`.

use serde_json::json;

use crate::policy::{ADMIN_ON, NO_ADMIN, with_rule};
use crate::support::{Sandbox, utf16};

const WARNING: &str =
    "[[settings.container-registry.mirrors]]\nregistry = 'docker.io'\nendpoint = ['https://m.example/hub']\n";
const ERROR: &str = "settings.kubernetes.maxPods = 1";

fn configured(check: &str) -> Sandbox {
    Sandbox::new().file(".bootdata.toml", format!("[check]\n{check}\n")).env("PATH", "/usr/bin:/bin")
}

#[test]
fn a_folder_a_list_of_files_and_a_subfolder_get_the_same_result() {
    let sandbox = configured("strict = true\nexclude = ['tests/fixtures/**']\n[[check.override]]\npaths = ['old']\nallow = ['endpoint-path']")
        .file("tests/fixtures/a.toml", ERROR)
        .file("old/a.toml", WARNING)
        .file("new/a.toml", WARNING);
    for line in [
        "bootdata check .",
        "bootdata check --skip-other-files .bootdata.toml tests/fixtures/a.toml old/a.toml new/a.toml",
        "cd tests && bootdata check . ../old ../new",
    ] {
        assert_eq!(
            sandbox.shell(line).finds(&["warning[endpoint-path]"]).says("new/a.toml").says("Excluded: 1 file.").code,
            1
        );
    }
    sandbox.run("check tests/fixtures/a.toml").finds(&["error[unknown-setting]"]);
    sandbox.run("check . --allow endpoint-path").ok();
    sandbox.run("check old new --no-config").ok().finds(&["warning[endpoint-path]"; 2]);
    assert_eq!(sandbox.run_with(&["check", "-"], WARNING.as_bytes()).code, 1);
}

#[test]
fn only_the_nearest_file_counts_and_strictness_stays_within_it() {
    let sandbox =
        configured("exclude = ['a.toml']").file("b.toml", WARNING).file("team/.bootdata.toml", "check.strict = true");
    let sandbox = sandbox.file("team/a.toml", ADMIN_ON);
    sandbox.run("check .").ok().says("Checked 2 documents");
    assert_eq!(sandbox.file("team/a.toml", WARNING).run("check .").code, 1);
}

#[test]
fn the_search_for_it_ends_at_the_root_of_the_repository() {
    let sandbox = configured("strict = true").file("inner/a.toml", WARNING);
    assert_eq!(sandbox.run("check inner").code, 1);
    sandbox.shell("git init -q inner && bootdata check inner inner/a.toml").ok();
    assert_eq!(sandbox.run("check .").code, 1);
}

#[test]
fn a_file_that_drops_a_policy_is_named() {
    let sandbox = with_rule(NO_ADMIN)
        .file("team/.bootdata.toml", "")
        .file("team/a.toml", ADMIN_ON)
        .file("a.toml", "settings.motd = 'a'");
    sandbox.run("check .").finds(&["warning[own-config]"]).says("No rule applies to 1 of them");
    sandbox.file("team/.bootdata.toml", "check.policy = '../policy/p.toml'").run("check .").finds(&["error[policy]"]);
}

#[test]
fn a_target_fills_in_only_what_a_document_leaves_open() {
    let class = "kind: EC2NodeClass\napiVersion: karpenter.k8s.aws/v1\nspec: {amiSelectorTerms: [{alias: bottlerocket@v1.50.0}]}";
    let sandbox = configured(
        "variant = 'aws-k8s-1.33'\nos-version = '1.64.0'\n[[check.override]]\npaths = 'ecs/**'\nvariant = 'aws-ecs-2'",
    )
    .file("a.toml", ADMIN_ON)
    .file("b.toml", format!("target.variant = 'aws-k8s-1.34-nvidia'\n{ADMIN_ON}"))
    .file("c.toml", "mirrors.'quay.io' = 'm.example'")
    .file("d.yaml", class)
    .file("e.yaml", class.replace("bottlerocket@v1.50.0", "al2023@latest"))
    .file("ecs/f.toml", ADMIN_ON)
    .file("ecs/g.yaml", class)
    .file("registries.yaml", "mirrors: {docker.io: {endpoint: ['https://m.example']}}");
    let targets = |flags: &str| {
        let found = sandbox.run(&format!("check . {flags} --format json")).ok().json();
        json!(Vec::from_iter(found["documents"].as_array().unwrap().iter().map(|it| [&it["variant"], &it["version"]])))
    };
    let expected = json!([
        ["aws-k8s-1.33", "1.64.0"],
        ["aws-k8s-1.34-nvidia", "1.64.0"],
        ["aws-k8s-1.33", "1.64.0"],
        ["aws-k8s-1.33", "1.50.0"],
        [null, null],
        ["aws-ecs-2", "1.64.0"],
        ["aws-k8s", "1.50.0"],
        [null, null],
    ]);
    assert_eq!(targets(""), expected);
    assert_eq!(targets("--variant aws-k8s-1.32")[5], json!(["aws-k8s-1.32", "1.64.0"]));
    assert_eq!(targets("--kubernetes 1.34")[0], json!(["aws-k8s-1.34", "1.64.0"]));
}

#[test]
fn a_fleet_wins_over_it_and_a_members_spec_selects_an_override() {
    let fleet = "[fleet]\nspec = 'specs/a.toml'\n[groups.a]\n[clusters.a]\n";
    let sandbox = configured("[[check.override]]\npaths = 'specs'\nstrict = true")
        .file("specs/a.toml", WARNING)
        .file("fleet.toml", fleet);
    assert_eq!(sandbox.run("check fleet.toml").code, 1);
    sandbox.file("fleet.toml", format!("{fleet}strict = false")).run("check fleet.toml").ok();
}

#[test]
fn template_and_complete_mean_what_their_flags_mean() {
    configured("template = true").file("a.toml", "[settings.kubernetes]\nmax-pods = ${a}").run("check . --strict").ok();
    let sandbox = configured("complete = true\nstrict = true").file("a.toml", "settings.kubernetes.cluster-name = 'a'");
    sandbox.run("check .").says("error[cannot-join]");
    sandbox.run("explain --settings .").ok();
}

#[test]
fn other_commands_see_the_same_documents_and_render_ignores_it() {
    let sandbox = configured("exclude = 'bad.toml'\nvariant = 'aws-ecs-2'")
        .file("a.toml", "target.via = 'ec2'\nsettings.motd = 'a'");
    sandbox.shell("git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a").ok();
    let sandbox = sandbox.file("bad.toml", ERROR);
    sandbox.run("explain --settings .").ok().says("# aws-ecs-2 at");
    sandbox.run("diff --base HEAD . --fail-on-new").ok();
    let sandbox = sandbox.file(".bootdata.toml", "[chek]");
    sandbox.run("diff --base HEAD .").fails(1).says("error[invalid-config]");
    sandbox.run("render a.toml").ok();
}

#[test]
fn a_fault_is_an_error_on_its_line() {
    for (check, line, says) in [
        ("exlude = []", 2, "did you mean `exclude`?"),
        ("policies = []", 2, "`policy`"),
        ("strict = 'yes'", 2, "must be `true` or `false`"),
        ("allow = ['endpoint-pth']", 2, "did you mean `endpoint-path`?"),
        ("allow = ['policy']", 2, "cannot be allowed here"),
        ("via = 'karpentr'", 2, "did you mean `karpenter`?"),
        ("policy = ['missing.toml']", 2, "cannot read `missing.toml`"),
        ("exclude = ['a/[']", 2, "unclosed"),
        ("[[check.overide]]\npaths = 'a'", 2, "did you mean `override`?"),
        ("[check.override]\npaths = 'a'", 2, "`[[check.override]]`"),
        ("[[check.override]]\nvariant = 'aws-ecs-2'", 2, "has no `paths`"),
        ("[[check.override]]\npath = 'a'", 3, "did you mean `paths`?"),
        ("[chekc]", 2, "did you mean `check`?"),
        ("strict = ", 2, "error[toml-syntax]"),
    ] {
        let run = configured(check).run("check .");
        assert_eq!(
            (run.says(says).says(&format!(".bootdata.toml:{line}:")).code, run.findings().len()),
            (1, 1),
            "{check}"
        );
        configured(check).run("check . --no-config").ok();
    }
    Sandbox::new().file(".bootdata.toml", "strict = true").run("check .").says("move it beneath `[check]`");
}

#[test]
fn it_is_read_as_people_save_it() {
    let text = "[check]\r\nstrict = true";
    for bytes in [format!("\u{FEFF}{text}").into_bytes(), utf16(text)] {
        let run = Sandbox::new().file(".bootdata.toml", bytes).file("a.toml", WARNING).run("check .");
        assert_eq!(run.finds(&["warning[endpoint-path]"]).code, 1);
    }
}
