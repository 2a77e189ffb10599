//! How the documents of two folders are paired, and which findings are new.

use serde_json::json;

use super::surroundings::assert_verdicts;
use super::{edited, verdicts};
use crate::support::Sandbox;

fn group(name: &str, pods: &str) -> String {
    format!(
        "resource \"aws_launch_template\" \"{name}\" {{\n  user_data = base64encode(\"[settings.kubernetes]\\nmax-pods = {pods}\\n\")\n}}\n"
    )
}

#[test]
fn documents_are_paired_by_file_and_name_and_through_renames() {
    let long = |pods: u8| format!("[settings.kubernetes]\ncluster-domain = 'cluster.example'\nmax-pods = {pods}\n");
    let sandbox = Sandbox::new()
        .file("old/a/main.tf", group("kept", "1") + &group("edited", "2") + &group("moved", "3") + &group("gone", "4"))
        .file("new/a/main.tf", group("fresh", "5") + &group("edited", "6") + &group("kept", "1"))
        .file("new/a/more.tf", group("moved", "3"))
        .file("old/b/main.tf", group("kept", "7"))
        .file("new/c/main.tf", group("kept", "7"))
        .file("old/first.toml", long(8))
        .file("new/second.toml", long(9))
        .file("old/alone.toml", "settings.motd = 'a'")
        .file("new/unlike.toml", "settings.kernel.lockdown = 'none'");
    let run = sandbox.run("diff old new --format json --exit-code");
    let expected = [
        "aws_launch_template.fresh added",
        "aws_launch_template.edited changed",
        "new/second.toml changed",
        "new/unlike.toml added",
        "aws_launch_template.gone removed",
        "old/alone.toml removed",
    ];
    assert_eq!((verdicts(&run), run.code), (expected.map(String::from).into(), 4));
    sandbox.run("diff old new").says("new/second.toml (was in old/first.toml): changed");
    assert_eq!(verdicts(&sandbox.run("diff old new --format json --only *.edited")), [expected[1]]);
    sandbox.run("diff old new --only nothing").fails(2);
    sandbox.run("diff old new/second.toml").fails(2).says("is no folder");
    let of_files = sandbox.run("diff old/a/main.tf new/a/main.tf --format json");
    assert_eq!(verdicts(&of_files), [expected[0], expected[1], "aws_launch_template.moved removed", expected[4]]);
}

#[test]
fn only_a_removal_or_a_replacement_gives_status_4() {
    let sandbox =
        Sandbox::new().file("old/main.tf", group("a", "1")).file("new/main.tf", group("a", "1") + &group("b", "1"));
    sandbox.run("diff old new --exit-code").ok().says("No node is replaced.");
    let run = sandbox.run("diff new old --exit-code");
    assert!(run.code == 4 && !run.stdout().contains("No node is replaced"), "{}", run.stdout());
    sandbox
        .file("new/user-data.toml", "settings.motd = 'a'")
        .run("diff old new")
        .says("unless added user data goes to existing nodes");
    Sandbox::new().file("old/a", "").file("new/a", "").run("diff old new").ok().says("No user data was found");
}

#[test]
fn user_data_that_a_resource_gains_is_a_change() {
    let sandbox = Sandbox::new()
        .file("old/main.tf", "resource \"aws_launch_template\" \"a\" {}\n")
        .file("new/main.tf", group("a", "1"));
    let sandbox = sandbox.file("old/values.yaml", "pools: {a: {size: 1}}");
    let sandbox =
        sandbox.file("new/values.yaml", "pools: {a: {size: 1, userData: \"[settings.kubernetes]\\nmax-pods = 1\"}}");
    for sides in ["old new", "new old"] {
        assert_eq!(
            verdicts(&sandbox.run(&format!("diff {sides} --format json"))),
            ["aws_launch_template.a changed", "pools changed"]
        );
    }
    sandbox.run("diff old/main.tf new/main.tf").ok().says("+ settings.kubernetes.max-pods = 1");
}

