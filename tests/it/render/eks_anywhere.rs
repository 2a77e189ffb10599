//! The same mirror settings give what EKS Anywhere gives, without its faults.

use serde_json::Value;

use crate::support::{Run, Sandbox, in_repository, settings_of};

fn rendered(case: &str) -> Run {
    let spec = in_repository(&format!("tests/cases/eks-anywhere/{case}.toml"));
    Sandbox::new()
        .env("REGISTRY_USERNAME", "other")
        .env("REGISTRY_PASSWORD", "other")
        .run_with(&["render", &spec, "--variant", "vmware-k8s-1.33"], b"")
}

/// Takes out what may differ: order, bundle names, `https://`, `:443`, and the block that EKS Anywhere lacks.
pub fn comparable(settings: &Value) -> Value {
    let mut settings: Value =
        serde_json::from_str(&settings.to_string().replace("https://", "").replace(":443", "")).unwrap();
    settings.as_object_mut().unwrap().remove("network");
    for (_, list) in settings["container-registry"].as_object_mut().unwrap() {
        list.as_array_mut().unwrap().sort_by_key(|entry| entry["registry"].to_string());
    }
    settings["pki"] = settings["pki"].as_object().into_iter().flat_map(|bundles| bundles.values().cloned()).collect();
    settings
}

#[test]
fn the_sound_cases_come_out_the_same() {
    for case in ["01-endpoint-only", "02-ca-and-credentials", "03-several-namespaces", "04-without-default-registry"] {
        let expected =
            std::fs::read_to_string(in_repository(&format!("tests/cases/eks-anywhere/{case}.expected.toml"))).unwrap();
        assert_eq!(comparable(&rendered(case).settings()), comparable(&settings_of(&expected)), "{case}");
    }
}

#[test]
fn an_open_mirror_gets_no_login() {
    let run = rendered("05-secret-despite-authenticate-false");
    assert_eq!(run.mirrors(), ["public.ecr.aws https://open-mirror.example.com:5000/v2/eks-anywhere"]);
    assert!(run.logins().is_empty());
}

#[test]
fn a_backslash_stays_a_backslash() {
    let run = rendered("06-backslash-in-password");
    assert_eq!(
        run.logins(),
        [r"mirror.example.com:8443 puller:example\tpassword", r"public.ecr.aws puller:example\tpassword"]
    );
    assert!(!run.stdout().contains('\\'));
}
