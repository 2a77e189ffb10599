//! A fleet in two accounts of moto, from publishing to a rotation.

use serde_json::json;

use super::moto::{call, create, sandbox};
use crate::support::stub::Stub;
use crate::support::{CANARY, Sandbox};

const FLEET: &str = r#"
[fleet]
spec = "node.toml.tera"
[groups.a]
[groups.b]
[clusters.prod]
[clusters.dev]
role-arn = "arn:aws:iam::222222222222:role/publisher"
"#;

fn with_login(store: &str, host: &str, password: &str) -> Sandbox {
    let spec = format!(
        "secrets = {{ deliver = 'boot', store = '{store}' }}\nmirrors.'quay.io' = 'http://{host}'\n\
         registries.'{host}' = {{ username = '{{{{ fleet.cluster }}}}', password = {{ from = 'password' }} }}"
    );
    sandbox().file("fleet.toml", FLEET).file("node.toml.tera", spec).file("password", password).file(".git/HEAD", "")
}

#[test]
#[ignore = "needs moto"]
fn each_account_gets_its_own_document_and_a_selection_keeps_its_owner() {
    let sandbox = with_login("secretsmanager://fleet/nodes", "h.example", CANARY);
    let describe =
        || call("us-east-1", "secretsmanager.DescribeSecret", &json!({ "SecretId": "fleet/nodes" }))["Tags"].clone();
    sandbox.run("publish fleet.toml --check").fails(1).says("is absent");
    assert_eq!(sandbox.run("publish fleet.toml").ok().stdout(), "");
    let stored = call("us-east-1", "secretsmanager.GetSecretValue", &json!({ "SecretId": "fleet/nodes" }));
    assert!(stored["SecretString"].as_str().unwrap().contains("\"prod\""));
    let (tags, sandbox) = (describe(), sandbox.file("password", format!("{CANARY}-2")));
    sandbox.run("publish fleet.toml --only prod/b").ok().says("has a new version");
    sandbox.run("publish fleet.toml --check --only prod/a").ok();
    sandbox.run("publish fleet.toml --check --only dev").fails(1).says("is stale");
    assert_eq!((describe(), &tags[0]["Value"]), (tags.clone(), &json!("fleet fleet.toml")));

    let mixed = sandbox.run("publish fleet.toml");
    mixed.ok().says("is up to date (prod/a, prod/b).").says("has a new version (dev/a, dev/b).");

    let differing = sandbox.read("node.toml.tera").replace("fleet.cluster", "fleet.group");
    sandbox
        .file("node.toml.tera", differing)
        .run("publish fleet.toml --only prod/b")
        .fails(1)
        .says("error[store-taken]");
}

#[test]
#[ignore = "needs moto"]
fn one_accounts_secret_does_not_reach_anothers_member() {
    create("fleet/of-prod", "prod");
    let sandbox = sandbox()
        .file("fleet.toml", FLEET)
        .file("node.toml.tera", "settings.motd = { from = 'secretsmanager://fleet/of-prod' }");
    sandbox.run("render fleet.toml --out-dir out").fails(1).says("was not found").says("in 2 members: dev/a, dev/b");
}

