//! `bootdata terraform`, as the `external` data source sees it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{CANARY, Run, Sandbox, decoded, encoded, settings_of};

fn ask(sandbox: &Sandbox, query: &Value) -> Run {
    sandbox.run_with(&["terraform"], query.to_string().as_bytes())
}

/// Parsing it this way shows that it is one flat object of strings, and nothing else.
fn answer(sandbox: &Sandbox, query: &Value) -> BTreeMap<String, String> {
    let run = ask(sandbox, query);
    assert_eq!(run.ok().stderr, "");
    serde_json::from_slice(&run.bytes).unwrap()
}

#[test]
fn the_result_has_the_documented_keys() {
    let text = "[settings]\nmotd = \"hi\"\n";
    let expected = json!({
        "user_data": text, "user_data_base64": encoded(text), "review": text, "bytes": "23", "warnings": "", "notes": "",
        "sha256": "f27bda32c00b5db2df83f59de3621900b482c76010db043b11490fd5182ac1ec",
    });
    assert_eq!(json!(answer(&Sandbox::new(), &json!({"spec_text": text, "variant": "", "region": null}))), expected);
}

#[test]
fn spec_layers_and_variables_come_together() {
    let sandbox = Sandbox::new()
        .file("m/node.tera", "[settings]\nmotd = \"{{ site.name }}\"\nkubernetes = { max-pods = 1, log-level = 1 }")
        .file("m/top.toml", "settings.kubernetes = { max-pods = 2, log-level = 2 }")
        .file("m/name", "prod\n");
    let layer = json!({"secrets": null, "settings": {"kubernetes": {"max-pods": 3, "node-ip": null, "cluster-name": {"from": "name"}, "new": true}}});
    let query = json!({
        "spec": "node.tera", "base_dir": "m", "with": r#"["top.toml"]"#, "layer": layer.to_string(), "vars": r#"{"site": {"name": "fra"}}"#,
        "allow": r#"["settings.kubernetes.new"]"#, "os": "bottlerocket", "os_version": "1.64.0", "via": "eks-managed", "strict": "true",
    });
    let expected =
        json!({"motd": "fra", "kubernetes": {"max-pods": 3, "log-level": 2, "cluster-name": "prod", "new": true}});
    assert_eq!(settings_of(&answer(&sandbox, &query)["user_data"]), expected);
    assert!(answer(&sandbox, &json!({"spec_text": "settings.motd = \"{{ a }}\""}))["user_data"].contains("{{ a }}"));
}

#[test]
fn gzip_comes_only_as_base64() {
    let sandbox = Sandbox::new().file("node.toml", "settings.motd = \"hi\"");
    let compressed = sandbox.run("render node.toml --encode gzip").bytes;
    for encode in ["gzip", "gzip+base64"] {
        let result = answer(&sandbox, &json!({"spec": "node.toml", "encode": encode}));
        assert_eq!(
            [&result["user_data"], &result["user_data_base64"], &result["bytes"]],
            [&encoded(&compressed), &encoded(&compressed), &compressed.len().to_string()]
        );
    }
    let result = answer(&sandbox, &json!({"spec": "node.toml", "encode": "base64"}));
    assert_eq!(decoded(&json!(result["user_data_base64"])), "[settings]\nmotd = \"hi\"\n");
}

#[test]
fn warnings_travel_in_the_result_or_fail_in_strict_mode() {
    let mut query =
        json!({"spec_text": "mirrors.\"quay.io\" = [\"b.example\", \"a.example\"]\nsettings.motd = \"e\\u0301\""});
    let warnings = &answer(&Sandbox::new(), &query)["warnings"];
    assert!(
        warnings.starts_with("<spec_text>:1:9: warning[endpoint-order]: ")
            && warnings.contains("\n<spec_text>: warning[fragile-encoding]: Terraform changes"),
        "{warnings}"
    );
    query["strict"] = "true".into();
    ask(&Sandbox::new(), &query).fails(1).says("warning[endpoint-order]");
}

