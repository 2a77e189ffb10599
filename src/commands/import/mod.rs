//! `import`: another tool's registry configuration as a spec.
//!
//! Most formats are first read into the model of what containerd does with them, so that the spec
//! has the routes that the nodes have, and not those that the file seems to ask for.

mod bottlerocket;
mod containerd;
mod docker;
mod draft;
mod eks_anywhere;
mod keys;
mod kubeone;
mod kubespray;
mod proxy;
mod rancher;
mod routes;

use std::path::Path;
use std::sync::Arc;

pub use self::draft::SpecDraft;
use crate::base::LocalSystem;
use crate::discover::{self, Document, Kind, containerd_files};
use crate::document::toml::read::{Literal, parse};
use crate::document::{Node, yaml};
use crate::load::Input;
use crate::model::{Os, Target};
use crate::os::containerd::pulls::NEWEST;
use crate::request::Options;
use crate::secret::Text;

use crate::report::{Code, Findings};
use crate::source::{Origin, SourceFile};

const FORMATS: &str = "import takes a registries.yaml, a Rancher or EKS Anywhere `Cluster`, a KubeOne manifest, Kubespray's \
                       variables, a Docker config.json, a certs.d folder, containerd's config.toml and Bottlerocket user data";

/// Each returns whether the document is of its kind, and is given the file's other documents too.
type Importer = fn(&Node, &[Node], &mut SpecDraft) -> bool;
const CLUSTER_IMPORTERS: [Importer; 4] = [eks_anywhere::import, kubeone::import, kubespray::import, rancher::import];

pub fn from_folder(folder: &Path, config: Option<&Path>, findings: &mut Findings) -> Option<SpecDraft> {
    let containerd = containerd_files::read(Some(folder), config, NEWEST, findings)?;
    let origin = Origin::named(folder.display().to_string());
    let has_files = std::fs::read_dir(folder).into_iter().flatten().flatten().any(|entry| {
        let mut inside = std::fs::read_dir(entry.path()).into_iter().flatten().flatten();
        inside.any(|file| {
            file.file_name() == "hosts.toml" || file.path().extension().is_some_and(|it| it == "crt" || it == "cert")
        })
    });
    if !has_files {
        let message = "no folder in this one has a `hosts.toml` or a certificate";
        findings.add(Code::WrongFormat, &origin, message).hint(FORMATS);
        return None;
    }
    let mut draft = SpecDraft::new(&origin);
    draft.os = Some(Os::Containerd);
    routes::add(&containerd, &mut draft);
    Some(draft)
}

pub fn from_file(input: &Input, findings: &mut Findings) -> Option<SpecDraft> {
    let document = Document::new(input.name(), &input.read_or_report(&LocalSystem, findings)?, findings)?;
    let (origin, text) = (&document.origin, &document.content.text);
    let mut draft = SpecDraft::new(origin);
    // A value that cannot be read would be missing from the spec.
    let as_toml = |findings: &mut Findings| {
        let parsed =
            parse(&Arc::new(SourceFile::new(input.name(), text)), text, &Literal(|it| Text::from(it)), findings);
        parsed.parsed_completely.then_some(parsed.root)
    };
    if document.kind == Kind::BottlerocketSettings {
        // Unless a part of it cannot be read, its faults are left for `check` to report in the spec.
        let mut faults = findings.trial();
        let settings = discover::bottlerocket::check(
            document.as_user_data(&Target::default()),
            Options::default().check_options(),
            &mut faults,
        );
        let Some(root) = as_toml(&mut Findings::default()) else {
            findings.absorb(faults);
            return None;
        };
        bottlerocket::import(settings?.settings, &root, &mut draft);
    } else if document.kind == Kind::ContainerdConfig {
        containerd::import(&as_toml(findings)?, &mut draft);
    } else {
        let documents =
            if document.kind == Kind::Mime { Vec::new() } else { yaml::read::parse(&input.name(), text, findings)? };
        let in_lists = documents.iter().flat_map(|it| {
            if it.get("kind").is_some() && it.get("items").is_some() {
                it.items_at("items")
            } else {
                std::slice::from_ref(it)
            }
        });
        let documents: Vec<Node> = in_lists.map(keys::respelt).collect();
        if !add_documents(&documents, &mut draft) {
            let message = "this holds no registry configuration of a known kind";
            findings.add(Code::WrongFormat, origin, message).hint(FORMATS);
            return None;
        }
    }
    Some(draft)
}

/// Returns whether any is of a known kind. Logins add up, but two clusters have no routes in common.
fn add_documents(documents: &[Node], draft: &mut SpecDraft) -> bool {
    let (mut has_cluster, mut has_logins) = (false, false);
    for document in documents {
        let is_cluster =
            |draft: &mut SpecDraft| CLUSTER_IMPORTERS.iter().any(|import| import(document, documents, draft));
        if has_cluster && is_cluster(&mut SpecDraft::new(&document.origin)) {
            let hint = "put it into a file of its own, and import that";
            let message = "this is a second cluster's configuration, and is left out";
            draft.report_not_imported(&document.origin, message, hint);
        } else if is_cluster(draft) {
            has_cluster = true;
        } else {
            has_logins |= docker::import(document, draft);
        }
    }
    has_cluster || has_logins
}
