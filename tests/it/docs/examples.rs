//! The examples work, their bytes are pinned, and the generated files are current.

use serde_json::Value;

use crate::support::{Sandbox, in_repository};

/// Each spec under `examples/`, with the flags that its comment gives.
const EXAMPLES: [(&str, &[&str]); 14] = [
    ("air-gapped-harbor/node.toml", &[]),
    ("dragonfly/node.toml", &[]),
    ("ecr-pull-through/node.toml", &[]),
    ("ecs/node.toml", &["--var", "cluster_name=batch"]),
    ("eks-secrets-manager/node.toml", &["--redact", "--vars", "eks-secrets-manager/cluster.yaml"]),
    ("fleet/general.toml", &["--vars", "fleet/site.toml"]),
    ("fleet/gpu.toml", &["--vars", "fleet/site.toml"]),
    ("in-cluster-registry/node.toml.tera", &["--os", "cloud-init"]),
    ("proxy-for-everything/node.toml", &[]),
    ("registry-without-mirror/node.toml", &[]),
    ("spegel/al2023.toml", &[]),
    ("spegel/node.toml", &[]),
    ("static-pod-login/node.toml", &["--os", "flatcar", "--allow", "ignored-table"]),
    ("vsphere-sops/node.toml", &["--redact"]),
];

/// Changed bytes replace users' nodes. Accept a new snapshot only for a correction of wrong
/// output, and list it in `CHANGELOG.md`.
#[test]
fn every_example_renders_to_its_pinned_bytes() {
    let sandbox =
        Sandbox::new().env("HUB_TOKEN", "hub-token").env("GHCR_TOKEN", "ghcr-token").env("QUAY_TOKEN", "quay-token");
    let sandbox = sandbox.env("PROXY_PASSWORD", "proxy-password").env("REGISTRY_PASSWORD", "registry-password");
    for (name, flags) in EXAMPLES {
        let in_examples = |word: &&str| {
            if word.contains('/') { in_repository(&format!("examples/{word}")) } else { (*word).to_owned() }
        };
        let words: Vec<String> = ["render", "--strict", name].iter().chain(flags).map(in_examples).collect();
        let run = sandbox.run_with(&words.iter().map(String::as_str).collect::<Vec<_>>(), b"");
        insta::assert_snapshot!(name.split('.').next().unwrap().replace('/', "-"), run.ok().stdout());
    }
    let for_terraform = in_repository("terraform/examples/launch-template/node.toml");
    insta::assert_snapshot!("launch-template-node", sandbox.run(&format!("render {for_terraform}")).ok().stdout());
    let fleet = in_repository("examples/clusters/fleet.toml");
    sandbox.run_with(&["render", "--check", &fleet], b"").ok().says("8 members is up to date");
    // The controller's tests pin those of Cluster API.
    for folder in std::fs::read_dir(in_repository("examples")).unwrap().map(|it| it.unwrap().file_name()) {
        let is_pinned = EXAMPLES.iter().any(|(name, _)| name.split('/').next() == folder.to_str());
        assert!(is_pinned || folder == "cluster-api" || folder == "clusters", "{folder:?} is not pinned");
    }
}

#[test]
fn the_fleet_example_meets_its_policies() {
    let folder = in_repository("examples/clusters");
    Sandbox::new()
        .run(&format!("check {folder}"))
        .ok()
        .says("Policy for 8 node groups: 124 pass, 0 fail, 32 undecided (32 beyond");
    for (schema, name) in [("config", ".bootdata.toml"), ("policy", "policy.toml")] {
        let text = std::fs::read_to_string(format!("{folder}/{name}")).unwrap();
        assert!(schema_accepts(schema)(&text) && !schema_accepts(schema)(&(text + "misspelt = 1")), "{name}");
    }
}

#[test]
fn the_generated_files_are_current() {
    for (command, path) in [
        ("schema", "schemas/spec.schema.json"),
        ("schema settings", "schemas/settings.schema.json"),
        ("schema fleet", "schemas/fleet.schema.json"),
        ("schema config", "schemas/config.schema.json"),
        ("schema policy", "schemas/policy.schema.json"),
        ("reference codes", "docs/codes.md"),
        ("reference settings", "docs/settings.md"),
        #[cfg(feature = "controller")]
        ("reference crds", "schemas/crds.yaml"),
    ] {
        let committed = std::fs::read_to_string(in_repository(path)).unwrap();
        assert!(Sandbox::new().run(command).ok().stdout() == committed, "{path} is stale; run scripts/generate");
    }
}

pub fn schema_accepts(schema: &str) -> impl Fn(&str) -> bool {
    let schema: Value = serde_json::from_str(
        &std::fs::read_to_string(in_repository(&format!("schemas/{schema}.schema.json"))).unwrap(),
    )
    .unwrap();
    let validator = jsonschema::validator_for(&schema).unwrap();
    move |text| validator.is_valid(&serde_json::to_value(text.parse::<toml::Table>().unwrap()).unwrap())
}

#[test]
fn the_schema_takes_the_examples_and_refuses_slips() {
    let accepts = schema_accepts("spec");
    let plain = EXAMPLES.iter().filter(|(name, _)| name.ends_with(".toml"));
    for path in plain.map(|(name, _)| format!("examples/{name}")).chain(["templates/starter.toml".to_owned()]) {
        assert!(accepts(&std::fs::read_to_string(in_repository(&path)).unwrap()), "{path}");
    }
    for slip in [
        "[mirror]",
        "target.via = \"ssh\"",
        "mirrors.a = { host-login = 1 }",
        "registries.a.password = { form = \"x\" }",
        "settings.kubernetes.max-pods = \"1\"",
    ] {
        assert!(!accepts(slip), "{slip}");
    }
}

#[test]
fn help_names_the_flags_of_stores_only_where_a_store_is_read() {
    let sandbox = Sandbox::new().file("node.toml", "settings.motd = 'a'");
    for (command, is_named) in [("render", true), ("probe", true), ("check", false), ("explain", false)] {
        assert_eq!(sandbox.run(&format!("{command} --help")).ok().stdout().contains("--region"), is_named, "{command}");
    }
    sandbox.run("check node.toml --region eu-west-1").ok();
}

#[test]
fn the_manual_page_and_the_completions_know_every_command() {
    let sandbox = Sandbox::new();
    let page = sandbox.run("man").ok().stdout();
    for command in ["RENDER", "CHECK", "EXPLAIN", "PROBE", "IMPORT", "PUBLISH", "TERRAFORM", "CAPI SECRET"] {
        assert!(page.contains(&format!(".SH \"BOOTDATA {command}\"")), "{command}");
    }
    assert!(page.contains(r"\-\-suffix\-key") && !page.contains("REFERENCE"));
    for shell in ["bash", "zsh", "fish"] {
        sandbox.run(&format!("completions {shell}")).ok().says("hosts-dir");
    }
}
