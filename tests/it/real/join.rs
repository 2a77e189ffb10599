//! A virtual machine joins a real control plane and runs a pod, with the proxy as its only way to either.

use std::process::{Child, Command};
use std::time::{Duration, Instant};

use serde_json::json;

use super::image::{Image, PATH, succeed};
use super::proxy::Proxy;
use super::registries::{Registries, Setup};
use super::{provided, tool};
use crate::support::{CANARY, Sandbox, in_repository};

/// These are not loopback addresses, so the machine can reach the first, and kubeadm takes the second.
const PROXY: &str = "192.0.2.10";
const CONTROL_PLANE: &str = "192.0.2.11";
const TOKEN: &str = "abcdef.0123456789abcdef";
const UPSTREAMS: [&str; 2] = ["registry-1.docker.io", "registry.k8s.io"];

const NETWORK: &str =
    "[Match]\nName=e*\n[Network]\nAddress=10.0.2.15/24\nGateway=10.0.2.2\nLinkLocalAddressing=no\nIPv6AcceptRA=no\n";
const KUBELET: &str = "[Unit]\nWants=network-online.target\nAfter=network-online.target\nStartLimitIntervalSec=0\n\
    ConditionPathExists=/var/lib/kubelet/config.yaml\n[Service]\nRestart=always\n\
    ExecStart=kubelet --config /var/lib/kubelet/config.yaml --kubeconfig /etc/kubernetes/kubelet.conf \
    --bootstrap-kubeconfig /etc/kubernetes/bootstrap-kubelet.conf --hostname-override node";
const CNI: &str = r#"{"cniVersion": "0.3.1", "name": "none", "plugins": [{"type": "loopback"}]}"#;

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// `log` says why, should `process` end or the time run out.
#[track_caller]
fn wait_until(process: &mut Process, log: impl Fn() -> String, is_done: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(600);
    while !is_done() {
        assert!(Instant::now() < deadline && process.0.try_wait().unwrap().is_none(), "{}", log());
        std::thread::sleep(Duration::from_secs(2));
    }
}

fn registries() -> Registries {
    let bin = format!("{}/root-bookworm/bin", provided("BOOTDATA_TEST_CACHE"));
    let layer = Command::new("tar").args(["-cC", &bin, "busybox"]).output().unwrap().stdout;
    let mut registries = Registries::new();
    registries.serve("mirror.example", Setup::login(CANARY));
    registries.hold_layer("mirror.example", "library/app", "1", &layer).hold_layer(
        "mirror.example",
        "pause",
        "3.10",
        &layer,
    );
    UPSTREAMS.iter().for_each(|host| _ = registries.serve(host, Setup::default()));
    registries.address(CONTROL_PLANE);
    registries.alias("api.example", CONTROL_PLANE);
    registries
}

#[test]
#[ignore = "needs qemu, kubeadm and tinyproxy"]
fn a_virtual_machine_joins_and_runs_a_pod_from_the_mirror_through_the_proxy() {
    let mut registries = registries();
    let proxy = Proxy::start_at(PROXY, &mut registries);
    let spec = format!(
        r#"target = {{ os = "cloud-init", pause-image = "registry.k8s.io/pause:3.10" }}
        mirrors = {{ "docker.io" = "mirror.example", "registry.k8s.io" = "mirror.example" }}
        registries."mirror.example" = {{ ca = "ca.pem", login.value = "node:{CANARY}", proxy = true }}
        proxy = {{ url = "http://{PROXY}:3128", login.value = "node:{CANARY}" }}
        containerd.plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options.SystemdCgroup = true
        cloud-init.runcmd = ["""kubeadm join api.example:443 --token {TOKEN} --discovery-token-unsafe-skip-ca-verification \
          --node-name node --ignore-preflight-errors all"""]"#
    );
    let sandbox = Sandbox::new().file("ca.pem", &registries.authority.pem).file("hosts", registries.hosts_file());
    let sandbox = sandbox.file("node.toml", spec).env("PATH", PATH);
    let sandbox = sandbox.env("BOOTDATA_TEST_TOOLS", &provided("BOOTDATA_TEST_TOOLS"));

    let mut command = sandbox.command("unshare");
    command.args(["--mount", "--pid", "--kill-child", &in_repository("tests/rig/control-plane"), CONTROL_PLANE, TOKEN]);
    let log = std::fs::File::create(sandbox.path("log")).unwrap();
    let mut control_plane = Process(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
    wait_until(&mut control_plane, || sandbox.read("log"), || sandbox.path("ready").exists());
    let kubectl = |words: &str| {
        let mut command = sandbox.command(&tool("kubectl"));
        command.args(["--kubeconfig", "super-admin.conf", "--server", &format!("https://{CONTROL_PLANE}")]);
        succeed(command.args(words.split(' ')))
    };
    let overrides = json!({ "spec": { "nodeName": "node", "hostNetwork": true } });
    kubectl(&format!("run app --image docker.io/library/app:1 --overrides {overrides}"));

    let image = Image::new(&registries)
        .write("/etc/hosts", "127.0.0.1 localhost\n10.0.2.15 node\n")
        .write("/etc/systemd/network/10-rig.network", NETWORK)
        .write("/etc/cni/net.d/10-none.conflist", CNI)
        .copy(&format!("{} {}", tool("kubelet"), tool("kubeadm")), "/usr/bin")
        .service("kubelet", KUBELET)
        .run("systemctl enable systemd-networkd")
        .with_user_data(&sandbox.run("render node.toml --strict").ok().bytes);
    let mut machine = Process(image.start("boot-vm"));
    let is_running = || kubectl("get pod app --output jsonpath={.status.phase}") == "Running";
    wait_until(&mut machine, || image.console() + &kubectl("describe pod app"), is_running);

    assert_eq!(kubectl("get nodes --output name"), "node/node\n");
    assert_eq!(registries.lookups("1"), ["mirror.example/v2/library/app/manifests/1?ns=docker.io as node"]);
    assert_eq!(registries.lookups("3.10"), ["mirror.example/v2/pause/manifests/3.10?ns=registry.k8s.io as node"]);
    assert_eq!(UPSTREAMS.map(|host| registries.was_contacted(host)), [false; 2]);
    assert!(proxy.was_asked_for("api.example") && proxy.was_asked_for("mirror.example"));
    let console = image.console();
    assert!(
        console.contains(&format!("uses proxy \"http://***@{PROXY}:3128\"")) && !console.contains(CANARY),
        "{console}"
    );
}
