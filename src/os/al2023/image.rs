//! What the image does around the NodeConfig: when nodeadm runs, what it writes, and where the pause image is.

use super::proxy::{WITHOUT_THE_CALL, calls_ec2_through};
use crate::base::pattern;
use crate::document::Node;
use crate::model::registry::{Host, Scheme};
use crate::model::{Proxy, Target, Version, v};
use crate::os::containerd::pulls::config::DISCARDS_LAYERS;
use crate::os::containerd::{CRI, HOSTS_FOLDER, IMAGES};
use crate::os::kubelet::Kubelet;
use crate::os::node::NodeFiles;
use crate::os::pulls::entries::is_known;
use crate::report::{Code, Findings};
use crate::source::Origin;

/// Each key of a NodeConfig with the first image whose nodeadm reads it.
const FIRST_RELEASES: [(&str, Version); 7] = [
    ("featureGates.InstanceIdNodeName", v(2024, 4, 24)),
    ("instance.localStorage.mountPath", v(2025, 6, 20)),
    ("instance.localStorage.disabledMounts", v(2025, 6, 20)),
    ("featureGates.FastImagePull", v(2025, 8, 21)),
    ("kubelet.maxPodsExpression", v(2025, 10, 7)),
    ("instance.environment", v(2025, 10, 7)),
    ("instance.network", v(2025, 12, 17)),
];
const CALLS_EC2_THROUGH_PROXY: Version = v(2025, 11, 20);
const HAS_LOCAL_PAUSE_IMAGE: Version = v(2024, 11, 15);
const STORE: &str = "/var/lib/containerd";

/// The user data of one node, with the `spec` of all its NodeConfigs together.
pub struct Image<'a> {
    pub node: &'a NodeFiles,
    pub spec: &'a Node,
    pub target: &'a Target,
    /// Whether this is a whole MIME message, and not one of its parts.
    pub has_all_parts: bool,
}

