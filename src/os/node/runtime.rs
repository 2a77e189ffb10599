//! Makes the model of a node's pulls from its files.

use super::written::{Role, WrittenFile};
use super::{NodeFiles, TRUST_FOLDERS};
use crate::base::{Keyword, pattern};
use crate::document::{Node, yaml};
use crate::model::registry::{ecr, registry_of_folder};
use crate::model::{Os, Target, Version, v};
use crate::os::cloud_init::boot::{FETCH_SCRIPT, store_in};
use crate::os::containerd::pulls::config::{Config, DISCARDS_LAYERS, TWO_FOLDERS};
use crate::os::containerd::pulls::{Containerd, NEWEST, NEWEST_1, Stop};
use crate::os::containerd::{CONFIG, CRI, HOSTS_FOLDER, IMAGES, OVERLAY, SECRET_OVERLAY};
use crate::os::pulls::entries::{Entry, EntryKind, Reason};
use crate::os::pulls::files::{self, Files};
use crate::os::pulls::{Pem, PullConfig};
use crate::os::rancher::{self, REGISTRIES};
use crate::os::{cloud_init, talos};
use crate::report::Findings;
use crate::source::Origin;

/// The last release whose own configuration has version 3.
const NEWEST_WITH_VERSION_3: Version = v(2, 2, 7);

impl NodeFiles {
    /// The releases of containerd that the node may have, from the newest, unless its OS says which it has.
    pub(super) fn releases(&self, target: &Target) -> Vec<Version> {
        let stated = if matches!(target.os(), Os::CloudInit | Os::Containerd) { target.version } else { None };
        let formats =
            self.written_as(Role::ContainerdConfig).filter_map(|file| file.data.as_ref()?.get("version")?.integer());
        match (stated, formats.max()) {
            (Some(stated), _) => vec![stated],
            _ if !matches!(self.os(), Os::CloudInit | Os::Flatcar) => vec![NEWEST],
            (None, Some(3)) => vec![NEWEST_WITH_VERSION_3],
            (None, Some(4..)) => vec![NEWEST],
            (None, _) => vec![NEWEST, NEWEST_1],
        }
    }

    /// `containerd` is its stated release, where the OS does not bring its own.
    pub fn pull_config(
        &self,
        target: &Target,
        containerd: Option<Version>,
        findings: &mut Findings,
    ) -> Option<PullConfig> {
        let mut pulls = if self.talos.is_empty() {
            let runtime = match self.rancher() {
                Some(os) => self.rancher_runtime(os, target)?,
                None => {
                    let version = containerd.or(self.releases(target).first().copied()).unwrap_or(NEWEST);
                    self.config(version).into_containerd(&self.files, version)
                }
            };
            PullConfig {
                ecr_patterns: self.ecr_patterns(findings),
                has_soci: self.has_soci || runtime.has_soci,
                proxy: self.proxy(),
                fetched_at_boot: self.unread_store().map(|(store, _)| store),
                ..PullConfig::of(runtime, self.all_trusted())
            }
        } else {
            talos::pulls::read(&self.talos, target.version)
        };
        if let Some(stop) = &self.stop {
            pulls.stop(stop.clone());
        }
        Some(pulls)
    }

    /// The store from which the node fetches files that are not known here, and the script that does so.
    pub fn unread_store(&self) -> Option<(String, Origin)> {
        let script = self.files.read(FETCH_SCRIPT).filter(|_| self.files.read(SECRET_OVERLAY).is_none())?;
        Some((store_in(script.expose()?)?.to_owned(), script.origin))
    }

    fn all_trusted(&self) -> Vec<Pem> {
        let in_folder =
            |folder: &&str| Vec::from_iter(self.files.list(folder).iter().map(|name| format!("{folder}/{name}")));
        let paths = TRUST_FOLDERS.iter().flat_map(in_folder).chain([cloud_init::TRUST.to_owned()]);
        let in_stores = paths.filter_map(|path| Some(self.files.pem(&path, &self.files.read(&path)?.origin)));
        self.trusted.iter().cloned().chain(in_stores).collect()
    }

