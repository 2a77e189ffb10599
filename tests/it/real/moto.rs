//! End to end against moto's Secrets Manager. Tests share the server, so each has its own names.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::provided;
use crate::support::{CANARY, Sandbox, ca, decoded, encoded, in_repository};

pub fn sandbox() -> Sandbox {
    Sandbox::new().env("AWS_ENDPOINT_URL", &format!("http://{}", provided("BOOTDATA_TEST_MOTO")))
}

/// moto reads the service and the region from the signature, and does not verify it.
pub fn call(region: &str, action: &str, body: &Value) -> Value {
    let (address, body) = (provided("BOOTDATA_TEST_MOTO"), body.to_string());
    let service = if action.starts_with("AmazonSSM") { "ssm" } else { "secretsmanager" };
    let mut stream = TcpStream::connect(&address).unwrap();
    write!(
        stream,
        "POST / HTTP/1.0\r\nhost: {address}\r\nx-amz-target: {action}\r\ncontent-type: \
         application/x-amz-json-1.1\r\nauthorization: AWS4-HMAC-SHA256 \
         Credential=testing/20260101/{region}/{service}/aws4_request, SignedHeaders=host, \
         Signature=0\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
    .unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    let (head, body) = answer.split_once("\r\n\r\n").unwrap();
    assert!(head.contains(" 200 "), "{answer}");
    serde_json::from_str(body).unwrap()
}

pub fn create(name: &str, secret: &str) -> Value {
    call("us-east-1", "secretsmanager.CreateSecret", &json!({"Name": name, "SecretString": secret}))
}

fn motd_from(source: &str) -> crate::support::Run {
    sandbox().render(&format!("settings.motd = {{ from = \"{source}\" }}"))
}

#[test]
#[ignore = "needs moto"]
fn the_example_renders_with_its_login_from_the_store() {
    let password = format!("{CANARY} \"quoted\" \\ {{{{ x }}}} $HOME");
    create("prod/harbor", &json!({"username": "robot$nodes", "password": password}).to_string());
    let [spec, variables] =
        ["node.toml", "cluster.yaml"].map(|name| in_repository(&format!("examples/eks-secrets-manager/{name}")));
    let sandbox = sandbox();
    let run = sandbox.run_with(&["render", &spec, "--vars", &variables, "--strict"], b"");
    assert_eq!(run.logins(), [format!("harbor.example.com robot$nodes:{password}")]);
    sandbox.run_with(&["check", "-", "--strict", "--variant", "aws-k8s-1.33"], &run.bytes).ok().finds(&[]);
}

#[test]
#[ignore = "needs moto"]
fn binary_secrets_and_fields_reach_both_entries_and_the_trust_store() {
    let ca = ca();
    call("us-east-1", "secretsmanager.CreateSecret", &json!({"Name": "binary/ca", "SecretBinary": encoded(&ca.der)}));
    call(
        "us-east-1",
        "secretsmanager.CreateSecret",
        &json!({"Name": "binary/login", "SecretBinary": encoded(r#"{"user": "u", "token": "t\n"}"#)}),
    );
    let run = sandbox().render(
        r#"
        mirrors."public.ecr.aws" = "h.example/ecr"
        [registries."h.example"]
        ca = "secretsmanager://binary/ca"
        username = { from = "secretsmanager://binary/login#user" }
        password = { from = "secretsmanager://binary/login#token" }
        "#,
    );
    assert_eq!(run.logins(), ["h.example u:t", "public.ecr.aws u:t"]);
    assert_eq!(decoded(&run.settings()["pki"]["h-example"]["data"]), ca.pem);
}

#[test]
#[ignore = "needs moto"]
fn stage_version_region_and_arn_pick_the_value() {
    let first = create("rotated", "first");
    call("us-east-1", "secretsmanager.PutSecretValue", &json!({"SecretId": "rotated", "SecretString": "second"}));
    let abroad =
        call("eu-west-1", "secretsmanager.CreateSecret", &json!({"Name": "rotated", "SecretString": "abroad"}));
    let (version, arn) = (first["VersionId"].as_str().unwrap(), abroad["ARN"].as_str().unwrap());
    for (source, value) in [
        ("secretsmanager://rotated", "second"),
        ("secretsmanager://rotated?version-stage=AWSPREVIOUS", "first"),
        (&format!("secretsmanager://rotated?version-id={version}"), "first"),
        ("secretsmanager://rotated?region=eu-west-1", "abroad"),
        (&format!("secretsmanager://{arn}"), "abroad"),
        (arn, "abroad"),
    ] {
        assert_eq!(motd_from(source).settings()["motd"], value, "{source}");
    }
    motd_from("secretsmanager://rotated?version-stage=NONE").fails(1).says("with that version");
}

#[test]
#[ignore = "needs moto"]
fn a_missing_or_deleted_secret_stops_the_run() {
    create("deleted", CANARY);
    call("us-east-1", "secretsmanager.DeleteSecret", &json!({"SecretId": "deleted"}));
    motd_from("secretsmanager://deleted").fails(1).says("marked for deletion");
    motd_from("secretsmanager://never-made").fails(1).says("was not found");
}

#[test]
#[ignore = "needs moto"]
fn a_role_leads_into_its_own_account() {
    create("of-own-account", "own");
    let sandbox = sandbox().file("node.toml", "settings.motd = { from = \"secretsmanager://of-own-account\" }");
    assert_eq!(
        sandbox.run("render node.toml --role-arn arn:aws:iam::123456789012:role/reader").settings()["motd"],
        "own"
    );
    sandbox.run("render node.toml --role-arn arn:aws:iam::111122223333:role/reader").fails(1).says("was not found");
}
