//! Turns each document that `discover` finds into its findings and the view of its node.
//!
//! Every command gets both from here, so none can miss a finding that another reports.

pub mod bottlerocket;
pub mod files;
pub mod groups;
mod node_source;
mod secrets;
mod specs;
mod versions;

use std::sync::Arc;

use self::node_source::NodeSource;
use self::specs::Specs;
use self::versions::CheckedVersion;
use crate::deliver::{self, Rendering};
use crate::discover::{Content, Document, HostFormat, OwnerValues, UserData, is_cloudformation};
use crate::document::{Node, TextFormat};
use crate::load::template::provenance::{self, VariablePlaces};
use crate::model::{Os, Target};
use crate::os::bottlerocket::node::NodeSettings;
use crate::os::node::NodeFiles;
use crate::os::view::{NodeState, NodeView};
use crate::report::{Acceptance, Code, Finding, Findings, Report, Severity};
use crate::request::{Request, RunOptions};
use crate::resolve::ReadLevel;
use crate::source::{Origin, holes};

/// What a command needs to know of each document.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Its findings, and what policies need to know of its nodes.
    Check,
    /// Its node too, with the sources of a spec read up to this level.
    View(ReadLevel),
    /// Its node, and the output of a spec with the secrets that are in plain files.
    Compare,
}

