//! Sorts documents into the node groups that get them, and judges each group by its policies.
//!
//! A document is a text. Terraform may give one text to several groups, and a group may get several texts, either as the
//! parts of a MIME message or as the branches of a condition.

use std::path::PathBuf;

use indexmap::IndexMap;
use strum::VariantArray;

use super::versions::name_setters;
use super::{DocumentEntry, Inspection, node_without_user_data};
use crate::base::parallel;
use crate::discover::{Choice, Content, Document, HostFormat, ImageOs, Recipient, UserData};
use crate::document::TextFormat;
use crate::model::{Os, Target};
use crate::os::node::written::Role;
use crate::os::talos;
use crate::os::view::{NodeState, NodeView};
use crate::pipeline::members::InFleet;
use crate::pipeline::policy::group_of_spec;
use crate::policy::{Doubt, NodeGroup, Outcome, PossibleNode, judge};
use crate::report::{Code, Finding, Severity};
use crate::request::Request;
use crate::source::{Origin, holes};

/// What one document says of the nodes that get it.
#[derive(Default)]
pub struct NodeSource {
    pub nodes: Vec<PossibleNode>,
    /// For a spec, its file and its place in a fleet.
    pub spec: Option<(Origin, Option<InFleet>)>,
    /// The nodes of a group that gets nothing in its place.
    without_it: Vec<PossibleNode>,
    may_be_absent: bool,
    recipients: Vec<Recipient>,
    files: Vec<PathBuf>,
    /// The OSes that its image may have.
    systems: Vec<Os>,
    /// What holds for each of its versions.
    doubts: Vec<Doubt>,
    is_node: bool,
}

/// One row of the evidence.
pub struct JudgedGroup {
    pub name: String,
    pub origin: Origin,
    pub target: Target,
    /// Each outcome, and whether its finding is accepted.
    pub outcomes: Vec<(Outcome, bool)>,
}

impl NodeSource {
    pub fn of(document: &Document) -> Self {
        let unchecked = document.findings.iter().find(|finding| finding.is(Code::NotChecked));
        let is_of_terraform = document.host == HostFormat::Hcl || document.holder.call.is_some();
        let is_loose = is_of_terraform && document.recipients.is_empty() && !document.is_delivered;
        let mut source = Self {
            may_be_absent: document.may_be_absent,
            recipients: document.recipients.clone(),
            files: document.files(),
            systems: possible_systems(document.target.os, document.image_os),
            is_node: document.target.os.or(document.image_os.map(|_| Os::CloudInit)).is_some()
                || matches!(document.host, HostFormat::NodeClass | HostFormat::Eksctl)
                || document.findings.iter().any(|finding| finding.severity() > Severity::Note),
            ..Self::default()
        };
        let unknown = |place, reason| PossibleNode::Unknown(source.systems.clone(), Doubt::may_override(place, reason));
        match &document.content {
            Content::Unknown => {
                let place = unchecked.or(document.findings.first()).map(Finding::origin);
                source.nodes = vec![unknown(place, "its user data is not known here")];
            }
            Content::Empty => (source.nodes, source.is_node) = (source.without_user_data(document), true),
            Content::UserData(_) => {
                let reason = "a part of its user data is not checked";
                source.doubts.extend(unchecked.map(|it| Doubt::may_override(Some(it.origin()), reason)));
                let reason = "nothing is seen to give this text to a node, so it may be only a part of its user data";
                source.doubts.extend(is_loose.then(|| Doubt::may_add(None, reason)));
            }
            Content::Spec(_) | Content::Member(_) => {}
        }
        if document.needs_defaults {
            let doubt = Doubt::may_override(None, "it rests on a default that a caller may override");
            source.nodes.push(PossibleNode::Unknown(source.systems.clone(), doubt));
        }
        if source.may_be_absent || source.recipients.iter().any(|it| it.choice == Choice::OrNothing) {
            source.without_it = source.without_user_data(document);
        }
        source
    }

    fn without_user_data(&self, Document { origin, target, owner, .. }: &Document) -> Vec<PossibleNode> {
        let kinds = self.systems.iter().filter(|os| matches!(os, Os::Bottlerocket | Os::Al2023 | Os::CloudInit));
        let node = |os: &Os| {
            let target = Target { os: Some(*os), ..target.clone() };
            PossibleNode::Known(node_without_user_data(origin, &target, owner), Vec::new())
        };
        kinds.map(node).collect()
    }

