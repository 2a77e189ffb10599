//! Reads the part of `config.toml` that decides on pulls, imports included.

use std::collections::{BTreeMap, HashSet, VecDeque};

use super::hosts_file::HostsFileReader;
use super::{Containerd, Hosts};
use crate::document::{Node, Value};
use crate::model::registry::Login;
use crate::model::{Version, v};
use crate::os::containerd::{CRI, HOSTS_FOLDER, IMAGES, soci_switch};
use crate::os::pulls::files::{self, Files};
use crate::os::pulls::{ApiRoot, Credential, Tls};

#[derive(Default)]
pub struct Config {
    pub config_path: Option<String>,
    pub mirrors: BTreeMap<String, Vec<Node>>,
    pub tls: BTreeMap<String, Tls>,
    pub logins: BTreeMap<String, Credential>,
    pub pause_image: Option<Node>,
    /// On 2.x, whether CRI pulls by itself rather than through the transfer service.
    pub pulls_locally: bool,
    pub has_soci: bool,
    pub is_down: Option<String>,
    pub remarks: Vec<String>,
}

impl Config {
    /// The configuration to assume for a node of which only `certs.d` is known.
    pub fn with_hosts_folder() -> Self {
        Self { config_path: Some(HOSTS_FOLDER.to_owned()), ..Self::default() }
    }

    pub fn read(path: &str, files: &dyn Files, version: Version) -> Self {
        let (mut config, mut seen) = (Self::default(), HashSet::new());
        let mut pending = VecDeque::from([path.to_owned()]);
        while let Some(path) = pending.pop_front() {
            if !seen.insert(path.clone()) || seen.len() > 1000 {
                continue;
            }
            match files.read(&path).as_ref().map(files::toml) {
                Some(Ok(root)) => {
                    let imports = root.items_at("imports").iter().filter_map(Node::expose);
                    pending.extend(imports.flat_map(|pattern| matches(pattern, &path, files)));
                    config.merge_file(&root, files, version);
                }
                Some(Err(origin)) => {
                    let line = origin.position().map_or(0, |(line, _)| line);
                    config.is_down =
                        Some(format!("containerd does not start: line {line} of `{path}` is not valid TOML"));
                }
                None => config.remarks.push(format!("the import `{path}` was not given, and may change this")),
            }
        }
        config
    }

    /// Merges one file on top of the earlier ones.
    pub fn merge_file(&mut self, root: &Node, files: &dyn Files, version: Version) {
        let format = root.get("version").and_then(Node::integer).unwrap_or(1);
        let newest_format = 2 + i64::from(version >= v(2, 0, 0)) + i64::from(version >= v(2, 3, 0));
        if format > newest_format && version >= v(1, 7, 0) {
            self.is_down = Some(format!("containerd {version} does not start on a configuration of version {format}"));
        }
        if root.items_at("disabled_plugins").iter().any(|name| matches!(name.expose(), Some("cri" | CRI | IMAGES))) {
            self.is_down = Some("`disabled_plugins` turns the CRI service off".to_owned());
        }
        let is_version_1 = version < v(2, 0, 0);
        let plugins = [
            ("cri", format < 2),
            (CRI, if is_version_1 { format >= 2 } else { format < newest_format }),
            (IMAGES, !is_version_1),
        ];
        for (name, is_read) in plugins {
            let Some(plugin) = root.get("plugins").and_then(|plugins| plugins.get(name)) else { continue };
            if !is_read {
                let remark =
                    format!("containerd {version} ignores the plugin name `{name}` in a file of version {format}");
                self.remarks.extend(plugin.get("registry").map(|_| remark));
                continue;
            }
            if is_version_1 {
                let has_lost = self.config_path.is_some() || !self.logins.is_empty() || !self.mirrors.is_empty();
                *self = Self {
                    is_down: self.is_down.take(),
                    remarks: std::mem::take(&mut self.remarks),
                    ..Self::default()
                };
                let remark =
                    format!("on containerd 1.x, `{}` replaces all earlier CRI settings", plugin.origin.file_name());
                self.remarks.extend(has_lost.then_some(remark));
            }
            self.merge_plugin(plugin, files, is_version_1);
            // In a file that is migrated to version 3, an empty path counts as none.
            if format < 3 {
                self.config_path.take_if(|path| path.is_empty());
            }
        }
    }