impl Purpose {
    /// A command that describes a node says nothing of the repository.
    fn finds_secrets(self) -> bool {
        !matches!(self, Self::View(_))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Coverage {
    Full,
    Partial,
    None,
}

/// What is said of a document in a list of them.
#[derive(Clone)]
pub struct DocumentEntry {
    /// The document as a whole.
    pub origin: Origin,
    pub line: usize,
    pub host: HostFormat,
    pub name: Option<String>,
    /// What is known of its node.
    pub target: Target,
    pub is_empty: bool,
    pub coverage: Coverage,
}

pub struct Inspection {
    pub entry: DocumentEntry,
    /// One node for each way through the document's conditions. There are none if it cannot be read.
    pub nodes: Vec<NodeView>,
    /// For a comparison, the output of a spec for each way through its conditions. It has no nodes beside them.
    pub renderings: Vec<Rendering>,
    pub findings: Findings,
    /// Why its format is not checked. A command that has no use for its nodes either reports this.
    pub unchecked: Option<Finding>,
    /// Whether a template fills in some of its values later.
    pub has_holes: bool,
    /// The hosts under a spec's `[registries]`.
    pub hosts: Vec<String>,
    pub options: RunOptions,
    pub acceptance: Acceptance,
    /// The findings about its secrets, which count only in a file that is in git.
    literal_secrets: Vec<Finding>,
    /// It is kept only if a policy may apply.
    source: Option<NodeSource>,
    variable_places: VariablePlaces,
}

/// Whether a flag, a configuration file or a fleet names a policy.
pub fn may_have_policies(documents: &[Document], request: &Request) -> bool {
    let is_ruled = |document: &Document| match &document.content {
        Content::Member(member) => !member.1.options.policies.is_empty(),
        Content::Spec(versions) => versions.iter().any(|job| !job.options.policies.is_empty()),
        _ => false,
    };
    request.may_have_policies() || documents.iter().any(is_ruled)
}

pub fn inspect(documents: Vec<Document>, request: &Request, purpose: Purpose) -> Vec<Inspection> {
    let mut inspections = inspect_all(documents, request, purpose);
    let in_git = secrets::files_in_git(inspections.iter().flat_map(|inspection| &inspection.literal_secrets));
    for Inspection { literal_secrets, findings, .. } in &mut inspections {
        literal_secrets.drain(..).filter(|it| in_git.contains(it.file())).for_each(|finding| findings.push(finding));
    }
    inspections
}

fn inspect_all(documents: Vec<Document>, request: &Request, purpose: Purpose) -> Vec<Inspection> {
    let options = request.options();
    let (mut inspections, mut specs) = (Vec::new(), Specs::default());
    let keeps_sources = purpose == Purpose::Check && may_have_policies(&documents, request);
    for document in documents {
        let (source, own_options) = (
            (keeps_sources && !document.is_dropped).then(|| NodeSource::of(&document)),
            request.for_files(&document.files()).into_options(),
        );
        let Document {
            origin,
            line,
            host,
            name,
            target,
            content,
            findings,
            with_defaults,
            needs_defaults,
            owner,
            unread_values,
            ..
        } = document;
        let is_empty = matches!(content, Content::Empty);
        let entry = DocumentEntry { origin, line, host, name, target, is_empty, coverage: Coverage::Full };
        let mut inspection = Inspection::new(entry, own_options, source);
        if purpose.finds_secrets() {
            inspection.literal_secrets.extend(unread_values.iter().flat_map(secrets::in_value));
        }
        let has_content = !matches!(content, Content::Unknown);
        for mut finding in findings {
            // Another version of the document is known, so it is checked in part.
            finding.note_if(has_content && finding.is(Code::NotChecked));
            inspection.findings.push(finding);
        }
        match content {
            Content::Spec(versions) => specs.add(inspections.len(), None, versions),
            Content::Member(member) => specs.add(inspections.len(), Some(member.0), vec![member.1]),
            Content::UserData(versions) => inspection.add_user_data(versions, &owner, purpose),
            Content::Empty => {
                let DocumentEntry { origin, target, .. } = &inspection.entry;
                inspection.nodes.push(node_without_user_data(origin, target, &owner));
            }
            Content::Unknown => inspection.entry.coverage = Coverage::None,
        }
        if needs_defaults {
            inspection.findings.for_each(Finding::rest_on_default);
        }
        if !with_defaults.is_empty() {
            inspect_all(with_defaults, request, Purpose::Check).into_iter().for_each(|it| inspection.add_defaults(it));
        }
        inspections.push(inspection);
    }
    specs.run(&mut inspections, &options, purpose);
    inspections.iter_mut().for_each(Inspection::settle_coverage);
    inspections
}

impl Inspection {
    fn new(entry: DocumentEntry, options: RunOptions, source: Option<NodeSource>) -> Self {
        let (nodes, renderings, findings, hosts, literal_secrets, variable_places) = Default::default();
        let acceptance = options.acceptance.clone();
        Self {
            entry,
            nodes,
            renderings,
            findings,
            unchecked: None,
            has_holes: false,
            hosts,
            options,
            acceptance,
            literal_secrets,
            source,
            variable_places,
        }
    }

    fn add_user_data(&mut self, versions: Vec<UserData>, owner: &OwnerValues, purpose: Purpose) {
        let is_checked = versions.iter().any(|version| version.unchecked.is_none());
        let mut checked = Vec::new();
        for mut version in versions {
            if purpose.finds_secrets() {
                self.literal_secrets.extend(secrets::in_user_data(&version));
            }
            match version.unchecked.clone() {
                Some(mut reason) if is_checked => {
                    // A branch may be for another OS, or leave only comments. Any other text is a fault.
                    let is_faulty = matches!(version.format(), TextFormat::Toml | TextFormat::Other)
                        && !holes::after_preamble(version.spelling()).is_empty();
                    reason.note_if(!is_faulty);
                    self.findings.push(reason);
                    self.source.iter_mut().for_each(|source| source.add_version(&version, None));
                    continue;
                }
                reason => self.unchecked = self.unchecked.take().or(reason),
            }
            let (origin, mut findings, mut options) =
                (version.origin(), Findings::default(), self.options.check_options());
            if is_checked
                && version.target.os.is_some()
                && !origin.file().is_embedded()
                && self.entry.host == HostFormat::UserData
            {
                self.check_as_encoded(&mut version, &mut findings);
            }
            self.has_holes |= version.has_holes();
            options.is_complete &= !holes::stands_for_lines(version.spelling());
            let (mut node, is_whole) = match version.target.os {
                Some(Os::Bottlerocket) => bottlerocket::check(&version, options, &mut findings),
                _ => files::check(&version, options.is_complete, &mut findings),
            };
            let is_excused = |finding: &Finding| {
                version
                    .excused
                    .iter()
                    .any(|(code, key)| finding.is(*code) && finding.origin().key().to_string().starts_with(key))
            };
            findings.retain(|finding| !is_excused(finding));
            if origin.file().is_embedded() {
                findings.for_each(explain_missing_sub);
            }
            if version.target.via.is_none() && origin.file().is_embedded() {
                findings.retain(|finding| !finding.is(Code::TooLarge));
            }
            self.entry.target.os = self.entry.target.os.or(node.as_ref().and_then(|node| node.target.os));
            node.iter_mut().for_each(|node| add_owner_settings(node, owner));
            match &mut self.source {
                Some(source) => source.add_version(&version, node.filter(|_| is_whole)),
                None if purpose == Purpose::Check => {}
                None => self.nodes.extend(node),
            }

            let text = origin.file().is_embedded().then(|| (Arc::clone(origin.file()), version.range()));
            checked.push(CheckedVersion::new(Vec::from_iter(text), findings, is_whole));
        }
        versions::merge(checked, &self.entry.origin, &mut self.findings);
    }

    /// Adds what the same document has with the defaults that a caller may override.
    fn add_defaults(&mut self, assumed: Self) {
        self.literal_secrets.extend(assumed.literal_secrets);
        let (own, other) = (&mut self.entry.target, assumed.entry.target);
        // With the defaults, the text may go nowhere, and the group may have another OS.
        if own.os.is_none_or(|os| other.os == Some(os)) && own.via.is_none_or(|via| other.via == Some(via)) {
            *own = other.over(std::mem::take(own));
        }
        for mut finding in assumed.findings.into_findings() {
            let is_known = |own: &Finding| own.is_at_place_of(&finding) && own.code() == finding.code();
            if finding.severity() > Severity::Note
                && !finding.is(Code::NotChecked)
                && !self.findings.iter().any(is_known)
            {
                finding.rest_on_default();
                self.findings.push(finding);
            }
        }
    }

    /// With `--encode`, a plain file is checked as it will be once it is encoded.
    fn check_as_encoded(&mut self, user_data: &mut UserData, findings: &mut Findings) {
        let (encoding, via) = (self.options.output.encoding, user_data.target.via());
        deliver::check_encoding(&user_data.origin(), user_data.target.os(), via, encoding, findings);
        user_data.compressed = user_data.compressed.or_else(|| encoding.compressed_size(user_data.spelling()));
        self.entry.target.via = Some(via);
    }

    fn settle_coverage(&mut self) {
        let is_partial = self.findings.has(Code::NotChecked)
            || self.findings.has(Code::NotRead)
            || self.findings.has_blocking_errors();
        self.entry.coverage = match self.entry.coverage {
            _ if self.unchecked.is_some() => Coverage::None,
            Coverage::Full if is_partial => Coverage::Partial,
            settled => settled,
        };
    }

    pub fn is_spec(&self) -> bool {
        matches!(self.entry.host, HostFormat::Spec | HostFormat::Fleet)
    }

    pub fn into_report(mut self) -> Report {
        let name = self.entry.name.as_deref();
        if let (HostFormat::TerraformPlan, Some(address)) = (self.entry.host, name) {
            self.findings.for_each(|finding| finding.append(&format!(" (in {address})")));
        }
        let relocate = |finding: &mut Finding| provenance::relocate(finding, &self.variable_places);
        let member = if self.entry.host == HostFormat::Fleet { name.map(Arc::from) } else { None };
        self.findings.into_relocated_report(&self.acceptance, relocate).of_member(member.as_ref())
    }
}

impl DocumentEntry {
    /// Its name, or else its file.
    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or(self.origin.file_name())
    }
}

fn explain_missing_sub(finding: &mut Finding) {
    let is_left_over = finding.is(Code::UnrenderedTemplate) || finding.is(Code::Placeholder);
    if is_left_over && is_cloudformation(finding.origin().file().host().text()) {
        finding.hint("CloudFormation fills in `${Name}` only inside `Fn::Sub`, and leaves `${!Name}` in the text");
    }
}

fn node_without_user_data(origin: &Origin, target: &Target, owner: &OwnerValues) -> NodeView {
    if target.os != Some(Os::Bottlerocket) {
        let mut files = NodeFiles::default();
        files.class_kubelet = owner.node_class.as_ref().and_then(|class| class.kubelet.clone());
        return NodeView::of_files(files, target);
    }
    let settings =
        NodeSettings::new(Node::new_table([], &origin.of_file().child("settings")), target, owner.node_class.as_ref());
    let mut node = NodeView::of_settings(settings, None, target);
    add_owner_settings(&mut node, owner);
    node
}

fn add_owner_settings(node: &mut NodeView, owner: &OwnerValues) {
    if let (NodeState::Bottlerocket { settings, .. }, Some(added)) = (&mut node.state, &owner.settings) {
        settings.add_beneath(added.clone());
    }
}