#[test]
fn an_error_is_one_plain_line() {
    let sandbox = Sandbox::new().env("CLICOLOR_FORCE", "1").file("node.toml", "[settings.kubernetes]\nmaxPods = 1");
    let run = ask(&sandbox, &json!({"spec": "node.toml", "layer": r#"{"settings": {"motd": 1}}"#}));
    assert_eq!(
        run.fails(1).stderr,
        "node.toml:2:1: error[unknown-setting]: `settings.kubernetes.maxPods` is not a setting (did you mean \
         `max-pods`?)\n<layer>: settings.motd: error[wrong-type]: `settings.motd` must be a string (text), not an \
         integer (put it in quotes)\n"
    );
}

#[test]
fn a_faulty_query_is_refused_without_its_values() {
    ask(&Sandbox::new(), &json!({"spec": "a", "os_verison": CANARY})).fails(2).says("did you mean `os_version`?");
    for query in [json!({}), json!([CANARY]), json!({"spec": [CANARY]}), json!({"spec": "a", "spec_text": "b"})] {
        ask(&Sandbox::new(), &query).fails(2);
    }
    for key in [
        "layer",
        "vars",
        "with",
        "allow",
        "os",
        "variant",
        "os_version",
        "via",
        "encode",
        "strict",
        "timeout",
        "allow_secrets_in_state",
    ] {
        ask(&Sandbox::new(), &json!({"spec": "a", key: CANARY})).fails(2).says(key);
    }
}

#[test]
fn a_secret_is_returned_only_with_leave() {
    let sandbox = Sandbox::new().env("S", CANARY);
    for spec in [
        "registries.\"h.example\" = { username = \"u\", password = { from = \"env://S\" } }",
        "registries.\"h.example\" = { username = \"u\", password = \"CANARY-7f3a9\" }",
        "settings.motd = { from = \"env://S\" }",
    ] {
        ask(&sandbox, &json!({"spec_text": spec}))
            .fails(1)
            .says("error[secret-in-state]")
            .says("deliver = \"boot\"")
            .says("allow_secrets_in_state");
        assert!(
            answer(&sandbox, &json!({"spec_text": spec, "allow_secrets_in_state": "true"}))["user_data"]
                .contains(CANARY)
        );
    }
    // Nothing listens for this store, so this error shows that it was not asked.
    ask(&sandbox, &json!({"spec_text": "registries.\"h.example\".login = \"secretsmanager://a\""}))
        .fails(1)
        .says("secret-in-state");
    for public in ["from = \"env://S\"", "value = { key = \"a\" }"] {
        answer(&sandbox, &json!({"spec_text": format!("settings.motd = {{ {public}, secret = false }}")}));
    }
}

#[test]
fn boot_mode_needs_no_leave_and_gives_the_policy() {
    let spec = "secrets = { deliver = \"boot\", store = \"ssm://prod/nodes\" }\nregistries.\"h.example\" = { username \
                = \"u\", password = \"CANARY-7f3a9\" }";
    let result = answer(&Sandbox::new(), &json!({"spec_text": spec, "region": "cn-north-1"}));
    assert!(!format!("{result:?}").contains(CANARY));
    assert_eq!(result["boot_store"], "ssm:///prod/nodes");
    let arn = "arn:aws-cn:ssm:cn-north-1:*:parameter/prod/nodes";
    let condition = json!({"kms:ViaService": "ssm.*.amazonaws.com", "kms:EncryptionContext:PARAMETER_ARN": arn});
    let statement = json!([
        {"Effect": "Allow", "Action": "ssm:GetParameter", "Resource": arn},
        {"Effect": "Allow", "Action": "kms:Decrypt", "Resource": "*", "Condition": {"StringLike": condition}},
    ]);
    assert_eq!(serde_json::from_str::<Value>(&result["iam_policy"]).unwrap()["Statement"], statement);
}

#[test]
fn whatever_hangs_the_run_ends() {
    let sandbox = Sandbox::new().pipe("spec.toml");
    ask(&sandbox, &json!({"spec": "spec.toml", "timeout": "1"})).fails(3).says("raise `timeout`");
}

#[test]
fn a_layer_that_publish_cannot_see_is_refused() {
    let spec =
        "secrets = { deliver = \"boot\", store = \"ssm://a\" }\nregistries.\"h.example\".login = \"ssm://login\"";
    let is_refused = |layer: Value| {
        let query = json!({"spec_text": spec, "layer": layer.to_string()});
        let run = Sandbox::new().run_with(&["terraform"], query.to_string().as_bytes());
        assert_eq!(run.code == 1, run.stderr.contains("error[unpublished-layer]"), "{}", run.stderr);
        let allowed = json!({"spec_text": format!("allow = ['unpublished-layer']\n{spec}"), "layer": query["layer"]});
        assert_eq!(answer(&Sandbox::new(), &allowed)["warnings"], "");
        run.code == 1
    };
    assert!(is_refused(json!({"registries": {"i.example": {"login": "ssm://other"}}})));
    assert!(is_refused(json!({"mirrors": {"public.ecr.aws": "h.example"}})));
    assert!(!is_refused(json!({"mirrors": {"quay.io": "h.example"}, "settings": {"motd": "public"}})));
}

#[test]
fn a_fleet_is_not_taken_for_a_spec() {
    let sandbox = crate::commands::fleet::fleet().file("a.toml", "settings.motd = 'a'");
    for query in [json!({"spec": "fleet.toml"}), json!({"spec": "a.toml", "with": r#"["fleet.toml"]"#})] {
        sandbox.run_with(&["terraform"], query.to_string().as_bytes()).fails(1).says("this is a fleet");
    }
    sandbox.run("capi secret fleet.toml --cluster a").fails(1).finds(&["error[wrong-format]"]);
}

#[test]
fn findings_quote_no_part_of_a_sensitive_query() {
    let layer = json!({"settings": {"kernel": {"lockdown": CANARY}, "kubernetes": {"max-pods": CANARY}}});
    let query = json!({"layer": layer.to_string(), "sensitive": "true"});
    Sandbox::new().run_with(&["terraform"], query.to_string().as_bytes()).fails(1).says("settings.kernel.lockdown");

    // A message names a host in lower case.
    let proxy = json!({"network": {"https-proxy": "http://proxy.example:3128"}});
    let layer = json!({"mirrors": {"docker.io": "Hidden-Host.example"}, "settings": proxy});
    let query = json!({"layer": layer.to_string(), "sensitive": "true"});
    let warnings = Sandbox::new().run_with(&["terraform"], query.to_string().as_bytes()).json()["warnings"].to_string();
    assert!(warnings.contains("mirror-behind-proxy") && !warnings.contains("hidden-host"), "{warnings}");
}

#[test]
fn a_member_of_a_fleet_gets_its_variables_and_options_from_there() {
    let fleet = "[fleet]\nspec = 'node.toml.tera'\nvars.motd = 'common'\nencode = 'base64'\nredact = true
        [groups.system]\nvia = 'ec2'\n[groups.general]\nas = 'ec2nodeclass'\nencode = 'plain'\nstrict = true
        [clusters.prod]\nvars.motd = 'prod'\n[clusters.dev]";
    let sandbox = Sandbox::new()
        .file("in/fleet.toml", fleet)
        .file("in/node.toml.tera", "settings.motd = '{{ motd }} {{ fleet.group }}'");
    let query = |member: &str| json!({ "spec": "fleet.toml", "base_dir": "in", "member": member });
    for (member, motd) in [("prod/system", "prod system"), ("dev/general", "common general")] {
        assert_eq!(settings_of(&answer(&sandbox, &query(member))["user_data"])["motd"], motd);
    }
    let rendered = sandbox.run("render in/fleet.toml --only prod/system -o -");
    assert_eq!(answer(&sandbox, &query("prod/system"))["user_data_base64"], rendered.ok().stdout());

    let mut with_layer = query("dev/general");
    with_layer["layer"] = json!(json!({ "settings": { "kubernetes": { "max-pods": 3 } } }).to_string());
    ask(&sandbox, &with_layer).fails(1).says("karpenter-drops");
    ask(&sandbox, &query("prod/*")).fails(1).says("has no member `prod/*`");
    ask(&sandbox, &query("")).fails(1).says("set `member`");
    ask(&sandbox, &json!({ "spec": "in/node.toml.tera", "member": "a/b" })).fails(1).says("needs a fleet");
    ask(&sandbox, &json!({ "spec_text": "a = 1", "member": "a/b" })).fails(2).says("the path of its fleet");
}

#[test]
fn the_way_to_keep_a_secret_out_of_the_state_is_one_that_the_node_has() {
    let sandbox = Sandbox::new().file("node.toml", "registries.'h.example'.login = 'env://LOGIN'");
    for (key, value, can_fetch) in [
        ("os", "al2023", true),
        ("variant", "aws-k8s-1.33", true),
        ("variant", "vmware-k8s-1.33", false),
        ("os_version", "1.50.0", false),
        ("os", "talos", false),
    ] {
        let run = ask(&sandbox, &json!({ "spec": "node.toml", key: value }));
        assert_eq!(run.fails(1).says("secret-in-state").stderr.contains("deliver = "), can_fetch, "{value}");
    }
}

#[test]
fn accepting_the_proxys_login_accepts_no_other_secret() {
    let proxy = "proxy = { url = 'http://p.example:3128', username = 'u', password.from = 'env://PROXY', no-proxy = ['ec2.eu-west-1.amazonaws.com'] }\n";
    let boot = "secrets = { deliver = 'boot', store = 'ssm://a', inline = ['proxy'] }\n";
    let others = [
        (
            "bottlerocket",
            "settings.kubernetes.static-pods.a = { enabled = true, manifest = { from = 'env://OTHER', encode = 'base64' } }",
        ),
        ("al2023", "al2023.cloud-init.write_files = [{ path = '/a', content.from = 'env://OTHER' }]"),
    ];
    for (os, other) in others {
        let sandbox = Sandbox::new().env("PROXY", "pr0xy-pw").env("OTHER", &format!("kind: Pod # {CANARY}"));
        let sandbox =
            sandbox.file("boot.toml", [proxy, boot, other].concat()).file("inline.toml", [proxy, other].concat());
        let query = |spec: &str, is_allowed: bool| {
            ask(&sandbox, &json!({ "spec": spec, "os": os, "allow_proxy_login_in_state": is_allowed.to_string() }))
        };
        let accepted = query("boot.toml", true).ok().stdout();
        assert!(accepted.contains("pr0xy-pw") && !accepted.contains(CANARY));
        query("boot.toml", false).fails(1).says("allow_proxy_login_in_state = true");
        query("inline.toml", true).fails(1).says("secret-in-state");

        let manifest = |spec: &str| {
            sandbox.run(&format!("render {spec} --os {os} --as ec2nodeclass --allow secret-in-manifest:proxy"))
        };
        manifest("boot.toml").ok();
        manifest("inline.toml").fails(1).says("secret-in-manifest");
    }
}
