//! Reads the part of `config.toml` that decides on pulls, imports included.

use std::collections::{BTreeMap, HashSet, VecDeque};

use super::hosts_file::HostsFileReader;
use super::{Containerd, Hosts, Stop};
use crate::base::PathText;
use crate::document::{Node, Value};
use crate::model::registry::Login;
use crate::model::{Version, v};
use crate::os::containerd::{CRI, HOSTS_FOLDER, IMAGES, soci_switch};
use crate::os::pulls::entries::{Entry, EntryKind, Reason, Weight, is_known};
use crate::os::pulls::files::{self, Files};
use crate::os::pulls::{ApiRoot, Credential, Tls};
use crate::source::Origin;

#[derive(Default)]
pub struct Config {
    pub config_path: Option<String>,
    pub mirrors: BTreeMap<String, Vec<Node>>,
    pub tls: BTreeMap<String, Tls>,
    pub logins: BTreeMap<String, Credential>,
    pub pause_image: Option<Node>,
    /// The keys that are on, of those that make containerd 2.x pull by itself rather than through the transfer service.
    pub local_pull_keys: HashSet<&'static str>,
    pub has_soci: bool,
    pub is_down: Option<Stop>,
    pub remarks: Vec<String>,
    pub entries: Vec<Entry>,
    /// The tables and keys that this release does not read, each with the reason.
    pub ignored_keys: Vec<(Origin, Reason)>,
    /// Whether it imports a file that was not given, and that may set anything.
    pub lacks_import: bool,
    /// Why `config_path` is not set, if that is not the user's own omission.
    pub without_path: Option<Reason>,
    /// The `hosts.toml` files that the user data writes, each with its path.
    pub hosts_files: Vec<(String, Entry)>,
}

