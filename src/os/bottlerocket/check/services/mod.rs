//! The programs that the settings configure. Each file has what one of them refuses or silently ignores.
//!
//! A rule that was tried against the real program is an error if the input alone shows the failure. A rule that was
//! read from its source is a warning.

pub mod bootstrap_commands;
pub mod chrony;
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
