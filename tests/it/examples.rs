//! The examples work, their bytes are pinned, and the generated files are current.

use serde_json::Value;

use crate::support::{Sandbox, in_repository};

/// Each spec under `examples/`, with the flags that its comment gives.
const EXAMPLES: [(&str, &[&str]); 8] = [
    ("air-gapped-harbor/node", &[]),
    ("ecs/node", &["--var", "cluster_name=batch"]),
    ("eks-secrets-manager/node", &["--redact", "--vars", "eks-secrets-manager/cluster.yaml"]),
    ("fleet/general", &["--vars", "fleet/site.toml"]),
    ("fleet/gpu", &["--vars", "fleet/site.toml"]),
    ("proxy-for-everything/node", &[]),
    ("registry-without-mirror/node", &[]),
    ("static-pod-login/node", &["--os", "flatcar", "--allow", "ignored-table"]),
];

/// Changed bytes replace users' nodes. Accept a new snapshot only for a correction of wrong
/// output, and list it in `docs/promises.md`.
#[test]
fn every_example_renders_to_its_pinned_bytes() {
    let sandbox = Sandbox::new().env("HUB_TOKEN", "hub-token").env("GHCR_TOKEN", "ghcr-token");
    let sandbox = sandbox.env("PROXY_PASSWORD", "proxy-password").env("REGISTRY_PASSWORD", "registry-password");
    for (name, flags) in EXAMPLES {
        let in_examples = |word: &&str| {
            if word.contains('/') { in_repository(&format!("examples/{word}")) } else { (*word).to_owned() }
        };
        let spec = format!("{name}.toml");
        let words: Vec<String> = ["render", "--strict", &spec].iter().chain(flags).map(in_examples).collect();
        let run = sandbox.run_with(&words.iter().map(String::as_str).collect::<Vec<_>>(), b"");
        insta::assert_snapshot!(name.replace('/', "-"), run.ok().stdout());
    }
}

#[test]
fn the_generated_files_are_current() {
    for (command, path) in [
        ("schema", "schemas/spec.schema.json"),
        ("schema settings", "schemas/settings.schema.json"),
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
    for path in EXAMPLES
        .map(|(name, _)| format!("examples/{name}.toml"))
        .into_iter()
        .chain(["templates/starter.toml".to_owned()])
    {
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
