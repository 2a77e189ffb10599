//! The before and the after of each resource in a Terraform plan.

use serde_json::{Value, json};

use super::verdicts;
use crate::support::{CANARY, Run, Sandbox, encoded};

fn diff(resources: &[(&str, Value)], flags: &[&str]) -> Run {
    let resource = |(address, change): &(&str, Value)| json!({ "address": address, "type": address.split('.').next(), "change": change });
    let plan = json!({ "planned_values": {}, "resource_changes": Vec::from_iter(resources.iter().map(resource)) });
    Sandbox::new().run_with(&[&["diff", "-"], flags].concat(), plan.to_string().as_bytes())
}

fn template(pods: u8) -> Value {
    json!({ "id": "lt-1", "image_id": "ami-1", "user_data": encoded(format!("[settings.kubernetes]\nmax-pods = {pods}\n")) })
}

#[test]
fn each_resource_gets_the_verdict_of_its_before_and_after() {
    let mut other_image = template(1);
    other_image["image_id"] = json!("ami-2");
    let hash = |digit: &str| json!({ "user_data": digit.repeat(40) });
    let resources = [
        ("aws_launch_template.same", json!({ "before": template(1), "after": template(1) })),
        (
            "aws_launch_template.edited",
            json!({ "before": template(1), "after": template(2), "after_unknown": { "latest_version": true } }),
        ),
        ("aws_launch_template.image", json!({ "before": template(1), "after": other_image })),
        (
            "aws_launch_template.late",
            json!({ "before": template(1), "after": { "image_id": "ami-1" }, "after_unknown": { "user_data": true } }),
        ),
        (
            "aws_launch_template.gains",
            json!({ "before": { "image_id": "ami-1", "user_data": "" }, "after": template(1) }),
        ),
        ("aws_launch_template.bare", json!({ "before": { "image_id": "ami-1" }, "after": { "image_id": "ami-2" } })),
        ("aws_launch_template.fresh", json!({ "before": null, "after": template(1) })),
        ("aws_instance.hashed", json!({ "before": hash("a"), "after": hash("b") })),
        ("aws_launch_template.gone", json!({ "before": template(1), "after": null, "after_unknown": {} })),
        (
            "helm_release.other",
            json!({ "before": { "values": ["a: 1"] }, "after": {}, "after_unknown": { "values": true } }),
        ),
    ];
    let run = diff(&resources, &["--format=json", "--exit-code"]);
    let expected = [
        "edited changed",
        "image changed",
        "late unknown",
        "gains changed",
        "fresh added",
        "hashed changed",
        "bare changed",
        "gone removed",
    ];
    assert_eq!(Vec::from_iter(verdicts(&run).iter().map(|it| it.split_once('.').unwrap().1)), expected);
    assert!(run.code == 4 && !run.stdout().contains("aaaaaaaa"));
    diff(&resources, &[]).says("+ settings.kubernetes.max-pods = 2").says("+ image_id = \"ami-2\"");
    diff(&[], &["--exit-code"]).ok().says("No user data was found");
    Sandbox::new().run_with(&["diff", "-"], b"settings.motd = 'a'").fails(2).says("terraform show -json");
    Sandbox::new().run_with(&["diff", "-"], b"{\"resource_changes\": [").fails(1).says("not valid JSON");
}

#[test]
fn the_groups_of_a_plan_say_what_replaces_the_nodes() {
    let edited = ("aws_launch_template.a", json!({ "before": template(1), "after": template(2) }));
    let group = |refresh: Value| {
        let values = |version: Value| json!({ "launch_template": [{ "id": "lt-1", "version": version }], "instance_refresh": refresh });
        json!({ "before": values(json!("1")), "after": values(Value::Null), "after_unknown": { "launch_template": [{ "version": true }] } })
    };
    for (address, refresh, expected) in [
        ("aws_eks_node_group.b", Value::Null, "automatic"),
        ("aws_autoscaling_group.b", json!([]), "manual"),
        ("aws_autoscaling_group.b", json!([{ "strategy": "Rolling" }]), "automatic"),
    ] {
        let run = diff(&[edited.clone(), (address, group(refresh))], &["--format=json"]);
        assert_eq!(run.json()["members"][0]["rollout"], expected, "{address}");
    }
    let subnets = |name: &str| json!({ "subnet_ids": [name] });
    let moved = json!({ "actions": ["delete", "create"], "before": subnets("a"), "after": subnets("b") });
    assert_eq!(diff(&[("aws_eks_node_group.b", moved)], &["--exit-code"]).says("replaced automatically").code, 4);
    let upgrade = json!({ "before": { "version": "1.33" }, "after": { "version": "1.34" } });
    diff(&[("aws_eks_node_group.b", upgrade)], &[]).says("+ version = \"1.34\"").says("replaced automatically");
}

#[test]
fn a_value_that_is_sensitive_on_either_side_is_shown_only_as_changed() {
    let class = |word: &str| {
        let spec = json!({ "amiFamily": "Bottlerocket", "tags": { word: word }, "userData": format!("[settings.kubernetes.node-labels]\n'{word}' = 'a'") });
        json!({ "yaml_body": json!({ "kind": "EC2NodeClass", "metadata": { "name": word }, "spec": spec }).to_string() })
    };
    let text = |word: &str| json!({ "user_data": encoded(format!("[settings]\nmotd = '{word}'\n")), "image_id": word });
    let other = format!("{CANARY}-2");
    for marks in ["before_sensitive", "after_sensitive"] {
        let marked = json!({ "user_data": true, "image_id": true, "yaml_body": true });
        let resources = [
            ("aws_launch_template.a", json!({ "before": text(CANARY), "after": text(&other), marks: marked })),
            ("kubectl_manifest.b", json!({ "before": class(CANARY), "after": class(&other), marks: marked })),
            ("aws_launch_template.c", json!({ "before": text(CANARY), "after": text(CANARY), marks: marked })),
        ];
        assert_eq!(
            verdicts(&diff(&resources, &["--format=json"])),
            ["aws_launch_template.a changed", "kubectl_manifest.b changed"]
        );
        diff(&resources, &["--format=markdown"]).says("the sensitive value is changed");
    }
}
