//! `node-role` with the real kubelet and containerd. The credential provider, runc and ECR are stand-ins.

use serde_json::{Value, json};

use super::containerd::{as_bottlerocket_does, node_config, with_nodeadm};
use super::image::Image;
use super::management::eventually;
use super::node::Node;
use super::registries::{Registries, Setup};
use crate::render::node_role::{ECR, recipe};
use crate::support::{Sandbox, in_repository};

/// What the stand-in provider answers in the mirror's region.
const TOKEN: &str = "token-for-eu-west-1";

/// The upstream has what the cache lacks, and its log shows whether it is asked.
fn registries() -> Registries {
    let mut registries = Registries::new();
    registries.serve(ECR, Setup::login(TOKEN)).hold(ECR, "quay/team/app", "cached").hold(ECR, "own/app", "own");
    registries.serve("quay.io", Setup::login(TOKEN)).hold("quay.io", "team/app", "uncached");
    registries.serve("registry.k8s.io", Setup::default());
    for tag_of_some_containerd in ["3.6", "3.8", "3.10", "3.10.1"] {
        registries.hold("registry.k8s.io", "pause", tag_of_some_containerd);
    }
    registries
}

fn image_that_runs_pods(registries: &Registries) -> Image {
    Image::new(registries).copy(&in_repository("tests/rig/runc"), "/usr/local/sbin")
}

fn node_that_runs_pods(registries: &Registries) -> Node {
    image_that_runs_pods(registries).boot_without_user_data()
}

/// Starts the kubelet with a static pod for each image.
fn start_pods(node: &Node, flag: &str, images: &[&str]) {
    for (number, image) in images.iter().enumerate() {
        let pod = json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": { "name": format!("pod-{number}") },
            "spec": { "hostNetwork": true, "containers": [{ "name": "a", "image": image }] },
        });
        node.write(&format!("/etc/kubernetes/manifests/{number}.json"), &pod.to_string());
    }
    node.run(&format!("/rig/start-kubelet {flag}"));
}

/// Writes the provider's file as Bottlerocket's template does, and returns the kubelet's flag for it.
fn provider_file(settings: &Value, node: &Node) -> &'static str {
    let provider = &settings["kubernetes"]["credential-providers"]["ecr-credential-provider"];
    let environment = provider["environment"].as_object().into_iter().flatten();
    let config = json!({
        "apiVersion": "kubelet.config.k8s.io/v1", "kind": "CredentialProviderConfig",
        "providers": [{
            "name": "ecr-credential-provider", "apiVersion": "credentialprovider.kubelet.k8s.io/v1",
            "defaultCacheDuration": "12h", "matchImages": provider["image-patterns"],
            "env": Vec::from_iter(environment.map(|(name, value)| json!({ "name": name, "value": value }))),
        }],
    });
    node.write("/etc/kubernetes/providers.json", &config.to_string());
    "--image-credential-provider-config=/etc/kubernetes/providers.json"
}

#[track_caller]
fn assert_lookups(registries: &Registries, tag: &str, expected: &[String]) {
    let what = format!("the look-ups {expected:?}");
    eventually(&what, || registries.lookups(tag).starts_with(expected).then_some(()));
}

fn assert_the_token_is_used(node: &Node, flag: &str, registries: &Registries) {
    let own = format!("{ECR}/own/app:own");
    start_pods(node, flag, &["quay.io/team/app:cached", "quay.io/team/app:uncached", &own]);
    let at_mirror = |tag: &str| format!("{ECR}/v2/quay/team/app/manifests/{tag}?ns=quay.io as node");
    assert_lookups(registries, "own", &[format!("{ECR}/v2/own/app/manifests/own as node")]);
    assert_lookups(registries, "cached", &[at_mirror("cached")]);
    assert_lookups(registries, "uncached", &[at_mirror("uncached")]);
    // The kubelet logs a failed pull only when containerd has tried every host.
    eventually("the pull to fail", || node.journal("kubelet").contains("ErrImagePull").then_some(()));
    assert!(!registries.was_contacted("quay.io"));
    assert_eq!(registries.lookups("cached"), [at_mirror("cached")]);
}

