//! A node's own `certs.d` and `config.toml`, on that node or as copies.

use std::path::{Path, PathBuf};

use crate::base::{LocalSystem, reason};
use crate::load::Input;
use crate::model::Version;
use crate::os::containerd::HOSTS_FOLDER;
use crate::os::containerd::pulls::Containerd;
use crate::os::containerd::pulls::config::Config;
use crate::os::pulls::files::OnDisk;
use crate::report::{Code, Findings};
use crate::source::Origin;

const CONFIG_FOLDER: &str = "/etc/containerd";

/// `hosts_dir` stands for the first folder of `config_path`.
pub fn read(
    hosts_dir: Option<&Path>,
    config: Option<&Path>,
    version: Version,
    findings: &mut Findings,
) -> Option<Containerd> {
    if let Some((folder, Err(error))) = hosts_dir.map(|folder| (folder, std::fs::read_dir(folder))) {
        let name = folder.display().to_string();
        findings.add(Code::UnreadableFile, &Origin::named(&name), format!("cannot read `{name}`: {}", reason(&error)));
        return None;
    }
    let mut files = OnDisk::default();
    // Certificates and imports are looked for where they would lie if more of the node was copied.
    let beside = |path: &Path| {
        path.parent().map(|parent| if parent.as_os_str().is_empty() { ".".into() } else { PathBuf::from(parent) })
    };
    files
        .copies
        .extend([config, hosts_dir].into_iter().flatten().filter_map(beside).map(|it| (CONFIG_FOLDER.to_owned(), it)));
    let config = match config {
        Some(path) => {
            Input::file(path).read_or_report(&LocalSystem, findings)?;
            Config::read(&path.display().to_string(), &files, version)
        }
        None => Config::with_hosts_folder(),
    };
    if let Some(folder) = hosts_dir {
        let on_node = config.hosts_folders(version).first().copied().unwrap_or(HOSTS_FOLDER).to_owned();
        let above =
            |path: &Path| path.ancestors().nth(Path::new(&on_node).components().count() - 1).map(Path::to_owned);
        if folder.ends_with(on_node.trim_start_matches('/')) {
            files.copies.extend(above(folder).map(|root| ("/".to_owned(), root)));
        }
        files.copies.insert(0, (on_node, folder.to_owned()));
    }
    Some(config.into_containerd(&files, version))
}