    /// Adds a version of its user data, which gives `node` if all of it can be read.
    pub fn add_version(&mut self, user_data: &UserData, node: Option<NodeView>) {
        self.is_node |= user_data.unchecked.as_ref().is_none_or(|reason| reason.severity() > Severity::Note);
        let Some(node) = node.filter(|_| user_data.unchecked.is_none()) else {
            let mut systems = possible_systems(user_data.target.os, None);
            let is_for_cloud_init =
                matches!(user_data.format(), TextFormat::Script | TextFormat::Mime | TextFormat::CloudConfig);
            if systems.len() > 1 {
                systems.retain(|os| {
                    self.systems.contains(os) && !(is_for_cloud_init && matches!(os, Os::Bottlerocket | Os::Talos))
                });
            }
            let reason = if user_data.unchecked.is_some() {
                "its user data is not checked"
            } else {
                "its user data cannot be read"
            };
            return self.nodes.push(PossibleNode::Unknown(systems, Doubt::may_override(None, reason)));
        };
        let (mut doubts, text) = (self.doubts.clone(), user_data.origin());
        if user_data.has_holes() && holes::stands_for_lines(user_data.spelling()) {
            let line = holes::first_for_lines(text.expose_file()).map(|range| text.at(range));
            // TOML cannot set a key twice, and a script can do anything.
            doubts.push(match node.target.os() {
                Os::Bottlerocket => Doubt::may_add(line.as_ref(), "what is filled in here may add settings"),
                _ => Doubt::may_override(line.as_ref(), "what is filled in here may change the node"),
            });
        }
        if user_data.node_path.as_ref().is_some_and(|path| Role::of(path, text.expose_file()) != Role::Registries) {
            doubts.push(Doubt::may_add(None, "this is only one of the node's files"));
        }
        if is_talos_fragment(&node) {
            doubts.push(Doubt::may_add(None, "this is only one patch of the node's configuration"));
        }
        self.nodes.push(PossibleNode::Known(node, doubts));
    }
}

/// A patch that has mirrors is taken to be all that there is to know, as a `registries.yaml` is.
fn is_talos_fragment(node: &NodeView) -> bool {
    let NodeState::Files(files) = &node.state else { return false };
    let is_whole = files.talos.iter().any(|document| document.at("machine.type").is_some());
    !files.talos.is_empty() && !is_whole && talos::pulls::mirrors(&files.talos).is_empty()
}

fn possible_systems(stated: Option<Os>, image: Option<ImageOs>) -> Vec<Os> {
    match (stated, image) {
        (Some(os), _) => vec![os],
        (None, Some(ImageOs::Bottlerocket)) => vec![Os::Bottlerocket],
        (None, Some(ImageOs::Al2023)) => vec![Os::Al2023],
        (None, Some(ImageOs::AmazonLinux2 | ImageOs::Windows)) => vec![Os::CloudInit],
        (None, Some(ImageOs::Linux)) => Os::VARIANTS.iter().copied().filter(|os| *os != Os::Bottlerocket).collect(),
        (None, None) => Os::VARIANTS.to_vec(),
    }
}

/// One document of a group: its index, and how Terraform gives it to that group.
type Share<'a> = (usize, Option<&'a Recipient>);

/// Adds the findings of each group to its first document. It returns no group if no policy applies to any.
pub fn judge_all(inspections: &mut [Inspection], request: &Request) -> Vec<JudgedGroup> {
    let documents = &*inspections;
    let results = parallel::map(sorted(documents), |shares| (shares[0].0, judge_group(&shares, documents, request)));
    let mut groups = Vec::new();
    for (index, mut group) in results {
        let findings = &mut inspections[index].findings;
        for (outcome, _) in &mut group.outcomes {
            outcome.detail = findings.concealed.mask(&outcome.detail);
            outcome.findings.drain(..).for_each(|finding| findings.push(finding));
        }
        groups.push(group);
    }
    if groups.iter().all(|group| group.outcomes.is_empty()) { Vec::new() } else { groups }
}