fn sandbox(registries: &Registries, spec: &str) -> Sandbox {
    Sandbox::new().file("ca.pem", &registries.authority.pem).file("node.toml", format!("trust.ca = 'ca.pem'\n{spec}"))
}

#[test]
#[ignore = "needs the kubelet and containerd"]
fn bottlerockets_kubelet_pulls_through_the_cache_with_the_token() {
    let registries = registries();
    let settings = sandbox(&registries, &recipe("quay.io")).run("render node.toml --strict").settings();
    let node = node_that_runs_pods(&registries);
    as_bottlerocket_does(&settings, &node);
    assert_the_token_is_used(&node, provider_file(&settings, &node), &registries);
}

#[test]
#[ignore = "needs the kubelet and containerd"]
fn without_the_upstreams_pattern_the_pull_goes_to_the_upstream() {
    let registries = registries();
    let spec = format!(
        "mirrors.'quay.io' = '{ECR}/quay'\n[settings.kubernetes.credential-providers.ecr-credential-provider]\n\
         enabled = true\nimage-patterns = ['*.dkr.ecr.*.amazonaws.com']\nenvironment.AWS_REGION = 'eu-west-1'"
    );
    let sandbox = sandbox(&registries, &spec);
    sandbox.run("render node.toml").fails(1).finds(&["error[ecr-mirror]"]);
    let (settings, node) =
        (sandbox.run("render node.toml --allow ecr-mirror").settings(), node_that_runs_pods(&registries));
    as_bottlerocket_does(&settings, &node);
    start_pods(&node, provider_file(&settings, &node), &["quay.io/team/app:cached"]);
    let refused = format!("{ECR}/v2/quay/team/app/manifests/cached?ns=quay.io");
    assert_lookups(&registries, "cached", &[refused, "quay.io/v2/team/app/manifests/cached".to_owned()]);
}

#[test]
#[ignore = "needs the kubelet, containerd and cloud-init"]
fn al2023s_kubelet_takes_the_provider_file_that_cloud_init_writes() {
    let registries = registries();
    let run = sandbox(&registries, &recipe("quay.io")).run("render node.toml --os al2023 --strict");
    let node = with_nodeadm(image_that_runs_pods(&registries), &run.ok().stdout()).boot(&run.bytes);
    // nodeadm would pass this flag.
    let spec = &node_config(&run.stdout())["spec"];
    assert_the_token_is_used(&node, spec["kubelet"]["flags"][0].as_str().unwrap(), &registries);
}

#[test]
#[ignore = "needs the kubelet and containerd"]
fn the_kubelet_sends_no_token_for_a_registry_with_a_port_which_is_why_that_is_refused() {
    let registries = registries();
    sandbox(&registries, &recipe("quay.io:5000")).run("render node.toml").fails(1).says("drops the port");
    let rendered = sandbox(&registries, &recipe("quay.io")).run("render node.toml").ok().stdout();
    let settings = crate::support::settings_of(&rendered.replacen("\"quay.io\"", "\"quay.io:5000\"", 2));
    let node = node_that_runs_pods(&registries);
    as_bottlerocket_does(&settings, &node);
    start_pods(&node, provider_file(&settings, &node), &["quay.io:5000/team/app:cached"]);
    eventually("the pull to fail", || node.journal("kubelet").contains("ErrImagePull").then_some(()));
    let lookups = registries.lookups("cached");
    assert!(!lookups.is_empty() && lookups.iter().all(|it| !it.ends_with(" as node")), "{lookups:?}");
}

#[test]
#[ignore = "needs the kubelet and containerd"]
fn the_kubelet_refuses_a_static_pod_with_a_pull_secret() {
    let registries = registries();
    let node = node_that_runs_pods(&registries);
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "a" },
        "spec": { "containers": [{ "name": "a", "image": "quay.io/team/app:1" }], "imagePullSecrets": [{ "name": "a" }] },
    });
    node.write("/etc/kubernetes/manifests/a.json", &pod.to_string());
    // The rig's kubelet exits without a file of credential providers.
    let settings = sandbox(&registries, &recipe("quay.io")).run("render node.toml").settings();
    start_pods(&node, provider_file(&settings, &node), &[]);
    eventually("the refusal", || node.journal("kubelet").contains("may not reference secrets").then_some(()));
}
