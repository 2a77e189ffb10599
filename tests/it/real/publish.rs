//! `publish` and `ssm://` against moto.

use serde_json::{Value, json};

use super::moto::{call, create, sandbox};
use crate::render::boot::{SPEC, applied, boot, with_secrets};
use crate::support::{CANARY, Sandbox, ca, decoded, settings_of};

const SCHEMES: [&str; 2] = ["secretsmanager://", "ssm:///"];

/// The stored text, and what tells one version from another.
fn stored(store: &str) -> (String, Value) {
    let (answer, value, version) = match store.split_once("://").unwrap() {
        ("ssm", name) => (
            call("us-east-1", "AmazonSSM.GetParameter", &json!({"Name": name, "WithDecryption": true}))["Parameter"]
                .take(),
            "Value",
            "Version",
        ),
        (_, name) => (
            call("us-east-1", "secretsmanager.GetSecretValue", &json!({"SecretId": name})),
            "SecretString",
            "VersionId",
        ),
    };
    (answer[value].as_str().unwrap().to_owned(), answer[version].clone())
}

fn put(store: &str, text: &str) {
    match store.split_once("://").unwrap() {
        ("ssm", name) => {
            call("us-east-1", "AmazonSSM.PutParameter", &json!({"Name": name, "Value": text, "Type": "SecureString"}))
        }
        (_, name) => create(name, text),
    };
}

/// Stores a document of a fixture, with its tags.
pub fn restore(document: &Value) {
    let (store, text, tags) = (document["store"].as_str().unwrap(), &document["stored"], &document["tags"]);
    let (action, request) = match store.split_once("://").unwrap() {
        ("ssm", name) => {
            ("AmazonSSM.PutParameter", json!({"Name": name, "Value": text, "Type": "SecureString", "Tags": tags}))
        }
        (_, name) => ("secretsmanager.CreateSecret", json!({"Name": name, "SecretString": text, "Tags": tags})),
    };
    call("us-east-1", action, &request);
}

/// A fresh clone of one repository.
fn checkout(store: &str, password: &str) -> Sandbox {
    with_secrets(sandbox(), password).file(".git", "").file("inline.toml", SPEC).file("a/node.toml", boot(store) + SPEC)
}

#[test]
#[ignore = "needs moto"]
fn the_stored_half_follows_the_secrets_and_the_user_data_does_not() {
    for store in SCHEMES.map(|scheme| format!("{scheme}life/nodes")) {
        let (before, after) = (checkout(&store, CANARY), checkout(&store, &format!("{CANARY}\"rotated\\")));
        before.run("publish a/node.toml --check").fails(1).says("is absent");
        let policy: Value =
            serde_json::from_slice(&before.run("publish a/node.toml").ok().says("was created").bytes).unwrap();
        assert!(policy["Statement"][0]["Resource"].as_str().unwrap().contains(":us-east-1:123456789012:"), "{policy}");
        let first = stored(&store);
        before.run("publish a/node.toml").ok().says("is up to date");
        before.run("publish a/node.toml --check").ok();
        after.run("publish a/node.toml --check").fails(1).says("is stale");
        assert_eq!(stored(&store), first);

        after.run("publish a/node.toml").ok().says("has a new version");
        let user_data = after.run("render a/node.toml");
        assert_eq!(user_data.bytes, before.run("render a/node.toml").bytes);
        assert_eq!(
            applied(user_data.settings(), &settings_of(&stored(&store).0)),
            after.run("render inline.toml").settings()
        );
    }
}

#[test]
#[ignore = "needs moto"]
fn a_spec_keeps_its_document_when_its_folder_becomes_a_repository() {
    let store = "secretsmanager://publish/before-git-init";
    let folder = checkout(store, "first");
    std::fs::remove_file(folder.path(".git")).unwrap();
    folder.run("publish a/node.toml").ok().says("was created");
    checkout(store, "second").run("publish a/node.toml").fails(1).says("error[store-taken]");
    with_secrets(folder, "second").file(".git", "").run("publish a/node.toml").ok().says("has a new version");
    checkout(store, "third").run("publish a/node.toml").ok().says("has a new version");
}

