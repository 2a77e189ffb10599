//! Calls of bootdata's own Terraform module are checked as the specs that they make.

use serde_json::json;

use super::stacks::{codes, listed, terraform};
use crate::policy::{NO_ADMIN, with_rule};
use crate::support::{CANARY, Sandbox, in_repository};

const FLEET: &str = "[fleet]\nspec = 'node.toml'\n[groups.general]\nvia = 'karpenter'\n[clusters.prod]\n";

fn call(arguments: &str) -> String {
    format!(
        "module \"nodes\" {{\nsource = \"git::https://git.example/bootdata.git//terraform?ref=v1\"\n{arguments}\n}}\n"
    )
}

fn with_call(arguments: &str) -> Sandbox {
    let sandbox =
        terraform(&call(arguments)).file("fleet.txt", FLEET).file("node.toml", "mirrors.'docker.io' = 'h.example'");
    sandbox.file("node.toml.tera", "settings.kubernetes.max-pods = {{ pods }}\nsettings.motd = '{{ motd }}'")
}

#[test]
fn a_fault_is_found_beside_unknown_values_and_the_corrected_call_is_clean() {
    // Each call has the fault where it says `[faulty|correct]`.
    for (arguments, code) in [
        (
            "settings = { kubernetes = { [maxPods|max-pods] = 58, api-server = aws_eks_cluster.a.endpoint } }",
            "unknown-setting",
        ),
        ("settings = merge(var.more, { kernel = { [lockdwn|lockdown] = \"none\" } })", "unknown-setting"),
        ("settings = var.on ? { kernel = { [lockdwn|lockdown] = \"none\" } } : null", "unknown-setting"),
        (
            "os = \"al2023\"\nsettings = { kubelet = { config = { [maxPod|maxPods] = 3, clusterDNS = tolist(var.dns) } } }",
            "ignored-key",
        ),
        (
            "registries = { \"h.example\" = { ca = var.ca, [plainhttp|proxy] = false } }\nspec = \"node.toml\"",
            "unknown-key",
        ),
        ("variant = \"[aws-k9s|aws-k8s]-1.33\"\nspec = var.spec", "invalid-spec"),
        ("spec = \"${path.module}/[nodes|node].toml\"", "unreadable-file"),
        ("spec = \"node.toml.tera\"\nvars = { [mtd|motd] = \"a\", pods = 3 }", "undefined-variable"),
        (
            "spec = \"node.toml.tera\"\nvars = { motd = var.a, pods = 3 }\nsettings = { [mtd|motd] = \"a\" }",
            "unknown-setting",
        ),
        (
            "spec_text = <<-EOT\n[mirrors]\n\"docker.io\" = \"${var.host}/hub\"\n[settings.kubernetes]\n[max_pods|max-pods] = 3\nEOT",
            "unknown-setting",
        ),
        ("spec = \"fleet.txt\"\nmember = \"prod/[genral|general]\"", "invalid-fleet"),
        (
            "spec = \"node.toml\"\nregistries = { \"h.example\" = { login = \"env://A\" } }\nallow_secrets_in_state = [false|var.allow]",
            "secret-in-state",
        ),
    ] {
        let (before, rest) = arguments.split_at(arguments[..arguments.find('|').unwrap()].rfind('[').unwrap());
        let (choice, after) = rest[1..].split_once(']').unwrap();
        let (faulty, correct) = choice.split_once('|').unwrap();
        let found = |word: &str| codes(&with_call(&format!("via = \"ec2\"\n{before}{word}{after}")));
        assert!(found(faulty).contains(&code.to_owned()), "{arguments}: {:?}", found(faulty));
        assert_eq!(found(correct), [""; 0], "{arguments}");
    }
}

#[test]
fn what_is_unknown_gives_no_finding_and_is_named() {
    for arguments in [
        "via = var.via\nos = var.os\nsettings = { kubelet = { flags = [] } }",
        "via = \"karpenter\"\nmirrors = { (var.registry) = [var.host] }\nregistries = { (var.host) = { ca = var.ca } }",
        "via = \"ec2\"\nmirrors = { \"docker.io\" = [var.host] }\ntrust = { a = \"${var.folder}/ca.pem\" }\nproxy = { url = var.url, no_proxy = var.list }",
        "via = \"ec2\"\nregistries = { \"h.example\" = { login = \"env://A\" } }\nsecrets = { deliver = \"boot\", store = \"ssm://${var.name}\" }",
        "via = \"ec2\"\nregistries = { \"h.example\" = { login = \"env://A\" } }\nsecrets = { deliver = var.mode }",
        "spec = \"fleet.txt\"\nmember = \"${var.cluster}/general\"",
        "via = var.via\nspec = \"node.toml\"\nfallback = \"false\"\nmirror_fallback = { \"docker.io\" = \"true\" }",
        "spec = \"fleet.txt\"\nmember = \"prod/general\"\nsettings = { kubernetes = { node-labels = var.labels } }",
    ] {
        let sandbox = with_call(arguments);
        sandbox.run("check main.tf --strict").ok().says("note[not-checked]");
        assert_eq!(listed(&sandbox, "--only module.nodes", &["coverage"]), json!([["partial"]]), "{arguments}");
    }
}

