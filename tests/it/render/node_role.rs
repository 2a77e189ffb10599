//! ECR as a mirror that pulls log in to with the node's role.

use serde_json::{Value, json};

use crate::rules::bottlerocket::{check, rule};
use crate::support::{Run, Sandbox, render, render_for};

pub const ECR: &str = "111122223333.dkr.ecr.eu-west-1.amazonaws.com";
const PRIVATE: &str = "*.dkr.ecr.*.amazonaws.com";
const SOVEREIGN: &str = "*.dkr.ecr.*.amazonaws.eu *.dkr.ecr-fips.*.amazonaws.eu";
const NOTE: &str = "note[upstream-blocked]";

pub fn recipe(registry: &str) -> String {
    format!("mirrors.'{registry}' = '{ECR}/quay'\nregistries.'{ECR}'.node-role = true\n")
}

fn run(spec: &str, line: &str) -> Run {
    Sandbox::new().file("node.toml", spec).run(line)
}

fn provider(run: &Run) -> Value {
    run.settings()["kubernetes"]["credential-providers"]["ecr-credential-provider"].clone()
}

fn patterns(run: &Run) -> Vec<String> {
    serde_json::from_value(provider(run)["image-patterns"].clone()).unwrap()
}

fn by_hand(keys: &str) -> String {
    format!(
        "container-registry.mirrors = [{{ registry = 'quay.io', endpoint = ['https://{ECR}/v2/quay'] }}]\n\
         kubernetes.credential-providers.ecr-credential-provider = {{ enabled = true, {keys} }}"
    )
}

#[test]
fn the_whole_recipe_is_written_and_its_price_is_named_once() {
    let run = render_for("aws-k8s-1.33", &format!("{}mirrors.'docker.io' = '{ECR}/hub'", recipe("quay.io")));
    run.finds(&[NOTE]).says("do not fall back to `docker.io` or the other upstreams");
    assert_eq!(run.mirrors(), [format!("docker.io https://{ECR}/v2/hub"), format!("quay.io https://{ECR}/v2/quay")]);
    assert_eq!(provider(&run)["environment"], json!({ "AWS_REGION": "eu-west-1" }));
    let patterns = patterns(&run);
    assert_eq!(
        (patterns[0].as_str(), &patterns[13..].join(" ")[..]),
        (PRIVATE, &*format!("public.ecr.aws {SOVEREIGN} docker.io quay.io"))
    );
    assert_eq!(run.settings()["network"]["hosts"], json!([["127.0.0.2", ["quay.io", "registry-1.docker.io"]]]));
    Sandbox::new().run_with(&["check", "-", "--strict"], &run.bytes).ok().finds(&[]);
}

#[test]
fn the_defaults_of_the_stated_release_and_the_users_own_patterns_are_kept() {
    let old = run(&recipe("quay.io"), "render node.toml --variant aws-k8s-1.30 --os-version 1.30.0");
    assert_eq!(patterns(&old).len(), 6);
    let own = "settings.kubernetes.credential-providers.ecr-credential-provider.image-patterns = ['*.io']";
    let patterns = patterns(&render(&(recipe("quay.io") + own)));
    let has = |pattern: &str| patterns.iter().any(|it| it == pattern);
    assert_eq!([has("*.io"), has(PRIVATE), has("quay.io")], [true, true, false]);
}

