//! `explain`: where a node's pulls go, from a spec, from user data, or from the node's own files.

pub mod json;
pub mod settings;
pub mod text;

use std::collections::BTreeSet;

use crate::discover::{self, Document, Ingested, Kind, NOT_USER_DATA};
use crate::document::Node;
use crate::load::{Input, Spec};
use crate::model::registry::{Image, login_name};
use crate::model::{Os, Version};
use crate::os::bottlerocket::{self, boot};
use crate::os::pulls::{PullConfig, Puller, Route};
use crate::pipeline::members::{self, Member};
use crate::pipeline::{self, Job};
use crate::report::{Code, Findings};
use crate::request::Options;
use crate::resolve::{ReadLevel, ResolvedSpec, RouteTotals, Sources};
use crate::secret::Text;
use crate::source::Origin;

/// A node, as far as it is known.
pub struct ExplainedNode {
    pub pulls: PullConfig,
    /// The hosts under a spec's `[registries]`, of which the output may keep no trace.
    pub hosts: Vec<String>,
}

impl ExplainedNode {
    /// Gives no node if a fault was reported. Finished user data is explained despite its faults, where that can be done.
    /// `containerd` is the stated release of that program.
    pub fn load(
        input: &Input,
        options: &Options,
        containerd: Option<Version>,
        read_level: ReadLevel,
    ) -> (Option<Self>, Findings) {
        let mut findings = options.findings();
        match discover::read(input, &options.load, &mut findings) {
            Some(Ingested::Spec(spec)) => {
                let mut jobs = [Job { read_level, ..Job::new(spec, findings, options) }];
                let node = Self::of_specs(&mut jobs, &mut options.sources(), containerd).pop().flatten();
                let [job] = jobs;
                (node, job.findings)
            }
            Some(Ingested::Document(document)) => {
                let pulls = of_user_data(&document, options, containerd, &mut findings);
                let node = pulls.map(|pulls| Self { pulls, hosts: Vec::new() });
                (node.and_then(|node| node.within_limits(&document.origin, &mut findings)), findings)
            }
            None => (None, findings),
        }
    }

    /// Returns the node and the findings of each of a fleet's members.
    pub fn of_members(
        members: &[Member],
        containerd: Option<Version>,
        read_level: ReadLevel,
    ) -> Vec<(Option<Self>, Findings)> {
        let mut jobs = members::load_all(members);
        jobs.iter_mut().for_each(|job| job.read_level = read_level);
        let nodes = members::sources(members).map(|mut sources| Self::of_specs(&mut jobs, &mut sources, containerd));
        nodes.into_iter().flatten().zip(jobs).map(|(node, job)| (node, job.findings)).collect()
    }

    fn of_specs(jobs: &mut [Job], sources: &mut Sources<'_>, containerd: Option<Version>) -> Vec<Option<Self>> {
        pipeline::resolve_then(jobs, sources, |job, resolved| Self::of_spec(job, resolved, containerd))
    }

    fn of_spec(job: &mut Job, resolved: ResolvedSpec, containerd: Option<Version>) -> Option<Self> {
        let node = pipeline::configure(resolved, job);
        // The routes show what the notes would say.
        job.findings.drop_notes();
        if job.findings.may_stop_node() {
            return None;
        }
        let pulls = node.emit_result.documents.into_pull_config(&node.target, containerd, &mut job.findings)?;
        Some(Self::new(pulls, &job.spec))
    }

    pub fn new(pulls: PullConfig, spec: &Spec) -> Self {
        Self { pulls, hosts: spec.root.entries_at("registries").map(|(host, _)| login_name(host).to_owned()).collect() }
    }

    pub fn registries(&self) -> BTreeSet<String> {
        self.pulls.registries().into_iter().chain(self.hosts.iter().cloned()).collect()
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
        let fits = self.routes_of_registries().all(|route| {
            size.routes += 1;
            size.hops += route.hops.len().saturating_sub(1);
            size.bytes += route.hops.iter().map(|hop| hop.root.host.len() + hop.root.path.len()).sum::<usize>();
            size.check(file, findings)
        });
        fits.then_some(self)
    }
}

fn of_user_data(
    document: &Document,
    options: &Options,
    containerd: Option<Version>,
    findings: &mut Findings,
) -> Option<PullConfig> {
    let target = &options.target;
    if matches!(document.kind, Kind::Mime | Kind::CloudConfig | Kind::Yaml | Kind::NodeClasses) {
        return document.node_files(findings)?.into_pull_config(target, containerd, findings);
    }
    if target.os() != Os::Bottlerocket {
        findings.add(Code::WrongFormat, &document.origin, NOT_USER_DATA);
    }
    if !findings.passes(false) {
        return None;
    }
    let checked = discover::bottlerocket::check(document.as_user_data(target), options.check_options(), findings)?;
    let fetched_at_boot = checked.node.iter().flat_map(boot::applied_stores).find_map(Node::text).map(Text::redacted);
    let settings = checked.settings;
    Some(PullConfig { fetched_at_boot, ..bottlerocket::pulls::read(settings, target) })
}
