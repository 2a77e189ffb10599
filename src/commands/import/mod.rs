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
mod rancher;
mod routes;

use std::path::Path;
use std::sync::Arc;

pub use self::draft::SpecDraft;
use crate::document::toml::read::{Literal, parse};
use crate::document::{Node, yaml};
use crate::ingest::{containerd_files, finished, unwrap};
use crate::load::input::Input;
use crate::model::target::{Os, Target};
use crate::os::containerd::pulls::NEWEST;
use crate::os::pulls::files;
use crate::report::origin::{Origin, SourceFile};
use crate::report::{Code, Findings};

const FORMATS: &str = "import takes a registries.yaml, a Rancher or EKS Anywhere `Cluster`, a KubeOne manifest, Kubespray's \
                       variables, a Docker config.json, a certs.d folder, containerd's config.toml and Bottlerocket user data";

/// Each returns whether the document is of its kind, and is given the file's other documents too.
type Importer = fn(&Node, &[Node], &mut SpecDraft) -> bool;
const OF_CLUSTERS: [Importer; 4] = [eks_anywhere::import, kubeone::import, kubespray::import, rancher::import];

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
        findings
            .add(Code::WrongFormat, &origin, "no folder in this one has a `hosts.toml` or a certificate")
            .hint(FORMATS);
        return None;
    }
    let mut draft = SpecDraft::new(&origin);
    draft.os = Some(Os::Containerd);
    routes::add(&containerd, &mut draft);
    Some(draft)
}

pub fn from_file(input: &Input, findings: &mut Findings) -> Option<SpecDraft> {
    let origin = Origin::named(input.name());
    let text = unwrap::unwrap(&input.read_or_report(findings)?, &origin, findings)?.text;
    let mut draft = SpecDraft::new(&origin);
    let as_toml = files::toml(&Node::new_text(text.as_str(), &origin));
    let is_user_data = as_toml.as_ref().map_or_else(
        |_| text.lines().any(|line| line.trim_start().trim_start_matches('[').starts_with("settings.")),
        |root| root.get("settings").is_some(),
    );
    if is_user_data {
        // What is only amiss in it is for `check` to say of the spec.
        let mut found = Findings::default();
        let settings = finished::check(SourceFile::new(input.name(), text), None, &Target::default(), &mut found);
        if as_toml.is_err() {
            findings.absorb(found);
            return None;
        }
        bottlerocket::import(settings?, &as_toml.ok()?, &mut draft);
    } else if as_toml.as_ref().map_or_else(|_| text.contains("[plugins"), |root| root.get("plugins").is_some()) {
        let report = |_| parse(&Arc::new(SourceFile::new(input.name(), &text)), &text, &Literal(|_| ()), findings);
        let root = as_toml.map_err(report).ok()?;
        containerd::import(&root, &mut draft);
    } else {
        let documents = yaml::read::parse(&input.name(), &text, findings)?;
        let in_lists = documents.iter().flat_map(|it| {
            if it.get("kind").is_some() && it.get("items").is_some() {
                it.items_at("items")
            } else {
                std::slice::from_ref(it)
            }
        });
        let documents: Vec<Node> = in_lists.map(keys::respelt).collect();
        if !add_documents(&documents, &mut draft) {
            findings
                .add(Code::WrongFormat, &origin, "this holds no registry configuration of a known kind")
                .hint(FORMATS);
            return None;
        }
    }
    Some(draft)
}

/// Returns whether any is of a known kind. Logins add up, but two clusters have no routes in common.
fn add_documents(documents: &[Node], draft: &mut SpecDraft) -> bool {
    let (mut has_cluster, mut has_logins) = (false, false);
    for document in documents {
        let is_cluster = |draft: &mut SpecDraft| OF_CLUSTERS.iter().any(|import| import(document, documents, draft));
        if has_cluster && is_cluster(&mut SpecDraft::new(&document.origin)) {
            let hint = "put it into a file of its own, and import that";
            draft.report_not_imported(
                &document.origin,
                "this is a second cluster's configuration, and is left out",
                hint,
            );
        } else if is_cluster(draft) {
            has_cluster = true;
        } else {
            has_logins |= docker::import(document, draft);
        }
    }
    has_cluster || has_logins
}