#[test]
fn what_cannot_work_is_refused_with_the_reason() {
    for (registry, flags, reason) in [
        ("*", "", "no image pattern can stand for"),
        ("public.ecr.aws", "", "gets a public token"),
        ("444455556666.dkr.ecr.us-east-1.amazonaws.com", "", "a token for `us-east-1`"),
        ("docker.io", "--variant aws-ecs-3", "without a kubelet"),
        ("quay.io", "--variant aws-k8s-1.28 --os-version 1.30.0", "only for images that name ECR"),
        ("quay.io", "--os k3s", "comes with no ECR credential provider"),
        ("quay.io", "--os talos", "comes with no ECR credential provider"),
        ("*", "--os al2023", "no image pattern can stand for"),
    ] {
        let run = run(&recipe(registry), &format!("render node.toml {flags} --quiet"));
        run.fails(1).finds(&["error[inexpressible]"]).says(reason);
    }
    render("mirrors.'quay.io' = 'h.example'\nregistries.'h.example'.node-role = true")
        .fails(1)
        .says("not a private ECR");
    let other = ECR.replace("eu-west-1", "us-east-1");
    let two_regions =
        format!("{}mirrors.'ghcr.io' = '{other}'\nregistries.'{other}'.node-role = true", recipe("quay.io"));
    render(&two_regions).fails(1).says("only one region");
    render(&format!("{}registries.'{ECR}'.login.value = 'a:b'", recipe("quay.io"))).fails(1).says("node-role");
}

#[test]
fn a_later_layer_can_turn_it_off() {
    let sandbox = Sandbox::new().file("base.toml", recipe("quay.io"));
    let run = sandbox.render(&format!("extends = ['base.toml']\nregistries.'{ECR}'.node-role = false"));
    run.fails(1).finds(&["error[ecr-mirror]"]);
}

#[test]
fn check_knows_the_recipe_when_it_is_written_by_hand() {
    let (region, both) = ("environment.AWS_REGION = 'eu-west-1'", format!("image-patterns = ['{PRIVATE}', 'quay.io']"));
    let complete = by_hand(&format!("{both}, {region}"));
    check("", &complete).finds(&["warning[ecr-token-offered]"]);
    let block = "\nnetwork.hosts = [['127.0.0.2', ['quay.io']]]";
    check("", &(complete + block)).finds(&[]);
    let finds = |keys: &str, finding: &str, text: &str| {
        check("--quiet", &(by_hand(keys) + block)).finds(&[finding]).says(text);
    };
    finds(&both, "warning[ecr-mirror]", "no region");
    finds(&format!("{both}, environment.AWS_REGION = 'us-east-1'"), "warning[ecr-mirror]", "another region");
    finds(&format!("image-patterns = ['{PRIVATE}', '*'], {region}"), "warning[ecr-mirror]", "node-role = true");
    finds(&format!("image-patterns = ['quay.io'], {region}"), "warning[ecr-patterns]", "private ECR");
}

#[test]
fn a_list_of_patterns_must_keep_private_ecr() {
    rule(
        "--variant aws-k8s-1.33",
        "warning[ecr-patterns]",
        "kubernetes.credential-providers.ecr-credential-provider = { enabled = true, image-patterns = [?] }",
        &["'public.ecr.aws'", "'*.amazonaws.com'", &format!("'{ECR}'")],
        &[&format!("'{PRIVATE}'"), "'*.dkr.ecr.us-east-2.amazonaws.com'", "'*.dkr.ecr.*.amazonaws.com.cn'"],
    );
}

#[test]
fn pulls_that_the_token_does_not_serve_are_reported() {
    let login = recipe("quay.io") + "registries.'quay.io'.login.value = 'a:b'";
    render(&login).says("the ECR token takes its place");
    run(&login, "render node.toml --os al2023").says("no pull reaches `quay.io`");
    let container = "settings.host-containers.a = { enabled = true, superpowered = false, source = 'quay.io/a/b:1' }";
    render(&(recipe("quay.io") + container)).says("host-ctr gets no token");
}

#[test]
fn explain_shows_who_is_offered_the_token() {
    for (os, expected) in [("bottlerocket", vec![true, false]), ("al2023", vec![true])] {
        let offered = |image: &str| {
            let json = run(&recipe("quay.io"), &format!("explain node.toml {image} --os {os} --format json")).json();
            json["routes"][0]["hops"].as_array().unwrap().iter().map(|hop| hop["ecr_token"] == true).collect::<Vec<_>>()
        };
        assert_eq!((offered("quay.io/a/b"), offered("ghcr.io/a/b")), (expected, vec![false]), "{os}");
    }
    let with_fallback = recipe("quay.io") + "target.fallback = true";
    run(&with_fallback, "explain node.toml quay.io/a/b").says("! this host is offered the node's ECR token");
}

