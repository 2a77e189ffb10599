//! `bootdata probe`: how it prints.

use std::io;

use serde_json::json;

use super::arguments::ProbeArguments;
use super::shared::{Format, Inputs};
use super::{CommandError, documents, explain, has_colour};
use crate::base::reason;
use crate::commands::explain::text::{BAD, FAINT, GOOD, Page};
use crate::commands::explain::{ExplainedNode, json};
use crate::commands::probe::{self, HopResult, KnownOutcomes, Outcome, Probe};
use crate::report::{Acceptance, Concealed};
use crate::request::Request;
use crate::resolve::ReadLevel;

pub fn run(arguments: &ProbeArguments) -> Result<(), CommandError> {
    let mut inputs = Inputs::default();
    let request = Request { is_template: arguments.template, ..arguments.shared.request(&mut inputs)? };
    let (images, style) = (explain::images(&arguments.images)?, arguments.shared.style());
    let mut known = KnownOutcomes::default();
    let input = inputs.open(&arguments.path)?;
    let request = arguments.config.apply_without_demands(request, std::slice::from_ref(&input));
    documents::print_each(&input, &request, ReadLevel::ForPulls, style, |inspection| {
        let (nodes, mut pages) = (ExplainedNode::take_all(inspection, None), Vec::new());
        if !inspection.findings.passes(&Acceptance { strict: false, ..inspection.acceptance.clone() }) {
            return Ok(pages);
        }
        for node in &nodes {
            let (routes, options) = (&probe::routes(node, &images), &inspection.options.stores);
            let probe = Probe { node, routes, reaches_upstreams: arguments.upstream, options };
            let outcomes = probe
                .run(&mut known)
                .map_err(|error| CommandError::External(Some(format!("cannot probe: {}", reason(&error)))))?;
            if !inspection.entry.is_empty {
                probe.report(&outcomes, &inspection.entry.origin, &mut inspection.findings);
            }
            let write = if style.format == Format::Json { as_json } else { as_text };
            pages.push(write(&probe, &outcomes, &inspection.findings.concealed));
        }
        Ok(pages)
    })
}

fn as_text(probe: &Probe<'_>, outcomes: &[Vec<HopResult>], concealed: &Concealed) -> String {
    let mut page = Page::new(&probe.node.pulls, concealed, has_colour(&io::stdout()));
    page.routes(probe.routes, |page, (route, hop)| {
        let HopResult { outcome, requests } = &outcomes[route][hop];
        match outcome {
            Outcome::Passed(shown) => page.line(7, &[(GOOD, &format!("ok: {shown}"))]),
            Outcome::Failed(fault) => page.line(7, &[(BAD, &format!("{}: {}", fault.code.name(), fault.message))]),
            Outcome::Skipped(reason) => return page.line(7, &[(FAINT, &format!("skipped: {reason}"))]),
        }
        if probe.node.pulls.proxy.is_some() {
            for (host, is_proxied) in requests.iter() {
                let way = if *is_proxied { "through the proxy" } else { "directly" };
                page.line(7, &[(FAINT, &format!("asked {host} {way}"))]);
            }
        }
        if let Some(owner) = &probe.routes[route].hops[hop].meant_for {
            let owner = concealed.mask(owner);
            page.line(
                7,
                &[(BAD, &format!("! tried with no login, though the node offers it the password of {owner}"))],
            );
        }
    });
    page.text
}

fn as_json(probe: &Probe<'_>, outcomes: &[Vec<HopResult>], concealed: &Concealed) -> String {
    let result = |outcome: &Outcome| match outcome {
        Outcome::Passed(shown) => json!({ "status": "ok", "code": null, "message": shown, "help": null }),
        Outcome::Skipped(reason) => json!({ "status": "skipped", "code": null, "message": reason, "help": null }),
        Outcome::Failed(it) => {
            json!({ "status": "failed", "code": it.code.name(), "message": it.message, "help": it.hint })
        }
    };
    let route = |(route, outcomes): (_, &Vec<HopResult>)| {
        let mut route = json::route(route, &probe.node.pulls);
        for (index, HopResult { outcome, requests }) in outcomes.iter().enumerate() {
            let requests = requests.iter().map(|(host, is_proxied)| json!({ "host": host, "proxy": is_proxied }));
            route["hops"][index]["result"] = result(outcome);
            route["hops"][index]["requests"] = requests.collect();
        }
        route
    };
    json::document(probe.routes.iter().zip(outcomes).map(route), &probe.node.pulls, concealed)
}