    pub fn merge_plugin(&mut self, plugin: &Node, files: &dyn Files, is_version_1: bool) {
        if let Some(path) = plugin.expose_at("registry.config_path") {
            self.config_path = Some(path.to_owned());
        }
        if let Some(image) = plugin.get("sandbox_image").or(plugin.at("pinned_images.sandbox")) {
            self.pause_image = Some(image.clone());
        }
        for (registry, mirror) in plugin.entries_at("registry.mirrors") {
            self.mirrors.insert(registry.to_owned(), mirror.items_at("endpoint").to_vec());
        }
        let of_configs =
            plugin.entries_at("registry.configs").filter_map(|(host, it)| Some((host.to_owned(), it.get("auth")?)));
        let of_auths = plugin.entries_at("registry.auths").map(|(url, auth)| (ApiRoot::inline(url).host, auth));
        for (name, auth) in of_auths.chain(of_configs) {
            if let Some(login) = Login::from_table(auth, "identitytoken") {
                self.logins.insert(name.clone(), Credential { name, login, origin: auth.origin.on_key() });
            }
        }
        for (host, table) in plugin.entries_at("registry.configs").filter_map(|(host, it)| Some((host, it.get("tls")?)))
        {
            if is_version_1 {
                self.tls.insert(host.to_owned(), tls_from_files(table, files));
            } else {
                self.remarks.push(format!("containerd 2.x ignores the `tls` table of `{host}`"));
            }
        }
        for (name, _) in plugin.entries_at("registry.headers") {
            self.remarks.push(format!("the header `{name}` goes to every registry"));
        }
        self.has_soci |= soci_switch(plugin).is_some();
        let is_on = |path: &str| plugin.at(path).is_some_and(|node| matches!(node.value, Value::Bool(true)));
        self.pulls_locally |= plugin.at("registry.configs").is_some_and(Node::has_entries)
            || ["use_local_image_pull", "discard_unpacked_layers", "containerd.discard_unpacked_layers"]
                .into_iter()
                .any(is_on);
    }

    /// The folders that `config_path` names, or its default.
    pub fn hosts_folders(&self, version: Version) -> Vec<&str> {
        // From 2.2.2, inline mirrors turn the default off.
        let has_default =
            version >= v(2, 2, 0) && (self.mirrors.is_empty() || (version < v(2, 2, 2) && self.config_path.is_none()));
        let default = if has_default { "/etc/containerd/certs.d:/etc/docker/certs.d" } else { "" };
        self.config_path.as_deref().filter(|path| !path.is_empty()).unwrap_or(default).split_terminator(':').collect()
    }

    pub fn into_containerd(self, files: &dyn Files, version: Version) -> Containerd {
        let (mut remarks, mut is_down) = (self.remarks.clone(), self.is_down.clone());
        let mut roots = self.hosts_folders(version);
        let has_legacy_keys = !self.mirrors.is_empty() || !self.tls.is_empty();
        if has_legacy_keys && !roots.is_empty() {
            let is_default = self.config_path.as_deref().is_none_or(str::is_empty);
            is_down.get_or_insert(match is_default {
                true => format!("containerd {version} gives `config_path` a default, and `mirrors` beside it takes the CRI service down"),
                false => "`mirrors` or `tls` beside `config_path` takes the CRI service down".to_owned(),
            });
        }
        let is_inline = roots.is_empty() && (has_legacy_keys || version < v(2, 0, 0));
        if roots.is_empty() && !files.list(HOSTS_FOLDER).is_empty() {
            remarks.push("`config_path` is not set, so no `hosts.toml` is read".to_owned());
        }
        if roots.len() > 1 && version >= v(2, 0, 0) && !self.pulls_locally {
            remarks.push(
                "containerd 2.x takes the list in `config_path` for one name, so no `hosts.toml` is read".to_owned(),
            );
            roots.clear();
        }
        let folders = (!is_inline).then(|| Hosts::Folders(HostsFileReader { files, version }.folders(&roots)));
        let inline = self.into_inline(version);
        Containerd { hosts: folders.unwrap_or(inline.hosts), is_down, remarks, ..inline }
    }

    /// Uses only the legacy mirrors, whatever `config_path` says.
    pub fn into_inline(self, version: Version) -> Containerd {
        Containerd {
            logins: self.logins,
            has_soci: self.has_soci,
            remarks: self.remarks,
            pause_image: self.pause_image.and_then(|image| image.expose()?.parse().ok()),
            ..Containerd::new(version, Hosts::Inline { mirrors: self.mirrors, tls: self.tls })
        }
    }
}

/// A table with `ca_file`, `cert_file`, `key_file` and `insecure_skip_verify`, as k3s has it too.
pub fn tls_from_files(table: &Node, files: &dyn Files) -> Tls {
    let pem = |key: &str| Some(files.pem(table.filled(key)?.expose()?, &table.get(key)?.origin));
    let client = pem("cert_file").zip(pem("key_file")).map(<[_; 2]>::from);
    Tls::new(pem("ca_file").into_iter().collect(), client, table.flag("insecure_skip_verify") == Some(true))
}

/// The files that an import names. A `*` is understood in its last part.
fn matches(pattern: &str, parent: &str, files: &dyn Files) -> Vec<String> {
    let path = std::path::Path::new(parent).with_file_name(pattern).display().to_string();
    let (folder, name) = path.rsplit_once('/').unwrap_or((".", &path));
    let Some((start, end)) = name.split_once('*') else { return vec![path] };
    let names = files.list(folder).into_iter().filter(|name| name.starts_with(start) && name.ends_with(end));
    names.map(|name| format!("{folder}/{name}")).collect()
}
