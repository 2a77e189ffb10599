//! The findings of policies that a change brings.
//!
//! A comparison keeps the expressions of templates, and a policy needs their values. So each side is also checked as
//! `check` does it.

use std::collections::HashMap;

use super::Reviewed;
use super::side::Side;
use crate::base::PathText;
use crate::commands::check::Checked;
use crate::discover::{DiscoverOptions, PlanSide, discover};
use crate::load::Input;
use crate::report::{Finding, Report, Severity};
use crate::request::Request;

/// The errors and the warnings of the policies on one side.
pub fn findings(input: &Input, request: &Request, plan_side: PlanSide) -> Report {
    let mut found = discover(std::slice::from_ref(input), request, DiscoverOptions { plan_side, ..Default::default() });
    // A pattern may select something on the other side alone.
    if found.select(&request.only).is_err() {
        return Report::default();
    }
    let mut report = Checked::of(found, request).report;
    report.retain(|finding| finding.rule().is_some() && finding.severity() > Severity::Note);
    report
}

/// Returns those of the new side that the old side lacks.
pub fn new_findings(old: &Side, new: &Side) -> Report {
    let likeness = |finding: &Finding, side: &Side| {
        let message = finding.message().replace(&side.files.input.with_slashes(), "");
        (side.files.inside(finding.file()), finding.member().map(str::to_owned), message)
    };
    let mut known = HashMap::new();
    old.policy_findings.findings().iter().for_each(|it| *known.entry(likeness(it, old)).or_insert(0_usize) += 1);
    let mut report = new.policy_findings.clone();
    report
        .retain(|it| known.get_mut(&likeness(it, new)).filter(|count| **count > 0).map(|count| *count -= 1).is_none());
    report
}

/// Gives each finding to its member of a fleet, or else to the nearest member above its line.
pub fn distribute(report: Report, members: &mut [Reviewed]) {
    for finding in report.findings() {
        let line = finding.position().map_or(usize::MAX, |(line, _)| line);
        let closeness = |it: &&mut Reviewed| {
            let is_in_file = it.file == finding.file();
            (finding.member() == Some(&it.name), is_in_file, is_in_file && it.line <= line, it.line)
        };
        members.iter_mut().max_by_key(closeness).into_iter().for_each(|it| it.new_findings.push(finding.clone()));
    }
}