    fn ecr_patterns(&self, findings: &mut Findings) -> Vec<String> {
        if self.nodeadm.is_some() && self.provider_file.is_none() {
            return ecr::NODEADM_PATTERNS.map(str::to_owned).into();
        }
        let file = self.provider_file.as_ref().and_then(|path| self.files.read(path));
        let config = file.and_then(|file| match file.expose() {
            Some(text) => yaml::read::parse(file.origin.file_name(), text, findings)?.into_iter().next(),
            None => Some(file),
        });
        let providers = config.iter().flat_map(|config| config.items_at("providers"));
        let of_ecr = providers.filter(|provider| provider.expose_at("name") == Some(ecr::PROVIDER));
        let patterns = of_ecr.flat_map(|provider| provider.items_at("matchImages"));
        patterns.filter_map(Node::expose).map(str::to_owned).collect()
    }

    /// The files of `config.yaml`, of which the last wins.
    pub fn rancher_flags(&self, os: Os) -> Vec<&Node> {
        let main = format!("/etc/rancher/{}/config.yaml", os.word());
        let drop_ins = self.files.list(&format!("{main}.d")).into_iter().map(|name| format!("{main}.d/{name}"));
        [main.clone()].into_iter().chain(drop_ins).filter_map(|path| self.files.0.get(&path)).collect()
    }

    fn rancher_runtime(&self, os: Os, target: &Target) -> Option<Containerd> {
        let path = format!("/etc/rancher/{}/{REGISTRIES}", os.word());
        if self.unknown_files.iter().any(|(unknown, _)| *unknown == path) {
            return None;
        }
        let flags = Vec::from_iter(self.rancher_flags(os).into_iter().cloned());
        let registries = self.files.read(&path).unwrap_or_else(|| Node::new_table([], &Origin::named(&path)));
        let mut runtime = rancher::pulls::read(&registries, &flags, &self.files, target.version);
        if let Some(reason) = rancher::check::why_registries_are_not_read(self, os, &flags) {
            let entries = runtime.entries.iter().cloned().map(|entry| entry.ignored(&reason)).collect();
            let nothing = Node::new_table([], &registries.origin);
            runtime = Containerd { entries, ..rancher::pulls::read(&nothing, &flags, &self.files, target.version) };
        }
        let has_own_runtime = flags.iter().any(|it| it.get("container-runtime-endpoint").is_some())
            || self.mentions(&["container-runtime-endpoint", HOSTS_FOLDER])
            || self.written_as(Role::RancherTemplate).next().is_some();
        let reason = Reason::new(
            format!("`{}` has a containerd of its own, which does not read `{HOSTS_FOLDER}`", os.word()),
            format!("put the mirror into `{path}`"),
        );
        let of_stock =
            self.hosts_files().into_iter().filter(|(path, _)| path.starts_with(HOSTS_FOLDER) && !has_own_runtime);
        runtime.entries.extend(of_stock.map(|(_, entry)| entry.ignored(&reason)));
        Some(runtime)
    }

    /// Each `hosts.toml` that is written in its place, with its path.
    fn hosts_files(&self) -> Vec<(String, Entry)> {
        let entry = |file: &WrittenFile| {
            (file.path.clone(), Entry::new(EntryKind::Mirror, &registry_of_folder(&file.folder()), &file.origin))
        };
        self.written_as(Role::Hosts).filter(|file| file.is_in_place()).map(entry).collect()
    }