#[test]
fn a_file_that_cannot_be_read_is_unknown_only_if_it_has_changed() {
    let text = group("a", "1");
    let broken = edited(&[("main.tf", &text)], ["}\n", ""]).run("diff old new --format json --fail-on-new");
    assert_eq!(
        (verdicts(&broken), broken.code),
        (vec!["new/main.tf unknown".to_owned(), "aws_launch_template.a unknown".to_owned()], 1)
    );
    let with_image = text.replace("{\n", "{\n  image_id = \"ami-1\"\n");
    let mended = edited(&[("main.tf", &with_image)], ["}\n", ""]).run("diff new old --format json");
    assert!(verdicts(&mended).iter().all(|it| it.ends_with(" unknown")), "{}", mended.stdout());
    let files =
        [("main.tf", &text[..text.len() - 2]), ("spec.toml", "extends = ['missing.toml']\n[mirrors]\n"), ("b", "1")];
    edited(&files, ["1", "1"]).run("diff old new --fail-on-new --exit-code").ok().says("2 same");
    let files =
        [("spec.toml", "extends = ['base.tera', 'missing.toml']\n[mirrors]\n"), ("base.tera", "settings.motd = 'a'")];
    let layer = edited(&files, ["'a'", "'b'"]).run("diff old new --format json");
    assert!(verdicts(&layer).contains(&"new/spec.toml unknown".to_owned()), "{}", layer.stdout());
}

#[test]
fn only_new_findings_are_listed_and_can_fail() {
    let files =
        [("a.toml", "[settings.kubernetes]\nmaxPods = 1\n"), ("b.toml", "[settings.kubernetes]\nmax-pods = 1\n")];
    let moved = edited(&files, ["maxPods", "registry-qps = 2\nmaxPods"]);
    assert_eq!(
        moved.run("diff old new --format json --fail-on-new").ok().json()["members"][0]["new_findings"],
        json!([])
    );

    let sandbox = edited(&files, ["max-pods", "registryQps"]);
    let members = &sandbox.run("diff old new --format json").ok().json()["members"];
    let finding = &members[1]["new_findings"][0];
    assert_eq!(
        json!([members[0]["new_findings"], finding["code"], finding["line"]]),
        json!([[], "unknown-setting", 2])
    );
    assert_eq!(sandbox.run("diff old new --fail-on-new --exit-code").says("The change brings 1 error.").code, 1);
    sandbox.run("diff old new --fail-on-new --allow unknown-setting").ok();
    sandbox.run("diff new old --fail-on-new").ok();
}

#[test]
fn a_spec_that_terraform_renders_is_compared_without_its_variables() {
    let call = "module \"node\" {\n  source = \"example/bootdata/external\"\n  spec = \"node.toml.tera\"\n  vars = { pods = 58 }\n}\n\
        resource \"aws_launch_template\" \"a\" {\n  user_data = module.node.user_data_base64\n}\n";
    let files =
        [("main.tf", call), ("node.toml.tera", "settings.kubernetes.max-pods = {{ pods }}\nsettings.motd = 'a'\n")];
    for (edit, expected) in [
        (["58", "110"], &["new/node.toml.tera unknown", "aws_launch_template.a unknown"][..]),
        (["'a'", "'b'"], &["new/node.toml.tera changed"]),
        (["{{ pods }}", "{{ pods + 1 }}"], &["new/node.toml.tera unknown"]),
    ] {
        assert_eq!(verdicts(&edited(&files, edit).run("diff old new --format json")), expected);
    }
    let files = [files[1], ("vars.yaml", "pods: 58\nother: 7\n")];
    assert_verdicts(&files, &[("58", "110", &["new/node.toml.tera unknown"]), ("7", "8", &[])]);
}

#[test]
fn a_spec_is_found_by_its_marked_values_and_stays_when_it_becomes_a_layer() {
    let files = [("a.toml", "[settings]\nmotd = { from = 'motd', secret = true }\n"), ("motd", "hello")];
    assert_verdicts(&files, &[("hello", "bye", &["new/a.toml changed"])]);
    let sandbox = edited(&files, ["hello", "hello"]).file("new/b.toml", "extends = ['a.toml']\n");
    assert_eq!(verdicts(sandbox.run("diff old new --format json --exit-code").ok()), ["new/b.toml added"]);
}

#[test]
fn the_committed_output_of_a_fleet_is_compared() {
    let fleet = "[fleet]\nout-dir = 'out'\n[groups.a]\nspec = 'a.toml'\n[clusters.prod]\n";
    let sandbox =
        edited(&[("fleet.toml", fleet), ("a.toml", "format = 1\nsettings.motd = 'hello'\n")], ["hello", "hello"]);
    sandbox.run("render new/fleet.toml").ok();
    sandbox.run("diff old new --exit-code").ok().says("1 member: 1 same.");
    let sandbox = sandbox.file("old/out/prod/a.toml", "[settings]\nmotd = \"stale\"\n");
    assert_eq!(verdicts(&sandbox.run("diff old new --format json")), ["prod/a unknown"]);
}
