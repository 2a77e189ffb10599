//! `probe`: walks routes for real, with only the trust and the logins that the node will have.

mod attempt;
mod client;
mod fault;
mod tls;
mod token;

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use futures_util::stream::{self, StreamExt};

use self::attempt::Attempt;
pub use self::fault::Fault;
use crate::base::limits::CALLS_AT_ONCE;
use crate::commands::explain::ExplainedNode;
use crate::model::registry::Image;
use crate::os::pulls::{Hop, Puller, Route};
use crate::report::origin::Origin;
use crate::report::{Code, Findings, Severity};

#[derive(Clone)]
pub enum Outcome {
    /// What was shown.
    Passed(&'static str),
    Failed(Fault),
    /// Why it was not tried.
    Skipped(String),
}

pub struct Probe<'a> {
    pub subject: &'a ExplainedNode,
    pub routes: &'a [Route],
    pub reaches_upstreams: bool,
    pub deadline: Duration,
}

/// With no image, a mirror is tried only where it is one: its host may have no API at the usual place.
/// host-ctr has no login for most registries, which matters only where the node has it pull.
pub fn routes(subject: &ExplainedNode, images: &[Image]) -> Vec<Route> {
    let (mut routes, mirrors) = (subject.routes(images), mirror_hosts(subject));
    routes.retain(|route| {
        !(route.image.is_placeholder()
            && route.hops.last().is_some_and(|hop| hop.is_upstream(&route.image))
            && mirrors.contains(&route.image.registry))
    });
    let of_the_node: BTreeSet<String> = subject.machine.own_routes().into_iter().map(|it| it.image.registry).collect();
    routes.retain(|route| route.puller != Puller::HostContainers || of_the_node.contains(&route.image.registry));
    routes
}

fn mirror_hosts(subject: &ExplainedNode) -> BTreeSet<String> {
    let routes = subject.routes(&[]);
    let mirrors = routes.iter().flat_map(|route| route.hops.iter().filter(|hop| !hop.is_upstream(&route.image)));
    mirrors.map(|hop| hop.root.host.clone()).collect()
}

impl<'a> Probe<'a> {
    /// One outcome for each hop of each route. `progress` is told how many attempts of how many are done.
    pub fn run(&self, progress: impl Fn(usize, usize)) -> std::io::Result<Vec<Vec<Outcome>>> {
        let (configured, mirrors) = (self.subject.registries(), mirror_hosts(self.subject));
        let (mut attempts, mut known) = (Vec::new(), HashMap::new());
        let mut plan = |route: &'a Route, position: usize, hop: &'a Hop| {
            let is_configured = position == 0 && configured.contains(&route.image.registry);
            if hop.root.scheme.is_none() || hop.root.host.contains('<') {
                return Err("it has no name that could be tried");
            } else if hop.is_upstream(&route.image)
                && !(self.reaches_upstreams || is_configured || mirrors.contains(&hop.root.host))
            {
                return Err("an upstream is tried only with --upstream");
            }
            let attempt = Attempt::new(hop, &route.image, &self.subject.machine);
            Ok(*known.entry(attempt.identity()).or_insert_with(|| {
                attempts.push(attempt);
                attempts.len() - 1
            }))
        };
        let planned: Vec<Vec<Result<usize, &'static str>>> = (self.routes.iter())
            .map(|route| route.hops.iter().enumerate().map(|(position, hop)| plan(route, position, hop)).collect())
            .collect();
        let outcomes = self.run_concurrently(&attempts, progress)?;
        let outcome = |step: &Result<usize, _>| {
            step.map_or_else(|reason: &str| Outcome::Skipped(reason.to_owned()), |index| outcomes[index].clone())
        };
        Ok(planned.iter().map(|steps| steps.iter().map(outcome).collect()).collect())
    }

    fn run_concurrently(&self, attempts: &[Attempt], progress: impl Fn(usize, usize)) -> std::io::Result<Vec<Outcome>> {
        let mut outcomes: Vec<Outcome> =
            attempts.iter().map(|it| Outcome::Failed(fault::no_answer(it.host(), self.deadline))).collect();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let all = async {
            let each = stream::iter(attempts.iter().enumerate()).map(async |(index, it)| (index, it.run().await));
            let mut answers = std::pin::pin!(each.buffer_unordered(CALLS_AT_ONCE).enumerate());
            progress(0, attempts.len());
            while let Some((done, (index, result))) = answers.next().await {
                outcomes[index] = match (result, &self.subject.machine.fetched_at_boot) {
                    (Ok(shown), _) => Outcome::Passed(shown),
                    (Err(fault), Some(store)) if fault.code == Code::LoginNeeded => Outcome::Skipped(format!(
                        "it wants a login, and any login is fetched at boot from {store}; probe the spec to try that"
                    )),
                    (Err(fault), _) => Outcome::Failed(fault),
                };
                progress(done + 1, attempts.len());
            }
        };
        // What has no answer by then keeps the outcome that says so.
        let _ = runtime.block_on(async { tokio::time::timeout(self.deadline, all).await });
        runtime.shutdown_background();
        Ok(outcomes)
    }

    /// Each failure, on the line that caused its hop.
    pub fn report(&self, outcomes: &[Vec<Outcome>], file: &Origin, findings: &mut Findings) {
        for (route, outcomes) in self.routes.iter().zip(outcomes) {
            let steps = || route.hops.iter().zip(outcomes);
            let is_on_a_mirror =
                steps().any(|(hop, it)| matches!(it, Outcome::Passed(_)) && !hop.is_upstream(&route.image));
            for (hop, outcome) in steps() {
                let Outcome::Failed(Fault { code, message, hint }) = outcome else { continue };
                let of_login = hop.credential.as_ref().map(|credential| &credential.origin);
                let of_ca = hop.tls.cas.first().map(|pem| &pem.origin);
                let origin = match code {
                    Code::WrongLogin => of_login,
                    _ => hop.origin.as_ref().or(of_ca).or(of_login),
                };
                let finding = findings.add(*code, origin.unwrap_or(file), message).hint(hint);
                if is_on_a_mirror && matches!(code, Code::NoSuchImage | Code::NoSuchProject) {
                    finding.with_severity(Severity::Warning);
                }
            }
            if let Some(reason) = route.cannot_start.as_ref().filter(|_| route.hops.is_empty()) {
                findings
                    .add(Code::NoEffect, file, format!("`{}` cannot be pulled: {reason}", route.image))
                    .with_severity(Severity::Error);
            }
        }
        let is_all_known = self.subject.machine.fetched_at_boot.is_none();
        if is_all_known && outcomes.iter().flatten().all(|outcome| matches!(outcome, Outcome::Skipped(_))) {
            findings.add(Code::NoEffect, file, "nothing was tried, since no mirror or registry is configured for this");
        }
    }
}
