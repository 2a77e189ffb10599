//! Boot parameters, kernel modules and lockdown.

use crate::model::{Variant, v};
use crate::os::bottlerocket::check::AcceptedSettings;
use crate::report::{Code, Findings};

pub fn check(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    boot_parameters(accepted, findings);
    for (name, module) in accepted.settings.entries_at("kernel.modules") {
        let is_blocked = module.get("allowed").is_none() || module.flag("allowed") == Some(false);
        if let (Some(autoload), Some(true), true) = (module.get("autoload"), module.flag("autoload"), is_blocked) {
            let message = format!("`{name}` is blocked instead of loaded, because it does not have `allowed = true`");
            findings
                .add(Code::InactiveSetting, &autoload.origin.on_key(), message)
                .hint("add `allowed = true`")
                .stops_output(true);
        }
    }
    let lockdown = accepted.settings.at("kernel.lockdown").filter(|mode| mode.expose().is_some_and(|it| it != "none"));
    if let Some(lockdown) = lockdown
        && accepted.target.variant.as_ref().is_some_and(Variant::is_nvidia)
    {
        // The kernel kit changed how these modules are built in November 2025, with an effect that is not known.

        findings
            .add(
                Code::ServiceFails,
                &lockdown.origin,
                "lockdown is reported to refuse NVIDIA's unsigned modules, which leaves the node without GPUs",
            )
            .note_if(accepted.target.release() >= v(1, 51, 0))
            .stops_output(false)
            .hint("keep the variant's default, `none`, or try this on one node first");
    }
}

fn boot_parameters(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let Some(boot) = accepted.settings.get("boot").filter(|boot| boot.has_entries()) else { return };
    let values = boot.entries().flat_map(|(_, parameters)| parameters.entries()).flat_map(|(_, values)| values.items());
    for value in values.filter(|value| value.expose().is_some_and(|text| text.contains(['"', '\\']))) {
        let message =
            "the OS pastes this boot parameter unescaped into a TOML file, so the command that reads it at boot fails";
        let hint = "remove the double quote or the backslash; the OS puts quotes around each value itself";
        findings.add(Code::FragilePaste, &value.origin, message).hint(hint);
    }
    if boot.get("reboot-to-reconcile").is_none() {
        findings
            .add(Code::NeedsReboot, &boot.origin.on_key(), "boot parameters act only from the next boot")
            .hint("`reboot-to-reconcile = true` makes the node reboot for them before it joins");
    }
}
