//! `bootdata probe`: how it prints.

use std::io::{self, IsTerminal};

use serde_json::json;

use super::arguments::Probe as Arguments;
use super::shared::{Format, Inputs};
use super::{Failure, explain, has_colour, report_beside_data, to_stderr, to_stdout};
use crate::commands::explain::text::{BAD, FAINT, GOOD, Page};
use crate::commands::explain::{ExplainedNode, json};
use crate::commands::probe::{self, Outcome, Probe};
use crate::load::input::reason;
use crate::report::Concealed;
use crate::report::origin::Origin;
use crate::resolve::ReadScope;

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let mut inputs = Inputs::default();
    let (options, format) = (arguments.shared.options(&mut inputs)?, arguments.shared.format);
    let (images, input) = (explain::images(&arguments.images)?, inputs.open(&arguments.spec)?);
    let (subject, mut findings) = ExplainedNode::load(&input, &options, None, ReadScope::ForPulls);
    if let Some(subject) = subject.filter(|_| findings.passes(false)) {
        let routes = probe::routes(&subject, &images);
        let deadline = options.stores.deadline;
        let probe = Probe { subject: &subject, routes: &routes, reaches_upstreams: arguments.upstream, deadline };
        let outcomes = probe.run(|done, all| show_progress(&format!("probing: {done} of {all}")));
        show_progress("");
        let outcomes = outcomes.map_err(|error| Failure::Outside(Some(format!("cannot probe: {}", reason(&error)))))?;
        probe.report(&outcomes, &Origin::named(input.name()), &mut findings);
        let write = if format == Format::Json { as_json } else { as_text };
        to_stdout(write(&probe, &outcomes, &findings.concealed).as_bytes())?;
    }
    report_beside_data(&findings.into_report(options.strict), format)
}

fn show_progress(line: &str) {
    if io::stderr().is_terminal() {
        to_stderr(&format!("\r{:40}\r{line}", ""));
    }
}

fn as_text(probe: &Probe<'_>, outcomes: &[Vec<Outcome>], concealed: &Concealed) -> String {
    let mut page = Page::new(&probe.subject.machine, concealed, has_colour(&io::stdout()));
    page.routes(probe.routes, |page, (route, hop)| {
        match &outcomes[route][hop] {
            Outcome::Passed(shown) => page.line(7, &[(GOOD, &format!("ok: {shown}"))]),
            Outcome::Failed(fault) => page.line(7, &[(BAD, &format!("{}: {}", fault.code.name(), fault.message))]),
            Outcome::Skipped(reason) => return page.line(7, &[(FAINT, &format!("skipped: {reason}"))]),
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

fn as_json(probe: &Probe<'_>, outcomes: &[Vec<Outcome>], concealed: &Concealed) -> String {
    let result = |outcome: &Outcome| match outcome {
        Outcome::Passed(shown) => json!({ "status": "ok", "code": null, "message": shown, "help": null }),
        Outcome::Skipped(reason) => json!({ "status": "skipped", "code": null, "message": reason, "help": null }),
        Outcome::Failed(it) => {
            json!({ "status": "failed", "code": it.code.name(), "message": it.message, "help": it.hint })
        }
    };
    let route = |(route, outcomes): (_, &Vec<Outcome>)| {
        let mut route = json::route(route, &probe.subject.machine);
        outcomes.iter().enumerate().for_each(|(index, outcome)| route["hops"][index]["result"] = result(outcome));
        route
    };
    json::document(probe.routes.iter().zip(outcomes).map(route), &probe.subject.machine, concealed)
}
