//! `check` on a folder, and its output for CI.

use serde_json::json;

use crate::discover::host_files::faults;
use crate::support::{Sandbox, in_repository};

const FAULTY: &str = "[settings.kubernetes]\nmaxPods = 58\n";

/// Files that have some of the words of user data or of a spec, and are neither.
const OTHER_FILES: [(&str, &str); 10] = [
    ("mise.toml", "[settings]\nexperimental = true\n[settings.python]\ncompile = false\n[tools]\nnode = '22'\n"),
    ("app.toml", "[settings.network]\nport = 80\n[settings.updates]\nchannel = 'beta'\n"),
    ("tool.toml", "[settings.kubernetes]\ncontext = 'a'\nnamespace = 'b'\n"),
    (".cargo/config.toml", "[target.x86_64-unknown-linux-gnu]\nlinker = 'cc'\n[registries.corp]\nindex = 'a'\n"),
    ("bottlerocket/Cargo.toml", "[package]\nname = 'a'\n[dependencies]\nsettings-defaults = '1'\n"),
    ("install.sh.tpl", "#!/bin/bash\n/etc/eks/bootstrap.sh ${name}\n"),
    ("README.md", "[settings.kubernetes]\nmaxPods = 58\n"),
    (
        "main.tf",
        "module \"a\" {\n  bootstrap_extra_args = \"--use-max-pods false\"\n  key = file(\"missing.pem\")\n}\n",
    ),
    ("broken.tf", "a = file(\n"),
    ("program", "\0\u{1}[settings.kubernetes]\nmaxPods = 58\n"),
];

fn with_other_files() -> Sandbox {
    OTHER_FILES.iter().fold(Sandbox::new(), |sandbox, (name, text)| sandbox.file(name, text))
}

#[test]
fn other_files_are_passed_over_and_the_last_line_says_so() {
    let sandbox = with_other_files()
        .file(".gitignore", "rendered/\n")
        .file("rendered/a.toml", FAULTY)
        .file(".terraform/modules/a.toml", FAULTY)
        .pipe("pipe.toml");
    let run = sandbox.run("check .");
    assert_eq!((run.code, run.stdout().as_str(), run.stderr.as_str()), (0, "", "No user data was found.\n"));
    sandbox.run("check rendered").finds(&["error[unknown-setting]"]);
}

#[test]
fn the_walk_goes_on_past_a_file_that_cannot_be_parsed() {
    let run = with_other_files()
        .file("a.tf", format!("a = <<E\n{FAULTY}E\nb = [\n"))
        .file("b.yaml", "kind: EC2NodeClass\nspec:\n\tuserData: a\n")
        .file("c.toml", b"# caf\xE9\n[settings.kubernetes]\nmax-pods = 1\n")
        .file("d/user-data", FAULTY)
        .file("e.toml", "[settings.kubernetes]\nmax-pods = 58\n")
        .run("check .");
    run.finds(&[
        "error[unreadable-file]",
        "error[unreadable-file]",
        "error[unreadable-file]",
        "error[unknown-setting]",
    ]);
    assert_eq!(
        (run.code, run.stderr.as_str()),
        (1, "Checked 2 documents in 2 files: 4 errors. Coverage: 2 in full, 0 in part, 3 not at all.\n")
    );
}

#[test]
fn a_layer_is_checked_once_and_only_inside_its_specs() {
    let sandbox = Sandbox::new()
        .file("base.toml", format!("registries.'h.example'.username = 'u'\n{FAULTY}"))
        .file("a.toml", "extends = ['base.toml']\nregistries.'h.example' = { username = 'u', password = 'p' }")
        .file("z.toml", "extends = ['base.toml']\nregistries.'h.example' = { username = 'u', password = 'q' }")
        .file("gpu.toml.tera", "[settings.kubernetes]\nmax-pods = {{ pods }}\n");
    let run = sandbox.run("check . --format json");
    assert_eq!(faults(&run).iter().map(|it| &it["file"]).collect::<Vec<_>>(), ["base.toml"]);
    assert_eq!(run.stderr, "Checked 3 documents in 3 files: 1 error. Coverage: 2 in full, 1 in part, 0 not at all.\n");
    sandbox.run("check . --var-json pods=1").says("Coverage: 3 in full");
}

#[test]
fn the_examples_of_this_repository_are_clean() {
    let run = Sandbox::new().run_with(&["check", &in_repository("examples"), "--format", "json"], b"");
    assert_eq!(faults(&run), [json!(null); 0]);
    assert!(run.json()["documents"].as_array().unwrap().len() >= 8);
}

#[test]
fn a_named_file_must_hold_user_data_except_in_the_pre_commit_hook() {
    let sandbox = with_other_files().file("a.tftpl", FAULTY);
    sandbox.run("check main.tf").finds(&["error[no-user-data]"]);
    for name in ["mise.toml", "install.sh.tpl", "README.md", "broken.tf"] {
        assert_eq!(sandbox.run(&format!("check {name}")).code, 1, "{name}");
    }
    let hooks = std::fs::read_to_string(in_repository(".pre-commit-hooks.yaml")).unwrap()
        + &std::fs::read_to_string(in_repository("scripts/pre-commit-hook")).unwrap().replace(" \"$@\"", "");
    let calls = hooks.lines().filter(|line| line.starts_with("  entry: bootdata") || line.starts_with("exec "));
    let entries: Vec<&str> = calls.map(|line| &line[line.find("check").unwrap()..]).collect();
    assert_eq!(entries.len(), 2);
    for entry in entries {
        let others = OTHER_FILES.map(|(name, _)| name).join(" ");
        sandbox.run(&format!("{entry} {others}")).ok().finds(&[]);
        sandbox.run(&format!("{entry} {others} a.tftpl")).finds(&["error[unknown-setting]"]);
    }
}

#[test]
fn sarif_has_each_finding_with_its_rule_and_place() {
    let run = Sandbox::new().file("node groups/a.tftpl", FAULTY).run("check . --format sarif");
    let log = run.json();
    let (result, rules) = (&log["runs"][0]["results"][0], &log["runs"][0]["tool"]["driver"]["rules"]);
    assert_eq!((&log["version"], &result["level"], run.code), (&json!("2.1.0"), &json!("error"), 1));
    assert_eq!((&result["ruleId"], &result["ruleIndex"]), (&rules[0]["id"], &json!(0)));
    let place = json!({ "artifactLocation": { "uri": "node%20groups/a.tftpl" }, "region": { "startLine": 2, "startColumn": 1 } });
    assert_eq!(result["locations"][0]["physicalLocation"], place);
}

#[test]
fn deep_nesting_and_many_branches_end_with_a_message() {
    let heredoc = format!("b = <<E\n{FAULTY}E\n");
    for (name, text, said) in [
        ("a.tf", format!("a = {}\n{heredoc}", "[".repeat(100_000)), "not valid HCL"),
        ("a.tf", format!("a = {}1\n{heredoc}", "1 + ".repeat(200_000)), "error["),
        ("a.tf", format!("a = {}1\n{heredoc}", "a ? 1 : ".repeat(100_000)), "error["),
        ("a.tf", format!("a = {}1\n{heredoc}", "!".repeat(200_000)), "error["),
        ("a.tftpl", format!("{FAULTY}{}", "${".repeat(500_000)), "error["),
        (
            "a.tftpl",
            (0..5000).fold(FAULTY.to_owned(), |text, it| text + &format!("%{{ if a{it} }}# {it}\n")),
            "only 64 of the ways",
        ),
    ] {
        Sandbox::new().file(name, text).run("check .").says(said);
    }
}
