//! Boot parameters, kernel modules and lockdown.

use crate::document::Node;
use crate::model::{Variant, Via, v};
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
    lockdown(accepted, findings);
    if let Some(sctp) = accepted.settings.at("kernel.modules.sctp.allowed").filter(|it| is_from_layer(it)) {
        let message = "this layer blocks SCTP, also for pods, and sets up no firewall";
        let hint = "if a pod needs SCTP, set `settings.kernel.modules.sctp.allowed = true`";
        findings.add(Code::Hardened, &sctp.origin, message).hint(hint);
    }
}

/// Whether `builtin:cis-level-2` has set the value, so that the user has not seen it.
fn is_from_layer(value: &Node) -> bool {
    value.origin.outside_built_in().is_some()
}

fn lockdown(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let is_on = |mode: &&Node| mode.expose().is_some_and(|it| it != "none");
    let (Some(lockdown), target) = (accepted.settings.at("kernel.lockdown").filter(is_on), accepted.target) else {
        return;
    };
    let is_implicit = is_from_layer(lockdown);
    if target.variant.as_ref().is_some_and(Variant::is_nvidia) {
        let message = "lockdown is reported to refuse NVIDIA's unsigned modules, which leaves the node without GPUs";
        let hint = match is_implicit {
            true => {
                "set `settings.kernel.lockdown = \"none\"` in the spec; to try `integrity` on one node, set that there"
            }
            false => "keep the variant's default, `none`, or try this on one node first",
        };
        // The kernel kit changed how these modules are built in November 2025, with an effect that is not known.
        let may_be_fixed = target.release() >= v(1, 51, 0) && !is_implicit;
        findings
            .add(Code::ServiceFails, &lockdown.origin, message)
            .note_if(may_be_fixed)
            .stops_output(is_implicit)
            .hint(hint);
    } else if is_implicit && target.exact_variant().is_none() {
        let message =
            "this layer turns lockdown on, which is reported to leave a node of an NVIDIA variant without GPUs";
        // Karpenter picks that variant by itself, for any instance type with a GPU.
        findings
            .add(Code::ServiceFails, &lockdown.origin, message)
            .note_if(target.via != Some(Via::Karpenter))
            .stops_output(false)
            .hint("state the `variant` under `[target]`, or set `settings.kernel.lockdown` in the spec");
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