pub const DISCARDS_LAYERS: &str = "discard_unpacked_layers";
/// The default of `config_path` from containerd 2.2, and what nodeadm sets.
pub const TWO_FOLDERS: &str = "/etc/containerd/certs.d:/etc/docker/certs.d";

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
                    for found in imports.map(|pattern| matches(pattern, &path, files)) {
                        config.lacks_import |= found.is_empty();
                        pending.extend(found);
                    }
                    config.merge_file(&root, files, version);
                }
                Some(Err(origin)) => {
                    let line = origin.position().map_or(0, |(line, _)| line);
                    let reason =
                        format!("containerd does not start: line {line} of `{}` is not valid TOML", origin.file_name());
                    config.is_down = Some(Stop::reported(reason, &origin));
                }
                None => {
                    config.lacks_import = true;
                    config.remarks.push(format!("the import `{path}` was not given, and may change this"));
                }
            }
        }
        config
    }

    /// Merges one file on top of the earlier ones.
    pub fn merge_file(&mut self, root: &Node, files: &dyn Files, version: Version) {
        let format = root.get("version").and_then(Node::integer).unwrap_or(1);
        let newest_format = 2 + i64::from(version >= v(2, 0, 0)) + i64::from(version >= v(2, 3, 0));
        if let Some(stated) = root.get("version").filter(|_| format > newest_format && version >= v(1, 7, 0)) {
            let reason = format!("containerd {version} does not start on a configuration of version {format}");
            self.is_down = Some(Stop::new(reason, &stated.origin, "write `version = 2`, which every release reads"));
        }
        if let Some(name) =
            root.items_at("disabled_plugins").iter().find(|it| matches!(it.expose(), Some("cri" | CRI | IMAGES)))
        {
            let hint = "remove it; the kubelet needs that service";
            self.is_down = Some(Stop::new("`disabled_plugins` turns the CRI service off", &name.origin, hint));
        }
        let is_version_1 = version < v(2, 0, 0);
        if let Some((name, plugin)) =
            root.entries_at("plugins").find(|(name, _)| format >= 2 && !name.contains('.') && is_known(name))
        {
            let hint = "write the whole name in quotes, as in `[plugins.\"io.containerd.grpc.v1.cri\"]`";
            if is_version_1 {
                let reason =
                    format!("containerd 1.x does not start on a short plugin name in a file of version {format}");
                self.is_down = Some(Stop::new(reason, &plugin.origin.on_key(), hint));
            } else if name != "cri" {
                let cause = format!("containerd ignores a short plugin name in a file of version {format}");
                self.ignored_keys.push((plugin.origin.on_key(), Reason::new(cause, hint)));
            }
        }
        let plugins = [
            ("cri", format < 2),
            (CRI, if is_version_1 { format >= 2 } else { format < newest_format }),
            (IMAGES, !is_version_1),
        ];
        for (name, is_read) in plugins {
            let Some(plugin) = root.get("plugins").and_then(|plugins| plugins.get(name)) else { continue };
            if !is_read {
                let cause =
                    format!("containerd {version} ignores the plugin name `{name}` in a file of version {format}");
                let hint = match format {
                    ..2 => "add `version = 2` at the top of the file".to_owned(),
                    2 => format!("write these keys under `{CRI}`"),
                    _ => format!("write these keys under `{IMAGES}`"),
                };
                self.remarks.extend(plugin.get("registry").map(|_| cause.clone()));
                let reason = Reason::new(cause, hint);
                let is_meant = |key: &&Node| !key.texts().iter().all(|text| text.expose() == Some(""));
                let keys = ["registry", "sandbox_image", "pinned_images"]
                    .iter()
                    .filter_map(|key| plugin.get(key))
                    .filter(is_meant);
                self.ignored_keys.extend(keys.take(1).map(|key| (key.origin.on_key(), reason.clone())));
                self.entries
                    .extend(entries_of(plugin).map(|entry| entry.ignored(&reason.clone().weighing(Weight::Remark))));
                continue;
            }
            if is_version_1 {
                let has_lost = self.config_path.is_some() || !self.logins.is_empty() || !self.mirrors.is_empty();
                let cause =
                    format!("on containerd 1.x, `{}` replaces all earlier CRI settings", plugin.origin.file_name());
                let reason = Reason::new(&cause, "put all settings of the CRI plugin into one file");
                let Self { is_down, remarks, entries, .. } = std::mem::take(self);
                let entries = entries.into_iter().map(|entry| entry.ignored(&reason)).collect();
                *self = Self { is_down, remarks, entries, ..Self::default() };
                self.remarks.extend(has_lost.then_some(cause));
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
            }
        }
        let of_tls =
            Reason::new("containerd 2.x ignores a `tls` table", "write a `hosts.toml` with `ca` or `skip_verify`");
        let is_ignored = |entry: &Entry| entry.kind == EntryKind::Tls && !is_version_1;
        self.entries
            .extend(entries_of(plugin).map(|entry| if is_ignored(&entry) { entry.ignored(&of_tls) } else { entry }));
        for (name, _) in plugin.entries_at("registry.headers") {
            self.remarks.push(format!("the header `{name}` goes to every registry"));
        }
        self.has_soci |= soci_switch(plugin).is_some();
        for key in ["use_local_image_pull", DISCARDS_LAYERS, "configs"] {
            let value = [
                plugin.get(key),
                plugin.at("containerd").and_then(|it| it.get(key)),
                plugin.at("registry").and_then(|it| it.get(key)),
            ];
            match value.into_iter().flatten().next() {
                Some(Node { value: Value::Bool(false), .. }) => self.local_pull_keys.remove(key),
                Some(value) if value.table().is_none() || value.has_entries() => self.local_pull_keys.insert(key),
                _ => false,
            };
        }
        // Any tuning that the transfer service lacks has the same effect.
        let has = |key: &str, default: &str| {
            plugin.at(key).and_then(Node::scalar).is_some_and(|it| it.expose() != Some(default))
        };
        if has("max_concurrent_downloads", "3")
            || has("image_pull_with_sync_fs", "false")
            || has("disable_snapshot_annotations", "true")
            || has("containerd.disable_snapshot_annotations", "true")
        {
            self.local_pull_keys.insert("tuning");
        }
    }

    /// The folders that `config_path` names, or its default.
    pub fn hosts_folders(&self, version: Version) -> Vec<&str> {
        // From 2.2.2, inline mirrors turn the default off.
        let has_default =
            version >= v(2, 2, 0) && (self.mirrors.is_empty() || (version < v(2, 2, 2) && self.config_path.is_none()));
        let default = if has_default { TWO_FOLDERS } else { "" };
        self.config_path.as_deref().filter(|path| !path.is_empty()).unwrap_or(default).split_terminator(':').collect()
    }

    /// Whether containerd takes a list of folders in `config_path` for the name of one.
    pub fn misreads_folders(&self, version: Version) -> bool {
        self.hosts_folders(version).len() > 1 && version >= v(2, 0, 0) && self.local_pull_keys.is_empty()
    }

    pub fn into_containerd(mut self, files: &dyn Files, version: Version) -> Containerd {
        let mut roots: Vec<String> =
            self.hosts_folders(version).into_iter().map(|it| it.trim_end_matches('/').to_owned()).collect();
        let has_legacy_keys = !self.mirrors.is_empty() || !self.tls.is_empty();
        if has_legacy_keys && !roots.is_empty() && roots.iter().all(|root| is_known(root)) {
            let reason = match self.config_path.as_deref().is_none_or(str::is_empty) {
                true => format!(
                    "containerd {version} gives `config_path` a default, and `mirrors` beside it takes the CRI service down"
                ),
                false => "`mirrors` or `tls` beside `config_path` takes the CRI service down".to_owned(),
            };
            let legacy = self.entries.iter().find(|entry| entry.kind != EntryKind::Login && entry.ignored.is_none());
            let origin = legacy.map_or_else(|| Origin::named(""), |entry| entry.origin.clone());
            self.is_down.get_or_insert(Stop::new(reason, &origin, "move it into a `hosts.toml` under `config_path`"));
        }
        let is_inline = (roots.is_empty() && version < v(2, 0, 0)) || (has_legacy_keys && self.is_down.is_none());
        let cause = match self.config_path.as_deref() {
            _ if !roots.is_empty() && !self.misreads_folders(version) => None,
            None | Some("") => Some("`config_path` is not set, so no `hosts.toml` is read"),
            Some(_) => Some("containerd 2.x takes the list in `config_path` for one name, so no `hosts.toml` is read"),
        };
        if let Some(cause) = cause {
            roots.clear();
            self.remarks.extend(
                (!files.list(HOSTS_FOLDER).is_empty() && self.hosts_files.is_empty()).then(|| cause.to_owned()),
            );
        }
        for (path, entry) in std::mem::take(&mut self.hosts_files).into_iter().filter(|(path, _)| is_known(path)) {
            let inside = roots.iter().find_map(|root| path.strip_prefix(root)?.strip_prefix('/'));
            let reason = match (cause, inside.map(|rest| rest.split_once('/'))) {
                (_, Some(Some((_, "hosts.toml")))) => continue,
                _ if !roots.iter().all(|root| is_known(root)) => continue,
                (Some(cause), _) => self.without_path.clone().unwrap_or_else(|| {
                    Reason::new(cause, format!("set `config_path = \"{HOSTS_FOLDER}\"` in containerd's configuration"))
                }),
                (_, Some(_)) => Reason::new(
                    "containerd reads only `REGISTRY/hosts.toml` under `config_path`",
                    "move or rename the file",
                ),
                (_, None) => {
                    Reason::new("its file is not under `config_path`", format!("move it under `{}`", roots[0]))
                }
            };
            self.entries.push(entry.ignored(&reason));
        }
        let mut reader = HostsFileReader { files, version, entries: Vec::new() };
        let folders =
            (!is_inline).then(|| Hosts::Folders(reader.folders(&Vec::from_iter(roots.iter().map(String::as_str)))));
        self.entries.extend(reader.entries);
        let (is_down, inline) = (self.is_down.take(), self.into_inline(version));
        Containerd { hosts: folders.unwrap_or(inline.hosts), is_down, has_tls_by_route: !is_inline, ..inline }
    }

    /// Uses only the legacy mirrors, whatever `config_path` says.
    pub fn into_inline(self, version: Version) -> Containerd {
        Containerd {
            logins: self.logins,
            has_soci: self.has_soci,
            remarks: self.remarks,
            ignored_keys: self.ignored_keys,
            entries: self.entries.into_iter().collect(),
            pause_image: self.pause_image.and_then(|image| image.expose()?.parse().ok()),
            ..Containerd::new(version, Hosts::Inline { mirrors: self.mirrors, tls: self.tls })
        }
    }
}

