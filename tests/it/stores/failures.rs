//! What all stores have in common: the failures, the deadline and the single fetch.

use serde_json::json;

use crate::support::stub::Stub;
use crate::support::{CANARY, Sandbox, encoded};

/// A source in each store, the feature that it needs, and whether this build has that.
const STORES: [(&str, &str, bool); 4] = [
    ("secretsmanager://a", "secretsmanager", cfg!(feature = "secretsmanager")),
    ("ssm:///a/b", "ssm", cfg!(feature = "ssm")),
    ("vault://kv/a?kv=2", "vault", cfg!(feature = "vault")),
    ("k8s://./a", "kubernetes", cfg!(feature = "kubernetes")),
];

fn login_from(source: &str) -> String {
    format!("registries.\"h.example\".login = \"{source}\"\n")
}

/// Runs `test` for each store that is built in. For any other, the error must name its feature.
fn for_each_store(test: impl Fn(&str)) {
    for (source, feature, is_built_in) in STORES {
        if is_built_in {
            test(source);
        } else {
            Sandbox::new()
                .render(&login_from(source))
                .fails(1)
                .finds(&["error[missing-feature]"])
                .says(&format!("`--features {feature}`"));
        }
    }
}

#[test]
fn denial_throttling_and_nonsense_are_told_apart() {
    for (status, code) in [(403, "store-denied"), (429, "store-throttled"), (418, "store-unreachable")] {
        let stub = Stub::start(move |_| {
            Some((status, json!({"kind": "Status", "code": status, "message": CANARY, "errors": [CANARY]}).to_string()))
        });
        for_each_store(|source| {
            stub.sandbox()
                .env("AWS_MAX_ATTEMPTS", "1")
                .file("node.toml", login_from(source))
                .run("render node.toml --timeout 5")
                .fails(3)
                .finds(&[&format!("error[{code}]")])
                .says(source);
        });
    }
}

#[test]
fn an_oversized_reply_is_not_read_to_its_end() {
    let stub = Stub::start(|_| Some((200, " ".repeat(5 << 20))));
    for_each_store(|source| {
        stub.sandbox().env("AWS_MAX_ATTEMPTS", "1").render(&login_from(source)).fails(3).says("larger than 4 MiB");
    });
}

#[test]
fn one_deadline_ends_a_hang_in_every_store() {
    let built_in: Vec<&str> =
        STORES.iter().filter(|(.., is_built_in)| *is_built_in).map(|(source, ..)| *source).collect();
    let spec: String = built_in
        .iter()
        .enumerate()
        .map(|(index, source)| login_from(source).replace("h.example", &format!("h{index}.example")))
        .collect();
    let stub = Stub::start(|_| None);
    let run = stub.sandbox().file("node.toml", spec + "[settings]").run("render node.toml --timeout 6");
    assert_eq!(
        (run.stderr.matches("no answer within 6s").count(), stub.requests().len()),
        (built_in.len(), built_in.len())
    );
}

#[test]
fn each_secret_is_fetched_once() {
    let fields = json!({"username": "u", "password": "p"});
    let data = json!({"data": fields, "username": encoded("u"), "password": encoded("p")});
    let for_all = json!({"SecretString": fields.to_string(), "Parameter": {"Value": fields.to_string()}, "data": data});
    for_each_store(|source| {
        let mut answer = for_all.clone();
        if source.starts_with("k8s") {
            answer["data"].as_object_mut().unwrap().remove("data");
        }
        let stub = Stub::start(move |_| Some((200, answer.to_string())));
        let spec = format!("{}settings.motd = {{ from = \"{source}#username\" }}", login_from(source));
        let run = stub.sandbox().render(&spec);
        assert_eq!(
            (run.logins(), run.settings()["motd"].clone(), stub.requests().len()),
            (vec!["h.example u:p".to_owned()], json!("u"), 1)
        );
    });
}

#[test]
fn a_malformed_address_is_refused_before_any_call() {
    for source in [
        "ssm://a b",
        "ssm://a?version=1",
        "vault://kv",
        "vault://kv/../sys/a",
        "vault://kv/a?kv=3",
        "k8s://a",
        "k8s://a/../b",
        "arn:aws:s3:::b",
    ] {
        Sandbox::new().render(&login_from(source)).fails(1).finds(&["error[invalid-source]"]);
    }
    for fields in ["settings.motd = { from = \"vault://kv/a\" }", "trust.a = \"k8s://a/b\""] {
        Sandbox::new().render(fields).fails(1).says("pick one with `#field`");
    }
}

#[cfg(feature = "vault")]
#[test]
fn vault_gets_the_namespace_and_no_redirect_is_followed() {
    let stub = Stub::start(|_| Some((200, json!({"data": {"data": {"a": "1"}}}).to_string())));
    let spec = "settings.network.no-proxy = [{ from = \"vault://kv/x?kv=2#a\" }, { from = \
                \"vault://kv/y?kv=2&namespace=other#a\" }]";
    stub.sandbox().env("VAULT_NAMESPACE", "team/a").render(spec).ok();
    let has = |path: &str, namespace: &str| {
        stub.requests().iter().any(|request| {
            request.head.contains(path) && request.head.contains(&format!("x-vault-namespace: {namespace}"))
        })
    };
    assert!(has("/v1/kv/data/x ", "team/a") && has("/v1/kv/data/y ", "other"));

    let redirecting = Stub::start(|_| Some((307, String::new())));
    redirecting.sandbox().render(&login_from("vault://kv/a")).fails(3).says("redirects");
    assert_eq!(redirecting.requests().len(), 1);
}

