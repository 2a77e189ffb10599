//! Policies: their files, the verdict of each kind of rule, the CIS controls and the evidence.

mod cis;
mod evidence;
mod files;
mod groups;
mod routes;
mod values;

use serde_json::Value;

use crate::support::Sandbox;

pub const NO_ADMIN: &str = "require = { 'settings.host-containers.admin.enabled' = false }";
pub const ADMIN_ON: &str = "[settings.host-containers.admin]\nenabled = true\n";

/// A repository whose policy has one rule, `r`, with these keys.
pub fn with_rule(keys: &str) -> Sandbox {
    let policy = format!("[[rule]]\nid = 'r'\nreason = 'It is the rule.'\n{keys}\n");
    Sandbox::new().file(".bootdata.toml", "check.policy = ['policy/p.toml']").file("policy/p.toml", policy)
}

fn groups_of(sandbox: &Sandbox, arguments: &str) -> Vec<Value> {
    let run = sandbox.run(&format!("check {arguments} --format json"));
    run.json()["evidence"]["groups"].as_array().unwrap_or_else(|| panic!("no evidence:\n{}", run.stdout())).clone()
}

/// Each node group as `NAME: RESULT`, for the first rule.
fn results(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    let line = |group: &Value| {
        format!("{}: {}", group["name"].as_str().unwrap(), group["results"][0]["result"].as_str().unwrap_or("none"))
    };
    let mut lines = Vec::from_iter(groups_of(sandbox, arguments).iter().map(line));
    lines.sort();
    lines
}

/// Each case has the result of the rule, the name of a file, and its text. The exit status must agree with the result.
#[track_caller]
fn assert_results(keys: &str, flags: &str, cases: &[(&str, &str, &str)]) {
    for (expected, name, text) in cases {
        let sandbox = with_rule(keys).file(name, text);
        let found = results(&sandbox, &format!("{name} {flags}"));
        let run = sandbox.run(&format!("check {name} {flags}"));
        assert!(
            found.len() == 1 && found[0].ends_with(&format!(": {expected}")),
            "{found:?}\n{text}\n{}",
            run.stdout()
        );
        let has = |finding: &str| run.findings().iter().any(|it| it == finding);
        let reported = (has("error[policy]"), has("warning[policy-undecided]"));
        assert_eq!(reported, (*expected == "fail", *expected == "undecided"), "{text}\n{}", run.stdout());
        assert!(*expected != "fail" || run.code == 1);
    }
}

fn node_class(alias: &str, user_data: &str) -> String {
    let block = format!("  userData: |\n    {}\n", user_data.replace('\n', "\n    "));
    format!(
        "apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nmetadata: {{name: a}}\nspec:\n  amiSelectorTerms: [{{alias: {alias}}}]\n{}",
        if user_data.is_empty() { "" } else { &block }
    )
}

fn node_config(spec: &str) -> String {
    format!("apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec: {spec}\n")
}

/// A MIME message with a NodeConfig and a script.
fn with_script(spec: &str, script: &str) -> String {
    format!(
        "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"B\"\n\n--B\nContent-Type: application/node.eks.aws\n\n{}\n\
         --B\nContent-Type: text/x-shellscript\n\n#!/bin/bash\n{script}\n--B--\n",
        node_config(spec)
    )
}