#[test]
fn a_fault_is_shown_where_it_is_written_and_no_value_is() {
    let locals = format!("locals {{\n  common = {{\n    kubernetes = {{ bootstrap_token = \"{CANARY}\" }}\n  }}\n}}\n");
    let sandbox = Sandbox::new().file("prod/main.tf", "module \"nodes\" {\nsource = \"../copy\"\nfor_each = toset([\"a\", \"b\"])\nvia = \"ec2\"\nsettings = local.common\n}\n");
    let sandbox = sandbox.file("prod/locals.tf", locals);
    std::os::unix::fs::symlink(in_repository("terraform"), sandbox.path("copy")).unwrap();
    let run = sandbox.run("check prod");
    run.says("prod/locals.tf:3:20").says("did you mean `bootstrap-token`?");
    assert_eq!(run.stdout().matches("error[unknown-setting]").count(), 1);
    assert_eq!(listed(&sandbox, "--only module.*", &["name"]), json!([["module.nodes[a]"], ["module.nodes[b]"]]));
}

#[test]
fn the_spec_of_a_call_is_judged_with_the_calls_layer() {
    let admin_on = "settings.host-containers.admin.enabled = true\nmirrors.'docker.io' = 'h.example'";
    let repository = |rule: &str, is_on: bool| {
        let settings = format!("settings = {{ host-containers = {{ admin = {{ enabled = {is_on} }} }} }}");
        let main = call(&format!("via = \"ec2\"\nspec = \"../specs/node.toml\"\n{settings}"));
        with_rule(&format!("{NO_ADMIN}\n{rule}")).file("prod/main.tf", main).file("specs/node.toml", admin_on)
    };
    for rule in ["", "paths = ['prod/**']", "paths = ['specs/**']"] {
        let paths = rule.replace("['", "['**/");
        assert_eq!(codes(&repository(&paths, false)), [""; 0]);
        assert_eq!(codes(&repository(&paths, true)), ["policy"]);
    }
}

#[test]
fn a_call_that_terraform_would_refuse_fails() {
    let boot = "secrets = { deliver = 'boot', store = 'ssm://a' }";
    for (arguments, code) in [
        ("spec = \"node.toml\"", "invalid-spec"),
        ("via = \"ec2\"\nspec = \"node.toml\"\nspec_text = \"format = 1\"", "invalid-spec"),
        ("via = \"ec2\"\nspec = \"node.toml\"\nos = \"containerd\"", "invalid-spec"),
        ("via = \"ec2\"\nspec = \"node.toml\"\nos = \"al2023\"\npart_count = 3", "invalid-spec"),
        (
            "via = \"ec2\"\nspec = \"boot.txt\"\nregistries = { \"h.example\" = { username = 123, password_from = \"env://A\" } }",
            "unpublished-layer",
        ),
    ] {
        assert_eq!(codes(&with_call(arguments).file("boot.txt", boot)), [code], "{arguments}");
    }
    let password = "via = \"ec2\"\nallow_secrets_in_state = true\nspec_text = <<EOT\n[registries.\"h.example\"]\nusername = \"u\"\npassword = \"Zq8-kT4mw2\"\nEOT";
    let sandbox = terraform(&call(password)).env("PATH", "/usr/bin:/bin");
    sandbox.shell("git init").ok();
    assert_eq!(codes(&sandbox), ["committed-secret"]);
}

#[test]
fn an_unknown_argument_hides_no_fault_of_the_spec() {
    for unknown in ["via = var.via", "via = \"ec2\"\nsettings = var.settings", "via = \"ec2\"\nmirrors = var.mirrors"] {
        let sandbox = terraform(&call(&format!("spec = \"node.toml\"\n{unknown}")));
        let sandbox = sandbox.file("node.toml", "mirrors.'docker.io' = 'h.example'");
        sandbox.run("explain . nginx").ok().says("https://h.example/v2/");
        assert_eq!(codes(&sandbox.file("node.toml", "trust.a = 'missing.pem'")), ["source-not-found"], "{unknown}");
    }
}

#[test]
fn no_path_is_followed_from_an_unknown_folder() {
    let paths = "via = \"ec2\"\nbase_dir = var.folder\nspec = \"a.toml\"\nwith = [\"b.toml\"]\nvars_files = [\"c.toml\"]\n\
                 policy = [\"d.toml\"]\ntrust = { corp = \"e.pem\" }";
    with_call(paths).run("check .").ok().says("works out `base_dir` later");
    assert_eq!(codes(&with_call(&format!("{paths}\nproxy = {{ uri = \"http://p.example\" }}"))), ["unknown-key"]);
}
