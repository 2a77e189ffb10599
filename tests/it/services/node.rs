//! A stand-in for a node: namespaces with a private `/etc`, in which real cloud-init and containerd run.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use super::registries::Registries;
use super::{debian, tool};
use crate::support::in_repository;

pub struct Node {
    holder: Child,
}

impl Node {
    /// `BOOTDATA_TEST_CONTAINERD` may name another containerd than Debian's.
    pub fn new(registries: &Registries) -> Self {
        let containerd = std::env::var("BOOTDATA_TEST_CONTAINERD").unwrap_or_else(|_| debian("usr/bin/containerd"));
        let mut unshare = Command::new("unshare");
        unshare.args(["--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]);
        let holder = unshare.args([&in_repository("tests/rig/enter-node"), &containerd]).stdout(Stdio::piped()).spawn();
        let mut node = Self { holder: holder.unwrap() };
        let first_line = BufReader::new(node.holder.stdout.take().unwrap()).lines().next();
        assert_eq!(first_line.unwrap().unwrap(), "ready");
        node.write("/etc/hosts", &registries.hosts_file());
        node
    }

    pub fn path(&self, path: &str) -> PathBuf {
        PathBuf::from(format!("/proc/{}/root{path}", self.holder.id()))
    }

    pub fn write(&self, path: &str, text: &str) -> &Self {
        std::fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        std::fs::write(self.path(path), text).unwrap();
        self
    }

    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    pub fn mode(&self, path: &str) -> u32 {
        self.path(path).metadata().unwrap().permissions().mode() & 0o777
    }

    pub fn attempt(&self, script: &str) -> Output {
        let namespaces = [("mount", "mnt"), ("uts", "uts"), ("pid", "pid_for_children")];
        let mut nsenter = Command::new("nsenter");
        nsenter.args(namespaces.map(|(flag, file)| format!("--{flag}=/proc/{}/ns/{file}", self.holder.id())));
        nsenter.env_clear().env("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
        nsenter.env("PYTHONPATH", debian("usr/lib/python3/dist-packages")).env("PYTHONDONTWRITEBYTECODE", "1");
        nsenter.args(["sh", "-ec", script]).output().unwrap()
    }

    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        let Output { status, stdout, stderr } = self.attempt(script);
        let stdout = String::from_utf8(stdout).unwrap();
        assert!(status.success(), "{script}\n{stdout}{}", String::from_utf8_lossy(&stderr));
        stdout
    }

    /// Runs cloud-init's stages as for a new instance, so that a second call does all of it again.
    #[track_caller]
    pub fn boot(&self, user_data: &[u8]) -> &Self {
        self.write("/etc/cloud/cloud.cfg", &std::fs::read_to_string(in_repository("tests/rig/cloud.cfg")).unwrap());
        self.run("rm -rf /var/lib/cloud /run/cloud-init");
        self.write("/var/lib/cloud/seed/nocloud/meta-data", "instance-id: test\n");
        std::fs::write(self.path("/var/lib/cloud/seed/nocloud/user-data"), user_data).unwrap();
        let program = debian("usr/bin/cloud-init");
        self.run(&format!("{program} init; {program} modules --mode config; {program} modules --mode final"));
        self
    }

    /// Copies a tree onto the node, and runs the commands that `render` named.
    #[track_caller]
    pub fn install(&self, tree: &Path, findings: &str) -> &Self {
        let commands = findings.split_once("on the node, run `").unwrap().1.split('`').next().unwrap();
        self.run(&format!("cp -R {}/. /; {commands}", tree.display()));
        self
    }

    /// The settings that containerd reads, imports and defaults included.
    pub fn containerd_settings(&self) -> String {
        self.run("containerd config dump").replace('\'', "\"")
    }

    /// Pulls through CRI with no login in the request, as for a static pod.
    #[track_caller]
    pub fn pull(&self, image: &str) -> Result<(), String> {
        self.call("ImageService/PullImage", &format!(r#"{{"image": {{"image": "{image}"}}}}"#))
    }

    /// A pod on the host network makes containerd pull the pause image. It then fails, for want of runc.
    pub fn start_pod(&self) {
        let pod = r#"{"config": {"metadata": {"name": "a", "uid": "a", "namespace": "a"},
            "linux": {"security_context": {"namespace_options": {"network": 2}}}}}"#;
        self.call("RuntimeService/RunPodSandbox", pod).unwrap_err();
    }

    #[track_caller]
    fn call(&self, method: &str, request: &str) -> Result<(), String> {
        let (grpcurl, folder) = (tool("grpcurl"), in_repository("tests/rig"));
        let script = format!(
            "{grpcurl} -plaintext -import-path {folder} -proto cri.proto -d '{request}' \
             unix:///run/containerd/containerd.sock runtime.v1.{method}"
        );
        let mut answers = std::iter::repeat_with(|| self.attempt(&script)).take(200);
        let answer =
            answers.find(|answer| !String::from_utf8_lossy(&answer.stderr).contains("not initialized")).unwrap();
        let (log, error) = (self.read("/run/containerd.log"), String::from_utf8(answer.stderr).unwrap());
        assert!(!log.contains("failed to decode"), "containerd discarded a file:\n{log}");
        assert!(!error.contains("Unimplemented") && !error.contains("Failed to dial"), "CRI is down: {error}\n{log}");
        if answer.status.success() { Ok(()) } else { Err(error) }
    }
}

/// The end of the namespace's first process is the end of all in it.
impl Drop for Node {
    fn drop(&mut self) {
        let _ = self.holder.kill().and_then(|()| self.holder.wait());
    }
}
