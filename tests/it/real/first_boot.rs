//! The order of a first boot: from its first instant no pull takes a wrong route, and the user's own set-up works.

use super::containerd::with_nodeadm;
use super::debian;
use super::image::Image;
use super::node::{Node, pull_command};
use super::registries::{Registries, Setup};
use crate::support::{Authority, CANARY, Run, Sandbox};

const MIRROR: &str = "mirror.example";
const UPSTREAM: &str = "registry-1.docker.io";
const CA_OF_HOST: &str = "registries.'mirror.example'.ca = 'ca.pem'";
const RUNC: &str = r#"plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc"#;

/// Both the mirror and the upstream have every image, so a pull that misses the mirror succeeds and is seen.
struct Case {
    registries: Registries,
    /// The image trusts it, as it would the CA of the real upstream.
    public: Authority,
}

impl Case {
    fn new() -> Self {
        let (mut registries, public) = (Registries::new(), Authority::new());
        registries.serve(MIRROR, Setup::login(CANARY));
        registries.serve(UPSTREAM, Setup { identity: Some(public.issue(UPSTREAM)), ..Setup::default() });
        for tag in ["early", "late", "rebooted"] {
            registries.hold(MIRROR, "library/app", tag).hold(UPSTREAM, "library/app", tag);
        }
        Self { registries, public }
    }

    fn image_of(&self, release: &str) -> Image {
        Image::of_release(release, &self.registries).write("/etc/ssl/certs/public.pem", &self.public.pem)
    }

    fn image(&self) -> Image {
        self.image_of("bookworm")
    }

    /// The mirror may fall back, so only the spec's own settings keep a pull from the upstream.
    fn render_with(&self, sandbox: Sandbox, more: &str, flags: &str) -> Run {
        let spec =
            format!("mirrors.'docker.io' = '{MIRROR}'\nregistries.'{MIRROR}'.login.value = 'node:{CANARY}'\n{more}");
        let sandbox = sandbox.file("ca.pem", &self.registries.authority.pem).file("node.toml", spec);
        let run = sandbox.run(&format!("render node.toml --strict {flags}"));
        run.ok();
        run
    }

    /// Boots `image` with a cloud-config that has `more` in its spec.
    #[track_caller]
    fn boot(&self, image: Image, more: &str) -> Node {
        image.boot(&self.render_with(Sandbox::new(), &format!("{CA_OF_HOST}\n{more}"), "--os cloud-init").bytes)
    }

    #[track_caller]
    fn assert_came_from_the_mirror(&self, tag: &str) {
        assert_eq!(
            self.registries.lookups(tag),
            [format!("{MIRROR}/v2/library/app/manifests/{tag}?ns=docker.io as node")]
        );
        assert!(!self.registries.was_contacted(UPSTREAM));
    }

    #[track_caller]
    fn assert_pulls_from_the_mirror(&self, node: &Node, tag: &str) {
        node.pull(&format!("app:{tag}")).unwrap();
        self.assert_came_from_the_mirror(tag);
    }
}

/// Pulls once, when a kubelet that the image enables first could. cloud-init's commands wait, so that it always wins.
pub fn with_early_pull(image: Image, name: &str) -> Image {
    image.write("/usr/local/bin/pull-early", &pull_command(name)).service(
        "early",
        "[Unit]\nConditionPathExists=!/pulled\nWants=network-online.target\n\
         After=containerd.service network-online.target\nBefore=cloud-final.service\n\
         [Service]\nType=oneshot\nExecStart=sh /usr/local/bin/pull-early\nExecStart=touch /pulled",
    )
}

#[test]
#[ignore = "needs a node"]
fn the_rig_sees_a_pull_that_comes_before_the_settings() {
    let case = Case::new();
    let run = case.render_with(Sandbox::new(), CA_OF_HOST, "--os cloud-init");
    let node = with_early_pull(case.image(), "app:early").boot(run.stdout().replace("bootcmd:", "unused:").as_bytes());
    assert_eq!(case.registries.lookups("early"), [format!("{UPSTREAM}/v2/library/app/manifests/early")]);
    // The commands mend it, should a later MIME part replace our `bootcmd`.
    node.pull("app:late").unwrap();
    assert!(case.registries.lookups("late")[0].starts_with(MIRROR));
}

#[test]
#[ignore = "needs a node"]
fn the_first_pull_and_one_after_a_reboot_go_to_the_mirror() {
    let case = Case::new();
    let mut node = case.boot(with_early_pull(case.image(), "app:early"), "");
    case.assert_came_from_the_mirror("early");
    node.reboot();
    case.assert_pulls_from_the_mirror(&node, "rebooted");
    node.assert_keeps_its_secrets();
}

