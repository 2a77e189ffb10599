//! `deliver = "boot"`: the two halves, and where the mode is refused. Storing is in `real`.

use serde_json::{Value, json};

use crate::support::{CANARY, Run, Sandbox, encoded};

pub fn boot(store: &str) -> String {
    format!("secrets = {{ deliver = \"boot\", store = \"{store}\" }}\n")
}

pub const SPEC: &str = r#"
mirrors."public.ecr.aws" = { endpoints = "h.example", host-login = true }
registries."h.example" = { username = "u", password = { from = "env://PASSWORD" } }
registries."ghcr.io".identity-token = "literal-CANARY-7f3a9"

[settings.kubernetes]
max-pods = 58
static-pods.agent = { enabled = true, manifest = { from = "env://POD", encode = "base64" } }
credential-providers.ecr-credential-provider = { enabled = true, image-patterns = ["*.dkr.ecr.*.amazonaws.com"], environment.API_TOKEN = "CANARY-7f3a9" }
"#;

pub fn with_secrets(sandbox: Sandbox, password: &str) -> Sandbox {
    sandbox.env("PASSWORD", password).env("POD", &format!("kind: Pod # {CANARY}"))
}

/// Tables merge by key, and any other value is replaced.
pub fn merge(lower: &mut Value, upper: &Value) {
    match upper.as_object().filter(|_| lower.is_object()) {
        Some(entries) => entries.iter().for_each(|(key, value)| merge(&mut lower[key], value)),
        None => *lower = upper.clone(),
    }
}

/// The user data with the document applied, as the OS does it, and without the command that does.
pub fn applied(mut user_data: Value, document: &Value) -> Value {
    merge(&mut user_data, document);
    user_data.as_object_mut().unwrap().remove("bootstrap-commands").unwrap();
    user_data
}

fn render(flags: &str, spec: &str) -> Run {
    Sandbox::new().file("node.toml", spec).run(&format!("render node.toml {flags}"))
}

#[test]
fn the_user_data_has_no_secret_and_needs_none() {
    let run = render("--strict", &(boot("secretsmanager://prod/nodes?region=eu-west-1") + SPEC));
    insta::assert_snapshot!(run.ok().says("bootdata publish").stdout());
    assert!(!run.stdout().contains(CANARY));
    Sandbox::new().run_with(&["check", "-", "--strict", "--variant", "aws-k8s-1.33"], &run.bytes).ok();
}