#[test]
#[ignore = "needs moto"]
fn a_value_that_it_did_not_publish_is_overwritten_only_when_told() {
    for store in SCHEMES.map(|scheme| format!("{scheme}foreign/nodes")) {
        put(&store, CANARY);
        let sandbox = checkout(&store, "p");
        sandbox.run("publish a/node.toml").fails(1).says("did not publish");
        assert_eq!(stored(&store).0, CANARY);
        sandbox.run("publish a/node.toml --force").ok();
        checkout(&store, "rotated").run("publish a/node.toml").ok().says("has a new version");
    }
}

#[test]
#[ignore = "needs moto"]
fn two_specs_share_a_store_only_while_they_agree() {
    for store in SCHEMES.map(|scheme| format!("{scheme}shared/nodes")) {
        let other = boot(&store) + "registries.\"other.example\".identity-token = \"t\"";
        let sandbox = checkout(&store, "p")
            .file("b/node.toml", other)
            .file("same.toml", "extends = [\"a/node.toml\"]\nsettings.motd = \"public\"");
        sandbox.run("publish a/node.toml b/node.toml").fails(1).says("the same store");
        sandbox.run("publish a/node.toml --check").fails(1).says("is absent");
        sandbox.run("publish a/node.toml same.toml").ok();
        let published = stored(&store);
        sandbox.run("publish same.toml").ok().says("is up to date");
        sandbox.run("publish b/node.toml").fails(1).says("holds the document of `a/node.toml`");
        assert_eq!(stored(&store), published);
    }
}

#[test]
#[ignore = "needs moto"]
fn runs_of_one_template_are_told_apart_by_what_they_read() {
    let template = boot("secretsmanager://templated") + "registries.\"h.example\".login = \"env://{{ stage }}\"";
    let sandbox = sandbox().env("PROD", "u:a").env("TEST", "u:b").file("node.tera", template);
    sandbox.run("publish node.tera --var stage=PROD").ok();
    sandbox.run("publish node.tera --var stage=TEST").fails(1).says("error[store-taken]");
    sandbox.run("publish node.tera --var stage=PROD --variant aws-ecs-3").fails(1).says("error[store-taken]");
    sandbox.env("PROD", "u:rotated").run("publish node.tera --var stage=PROD").ok().says("has a new version");
}

#[test]
#[ignore = "needs moto"]
fn a_secret_that_was_made_empty_is_filled_also_by_its_arn() {
    let made = call("us-east-1", "secretsmanager.CreateSecret", &json!({"Name": "prepared"}));
    checkout(made["ARN"].as_str().unwrap(), "p").run("publish a/node.toml").ok();
    assert!(stored("secretsmanager://prepared").0.contains("h.example"));
}

#[test]
#[ignore = "needs moto"]
fn parameters_are_decrypted_and_a_ca_among_them_is_public() {
    let pem = ca().pem;
    put("ssm:///pki/root", &pem);
    put("ssm:///harbor/login", &format!("u:{CANARY}\n"));
    let spec = "trust.root = \"ssm:///pki/root\"\nregistries.\"h.example\".login = \"ssm://harbor/login\"";
    assert_eq!(sandbox().render(spec).logins(), [format!("h.example u:{CANARY}")]);
    let run = sandbox().render(&(boot("ssm://a") + spec));
    assert_eq!((decoded(&run.settings()["pki"]["root"]["data"]), run.logins()), (pem, Vec::new()));
    sandbox().render("trust.root = \"ssm://absent\"").fails(1).says("was not found in `us-east-1`");
}

#[test]
#[ignore = "needs moto"]
fn links_to_one_spec_and_specs_on_standard_input_are_told_apart() {
    let linked = boot("ssm://linked") + "registries.\"h.example\".login = \"login\"";
    let sandbox = sandbox().file("node.toml", linked).file("a/login", "a:p").file("b/login", "b:p");
    for folder in ["a", "b"] {
        std::os::unix::fs::symlink("../node.toml", sandbox.path(&format!("{folder}/node.toml"))).unwrap();
    }
    sandbox.run("publish a/node.toml").ok();
    sandbox.run("publish b/node.toml").fails(1).says("error[store-taken]");

    let piped = |user: &str, password: &str| {
        let spec = format!(
            "{}registries.\"h.example\" = {{ username = \"{user}\", password = \"{password}\" }}",
            boot("ssm://piped")
        );
        sandbox.run_with(&["publish", "-"], spec.as_bytes()).code
    };
    assert_eq!([piped("a", "p"), piped("a", "rotated"), piped("b", "p")], [0, 0, 1]);
}