#[test]
#[ignore = "needs a node"]
fn so_it_does_if_the_mirrors_ca_is_only_in_trust() {
    for (release, prepare) in [
        ("bookworm", std::convert::identity as fn(Image) -> Image),
        ("bookworm", Image::with_containerd_2),
        ("trixie", std::convert::identity),
    ] {
        let case = Case::new();
        let run = case.render_with(Sandbox::new(), "trust.a = 'ca.pem'", "--os cloud-init");
        let mut node = with_early_pull(prepare(case.image_of(release)), "app:early").boot(&run.bytes);
        case.assert_came_from_the_mirror("early");
        node.reboot();
        case.assert_pulls_from_the_mirror(&node, "rebooted");
    }
}

#[test]
#[ignore = "needs a node"]
fn so_it_does_beside_a_mime_part_with_its_own_bootcmd() {
    let case = Case::new();
    let sandbox = Sandbox::new().file("own.yaml", "#cloud-config\nbootcmd: [touch /run/own]\n");
    let run =
        case.render_with(sandbox, "trust.a = 'ca.pem'\ncloud-init.from = 'own.yaml'", "--os cloud-init --as mime");
    let node = with_early_pull(case.image(), "app:early").boot(&run.bytes);
    case.assert_came_from_the_mirror("early");
    assert!(node.path("/run/own").exists());
}

#[test]
#[ignore = "needs a node"]
fn so_it_does_on_al2023_and_flatcar() {
    let case = Case::new();
    let run = case.render_with(Sandbox::new(), "trust.a = 'ca.pem'", "--os al2023");
    let mut node = with_nodeadm(with_early_pull(case.image(), "app:early"), &run.stdout()).boot(&run.bytes);
    case.assert_came_from_the_mirror("early");
    node.reboot();
    case.assert_pulls_from_the_mirror(&node, "rebooted");

    let run = case.render_with(Sandbox::new(), "trust.a = 'ca.pem'", "--os flatcar");
    with_early_pull(case.image(), "app:late").boot_with_ignition(&run.bytes);
    case.assert_came_from_the_mirror("late");
}

/// On RHEL and Amazon Linux, cloud-init does not hold up ordinary services.
pub fn with_containerd_before_cloud_init(image: Image) -> Image {
    image.run(
        "sed -i '/^Before=sysinit.target/d; s/^DefaultDependencies=no/After=containerd.service/' \
         /lib/systemd/system/cloud-init.service",
    )
}

#[test]
#[ignore = "needs a node"]
fn a_containerd_that_started_before_cloud_init_is_restarted_before_the_kubelet_starts() {
    let case = Case::new();
    let node = case.boot(with_containerd_before_cloud_init(with_early_pull(case.image(), "app:early")), "");
    case.assert_came_from_the_mirror("early");
    assert_eq!(node.journal("containerd").matches("Started containerd").count(), 3);
}

/// The package is left in a folder that apt takes as a source.
fn without_containerd(image: Image) -> Image {
    image.copy(&debian("containerd_*.deb"), "/srv").run(
        "dpkg --purge containerd; cd /srv
         { dpkg-deb --field *.deb; echo Filename: $(ls *.deb); echo Size: $(wc -c < $(ls *.deb)); } > Packages
         echo SHA256: $(sha256sum *.deb | cut -c 1-64) >> Packages
         echo 'deb [trusted=yes] file:/srv ./' > /etc/apt/sources.list",
    )
}

#[test]
#[ignore = "needs a node"]
fn containerd_may_come_from_packages() {
    let case = Case::new();
    let packages = "cloud-init = { packages = ['containerd'], apt.preserve_sources_list = true }";
    case.assert_pulls_from_the_mirror(&case.boot(without_containerd(case.image()), packages), "late");
}

#[test]
#[ignore = "needs a node"]
fn containerd_may_be_installed_and_configured_by_commands() {
    let case = Case::new();
    let commands = "cloud-init.runcmd = ['dpkg --install /srv/*.deb', \
        'containerd config default | sed \"s/^oom_score = 0/oom_score = 7/\" > /etc/containerd/config.toml', \
        'systemctl restart containerd']";
    let node = case.boot(without_containerd(case.image()), commands);
    case.assert_pulls_from_the_mirror(&node, "late");
    assert!(node.containerd_settings().contains("oom_score = 7"));
}

#[test]
#[ignore = "needs a node"]
fn a_table_may_be_appended_to_the_configuration() {
    let case = Case::new();
    let commands = format!(
        "cloud-init.runcmd = ['''printf '[{RUNC}]\\nruntime_type = \"io.containerd.runc.v2\"\\n\
         [{RUNC}.options]\\nSystemdCgroup = true\\n' >> /etc/containerd/config.toml''', 'systemctl restart containerd']"
    );
    let mut node = case.boot(case.image(), &commands);
    node.reboot();
    case.assert_pulls_from_the_mirror(&node, "late");
    assert!(node.containerd_settings().contains("SystemdCgroup = true"));
}

