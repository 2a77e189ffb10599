//! The process in which one tenant's specs are rendered. The kernel limits it, whatever a template finds to do.
//!
//! Each message is a line of JSON. It is sent a [`Request`], answers with what it wants from stores,
//! is sent those values, and answers with the data. Then it waits for the next.

use std::convert::Infallible;
use std::io::{BufRead, Lines, Write};

use rustix::process::{Resource, Rlimit, setrlimit};
use serde::{Deserialize, Serialize};

use super::status::Reason;
use crate::base::base64;
use crate::commands::options::Options;
use crate::commands::pipeline::{self, Job};
use crate::deliver::Output;
use crate::load::input::Input;
use crate::load::spec::LoadOptions;
use crate::load::template::variables::Variables;
use crate::model::encoding::Encoding;
use crate::model::source::Location;
use crate::model::target::Os;
use crate::report::{Code, Severity, machine};
use crate::resolve::Sources;

/// For one spec, at least.
pub const CPU_SECONDS: u64 = 2;
/// A process that has worked this long gets no further spec.
pub const SHIFT_SECONDS: u64 = 1;
pub const MEMORY_MIB: u64 = 128;
/// A Secret may hold 1 MiB.
const MAX_DATA: usize = 1_000_000;

#[derive(Deserialize, Serialize)]
pub struct Request {
    /// The settings that join the cluster, as TOML.
    pub join: String,
    pub template: String,
    pub variables: Variables,
    pub gzip: bool,
}

#[derive(Deserialize, Serialize)]
pub enum Reply {
    Wants(Vec<String>),
    /// The data in base64, and the warnings.
    Rendered(String, String),
    Refused(Reason, String),
}

/// Ends if the limits cannot be set, or the controller has gone.
pub fn run() -> Option<Infallible> {
    let cpu = CPU_SECONDS + SHIFT_SECONDS;
    for (resource, limit) in [(Resource::Cpu, cpu), (Resource::Data, MEMORY_MIB << 20), (Resource::Core, 0)] {
        setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) }).ok()?;
    }
    let mut lines = std::io::stdin().lock().lines();
    loop {
        serve(&mut lines)?;
    }
}

fn serve(lines: &mut Lines<impl BufRead>) -> Option<()> {
    let reply = |reply: &Reply| std::io::stdout().write_all(format!("{}\n", serde_json::json!(reply)).as_bytes()).ok();
    let request: Request = serde_json::from_str(&lines.next()?.ok()?).ok()?;
    let options = Options {
        load: LoadOptions {
            layers: vec![Input::memory("spec.tera", request.template)],
            variables: request.variables,
            is_sealed: true,
            ..LoadOptions::default()
        },
        encoding: Encoding { gzip: request.gzip, base64: false },
        is_for_cluster_api: true,
        ..Options::default()
    };
    let (job, mut sources) = (Job::load(&Input::memory("<cluster>", request.join), &options), Sources::sealed());
    let access = job.access(&options);
    pipeline::find_needed_sources([(&job.spec, access)].into_iter(), &options, &mut sources);
    let (wanted, named) = (sources.take_wanted(), job.spec.root.sources());
    if !wanted.is_empty() {
        let written =
            |stored| named.iter().find(|it| matches!(&it.location, Location::Store(other) if other == stored));
        let without_field = wanted.iter().filter_map(|stored| written(stored)?.written().split('#').next());
        reply(&Reply::Wants(without_field.map(str::to_owned).collect()))?;
        let values: Vec<String> = serde_json::from_str(&lines.next()?.ok()?).ok()?;
        for (stored, value) in wanted.into_iter().zip(values) {
            sources.supply(stored, base64::decode(&value)?);
        }
    }
    reply(&finish(job, &options, &mut sources))
}

fn finish(mut job: Job, options: &Options, sources: &mut Sources) -> Reply {
    let built = job.build(options, job.access(options), sources);
    let origin = job.spec.root.get("target").unwrap_or(&job.spec.root).origin.clone();
    if let Some((store, _)) = built.as_ref().and_then(|built| built.boot.as_ref()) {
        job.findings
            .add(Code::InvalidSpec, &store.origin, "the controller publishes no document for a node to fetch at boot")
            .hint("take `[secrets]` out, or use `bootdata publish` with `bootdata capi secret`");
    }
    let data = match built.map(|built| (built.os, built.output)) {
        Some((Os::Bottlerocket, Output::Bytes(data))) => data,
        other => {
            if other.is_some() {
                job.findings
                    .add(Code::InvalidSpec, &origin, "the controller serves only Bottlerocket")
                    .hint("for others, see `bootdata capi secret`");
            }
            Vec::new()
        }
    };
    if data.len() > MAX_DATA {
        job.findings.add(Code::Inexpressible, &origin, "the data is larger than a Secret may be");
    }
    let reason = if job.findings.has(Code::SourceForbidden) {
        Reason::SourceForbidden
    } else if job.findings.has(Code::PastLimit) {
        Reason::TemplateTooCostly
    } else {
        Reason::InvalidSpec
    };
    let report = job.findings.into_report(false);
    if report.passed() {
        return Reply::Rendered(
            base64::encode(data),
            machine::short(&report, |severity| severity == Severity::Warning),
        );
    }
    Reply::Refused(reason, machine::short(&report, |severity| severity == Severity::Error))
}