#[test]
#[ignore = "needs moto"]
fn a_published_spec_moves_into_a_fleet_with_force() {
    let sandbox = with_login("ssm:///fleet/moved", "h.example", "first");
    sandbox.run(r#"publish node.toml.tera --var-json fleet={"cluster":"prod"}"#).ok();
    sandbox.run("publish fleet.toml --only prod --check").ok();
    sandbox.run("publish fleet.toml --only prod --force").ok().says("is up to date");
    sandbox.file("password", "second").run("publish fleet.toml --only prod").ok().says("has a new version");
}

#[test]
#[ignore = "needs a network namespace with moto"]
fn nothing_is_stored_unless_the_logins_work() {
    let registry = |status| Stub::start(move |_| Some((status, "{}".to_owned())));
    let publish = |registry: Stub| {
        let sandbox =
            with_login("secretsmanager://fleet/probed", registry.address.trim_start_matches("http://"), CANARY);
        (sandbox.run("publish fleet.toml --probe").code == 0, sandbox.run("publish fleet.toml --check").code == 0)
    };
    assert_eq!([publish(registry(401)), publish(registry(200))], [(false, false), (true, true)]);
}

#[test]
#[ignore = "needs moto"]
fn what_a_release_published_for_a_fleet_is_still_its_own() {
    let (sandbox, documents) = crate::output::fleets::released(sandbox());
    documents.as_array().unwrap().iter().for_each(super::publish::restore);
    sandbox.run("publish nodes/fleet.toml --check").ok();
    let rotated = sandbox.read("nodes/general.toml.tera").replace("sample", "rotated");
    let sandbox = sandbox.file("nodes/general.toml.tera", rotated);
    sandbox.run("publish nodes/fleet.toml --check").fails(1).says("is stale");
    sandbox.run("publish nodes/fleet.toml").ok().says("new version");
    sandbox.run("publish nodes/fleet.toml --check").ok();
}

#[test]
#[ignore = "needs moto"]
fn a_store_is_one_store_however_each_member_names_it() {
    let spec = "secrets = { deliver = 'boot', store = 'secretsmanager://{{ store }}' }\n\
                registries.'h.example' = { username = '{{ user }}', password = 'p' }";
    let name = "fleet/spelt";
    let with = |members: &str| {
        let fleet = format!("[fleet]\nspec = 'g.tera'\nvars = {{ store = '{name}' }}\n[groups.g]\n{members}");
        sandbox().file("fleet.toml", fleet).file("g.tera", spec).file(".git/HEAD", "")
    };
    let (first, second) = ("[clusters.a]\nvars.user = 'a'\n", "[clusters.b]\nvars.user = 'b'\n");
    with(first).run("publish fleet.toml").ok();
    let stored = || call("us-east-1", "secretsmanager.GetSecretValue", &json!({ "SecretId": name }));
    let before = stored();
    let arn = before["ARN"].as_str().unwrap();
    for members in [
        format!("{first}{second}region = 'us-east-1'"),
        format!("{first}{second}role-arn = 'arn:aws:iam::123456789012:role/publisher'"),
        format!("{first}{second}vars.store = '{arn}'"),
        format!("{first}{second}vars.store = '{}'", &arn[..arn.len() - "-AbCdEf".len()]),
        // The first member lacks its variable, so it cannot be loaded.
        format!("[clusters.a]\n{second}"),
    ] {
        with(&members).run("publish fleet.toml --only b").fails(1).says("error[store-taken]");
        assert_eq!(stored()["VersionId"], before["VersionId"], "{members}");
    }
    with(&format!("{first}{second}region = 'eu-west-1'")).run("publish fleet.toml --only b").ok().says("was created");
}

#[test]
#[ignore = "needs moto"]
fn a_fleet_with_other_variables_or_layers_is_another_owner() {
    let spec = "secrets = { deliver = 'boot', store = 'secretsmanager://fleet/flags' }\n\
                registries.'h.example' = { username = '{{ user }}', password = 'p' }";
    let fleet = "[fleet]\nspec = 'g.tera'\nvars.user = 'default'\n[groups.g]\n[clusters.a]";
    let sandbox = sandbox().file("fleet.toml", fleet).file("g.tera", spec).file(".git/HEAD", "");
    let sandbox = sandbox.file("prod.toml", "user = 'prod'").file("dev.toml", "user = 'dev'");
    // Up to commit c1f93c6, a run with flags wrote the same tag as this one.
    sandbox.run("publish fleet.toml").ok();
    sandbox.run("publish fleet.toml --vars prod.toml").ok().says("has a new version");
    for flags in ["--vars dev.toml", ""] {
        sandbox.run(&format!("publish fleet.toml {flags}")).fails(1).says("fleet fleet.toml + prod.toml");
    }
    let sandbox = sandbox.file("prod.toml", "user = 'rotated'");
    sandbox.run("publish fleet.toml --vars prod.toml").ok().says("has a new version");

    let elsewhere = Sandbox::new().file("temporary.toml", "user = 'third'");
    let temporary = format!("--vars {}", elsewhere.path("temporary.toml").display());
    for flags in [&temporary, "--var user=fourth"] {
        sandbox.run(&format!("publish fleet.toml --vars prod.toml {flags}")).ok().says("has a new version");
    }
}

#[test]
#[ignore = "needs moto"]
fn a_member_whose_account_is_not_known_here_only_guards_an_existing_document() {
    let spec = "secrets = { deliver = 'boot', store = 'secretsmanager://fleet/profiles' }\n\
                registries.'h.example' = { username = '{{ fleet.cluster }}', password.from = 'password' }";
    let fleet = "[fleet]\nspec = 'g.tera'\n[groups.g]\n[clusters.dev]\n[clusters.prod]\nprofile = 'missing'\n";
    let sandbox = sandbox().file("fleet.toml", fleet).file("g.tera", spec).file("password", "first");
    for line in ["publish fleet.toml --only dev", "publish fleet.toml --only dev --check"] {
        sandbox.run(line).ok();
    }
    let sandbox = sandbox.file("password", "second");
    sandbox.run("publish fleet.toml --only dev").fails(1).says("`prod/g`, whose account or region is not known");
    sandbox.run("publish fleet.toml --only dev --force").ok();
    let with_account = format!("{fleet}role-arn = 'arn:aws:iam::222222222222:role/publisher'");
    sandbox.file("fleet.toml", with_account).file("password", "third").run("publish fleet.toml --only dev").ok();
}