#[test]
fn the_halves_add_up_to_the_inline_rendering() {
    // Here a secret decides which registry needs a login, and so which is blocked.
    let spec = SPEC.replace(r#"endpoints = "h.example""#, r#"endpoints = [{ from = "env://MIRROR" }]"#);
    for spec in [SPEC, &spec] {
        let sandbox = with_secrets(Sandbox::new(), CANARY)
            .env("MIRROR", "h.example")
            .file("inline.toml", spec)
            .file("boot.toml", boot("ssm://a") + spec);
        let document = sandbox.run("publish boot.toml --print").settings();
        assert_eq!(
            applied(sandbox.run("render boot.toml").settings(), &document),
            sandbox.run("render inline.toml").settings()
        );
        // The API refuses a table without its required keys, so the document must stand alone.
        sandbox.run_with(&["check", "-"], &sandbox.run("publish boot.toml --print").bytes).ok();
        assert_eq!(document["kubernetes"].get("max-pods"), None);
    }
}

#[test]
fn publish_checks_the_secrets_that_render_cannot_see() {
    let sandbox = Sandbox::new()
        .env("TOKEN", CANARY)
        .file("node.toml", boot("ssm://a") + "settings.kubernetes.bootstrap-token = { from = \"env://TOKEN\" }");
    sandbox.run("render node.toml").ok();
    sandbox.run("publish node.toml --print").fails(1).finds(&["error[invalid-value]"]);
    Sandbox::new()
        .file("node.toml", boot("ssm://a") + SPEC)
        .run("publish node.toml")
        .fails(1)
        .says("`env://PASSWORD` is not set");
    Sandbox::new().file("node.toml", SPEC).run("publish node.toml").fails(1).says("nothing to publish");
}

#[test]
fn the_mode_is_refused_where_it_cannot_work() {
    let spec = boot("ssm://a");
    for flags in ["--os-version 1.54.0", "--variant vmware-k8s-1.33", "--variant aws-ecs-1", "--via file"] {
        render(flags, &spec).fails(1).finds(&["error[boot-delivery]"]);
    }
    render("--os-version 1.55.0 --variant aws-ecs-2", &spec).ok();
    for needed in [
        "settings.network.https-proxy = \"http://u:CANARY-7f3a9@proxy.example\"".to_owned(),
        format!("settings.aws.credentials = \"{}\"", encoded("[default]")),
        "settings.dns.name-servers = [{ from = \"env://DNS\" }]".to_owned(),
    ] {
        render("", &format!("{spec}{needed}")).fails(1).says("in order to reach the store");
    }
    for store in ["vault://kv/a", "a.toml", "ssm://a:3", "secretsmanager://a#b", "secretsmanager://a?version-stage=X"] {
        render("", &boot(store)).fails(1).finds(&["error[invalid-source]"]);
    }
    render("", &(boot("ssm://a?region=us-east-1") + "registries.\"h.example\".login = \"ssm://a\""))
        .fails(1)
        .says("its own source");
    render("", "secrets.deliver = \"boot\"").fails(1).says("needs a `store`");
    render("", "secrets.deliver = \"bot\"").fails(1).says("did you mean `boot`?");
}

#[test]
fn a_document_must_fit_its_store() {
    let print = |store: &str, length: usize| {
        let sandbox = Sandbox::new().env(
            "S",
            &"a".repeat(length - "[settings]\nmotd = \"\"\n\n[settings.container-registry]\ncredentials = []\n".len()),
        );
        sandbox
            .file("node.toml", boot(store) + "settings.motd = { from = \"env://S\" }")
            .run("publish node.toml --print")
    };
    for (store, limit) in [("ssm://a", 8_192), ("secretsmanager://a", 65_536)] {
        assert_eq!(print(store, limit).ok().bytes.len(), limit);
        print(store, limit + 1).fails(1).finds(&["error[boot-delivery]"]);
    }
}

#[test]
fn ssm_gets_no_double_brace() {
    let sandbox =
        Sandbox::new().env("S", "{{{a}}").file("node.toml", boot("ssm://a") + "settings.motd = { from = \"env://S\" }");
    let document = sandbox.run("publish node.toml --print").ok().stdout();
    assert!(!document.contains("{{"));
    assert_eq!(serde_json::from_str::<Value>(&document).unwrap()["settings"]["motd"], "{{{a}}");
}

#[test]
fn the_policy_needs_no_secret_and_takes_any_key_for_one_resource() {
    let arn = "arn:aws:secretsmanager:us-west-2:111122223333:secret:a-AbCdEf";
    for (store, resource) in
        [("secretsmanager://prod/a", "arn:aws:secretsmanager:*:*:secret:prod/a-??????"), (arn, arn)]
    {
        let run = Sandbox::new().file("node.toml", boot(store) + SPEC).run("publish node.toml --iam-policy");
        let policy: Value = serde_json::from_slice(&run.ok().bytes).unwrap();
        let condition = json!({"StringLike": {
            "kms:ViaService": "secretsmanager.*.amazonaws.com",
            "kms:EncryptionContext:SecretARN": resource,
        }});
        let statements = json!([
            {"Effect": "Allow", "Action": "secretsmanager:GetSecretValue", "Resource": resource},
            {"Effect": "Allow", "Action": "kms:Decrypt", "Resource": "*", "Condition": condition},
        ]);
        assert_eq!(policy["Statement"], statements);
    }
    let command =
        &render("", &boot(&format!("secretsmanager://{arn}"))).settings()["bootstrap-commands"]["000-bootdata-secrets"];
    assert_eq!(command["commands"], json!([["apiclient", "apply", arn]]));
}

#[test]
fn an_ecr_token_is_frozen_only_if_that_is_allowed() {
    let spec = "registries.\"cache.example\" = { username = \"AWS\", password = { from = \"env://TOKEN\" } }";
    let sandbox = Sandbox::new()
        .env("TOKEN", &encoded(r#"{"payload":"abc"}"#))
        .file("inline.toml", spec)
        .file("boot.toml", boot("ssm://a") + spec);
    for line in ["render inline.toml", "publish boot.toml --print"] {
        sandbox.run(line).fails(1).finds(&["error[short-lived-token]"]);
        sandbox.run(&format!("{line} --allow short-lived-token")).ok().finds(&[]);
    }
}

#[test]
fn the_policy_matches_in_every_partition_and_without_a_suffix() {
    let resource = |sandbox: Sandbox, store: &str| {
        let run = sandbox.file("node.toml", boot(store)).run("publish node.toml --iam-policy");
        run.ok().json()["Statement"][0]["Resource"].clone()
    };
    for (region, partition) in [
        ("eu-west-1", "aws"),
        ("us-gov-west-1", "aws-us-gov"),
        ("cn-north-1", "aws-cn"),
        ("eusc-de-east-1", "aws-eusc"),
        ("us-iso-east-1", "aws-iso"),
        ("us-isob-east-1", "aws-iso-b"),
    ] {
        let of_environment = resource(Sandbox::new().env("AWS_REGION", region), "ssm://a");
        assert_eq!(of_environment, format!("arn:{partition}:ssm:*:*:parameter/a"));
        let stated = resource(Sandbox::new(), &format!("secretsmanager://a?region={region}"));
        assert_eq!(stated, format!("arn:{partition}:secretsmanager:{region}:*:secret:a-??????"));
    }
    let arn = |name: &str| format!("arn:aws:secretsmanager:us-west-2:111122223333:secret:{name}");
    assert_eq!(resource(Sandbox::new(), &arn("prod/nodes")), arn("prod/nodes-??????"));
    assert_eq!(resource(Sandbox::new(), &arn("node-config")), json!([arn("node-config"), arn("node-config-??????")]));
}
