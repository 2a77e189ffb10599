//! A node that is booted under systemd-nspawn, in the network namespace of the tests.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output};
use std::time::Duration;

use super::image::{Image, PATH, succeed};
use crate::support::CANARY;

pub struct Node {
    /// The process id of the node's systemd.
    init: String,
    container: Child,
    image: Image,
}

impl Node {
    #[track_caller]
    pub fn start(image: Image) -> Self {
        let node = Self::power_on(image);
        node.wait_until_booted();
        node
    }

    /// Returns once systemd answers.
    #[track_caller]
    pub fn power_on(image: Image) -> Self {
        let (init, container) = boot(&image);
        Self { init, container, image }
    }

    pub fn console(&self) -> String {
        self.image.console()
    }

    #[track_caller]
    pub fn reboot(&mut self) {
        self.attempt("systemctl poweroff");
        self.container.wait().unwrap();
        (self.init, self.container) = boot(&self.image);
        self.wait_until_booted();
    }

    /// Fails on a boot that hangs, on a unit that failed, and on a module of cloud-init that failed.
    #[track_caller]
    pub fn wait_until_booted(&self) {
        let state = self.attempt("timeout 240 systemctl is-system-running --wait");
        if !state.status.success() {
            let report = self.run("systemctl list-jobs; systemctl --failed; journalctl --lines 80");
            panic!("the node is {}\n{report}", String::from_utf8_lossy(&state.stdout));
        }
    }

    pub fn path(&self, path: &str) -> PathBuf {
        PathBuf::from(format!("/proc/{}/root{path}", self.init))
    }

    pub fn write(&self, path: &str, text: &str) -> &Self {
        std::fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        std::fs::write(self.path(path), text).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        self.run(&format!("cat '{path}'"))
    }

    pub fn mode(&self, path: &str) -> u32 {
        self.path(path).metadata().unwrap().permissions().mode() & 0o777
    }

    fn shell(&self, script: &str) -> Command {
        let mut nsenter = Command::new("nsenter");
        nsenter.args(["--all", "--target", &self.init, "sh", "-ec", script]).env_clear().env("PATH", PATH);
        nsenter
    }

    pub fn attempt(&self, script: &str) -> Output {
        self.shell(script).output().unwrap()
    }

    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        succeed(&mut self.shell(script))
    }

    pub fn journal(&self, unit: &str) -> String {
        self.run(&format!("journalctl --sync; journalctl --output cat --unit {unit}"))
    }

    /// Copies a tree onto the node, and runs the commands that `render` named.
    #[track_caller]
    pub fn install(&self, tree: &Path, findings: &str) -> &Self {
        succeed(Command::new("cp").arg("-R").arg(tree.join(".")).arg(self.path("/")));
        let commands = findings.split_once("on the node, run `").unwrap().1.split('`').next().unwrap();
        self.run(&format!("systemctl reset-failed containerd; {commands}"));
        self
    }

    pub fn containerd_version(&self) -> String {
        let version = self.run("containerd --version");
        version.split(' ').nth(2).unwrap().trim_start_matches('v').split(['~', '+']).next().unwrap().to_owned()
    }

    /// The settings of the containerd that is running, with imports and defaults.
    pub fn containerd_settings(&self) -> String {
        let command = "$(ps -ww -o args= -p $(systemctl show --property MainPID --value containerd))";
        self.run(&format!("{command} config dump")).replace('\'', "\"")
    }

    /// Pulls through CRI with no login in the request, as for a static pod.
    #[track_caller]
    pub fn pull(&self, image: &str) -> Result<(), String> {
        self.call(&pull_command(image))
    }

    /// A pod on the host network makes containerd pull the pause image. It then fails, since runc cannot run here.
    pub fn start_pod(&self) {
        let pod = r#"{"config": {"metadata": {"name": "a", "uid": "a", "namespace": "a"},
            "linux": {"security_context": {"namespace_options": {"network": 2}}}}}"#;
        self.call(&format!("/rig/cri RuntimeService/RunPodSandbox '{pod}'")).unwrap_err();
    }

    #[track_caller]
    fn call(&self, command: &str) -> Result<(), String> {
        let answer = self.attempt(command);
        let (log, error) = (self.journal("containerd"), String::from_utf8(answer.stderr).unwrap());
        assert!(!log.contains("failed to decode"), "containerd discarded a file:\n{log}");
        assert!(!error.contains("Unimplemented") && !error.contains("Failed to dial"), "CRI is down: {error}\n{log}");
        if answer.status.success() { Ok(()) } else { Err(error) }
    }

    /// Looks for the canary on the console, in the logs, and in all that a user other than root can read.
    #[track_caller]
    pub fn assert_keeps_its_secrets(&self) {
        let search = format!("grep -rlsF --devices=skip {CANARY} /etc /run /tmp /var/lib /var/log || true");
        assert_ne!(self.run(&search), "", "the node has no secret to keep");
        let as_another_user = "setpriv --reuid nobody --regid nogroup --clear-groups";
        assert_eq!(self.run(&format!("{as_another_user} {search}")), "");
        let seen = self.run(&format!(
            "{as_another_user} systemctl show '*'; {as_another_user} systemctl show-environment; ps -eww -o args
             journalctl --sync; journalctl --all; find /var/log -name '*.log' -exec cat {{}} +"
        )) + &self.image.console();
        assert_eq!(Vec::from_iter(seen.lines().filter(|line| line.contains(CANARY))), [""; 0]);
    }
}

pub fn pull_command(image: &str) -> String {
    format!(r#"/rig/cri ImageService/PullImage '{{"image": {{"image": "{image}"}}}}'"#)
}

/// Returns once systemd answers, with its process id.
#[track_caller]
fn boot(image: &Image) -> (String, Child) {
    let _ = std::fs::remove_file(image.beside("nspawn.pid"));
    let mut container = image.start("boot-container");
    let init = || {
        let nspawn = std::fs::read_to_string(image.beside("nspawn.pid")).ok()?.trim().to_owned();
        let children = Command::new("pgrep").args(["--parent", &nspawn, "--exact", "systemd"]).output().ok()?;
        let init: u32 = String::from_utf8(children.stdout).ok()?.trim().parse().ok()?;
        Path::new(&format!("/proc/{init}/root/run/systemd/private")).exists().then(|| init.to_string())
    };
    for _ in 0..2400 {
        if let Some(init) = init() {
            return (init, container);
        } else if container.try_wait().unwrap().is_some() {
            break;
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    let _ = container.kill().and_then(|()| container.wait());
    panic!("the node did not boot:\n{}", image.console());
}

/// The end of the node's first process is the end of all in it.
impl Drop for Node {
    fn drop(&mut self) {
        if self.container.try_wait().is_ok_and(|status| status.is_none()) {
            let _ = Command::new("kill").args(["-KILL", &self.init]).status().and_then(|_| self.container.wait());
        }
    }
}
