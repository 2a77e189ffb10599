//! `publish` against a store that throttles, or that another run writes to at the same time.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Barrier, Mutex};

use serde_json::{Value, json};

use crate::render::boot::boot;
use crate::support::Sandbox;
use crate::support::stub::Stub;

fn refusal(kind: &str) -> Option<(u16, String)> {
    Some((400, json!({"__type": kind}).to_string()))
}

fn spec(store: &str, token: &str) -> String {
    format!("{}registries.'h.example'.identity-token = '{token}'", boot(store))
}

#[test]
fn writes_to_ssm_wait_for_its_rate() {
    let writes = AtomicUsize::new(0);
    let stub = Stub::start(move |request| match request.head.contains("putparameter") {
        // Three writes pass, and then two are throttled.
        true if writes.fetch_add(1, Ordering::SeqCst) % 5 >= 3 => refusal("ThrottlingException"),
        true => Some((200, "{}".to_owned())),
        false => refusal("ParameterNotFound"),
    });
    let names: Vec<String> = (0..20).map(|number| format!("s{number}")).collect();
    let sandbox = names.iter().fold(stub.sandbox(), |it, name| it.file(name, spec(&format!("ssm://{name}"), "t")));
    let run = sandbox.run(&format!("publish {} --timeout 120", names.join(" ")));
    assert_eq!(run.ok().stderr.matches("was created").count(), 20);
}

#[test]
fn of_two_owners_that_fill_an_empty_secret_at_once_one_is_refused() {
    let (both_have_read, versions) = (Barrier::new(2), Mutex::new(Vec::<Value>::new()));
    let stub = Stub::start(move |request| {
        if request.head.contains("getsecretvalue") {
            both_have_read.wait();
            return refusal("ResourceNotFoundException");
        }
        if request.head.contains("putsecretvalue") {
            let mut versions = versions.lock().unwrap();
            if versions.contains(&request.body["ClientRequestToken"]) {
                return refusal("ResourceExistsException");
            }
            versions.push(request.body["ClientRequestToken"].clone());
        }
        Some((200, json!({"ARN": "arn:aws:secretsmanager:us-east-1:111122223333:secret:a-AbCdEf"}).to_string()))
    });
    let sandbox = stub.sandbox().file("a", spec("secretsmanager://a", "a")).file("b", spec("secretsmanager://a", "b"));
    let mut codes = std::thread::scope(|scope| {
        let other = scope.spawn(|| sandbox.run("publish a").code);
        [sandbox.run("publish b").code, other.join().unwrap()]
    });
    codes.sort_unstable();
    assert_eq!(codes, [0, 1]);
    assert_eq!(stub.requests().iter().filter(|request| request.head.contains("tagresource")).count(), 1);
}

/// One reply that serves every request to read the parameter that `put` has created.
fn description_of(put: &Value) -> Option<(u16, String)> {
    let arn = "arn:aws:ssm:us-east-1:111122223333:parameter/a";
    let parameter = json!({ "Name": "a", "ARN": arn, "Type": "SecureString", "Value": put["Value"], "Version": 1 });
    Some((200, json!({ "Parameter": parameter, "Parameters": [parameter], "TagList": put["Tags"] }).to_string()))
}

#[test]
fn a_creation_whose_reply_is_lost_is_a_success() {
    let stored = Mutex::new(None::<Value>);
    let stub = Stub::start(move |request| {
        let mut stored = stored.lock().unwrap();
        let Some(put) = stored.clone() else {
            if !request.head.contains("putparameter") {
                return refusal("ParameterNotFound");
            }
            *stored = Some(request.body.clone());
            return Some((504, String::new()));
        };
        if request.head.contains("putparameter") {
            return refusal("ParameterAlreadyExists");
        }
        description_of(&put)
    });
    stub.sandbox().file("a", spec("ssm://a", "t")).run("publish a").ok().says("was created");
    assert_eq!(stub.requests().iter().filter(|request| request.head.contains("putparameter")).count(), 2);
}

#[test]
fn an_update_whose_replies_are_all_lost_is_a_success() {
    let stored = Mutex::new(None::<Value>);
    let stub = Stub::start(move |request| {
        let mut stored = stored.lock().unwrap();
        if request.head.contains("putparameter") {
            let Some(put) = stored.as_mut() else {
                *stored = Some(request.body.clone());
                return Some((200, "{}".to_owned()));
            };
            put["Value"] = request.body["Value"].clone();
            return Some((504, String::new()));
        }
        stored.as_ref().map_or(refusal("ParameterNotFound"), description_of)
    });
    let sandbox = stub.sandbox().file("a", spec("ssm://a", "first"));
    sandbox.run("publish a").ok();
    sandbox.file("a", spec("ssm://a", "second")).run("publish a").ok().says("has a new version");
}