#[cfg(feature = "secretsmanager")]
#[test]
fn publish_names_the_action_that_was_denied() {
    let stub = Stub::start(|request| {
        let kind =
            if request.head.contains("describesecret") { "ResourceNotFoundException" } else { "AccessDeniedException" };
        Some((400, json!({"__type": kind, "message": CANARY}).to_string()))
    });
    let sandbox = stub.sandbox().file(
        "node.toml",
        crate::render::boot::boot("secretsmanager://a") + "registries.\"h.example\".identity-token = \"CANARY-7f3a9\"",
    );
    sandbox.run("publish node.toml").fails(3).says("`secretsmanager:CreateSecret`");
    sandbox.run("publish node.toml --check").fails(3).says("`secretsmanager:GetSecretValue`");
}

/// Run reads standard error to its end, so it would wait for a plug-in that kept it open.
#[cfg(feature = "kubernetes")]
#[test]
fn a_credential_plug_in_that_hangs_does_not_outlast_the_deadline() {
    let stub = Stub::start(|_| None);
    let sandbox = stub.sandbox();
    let mut config: serde_json::Value = serde_json::from_str(&sandbox.read(".kube/config")).unwrap();
    // It lives until the sandbox is removed.
    let script = format!("while [ -d {} ]; do /bin/sleep 0.1; done", sandbox.path("").display());
    config["users"][0]["user"] = json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "/bin/sh", "args": ["-c", script]}});
    let sandbox = sandbox.file(".kube/config", config.to_string()).file("node.toml", login_from("k8s://./a"));
    sandbox.run("render node.toml --timeout 1").fails(3).says("no answer within 1s");
}

#[test]
fn every_throttled_request_is_repeated() {
    let fields = json!({"a": "1"});
    let answer = json!({"SecretString": fields.to_string(), "Parameter": {"Value": fields.to_string()}, "data": {"data": fields}});
    for_each_store(|source| {
        let answer = if source.starts_with("k8s") { json!({"data": {"a": encoded("1")}}) } else { answer.clone() };
        let seen = std::sync::Mutex::new(std::collections::HashSet::new());
        let stub = Stub::start(move |request| {
            let first_line = request.head.lines().next().unwrap();
            Some(match seen.lock().unwrap().insert(format!("{first_line} {}", request.body)) {
                true if first_line.starts_with("post") => (400, json!({"__type": "ThrottlingException"}).to_string()),
                true => (429, json!({"kind": "Status", "code": 429}).to_string()),
                false => (200, answer.to_string()),
            })
        });
        let label = |number| format!("l{number}.from = '{}#a'\n", source.replace("/a", &format!("/a{number}")));
        let spec = format!("[settings.kubernetes.node-labels]\n{}", (0..200).map(label).collect::<String>());
        let run = stub.sandbox().file("node.toml", spec).run("render node.toml --timeout 120");
        assert_eq!(
            (run.settings()["kubernetes"]["node-labels"]["l199"].clone(), stub.requests().len()),
            (json!("1"), 400)
        );
    });
}

#[test]
fn throttling_is_retried_until_the_deadline_but_an_outage_is_not() {
    for_each_store(|source| {
        let throttling = Stub::start(|_| Some((429, json!({"kind": "Status", "code": 429}).to_string())));
        let run = throttling.sandbox().file("node.toml", login_from(source)).run("render node.toml --timeout 6");
        run.fails(3).finds(&["error[store-throttled]"]).says("no answer within 6s: the store throttled the request");

        let failing = Stub::start(|_| Some((500, "{}".to_owned())));
        failing.sandbox().render(&login_from(source)).fails(3).finds(&["error[store-unreachable]"]);
        assert!(failing.requests().len() <= 3);
    });
}

#[cfg(feature = "vault")]
#[test]
fn a_token_goes_only_to_its_own_address() {
    let start = || Stub::start(|_| Some((200, json!({"data": {"data": {"a": "1"}}}).to_string())));
    for (vault_token, expected) in [("", [0, 1]), ("of-vault", [1, 0])] {
        let (vault, bao) = (start(), start());
        let sandbox =
            vault.sandbox().env("VAULT_TOKEN", vault_token).env("BAO_ADDR", &bao.address).env("BAO_TOKEN", "of-bao");
        sandbox.render("settings.motd.from = 'vault://kv/a?kv=2#a'").ok();
        for (stub, token) in [(&vault, "of-vault"), (&bao, "of-bao")] {
            assert!(stub.requests().iter().all(|request| request.head.contains(token)));
        }
        assert_eq!([vault, bao].map(|stub| stub.requests().len()), expected);
    }
}

#[cfg(feature = "vault")]
#[test]
fn a_vault_path_may_start_with_a_child_namespace() {
    for mount in ["secret/", "team/secret/", "admin/team/secret/"] {
        let stub = Stub::start(move |request| match request.head.split(' ').nth(1).unwrap() {
            "/v1/sys/internal/ui/mounts/team/secret/x" => {
                Some((200, json!({"data": {"path": mount, "options": {"version": "2"}}}).to_string()))
            }
            "/v1/team/secret/data/x" => Some((200, json!({"data": {"data": {"a": "1"}}}).to_string())),
            _ => Some((404, "{}".to_owned())),
        });
        let run =
            stub.sandbox().env("VAULT_NAMESPACE", "admin").render("settings.motd.from = 'vault://team/secret/x#a'");
        assert_eq!(run.settings()["motd"], "1");
    }
}
