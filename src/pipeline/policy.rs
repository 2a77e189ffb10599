//! Presents a spec to its policies.

use std::path::PathBuf;

use strum::VariantArray;

use super::Job;
use super::members::InFleet;
use crate::deliver::Rendering;
use crate::model::Os;
use crate::policy::{Doubt, NodeGroup, PossibleNode, judge};
use crate::source::{Origin, holes};

impl Job {
    /// The node that its `rendering` gives.
    pub fn possible_node(&self, rendering: Option<&mut Rendering>) -> PossibleNode {
        let os = rendering.as_ref().map(|it| it.os).or(self.options.target.os);
        // A part of the spec is missing from the output.
        let Some(view) = rendering.filter(|_| !self.findings.has_blocking_errors()).and_then(Rendering::take_view)
        else {
            let systems = os.map_or_else(|| Os::VARIANTS.to_vec(), |os| vec![os]);
            return PossibleNode::Unknown(systems, Doubt::may_override(None, "the spec cannot be rendered"));
        };
        let has_open_lines = self.spec.unknown_values.files.iter().any(|file| holes::stands_for_lines(file.text()));
        let has_open_target =
            self.spec.root.get("target").is_some_and(|it| it.get("os").is_some()) && view.target.os.is_none();
        let doubts = [
            has_open_lines.then(|| Doubt::may_add(None, "a variable that is not set here may add lines to the spec")),
            has_open_target.then(|| Doubt::may_override(None, "its OS is not known here")),
        ];
        PossibleNode::Known(view, doubts.into_iter().flatten().collect())
    }

    /// Adds the findings of its policies, if it has any. `member` is its place in a fleet.
    pub fn enforce_policies(&mut self, rendering: &mut Rendering, member: Option<&InFleet>) {
        if self.options.policies.is_empty() || self.findings.has_blocking_errors() {
            return;
        }
        let node = self.possible_node(Some(rendering));
        let group = group_of_spec(&Origin::named(self.spec.root.origin.file_name()), member, vec![&node]);
        let findings = judge(&self.options.policies, &group).into_iter().flat_map(|outcome| outcome.findings);
        findings.for_each(|finding| self.findings.push(finding));
    }
}

/// The group of the spec in the file `spec`, which may give each of `nodes`.
pub fn group_of_spec<'a>(spec: &Origin, member: Option<&InFleet>, nodes: Vec<&'a PossibleNode>) -> NodeGroup<'a> {
    let fleet = member.map(|member| member.fleet.path().to_owned());
    NodeGroup {
        origin: member.map_or(spec, |member| &member.group_origin).clone(),
        label: None,
        names: member.iter().map(|member| member.name.to_string()).collect(),
        files: fleet.into_iter().chain([PathBuf::from(spec.file_name())]).collect(),
        parts: vec![nodes],
        is_node: true,
    }
}
