//! The SOCI snapshotter. These rules are read from its source and from the OS's template.

use crate::document::Node;
use crate::os::bottlerocket::check::AcceptedSettings;
use crate::report::{Code, Findings};

/// Each limit for the whole node, with the default of its twin for one image.
const LIMITS: [(&str, i64); 2] = [("max-concurrent-downloads", 3), ("max-concurrent-unpacks", 1)];

pub fn check(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let Some(soci) = accepted.settings.at("container-runtime-plugins.soci-snapshotter") else { return };
    let snapshotter = accepted.settings.at("container-runtime.snapshotter");
    if soci.has_entries() && snapshotter.is_none_or(|name| name.expose() == Some("overlayfs")) {
        findings
            .add(
                Code::NoEffect,
                &soci.origin.on_key(),
                "these settings are not used, because the snapshotter is not SOCI",
            )
            .hint("set `settings.container-runtime.snapshotter = \"soci\"`");
        return;
    }
    let Some(limits) = soci.get("parallel-pull-unpack") else { return };
    for (key, default) in LIMITS {
        let Some((node, total)) = limits.get(key).and_then(|node| Some((node, node.integer()?))) else { continue };
        let for_each = limits.get(&format!("{key}-per-image")).map_or(Some(default), Node::integer);
        if let Some(for_each) = for_each.filter(|for_each| total > 0 && *for_each > total) {
            let message = format!(
                "`{key}` ({total}) is below `{key}-per-image` ({for_each}), so the snapshotter exits and no image can be pulled"
            );
            let hint = "raise this limit, or lower the one for each image; -1 means no limit";
            findings.add(Code::ServiceFails, &node.origin, message).hint(hint);
        }
    }
}
