//! What one document tells a policy: the nodes that it may give, and what is in doubt about them.

use std::path::PathBuf;

use strum::VariantArray;

use super::node_without_user_data;
use crate::discover::{Choice, Content, Document, GapKind, HostFormat, ImageOs, Recipient, UserData};
use crate::document::TextFormat;
use crate::model::{Os, Target};
use crate::os::node::written::Role;
use crate::os::talos;
use crate::os::view::{NodeState, NodeView};
use crate::pipeline::members::InFleet;
use crate::policy::{Doubt, PossibleNode};
use crate::report::{Code, Finding, Severity};
use crate::source::{Origin, holes};

#[derive(Default)]
pub struct NodeSource {
    pub nodes: Vec<PossibleNode>,
    /// For a spec, its file and its place in a fleet.
    pub spec: Option<(Origin, Option<InFleet>)>,
    /// The node of a group that gets nothing in its place.
    pub without_it: Option<PossibleNode>,
    pub may_be_absent: bool,
    pub recipients: Vec<Recipient>,
    pub files: Vec<PathBuf>,
    /// The OSes that its image may have.
    systems: Vec<Os>,
    /// What holds for each of its versions.
    doubts: Vec<Doubt>,
    pub is_node: bool,
    /// Whether it only stands in for what no document shows.
    pub gap: Option<GapKind>,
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
            is_node: document.target.os.is_some()
                || document.image_os.is_some()
                || matches!(document.host, HostFormat::NodeClass | HostFormat::Eksctl)
                || document.findings.iter().any(|finding| finding.severity() > Severity::Note),
            gap: document.gap,
            ..Self::default()
        };
        let unknown = |place, reason| PossibleNode::Unknown(source.systems.clone(), Doubt::may_override(place, reason));
        match &document.content {
            Content::Unknown => {
                let place = unchecked.or(document.findings.first()).map(Finding::origin);
                let reason = match document.gap {
                    Some(GapKind::UnknownUserData(reason)) => reason,
                    Some(GapKind::UnknownText) => "a part of its user data is not known here",
                    _ => "its user data is not known here",
                };
                let place = place.or(document.gap.map(|_| &document.origin));
                (source.nodes, source.is_node) = (vec![unknown(place, reason)], true);
            }
            Content::Empty => (source.nodes, source.is_node) = (vec![source.without_user_data(document)], true),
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
            source.without_it = Some(source.without_user_data(document));
        }
        source
    }

    fn without_user_data(&self, Document { origin, target, owner, .. }: &Document) -> PossibleNode {
        if let [os] = self.systems[..] {
            PossibleNode::Known(
                node_without_user_data(origin, &Target { os: Some(os), ..target.clone() }, owner),
                Vec::new(),
            )
        } else {
            PossibleNode::Unknown(
                self.systems.clone(),
                Doubt::may_override(None, "it has no user data, and its OS is not known"),
            )
        }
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
