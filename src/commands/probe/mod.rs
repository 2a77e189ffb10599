//! `probe`: walks routes for real, with only the trust and the logins that the node will have.

mod attempt;
mod client;
mod fault;
mod proxy;
mod tls;
mod token;

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};

use futures_util::stream::{self, StreamExt};
use indexmap::IndexSet;

use self::attempt::Attempt;
use self::proxy::Requests;
use super::explain::ExplainedNode;
use crate::base::digest::sha256;
use crate::base::limits::CALLS_AT_ONCE;
use crate::base::reason;
use crate::model::registry::Image;
use crate::os::pulls::{Hop, Puller, Route};
use crate::report::Finding;
use crate::report::{Code, Findings, Problem};
use crate::source::Origin;
use crate::source::holes;
use crate::stores::StoreOptions;

#[derive(Clone)]
pub enum Outcome {
    /// The hop works, and this says what the attempt proved.
    Passed(&'static str),
    Failed(Problem),
    /// The hop was not tried, for this reason.
    Skipped(String),
}

/// What became of one hop.
#[derive(Clone)]
pub struct HopResult {
    pub outcome: Outcome,
    pub requests: Requests,
}

pub struct Probe<'a> {
    pub node: &'a ExplainedNode,
    pub routes: &'a [Route],
    pub reaches_upstreams: bool,
    pub options: &'a StoreOptions,
}

/// The outcomes for the nodes that were probed so far, so that nodes which pull alike are probed once.
#[derive(Default)]
pub struct KnownOutcomes(HashMap<String, Vec<HopResult>>);

/// Reports each mirror and registry of `node` that does not answer, or that refuses its login.
pub fn try_logins(
    node: &ExplainedNode,
    options: &StoreOptions,
    known: &mut KnownOutcomes,
    file: &Origin,
    findings: &mut Findings,
) {
    let probe = Probe { node, routes: &routes(node, &[]), reaches_upstreams: false, options };
    match probe.run(known) {
        Ok(outcomes) => probe.report(&outcomes, file, findings),
        Err(error) => {
            findings.push(Finding::new(Code::StoreUnreachable, file, format!("cannot probe: {}", reason(&error))))
        }
    }
}

/// With no image, a mirror is tried only where it is one: its host may have no API at the usual place.
/// host-ctr has no login for most registries, which matters only where the node has it pull.
pub fn routes(node: &ExplainedNode, images: &[Image]) -> Vec<Route> {
    let (mut routes, mirrors) = (node.routes(images), mirror_hosts(node));
    routes.retain(|route| {
        !(route.image.is_placeholder()
            && route.hops.last().is_some_and(|hop| hop.is_upstream(&route.image))
            && mirrors.contains(&route.image.registry))
    });
    let of_the_node: BTreeSet<String> = node.pulls.own_routes().into_iter().map(|it| it.image.registry).collect();
    routes.retain(|route| route.puller != Puller::HostContainers || of_the_node.contains(&route.image.registry));
    routes
}

fn mirror_hosts(node: &ExplainedNode) -> BTreeSet<String> {
    let routes = node.routes(&[]);
    let mirrors = routes.iter().flat_map(|route| route.hops.iter().filter(|hop| !hop.is_upstream(&route.image)));
    mirrors.map(|hop| hop.root.host.clone()).collect()
}

impl<'a> Probe<'a> {
    /// Returns an outcome for each hop of each route.
    pub fn run(&self, earlier: &mut KnownOutcomes) -> std::io::Result<Vec<Vec<HopResult>>> {
        let (configured, mirrors) = (self.node.registries(), mirror_hosts(self.node));
        let (mut attempts, mut known) = (Vec::new(), HashMap::new());
        let mut plan = |route: &'a Route, position: usize, hop: &'a Hop| {
            let is_configured = position == 0 && configured.contains(&route.image.registry);
            if hop.is_blocked {
                return Err("the node blocks this upstream");
            } else if hop.root.scheme.is_none() || hop.root.host.contains('<') {
                return Err("it has no name that could be tried");
            } else if self.depends_on_hole(hop) {
                return Err("its address, login or CA is filled in later");
            } else if hop.is_upstream(&route.image)
                && !(self.reaches_upstreams || is_configured || mirrors.contains(&hop.root.host))
            {
                return Err("an upstream is tried only with --upstream");
            }
            let attempt = Attempt::new(hop, &route.image, &self.node.pulls);
            Ok(*known.entry(attempt.identity()).or_insert_with(|| {
                attempts.push(attempt);
                attempts.len() - 1
            }))
        };
        let planned: Vec<Vec<Result<usize, &'static str>>> = (self.routes.iter())
            .map(|route| route.hops.iter().enumerate().map(|(position, hop)| plan(route, position, hop)).collect())
            .collect();
        let outcomes = match earlier.0.entry(self.fingerprint(&attempts)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(self.run_concurrently(&attempts)?),
        };
        let outcome = |step: &Result<usize, _>| {
            let skipped =
                |reason: &str| HopResult { outcome: Outcome::Skipped(reason.to_owned()), requests: Requests::new() };
            step.map_or_else(skipped, |index| outcomes[index].clone())
        };
        Ok(planned.iter().map(|steps| steps.iter().map(outcome).collect()).collect())
    }