#[test]
#[ignore = "needs moto"]
fn what_a_release_published_is_still_its_owners() {
    for case in serde_json::from_str::<Vec<Value>>(include_str!("../../released/published-08f0deb.json")).unwrap() {
        let [path, spec, command] = ["path", "spec", "command"].map(|key| case[key].as_str().unwrap());
        restore(&case);
        let sandbox = sandbox().file(".git", "").file(path, spec);
        let (checked, published) = (sandbox.run(&format!("{command} --check")), sandbox.run(command));
        if case["faulty"] == true {
            checked.fails(1).says("is stale");
            published.ok().says("has a new version");
        } else {
            checked.ok();
            published.ok().says("is up to date");
            sandbox.file(path, spec.replace("sample", "rotated")).run(command).ok().says("has a new version");
        }
    }
}

#[test]
#[ignore = "needs moto"]
fn the_order_of_specs_that_share_a_store_does_not_matter() {
    for store in SCHEMES.map(|scheme| format!("{scheme}order/nodes")) {
        let run = |password, specs| checkout(&store, password).file("b.toml", "extends = ['a/node.toml']").run(specs);
        run("first", "publish a/node.toml b.toml").ok();
        run("second", "publish b.toml a/node.toml").ok().says("has a new version");
        run("third", "publish a/node.toml b.toml").ok().says("has a new version");
    }
}

#[test]
#[ignore = "needs moto"]
fn the_policy_allows_any_key_but_only_through_the_store_and_for_the_document() {
    let key = "arn:aws:kms:us-east-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab";
    call("us-east-1", "secretsmanager.CreateSecret", &json!({"Name": "keyed", "KmsKeyId": key}));
    call(
        "us-east-1",
        "AmazonSSM.PutParameter",
        &json!({"Name": "keyed", "Value": "a", "Type": "SecureString", "KeyId": key}),
    );
    for store in ["secretsmanager://keyed", "ssm://keyed"] {
        for password in ["first", "second"] {
            let run = checkout(store, password).run("publish a/node.toml --force");
            let statements = run.ok().json()["Statement"].take();
            let (service, context) =
                if store.starts_with("ssm") { ("ssm", "PARAMETER_ARN") } else { ("secretsmanager", "SecretARN") };
            let condition = json!({
                "kms:ViaService": format!("{service}.*.amazonaws.com"),
                format!("kms:EncryptionContext:{context}"): statements[0]["Resource"],
            });
            assert_eq!(
                statements[1],
                json!({"Effect": "Allow", "Action": "kms:Decrypt", "Resource": "*", "Condition": {"StringLike": condition}})
            );
            assert!(!run.stderr.contains("warning["), "{}", run.stderr);
        }
    }
    let described = call("us-east-1", "secretsmanager.DescribeSecret", &json!({"SecretId": "keyed"}));
    assert_eq!(described["KmsKeyId"], key);
}

#[test]
#[ignore = "needs moto"]
fn a_binary_document_is_stale() {
    let sandbox = checkout("secretsmanager://as-binary", "p");
    let document = crate::support::encoded(&sandbox.run("publish a/node.toml --print").ok().bytes);
    sandbox.run("publish a/node.toml").ok();
    call("us-east-1", "secretsmanager.PutSecretValue", &json!({"SecretId": "as-binary", "SecretBinary": document}));
    sandbox.run("publish a/node.toml --check").fails(1).says("is stale");
    sandbox.run("publish a/node.toml").ok().says("has a new version");
    assert!(stored("secretsmanager://as-binary").0.contains("h.example"));
}

#[test]
#[ignore = "needs moto"]
fn a_parameter_of_another_account_is_refused_before_any_write() {
    let arn = |account: &str| format!("arn:aws:ssm:us-east-1:{account}:parameter/by-arn");
    let sandbox = checkout(&arn("111122223333"), "p").file("own.toml", boot("ssm://beside-foreign"));
    sandbox.run("publish own.toml a/node.toml").fails(1).says("111122223333");
    let names = json!({"Names": ["by-arn", "/by-arn", "beside-foreign"]});
    assert_eq!(call("us-east-1", "AmazonSSM.GetParameters", &names)["Parameters"], json!([]));
    checkout(&arn("123456789012"), "p").run("publish a/node.toml").ok().says("was created");
}