#[test]
fn al2023_gets_a_provider_file_unless_the_user_names_another() {
    let line = "render node.toml --os al2023";
    let flag = "--image-credential-provider-config=/etc/bootdata/credential-providers.yaml";
    run(&recipe("quay.io"), line).ok().finds(&[NOTE]).says(flag).says("- quay.io").says(PRIVATE);
    let own = recipe("quay.io") + "al2023.kubelet.flags = ['--image-credential-provider-config=/etc/own.json']";
    run(&own, line).fails(1).says("needs a provider file of its own");
}

#[test]
fn the_patterns_of_the_sovereign_cloud_are_kept_from_the_release_that_has_them() {
    let of = |release: &str| {
        patterns(&run(&recipe("quay.io"), &format!("render node.toml --os-version {release}"))).join(" ")
    };
    assert!(of("1.51.0").contains(SOVEREIGN) && !of("1.50.0").contains("amazonaws.eu"));
}

#[test]
fn a_registry_with_a_port_gets_no_token_and_is_refused() {
    for os in ["bottlerocket", "al2023"] {
        run(&recipe("r.example:5000"), &format!("render node.toml --os {os}")).fails(1).says("drops the port");
    }
}

#[test]
fn the_token_goes_to_no_host_outside_ecr() {
    for os in ["bottlerocket", "al2023"] {
        let refused = |mirror: &str, code: &str| {
            let spec = format!("mirrors.'quay.io' = {mirror}\nregistries.'{ECR}'.node-role = true");
            run(&spec, &format!("render node.toml --os {os} --quiet --allow endpoint-order")).fails(1).finds(&[code]);
        };
        refused(&format!("{{ endpoints = '{ECR}/quay', fallback = true }}"), "error[ecr-token-offered]");
        refused(&format!("['{ECR}/quay', 'quay.io']"), "error[ecr-token-offered]");
        refused(&format!("['{ECR}/quay', 'h.example/quay']"), "error[ecr-token-to-mirror]");
    }
}

#[test]
fn a_mirror_with_a_login_is_not_given_the_token_for_images_in_ecr() {
    let spec =
        |registry: &str| format!("mirrors.'{registry}' = 'h.example'\nregistries.'h.example'.login.value = 'u:p'\n");
    for target in ["--variant aws-k8s-1.33", "--via karpenter", "--via ec2", "--os al2023"] {
        let render = |registry: &str| {
            run(&spec(registry), &format!("render node.toml --quiet --allow mirror-bypassed {target}"))
        };
        render("*").fails(1).finds(&["error[ecr-token-to-mirror]"]).says("list the registries");
        render(ECR).fails(1).finds(&["error[ecr-token-to-mirror]"]);
        render("public.ecr.aws").ok().finds(&["warning[ecr-token-to-mirror]"]);
        render("docker.io").ok().finds(&[]);
        let explained = run(&spec("*"), &format!("explain node.toml {ECR}/app:1 --format json {target}")).json();
        let mirror = &explained["routes"][0]["hops"][0];
        assert_eq!((&mirror["ecr_token"], &mirror["login"]), (&json!(true), &Value::Null), "{target}");
    }
    for target in ["--variant vmware-k8s-1.33", "--variant aws-ecs-3", "--os k3s"] {
        let run = run(&spec("*"), &format!("render node.toml --strict {target}"));
        assert!(!run.ok().stderr.contains("ecr-token"), "{target}");
    }
    run(&spec("*"), "render node.toml --strict").ok().says("note[ecr-token-to-mirror]");
}
