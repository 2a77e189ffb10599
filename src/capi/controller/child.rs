//! The process in which one tenant's specs are rendered. The kernel limits it, whatever a template finds to do.
//!
//! Each message is a line of JSON. It is sent a [`RenderRequest`], answers with what it wants from stores,
//! is sent those values, and answers with the data. Then it waits for the next.

use std::convert::Infallible;
use std::io::{BufRead, Lines, Write};
use std::path::Path;

use rustix::process::{Resource, Rlimit, setrlimit};
use serde::{Deserialize, Serialize};

use super::Arc;
use super::status::Reason;
use crate::base::{HostSystem, ReadError, base64};
use crate::capi::consumer::ClusterApi;
use crate::deliver::{Output, Rendering};
use crate::load::template::variables::Variables;
use crate::load::{Input, LoadOptions};
use crate::model::{Encoding, Os};
use crate::os::boot::StoredSecrets;
use crate::pipeline::Job;
use crate::report::{Code, Problem, Severity, machine};
use crate::request::Request;
use crate::resolve::{Sources, Wanted};
use crate::stores::Fetched;

/// The CPU time that one spec gets at least.
pub const CPU_SECONDS: u64 = 2;
/// A process that has worked this long gets no further spec.
pub const RETIRE_AFTER_SECONDS: u64 = 1;
pub const MEMORY_MIB: u64 = 128;
/// A Secret may hold 1 MiB.
const MAX_DATA: usize = 1_000_000;

#[derive(Deserialize, Serialize)]
pub struct RenderRequest {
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
    let cpu = CPU_SECONDS + RETIRE_AFTER_SECONDS;
    for (resource, limit) in [(Resource::Cpu, cpu), (Resource::Data, MEMORY_MIB << 20), (Resource::Core, 0)] {
        setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) }).ok()?;
    }
    let mut lines = std::io::stdin().lock().lines();
    loop {
        serve(&mut lines)?;
    }
}

/// A tenant's spec reads neither the controller's files nor its environment.
struct NoAccess;

const FORBIDDEN: ReadError = ReadError::Forbidden("no spec may read the controller's files or variables");

impl HostSystem for NoAccess {
    fn read(&self, _: &Path) -> Result<Vec<u8>, ReadError> {
        Err(FORBIDDEN)
    }

    fn variable(&self, _: &str) -> Result<Option<Vec<u8>>, ReadError> {
        Err(FORBIDDEN)
    }
}

fn send(reply: &Reply) -> Option<()> {
    std::io::stdout().write_all(format!("{}\n", serde_json::json!(reply)).as_bytes()).ok()
}

fn serve(lines: &mut Lines<impl BufRead>) -> Option<()> {
    let request: RenderRequest = serde_json::from_str(&lines.next()?.ok()?).ok()?;
    let load = LoadOptions {
        layers: vec![Input::memory("spec.tera", request.template)],
        variables: request.variables,
        system: Arc::new(NoAccess),
        ..LoadOptions::default()
    };
    let options =
        Request { load, encoding: request.gzip.then_some(Encoding::Gzip), ..Request::default() }.into_options();
    let mut sources = Sources::fetched_by(&NoAccess, |wanted| {
        let gone = Problem::new(Code::StoreUnreachable, "was not sent by the controller", "wait for the next try");
        ask_controller(wanted, lines).unwrap_or_else(|| vec![Err(gone); wanted.len()])
    });
    // A tenant's findings are read by more people than its Secrets are.
    sources.reader.are_always_secret = true;
    let mut job = Job::load(&Input::memory("<cluster>", request.join), &options);
    let rendering = job.run(&mut sources, &ClusterApi);
    send(&finish(job, rendering))
}

fn ask_controller(wanted: &Wanted, lines: &mut Lines<impl BufRead>) -> Option<Vec<Fetched>> {
    let without_field = wanted.values().filter_map(|source| source.written().split('#').next());
    send(&Reply::Wants(without_field.map(str::to_owned).collect()))?;
    let values: Vec<String> = serde_json::from_str(&lines.next()?.ok()?).ok()?;
    values.iter().map(|value| Some(Ok(base64::decode(value)?.into()))).collect()
}

fn finish(mut job: Job, rendering: Option<Rendering>) -> Reply {
    let Job { spec, findings, .. } = &mut job;
    let origin = &spec.root.get("target").unwrap_or(&spec.root).origin;
    let mut data = Vec::new();
    match rendering {
        Some(Rendering { stored: Some(StoredSecrets { store, .. }), .. }) => {
            let message = "the controller publishes no document for a node to fetch at boot";
            let hint = "remove `[secrets]`, or use `bootdata publish` with `bootdata capi secret`";
            findings.add(Code::InvalidSpec, &store.origin, message).hint(hint);
        }
        Some(Rendering { os: Os::Bottlerocket, output: Output::Bytes(bytes), .. }) => data = bytes,
        Some(_) => {
            let message = "the controller serves only Bottlerocket";
            findings.add(Code::InvalidSpec, origin, message).hint("for other OSes, see `bootdata capi secret`");
        }
        None => {}
    }
    if data.len() > MAX_DATA {
        findings.add(Code::Inexpressible, origin, "the data is larger than a Secret may be");
    }
    let report = job.into_report();
    if report.passed() {
        return Reply::Rendered(
            base64::encode(data),
            machine::short(&report, |severity| severity == Severity::Warning),
        );
    }
    let reasons = [(Code::SourceForbidden, Reason::SourceForbidden), (Code::PastLimit, Reason::TemplateTooCostly)];
    let found = reasons.into_iter().find(|(code, _)| report.findings().iter().any(|it| it.is(*code)));
    let reason = found.map_or(Reason::InvalidSpec, |(_, reason)| reason);
    Reply::Refused(reason, machine::short(&report, |severity| severity == Severity::Error))
}
