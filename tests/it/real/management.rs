//! A management cluster on the real kube-apiserver, in which the test plays Cluster API's core.
//! The same server is the workload cluster.

use std::fs::File;
use std::io::Write;
use std::process::{Child, Stdio};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

use serde_json::{Value, json};

use super::{provided, tool};
use crate::support::{CANARY, Sandbox, decoded, encoded};

const CORE: &str = "cluster.x-k8s.io/v1beta2";

/// One test's namespace, with the Cluster `prod` in it.
pub struct Management {
    pub namespace: &'static str,
    sandbox: Sandbox,
}

/// Polls for a minute.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = std::time::Instant::now() + Duration::from_secs(60);
    loop {
        match look() {
            Some(found) => return found,
            None => assert!(std::time::Instant::now() < deadline, "gave up waiting for {what}"),
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// A test holds this while it needs the MachinePool CRD, which one test removes for a while.
pub fn lock_pools() -> MutexGuard<'static, ()> {
    static POOLS: Mutex<()> = Mutex::new(());
    POOLS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn as_user(token: &str, namespace: &str) -> Sandbox {
    Sandbox::new().kubeconfig(
        &provided("BOOTDATA_TEST_KUBERNETES"),
        Some(&provided("BOOTDATA_TEST_KUBERNETES_CA")),
        token,
        namespace,
    )
}

pub fn server_ca() -> String {
    encoded(std::fs::read(provided("BOOTDATA_TEST_KUBERNETES_CA")).unwrap())
}

pub fn kubeconfig(server: &str, user: Value) -> String {
    json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "a",
        "clusters": [{ "name": "a", "cluster": { "server": server, "certificate-authority-data": server_ca() } }],
        "users": [{ "name": "a", "user": user }],
        "contexts": [{ "name": "a", "context": { "cluster": "a", "user": "a" } }],
    })
    .to_string()
}

impl Management {
    pub fn new(namespace: &'static str) -> Self {
        let management = Self { namespace, sandbox: as_user("admin", namespace) };
        static INSTALLED: Once = Once::new();
        INSTALLED.call_once(|| {
            let manifests = management.sandbox.run("capi manifests").ok().stdout();
            management.kubectl("apply --server-side --validate=strict -f -", &manifests).unwrap();
            management.kubectl("wait --for condition=established crd --all", "").unwrap();
        });
        management.kubectl(&format!("create namespace {namespace}"), "").unwrap();
        management.apply(&json!({
            "apiVersion": CORE, "kind": "Cluster", "metadata": { "name": "prod" },
            "spec": {
                "controlPlaneEndpoint": { "host": "10.0.0.1", "port": 6443 },
                "clusterNetwork": { "services": { "cidrBlocks": ["10.128.0.0/16"] } },
            },
            "status": { "initialization": { "infrastructureProvisioned": true, "controlPlaneInitialized": true } },
        }));
        management.set_kubeconfig(&provided("BOOTDATA_TEST_KUBERNETES"));
        management
    }

    pub fn set_kubeconfig(&self, server: &str) {
        self.secret("prod-kubeconfig", json!({ "value": kubeconfig(server, json!({ "token": "admin" })) }));
    }

