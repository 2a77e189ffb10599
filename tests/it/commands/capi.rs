//! `capi secret` and `capi manifests`.

use serde_json::json;

use crate::render::systems::yaml;
use crate::support::{CANARY, Sandbox, decoded};

const SPEC: &str = "mirrors.\"docker.io\" = \"m.example\"\nregistries.\"m.example\".login = \"env://LOGIN\"";

fn sandbox(password: &str) -> Sandbox {
    Sandbox::new().file("Workers_1.toml", SPEC).env("LOGIN", &format!("u:{password}")).file("key", "0123456789abcdef\n")
}

#[test]
fn bottlerockets_secret_has_its_labels_and_no_format() {
    let sandbox = sandbox("a");
    let run = sandbox.run("capi secret Workers_1.toml --cluster prod --namespace team --format json");
    let labels = json!({ "cluster.x-k8s.io/cluster-name": "prod", "clusterctl.cluster.x-k8s.io/move": "" });
    let expected = json!({
        "apiVersion": "v1", "kind": "Secret", "type": "cluster.x-k8s.io/secret",
        "metadata": { "name": "prod-workers-1", "namespace": "team", "labels": labels },
        "data": { "value": crate::support::encoded(sandbox.run("render Workers_1.toml").bytes) },
    });
    assert_eq!(run.ok().json(), expected);
    assert_eq!(yaml(&sandbox.run("capi secret Workers_1.toml --cluster prod --namespace team").stdout()), [expected]);
    let flatcar = sandbox.run("capi secret Workers_1.toml --cluster prod --os flatcar --format json").json();
    assert_eq!(decoded(&flatcar["data"]["format"]), "ignition");
    for flags in ["--name Bad", "--encode base64", "--os talos"] {
        sandbox.run(&format!("capi secret Workers_1.toml --cluster prod {flags}")).fails(2);
    }
}

#[test]
fn the_suffix_follows_a_password_only_through_a_key() {
    let name = |sandbox: Sandbox, flags: &str| {
        let run = sandbox
            .run(&format!("capi secret Workers_1.toml --cluster prod --name a --fragment --format json {flags}"));
        run.ok().json()["bootstrap"]["dataSecretName"].as_str().unwrap().to_owned()
    };
    let keyed = name(sandbox("a"), "--suffix-key key");
    assert_eq!(keyed, name(sandbox("a"), "--suffix --suffix-key key"));
    assert_ne!(keyed, name(sandbox("b"), "--suffix-key key"));
    assert_ne!(keyed, name(sandbox("a").file("key", "fedcba9876543210"), "--suffix-key key"));
    sandbox(CANARY).run("capi secret Workers_1.toml --cluster prod --suffix").fails(2).says("--suffix-key");
    sandbox(CANARY).file("key", "short").run("capi secret Workers_1.toml --cluster prod --suffix-key key").fails(2);
    sandbox(CANARY).run("capi secret Workers_1.toml --cluster prod --suffix-key absent").fails(1);
    // Another suffix for the same content would roll users' machines.
    let open = name(sandbox("a").file("Workers_1.toml", "settings.motd = \"a\""), "--suffix");
    insta::assert_snapshot!(format!("{keyed} {open}"), @"a-3bfbbb1740 a-c908338ecf");
}

#[test]
fn kubeadm_nodes_get_the_files_and_the_fragment_that_names_them() {
    let sandbox = sandbox("{{a}}");
    let line = "capi secret Workers_1.toml --cluster prod --os cloud-init --suffix-key key";
    let text = sandbox.run(line).ok().finds(&[]).stdout();
    let (secret, fragment) =
        (yaml(&text).remove(0), yaml(&sandbox.run(&format!("{line} --fragment")).stdout()).remove(0));
    sandbox.run("render Workers_1.toml --os containerd --out-dir tree").ok();
    let files = fragment["files"].as_array().unwrap();
    for file in files {
        let from = &file["contentFrom"]["secret"];
        let content = decoded(&decoded(&secret["data"][from["key"].as_str().unwrap()]).into());
        assert_eq!(content, sandbox.read(&format!("tree{}", file["path"].as_str().unwrap())));
        assert_eq!(
            (&from["name"], file["permissions"] == "0600"),
            (&secret["metadata"]["name"], content.contains("{{a}}"))
        );
    }
    assert_eq!(files.len(), sandbox.read("tree/etc/bootdata/files").lines().count());
    assert!(
        text.contains("# preKubeadmCommands:") && fragment["preKubeadmCommands"].to_string().contains("try-restart")
    );
}

#[test]
fn the_manifests_are_in_clusterctls_layout() {
    let sandbox = Sandbox::new();
    sandbox.run("capi manifests --image r.example/bootdata:1 --out-dir repository").ok();
    let folder = format!("repository/bootstrap-bootdata/v{}", env!("CARGO_PKG_VERSION"));
    assert_eq!(yaml(&sandbox.read(&format!("{folder}/metadata.yaml")))[0]["releaseSeries"][0]["contract"], "v1beta2");
    let objects = yaml(&sandbox.read(&format!("{folder}/bootstrap-components.yaml")));
    assert!(objects.iter().all(|it| it["metadata"]["labels"]["cluster.x-k8s.io/provider"] == "bootstrap-bootdata"));
    assert_eq!(objects[0]["metadata"]["labels"]["cluster.x-k8s.io/v1beta2"], objects[0]["spec"]["versions"][0]["name"]);
    let container = &objects.last().unwrap()["spec"]["template"]["spec"]["containers"][0];
    assert_eq!((&container["name"], &container["image"]), (&json!("manager"), &json!("r.example/bootdata:1")));
    sandbox.run("capi controller --allow-store ssm://capi/{namespace}").fails(2).says("followed by `/`");
}

#[test]
fn the_vsphere_provider_takes_gzip_without_base64() {
    let run =
        |flags: &str| sandbox("a").run(&format!("capi secret Workers_1.toml --cluster prod --encode gzip {flags}"));
    assert!(
        run("--variant vmware-k8s-1.33 --format json").ok().json()["data"]["value"]
            .as_str()
            .unwrap()
            .starts_with("H4sI")
    );
    run("--os flatcar --via vmware").fails(1).says("uncompressed");
}
