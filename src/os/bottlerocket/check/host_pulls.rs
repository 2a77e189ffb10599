//! The pulls of host-ctr, which looks a login up by the registry in the image's name.

use indexmap::IndexMap;

use super::AcceptedSettings;

use crate::model::registry::{PUBLIC_ECR, is_private_ecr};
use crate::model::settings::lists::{self, CREDENTIALS};
use crate::os::bottlerocket::containers::{self, POINT_AT_MIRROR};
use crate::report::{Code, Findings};
use crate::source::Origin;

pub fn check(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let mut pulls: IndexMap<&str, Origin> =
        containers::stated_pulls(accepted.settings).map(|(name, source)| (name, source.origin.clone())).collect();
    let default_user = containers::all(accepted.settings).find(containers::Container::runs_default_image);
    if let Some(container) = default_user.as_ref()
        && !accepted.target.is_aws()
    {
        pulls.entry(PUBLIC_ECR).or_insert(container.node.origin.on_key());
    }
    for (name, puller) in pulls {
        if !is_private_ecr(name) {
            check_login(name, &puller, accepted, findings);
        } else if let Some(mirror) = accepted.lists.mirror_for(name) {
            let message = "host-ctr pulls from private ECR directly, whatever the mirrors say";
            findings
                .add(Code::MirrorBypassed, &puller, message)
                .note_if(accepted.lists.named_mirror(name).is_none())
                .also(&mirror.origin, "not used for it")
                .hint(format!("if the node cannot reach ECR, {POINT_AT_MIRROR}"));
        }
    }
    let control = accepted.settings.at("host-containers.control");
    let control_has_default_image =
        control.is_none_or(|control| control.get("source").is_none() && control.flag("enabled") != Some(false));
    if accepted.target.is_aws() && (control_has_default_image || default_user.is_some()) {
        check_default_images_on_aws(accepted, findings);
    }
}

fn check_login(name: &str, puller: &Origin, accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let Some((mirror, (_, mirror_name))) =
        accepted.lists.mirror_for(name).and_then(|mirror| Some((mirror, lists::registry(mirror)?)))
    else {
        return;
    };
    if accepted.lists.credential(name).is_some() || accepted.lists.mirror_credentials(name).is_empty() {
        return;
    }
    let list = accepted.settings.at(CREDENTIALS).map_or(&mirror.origin, |list| &list.origin);
    let message = format!(
        "host-ctr cannot log in to this mirror: it looks for a login named `{name}`, not for the mirror's host"
    );
    findings
        .add(Code::MissingHostLogin, &mirror_name.origin.with_key_of(list), message)
        .also(puller, "this container needs it")
        .hint(format!(
            "add the mirror's login a second time with `registry = \"{name}\"` and block that upstream, as \
             `bootdata render` does, or {POINT_AT_MIRROR}"
        ));
}

/// Mirroring private ECR shows that it is meant to be avoided. Mirroring public ECR only hints at it.
fn check_default_images_on_aws(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let private = accepted.lists.mirrors.iter().filter_map(lists::registry).find(|(name, _)| is_private_ecr(name));
    let public = accepted.lists.mirror_for(PUBLIC_ECR).and_then(lists::registry);
    let Some((_, mirror)) = private.or(public) else { return };
    let message =
        "on AWS variants the control, admin and bootstrap images come from private ECR, and no mirror covers them";
    findings
        .add(Code::MirrorBypassed, &mirror.origin, message)
        .note_if(private.is_none())
        .hint(format!("if the node cannot reach ECR, {POINT_AT_MIRROR}"));
}
