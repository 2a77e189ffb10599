//! Real proxies, and `probe` through them.

use std::fs::File;
use std::process::Child;

use serde_json::json;

use super::management::eventually;
use super::probe::{LOGIN, fails_with, sandbox};
use super::registries::{Registries, Setup};
use super::{debian, provided};
use crate::support::{CANARY, Run, Sandbox};

pub struct Proxy {
    process: Child,
    sandbox: Sandbox,
}

/// It has each character that means something in a URL, a shell or a unit file. tinyproxy takes no such password.
pub fn awkward_password() -> String {
    format!("p@s/s#w%o'r\"d $x&y=é+{CANARY}")
}

impl Proxy {
    /// tinyproxy on `proxy.example:3128`, which wants a login, and connects only to port 443.
    pub fn start(registries: &mut Registries) -> Self {
        Self::start_at("proxy.example", registries)
    }

    pub fn start_at(name: &str, registries: &mut Registries) -> Self {
        let address = registries.address(name);
        let config = format!("Listen {address}\nPort 3128\nBasicAuth node {CANARY}\nConnectPort 443\nLogLevel Info\n");
        let command = format!("{} -d -c config", debian("usr/bin/tinyproxy"));
        Self::run(sandbox(registries).file("config", config), &address, &command)
    }

    /// mitmproxy on `proxy.example:3128`, which wants [`awkward_password`], and signs every certificate by itself.
    pub fn start_intercepting(registries: &mut Registries) -> Self {
        let address = registries.address("proxy.example");
        let command = format!(
            "{}/mitmproxy/bin/mitmdump --listen-host {address} --listen-port 3128 --set confdir=. \
             --set ssl_verify_upstream_trusted_ca=ca.pem --proxyauth \"node:$PASSWORD\"",
            provided("BOOTDATA_TEST_CACHE")
        );
        Self::run(
            sandbox(registries).env("PASSWORD", &awkward_password()).env("PYTHONUNBUFFERED", "1"),
            &address,
            &command,
        )
    }

    fn run(sandbox: Sandbox, address: &str, program: &str) -> Self {
        let mut command = sandbox.command("unshare");
        command.args(["--mount", "sh", "-c", &format!("mount --bind hosts /etc/hosts && exec {program}")]);
        let proxy =
            Self { process: command.stdout(File::create(sandbox.path("log")).unwrap()).spawn().unwrap(), sandbox };
        eventually("the proxy to listen", || std::net::TcpStream::connect((address, 3128)).ok());
        proxy
    }

    /// The CA of the proxy that intercepts.
    pub fn ca(&self) -> String {
        self.sandbox.read("mitmproxy-ca-cert.pem")
    }

