//! The settings that a node ends up with: `explain --settings`, and `check --complete`.

use serde_json::{Value, json};

use crate::rules::bottlerocket::check;
use crate::support::{CANARY, Sandbox, ca, encoded};

const NODE_CLASS: &str = r#"kind: EC2NodeClass
spec:
  amiSelectorTerms: [{ alias: bottlerocket@v1.55.0 }]
  instanceStorePolicy: RAID0
  kubelet: { imageGCHighThresholdPercent: 90 }
  userData: |
    [settings.kubernetes]
    cluster-dns-ip = "10.0.0.10"
    registry-qps = 20
    [settings.bootstrap-commands.pods]
    commands = [["apiclient", "set", "kubernetes.max-pods=58"]]
    mode = "always"
"#;

fn setting<'a>(explained: &'a Value, key: &str) -> &'a Value {
    let settings = explained["nodes"][0]["settings"].as_array().unwrap();
    settings
        .iter()
        .find(|it| it["key"] == format!("settings.{key}"))
        .unwrap_or_else(|| panic!("no {key} in {explained}"))
}

#[test]
fn each_setting_has_its_origin() {
    let sandbox = Sandbox::new().file("class.yaml", NODE_CLASS);
    let explained = sandbox.run("explain --settings class.yaml --format json").ok().json();
    for (key, value, from) in [
        ("kubernetes.cluster-domain", json!("cluster.local"), "default"),
        ("bootstrap-commands.000-mount-instance-storage.mode", json!("always"), "delivery"),
        ("kubernetes.registry-qps", json!(20), "user-data"),
        ("kubernetes.max-pods", json!(58), "bootstrap-command"),
    ] {
        assert_eq!((&setting(&explained, key)["value"], &setting(&explained, key)["from"]), (&value, &json!(from)));
    }
    sandbox
        .run("explain --settings class.yaml")
        .says("settings.kubernetes.registry-qps = 20  # class.yaml:9\n")
        .says("settings.kubernetes.image-gc-high-threshold-percent = 90  # class.yaml:5\n")
        .says("# dropped: settings.kubernetes.cluster-dns-ip (class.yaml:8)")
        .says("Only the defaults that bootdata knows");
}

#[test]
fn secrets_are_masked_and_those_fetched_at_boot_are_marked() {
    let spec = format!(
        "secrets = {{ deliver = 'boot', store = 'ssm:///prod/nodes?region=eu-west-1' }}\n\
         registries.'r.example' = {{ username = 'u', password = '{CANARY}' }}"
    );
    let run = Sandbox::new().file("node.toml", spec).run("explain --settings node.toml");
    let text = run.ok().stdout();
    let line = text.lines().find(|line| line.starts_with("settings.container-registry.credentials")).unwrap();
    assert!(line.contains("<redacted") && line.contains("fetched at boot"), "{line}");
}

#[test]
fn a_default_counts_and_is_certain_only_in_complete_input() {
    let short = "kubernetes = { shutdown-grace-period = '20s', standalone-mode = true }";
    check("--variant aws-k8s-1.33", short).finds(&[]);
    check("--variant aws-k8s-1.34", short).finds(&["warning[kubelet-may-refuse]"]);
    check("", short).finds(&["warning[kubelet-may-refuse]"]);
    check("--variant aws-k8s-1.34 --complete", short).finds(&["error[kubelet-refuses]"]);
}

#[test]
fn complete_input_has_what_the_node_needs_to_join() {
    let cluster = format!(
        "kubernetes.api-server = 'https://k.example'\nkubernetes.cluster-certificate = '{}'",
        encoded(ca().pem)
    );
    check("", &cluster).finds(&[]);
    check("--complete", &cluster).finds(&["error[cannot-join]"]).says("cluster-name");
    check("--complete", &format!("{cluster}\nkubernetes.cluster-name = 'prod'")).finds(&[]);
    check("--complete --variant vmware-k8s-1.33", &cluster).says("bootstrap-token").says("cluster-dns-ip");
    check("--complete --variant aws-ecs-2", "motd = 'a'").finds(&["warning[may-not-join]"]);
    for via in ["eks-managed", "karpenter"] {
        check(&format!("--complete --via {via}"), "motd = 'a'").finds(&[]);
    }
    assert_eq!(Sandbox::new().file("blank.toml", "").run("check blank.toml --complete").code, 1);
}

#[test]
fn karpenter_keeps_the_memory_policy_and_drops_its_reservation() {
    let memory = "kubernetes.memory-manager-policy = 'Static'\n\
        kubernetes.memory-manager-reserved-memory.0 = { enabled = true, memory = '1Gi' }";
    check("--via karpenter", memory)
        .finds(&["warning[karpenter-drops]"])
        .says("drops `memory-manager-reserved-memory`");
}

#[test]
fn the_routes_are_those_that_a_bootstrap_command_leaves() {
    let mirrors = |host: &str| json!([{ "registry": "docker.io", "endpoint": [format!("https://{host}")] }]);
    let set = json!({ "container-registry": { "mirrors": mirrors("new.example") } });
    let text = format!(
        "[settings]\ncontainer-registry.mirrors = [{{ registry = 'docker.io', endpoint = ['https://old.example'] }}]\n\
         bootstrap-commands.a = {{ mode = 'always', commands = [['apiclient', 'set', '--json', '{set}']] }}\n"
    );
    let sandbox = Sandbox::new().file("data.toml", text);
    sandbox.run("explain --settings data.toml").says("https://new.example");
    let routes = sandbox.run("explain data.toml nginx --format json").json();
    assert!(routes["routes"][0]["hops"][0]["url"].as_str().unwrap().starts_with("https://new.example/"), "{routes}");
}

#[test]
fn later_node_configs_win_and_their_flags_add_up() {
    let part = |pods: u32, flag: &str| {
        format!(
            "--B\nContent-Type: application/node.eks.aws\n\napiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  kubelet:\n    \
             config: {{maxPods: {pods}}}\n    flags: [\"{flag}\"]\n"
        )
    };
    let header = "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"B\"\n\n";
    let text = format!("{header}{}{}--B--\n", part(17, "--v=2"), part(58, "--node-labels=a=b"));
    let run = Sandbox::new().file("user-data", text).run("explain --settings .");
    run.ok().says("spec.kubelet.config.maxPods = 58  # user-data:20").says("[\"--v=2\", \"--node-labels=a=b\"]");
}
