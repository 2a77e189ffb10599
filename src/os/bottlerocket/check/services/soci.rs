//! The SOCI snapshotter. These rules are read from its source and from the OS's template.

use crate::document::Node;
use crate::model::{Version, v};
use crate::os::bottlerocket::check::{AcceptedSettings, leaks};
use crate::os::bottlerocket::pulls::soci_switch;
use crate::plan::soci::Bypassed;
use crate::report::{Code, Findings};

/// Each limit for the whole node, with the default of its twin for one image.
const LIMITS: [(&str, i64); 2] = [("max-concurrent-downloads", 3), ("max-concurrent-unpacks", 1)];

/// The last release that is known to write its mirrors and logins where SOCI does not read them.
const BYPASS_SEEN_IN: Version = v(1, 70, 0);

pub fn check(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    check_bypass(accepted, findings);
    check_own_settings(accepted, findings);
}

fn check_bypass(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let Some(switch) = soci_switch(accepted.settings) else {
        return;
    };
    let bypassed = Bypassed {
        no_fallback: leaks::blocks(accepted.settings).first().map(|(_, address)| *address),
        login: accepted.lists.credentials.first().map(|login| &login.origin),
        mirror: accepted.lists.mirrors.first().map(|mirror| &mirror.origin),
    };
    let is_seen = !accepted.target.release().is_past(BYPASS_SEEN_IN);
    bypassed.report(
        &switch.origin,
        "use the `overlayfs` snapshotter, or name the mirror in the images and give pods a pull secret",
        is_seen,
        findings,
    );
}

fn check_own_settings(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let Some(soci) = accepted.settings.at("container-runtime-plugins.soci-snapshotter") else { return };
    let snapshotter = accepted.settings.at("container-runtime.snapshotter");
    if soci.has_entries() && snapshotter.is_none_or(|name| name.expose() == Some("overlayfs")) {
        findings
            .add(
                Code::InactiveSetting,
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
