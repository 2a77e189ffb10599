//! Secrets Manager's failures, and how the store is called.

use std::sync::Barrier;

use serde_json::json;

use crate::support::stub::Stub;
use crate::support::{CANARY, Sandbox};

const SPEC: &str =
    "mirrors.\"docker.io\" = \"h.example\"\nregistries.\"h.example\".login = \"secretsmanager://prod/harbor\"";

fn holding(secret: &str) -> Option<(u16, String)> {
    Some((200, json!({"SecretString": secret}).to_string()))
}

fn labels_from(sources: impl IntoIterator<Item = String>) -> String {
    let lines = sources
        .into_iter()
        .enumerate()
        .map(|(index, source)| format!("l{index} = {{ from = \"secretsmanager://{source}\" }}\n"));
    format!("[settings.kubernetes.node-labels]\n{}", lines.collect::<String>())
}

#[test]
fn each_refusal_has_its_own_message_and_stops_the_run() {
    for (status, kind, exit, code, fix) in [
        (400, "ResourceNotFoundException", 1, "source-not-found", "not found in `us-east-1`"),
        (400, "InvalidRequestException", 1, "source-not-found", "restore-secret"),
        (400, "AccessDeniedException", 3, "store-denied", "`secretsmanager:GetSecretValue`"),
        (400, "DecryptionFailure", 3, "store-denied", "`kms:Decrypt`"),
        (400, "ThrottlingException", 3, "store-throttled", "AWS_MAX_ATTEMPTS"),
        (400, "ExpiredTokenException", 3, "no-credentials", "log in again"),
        (500, "InternalServiceError", 3, "store-unreachable", "HTTP 500"),
    ] {
        let stub = Stub::start(move |_| Some((status, json!({"__type": kind, "message": CANARY}).to_string())));
        let run = stub.sandbox().env("AWS_MAX_ATTEMPTS", "1").render(SPEC);
        run.fails(exit).finds(&[&format!("error[{code}]")]).says("`secretsmanager://prod/harbor`").says(fix);
    }
}

#[test]
fn an_unusable_answer_is_not_quoted() {
    Stub::start(|_| holding(&format!("{{\"password\": \"{CANARY}")))
        .sandbox()
        .render(SPEC)
        .fails(1)
        .says("not valid JSON");
    Stub::start(|_| holding("")).sandbox().render(SPEC).fails(1).finds(&["error[source-empty]"]);
    Stub::start(|_| Some((200, format!("<html>{CANARY}")))).sandbox().render(SPEC).fails(3).says("unusable answer");
}

#[test]
fn missing_credentials_and_a_missing_region_are_told_apart() {
    let stub = Stub::start(|_| holding("u:p"));
    stub.sandbox().without_env("AWS_ACCESS_KEY_ID").render(SPEC).fails(3).finds(&["error[no-credentials]"]);
    stub.sandbox().without_env("AWS_REGION").render(SPEC).fails(1).finds(&["error[no-region]"]).says("--region");
    stub.sandbox()
        .file("node.toml", SPEC)
        .run("render node.toml --profile absent")
        .fails(3)
        .says("the profile `absent`");
    assert!(stub.requests().is_empty());
}

#[test]
fn a_store_that_hangs_or_is_down_ends_the_run() {
    let sandbox = Stub::start(|_| None).sandbox().file("node.toml", SPEC);
    sandbox.run("render node.toml --timeout 1").fails(3).says("no answer within 1s");
    Sandbox::new().env("AWS_MAX_ATTEMPTS", "1").render(SPEC).fails(3).says("cannot be reached");
}

#[test]
fn secrets_are_fetched_side_by_side() {
    // No request is answered until all have arrived.
    let all_arrived = Barrier::new(20);
    let stub = Stub::start(move |request| {
        all_arrived.wait();
        holding(request.body["SecretId"].as_str().unwrap())
    });
    let settings = stub.sandbox().render(&labels_from((0..20).map(|index| format!("s{index}")))).settings();
    assert_eq!(settings["kubernetes"]["node-labels"]["l19"], "s19");
}

#[test]
fn a_secret_is_fetched_once_for_all_its_fields_spellings_and_specs() {
    let stub = Stub::start(|_| holding(r#"{"a": "1", "b": "2"}"#));
    let spec = labels_from(["s#a", "s#b", "s?region=us-east-1#a", "s?version-stage=AWSCURRENT#b"].map(String::from));
    stub.sandbox().file("a.toml", &spec).file("b.toml", &spec).run("render a.toml b.toml --out-dir out").ok();
    assert_eq!(stub.requests().len(), 1);
}

#[test]
fn the_source_and_the_flags_choose_region_and_identity() {
    let credential = |source: &str, flags: &str| {
        let stub = Stub::start(|_| holding("x"));
        let sandbox = stub.sandbox().file("node.toml", labels_from([source.to_owned()])).without_env("AWS_REGION");
        let profile = "[profile ops]\nregion = sa-east-1\naws_access_key_id = ops\naws_secret_access_key = x";
        sandbox.file(".aws/config", profile).run(&format!("render node.toml {flags}")).ok();
        let head = stub.requests().remove(0).head;
        let scope: Vec<&str> = head.split("credential=").nth(1).unwrap().split('/').collect();
        format!("{} {}", scope[0], scope[2])
    };
    assert_eq!(credential("s", "--region eu-west-1"), "testing eu-west-1");
    assert_eq!(credential("s?region=ap-south-1", "--region eu-west-1"), "testing ap-south-1");
    assert_eq!(credential("arn:aws:secretsmanager:us-west-2:111122223333:secret:s-AbCdEf", ""), "testing us-west-2");
    assert_eq!(credential("s", "--profile ops"), "ops sa-east-1");
}

#[test]
fn the_network_is_used_only_for_a_store_that_is_needed() {
    let stub = Stub::start(|_| holding("u:p"));
    // Loading the AWS configuration would block on this pipe for good.
    let sandbox = stub
        .sandbox()
        .pipe("pipe")
        .env("AWS_CONFIG_FILE", "pipe")
        .file("store.toml", SPEC)
        .file("local.toml", "registries.\"h.example\".login = { value = \"u:p\" }");
    for line in [
        "render local.toml --profile p --role-arn r",
        "render store.toml --with local.toml",
        "render store.toml --redact",
        "check store.toml",
    ] {
        sandbox.run(line).ok();
    }
    assert!(stub.requests().is_empty());
}