    /// The file that containerd is started with, unless that is the read-only one of Flatcar.
    pub fn config_path(&self) -> Option<&str> {
        let units = self.written.iter().filter(|file| file.path.contains("/containerd.service"));
        let selects = pattern(r#"(?m)^[^#\n]*(?:CONTAINERD_CONFIG=|(?:--config|\s-c)[= ])"?(/[^\s"]+)"#);
        let named = units.clone().find_map(|unit| Some(selects.captures(unit.text.text())?.get(1)?.as_str()));
        let is_replaced =
            || units.clone().any(|unit| unit.text.text().contains("ExecStart=")) || self.mentions(&["config.toml"]);
        named.or_else(|| (!self.is_flatcar || is_replaced()).then_some(CONFIG))
    }

    /// Whether containerd 2.x takes the folders in `config_path` for the name of one.
    pub fn misreads_hosts_folders(&self) -> bool {
        self.config(NEWEST).misreads_folders(NEWEST)
    }

    fn config(&self, version: Version) -> Config {
        let (overlay, path) = (self.files.read(OVERLAY), self.config_path());
        let whole = path.filter(|path| self.files.read(path).is_some());
        let mut config = match (whole, &self.nodeadm) {
            (Some(path), _) => Config::read(path, &self.files, version),
            (None, Some(_)) => {
                let config_path = Some(TWO_FOLDERS.to_owned());
                Config { config_path, local_pull_keys: [DISCARDS_LAYERS].into(), ..Config::default() }
            }
            (None, None) => Config::default(),
        };
        if overlay.is_some() && self.nodeadm.is_none() {
            // Our script takes these out.
            let Config { logins, pause_image, has_soci, .. } = config;
            config = Config { logins, pause_image, has_soci, ..Config::default() };
        }
        let is_loose = |file: &&WrittenFile| {
            whole.is_none() && path.is_some() && file.path != OVERLAY && (file.is_fragment || self.nodeadm.is_none())
        };
        let loose = self.written_as(Role::ContainerdConfig).filter(is_loose).filter_map(|file| file.data.as_ref());
        let fetched = self.files.read(SECRET_OVERLAY);
        for fragment in self.nodeadm.iter().flatten().chain(loose).chain(&overlay).chain(&fetched) {
            match files::toml(fragment) {
                Ok(root) if self.nodeadm.is_none() && root.get("version").is_some() && overlay.is_none() => {
                    config.merge_file(&root, &self.files, version);
                }
                Ok(root) => {
                    let plugins = ["cri", CRI, IMAGES].into_iter().filter_map(|name| root.get("plugins")?.get(name));
                    plugins.for_each(|plugin| config.merge_plugin(plugin, &self.files, version < v(2, 0, 0)));
                }
                Err(origin) => {
                    config.is_down =
                        Some(Stop::reported("a fragment of containerd's configuration is not valid TOML", &origin));
                }
            }
        }
        config.hosts_files = self.hosts_files();
        // A command, an import or the image may set what is not seen here.
        let is_seen = (whole.is_some() && !config.lacks_import) || path.is_none() || overlay.is_some();
        let may_be_set = !is_seen || self.mentions(&["config_path"]);
        if may_be_set
            && config.config_path.as_deref().is_none_or(str::is_empty)
            && config.mirrors.is_empty()
            && config.tls.is_empty()
        {
            let first = config.hosts_files.iter().find_map(|(path, _)| {
                path.split_inclusive("certs.d").next().filter(|it| it != path).or(path.rsplitn(3, '/').nth(2))
            });
            config.config_path = Some(first.unwrap_or(HOSTS_FOLDER).to_owned());
            if whole.is_none() && self.written_as(Role::ContainerdConfig).next().is_none() {
                config
                    .remarks
                    .push("this has no `config.toml`, so that of the node is taken to set `config_path`".to_owned());
            }
        } else if may_be_set && self.nodeadm.is_none() && config.config_path.as_deref().is_none_or(str::is_empty) {
            config.hosts_files.clear();
        }
        if path.is_none() && overlay.is_none() {
            let hint =
                format!("write `{CONFIG}` with `config_path`, and select it with `CONTAINERD_CONFIG` in a drop-in");
            config.without_path =
                Some(Reason::new("Flatcar's own configuration of containerd has no `config_path`", hint));
        }
        config
    }
}