fn sorted(documents: &[Inspection]) -> Vec<Vec<Share<'_>>> {
    let (mut groups, mut known) = (Vec::<Vec<Share<'_>>>::new(), IndexMap::new());
    for (index, Inspection { entry, source, .. }) in documents.iter().enumerate() {
        let Some(source) = source else { continue };
        let recipients = source.recipients.iter().map(|it| (Some(it.identity()), Some(it)));
        // Each command of a group of eksctl is a document.
        let of_eksctl = entry.name.as_deref().filter(|_| entry.host == HostFormat::Eksctl);
        let own = (of_eksctl.map(|name| (name, entry.origin.file_name(), None)), None);
        for (identity, recipient) in recipients.chain(source.recipients.is_empty().then_some(own)) {
            let position = identity.map_or(groups.len(), |identity| *known.entry(identity).or_insert(groups.len()));
            match groups.get_mut(position) {
                Some(shares) => shares.push((index, recipient)),
                None => groups.push(vec![(index, recipient)]),
            }
        }
    }
    groups
}

fn judge_group(shares: &[Share<'_>], documents: &[Inspection], request: &Request) -> JudgedGroup {
    let (first, mut group) = (&documents[shares[0].0], node_group(shares, documents));
    let name = group.label.clone().unwrap_or_else(|| first.entry.label().to_owned());
    let configured;
    let options = match first.source.as_ref().and_then(|source| source.spec.as_ref()) {
        Some((spec, member)) => {
            group = group_of_spec(spec, member.as_ref(), group.parts.concat());
            &first.options
        }
        None => {
            configured = request.for_files(&group.files).into_options();
            &configured
        }
    };
    let shares_values = shares.iter().any(|(_, recipient)| recipient.is_some_and(|it| it.shares_values));
    let settle = |mut outcome: Outcome| {
        let is_accepted = outcome.findings.first().is_some_and(|finding| options.acceptance.allows(finding));
        if is_accepted {
            outcome.findings.clear();
        }
        if shares_values {
            // The places of the values would be those of another group, so this one is named in their stead.
            outcome
                .findings
                .iter_mut()
                .filter(|_| outcome.place.is_some())
                .for_each(|it| it.append(&format!(" (for `{name}`)")));
        } else {
            outcome.findings.iter_mut().for_each(name_setters);
            outcome.place = outcome.place.map(|place| place.in_filled_text().unwrap_or(place));
        }
        (outcome, is_accepted)
    };
    let outcomes = judge(&options.policies, &group).into_iter().map(settle).collect();
    JudgedGroup { name, origin: group.origin, target: first.entry.target.clone(), outcomes }
}

fn node_group<'a>(shares: &[Share<'_>], documents: &'a [Inspection]) -> NodeGroup<'a> {
    let (DocumentEntry { origin, name, .. }, recipient) = (&documents[shares[0].0].entry, shares[0].1);
    let files = recipient.iter().flat_map(|it| it.callers.iter().cloned().chain([it.origin.file_name().into()]));
    let mut group = NodeGroup {
        origin: recipient.map_or(origin, |it| &it.origin).clone(),
        label: recipient.map(Recipient::label).or(name.clone()),
        names: recipient.map(|it| it.name.clone()).into_iter().collect(),
        files: files.collect(),
        parts: Vec::new(),
        is_node: false,
    };
    let mut branches = Vec::new();
    for (index, recipient) in shares {
        let Inspection { entry, source: Some(source), .. } = &documents[*index] else { continue };
        let choice = recipient.map_or(Choice::Certain, |it| it.choice);
        let absent = source.without_it.iter().filter(|_| source.may_be_absent || choice == Choice::OrNothing);
        let nodes = source.nodes.iter().chain(absent);
        match choice {
            Choice::Certain => group.parts.push(nodes.collect()),
            Choice::AmongTexts | Choice::OrNothing => branches.extend(nodes),
        }
        group.names.extend(entry.name.clone());
        group.files.extend(source.files.iter().cloned());
        group.is_node |= source.is_node;
    }
    group.parts.extend((!branches.is_empty()).then_some(branches));
    // A pattern may name a group without the module that has it.
    let short_names = Vec::from_iter(group.names.iter().filter_map(|name| Some(name.rsplit_once(": ")?.1.to_owned())));
    group.names.extend(short_names);
    group
}
