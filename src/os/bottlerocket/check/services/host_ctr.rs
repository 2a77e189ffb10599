//! host-ctr, which pulls the images of host and bootstrap containers. Unlike Docker, it completes no name.

use crate::model::registry::{DOCKER_HUB, Image, registry_of};
use crate::os::bottlerocket::check::AcceptedSettings;
use crate::os::bottlerocket::containers;
use crate::report::{Code, Findings};

/// How a name starts that host-ctr passes to its ECR client as it is.
const ECR_ARN: &str = "ecr.aws/arn:";

pub fn check(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    for container in containers::all(accepted.settings).filter(|container| container.is_on() != Some(false)) {
        let Some(source) = container.node.get("source") else { continue };
        if let Some((problem, hint)) = source.expose().and_then(fault) {
            let message =
                format!("{} {problem}, so host-ctr cannot pull it and the container never runs", source.shown());
            findings.add(Code::BadUrl, &source.origin, message).hint(hint);
        }
    }
}

/// The problem completes the sentence "IMAGE …".
fn fault(name: &str) -> Option<(&'static str, &'static str)> {
    const WHOLE_NAME: &str = "write `REGISTRY/REPOSITORY:TAG`, with no scheme";
    let (registry, path) = (registry_of(name), name.split_once('/').map_or("", |(_, path)| path));
    match name.parse::<Image>() {
        _ if name.starts_with(ECR_ARN) => None,
        _ if registry.is_none() => Some(("is not an image name with its registry", WHOLE_NAME)),
        Err(problem) => Some((problem, WHOLE_NAME)),
        Ok(_) if !path.contains([':', '@']) => {
            Some(("has no tag or digest", "add one; host-ctr does not assume `latest`"))
        }
        Ok(_) if registry == Some(DOCKER_HUB) && !path.contains('/') => {
            Some(("lacks the `library/` of Docker Hub's own images", "write `docker.io/library/NAME:TAG`"))
        }
        Ok(_) => None,
    }
}
