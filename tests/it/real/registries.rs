//! Real `docker-registry` servers, each on an address of its own on the loopback interface.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::debian;
use crate::support::{Authority, Identity};

/// Every registry that wants a login has this one.
pub const USER: &str = "node";

pub struct Registries {
    pub authority: Authority,
    folder: TempDir,
    subnet: u16,
    /// Each name with its address, for a hosts file.
    addresses: Vec<(String, String)>,
    servers: Vec<(String, Child)>,
}

#[derive(Default)]
pub struct Setup {
    pub password: Option<String>,
    pub is_plain_http: bool,
    pub wants_client_certificate: bool,
    /// In place of a certificate for its name from the common authority.
    pub identity: Option<Identity>,
    /// In place of a password.
    pub auth: Option<Value>,
    /// A path before `/v2`, as Artifactory and Nexus have.
    pub prefix: &'static str,
}

impl Setup {
    pub fn login(password: &str) -> Self {
        Self { password: Some(password.to_owned()), ..Self::default() }
    }
}

impl Registries {
    pub fn new() -> Self {
        static NEXT_SUBNET: AtomicU16 = AtomicU16::new(256);
        let subnet = NEXT_SUBNET.fetch_add(1, Ordering::Relaxed);
        let addresses = vec![("localhost".to_owned(), "127.0.0.1".to_owned())];
        Self { authority: Authority::new(), folder: TempDir::new().unwrap(), subnet, addresses, servers: Vec::new() }
    }

    pub fn hosts_file(&self) -> String {
        self.addresses.iter().map(|(name, address)| format!("{address} {name}\n")).collect()
    }

    /// An IP address stands for itself. containerd treats it as remote, unless it is in 127.0.0.0/8.
    pub fn address(&mut self, name: &str) -> String {
        if name.parse::<std::net::Ipv4Addr>().is_ok() {
            assert!(Command::new("ip").args(["address", "replace", name, "dev", "lo"]).status().unwrap().success());
            return name.to_owned();
        }
        let known = self.addresses.iter().find(|(known, _)| known == name).map(|(_, address)| address.clone());
        known.unwrap_or_else(|| {
            let address = format!("127.{}.{}.{}", self.subnet / 256, self.subnet % 256, self.addresses.len());
            self.addresses.push_mut((name.to_owned(), address)).1.clone()
        })
    }

    /// Gives a further name to an address.
    pub fn alias(&mut self, name: &str, address: &str) {
        self.addresses.push((name.to_owned(), address.to_owned()));
    }

    fn home(&self, host: &str) -> PathBuf {
        self.folder.path().join(host)
    }

