//! How long 1,000 configs take to be ready, against a plain client that makes the same writes.
//! `scripts/test-services --bench` starts the API server for it.
#![allow(clippy::unwrap_used, clippy::print_stdout)]

use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use base64::Engine;
use futures_util::stream::{self, StreamExt};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams, PostParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Config};
use serde_json::{Value, json};

const CONFIGS: usize = 1000;
const UNRELATED_SECRETS: usize = 2000;
const ROUNDS: usize = 5;
/// As many as the controller has for one namespace.
const AT_ONCE: usize = 16;
const MOST_RATIO: f64 = 2.0;
const MOST_MIB: u64 = 150;

const CORE: &str = "cluster.x-k8s.io/v1beta2";
const OURS: &str = "bootstrap.cluster.x-k8s.io/v1alpha1";
const SPEC: &str = r#"mirrors = { "public.ecr.aws" = "{{ mirror }}/ecr", "docker.io" = "{{ mirror }}/hub" }
registries."{{ mirror }}".login = "k8s://./registry-credentials""#;

fn kubeconfig() -> String {
    let provided = |name| std::env::var(name).expect("run scripts/test-services --bench");
    let ca = base64::engine::general_purpose::STANDARD
        .encode(std::fs::read(provided("BOOTDATA_TEST_KUBERNETES_CA")).unwrap());
    json!({
        "current-context": "a",
        "clusters": [{ "name": "a", "cluster": { "server": provided("BOOTDATA_TEST_KUBERNETES"), "certificate-authority-data": ca } }],
        "users": [{ "name": "a", "user": { "token": "admin" } }],
        "contexts": [{ "name": "a", "context": { "cluster": "a", "user": "a" } }],
    })
    .to_string()
}

struct Server(Client);

impl Server {
    fn api(&self, version: &str, kind: &str, namespace: &str) -> Api<DynamicObject> {
        let (group, version) = version.split_once('/').unwrap_or(("", version));
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        if namespace.is_empty() {
            Api::all_with(self.0.clone(), &resource)
        } else {
            Api::namespaced_with(self.0.clone(), namespace, &resource)
        }
    }

    async fn create(&self, namespace: &str, object: Value) -> DynamicObject {
        let api = self.api(object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap(), namespace);
        api.create(&PostParams::default(), &serde_json::from_value(object).unwrap()).await.unwrap()
    }

    async fn secret(&self, namespace: &str, name: &str, fields: Value) {
        self.create(
            namespace,
            json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": name }, "stringData": fields }),
        )
        .await;
    }

