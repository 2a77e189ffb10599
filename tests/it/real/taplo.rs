//! The schemas in Taplo, the engine of the usual TOML editor plug-ins.

use super::tool;
use crate::rules::recorded_cases::model_cases;
use crate::support::{Sandbox, in_repository};

/// What Taplo says against the files, if anything.
fn lint(sandbox: &Sandbox, schema: &str) -> Option<String> {
    let schema = format!("file://{}", in_repository(&format!("schemas/{schema}.schema.json")));
    let output =
        sandbox.command(&tool("taplo")).args(["lint", "--colors", "never", "--schema", &schema]).output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(log.contains("found files") && !log.contains("total=0"), "{log}");
    (!output.status.success()).then_some(log)
}

#[test]
#[ignore = "needs taplo"]
fn correct_files_pass() {
    let is_correct = |case: &serde_json::Value| {
        case["verdict"] == "accept" && !["-trap-", "-bom"].iter().any(|part| case["id"].to_string().contains(part))
    };
    let files = model_cases().into_iter().filter(is_correct).enumerate();
    let sandbox = files.fold(Sandbox::new(), |sandbox, (index, case)| {
        sandbox.file(&format!("{index}.toml"), case["toml"].as_str().unwrap())
    });
    assert_eq!(lint(&sandbox, "settings"), None);
    let example = std::fs::read(in_repository("examples/air-gapped-harbor/node.toml")).unwrap();
    assert_eq!(lint(&sandbox.file("example.toml", example), "spec"), None);
}

#[test]
#[ignore = "needs taplo"]
fn slips_are_marked() {
    for (slip, named) in [
        ("[settings.kubernetes]\nmaxPods = 58", "maxPods"),
        ("[settings.kubernetes]\nmax-pods = \"58\"", "integer"),
        ("[settings.kernel]\nlockdown = \"off\"", "\"off\""),
        ("[settings.kubernetes.node-labels]\na = \"b c\"", "\"b c\""),
    ] {
        for schema in ["settings", "spec"] {
            let complaint = lint(&Sandbox::new().file("slip.toml", slip), schema).unwrap();
            assert!(complaint.contains(named), "{complaint}");
        }
    }
}

#[test]
#[ignore = "needs taplo"]
fn the_schema_knows_the_proxy() {
    let spec = "proxy = { url = 'http://p.example', password.from = 'env://A', no-proxy = ['.a.example'] }\n\
                registries.'m.example'.proxy = true\nsecrets.inline = ['proxy']";
    assert_eq!(lint(&Sandbox::new().file("node.toml", spec), "spec"), None);
    let complaint = lint(&Sandbox::new().file("node.toml", spec.replace("no-proxy", "noproxy")), "spec").unwrap();
    assert!(complaint.contains("noproxy"), "{complaint}");
}