#[test]
#[ignore = "needs a node"]
fn the_spec_can_set_containerds_keys() {
    for prepare in [std::convert::identity, Image::with_containerd_2] {
        let case = Case::new();
        let keys = format!(
            "containerd.{RUNC}.options.SystemdCgroup = true\ncontainerd.plugins.'io.containerd.grpc.v1.cri'.cni.bin_dir = '/opt/own'"
        );
        let node = case.boot(prepare(case.image()), &keys);
        case.assert_pulls_from_the_mirror(&node, "late");
        let settings = node.containerd_settings();
        assert!(settings.contains("SystemdCgroup = true") && settings.contains("/opt/own"), "{settings}");
    }
}

#[test]
#[ignore = "needs a node"]
fn a_disabled_containerd_waits_for_the_users_data_disk_and_configuration() {
    let case = Case::new();
    let commands = "cloud-init.runcmd = ['mount -t tmpfs tmpfs /var/lib/containerd', \
        'printf \"version = 2\\noom_score = 7\\n\" > /etc/containerd/config.toml', 'systemctl enable --now containerd']";
    let node = case.boot(case.image().run("systemctl disable containerd"), commands);
    case.assert_pulls_from_the_mirror(&node, "late");
    assert!(node.containerd_settings().contains("oom_score = 7"));
    assert_eq!(node.journal("containerd").matches("Started containerd").count(), 1);
}

#[test]
#[ignore = "needs a node"]
fn a_containerd_that_waits_for_cloud_init_does_not_hang_the_boot() {
    let case = Case::new();
    let image = case.image().run(
        "systemctl disable containerd; systemctl add-wants cloud-init.target containerd
         sed -i 's/^After=/&cloud-final.service /' /lib/systemd/system/containerd.service",
    );
    case.assert_pulls_from_the_mirror(&case.boot(image, ""), "late");
}

#[test]
#[ignore = "needs a node"]
fn the_units_own_command_is_kept_with_its_path_its_flags_and_its_file() {
    let case = Case::new();
    let drop_in = "[Service]\nEnvironment=OWN=/opt/own.toml\nExecStart=\n\
                   ExecStart=/opt/bin/containerd \\\n  --log-level debug \\\n  -c ${OWN}\n";
    let image = with_early_pull(case.image(), "app:early")
        .run("mkdir /opt/bin; mv /usr/bin/containerd /opt/bin")
        .write("/opt/own.toml", "version = 2\noom_score = 7\n")
        .write("/etc/systemd/system/containerd.service.d/override.conf", drop_in);
    let node = case.boot(image, "");
    case.assert_came_from_the_mirror("early");
    assert!(node.containerd_settings().contains("oom_score = 7") && node.journal("containerd").contains("level=debug"));
}

#[test]
#[ignore = "needs a node"]
fn a_unit_that_hides_containerds_command_does_not_start() {
    let case = Case::new();
    let node = case.boot(case.image(), "");
    node.write("/opt/wrapper", "#!/bin/sh\nexec containerd\n")
        .write("/etc/systemd/system/containerd.service.d/a.conf", "[Service]\nExecStart=\nExecStart=/opt/wrapper\n");
    assert!(
        !node.attempt("chmod +x /opt/wrapper; systemctl daemon-reload; systemctl restart containerd").status.success()
    );
    assert!(node.journal("containerd").contains("bootdata: the unit does not run containerd itself"));
}

/// k3s and RKE2 are not to be had, so units with their names record what they find when they start.
#[test]
#[ignore = "needs a node"]
fn only_the_services_of_k3s_and_rke2_are_restarted() {
    for (os, service) in [("k3s", "k3s"), ("k3s", "k3s-agent"), ("rke2", "rke2-agent")] {
        let case = Case::new();
        let unit = |name: &str| {
            format!(
                "[Unit]\nAfter=network-online.target\nBefore=cloud-final.service\n[Service]\nType=oneshot\nRemainAfterExit=yes\n\
                 ExecStart=sh -c 'grep -c endpoint: /etc/rancher/{os}/registries.yaml >> /run/{name}'"
            )
        };
        let image = case.image().service(service, &unit("own")).service(&format!("{os}-install"), &unit("other"));
        let node = image.boot(&case.render_with(Sandbox::new(), CA_OF_HOST, &format!("--os {os}")).bytes);
        assert_eq!([node.read("/run/own"), node.read("/run/other")], ["1\n1\n", "1\n"]);
        node.assert_keeps_its_secrets();
    }
}
