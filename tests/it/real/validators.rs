//! Each OS's own validator accepts the output, and the parser that cloud-init uses reads it unchanged.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use super::{debian, tool};
use crate::render::systems::everything;
use crate::support::{Sandbox, seeded};

#[track_caller]
fn output(sandbox: &Sandbox, program: &str, arguments: &[&str]) -> String {
    let mut command = sandbox.command(program);
    command.env("PYTHONPATH", debian("usr/lib/python3/dist-packages")).env("PYTHONDONTWRITEBYTECODE", "1");
    let output = command.args(arguments).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{text}");
    text
}

#[test]
#[ignore = "needs cloud-init"]
fn cloud_init_accepts_every_cloud_config() {
    for os in ["cloud-init", "k3s", "rke2", "al2023"] {
        let sandbox = everything();
        let text = sandbox.run(&format!("render node.toml --os {os} --allow ecr-token-to-mirror"));
        let text = text.ok().stdout();
        let sandbox = sandbox.file("out.yaml", if os == "al2023" { mime_parts(&text).remove(1).1 } else { text });
        let verdict = output(&sandbox, &debian("usr/bin/cloud-init"), &["schema", "--config-file", "out.yaml"]);
        assert_eq!(verdict.trim(), "Valid cloud-config: out.yaml");
    }
}

#[test]
#[ignore = "needs cloud-init"]
fn no_key_of_cloud_inits_schema_is_taken_for_a_misspelling() {
    let path = debian("usr/lib/python3/dist-packages/cloudinit/config/schemas/schema-cloud-config-v1.json");
    let schema: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let modules = schema["allOf"].as_array().unwrap().iter();
    let modules = modules.map(|module| schema.pointer(&module["$ref"].as_str().unwrap()[1..]).unwrap());
    let keys = modules.filter_map(|module| module["properties"].as_object()).flat_map(|properties| properties.keys());
    let table: BTreeMap<_, _> = keys.map(|key| (key, json!([]))).collect();
    assert!(table.len() > 50);
    let spec = toml::to_string(&json!({ "target": { "os": "cloud-init" }, "cloud-init": table })).unwrap();
    Sandbox::new().file("node.toml", spec).run("check node.toml --strict").ok().finds(&[]);
}

/// It only warns of an unknown key, so it must say nothing.
#[test]
#[ignore = "needs ignition-validate"]
fn ignition_accepts_the_config() {
    let sandbox = everything();
    sandbox.run("render node.toml --os flatcar -o out.ign").ok();
    assert_eq!(output(&sandbox, &debian("usr/bin/ignition-validate"), &["out.ign"]), "");
}

#[test]
#[ignore = "needs cloud-init, ignition-validate and talosctl"]
fn each_accepts_a_proxy() {
    let proxy = "proxy = { url = 'http://proxy.example:3128', login.value = 'u:p@ss', no-proxy = ['.corp.example'] }";
    let sandbox = Sandbox::new().file("node.toml", proxy);
    for os in ["cloud-init", "flatcar", "talos"] {
        sandbox.run(&format!("render node.toml --os {os} -o {os}")).ok();
    }
    let verdict = output(&sandbox, &debian("usr/bin/cloud-init"), &["schema", "--config-file", "cloud-init"]);
    assert_eq!(verdict.trim(), "Valid cloud-config: cloud-init");
    assert_eq!(output(&sandbox, &debian("usr/bin/ignition-validate"), &["flatcar"]), "");
    let talosctl = |line: &str| output(&sandbox, &tool("talosctl"), &line.split(' ').collect::<Vec<_>>());
    talosctl("gen config test https://127.0.0.1:6443 -t worker -o worker.yaml --config-patch @talos");
    assert!(sandbox.read("worker.yaml").contains("https_proxy: http://u:p%40ss@proxy.example:3128"));
    assert_eq!(talosctl("validate --strict -m cloud -c worker.yaml").trim(), "worker.yaml is valid for cloud mode");
}

#[test]
#[ignore = "needs talosctl"]
fn talosctl_accepts_both_forms_of_the_patch() {
    let (sandbox, talosctl) = (everything(), tool("talosctl"));
    let run = |line: &str| output(&sandbox, &talosctl, &line.split(' ').collect::<Vec<_>>());
    run("gen config test https://127.0.0.1:6443 -t worker -o worker.yaml --with-docs=false --with-examples=false");
    for (version, sign) in [("1.11.0", "    registries:"), ("1.12.0", "kind: RegistryMirrorConfig")] {
        sandbox.run(&format!("render node.toml --os talos --os-version {version} -o patch.yaml")).ok();
        run("machineconfig patch worker.yaml -p @patch.yaml -o patched.yaml");
        assert!(
            sandbox.read("patched.yaml").contains(sign) && sandbox.read("patched.yaml").contains("skipFallback: true")
        );
        assert_eq!(run("validate --strict -m cloud -c patched.yaml").trim(), "patched.yaml is valid for cloud mode");
    }
}

#[test]
#[ignore = "needs PyYAML"]
fn any_text_comes_back_from_pyyaml_as_it_was() {
    let awkward =
        prop_oneof!["[ -~]{0,8}", "[a: #\n\t'\"-]{0,8}\n", ".{0,6}", "(?i)(y|no|on|null|~|0644|1e3|1:20|=|<<|---)"];
    let pairs = prop::collection::vec((awkward.clone(), awkward), 1000);
    let pairs: BTreeMap<_, _> =
        pairs.new_tree(&mut TestRunner::new(seeded(1))).unwrap().current().into_iter().collect();
    let data = json!({ "pairs": pairs, "lists": [[1, 2.0, 1e30], [], {}, [{ "a": [true] }]] });
    let sandbox = Sandbox::new().file("node.toml", toml::to_string(&json!({ "cloud-init": data })).unwrap());
    sandbox.run("render node.toml --os cloud-init --via file -o out.yaml").ok();
    let script = "import json, yaml; print(json.dumps(yaml.safe_load(open('out.yaml'))))";
    let read: Value = serde_json::from_str(&output(&sandbox, "/usr/bin/python3", &["-c", script])).unwrap();
    assert_eq!((&read["pairs"], &read["lists"]), (&data["pairs"], &data["lists"]));
}

/// Each part's type and text.
pub fn mime_parts(message: &str) -> Vec<(String, String)> {
    let parts = message.split("\n--==BOOTDATA==").skip(1).filter_map(|part| part.split_once("\n\n"));
    parts.map(|(head, text)| (head.trim().replace("Content-Type: ", ""), text.to_owned())).collect()
}