    /// Whether trying `hop` needs a value that a template fills in later.
    fn depends_on_hole(&self, hop: &Hop) -> bool {
        let pulls = &self.node.pulls;
        let login = hop.credential.iter().flat_map(|credential| credential.login.parts()).map(|(_, text)| text);
        let pems = hop.tls.files().chain(&pulls.trusted).filter_map(|pem| pem.content.as_ref()?.text());
        let proxy = pulls.proxy.iter().filter_map(|proxy| proxy.url(hop.root.scheme?)?.text());
        let is_unknown = |text: &str| text.is_empty() || text.contains(holes::OPENING);
        self.node.has_holes
            && (is_unknown(&hop.root.to_string())
                || login.chain(pems).chain(proxy).any(|text| text.expose().is_none_or(is_unknown)))
    }

    /// The same for two nodes only if they make the same attempts, with the same logins and certificates.
    fn fingerprint(&self, attempts: &[Attempt]) -> String {
        let (pulls, hops) = (&self.node.pulls, self.routes.iter().flat_map(|route| &route.hops));
        let logins = hops
            .clone()
            .flat_map(|hop| &hop.credential)
            .flat_map(|it| it.login.parts().into_iter().map(|(_, part)| (&it.name, part)));
        let files = hops.flat_map(|hop| hop.tls.files()).chain(&pulls.trusted).chain(&pulls.distrusted);
        let contents = logins.chain(files.filter_map(|pem| Some((&pem.name, pem.content.as_ref()?.text()?))));
        let contents: IndexSet<_> = contents.map(|(name, text)| (name, text.expose())).collect();
        let proxy = pulls
            .proxy
            .as_ref()
            .map(|proxy| ([&proxy.https, &proxy.http].map(|url| url.as_ref()?.expose()), &proxy.exclusions));
        let attempts: Vec<String> = attempts.iter().map(Attempt::identity).collect();
        sha256(format!("{:?}", (attempts, contents, proxy, &pulls.fetched_at_boot)))
    }

    fn run_concurrently(&self, attempts: &[Attempt]) -> std::io::Result<Vec<HopResult>> {
        let StoreOptions { deadline, on_progress: progress, .. } = *self.options;
        let mut outcomes: Vec<Outcome> =
            attempts.iter().map(|it| Outcome::Failed(fault::no_answer(it.host(), deadline))).collect();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let all = async {
            let each = stream::iter(attempts.iter().enumerate()).map(async |(index, it)| (index, it.run().await));
            let mut answers = std::pin::pin!(each.buffer_unordered(CALLS_AT_ONCE).enumerate());
            progress(0, attempts.len());
            while let Some((done, (index, result))) = answers.next().await {
                outcomes[index] = match (result, &self.node.pulls.fetched_at_boot) {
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
        let _ = runtime.block_on(async { tokio::time::timeout(deadline, all).await });
        runtime.shutdown_background();
        progress(attempts.len(), attempts.len());
        let result =
            |(outcome, attempt): (Outcome, &Attempt)| HopResult { outcome, requests: attempt.router.requests() };
        Ok(outcomes.into_iter().zip(attempts).map(result).collect())
    }

    /// Each failure, on the line that caused its hop.
    pub fn report(&self, outcomes: &[Vec<HopResult>], file: &Origin, findings: &mut Findings) {
        for (route, outcomes) in self.routes.iter().zip(outcomes) {
            let steps = || route.hops.iter().zip(outcomes.iter().map(|result| &result.outcome));
            let is_on_a_mirror =
                steps().any(|(hop, it)| matches!(it, Outcome::Passed(_)) && !hop.is_upstream(&route.image));
            for (hop, outcome) in steps() {
                let Outcome::Failed(problem @ Problem { code, .. }) = outcome else { continue };
                let of_login = hop.credential.as_ref().map(|credential| &credential.origin);
                let of_ca = hop.tls.cas.first().map(|pem| &pem.origin);
                let origin = match code {
                    Code::WrongLogin => of_login,
                    Code::ProxyFailure => {
                        self.node.pulls.proxy.as_ref().and_then(|proxy| Some(&proxy.url(hop.root.scheme?)?.origin))
                    }
                    _ => hop.origin.as_ref().or(of_ca).or(of_login),
                };
                let is_elsewhere = is_on_a_mirror && matches!(code, Code::NoSuchImage | Code::NoSuchProject);
                let code = if is_elsewhere { Code::MissingOnMirror } else { *code };
                Problem { code, ..problem.clone() }.report(origin.unwrap_or(file), findings);
            }
            if let Some(reason) = route.cannot_start.as_ref()
                && route.hops.is_empty()
            {
                let message = format!("`{}` cannot be pulled: {reason}", route.image);
                findings.add(Code::CannotPull, file, message);
            }
        }
        let is_all_known = self.node.pulls.fetched_at_boot.is_none();
        let hops =
            || self.routes.iter().flat_map(|route| route.hops.iter().filter(|hop| !hop.is_upstream(&route.image)));
        if self.node.has_holes && hops().any(|hop| self.depends_on_hole(hop)) {
            let message = "some mirrors were not tried, because their address, login or CA is filled in later";
            findings.add(Code::NotChecked, file, message).hint("probe the rendered text, or give a spec its variables");
        } else if is_all_known && outcomes.iter().flatten().all(|it| matches!(it.outcome, Outcome::Skipped(_))) {
            findings.add(
                Code::NothingProbed,
                file,
                "nothing was tried, since no mirror or registry is configured for this",
            );
        }
    }
}