#[test]
#[ignore = "needs moto"]
fn a_removed_login_leaves_the_node_and_other_removals_are_named() {
    let store = "secretsmanager://publish/removals";
    let login = "registries.'h.example' = { username = 'u', password = 'p' }\n";
    let container = "settings.host-containers.a = { enabled = true, source = 'a.example/b:1', user-data = { value = \
                     'text', encode = 'base64', secret = true } }\n";
    let with = |spec: &str| sandbox().file(".git", "").file("node.toml", boot(store) + spec);
    with(&format!("{login}{container}")).run("publish node.toml").ok();
    let mut on_node = settings_of(&stored(store).0);
    assert!(!with(container).run("publish node.toml").ok().stderr.contains("kept-on-nodes"));
    crate::render::boot::merge(&mut on_node, &settings_of(&stored(store).0));
    assert_eq!(on_node["container-registry"]["credentials"], json!([]));

    let (before, after) = (boot(store) + login + container, with(login));
    after.run("publish node.toml").ok().says("warning[kept-on-nodes]").says("host-containers.a");
    after.file("old.toml", before).run("diff old.toml node.toml").says("host-containers.a").says("keep");
}

#[test]
#[ignore = "needs moto"]
fn what_was_done_is_said_even_when_quiet_and_no_note_buries_it() {
    let sandbox = with_secrets(sandbox(), CANARY).file("node.toml", boot("secretsmanager://outcomes") + SPEC);
    assert_eq!(sandbox.run("publish node.toml --quiet").ok().stderr, "`secretsmanager://outcomes` was created.\n");
    assert_eq!(sandbox.run("publish node.toml").ok().stderr, "`secretsmanager://outcomes` is up to date.\n");
    sandbox.run("publish node.toml --verbose").ok().says("note[host-login-copied]");
    let result: Value = sandbox.run("publish node.toml --check --format json").ok().stderr.parse().unwrap();
    assert_eq!(result["stores"][0]["outcome"], "is up to date");
}

#[test]
#[ignore = "needs moto"]
fn the_document_of_one_os_is_neither_replaced_by_that_of_another_nor_taken_for_it() {
    let spec = boot("ssm:///two-systems") + "registries.'h.example'.identity-token = 'a {{ b }}'\n";
    let own_file =
        "al2023.cloud-init.write_files = [{ path = '/etc/token', content = { value = 'a', secret = true } }]";
    let sandbox = sandbox().file("node.toml", &spec).file("more.toml", spec.clone() + own_file);
    let verify = |spec: &str, os: &str| {
        let query = json!({ "spec": spec, "os": os, "verify_published": "true" });
        sandbox.run_with(&["terraform"], query.to_string().as_bytes())
    };
    sandbox.run("publish node.toml").ok();
    verify("node.toml", "al2023").fails(1).says("no document that this OS can read");
    sandbox.run("publish node.toml --os al2023").fails(1).says("the document of another OS");

    sandbox.run("publish node.toml --os al2023 --force").ok();
    verify("node.toml", "al2023").ok();
    verify("node.toml", "bottlerocket").fails(1).says("no document that this OS can read");
    verify("more.toml", "al2023").fails(1).says("no file `/etc/token`");
    sandbox.run("publish more.toml --os al2023 --force").ok();
    sandbox.run("publish node.toml --os al2023 --force").ok().says("`/etc/token` is removed");
}

#[test]
#[ignore = "needs moto and the AWS CLI"]
fn a_refresh_is_sent_in_the_account_of_its_role() {
    let sandbox = sandbox().env("AWS_REGION", "eu-central-1").file("node.toml", boot("ssm://refreshed"));
    let command = sandbox
        .run("publish node.toml --role-arn arn:aws:iam::444455556666:role/ci --refresh-command a=b")
        .ok()
        .stdout();
    let count = |script: &str| {
        let run = sandbox.shell(&format!("PATH=/usr/bin:{}\n{script}", super::tool("")));
        run.json()["Commands"].as_array().unwrap().len()
    };
    assert_eq!(count(&format!("{} > /dev/null\naws ssm list-commands", command.trim_end())), 0);
    let as_role = command.split("aws ssm send-command").next().unwrap();
    assert_eq!(count(&format!("{as_role}aws ssm list-commands\n)")), 1);
}
