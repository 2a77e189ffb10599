//! Gives the documents that are specs their findings and their nodes.

use std::collections::HashSet;
use std::sync::Arc;

use super::versions::{self, CheckedVersion};
use super::{Inspection, Purpose, secrets};
use crate::model::Target;
use crate::pipeline::consumer::Operator;
use crate::pipeline::members::{self, Member};
use crate::pipeline::{self, Job};
use crate::request::RunOptions;
use crate::resolve::{ReadLevel, Sources};
use crate::source::Origin;

/// The specs of a run, which go through the pipeline together so that a secret is fetched once.
#[derive(Default)]
pub struct Specs {
    jobs: Vec<Job>,
    /// For each spec, the index of its inspection, its place in a fleet, and the number of its jobs.
    owners: Vec<(usize, Option<Member>, usize)>,
}

impl Specs {
    pub fn add(&mut self, index: usize, member: Option<Member>, versions: Vec<Job>) {
        self.owners.push((index, member, versions.len()));
        self.jobs.extend(versions);
    }

    pub fn run(mut self, inspections: &mut [Inspection], options: &RunOptions, purpose: Purpose) {
        let slowest = self.jobs.iter().map(|job| &job.options.stores).max_by_key(|stores| stores.deadline);
        let mut sources = Sources::new(&*options.load.system, slowest.unwrap_or(&options.stores).clone());
        sources.reader.reads_secret_files = purpose == Purpose::Compare;
        for job in &mut self.jobs {
            job.keeps_node = purpose != Purpose::Check || !job.options.policies.is_empty();
            job.read_level = if let Purpose::View(level) = purpose { level } else { ReadLevel::Offline };
        }
        let renderings = pipeline::run(&mut self.jobs, &mut sources, &Operator);
        let members = self.owners.iter().flat_map(|(_, member, jobs)| std::iter::repeat_n(member.as_ref(), *jobs));
        members::refuse_shared_stores(members.map(|member| member?.name()), &mut self.jobs, &renderings);
        let (mut results, mut searched) = (self.jobs.into_iter().zip(renderings), HashSet::new());
        for (index, member, count) in self.owners {
            let (inspection, mut versions) = (&mut inspections[index], Vec::new());
            if let Some(source) = &mut inspection.source {
                let file = member
                    .as_ref()
                    .map_or_else(|| inspection.entry.origin.clone(), |it| Origin::named(it.input.name()));
                source.spec = Some((file, member.and_then(|member| member.in_fleet)));
            }
            for (job, mut rendering) in results.by_ref().take(count) {
                inspection.acceptance = job.acceptance();
                if let Some(source) = inspection.source.as_mut().filter(|_| !job.options.policies.is_empty()) {
                    source.files.extend(job.spec.files.first().cloned());
                    source.nodes.push(job.possible_node(rendering.as_mut()));
                }
                if purpose.finds_secrets() {
                    inspection.literal_secrets.extend(secrets::in_spec(&job, &mut searched));
                }
                let (Job { spec, options, findings, .. }, is_whole) = (job, rendering.is_some());
                if let Some(mut rendering) = rendering {
                    inspection.entry.target =
                        Target { os: Some(rendering.os), via: Some(rendering.via), ..rendering.target.clone() };
                    match purpose {
                        Purpose::Check => {}
                        Purpose::View(_) => inspection.nodes.extend(rendering.take_view()),
                        Purpose::Compare => inspection.renderings.push(rendering),
                    }
                }
                (inspection.hosts, inspection.options) = (spec.hosts(), options);
                inspection.has_holes |= spec.unknown_values.versions > 0;
                inspection.variable_places = spec.variable_places;
                let holes =
                    spec.unknown_values.files.iter().map(|file| (Arc::clone(file), 0..file.text().len())).collect();
                versions.push(CheckedVersion::new(holes, findings, is_whole));
            }
            versions::merge(versions, &inspection.entry.origin, &mut inspection.findings);
        }
    }
}
