//! Edits in the files that call, fill in or patch the one with the user data.

use super::edited;
use super::surroundings::assert_verdicts;
use crate::support::{CANARY, encoded};

const MODULE: &str = r#"module "eks" {
  source                  = "terraform-aws-modules/eks/aws"
  cluster_version         = var.kubernetes
  eks_managed_node_groups = { a = { ami_type = "BOTTLEROCKET_x86_64" } }
}
"#;
const UNKNOWN: &[&str] = &["module.eks: a unknown"];

#[test]
fn the_calls_and_the_overrides_of_a_module_are_compared() {
    let call = "module \"cluster\" {\n  source = \"./eks\"\n  for_each = local.clusters\n  kubernetes = each.value\n  size = 1\n}\n";
    let files = [
        ("main.tf", call),
        ("locals.tf", "locals {\n  clusters = { prod = \"1.32\" }\n}\n"),
        ("eks/main.tf", MODULE),
        ("eks/test_override.tf", "module \"eks\" {\n  name = \"first\"\n}\n"),
        ("other/main.tf", ""),
    ];
    let cases: &[(&str, &str, &[&str])] = &[
        ("1.32", "1.33", UNKNOWN),
        ("./eks", "./other", UNKNOWN),
        (call, "", UNKNOWN),
        ("size = 1", "count = 0", UNKNOWN),
        ("name = \"first\"", "cluster_version = \"1.34\"", UNKNOWN),
        ("size = 1", "size = 2", &[]),
        ("./eks", "./eks/", &[]),
    ];
    assert_verdicts(&files, cases);
}

#[test]
fn terragrunt_is_followed_to_its_module_and_its_shared_files() {
    let unit = r#"locals {
  env = read_terragrunt_config(find_in_parent_folders("env.hcl"))
  all = yamldecode(file("${get_terragrunt_dir()}/../all.yaml"))
}
inputs = {
  kubernetes = "${local.all.major}.${local.env.locals.minor}"
}
"#;
    let files = [
        ("live/env.hcl", "locals {\n  minor = 32\n}\n"),
        ("live/all.yaml", "major: 7\n"),
        ("live/eks/terragrunt.hcl", unit),
        ("modules/eks/main.tf", MODULE),
    ];
    assert_verdicts(&files, &[("32", "33", UNKNOWN), (": 7", ": 8", UNKNOWN), ("major: 7", "major: 7 # Why.", &[])]);

    let unit = r#"terraform {
  source = "tfr:///terraform-aws-modules/eks/aws?version=20.31.0"
}
inputs = {
  cluster_version = "1.32"
  eks_managed_node_groups = {
    a = { instance_types = ["m5.large"], max_size = 3, bootstrap_extra_args = "[settings.kubernetes]\nmax-pods = 58\n" }
  }
}
"#;
    let cases: &[(&str, &str, &[&str])] = &[
        ("1.32", "1.33", &["inputs: a changed"]),
        ("m5", "m7i", &["inputs: a changed"]),
        ("20.31", "21.0", &["inputs: a unknown"]),
        ("max_size = 3", "max_size = 4", &[]),
    ];
    assert_verdicts(&[("terragrunt.hcl", unit)], cases);
}

#[test]
fn auto_scaling_groups_and_templates_without_user_data_are_compared() {
    let templates = "resource \"aws_launch_template\" \"blue\" {\n  image_id = \"ami-1\"\n}\nresource \"aws_launch_template\" \"green\" {}\n";
    let group = r#"resource "aws_autoscaling_group" "a" {
  max_size = 3
  mixed_instances_policy {
    launch_template {
      launch_template_specification {
        launch_template_id = aws_launch_template.blue.id
        version            = "7"
      }
      override {
        instance_type = "m5.large"
      }
    }
  }
}
"#;
    let cases: &[(&str, &str, &[&str])] = &[
        ("ami-1", "ami-2", &["aws_launch_template.blue changed"]),
        ("blue.id", "green.id", &["aws_autoscaling_group.a unknown"]),
        ("\"7\"", "\"8\"", &["aws_autoscaling_group.a changed"]),
        ("m5", "m7i", &["aws_autoscaling_group.a changed"]),
        ("max_size = 3", "max_size = 4", &[]),
    ];
    let files = [("templates.tf", templates), ("group.tf", group)];
    assert_verdicts(&files, cases);
    edited(&files, ["m5", "m7i"]).run("diff old new").says("nothing does so");
}

const CLASS: &str = "apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nmetadata: {name: general}\nspec:\n";

