//! ECR as a mirror that pulls log in to with the node's role.

use serde_json::{Value, json};

use crate::check_rules::{check, rule};
use crate::support::{Run, Sandbox, render, render_for};

pub const ECR: &str = "111122223333.dkr.ecr.eu-west-1.amazonaws.com";
const PRIVATE: &str = "*.dkr.ecr.*.amazonaws.com";
const NOTE: &str = "note[ecr-token-offered]";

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
    run.finds(&[NOTE]).says("offers its ECR token to `docker.io` and the other upstreams");
    assert_eq!(run.mirrors(), [format!("docker.io https://{ECR}/v2/hub"), format!("quay.io https://{ECR}/v2/quay")]);
    assert_eq!(provider(&run)["environment"], json!({ "AWS_REGION": "eu-west-1" }));
    let patterns = patterns(&run);
    assert_eq!((patterns[0].as_str(), &patterns[13..].join(" ")[..]), (PRIVATE, "public.ecr.aws docker.io quay.io"));
    Sandbox::new().run_with(&["check", "-", "--strict"], &run.bytes).ok().finds(&[NOTE]);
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
    assert_eq!(provider(run.finds(&["warning[ecr-mirror]"])), Value::Null);
}

#[test]
fn check_knows_the_recipe_when_it_is_written_by_hand() {
    let (region, both) = ("environment.AWS_REGION = 'eu-west-1'", format!("image-patterns = ['{PRIVATE}', 'quay.io']"));
    check("", &by_hand(&format!("{both}, {region}"))).finds(&[NOTE]);
    let finds = |keys: &str, finding: &str, text: &str| {
        check("--quiet", &by_hand(keys)).finds(&[finding]).says(text);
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
    for os in ["bottlerocket", "al2023"] {
        run(&login, &format!("render node.toml --os {os}")).says("the ECR token takes its place");
    }
    let container = "settings.host-containers.a = { enabled = true, superpowered = false, source = 'quay.io/a/b:1' }";
    render(&(recipe("quay.io") + container)).says("host-ctr gets no token");
}

#[test]
fn explain_shows_who_is_offered_the_token() {
    for os in ["bottlerocket", "al2023"] {
        let offered = |image: &str| {
            let json = run(&recipe("quay.io"), &format!("explain node.toml {image} --os {os} --format json")).json();
            json["routes"][0]["hops"].as_array().unwrap().iter().map(|hop| hop["ecr_token"] == true).collect::<Vec<_>>()
        };
        assert_eq!((offered("quay.io/a/b"), offered("ghcr.io/a/b")), (vec![true, true], vec![false]), "{os}");
    }
    run(&recipe("quay.io"), "explain node.toml quay.io/a/b").says("! this host is offered the node's ECR token");
}

#[test]
fn al2023_gets_a_provider_file_unless_the_user_names_another() {
    let line = "render node.toml --os al2023";
    let flag = "--image-credential-provider-config=/etc/bootdata/credential-providers.yaml";
    run(&recipe("quay.io"), line).ok().finds(&[NOTE]).says(flag).says("- quay.io").says(PRIVATE);
    let own = recipe("quay.io") + "al2023.kubelet.flags = ['--image-credential-provider-config=/etc/own.json']";
    run(&own, line).fails(1).says("needs a provider file of its own");
}