    pub fn kubectl(&self, line: &str, stdin: &str) -> Result<String, String> {
        let mut command = self.sandbox.command(&tool("kubectl"));
        command.args(line.split(' ')).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(stdin.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    #[track_caller]
    pub fn apply(&self, object: &Value) -> Value {
        let line = "apply --server-side --force-conflicts --validate=strict -o json -f -";
        serde_json::from_str(&self.kubectl(line, &object.to_string()).unwrap()).unwrap()
    }

    #[track_caller]
    pub fn patch(&self, object: &str, patch: Value) {
        self.kubectl(&format!("patch {object} --type merge --patch-file /dev/stdin"), &patch.to_string()).unwrap();
    }

    /// Null if there is none.
    pub fn get(&self, object: &str) -> Value {
        serde_json::from_str(&self.kubectl(&format!("get {object} --ignore-not-found -o json"), "").unwrap())
            .unwrap_or_default()
    }

    pub fn secret(&self, name: &str, fields: Value) {
        self.apply(
            &json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": name }, "stringData": fields }),
        );
    }

    pub fn add_login(&self) {
        self.secret("registry-credentials", json!({ "username": "robot", "password": format!("a\"b\\t{CANARY}") }));
    }

    /// A Machine on vSphere or a pool on AWS, and the config of the same name that it owns.
    pub fn owned(&self, kind: &str, name: &str, spec: Value) {
        let config = json!({ "configRef": { "apiGroup": "bootstrap.cluster.x-k8s.io", "kind": "BootdataConfig", "name": name } });
        let platform = if kind == "Machine" { "VSphereMachine" } else { "AWSMachinePool" };
        let mut body = json!({ "clusterName": "prod", "bootstrap": config, "infrastructureRef": { "kind": platform } });
        if kind == "MachinePool" {
            body = json!({ "clusterName": "prod", "template": { "spec": body } });
        }
        let owner =
            self.apply(&json!({ "apiVersion": CORE, "kind": kind, "metadata": { "name": name }, "spec": body }));
        let reference = json!({ "apiVersion": CORE, "kind": kind, "name": name, "uid": owner["metadata"]["uid"] });
        self.apply(&json!({
            "apiVersion": "bootstrap.cluster.x-k8s.io/v1alpha1", "kind": "BootdataConfig", "spec": spec,
            "metadata": { "name": name, "ownerReferences": [reference] },
        }));
    }

    pub fn machine(&self, name: &str, spec: &str) {
        self.owned("Machine", name, json!({ "spec": spec }));
    }

    /// Waits until a condition has this reason, and returns its message. No status may hold the canary.
    #[track_caller]
    pub fn reaches(&self, name: &str, reason: &str) -> String {
        eventually(&format!("{name} to be {reason}"), || {
            let status = self.get(&format!("bootdataconfig/{name}"))["status"].clone();
            assert!(!status.to_string().contains(CANARY), "{status}");
            let found = status["conditions"].as_array()?.iter().find(|condition| condition["reason"] == reason)?;
            Some(found["message"].as_str()?.to_owned())
        })
    }

    pub fn data(&self, name: &str) -> String {
        decoded(&self.get(&format!("secret/{name}"))["data"]["value"])
    }

    /// The bootstrap tokens of this namespace's configs, each with its expiry.
    pub fn tokens(&self) -> Vec<(String, String)> {
        let all = self.get("secrets -n kube-system --field-selector type=bootstrap.kubernetes.io/token");
        let ours = all["items"].as_array().into_iter().flatten().map(|it| &it["data"]);
        let ours = ours.filter(|data| decoded(&data["description"]).contains(&format!(" {}/", self.namespace)));
        ours.map(|it| {
            (format!("{}.{}", decoded(&it["token-id"]), decoded(&it["token-secret"])), decoded(&it["expiration"]))
        })
        .collect()
    }

    /// Who the server takes the bearer of `token` for.
    pub fn groups_of(&self, token: &str) -> Value {
        let answer = self.kubectl(&format!("auth whoami -o json --token {token}"), "").unwrap_or_default();
        serde_json::from_str::<Value>(&answer).unwrap_or_default()["status"]["userInfo"]["groups"].clone()
    }

    /// It runs as the service account of the manifests, and watches this namespace.
    pub fn controller(&self, flags: &str) -> Controller {
        let controller = self.start_controller("bootdata -n bootdata-system", flags);
        eventually("the controller to be ready", || controller.fetch("readyz"));
        controller
    }

    pub fn start_controller(&self, service_account: &str, flags: &str) -> Controller {
        let token = self.kubectl(&format!("create token {service_account}"), "").unwrap();
        let moto = format!("http://{}", provided("BOOTDATA_TEST_MOTO"));
        let sandbox =
            as_user(token.trim(), "bootdata-system").env("OF_THE_CONTROLLER", CANARY).env("AWS_ENDPOINT_URL", &moto);
        let mut command = sandbox.command(env!("CARGO_BIN_EXE_bootdata"));
        command
            .args(["capi", "controller", "--listen=127.0.0.1:0", "--namespace", self.namespace])
            .args(flags.split_whitespace());
        Controller { process: command.stderr(File::create(sandbox.path("log")).unwrap()).spawn().unwrap(), sandbox }
    }
}

pub struct Controller {
    process: Child,
    sandbox: Sandbox,
}

impl Controller {
    #[track_caller]
    pub fn logs(&self, text: &str) {
        eventually(text, || self.sandbox.read("log").contains(text).then_some(()));
    }

    pub fn fetch(&self, path: &str) -> Option<String> {
        let log = self.sandbox.read("log");
        let url = format!("http://{}/{path}", log.split_once("listening on ")?.1.split_once('\n')?.0);
        let output = self.sandbox.command("/usr/bin/curl").args(["--silent", "--fail", &url]).output().unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
    }

    pub fn metric(&self, name: &str) -> u32 {
        let metrics = self.fetch("metrics").unwrap();
        assert!(!metrics.contains(CANARY));
        metrics
            .lines()
            .find_map(|line| line.strip_prefix(&format!("bootdata_{name} ")))
            .map_or(0, |it| it.parse().unwrap())
    }

    /// Sends SIGTERM, and returns the exit code.
    pub fn stop(&mut self) -> Option<i32> {
        let script = format!("kill {}", self.process.id());
        assert!(self.sandbox.command("/bin/sh").args(["-c", &script]).status().unwrap().success());
        self.process.wait().unwrap().code()
    }
}

/// It is killed, with no chance to clean up.
impl Drop for Controller {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
        let log = self.sandbox.read("log");
        #[expect(clippy::print_stdout, reason = "it is shown if the test fails")]
        {
            println!("{log}");
        }
        let has_token = log
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '.')
            .any(|word| word.len() == 23 && word.find('.') == Some(6));
        assert!(std::thread::panicking() || !(log.contains(CANARY) || has_token), "a secret is in the log");
    }
}
