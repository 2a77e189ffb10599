//! Boot mode on a model of the node that applies things in the OS's order, over two boots.

use serde_json::{Value, json};

use crate::render::boot::{SPEC, boot, merge, with_secrets};
use crate::support::{CANARY, Sandbox};

/// The settings, which last from one boot to the next.
struct Node(Value);

impl Node {
    /// The API answers 422 to a commit that sets nothing.
    fn commit(&mut self, settings: &Value) -> Result<(), String> {
        fn sets_something(value: &Value) -> bool {
            value.as_object().is_none_or(|table| table.values().any(sets_something))
        }
        merge(&mut self.0, settings);
        if sets_something(settings) { Ok(()) } else { Err("422: nothing to commit".to_owned()) }
    }

    /// The entries of `group` that run now, in the order of their names. Each `once` turns into `off`.
    fn start(&mut self, group: &str) -> Vec<(String, Value)> {
        let entries = self.0.get_mut(group).and_then(Value::as_object_mut).into_iter().flatten();
        let mut started = Vec::new();
        for (name, entry) in entries.filter(|(_, entry)| entry["mode"] == "once" || entry["mode"] == "always") {
            started.push((name.clone(), entry.clone()));
            if entry["mode"] == "once" {
                entry["mode"] = json!("off");
            }
        }
        started.sort_by(|(first, _), (second, _)| first.cmp(second));
        started
    }

    fn generate_defaults(&mut self) {
        for (_, container) in
            self.0.get_mut("bootstrap-containers").and_then(Value::as_object_mut).into_iter().flatten()
        {
            container.as_object_mut().unwrap().entry("source").or_insert(json!("default"));
        }
    }

    /// Returns what ran, apart from the command that applies `document`.
    fn boot(&mut self, document: &Value) -> Result<Vec<String>, String> {
        self.generate_defaults();
        let mut ran = Vec::new();
        for (name, command) in self.start("bootstrap-commands") {
            match command["commands"][0][1] == "apply" {
                true => self.commit(document)?,
                false => ran.push(format!("command {name}")),
            }
        }
        for (name, container) in self.start("bootstrap-containers") {
            let image = container["source"].as_str().ok_or(format!("`{name}` has no image"))?;
            ran.push(format!("container {name} from {image} with {}", container["user-data"]));
        }
        Ok(ran)
    }
}

/// What ran on each boot, and the settings at the end.
fn two_boots(user_data: &Value, document: &Value) -> Result<([Vec<String>; 2], Value), String> {
    let mut node = Node(json!({}));
    node.commit(user_data)?;
    let ran = [node.boot(document)?, node.boot(document)?];
    let settings = node.0.as_object_mut().unwrap();
    settings.remove("bootstrap-commands");
    settings.retain(|_, group| *group != json!({ "credentials": [] }));
    Ok((ran, node.0))
}

const ONCE: &str =
    "settings.bootstrap-containers.a = { mode = 'once', user-data = { value = 'SCRIPT', encode = 'base64' } }\n";

#[test]
fn both_boots_go_as_they_do_with_inline_secrets() {
    let command = "settings.bootstrap-commands.b = { mode = 'once', commands = [['apiclient', 'set', 'motd=a']] }\n";
    let off = ONCE.replace("once", "off").replace("SCRIPT", &format!("TOKEN={CANARY}"));
    let host = "settings.host-containers.a = { enabled = true, source = 'r.example/a:1', user-data = 'VE9LRU49dA==' }";
    let with_logins = "registries.'h.example' = { username = 'u', password = 'p' }";
    for spec in ["settings.motd = 'a'", ONCE, &off, host, SPEC, &format!("{ONCE}{command}{with_logins}")] {
        for store in ["ssm://a", "secretsmanager://a"] {
            let sandbox =
                with_secrets(Sandbox::new(), CANARY).file("inline.toml", spec).file("boot.toml", boot(store) + spec);
            let document = sandbox.run("publish boot.toml --print").settings();
            assert_eq!(
                two_boots(&sandbox.run("render boot.toml").settings(), &document).unwrap(),
                two_boots(&sandbox.run("render inline.toml").settings(), &Value::Null).unwrap(),
                "{spec}"
            );
        }
    }
}

#[test]
fn the_model_shows_why_an_empty_document_and_a_stored_container_do_not_work() {
    let user_data = Sandbox::new().render(&boot("ssm://a")).settings();
    assert!(two_boots(&user_data, &json!({})).unwrap_err().starts_with("422"));
    let stored = |container| json!({ "bootstrap-containers": { "a": container } });
    assert_eq!(two_boots(&user_data, &stored(json!({ "mode": "once" }))).unwrap_err(), "`a` has no image");
    let ([first, second], _) = two_boots(&user_data, &stored(json!({ "mode": "once", "source": "i" }))).unwrap();
    assert_eq!((first.len(), second.len()), (1, 1));
}

#[test]
fn a_bootstrap_container_with_a_secret_is_refused_with_the_alternatives() {
    let from_source =
        "settings.bootstrap-containers.a = { mode = 'always', user-data = { from = 'env://S', encode = 'base64' } }";
    for spec in [&ONCE.replace("SCRIPT", &format!("TOKEN={CANARY}")), from_source] {
        let sandbox = Sandbox::new().env("S", CANARY).file("node.toml", boot("ssm://a") + spec);
        for line in ["render node.toml", "publish node.toml --print", "check node.toml"] {
            assert_eq!(sandbox.run(line).says("error[boot-delivery]").says("deliver = \"inline\"").code, 1);
        }
    }
}

#[test]
fn the_login_for_a_bootstrap_image_may_come_too_late() {
    let spec = |image: &str| {
        let container = format!("settings.bootstrap-containers.a = {{ mode = 'once', source = '{image}' }}");
        boot("ssm://a") + "registries.'h.example'.login = 'env://L'\n" + &container
    };
    Sandbox::new().render(&spec("h.example/a:1")).fails(1).says("error[boot-race]");
    let private_ecr = spec("111122223333.dkr.ecr.us-east-1.amazonaws.com/a:1");
    Sandbox::new().render(&private_ecr).ok().finds(&["note[publish]"]);
}

#[test]
fn finished_user_data_says_where_its_logins_come_from() {
    let user_data = Sandbox::new().render(&(boot("secretsmanager://prod/a") + SPEC)).ok().stdout();
    let sandbox = Sandbox::new().file("data.toml", user_data);
    sandbox
        .run("check data.toml --strict --verbose")
        .ok()
        .finds(&["note[not-read]"])
        .says("fetched at boot from `secretsmanager://prod/a`")
        .says(r#"["apiclient", "apply", "secretsmanager://prod/a"]"#);
    let run = sandbox.run("explain data.toml quay.io/a:1");
    assert!(!run.ok().says("fetched at boot from secretsmanager://prod/a").stdout().contains("no login"));
    assert_eq!(sandbox.run("explain data.toml --format json").json()["fetched_at_boot"], "secretsmanager://prod/a");
}
