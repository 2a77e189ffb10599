//! The evidence, in each format.

use pulldown_cmark::{Event, Options, Parser, Tag};

use super::{ADMIN_ON, NO_ADMIN, node_class, with_rule};
use crate::support::Sandbox;

fn repository() -> Sandbox {
    with_rule(&format!("{NO_ADMIN}\n[[rule]]\nid = 'hub'\nmirrored = ['docker.io']"))
        .file(".bootdata.toml", "check = { policy = ['policy/p.toml'], exclude = ['tests'] }")
        .file("a.toml", ADMIN_ON)
        .file("b.tftpl", "[settings]\nmotd = 'a'\n${more}\n")
        .file("c.toml", "mirrors.'docker.io' = 'm.example'\nsettings.kubernetes.maxPods = 1")
        .file("d.yaml", node_class("al2023@latest", ""))
        .file("tests/e.toml", ADMIN_ON)
}

#[test]
fn the_page_has_every_group_against_every_rule() {
    let run = repository().run("check . --format markdown");
    assert_eq!(run.code, 1);
    insta::assert_snapshot!(run.stdout().replace(env!("CARGO_PKG_VERSION"), "VERSION"));
}

#[test]
fn json_and_sarif_carry_the_same() {
    let sandbox = repository();
    let (json, sarif) = (sandbox.run("check . --format json").json(), sandbox.run("check . --format sarif").json());
    assert_eq!(json["evidence"], sarif["runs"][0]["properties"]["evidence"]);
    let expected = serde_json::json!({
        "policy": "policy/p.toml", "rule": "r", "result": "fail", "basis": "user-data", "file": "a.toml", "line": 2,
        "detail": "`settings.host-containers.admin.enabled` is `true`, and must be `false`",
    });
    assert_eq!(json["evidence"]["groups"][0]["results"][0], expected);
    assert_eq!(json["evidence"]["excluded"], serde_json::json!(["tests/e.toml"]));
    let rules = |findings: &serde_json::Value, pointer: &str| {
        Vec::from_iter(findings.as_array().unwrap().iter().filter_map(|it| it.pointer(pointer).cloned()))
    };
    assert_eq!(rules(&json["findings"], "/rule"), ["hub", "r", "r", "hub", "hub"]);
    assert_eq!(rules(&json["findings"], "/rule"), rules(&sarif["runs"][0]["results"], "/properties/rule"));
}

#[test]
fn rules_that_are_undecided_for_one_cause_are_shown_once() {
    repository().run("check b.tftpl -q").finds(&["warning[policy-undecided]"]).says("also for hub");
}

#[test]
fn the_page_names_the_commit() {
    let sandbox = repository().env("PATH", "/usr/bin:/bin");
    let commit = sandbox.shell(
        "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a && git rev-parse HEAD",
    );
    let line = format!("from commit `{}`", commit.stdout().trim());
    sandbox.run("check . --format markdown").says(&format!("{line}."));
    sandbox.file("new.toml", ADMIN_ON).run("check . --format markdown").says(&format!("{line}, with changes"));
}

#[test]
fn no_text_of_a_file_becomes_markup() {
    let name = r"a` | pass | [b](http://c) <img> \| @d";
    let class = node_class("bottlerocket@latest", "").replace("{name: a}", &format!("{{name: '{name}'}}"));
    let page = with_rule("mirrored = 'docker.io'").file("a.yaml", class).run("check . --format markdown").stdout();
    let events = Vec::from_iter(Parser::new_ext(&page, Options::ENABLE_TABLES));
    let is_markup =
        |it: &Event<'_>| matches!(it, Event::Start(Tag::Link { .. }) | Event::InlineHtml(_) | Event::Html(_));
    assert!(!events.iter().any(is_markup), "{page}");
    assert!(
        events.iter().any(|it| matches!(it, Event::Code(text) if text.starts_with("a | pass") && text.ends_with("@d"))),
        "{page}"
    );
}

#[test]
fn a_page_without_a_policy_says_so() {
    let sandbox = Sandbox::new().file("a.toml", ADMIN_ON);
    sandbox.run("check . --format markdown").ok().says("No policy was applied");
    assert!(sandbox.run("check . --format json").json().get("evidence").is_none());
}