#[test]
fn what_kustomize_does_to_a_class_is_compared() {
    let overlay = "resources: [../base, web.yaml]\npatches:\n  - path: pods.yaml\n  - path: other.yaml\n  - {path: image.yaml, target: {kind: EC2NodeClass}}\n";
    let files = [
        ("base/class.yaml", &*format!("{CLASS}  amiSelectorTerms: [{{alias: bottlerocket@latest}}]\n")),
        ("base/kustomization.yaml", "resources: [class.yaml]\n"),
        ("prod/kustomization.yaml", overlay),
        ("prod/pods.yaml", &format!("{CLASS}  kubelet: {{maxPods: 70}}\n")),
        ("prod/image.yaml", "- {op: replace, path: /spec/amiSelectorTerms/0/alias, value: bottlerocket@v1.50.0}\n"),
        ("prod/other.yaml", "apiVersion: apps/v1\nkind: Deployment\nspec: {replicas: 2}\n"),
    ];
    let cases: &[(&str, &str, &[&str])] = &[
        ("  - path: pods.yaml\n", "", &["general unknown", "general unknown"]),
        ("v1.50.0", "v1.60.0", &["general unknown", "general unknown"]),
        ("patches:", "nameSuffix: -b\npatches:", &["general unknown", "general unknown"]),
        ("[class.yaml]", "[]", &["general unknown"]),
        ("70", "80", &["general changed"]),
        ("web.yaml", "api.yaml", &[]),
        ("replicas: 2", "replicas: 3", &[]),
        ("  - path: other.yaml\n", "", &[]),
    ];
    assert_verdicts(&files, cases);
}

#[test]
fn parameters_beside_their_names_are_compared() {
    let application = "kind: Application\nspec:\n  source:\n    path: charts/nodes\n    helm:\n      valueFiles: [dev.yaml]\n      \
        parameters: [{name: image.release, value: v1.50.0}, {name: size, value: '3'}]\n";
    let release =
        "resource \"helm_release\" \"a\" {\n  set {\n    name = \"image.release\"\n    value = \"v1.40.0\"\n  }\n}\n";
    let files = [
        (
            "charts/nodes/templates/class.yaml",
            &*format!("{CLASS}  amiSelectorTerms:\n    - alias: bottlerocket@{{{{ .Values.image.release }}}}\n"),
        ),
        ("nodes.yaml", application),
        ("web.yaml", "kind: Application\nspec: {source: {path: charts/web, helm: {valueFiles: [blue.yaml]}}}\n"),
        ("main.tf", release),
    ];
    let unknown = &["general unknown"][..];
    let cases: &[(&str, &str, &[&str])] = &[
        ("v1.50", "v1.60", unknown),
        ("v1.40", "v1.60", unknown),
        ("dev.", "prod.", unknown),
        ("'3'", "'4'", &[]),
        ("blue", "green", &[]),
    ];
    assert_verdicts(&files, cases);

    let stack = "Parameters:\n  Image: {Type: String}\nResources:\n  Nodes:\n    Type: AWS::EC2::LaunchTemplate\n    Properties:\n      \
        LaunchTemplateData:\n        ImageId: !Ref Image\n        UserData:\n          Fn::Base64: |\n            [settings.ecs]\n            cluster = 'a'\n";
    let files = [
        ("stack.yaml", stack),
        (
            "dev.json",
            r#"[{"ParameterKey": "Image", "ParameterValue": "ami-1"}, {"ParameterKey": "Size", "ParameterValue": "big"}]"#,
        ),
        ("prod.json", r#"{"Parameters": {"Image": "ami-2"}}"#),
    ];
    assert_verdicts(
        &files,
        &[("ami-1", "ami-3", &["Nodes unknown"]), ("ami-2", "ami-3", &["Nodes unknown"]), ("big", "small", &[])],
    );
}

#[test]
fn the_script_of_a_container_is_not_shown() {
    let scripts = ["one", "two"].map(|word| encoded(format!("#!/bin/sh\nregister {CANARY}\necho {word}\n")));
    let text = format!("[settings.bootstrap-containers.a]\nuser-data = '{}'\n", scripts[0]);
    let sandbox = edited(&[("a.toml", &text)], [&scripts[0], &scripts[1]]);
    sandbox.run("diff old new").says("with 1 line added and 1 removed");
    assert!(!sandbox.run("diff old new --format json").stdout().contains(&scripts[0][..20]));
}

#[test]
fn the_json_syntax_of_terraform_is_followed() {
    let text = r#"{"locals": {"image": "ami-1", "other": "blue"}, "resource": {"aws_launch_template": {"a": {
        "image_id": "${local.image}", "instance_type": "${var.size}", "user_data": "${filebase64(\"a.sh\")}"}}}}"#;
    let files = [("main.tf.json", text), ("a.sh", "echo hello"), ("terraform.tfvars", "size = \"m5.large\"\n")];
    for (edit, code) in [(["ami-1", "ami-2"], 4), (["hello", "bye"], 4), (["m5", "m7i"], 4), (["blue", "red"], 0)] {
        assert_eq!(edited(&files, edit).run("diff old new --exit-code").says("1 member").code, code, "{edit:?}");
    }
}

#[test]
fn the_version_of_a_chart_counts_where_a_value_prints_it() {
    let class = format!("{CLASS}  amiSelectorTerms:\n    - alias: bottlerocket@{{{{ .Chart.AppVersion }}}}\n");
    let files =
        [("Chart.yaml", "apiVersion: v2\nversion: 0.1.0\nappVersion: v1.50.0\n"), ("templates/class.yaml", &class)];
    assert_verdicts(&files, &[("v1.50", "v1.60", &["general unknown"]), ("0.1.0", "0.2.0", &[])]);
}
