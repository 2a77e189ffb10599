//! What a user sees for a faulty spec.

use crate::support::{Sandbox, render};

#[test]
fn one_run_shows_every_fault_with_its_line_and_a_hint() {
    let spec = r#"[target]
variant = "aws-k8s-1.33"
via = "karpentr"

[mirror]
"quay.io" = "harbor.example.com"

[mirrors]
docker.io = "harbor.example.com"

[registries."harbor.example.com"]
username = "robot"
pasword = "CANARY-7f3a9"

[registries."ghcr.io"]
login = "env://GHCR_LOGIN"

[settings.kubernetes]
maxPods = 58
"#;
    insta::assert_snapshot!(render(spec).fails(1).stderr);
}

#[test]
fn faults_past_a_syntax_error_are_found_too() {
    let spec = "[settings.container-registry.mirrors]\nregistry = \"docker.io\"\n[settings.pki.ca]\ndata = \
                \"abc\ntrusted = \"true\"\n";
    render(spec).fails(1).finds(&["error[wrong-type]", "error[toml-syntax]", "error[wrong-type]"]);
}

#[test]
fn wrong_types_and_contradictions_are_refused() {
    for spec in [
        "format = 2",
        "extends = [1]",
        "allow = [\"no-such-code\"]",
        "allow = [\"source-not-found\"]",
        "mirrors = \"h.example\"",
        "mirrors.\"docker.io\" = []",
        "mirrors.\"docker.io\" = 5",
        "mirrors.\"docker.io\".host-login = true",
        "target.os = \"windows\"",
        "target.version = 1.64",
        "target.variant = \"aws-k9s-1.33\"",
        "registries.\"*\".plain-http = true",
        "registries.\"h.example\".plain-http = \"true\"",
        "registries.\"h.example\" = { login = \"a\", identity-token = \"CANARY-7f3a9\" }",
        "settings.motd = { from = \"a\", value = \"b\" }",
        "settings.motd = { value = \"b\", encode = \"hex\" }",
        "settings = 1",
    ] {
        render(spec).fails(1).finds(&["error[invalid-spec]"]);
    }
}

#[test]
fn a_table_that_is_left_out_is_never_left_out_silently() {
    render("[settings]\n[kernel.sysctl]\na = \"1\"").fails(1).finds(&["error[ignored-table]"]);
    render("[target]\n[k3s]\na = 1").fails(1).finds(&["error[ignored-table]"]).says("os = \"k3s\"");
    render("target.os = 'k3s'\nsettings.pki.a.trusted = true").fails(1).finds(&["error[ignored-table]"]);
    render("[settings]\n[target]\n[k3s]\na = 1").ok().finds(&["warning[ignored-table]"]);
    render("[target]\n[kernel.sysctl]\na = \"1\"").fails(1).says("did you mean `settings.kernel`?");
    render("").ok().finds(&["warning[empty-user-data]"]);
}

#[test]
fn a_wrong_call_exits_with_2() {
    let sandbox = Sandbox::new().file("a.toml", "[settings]");
    for line in [
        "render",
        "render a.toml a.toml",
        "render a.toml --variant x",
        "render a.toml --encode hex",
        "render a.toml --allow x",
        "render - --with -",
    ] {
        sandbox.run(line).fails(2);
    }
}

#[test]
fn text_from_the_input_cannot_reach_the_terminal_as_an_escape() {
    let run = render("[target]\n\"\\u001b[31m\" = 1\n[settings]\nmotd = \"\u{1b}[2J\"");
    assert!(!run.fails(1).stderr.contains('\u{1b}'));
}
