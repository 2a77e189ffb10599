//! `explain`: where a node's pulls go, from a spec, from user data, or from the node's own files.

pub mod json;
pub mod settings;
pub mod text;

use std::collections::BTreeSet;

use crate::inspect::Inspection;
use crate::model::Version;
use crate::model::registry::Image;
use crate::os::pulls::{PullConfig, Puller, Route};
use crate::os::view::NodeView;
use crate::report::{Code, Finding, Findings, Severity};
use crate::resolve::RouteTotals;
use crate::source::Origin;

/// A node, as far as it is known.
pub struct ExplainedNode {
    pub pulls: PullConfig,
    /// The hosts under a spec's `[registries]`, of which the output may keep no trace.
    pub hosts: Vec<String>,
    /// Whether a template fills in some of its values later.
    #[cfg_attr(not(feature = "probe"), expect(dead_code, reason = "only `probe` needs real values"))]
    pub has_holes: bool,
}

/// Any key or number of a value that Terraform marks as sensitive may be the secret, so nothing of it is shown.
pub fn withhold_sensitive(inspection: &mut Inspection) {
    if inspection.entry.origin.is_in_secret_file() && !inspection.nodes.is_empty() {
        inspection.nodes.clear();
        let message = "this user data is not shown, because the plan marks it as sensitive";
        inspection.unchecked = Some(Finding::new(Code::NotChecked, &inspection.entry.origin, message));
    }
}

/// Makes sure that the findings say why a document gives no result. For the only document of a run, that is an error.
pub fn report_no_result(inspection: &mut Inspection, is_alone: bool) {
    if let Some(reason) = inspection.unchecked.take() {
        inspection.findings.push(reason);
    }
    if is_alone && !inspection.findings.has_errors() {
        inspection.findings.for_each(|finding| {
            if finding.is(Code::NotChecked) {
                finding.recode(Code::NoUserData);
            }
        });
    }
}

/// Drops the notes, since the result shows what they would say, except those about what is not known.
pub fn drop_notes(findings: &mut Findings) {
    findings.retain(|finding| finding.severity() > Severity::Note || finding.is(Code::NotChecked));
}

impl ExplainedNode {
    /// Finished user data is explained despite its faults, where that can be done. `containerd` is the stated release
    /// of that program.
    pub fn take_all(inspection: &mut Inspection, containerd: Option<Version>) -> Vec<Self> {
        let (is_spec, Inspection { entry, nodes, findings, hosts, has_holes, acceptance, .. }) =
            (inspection.is_spec(), inspection);
        if is_spec {
            drop_notes(findings);
            if findings.may_stop_node(acceptance) {
                return Vec::new();
            }
        }
        let explain = |node: NodeView| {
            let node =
                Self { pulls: node.pull_config(containerd, findings)?, hosts: hosts.clone(), has_holes: *has_holes };
            if is_spec { Some(node) } else { node.within_limits(&entry.origin, findings) }
        };
        nodes.drain(..).filter_map(explain).collect()
    }

    pub fn new(pulls: PullConfig, hosts: Vec<String>) -> Self {
        Self { pulls, hosts, has_holes: false }
    }

    pub fn registries(&self) -> BTreeSet<String> {
        self.pulls.containerd().registries().into_iter().chain(self.hosts.iter().cloned()).collect()
    }

    /// Returns the routes of `images`. With none, it returns those of every registry that has an entry, and the node's
    /// own.
    pub fn routes(&self, images: &[Image]) -> Vec<Route> {
        if !images.is_empty() {
            return images.iter().flat_map(|image| self.pulls.routes(image)).collect();
        }
        self.routes_of_registries().chain(self.pulls.own_routes()).collect()
    }

    fn routes_of_registries(&self) -> impl Iterator<Item = Route> {
        let each = self.registries().into_iter().flat_map(|registry| self.pulls.routes(&Image::any_on(&registry)));
        each.filter(|route| route.puller != Puller::HostContainers)
    }

    /// Reports routes that are too many to hold at once. A spec's are bounded before they are made.
    fn within_limits(self, file: &Origin, findings: &mut Findings) -> Option<Self> {
        let mut size = RouteTotals::default();
        let fits = self.routes_of_registries().all(|route| route.add_to(&mut size).check(file, findings));
        fits.then_some(self)
    }
}