    async fn namespace(&self, name: &str) {
        self.create("", json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } })).await;
    }

    /// A Cluster with its Machines, each of which owns a config.
    async fn fleet(&self, namespace: &str) {
        self.namespace(namespace).await;
        self.secret(namespace, "prod-kubeconfig", json!({ "value": kubeconfig() })).await;
        self.secret(namespace, "registry-credentials", json!({ "username": "robot", "password": "example" })).await;
        let status =
            json!({ "initialization": { "infrastructureProvisioned": true, "controlPlaneInitialized": true } });
        let spec = json!({ "controlPlaneEndpoint": { "host": "10.0.0.1", "port": 6443 } });
        self.create(namespace, json!({ "apiVersion": CORE, "kind": "Cluster", "metadata": { "name": "prod" }, "spec": spec, "status": status })).await;
        each(CONFIGS, async |name| {
            let spec = json!({ "clusterName": "prod", "bootstrap": { "configRef": { "kind": "BootdataConfig", "name": name } } });
            let machine = self.create(namespace, json!({ "apiVersion": CORE, "kind": "Machine", "metadata": { "name": name }, "spec": spec })).await;
            let metadata = json!({ "name": name, "ownerReferences": [{ "apiVersion": CORE, "kind": "Machine", "name": name, "uid": machine.metadata.uid }] });
            let spec = json!({ "spec": SPEC, "vars": { "mirror": "harbor.example.com" } });
            self.create(namespace, json!({ "apiVersion": OURS, "kind": "BootdataConfig", "metadata": metadata, "spec": spec })).await;
        })
        .await;
    }

    /// From the controller's start to the last ready status, and the peak of its memory with its children's.
    async fn with_controller(&self, namespace: &str, kubeconfig: &std::path::Path) -> (Duration, u64) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bootdata"));
        command.args(["capi", "controller", "--listen=127.0.0.1:0", "--namespace", namespace]);
        let start = Instant::now();
        let mut controller = command.env("KUBECONFIG", kubeconfig).stderr(Stdio::null()).spawn().unwrap();
        let changes =
            watcher(self.api(OURS, "BootdataConfig", namespace), watcher::Config::default()).applied_objects();
        let mut ready = std::pin::pin!(
            changes.map(Result::unwrap).filter(|it| std::future::ready(it.data["status"]["ready"] == true))
        );
        let (mut names, mut of_children) = (std::collections::HashSet::new(), 0);
        while names.len() < CONFIGS {
            names.insert(ready.next().await.unwrap().metadata.name);
            let children =
                std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", controller.id())).unwrap_or_default();
            of_children =
                of_children.max(children.split_whitespace().filter(|child| has_own_memory(child)).map(peak_kib).sum());
        }
        let measured = (start.elapsed(), (peak_kib(&controller.id().to_string()) + of_children) / 1024);
        controller.kill().and_then(|()| controller.wait()).unwrap();
        measured
    }

    /// Writes a copy of each kind of object that the controller wrote in `model`.
    async fn with_plain_client(&self, namespace: &str, model: &str) -> Duration {
        let status = self.api(OURS, "BootdataConfig", model).get("n-0").await.unwrap().data["status"].clone();
        let data = json!(self.api("v1", "Secret", model).get("n-0").await.unwrap());
        let tokens = ListParams::default().fields("type=bootstrap.kubernetes.io/token").limit(1);
        let token = json!(self.api("v1", "Secret", "kube-system").list(&tokens).await.unwrap().items[0]);
        let copy = |secret: &Value, name: String| {
            let [labels, annotations, owners] =
                ["labels", "annotations", "ownerReferences"].map(|key| &secret["metadata"][key]);
            let metadata =
                json!({ "name": name, "labels": labels, "annotations": annotations, "ownerReferences": owners });
            json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": secret["type"], "data": secret["data"] })
        };
        let (configs, start) = (self.api(OURS, "BootdataConfig", namespace), Instant::now());
        each(CONFIGS, async |name| {
            self.create(namespace, copy(&data, name.clone())).await;
            self.create("kube-system", copy(&token, format!("{namespace}-{name}"))).await;
            configs
                .patch_status(&name, &PatchParams::default(), &Patch::Merge(json!({ "status": status })))
                .await
                .unwrap();
        })
        .await;
        start.elapsed()
    }
}

async fn each(count: usize, work: impl AsyncFn(String)) {
    stream::iter(0..count).for_each_concurrent(AT_ONCE, |number| work(format!("n-{number}"))).await;
}

/// Until a child has started its program, it shares the controller's memory, and would count that a second time.
fn has_own_memory(child: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{child}/cmdline")).is_ok_and(|words| !words.contains("--listen"))
}

fn peak_kib(process: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok()).unwrap_or(0)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let (parsed, options) = (Kubeconfig::from_yaml(&kubeconfig()).unwrap(), KubeConfigOptions::default());
    let server = Server(Client::try_from(Config::from_custom_kubeconfig(parsed, &options).await.unwrap()).unwrap());
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, kubeconfig()).unwrap();
    for crd in serde_saphyr::from_multiple(include_str!("../schemas/crds.yaml")).unwrap() {
        server.create("", crd).await;
    }

    let (mut ratios, mut peak) = (Vec::new(), 0);
    for round in 0..ROUNDS {
        let [ours, plain] = ["ours", "plain"].map(|side| format!("{side}-{round}"));
        server.fleet(&ours).await;
        // In the first round they lie in the very namespace that the controller watches.
        let bulk = json!({ "a": "a".repeat(100 << 10) });
        let count = if round == 0 { UNRELATED_SECRETS } else { 0 };
        each(count, async |name| server.secret(&ours, &format!("unrelated-{name}"), bulk.clone()).await).await;
        let (time, mib) = server.with_controller(&ours, file.path()).await;
        server.fleet(&plain).await;
        let baseline = server.with_plain_client(&plain, &ours).await;
        println!("controller {time:.2?} in {mib} MiB; plain client {baseline:.2?}");
        ratios.push(time.as_secs_f64() / baseline.as_secs_f64());
        peak = peak.max(mib);
    }
    ratios.sort_by(f64::total_cmp);
    let median = ratios[ROUNDS / 2];
    println!("median ratio {median:.2}, of {MOST_RATIO} at most; peak {peak} MiB, of {MOST_MIB} at most");
    if median <= MOST_RATIO && peak < MOST_MIB { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
