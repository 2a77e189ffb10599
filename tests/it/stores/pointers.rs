//! Fields of JSON and YAML sources, and the faults of `sops://` that need no real program.

use crate::support::{CANARY, Run, Sandbox, encoded, utf16};

fn pick(content: impl AsRef<[u8]>, selector: &str) -> Run {
    let spec = format!("registries.'h.example' = {{ username = 'u', password.from = 'source#{selector}' }}");
    Sandbox::new().file("source", content).render(&spec)
}

#[track_caller]
fn picks(content: impl AsRef<[u8]>, selector: &str, password: &str) {
    assert_eq!(pick(content, selector).logins(), [format!("h.example u:{password}")]);
}

#[test]
fn a_pointer_reaches_into_json_and_yaml() {
    picks(r#"{"a": {"b": [1, {"c": "x"}]}}"#, "/a/b/1/c", "x");
    picks("a:\n  b:\n    - 1\n    - c: x\n", "/a/b/1/c", "x");
    picks(r#"{"a/b": {"c~d": "x"}}"#, "/a~1b/c~0d", "x");
    picks(r#"{"a": "{\"b\": \"x\"}"}"#, "/a/b", "x");
    picks("base: &base {b: x}\na: *base\n", "/a/b", "x");
    picks("---\n# A comment\na: x\n", "a", "x");
    picks("\u{feff}a:\r\n  b: x\r\n", "/a/b", "x");
    picks(utf16("a:\r\n  b: x\r\n"), "/a/b", "x");
}

#[test]
fn a_key_with_the_literal_name_wins() {
    picks(r#"{"/a/b": "literal", "a": {"b": "nested"}}"#, "/a/b", "literal");
    picks(r#"{"a.b": "literal", "a": {"b": "nested"}}"#, "a.b", "literal");
}

#[test]
fn a_kubernetes_secret_is_decoded_however_its_field_is_named() {
    let secret = format!("kind: Secret\nmetadata: {{name: n}}\ndata: {{password: {}}}\n", encoded("x"));
    for selector in ["password", "/password", "/data/password"] {
        picks(&secret, selector, "x");
    }
    picks(&secret, "/metadata/name", "n");
}

#[test]
fn a_yaml_value_arrives_as_it_was_typed_or_is_refused() {
    for typed in ["012345", "no", "Off", "True", "1.10", "1e3", "0x1F", "1_000", "12:30", "2026-01-01", "a#b"] {
        picks(format!("a:\n  b: {typed}\n"), "/a/b", typed);
    }
    for typed in [
        "~",
        "null",
        ".inf",
        &format!("!{CANARY}"),
        &format!("#{CANARY}"),
        &format!("*{CANARY}"),
        &format!("[{CANARY}]"),
    ] {
        pick(format!("a:\n  b: {typed}\n"), "/a/b").fails(1).finds(&["error[source-content]"]).says("in quotes");
    }
}

#[test]
fn a_login_may_be_nested_in_either_format() {
    let login = |content: &str, selector: &str| {
        Sandbox::new().file("source", content).render(&format!("registries.'h.example'.login = 'source{selector}'"))
    };
    for (content, selector) in [
        ("harbor:\n  username: u\n  password: 012345\n", "#/harbor"),
        ("harbor:\n  username: u\n  password: 012345\n", "#harbor"),
        ("username: u\npassword: 012345\n", ""),
        (r#"{"a": {"harbor": {"username": "u", "password": "012345"}}}"#, "#/a/harbor"),
        ("a:\n  harbor: u:012345\n", "#/a/harbor"),
    ] {
        assert_eq!(login(content, selector).logins(), ["h.example u:012345"], "{content}");
    }
    login("harbor:\n  username: u\n  password: ~\n", "#/harbor").fails(1).says("in quotes");
}

#[test]
fn a_missing_field_gets_a_suggestion_and_no_value_is_shown() {
    let content = format!("harbor:\n  password: {CANARY}\n");
    pick(&content, "/harbor/pasword").fails(1).says("did you mean `#/harbor/password`?");
    pick(&content, "harbor.password").fails(1).says("such as `#/harbor/password`");
    pick(&content, "/harbor").fails(1).says("not one value");
    pick(&content, "/harbor/password/a").fails(1).says("no fields of its own");
    pick(format!("a: [{CANARY}\nb: c"), "/b").fails(1).says("not valid YAML");
}

#[test]
fn only_a_command_that_reads_secrets_needs_sops() {
    let sandbox = Sandbox::new().env("PATH", "/nowhere").file("secrets.yaml", "a: b");
    let sandbox = sandbox.file("node.toml", "registries.'h.example'.login = 'sops://secrets.yaml'");
    sandbox.run("render node.toml").fails(3).finds(&["error[missing-program]"]).says("is not on the `PATH`");
    sandbox.run("check node.toml").ok().finds(&["note[not-read]"]);
    sandbox.run("render node.toml --redact").ok();
    sandbox.render("registries.'h.example'.login = 'sops://absent.yaml'").fails(1).finds(&["error[source-not-found]"]);
}
