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
mod node_files;
mod proxy;
mod rancher;
mod routes;
mod variables;

use std::path::Path;
use std::sync::Arc;

pub use self::draft::SpecDraft;
use self::variables::TemplateVariables;
use crate::base::PathText;
use crate::discover::{Body, Content, Document, UserData, containerd_files};
use crate::document::toml::read::{Literal, parse};
use crate::document::{Node, TextFormat, yaml};
use crate::inspect;
use crate::model::Os;
use crate::os::containerd::pulls::NEWEST;
use crate::report::{Code, Finding, Findings, Severity};
use crate::secret::Text;
use crate::source::{Origin, SourceFile};

const FORMATS: &str = "import takes user data, a registries.yaml, a Rancher or EKS Anywhere `Cluster`, a KubeOne manifest, \
                       Kubespray's variables, a Docker config.json, a certs.d folder and containerd's config.toml";

/// Each returns whether the document is of its kind, and is given the file's other documents too.
type Importer = fn(&Node, &[Node], &mut SpecDraft) -> bool;
const CLUSTER_IMPORTERS: [Importer; 4] = [eks_anywhere::import, kubeone::import, kubespray::import, rancher::import];

/// Whether `folder` is containerd's `certs.d`, or a copy of it.
pub fn is_hosts_folder(folder: &Path) -> bool {
    let inside = |folder: &Path| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_registry = |folder: &Path| {
        folder.file_name().is_some_and(|name| {
            name == "_default" || name.to_string_lossy().trim_start_matches('.').contains(['.', ':', '_'])
        })
    };
    inside(folder).any(|folder| {
        inside(&folder).any(|file| {
            file.ends_with("hosts.toml")
                || is_registry(&folder) && file.extension().is_some_and(|it| it == "crt" || it == "cert")
        })
    })
}

pub fn from_hosts_folder(folder: &Path, config: Option<&Path>, findings: &mut Findings) -> Option<SpecDraft> {
    let containerd = containerd_files::read(Some(folder), config, NEWEST, findings)?;
    let mut draft = SpecDraft::new(&Origin::named(folder.with_slashes()));
    draft.os = Some(Os::Containerd);
    routes::add(&containerd, &mut draft);
    Some(draft)
}

/// Returns `None` if an error was reported. Any other fault is left for `check` to report in the spec.
pub fn from_document(document: Document, findings: &mut Findings) -> Option<SpecDraft> {
    let Document { origin, content, findings: on_the_way, .. } = document;
    let is_unknown = matches!(content, Content::Unknown);
    for mut finding in on_the_way {
        if is_unknown && !finding.is_error() && !finding.is(Code::Unwrapped) {
            finding.recode(Code::NoUserData);
        }
        if is_unknown || finding.severity() == Severity::Note {
            findings.push(finding);
        }
    }
    let (code, problem) = match content {
        Content::UserData(_) if origin.is_in_secret_file() => {
            (Code::NoUserData, "this user data is not imported, because the plan marks it as sensitive")
        }
        Content::UserData(versions) => return from_user_data(&versions, &origin, findings),
        Content::Unknown => return None,
        Content::Empty => (Code::NoUserData, "this node group has no user data"),
        Content::Spec(_) | Content::Member(_) => {
            (Code::WrongFormat, "this is a spec already, so there is nothing to import")
        }
    };
    findings.add(code, &origin, problem);
    None
}

/// The first version of a template has all its conditions true.
fn from_user_data(versions: &[UserData], origin: &Origin, findings: &mut Findings) -> Option<SpecDraft> {
    let (user_data, mut draft) = (versions.first()?, SpecDraft::new(origin));
    draft.template = TemplateVariables::of(user_data);
    if versions.len() > 1 {
        let message =
            "the conditions and loops of this template are not carried over, and the spec has the first branch of each";
        draft.report_not_imported(
            origin,
            message,
            "put them back with `{% if %}` and `{% for %}`, or make a layer of each branch",
        );
    }
    for line in draft.template.lines_of_many_keys() {
        draft.report_not_imported(
            &line,
            "this line is filled in later with whole settings",
            "give those as a layer, with `--with` or `extends`",
        );
    }
    match (&user_data.body, user_data.format()) {
        (Body::Text(file), TextFormat::ContainerdConfig) if user_data.further_files.is_empty() => {
            // A value that cannot be read would be missing from the spec.
            let parsed = parse(file, file.text(), &Literal(|it| Text::from(it)), findings);
            containerd::import(&parsed.parsed_completely.then_some(parsed.root)?, &mut draft);
        }
        _ if user_data.target.os == Some(Os::Bottlerocket) && user_data.unchecked.is_none() => {
            bottlerocket::import_user_data(user_data, &mut draft, findings)?
        }
        (Body::Text(file), TextFormat::Yaml | TextFormat::Json | TextFormat::RegistriesYaml | TextFormat::Other)
            if user_data.target.os != Some(Os::Al2023)
                && (user_data.unchecked.is_some() || user_data.node_path.is_some()) =>
        {
            from_other_tool(file, &mut draft, findings)?
        }
        _ => {
            let mut faults = findings.trial();
            let (node, _) = inspect::files::read(user_data, false, &|it| draft.template.unify_yaml(it), &mut faults);
            faults.retain(Finding::is_blocking);
            findings.absorb(faults);
            let Some(node) = node else {
                if !findings.has_errors() {
                    findings
                        .add(
                            Code::WrongFormat,
                            origin,
                            format!("this is {}, in which nothing can be imported", user_data.format().description()),
                        )
                        .hint(FORMATS);
                }
                return None;
            };
            node_files::import(node, &mut draft, findings)?;
        }
    }
    Some(draft)
}

fn from_other_tool(file: &Arc<SourceFile>, draft: &mut SpecDraft, findings: &mut Findings) -> Option<()> {
    let documents = yaml::read::parse_file(SourceFile::clone(file), findings)?;
    let in_lists = documents.iter().flat_map(|it| {
        if it.get("kind").is_some() && it.get("items").is_some() {
            it.items_at("items")
        } else {
            std::slice::from_ref(it)
        }
    });
    let documents: Vec<Node> = in_lists.map(keys::respelt).collect();
    if !add_documents(&documents, draft) {
        findings
            .add(Code::WrongFormat, &draft.origin, "this holds no registry configuration of a known kind")
            .hint(FORMATS);
        return None;
    }
    Some(())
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
