//! A blocked upstream, with real containerd and an upstream that records each request.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use serde_json::Value;

use super::containerd::as_bottlerocket_does;
use super::image::Image;
use super::proxy::Proxy;
use super::registries::{Registries, Setup};
use super::web::{self, Requests};
use crate::support::{CANARY, Sandbox, encoded};

/// The first has the login that is copied for host-ctr, and the second has `fallback = false`.
const UPSTREAMS: [(&str, &str); 2] = [("public.ecr.aws", "public.ecr.aws"), ("docker.io", "registry-1.docker.io")];
const CHALLENGE: &str = "401 Unauthorized\nwww-authenticate: Basic realm=\"test\"";

fn spec(mirror: &str, has_proxy: bool) -> String {
    let proxy = format!("settings.network.https-proxy = 'http://node:{CANARY}@proxy.example:3128'");
    format!(
        "target.variant = 'metal-k8s-1.30'\nallow = ['mirror-behind-proxy']\ntrust.ca = 'ca.pem'\n\
         mirrors.'public.ecr.aws' = '{mirror}'\nmirrors.'docker.io' = {{ endpoints = '{mirror}', fallback = false }}\n\
         registries.'{mirror}' = {{ username = 'node', password = '{CANARY}' }}\n{}",
        if has_proxy { &proxy } else { "" }
    )
}

struct Network {
    registries: Registries,
    /// What `failing.example` answers.
    status: Arc<AtomicU16>,
    at_mirror: Requests,
    at_upstreams: [Requests; 2],
}

impl Network {
    fn new() -> Self {
        let (mut registries, status) = (Registries::new(), Arc::new(AtomicU16::new(404)));
        registries.serve("sound.example", Setup::login(CANARY)).hold("sound.example", "team/app", "1");
        registries.address("down.example");
        let current = Arc::clone(&status);
        let at_mirror =
            web::serve(&mut registries, "failing.example", 443, move |_| match current.load(Ordering::SeqCst) {
                401 => CHALLENGE.to_owned(),
                status => format!("{status} No"),
            });
        let at_upstreams = UPSTREAMS.map(|(_, host)| web::serve(&mut registries, host, 443, |_| CHALLENGE.to_owned()));
        Self { registries, status, at_mirror, at_upstreams }
    }

    fn settings(&self, mirror: &str, has_proxy: bool) -> Value {
        Sandbox::new().file("ca.pem", &self.registries.authority.pem).render(&spec(mirror, has_proxy)).settings()
    }

    /// Pulls an image of each upstream, and returns how many of the pulls succeed.
    fn pull_with(&self, settings: &Value) -> usize {
        let node = Image::new(&self.registries).boot_without_user_data();
        as_bottlerocket_does(settings, &node);
        UPSTREAMS.iter().filter(|(registry, _)| node.pull(&format!("{registry}/team/app:1")).is_ok()).count()
    }

    fn take_requests_at_upstreams(&self) -> [String; 2] {
        self.at_upstreams.each_ref().map(|requests| std::mem::take(&mut *requests.lock().unwrap()).concat())
    }
}

fn assert_no_upstream_is_asked(network: &Network, has_proxy: bool) {
    assert_eq!(network.pull_with(&network.settings("sound.example", has_proxy)), 2);
    for status in [404, 503, 401] {
        network.status.store(status, Ordering::SeqCst);
        assert_eq!(network.pull_with(&network.settings("failing.example", has_proxy)), 0);
        assert!(std::mem::take(&mut *network.at_mirror.lock().unwrap()).len() >= 2, "{status}");
        assert_eq!(network.take_requests_at_upstreams(), ["", ""], "{status}");
    }
    assert_eq!(network.pull_with(&network.settings("down.example", has_proxy)), 0);
    assert_eq!(network.take_requests_at_upstreams(), ["", ""]);
}

/// Shows that the rig would see a leak: without `key`, the mirror's password arrives at the upstream.
fn assert_it_leaks_without(key: &str, network: &Network, has_proxy: bool) {
    let mut settings = network.settings("down.example", has_proxy);
    settings["network"].as_object_mut().unwrap().remove(key).unwrap();
    network.pull_with(&settings);
    let [at_public_ecr, at_hub] = network.take_requests_at_upstreams();
    assert!(at_public_ecr.contains(&encoded(format!("node:{CANARY}"))) && !at_hub.is_empty());
}

#[test]
#[ignore = "needs containerd"]
fn the_upstream_sees_no_request_whatever_the_mirror_answers() {
    let network = Network::new();
    assert_no_upstream_is_asked(&network, false);
    assert_it_leaks_without("hosts", &network, false);
}

#[test]
#[ignore = "needs containerd and tinyproxy"]
fn nor_does_it_through_a_proxy() {
    let mut network = Network::new();
    let proxy = Proxy::start(&mut network.registries);
    assert_no_upstream_is_asked(&network, true);
    assert!(proxy.was_asked_for("failing.example") && !UPSTREAMS.iter().any(|(_, host)| proxy.was_asked_for(host)));
    assert_it_leaks_without("no-proxy", &network, true);
}

#[test]
#[ignore = "needs docker-registry"]
fn probe_leaves_a_blocked_upstream_alone() {
    let network = Network::new();
    let sandbox = super::probe::sandbox(&network.registries).file("node.toml", spec("failing.example", false));
    let run = sandbox.run("probe node.toml public.ecr.aws/team/app:1 docker.io/team/app:1 --upstream");
    assert_eq!(run.says("blocked").code, 3);
    assert_eq!(network.take_requests_at_upstreams(), ["", ""]);
}
