//! The programs that the settings configure. Each file has what one of them refuses or silently ignores.
//!
//! A rule that was tried against the real program is an error if the input alone shows the failure. A rule that was
//! read from its source is a warning.

pub mod bootstrap_commands;
mod chrony;
mod command_entry;
mod command_settings;
mod containerd;
mod ecs_agent;
mod host_ctr;
mod kernel;
mod kubelet;
mod nvidia;
mod soci;
mod storage;

use super::AcceptedSettings;
use crate::document::Node;
use crate::report::Findings;

pub fn check(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    for check in [
        kubelet::check,
        host_ctr::check,
        chrony::check,
        kernel::check,
        containerd::check,
        soci::check,
        nvidia::check,
        ecs_agent::check,
    ] {
        check(accepted, findings);
    }
}

/// Reads a duration in Go's notation, such as `1m30s`.
fn seconds(duration: &Node) -> Option<f64> {
    const UNITS: [(&str, f64); 7] =
        [("ms", 1e-3), ("us", 1e-6), ("µs", 1e-6), ("ns", 1e-9), ("h", 3600.0), ("m", 60.0), ("s", 1.0)];
    let (mut rest, mut total) = (duration.expose()?, 0.0);
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(char::is_alphabetic)?);
        let (unit, size) = UNITS.into_iter().find(|(unit, _)| after.starts_with(unit))?;
        total += number.parse::<f64>().ok()? * size;
        rest = &after[unit.len()..];
    }
    Some(total)
}
