//! NVIDIA's device plugin and container runtime. These rules are read from the OS's templates.

use crate::document::{Node, Value};
use crate::os::bottlerocket::check::AcceptedSettings;
use crate::report::{Code, Findings};

const SHARING: &str = "device-sharing-strategy";
const PARTITIONING: &str = "device-partitioning-strategy";
/// Each way to hand GPUs to a container, with the runtime's switch that it needs.
const LIST_STRATEGIES: [(&str, &str); 2] =
    [("envvar", "visible-devices-envvar-when-unprivileged"), ("volume-mounts", "visible-devices-as-volume-mounts")];

pub fn check(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let Some(plugin) = accepted.settings.at("kubelet-device-plugins.nvidia") else { return };
    if plugin.flag("enabled") == Some(false) {
        return;
    }
    for (table, switch) in [("time-slicing", SHARING), ("mps", SHARING), ("mig", PARTITIONING)] {
        let is_off = plugin.get(switch).is_none_or(|strategy| strategy.expose().is_some_and(|it| it != table));
        if is_off && let Some(unused) = plugin.get(table).filter(|settings| settings.has_entries()) {
            let message = format!("these settings are not used, because `{switch}` is not `{table}`");
            findings
                .add(Code::InactiveSetting, &unused.origin.on_key(), message)
                .hint(format!("set `{switch} = \"{table}\"`"))
                .stops_output(true);
        }
    }
    if let (Some(sharing), Some(partitioning)) = (plugin.get(SHARING), plugin.get(PARTITIONING))
        && (sharing.expose(), partitioning.expose()) == (Some("mps"), Some("mig"))
    {
        findings
            .add(
                Code::ServiceFails,
                &sharing.origin,
                "the MPS daemon does not run on GPUs that MIG partitions, so pods cannot share them",
            )
            .also(&partitioning.origin, "MIG is set here")
            .hint("keep one of the two; time slicing works with MIG");
    }
    if let [only] = plugin.items_at("device-list-strategy") {
        check_list_strategy(only, accepted, findings);
    }
}

fn check_list_strategy(strategy: &Node, accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let Some((_, switch)) = LIST_STRATEGIES.iter().find(|(name, _)| strategy.expose() == Some(name)) else { return };
    let stated = accepted.node.get(&format!("nvidia-container-runtime.{switch}"));
    if stated.is_some_and(|switch| matches!(switch.value, Value::Bool(false))) {
        let message = format!(
            "unprivileged pods get no GPU, because the runtime ignores this strategy while `{switch}` is false"
        );
        let hint = format!("set `settings.nvidia-container-runtime.{switch} = true`, or use another strategy");
        findings.add(Code::ServiceFails, &strategy.origin, message).hint(hint).stops_output(false);
    }
}
