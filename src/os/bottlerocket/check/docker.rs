//! The mirror for Docker Hub on the ECS variants whose Docker does not pull through containerd's files.

use super::AcceptedSettings;
use crate::model::registry::DOCKER_HUB;
use crate::model::settings::lists;
use crate::os::bottlerocket::containers;
use crate::os::bottlerocket::pulls::docker_picks_mirrors;
use crate::report::{Code, Findings};

pub fn check(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let Some(mirror) = accepted.lists.named_mirror(DOCKER_HUB) else { return };
    if !docker_picks_mirrors(accepted.settings, accepted.target) {
        return;
    }
    // The mirror may be meant for host-ctr alone.
    let is_for_tasks = !containers::stated_pulls(accepted.settings).any(|(registry, _)| registry == DOCKER_HUB);
    for (_, node) in lists::endpoints(mirror).filter(|(endpoint, _)| endpoint.has_v2_segment()) {
        let message = "ECS tasks do not use this endpoint: on this variant Docker adds `/v2` to its path once more";
        let hint = "serve the mirror at the root of a host, name it in the task's image, or use `aws-ecs-3` or later";
        findings.add(Code::UnusedMirror, &node.origin, message).hint(hint).stops_output(is_for_tasks);
    }
    if accepted.lists.credential(DOCKER_HUB).is_none()
        && let Some(login) = accepted.lists.mirror_credentials(DOCKER_HUB).first()
    {
        let message = "on this variant Docker does not offer this login to the mirror, so tasks pull from Docker Hub \
                       unless the mirror needs none";
        let hint = "name the mirror in the task's image, or use `aws-ecs-3` or later";
        findings.add(Code::EcsLogin, &login.origin, message).hint(hint).stops_output(false);
    }
}
