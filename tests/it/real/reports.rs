//! Four public reports, each as its example, pulled through real containerd.

use super::image::Image;
use super::node::pull_command;
use super::registries::{Registries, Setup};
use crate::support::{CANARY, Sandbox, in_repository};

/// An example's files, with the registries' CA in place of its own.
fn example(name: &str, registries: &Registries) -> Sandbox {
    let mut sandbox = Sandbox::new().env("PROXY_PASSWORD", CANARY).env("REGISTRY_PASSWORD", CANARY);
    for file in std::fs::read_dir(in_repository(&format!("examples/{name}"))).unwrap().map(Result::unwrap) {
        sandbox = sandbox.file(file.file_name().to_str().unwrap(), std::fs::read(file.path()).unwrap());
    }
    sandbox.file("ca.pem", &registries.authority.pem)
}

/// RKE2 issue 5658. Debian's containerd is one of those that discard a file with no `[host]` table.
#[test]
#[ignore = "needs containerd"]
fn a_registry_without_a_mirror_keeps_its_tls_settings() {
    let mut registries = Registries::new();
    for host in ["registry.example.com", "192.168.2.74:31443", "unlisted.example.com"] {
        registries.serve(host, Setup::default()).hold(host, "team/app", "1");
    }
    let run = example("registry-without-mirror", &registries).run("render node.toml --os cloud-init --strict");
    let node = Image::new(&registries).boot(&run.ok().bytes);

    node.pull("registry.example.com/team/app:1").unwrap();
    node.pull("192.168.2.74:31443/team/app:1").unwrap();
    assert!(node.pull("unlisted.example.com/team/app:1").unwrap_err().contains("unknown authority"));
    assert_eq!(
        registries.lookups("1"),
        ["registry.example.com/v2/team/app/manifests/1", "192.168.2.74:31443/v2/team/app/manifests/1"]
    );
}

/// KubeOne's "Proxy registries".
#[test]
#[ignore = "needs containerd"]
fn every_pull_goes_to_the_proxy_and_none_to_an_upstream() {
    let upstreams = ["registry.k8s.io", "registry-1.docker.io", "quay.io"];
    let mut registries = Registries::new();
    registries.serve("proxy.example.com", Setup::login(CANARY));
    registries.hold("proxy.example.com", "all/coredns/coredns", "v1.12").hold("proxy.example.com", "all/pause", "3.10");
    registries.hold("proxy.example.com", "own/app", "direct");
    for host in upstreams {
        registries.serve(host, Setup::default()).hold(host, "library/busybox", "absent");
    }
    let sandbox =
        example("proxy-for-everything", &registries).file("quay.toml", "registries.\"quay.io\".ca = \"ca.pem\"");
    let run = sandbox.run("render node.toml --with quay.toml");
    // The example's `kubeadm join` makes the first pull.
    let kubeadm = format!("#!/bin/sh\n{}\n", pull_command("registry.k8s.io/coredns/coredns:v1.12"));
    let image =
        Image::new(&registries).write("/usr/local/bin/kubeadm", &kubeadm).run("chmod +x /usr/local/bin/kubeadm");
    let node = image.boot(&run.ok().finds(&["warning[unused-option]"]).bytes);
    assert_eq!(
        registries.lookups("v1.12"),
        ["proxy.example.com/v2/all/coredns/coredns/manifests/v1.12?ns=registry.k8s.io as node"]
    );
    node.start_pod();
    assert_eq!(
        registries.lookups("3.10"),
        ["proxy.example.com/v2/all/pause/manifests/3.10?ns=registry.k8s.io as node"]
    );
    node.pull("proxy.example.com/own/app:direct").unwrap();
    assert_eq!(registries.lookups("direct"), ["proxy.example.com/v2/own/app/manifests/direct as node"]);

    node.pull("busybox:absent").unwrap_err();
    node.pull("quay.io/library/busybox:absent").unwrap_err();
    let asked = |registry| format!("proxy.example.com/v2/all/library/busybox/manifests/absent?ns={registry} as node");
    assert_eq!(registries.lookups("absent"), ["docker.io", "quay.io"].map(asked));
    assert_eq!(upstreams.map(|host| registries.was_contacted(host)), [false; 3]);
}

/// Kubespray's removal of its registry proxy.
#[test]
#[ignore = "needs containerd"]
fn nodes_pull_straight_from_a_registry_in_the_cluster() {
    let hosts = ["10.233.0.50:5000", "localhost:30500", "registry.apps.example.com"];
    let mut registries = Registries::new();
    for host in hosts {
        registries.serve(host, Setup::login(CANARY)).hold(host, "team/app", "1").hold(host, "team/app", "2");
    }
    let sandbox = example("in-cluster-registry", &registries);
    let run = sandbox.run("render node.toml.tera --out-dir files --strict");
    let node = Image::new(&registries).boot_without_user_data();
    node.install(&sandbox.path("files"), &run.ok().stderr);

    for host in hosts {
        node.pull(&format!("{host}/team/app:1")).unwrap();
    }
    assert_eq!(registries.lookups("1"), hosts.map(|host| format!("{host}/v2/team/app/manifests/1 as node")));
    node.pull("registry.kube-system.svc:5000/team/app:2").unwrap();
    assert_eq!(
        registries.lookups("2"),
        ["10.233.0.50:5000/v2/team/app/manifests/2?ns=registry.kube-system.svc%3A5000 as node"]
    );
}

/// OpenYurt's request for `--registry-secret`.
#[test]
#[ignore = "needs containerd"]
fn a_static_pods_image_is_pulled_with_the_runtimes_own_login() {
    let mut registries = Registries::new();
    registries.serve("registry.example.com", Setup::login(CANARY)).hold("registry.example.com", "edge/hub", "1.7");
    let node = Image::new(&registries)
        .boot(&example("static-pod-login", &registries).run("render node.toml --strict").ok().bytes);

    let pod = node.read("/etc/kubernetes/manifests/edge-hub.yaml");
    node.pull(pod.split_once("image: ").unwrap().1.trim()).unwrap();
    assert_eq!(registries.lookups("1.7"), ["registry.example.com/v2/edge/hub/manifests/1.7 as node"]);
    node.assert_keeps_its_secrets();
}
