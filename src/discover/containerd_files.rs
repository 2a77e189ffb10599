//! A node's own `certs.d` and `config.toml`, on that node or as copies.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

use super::{Body, Document};
use crate::base::{HostSystem, LocalSystem, PathText, pattern, read_text, reason};
use crate::load::Input;
use crate::model::Version;
use crate::os::containerd::check::check_config;
use crate::os::containerd::pulls::config::Config;
use crate::os::containerd::pulls::{Containerd, Stop};
use crate::os::containerd::{CONFIG, HOSTS_FOLDER};
use crate::os::node::written::WrittenFile;
use crate::os::pulls::files::OnDisk;
use crate::report::{Code, Findings};
use crate::source::{Origin, SourceFile};

const HOSTS_FOLDER_NAME: &str = "certs.d";
const CONFIG_FOLDER: &str = "/etc/containerd";

/// Makes one document of the files in a `certs.d` and of the `config.toml` beside it, since they are one node's.
pub(super) fn join(documents: &mut Vec<Document>, system: &dyn HostSystem) {
    let mut trees: IndexMap<PathBuf, Vec<(usize, Arc<SourceFile>)>> = IndexMap::new();
    for (index, document) in documents.iter_mut().enumerate() {
        let text = document.as_whole_file().filter(|text| text.node_path.is_some());
        let Some(Body::Text(file)) = text.map(|text| &text.body) else { continue };
        let path = Path::new(file.name());
        let folder = match path.file_name().and_then(|name| name.to_str()) {
            Some("hosts.toml") => path.ancestors().nth(2).map(Path::to_owned),
            Some("config.toml") => Some(path.with_file_name(HOSTS_FOLDER_NAME)),
            _ => None,
        };
        if let Some(folder) =
            folder.filter(|folder| system.identity(&Path::new(".").join(folder)).ends_with(HOSTS_FOLDER_NAME))
        {
            trees.entry(folder).or_default().push((index, Arc::clone(file)));
        }
    }
    let mut joined = Vec::new();
    for (folder, files) in
        trees.into_iter().filter(|(_, files)| files.iter().any(|(_, it)| it.name().ends_with("hosts.toml")))
    {
        let config_path = pattern(r#"(?m)^\s*config_path\s*=\s*["']([^"':]*certs\.d)"#);
        let root = files.iter().find_map(|(_, file)| Some(config_path.captures(file.text())?.get(1)?.as_str()));
        let on_node = |file: &Arc<SourceFile>| match Path::new(file.name()).strip_prefix(&folder) {
            Ok(inside) => (format!("{}/{}", root.unwrap_or(HOSTS_FOLDER), inside.display()), Arc::clone(file)),
            Err(_) => (CONFIG.to_owned(), Arc::clone(file)),
        };
        let certificates = certificates_in(&folder, system);
        let mut all = files.iter().map(|(_, file)| file).chain(&certificates).map(on_node);
        let [(first, _), rest @ ..] = &files[..] else { continue };
        let findings = Vec::from_iter(rest.iter().flat_map(|(index, _)| documents[*index].findings.clone()));
        documents[*first].findings.extend(findings);
        documents[*first].name = (!rest.is_empty()).then(|| folder.with_slashes());
        if let Some(text) = documents[*first].as_whole_file() {
            (text.node_path, text.further_files) = (all.next().map(|(path, _)| path), all.collect());
        }
        joined.extend(rest.iter().map(|(index, _)| *index));
    }
    joined.sort_unstable();
    let mut indexes = 0..;
    documents.retain(|_| indexes.next().is_some_and(|index| joined.binary_search(&index).is_err()));
}

/// The files in the registries' folders, other than `hosts.toml`, that containerd may read.
fn certificates_in(folder: &Path, system: &dyn HostSystem) -> Vec<Arc<SourceFile>> {
    let mut paths = Input::file(folder).list(system).map(|listing| listing.files).unwrap_or_default();
    paths.retain(|path| {
        path.extension().is_some_and(|it| ["crt", "cert", "key", "pem"].iter().any(|known| it == *known))
    });
    paths.sort();
    let read = |path: &PathBuf| Some(Arc::new(SourceFile::new(path.with_slashes(), read_text(system, path)?)));
    paths.iter().filter_map(read).collect()
}

/// `hosts_dir` stands for the first folder of `config_path`.
pub fn read(
    hosts_dir: Option<&Path>,
    config: Option<&Path>,
    version: Version,
    findings: &mut Findings,
) -> Option<Containerd> {
    if let Some((folder, Err(error))) = hosts_dir.map(|folder| (folder, std::fs::read_dir(folder))) {
        let name = folder.with_slashes();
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
    let mut refusal = None;
    let config = match config {
        Some(path) => {
            Input::file(path).read_or_report(&LocalSystem, findings)?;
            refusal = refusal_of(path);
            Config::read(&path.with_slashes(), &files, version)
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
    let mut containerd = config.into_containerd(&files, version);
    containerd.is_down = containerd.is_down.or(refusal);
    Some(containerd)
}

/// The first value in a configuration that containerd cannot decode.
fn refusal_of(path: &Path) -> Option<Stop> {
    let file = Arc::new(SourceFile::new(path.with_slashes(), read_text(&LocalSystem, path)?));
    let mut faults = Findings::default();
    check_config(&WrittenFile::new(CONFIG, &Origin::whole(&file), &file, false).data?, &mut faults);
    faults.iter().find(|fault| fault.is_error()).map(Stop::of)
}