/// The mirrors, logins and TLS settings in a plugin's table.
fn entries_of(plugin: &Node) -> impl Iterator<Item = Entry> {
    let mirrors = plugin
        .entries_at("registry.mirrors")
        .map(|(name, it)| Entry::new(EntryKind::Mirror, name, &it.origin.on_key()));
    let auths = plugin
        .entries_at("registry.auths")
        .map(|(url, it)| Entry::new(EntryKind::Login, &ApiRoot::inline(url).host, &it.origin.on_key()));
    mirrors
        .chain(auths)
        .chain(plugin.entries_at("registry.configs").flat_map(|(host, it)| entries_of_host(host, it, "identitytoken")))
}

/// The login and the TLS settings of one entry of `configs`, as k3s has it too.
pub fn entries_of_host<'a>(host: &'a str, config: &'a Node, token_key: &str) -> impl Iterator<Item = Entry> + use<'a> {
    let login = config.get("auth").filter(|auth| Login::from_table(auth, token_key).is_some());
    let tls = config.get("tls").filter(|tls| tls_from_files(tls, &files::InMemoryFiles::default()).is_set);
    let tables = [(EntryKind::Login, login), (EntryKind::Tls, tls)].into_iter();
    tables.filter_map(move |(kind, table)| Some(Entry::new(kind, host, &table?.origin.on_key())))
}

/// A table with `ca_file`, `cert_file`, `key_file` and `insecure_skip_verify`, as k3s has it too.
pub fn tls_from_files(table: &Node, files: &dyn Files) -> Tls {
    let pem = |key: &str| Some(files.pem(table.filled(key)?.expose()?, &table.get(key)?.origin));
    let client = pem("cert_file").zip(pem("key_file")).map(<[_; 2]>::from);
    Tls::new(pem("ca_file").into_iter().collect(), client, table.flag("insecure_skip_verify") == Some(true))
}

/// The files that an import names. A `*` is understood in its last part.
fn matches(pattern: &str, parent: &str, files: &dyn Files) -> Vec<String> {
    let path = std::path::Path::new(parent).with_file_name(pattern).with_slashes();
    let (folder, name) = path.rsplit_once('/').unwrap_or((".", &path));
    let Some((start, end)) = name.split_once('*') else { return vec![path] };
    let names = files.list(folder).into_iter().filter(|name| name.starts_with(start) && name.ends_with(end));
    names.map(|name| format!("{folder}/{name}")).collect()
}