    pub fn was_asked_for(&self, host: &str) -> bool {
        let log = self.sandbox.read("log");
        ["CONNECT ", "http://", "server connect "].iter().any(|start| log.contains(&format!("{start}{host}")))
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn probe(registries: &Registries, proxy: &str, words: &str) -> Run {
    let spec = format!(
        "mirrors = {{ 'quay.io' = 'far.example', 'ghcr.io' = 'm.near.example', 'gcr.io' = 'far.example:5000' }}\n\
         registries.'far.example' = {{ {LOGIN} }}\nallow = ['mirror-behind-proxy', 'bad-url']\n\
         settings.network = {{ https-proxy.from = 'env://PROXY', no-proxy = ['.near.example'] }}"
    );
    // The proxy of this machine must make no difference.
    let sandbox = sandbox(registries).env("PROXY", proxy).env("HTTPS_PROXY", "http://127.0.0.1:1").env("NO_PROXY", "*");
    sandbox.file("node.toml", spec).run(&format!("probe node.toml --quiet {words}"))
}

fn registries() -> Registries {
    let mut registries = Registries::new();
    registries.serve("far.example", Setup::login(CANARY)).hold("far.example", "a/b", "1");
    registries.serve("m.near.example", Setup::default()).hold("m.near.example", "a/b", "1");
    registries
}

#[test]
#[ignore = "needs tinyproxy and docker-registry"]
fn each_request_goes_the_way_that_the_node_would_send_it() {
    let mut registries = registries();
    let (proxy, url) = (Proxy::start(&mut registries), format!("http://node:{CANARY}@proxy.example:3128"));
    let run = probe(&registries, &url, "quay.io/a/b:1 ghcr.io/a/b:1");
    run.ok().says("asked far.example through the proxy").says("asked m.near.example directly");
    assert!(proxy.was_asked_for("far.example:443") && !proxy.was_asked_for("m.near.example"));

    let without_scheme = probe(&registries, url.trim_start_matches("http://"), "quay.io/a/b:1 --format json");
    let requests = &without_scheme.ok().json()["routes"][0]["hops"][0]["requests"];
    assert_eq!(requests, &json!([{ "host": "far.example", "proxy": true }]));
}

#[test]
#[ignore = "needs tinyproxy and docker-registry"]
fn a_fault_of_the_proxy_is_named_without_its_password() {
    let mut registries = registries();
    let _proxy = Proxy::start(&mut registries);
    for (url, image, cause) in [
        (format!("http://node:x{CANARY}@proxy.example:3128"), "quay.io/a/b:1", "its login"),
        ("http://proxy.example:3128".to_owned(), "quay.io/a/b:1", "wants a login"),
        (format!("http://node:{CANARY}@proxy.example:3129"), "quay.io/a/b:1", "cannot be reached"),
        (format!("http://node:{CANARY}@absent.example:3128"), "quay.io/a/b:1", "cannot be reached"),
        (format!("http://node:{CANARY}@proxy.example:3128"), "gcr.io/a/b:1", "does not connect to `far.example:5000`"),
        (format!("ftp://node:{CANARY}@proxy.example:3128"), "quay.io/a/b:1", "not the URL of an HTTP proxy"),
    ] {
        fails_with(&probe(&registries, &url, image), "proxy-failure", cause);
    }
    assert!(!registries.was_contacted("far.example"));
}

#[test]
#[ignore = "needs mitmproxy and docker-registry"]
fn on_every_os_probe_goes_the_way_that_explain_names() {
    let mut registries = registries();
    registries.serve("plain.example", Setup { is_plain_http: true, ..Setup::default() }).hold(
        "plain.example",
        "a/b",
        "1",
    );
    let proxy = Proxy::start_intercepting(&mut registries);
    let spec = format!(
        "mirrors = {{ 'quay.io' = 'far.example', 'ghcr.io' = 'm.near.example' }}\ntrust.a = 'ca.pem'\n\
         registries.'far.example' = {{ {LOGIN}, proxy = true }}\nregistries.'plain.example'.plain-http = true\n\
         proxy = {{ url = 'http://proxy.example:3128', ca = 'proxy.pem', username = 'node', password.from = 'env://PROXY' }}"
    );
    let sandbox =
        sandbox(&registries).env("PROXY", &awkward_password()).file("proxy.pem", proxy.ca()).file("node.toml", spec);
    for os in crate::render::proxy::SYSTEMS {
        let words =
            format!("node.toml quay.io/a/b:1 ghcr.io/a/b:1 plain.example/a/b:1 --os {os} --allow readable-login");
        let routes = sandbox.run(&format!("probe {words} --format json")).ok().json()["routes"].clone();
        let of_pods = routes.as_array().unwrap().iter().filter(|route| route["puller"] == "pods");
        let ways =
            of_pods.map(|route| &route["hops"][0]).map(|hop| json!([hop["proxied"], hop["requests"][0]["proxy"]]));
        let has_plain_proxy = os != "bottlerocket";
        assert_eq!(Vec::from_iter(ways), [true, false, has_plain_proxy].map(|it| json!([it, it])), "{os}");
    }
    assert!(proxy.was_asked_for("far.example") && !proxy.was_asked_for("m.near.example"));
}
