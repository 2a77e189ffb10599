//! `explain`: where a node's pulls go, from a spec, from user data, or from the node's own files.

pub mod json;
pub mod text;

use std::collections::BTreeSet;

use crate::commands::options::Options;
use crate::commands::pipeline::{self, Contents, Job};
use crate::document::Node;
use crate::ingest::user_data::{NOT_USER_DATA, NodeFiles};
use crate::ingest::{finished, unwrap};
use crate::load::input::Input;
use crate::model::registry::{Image, login_name};
use crate::model::target::{Os, Target};
use crate::model::version::Version;
use crate::os::bottlerocket::{self, boot};
use crate::os::pulls::{PullConfig, Puller, Route};
use crate::plan::size::RouteTotals;
use crate::report::origin::{Origin, SourceFile};
use crate::report::{Code, Findings};
use crate::resolve::{ReadScope, Sources};
use crate::secret::Text;

/// A node, as far as it is known.
pub struct ExplainedNode {
    pub machine: PullConfig,
    /// The hosts under a spec's `[registries]`, of which the output may keep no trace.
    pub hosts: Vec<String>,
}

impl ExplainedNode {
    /// `None` if a fault was reported. Finished user data is explained despite its faults, where that can be done.
    pub fn load(
        input: &Input,
        options: &Options,
        containerd: Option<Version>,
        access: ReadScope,
    ) -> (Option<Self>, Findings) {
        let mut findings = options.findings();
        let Some(bytes) = input.read_or_report(&mut findings) else { return (None, findings) };
        let mut job = Job::load(&Input::memory(input.path(), &*bytes), options);
        if !job.spec.uses_extensions {
            drop(job);
            let machine = from_user_data(input, &bytes, &options.target, containerd, &mut findings);
            let subject = machine.map(|machine| Self { machine, hosts: Vec::new() });
            return (subject.and_then(|it| it.within_limits(&Origin::named(input.name()), &mut findings)), findings);
        }
        let mut sources = Sources::default();
        pipeline::fetch([(&job.spec, access)].into_iter(), options, &mut sources);
        let assembled = job.assemble(options, access, &mut sources).filter(|_| job.findings.passes(false));
        job.findings.withdraw_notes();
        let machine = assembled.and_then(|assembled| match assembled.contents {
            Contents::Settings(settings) => Some(bottlerocket::pulls::read(settings, &assembled.target)),
            Contents::OtherOs(emitted, _) => {
                let given = NodeFiles::emitted(&emitted, &mut job.findings);
                given.into_pull_config(&assembled.target, containerd, &mut job.findings)
            }
        });
        let hosts = job.spec.root.entries_at("registries").map(|(host, _)| login_name(host).to_owned()).collect();
        (machine.map(|machine| Self { machine, hosts }), job.findings)
    }

    pub fn registries(&self) -> BTreeSet<String> {
        self.machine.registries().into_iter().chain(self.hosts.iter().cloned()).collect()
    }

    /// With no image, those of every registry that has an entry, and the node's own.
    pub fn routes(&self, images: &[Image]) -> Vec<Route> {
        if !images.is_empty() {
            return images.iter().flat_map(|image| self.machine.routes(image)).collect();
        }
        self.routes_of_registries().chain(self.machine.own_routes()).collect()
    }

    fn routes_of_registries(&self) -> impl Iterator<Item = Route> {
        let each = self.registries().into_iter().flat_map(|registry| self.machine.routes(&Image::any_on(&registry)));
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

fn from_user_data(
    input: &Input,
    bytes: &[u8],
    target: &Target,
    containerd: Option<Version>,
    findings: &mut Findings,
) -> Option<PullConfig> {
    let file = Origin::named(input.name());
    let unwrapped = unwrap::unwrap(bytes, &file, findings)?;
    if let Some(given) = NodeFiles::read(&input.name(), &unwrapped.text, findings) {
        return given.into_pull_config(target, containerd, findings);
    }
    if target.os() != Os::Bottlerocket {
        findings.add(Code::WrongFormat, &file, NOT_USER_DATA);
    }
    if !findings.passes(false) {
        return None;
    }
    let settings =
        finished::check(SourceFile::new(input.name(), unwrapped.text), unwrapped.compressed, target, findings)?;
    let fetched_at_boot = boot::applied_stores(&settings).next().and_then(Node::text).map(Text::redacted);
    Some(PullConfig { fetched_at_boot, ..bottlerocket::pulls::read(settings, target) })
}
