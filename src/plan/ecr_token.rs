//! Mirrors outside ECR that would be offered the token of the node's IAM role.
//!
//! On EKS, the kubelet gets that token for every image that names ECR, and containerd offers it to each host of the
//! route in place of that host's own login.

use super::peers::Peer;
use crate::model::registry::{Endpoint, PUBLIC_ECR, WILDCARD, ecr, is_private_ecr, login_name};
use crate::report::{Code, Findings};
use crate::source::Origin;

/// One endpoint of the mirror for `registry`.
pub struct MirrorHost<'a> {
    pub registry: &'a str,
    pub endpoint: &'a Endpoint,
    pub origin: &'a Origin,
    pub login: Option<&'a Origin>,
}

/// The image patterns of the node's credential provider.
pub struct Provider<'a> {
    pub patterns: &'a [ecr::Pattern<'a>],
    /// This is false if the node may be off AWS, and so may have no provider.
    pub is_certain: bool,
}

impl MirrorHost<'_> {
    /// A peer runs on the node itself.
    fn is_foreign(&self) -> bool {
        !is_private_ecr(&self.endpoint.host.name)
            && login_name(&self.endpoint.host.name) != login_name(self.registry)
            && Peer::at(self.endpoint).is_none()
    }

    /// Checks a mirror for images that name ECR.
    pub fn check(&self, provider: &Provider<'_>, findings: &mut Findings) {
        let (host, is_wildcard) = (&self.endpoint.host, self.registry == WILDCARD);
        let answers_for = |registry: &str| provider.patterns.iter().any(|pattern| pattern.matches_registry(registry));
        let has_private = match is_wildcard {
            true => provider.patterns.iter().any(ecr::Pattern::matches_private_ecr),
            false => is_private_ecr(self.registry) && answers_for(self.registry),
        };
        let registry = if is_wildcard { PUBLIC_ECR } else { self.registry };
        let hint = match is_wildcard {
            true => "list the registries that the mirror serves, in place of `\"*\"`",
            false => "remove this mirror, and name its host in the images themselves",
        };
        match (self.login, provider.is_certain) {
            _ if !self.is_foreign() => {}
            (Some(login), true) if has_private => {
                let message =
                    format!("pulls from private ECR send the node's ECR token to `{host}`, in place of its login");
                findings
                    .add(Code::EcrTokenToMirror, self.origin, message)
                    .also(login, "this login is not used")
                    .hint(hint);
            }
            (Some(_), false) if has_private => {
                let message = format!(
                    "on an `aws-k8s` variant, pulls from private ECR would send the node's ECR token to `{host}`"
                );
                findings
                    .add(Code::EcrTokenToMirror, self.origin, message)
                    .lower_to_note()
                    .hint(format!("state the `variant`; on AWS, {hint}"));
            }
            (None, true) if has_private => {
                let message =
                    format!("if `{host}` asks for a login, pulls from private ECR send it the node's ECR token");
                findings.add(Code::EcrTokenToMirror, self.origin, message).lower_to_note().hint(hint);
            }
            (Some(login), true) if ecr::is_public(registry) && answers_for(registry) => {
                let message = format!(
                    "if the node's role can get a token for `{registry}`, pods send that to `{host}` in place of its login"
                );
                let hint = "keep `ecr-public:GetAuthorizationToken` from the role, and then allow this finding";
                findings
                    .add(Code::EcrTokenToMirror, self.origin, message)
                    .also(login, "this login")
                    .hint(hint)
                    .stops_output(false);
            }
            _ => {}
        }
    }

    /// Checks a host on a route that gets the token because another of its mirrors is in ECR.
    pub fn check_beside_ecr(&self, findings: &mut Findings) {
        if self.is_foreign() {
            let (host, registry) = (&self.endpoint.host, self.registry);
            let message = format!("pulls from `{registry}` would send the node's ECR token to `{host}` too");
            findings
                .add(Code::EcrTokenToMirror, self.origin, message)
                .hint("keep only mirrors in ECR for this registry");
        }
    }
}