const FLEET: &str = "[fleet]\nspec = 'node.toml.tera'\n[groups.system]\n[groups.gpu]\nos = 'al2023'
    [clusters.prod]\nregion = 'eu-west-1'\nrole-arn = 'arn:aws:iam::111122223333:role/ci'
    [clusters.dev]\ngroups = ['system']\nregion = 'us-east-2'\nprofile = 'dev'";

fn fleet() -> Sandbox {
    Sandbox::new()
        .file("fleet.toml", FLEET)
        .file("node.toml.tera", spec("secretsmanager://nodes/{{ fleet.group }}", "t"))
}

#[test]
fn each_policy_of_a_fleet_has_its_member_and_its_account() {
    let policies = fleet().run("publish fleet.toml --iam-policy").json();
    let row = |member: &Value| json!([member["name"], member["policy"]["Statement"][0]["Resource"]]);
    let expected = json!([
        ["prod/system", "arn:aws:secretsmanager:eu-west-1:111122223333:secret:nodes/system-??????"],
        ["prod/gpu", "arn:aws:secretsmanager:eu-west-1:111122223333:secret:nodes/gpu-??????"],
        ["dev/system", "arn:aws:secretsmanager:us-east-2:*:secret:nodes/system-??????"],
    ]);
    assert_eq!(policies["members"].as_array().unwrap().iter().map(row).collect::<Value>(), expected);
    assert_eq!(fleet().run("publish fleet.toml --iam-policy --only prod/gpu").json(), policies["members"][1]["policy"]);
}

#[test]
fn a_refresh_has_one_command_for_each_account_and_reads_no_secret() {
    insta::assert_snapshot!(
        fleet().run("publish fleet.toml --refresh-command eks:cluster-name=prod,dev").ok().stdout()
    );
    fleet().run("publish fleet.toml --refresh-command prod").fails(2).says("eks:cluster-name=prod");
    let without_agent = fleet().file("off.toml", "settings.host-containers.control.enabled = false");
    without_agent
        .run("publish fleet.toml --only dev --with off.toml --refresh-command a=b")
        .fails(1)
        .says("control container is off");
}

#[test]
fn a_bottlerocket_node_applies_only_its_own_document() {
    let command = fleet().run("publish fleet.toml --only prod --refresh-command a=b").ok().stdout();
    let words = shlex::split(&command).unwrap();
    let parameters: Value = words.iter().skip_while(|word| *word != "--parameters").nth(1).unwrap().parse().unwrap();
    let script: String =
        parameters["commands"].as_array().unwrap().iter().map(|it| format!("{}\n", it.as_str().unwrap())).collect();
    // apiclient is not at hand. This answers `get` as its documentation shows, with the node's own command.
    let apiclient = "#!/bin/sh\nif [ $1 = get ]; then cat settings.json; else echo \"$*\"; fi";
    for (store, printed) in
        [("nodes/system", "apply secretsmanager://nodes/system\n"), ("nodes/system-2", "not refreshed")]
    {
        let user_data = Sandbox::new().render(&spec(&format!("secretsmanager://{store}"), "t"));
        let node = Sandbox::new().file("apiclient", apiclient).file("script", &script);
        let run = node
            .file("settings.json", format!("{:#}", user_data.settings()))
            .shell("export PATH=$PWD:/bin; chmod +x apiclient; sh script");
        assert_eq!(run.says(printed).code == 0, store == "nodes/system");
    }
}

#[test]
fn members_that_fetch_nothing_are_named_and_can_be_left_out() {
    let sandbox = fleet()
        .file("fleet.toml", FLEET.replace("os = 'al2023'", "spec = 'vm.toml'"))
        .file("vm.toml", "settings.motd = 'a'");
    sandbox.run("publish fleet.toml --refresh-command a=b").ok().says("a new secret: prod/gpu.");
    assert_eq!(sandbox.run("publish fleet.toml --refresh-command a=b --only !*/gpu").ok().stderr, "");
    sandbox.run("publish fleet.toml --refresh-command a=b --only !*/gpus").fails(2).says("selects no member");
    sandbox.run("publish fleet.toml --refresh-command a=b --only dev --only !*/system").fails(2).says("select nothing");
}
