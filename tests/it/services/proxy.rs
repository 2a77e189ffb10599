//! `probe` through tinyproxy.

use std::fs::File;
use std::process::Child;

use serde_json::json;

use super::debian;
use super::management::eventually;
use super::probe::{LOGIN, fails_with, sandbox};
use super::registries::{Registries, Setup};
use crate::support::{CANARY, Run, Sandbox};

pub struct Proxy {
    process: Child,
    sandbox: Sandbox,
}

impl Proxy {
    /// It listens on `proxy.example:3128`, wants a login, and connects only to port 443.
    pub fn start(registries: &mut Registries) -> Self {
        let address = registries.address("proxy.example");
        let config = format!("Listen {address}\nPort 3128\nBasicAuth node {CANARY}\nConnectPort 443\nLogLevel Info\n");
        let sandbox = sandbox(registries).file("config", config);
        let script = format!("mount --bind hosts /etc/hosts && exec {} -d -c config", debian("usr/bin/tinyproxy"));
        let mut command = sandbox.command("unshare");
        command.args(["--mount", "sh", "-c", &script]).stdout(File::create(sandbox.path("log")).unwrap());
        let proxy = Self { process: command.spawn().unwrap(), sandbox };
        eventually("the proxy to listen", || std::net::TcpStream::connect((address.as_str(), 3128)).ok());
        proxy
    }

    pub fn was_asked_for(&self, host: &str) -> bool {
        self.sandbox.read("log").contains(&format!("CONNECT {host}"))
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