    pub fn save(&self, host: &str, name: &str, content: &[u8]) -> PathBuf {
        let path = self.home(host).join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn serve(&mut self, host: &str, setup: Setup) -> &mut Self {
        let (name, port) = host.split_once(':').unwrap_or((host, if setup.is_plain_http { "80" } else { "443" }));
        let (home, address) = (self.home(host), format!("{}:{port}", self.address(name)));
        let save = |name: &str, content: &[u8]| self.save(host, name, content);
        let mut config = json!({
            "version": "0.1", "log": {"level": "debug", "formatter": "json"},
            "storage": {"filesystem": {"rootdirectory": home}}, "http": {"addr": address, "secret": "test", "prefix": setup.prefix},
        });
        if !setup.is_plain_http {
            let identity = setup.identity.unwrap_or_else(|| self.authority.issue(name));
            let (certificate, key) =
                (save("tls.crt", identity.pem.as_bytes()), save("tls.key", identity.key_pem.as_bytes()));
            config["http"]["tls"] = json!({"certificate": certificate, "key": key});
        }
        if setup.wants_client_certificate {
            config["http"]["tls"]["clientcas"] = json!([save("clients.pem", self.authority.pem.as_bytes())]);
        }
        if let Some(password) = &setup.password {
            let line = Command::new("htpasswd").args(["-nbB", "-C4", USER, password]).output().unwrap().stdout;
            config["auth"] = json!({"htpasswd": {"realm": "test", "path": save("htpasswd", &line)}});
        }
        if let Some(auth) = setup.auth {
            config["auth"] = auth;
        }
        let file = save("config.json", config.to_string().as_bytes());
        let log = File::options().create(true).append(true).open(home.join("log")).unwrap();
        let mut command = Command::new(debian("usr/bin/docker-registry"));
        command.arg("serve").arg(file).env_clear();
        self.servers.push((host.to_owned(), command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap()));
        let listens = (0..3000).any(|_| {
            std::thread::sleep(Duration::from_millis(20));
            self.log(host).contains("listening on")
        });
        assert!(listens, "{}", self.log(host));
        self
    }

    /// Ends the registry on `host`. Its images stay, for one that is served there later.
    pub fn stop(&mut self, host: &str) -> &mut Self {
        for (_, mut server) in self.servers.extract_if(.., |(name, _)| name == host) {
            server.kill().and_then(|()| server.wait()).unwrap();
        }
        std::fs::remove_file(self.home(host).join("log")).unwrap();
        self
    }

    /// Puts an image whose bytes depend on its name into the storage of `host`.
    pub fn hold(&mut self, host: &str, repository: &str, tag: &str) -> &mut Self {
        self.hold_layer(host, repository, tag, &[0; 1024])
    }

    /// The same with this tar file as its layer. A container of it runs `/busybox sleep`.
    pub fn hold_layer(&mut self, host: &str, repository: &str, tag: &str, layer: &[u8]) -> &mut Self {
        let save = |path: String, content: &[u8]| drop(self.save(host, &format!("docker/registry/v2/{path}"), content));
        let blob = |kind: &str, linked_in: &str, bytes: &[u8]| {
            let hex: String = Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect();
            save(format!("blobs/sha256/{}/{hex}/data", &hex[..2]), bytes);
            save(
                format!("repositories/{repository}/{linked_in}/sha256/{hex}/link"),
                format!("sha256:{hex}").as_bytes(),
            );
            json!({"mediaType": format!("application/vnd.oci.image.{kind}"), "digest": format!("sha256:{hex}"), "size": bytes.len()})
        };
        let layer = blob("layer.v1.tar", "_layers", layer);
        let config = json!({
            "architecture": "amd64", "os": "linux", "config": {"Cmd": ["/busybox", "sleep", "9999"]},
            "author": format!("{host}/{repository}:{tag}"),
            "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]},
        });
        let config = blob("config.v1+json", "_layers", config.to_string().as_bytes());
        let manifest = json!({"schemaVersion": 2, "config": config, "layers": [layer]});
        let manifest = blob("manifest.v1+json", "_manifests/revisions", manifest.to_string().as_bytes());
        let digest = manifest["digest"].as_str().unwrap();
        save(format!("repositories/{repository}/_manifests/tags/{tag}/current/link"), digest.as_bytes());
        self
    }

    fn log(&self, host: &str) -> String {
        std::fs::read_to_string(self.home(host).join("log")).unwrap()
    }

    /// Whether anything reached this server, be it only a TLS handshake.
    pub fn was_contacted(&self, host: &str) -> bool {
        self.log(host).lines().any(|line| line.contains(" HTTP/") || line.contains("TLS handshake"))
    }

    /// The look-ups of a tag in their order, as `HOST/PATH?QUERY`, with ` as USER` after an accepted login.
    pub fn lookups(&self, tag: &str) -> Vec<String> {
        let mut entries = Vec::new();
        for (host, _) in &self.servers {
            let log = self.log(host);
            entries
                .extend(log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()).map(|it| (host, it)));
        }
        // Go leaves the final zeros of a time out.
        entries.sort_by_key(|(_, entry)| entry["time"].as_str().map(|time| time.trim_end_matches('Z').to_owned()));
        let mut lookups: Vec<String> = Vec::new();
        for (host, entry) in entries.iter().filter(|(_, entry)| entry["vars.reference"] == tag) {
            let url = format!("{host}{}", entry["http.request.uri"].as_str().unwrap());
            let is_repeat = lookups.last().is_some_and(|last| last.split(' ').next() == Some(&url));
            match entry["auth.user.name"].as_str() {
                Some(user) if is_repeat => *lookups.last_mut().unwrap() = format!("{url} as {user}"),
                _ if is_repeat => {}
                _ => lookups.push(url),
            }
        }
        lookups
    }
}

impl Drop for Registries {
    fn drop(&mut self) {
        for (_, server) in &mut self.servers {
            let _ = server.kill().and_then(|()| server.wait());
        }
    }
}
