//! Any password survives our output, a TOML 1.0 parser and the OS's unescaped templates.

use bootdata::{Input, Options};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::{decoded, entries, login_of, seeded, settings_of};

/// containerd cuts NUL bytes off both ends, so such passwords are refused.
fn awkward() -> impl Strategy<Value = String> {
    prop_oneof![r#"(["'\\#$%&<>=:\n\r\t {}\[\]a-z]|\{\{|"""|'''|\\t|\\u0041){1,24}"#, "[ -~]{1,40}", "(?s).{1,20}"]
        .prop_filter("NUL at an end", |password: &String| password.trim_matches('\0') == password)
}

fn credentials(username: &str, password: &str, variant: &str) -> Vec<Value> {
    let spec = r#"
        mirrors."public.ecr.aws" = { endpoints = "mirror.example", host-login = true }
        [registries."mirror.example"]
        username = "{{ username }}"
        password = '{{ password }}'
    "#;
    let options = Options::default().var("username", username).var("password", password).variant(variant).unwrap();
    let rendered =
        bootdata::render(&Input::memory("node.toml.tera", spec), &options).unwrap_or_else(|report| panic!("{report}"));
    entries(&settings_of(str::from_utf8(rendered.bytes()).unwrap()), "credentials")
}

/// Puts each field between double quotes as it is, and parses the result, as the node does.
fn through_toml_paste(credential: &Value) -> Value {
    let lines =
        credential.as_object().unwrap().iter().map(|(key, value)| format!("{key} = \"{}\"\n", value.as_str().unwrap()));
    settings_of(&format!("[settings]\n{}", lines.collect::<String>()))
}

/// The ECS template closes an entry's brace only after a password, and one more at the end.
fn through_ecs_paste(credentials: &[Value]) -> Value {
    let entry = |credential: &Value| {
        let field = |name: &str| credential[name].as_str();
        let password = field("password").map(|password| format!(r#","password": "{password}"}}"#));
        format!(
            r#""{}":{{"auth": "{}"{}"#,
            field("registry").unwrap(),
            field("auth").unwrap(),
            password.unwrap_or_default()
        )
    };
    serde_json::from_str(&format!("{{{}}}}}", credentials.iter().map(entry).collect::<Vec<_>>().join(","))).unwrap()
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn on_kubernetes(username in r#"[a-z$+"\\é]{1,8}"#, password in awkward()) {
        let written = credentials(&username, &password, "vmware-k8s-1.33");
        prop_assert_eq!(written.len(), 2);
        for credential in written {
            prop_assert_eq!(login_of(&through_toml_paste(&credential)), format!("{username}:{password}"));
        }
    }

    #[test]
    fn on_ecs(password in awkward()) {
        let written = credentials("robot", &password, "aws-ecs-3");
        let for_agent = through_ecs_paste(&written);
        for (credential, name) in written.iter().zip(["mirror.example", "public.ecr.aws"]) {
            prop_assert_eq!(decoded(&for_agent[name]["auth"]), format!("robot:{password}"));
            prop_assert_eq!(login_of(&through_toml_paste(credential)), format!("robot:{password}"));
        }
    }
}

#[test]
fn plain_ascii_stays_readable_and_the_rest_becomes_auth() {
    let first = |password| credentials("robot$ci", password, "aws-k8s-1.33").swap_remove(0);
    assert_eq!(
        first("a&b<c>='% $d"),
        json!({"registry": "mirror.example", "username": "robot$ci", "password": "a&b<c>='% $d"})
    );
    for password in ["a\"b", r"a\b", "a\tb", "pässword", "{\n  \"type\": \"service_account\"\n}"] {
        assert_eq!(first(password).as_object().unwrap().keys().collect::<Vec<_>>(), ["auth", "registry"]);
    }
}
