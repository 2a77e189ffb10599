//! A node's image: Debian with systemd, cloud-init and containerd, as a case prepares it before the first boot.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::node::Node;
use super::provided;
use super::registries::Registries;
use crate::support::in_repository;

pub const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Gives the image Flatcar's way to configure containerd, to trust a CA and to enable units.
const LIKE_FLATCAR: &str = r#"
    touch /etc/cloud/cloud-init.disabled
    rm -r /etc/containerd /etc/machine-id
    mkdir -p /usr/share/containerd
    echo 'version = 2' > /usr/share/containerd/config.toml
    sed -i 's|^ExecStart=.*|Environment=CONTAINERD_CONFIG=/usr/share/containerd/config.toml\n& --config ${CONTAINERD_CONFIG}|' \
      /lib/systemd/system/containerd.service
    printf '#!/bin/sh\ncd /etc/ssl/certs; cat bootdata-*.pem >> ca-certificates.crt\n' > /usr/sbin/update-ca-certificates
    echo 'disable *' > /lib/systemd/system-preset/99-default.preset"#;

/// An overlay on one of the roots in the tools' cache.
pub struct Image {
    folder: TempDir,
}

impl Image {
    /// Debian 12, which resolves the names of `registries` and no others.
    pub fn new(registries: &Registries) -> Self {
        Self::of_release("bookworm", registries)
    }

    pub fn of_release(release: &str, registries: &Registries) -> Self {
        let image = Self { folder: TempDir::new_in(provided("BOOTDATA_TEST_SCRATCH")).unwrap() };
        let lower = format!("{}/root-{release}", provided("BOOTDATA_TEST_CACHE"));
        image.on_host(&format!(
            "mkdir root upper work; mount -t overlay overlay -o lowerdir={lower},upperdir=upper,workdir=work root"
        ));
        image.write("/etc/hosts", &format!("{}127.0.0.1 node\n", registries.hosts_file()))
    }

    /// The path on this machine of a file beside the root, such as `console.log`.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(self, path: &str, content: &(impl AsRef<[u8]> + ?Sized)) -> Self {
        let path = self.beside(&format!("root{path}"));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    /// Copies files of this machine, which `pattern` names, into a folder of the image.
    pub fn copy(self, pattern: &str, folder: &str) -> Self {
        self.on_host(&format!("mkdir -p root{folder}; cp {pattern} root{folder}"));
        self
    }

    #[track_caller]
    pub fn run(self, script: &str) -> Self {
        succeed(self.command("chroot").args(["root", "sh", "-ec", script]).env("PATH", PATH));
        self
    }

    /// Adds a service with these lines, and enables it.
    pub fn service(self, name: &str, lines: &str) -> Self {
        let unit = format!("{lines}\n[Install]\nWantedBy=multi-user.target\n");
        self.write(&format!("/etc/systemd/system/{name}.service"), &unit).run(&format!("systemctl enable {name}"))
    }

    pub fn with_containerd_2(self) -> Self {
        self.copy(&format!("{}/containerd-2/usr/bin/*", provided("BOOTDATA_TEST_CACHE")), "/usr/bin")
    }

    pub fn with_user_data(self, user_data: &[u8]) -> Self {
        self.write("/var/lib/cloud/seed/nocloud/meta-data", "instance-id: test\n")
            .write("/var/lib/cloud/seed/nocloud/user-data", user_data)
            .run("chmod 600 /var/lib/cloud/seed/nocloud/user-data")
    }

    /// Boots with cloud-init, and waits until all units have started.
    #[track_caller]
    pub fn boot(self, user_data: &[u8]) -> Node {
        Node::start(self.with_user_data(user_data))
    }

    #[track_caller]
    pub fn boot_without_user_data(self) -> Node {
        Node::start(self.write("/etc/cloud/cloud-init.disabled", ""))
    }

    /// Has the real Ignition apply `config`, and then boots.
    #[track_caller]
    pub fn boot_with_ignition(self, config: &[u8]) -> Node {
        let image = self.run(LIKE_FLATCAR);
        std::fs::write(image.beside("config.ign"), config).unwrap();
        assert!(image.start("run-ignition").wait().unwrap().success(), "{}", image.console());
        Node::start(image)
    }

    /// Starts a script of the rig on this image, with the console in a file.
    pub fn start(&self, script: &str) -> Child {
        let console = File::options().create(true).append(true).open(self.beside("console.log")).unwrap();
        let mut command = self.command("unshare");
        command.args(["--mount", &in_repository(&format!("tests/rig/{script}"))]).stdin(Stdio::null());
        command.stdout(console.try_clone().unwrap()).stderr(console).spawn().unwrap()
    }

    pub fn console(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.beside("console.log")).unwrap()).into_owned()
    }

    /// A command that runs in the folder that has the root.
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.folder.path());
        command
    }

    #[track_caller]
    fn on_host(&self, script: &str) {
        succeed(self.command("sh").args(["-ec", script]));
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        let _ = self.command("umount").args(["--lazy", "root"]).status();
    }
}

/// Returns the standard output.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{command:?}\n{stdout}{stderr}");
    stdout
}