impl Image<'_> {
    pub fn check(&self, kubelet: &Kubelet, findings: &mut Findings) {
        self.check_scripts(kubelet, findings);
        self.check_pause_image(findings);
        self.check_proxy(findings);
        self.check_layers(findings);
        check_release(self.spec, self.target, findings);
    }

    /// The first command that has `sign`.
    pub(super) fn command(&self, sign: &str) -> Option<&Origin> {
        let sign = pattern(sign);
        self.node.commands.iter().find(|command| sign.is_match(&command.text)).map(|command| &command.origin)
    }

    /// A key of the plugin that pulls images, under either of its names.
    fn containerd_key(&self, paths: &[&str]) -> Option<&Node> {
        let plugins = [CRI, IMAGES].into_iter().filter_map(|name| self.spec.at("containerd.config.plugins")?.get(name));
        plugins.flat_map(|plugin| paths.iter().filter_map(|path| plugin.at(path))).next()
    }

    /// The image has the pause image only in containerd's store, under a name that no registry has.
    fn check_pause_image(&self, findings: &mut Findings) {
        let has_other_source = self.containerd_key(&["sandbox_image", "pinned_images.sandbox"]).is_some()
            || self.node.mentions(&["pause", "sandbox"])
            || self.command(r"\b(cp|rsync|mv|tar)\b.*(/var/lib/containerd|/var/lib/? |\$)").is_some()
            || self.target.is_before(HAS_LOCAL_PAUSE_IMAGE);
        let hides = format!(
            r#"(\bmount\b.*\s|\brm +-\w*r\w* +|\bln +-s\w* +\S+ +)"?{STORE}/?\*?"?\s*($|[;&|])|\s{STORE}\s+(xfs|ext4)\b"#
        );
        let root = self
            .spec
            .at("containerd.config.root")
            .filter(|it| it.expose().is_some_and(|it| it.trim_end_matches('/') != STORE));
        if let Some(origin) = self.command(&hides).or(root.map(|it| &it.origin)).filter(|_| !has_other_source) {
            let message = format!("the only copy of the pause image is in `{STORE}`, so after this no pod can start");
            let hint =
                "copy that folder's content first, or import `/etc/eks/pause.tar` with `ctr -n k8s.io image import`";
            // Another part of the user data may copy it.
            findings
                .add(Code::LostPauseImage, origin, message)
                .hint(hint)
                .note_if(!self.has_all_parts && root.is_some());
        }
    }

    fn check_proxy(&self, findings: &mut Findings) {
        let environment = self.spec.at("instance.environment");
        let of_service = |name: &str| environment?.get(name).and_then(Proxy::of_environment);
        for (name, variables) in
            environment.into_iter().flat_map(Node::entries).filter(|(name, _)| name.ends_with(".service"))
        {
            findings
                .add(
                    Code::IgnoredKey,
                    &variables.origin.on_key(),
                    "nodeadm adds `.service` to this name, so no service gets these variables",
                )
                .hint(format!("write `{}`", name.trim_end_matches(".service")));
        }
        let metadata = Host { name: "169.254.169.254".to_owned(), port: None };
        let of_kubelet = of_service("kubelet")
            .or(of_service("default"))
            .filter(|it| it.exclusions.iter().flatten().all(|it| is_known(it)));
        if let Some(url) =
            of_kubelet.filter(|proxy| proxy.carries(Scheme::Http, &metadata)).and_then(|proxy| proxy.http)
        {
            findings
                .add(
                    Code::MayNotJoin,
                    &url.origin,
                    "the kubelet asks this proxy for the instance's credentials, which only the instance can get",
                )
                .hint("add `169.254.169.254` to `NO_PROXY`");
        }
        let url = |proxy: Proxy| proxy.https.or(proxy.http).map(|url| url.origin);
        let in_commands =
            self.node.proxy_commands().next().filter(|_| self.node.mentions(&[".service", "/etc/environment"]));
        let elsewhere = (self.node.proxy_files().next().map(|(_, origin)| origin).or(in_commands.cloned()))
            .or_else(|| of_service("containerd").or(of_service("kubelet")).and_then(url));
        let lists =
            self.node.written.iter().map(|file| file.text.text()).chain(self.node.commands.iter().map(|it| &*it.text));
        let lists = lists.flat_map(str::lines).filter(|line| line.to_ascii_lowercase().contains("no_proxy"));
        let of_spec = environment.into_iter().flat_map(Node::texts).filter_map(|text| text.expose());
        let mut exclusions = lists.chain(of_spec).flat_map(|list| list.split([',', '=', '"', '\'', ' ']));
        if !calls_ec2_through(&mut exclusions, self.spec) {
            return;
        }
        match (of_service("default").and_then(url), elsewhere) {
            (Some(origin), _) => check_proxy_is_used(&origin, self.target, findings),
            (None, Some(origin)) => {
                findings
                    .add(
                        Code::PartialProxy,
                        &origin,
                        "nodeadm does not get this proxy, and calls EC2 before any script runs",
                    )
                    .hint(format!("set it under `spec.instance.environment.default`; or {WITHOUT_THE_CALL}"))
                    .note_if(!self.has_all_parts);
            }
            _ => {}
        }
    }

    /// Other programs, such as Spegel, write their `hosts.toml` later, so this holds also if the user data has none.
    fn check_layers(&self, findings: &mut Findings) {
        let switch = self.containerd_key(&[DISCARDS_LAYERS, "containerd.discard_unpacked_layers"]);
        if let Some(switch) =
            switch.filter(|_| self.node.misreads_hosts_folders() && !self.target.is_before(v(2025, 9, 20)))
        {
            let message = "with layers kept, containerd 2.1 and later take nodeadm's two folders in `config_path` for \
                           one, and use no mirror";
            findings
                .add(Code::UnusedMirror, &switch.origin.on_key(), message)
                .hint(format!("set `config_path = \"{HOSTS_FOLDER}\"` in the plugin's table `registry`"));
        }
    }
}

/// Checks a proxy at `origin` through which nodeadm must call EC2.
pub fn check_proxy_is_used(origin: &Origin, target: &Target, findings: &mut Findings) {
    if target.is_before(CALLS_EC2_THROUGH_PROXY) {
        let message = format!("before {CALLS_EC2_THROUGH_PROXY}, nodeadm does not use this proxy to call EC2");
        findings.add(Code::KnownBadRelease, origin, message).hint(format!("use a later image; or {WITHOUT_THE_CALL}"));
    }
}

/// Reports the keys of a NodeConfig's `spec` that the stated image ignores or fails on.
pub fn check_release(spec: &Node, target: &Target, findings: &mut Findings) {
    for (path, first) in FIRST_RELEASES.into_iter().filter(|(_, first)| target.is_before(*first)) {
        if let Some(value) = spec.at(path) {
            findings
                .add(Code::KnownBadRelease, &value.origin.on_key(), format!("nodeadm ignores `{path}` before {first}"))
                .hint("use a later image")
                .stops_output(true);
        }
    }
    let gate = spec.get("featureGates").filter(|gates| gates.flag("FastImagePull") == Some(true));
    if let Some(gate) = gate.filter(|_| target.version == Some(v(2026, 5, 5))) {
        let message = "on this image, no pod starts on an instance that is large enough for `FastImagePull`";
        findings.add(Code::KnownBadRelease, &gate.origin.on_key(), message).hint("use v20260512 or later");
    }
}
