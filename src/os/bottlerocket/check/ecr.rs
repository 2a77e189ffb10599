//! Private ECR as a mirror, and the credential provider that must get a token for it.

use super::AcceptedSettings;
use crate::base::base64;
use crate::document::Node;
use crate::model::registry::ecr::{self, PROVIDER, Pattern};
use crate::model::registry::is_private_ecr;
use crate::model::settings::lists::{self, registry};
use crate::model::{Families, Via};
use crate::os::bottlerocket::containers;
use crate::plan::node_role;
use crate::report::{Code, Findings};
use crate::source::Origin;

/// The provider's settings on the node.
struct CredentialProvider<'a> {
    is_enabled: bool,
    stated_patterns: Option<&'a Node>,
    /// The stated patterns, or `None` if one of them was not read.
    patterns: Option<Vec<Pattern<'a>>>,
    region: Option<&'a Node>,
}

impl<'a> CredentialProvider<'a> {
    fn of(accepted: &AcceptedSettings<'a>) -> Self {
        let get = |key: &str| accepted.node.get(&format!("kubernetes.credential-providers.{PROVIDER}{key}"));
        let stated_patterns = get(".image-patterns");
        let patterns = stated_patterns.into_iter().flat_map(Node::items).map(|it| it.expose().map(Pattern::new));
        Self {
            is_enabled: get("").is_some_and(|provider| provider.flag("enabled") != Some(false)),
            stated_patterns,
            patterns: patterns.collect(),
            region: get(".environment.AWS_REGION").or_else(|| get(".environment.AWS_DEFAULT_REGION")),
        }
    }

    fn answers_for(&self, registry: &str) -> bool {
        let is_matched = |patterns: &Vec<Pattern<'_>>| patterns.iter().any(|it| it.matches_registry(registry));
        self.is_enabled && self.patterns.as_ref().is_none_or(is_matched)
    }
}

pub fn check(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let provider = CredentialProvider::of(accepted);
    check_private_ecr_is_kept(&provider, accepted, findings);

    for (mirror, (name, _)) in accepted.lists.mirrors.iter().filter_map(|mirror| Some((mirror, registry(mirror)?))) {
        for (endpoint, node) in lists::endpoints(mirror) {
            // The images of private ECR get a token anyway, and it serves every account in its region.
            let region = ecr::region(&endpoint.host.name);
            let Some(region) = region else { continue };
            if Some(region) == ecr::region(name) {
                continue;
            }
            if let Some(hint) = why_no_token(name, region, &provider, accepted) {
                node_role::report_no_token(name, region, &node.origin, &hint, findings);
                continue;
            }
            check_region(region, &node.origin, &provider, accepted, findings);
            check_other_pulls(name, &node.origin, accepted, findings);
        }
    }
}

/// Returns a hint if the pulls of `registry` get no token for private ECR.
fn why_no_token(
    registry: &str,
    region: &str,
    provider: &CredentialProvider<'_>,
    accepted: &AcceptedSettings<'_>,
) -> Option<String> {
    let variant = &accepted.node.variant;
    if variant.family().is_some_and(|family| !family.intersects(Families::K8S)) {
        Some("name ECR in the images themselves, since only a kubelet can fetch a token for another name".to_owned())
    } else if variant.kubernetes().is_some_and(|minor| minor < ecr::ANY_IMAGE_FROM) {
        Some(format!("name ECR in the images themselves, or use Kubernetes 1.{} or later", ecr::ANY_IMAGE_FROM))
    } else if node_role::obstacle(registry, region).is_some() || !provider.answers_for(registry) {
        Some(format!(
            "set `node-role = true` for this host under `[registries]`, or add `{registry}` to the default \
             `image-patterns` of `{PROVIDER}` and set `AWS_REGION` in its `environment`"
        ))
    } else {
        None
    }
}

fn check_region(
    region: &str,
    endpoint: &Origin,
    provider: &CredentialProvider<'_>,
    accepted: &AcceptedSettings<'_>,
    findings: &mut Findings,
) {
    let hint = format!("set `AWS_REGION = \"{region}\"` in the `environment` of `{PROVIDER}`");
    let may_name_region =
        |config: &Node| config.expose().and_then(base64::decode_text).is_none_or(|it| it.contains("region"));
    match provider.region {
        Some(stated) if stated.expose().is_some_and(|stated| stated != region) => {
            let message = "the provider gets a token for this region, which a mirror in another region refuses";
            findings.add(Code::EcrMirror, &stated.origin, message).also(endpoint, "this mirror").hint(hint);
        }
        None if !accepted.settings.at("aws.config").is_some_and(may_name_region) => {
            let message = "the provider has no region in which to get a token, so pulls fall back to the upstream";
            let origin = provider.stated_patterns.map_or(endpoint.clone(), |patterns| patterns.origin.on_key());
            findings.add(Code::EcrMirror, &origin, message).also(endpoint, "for this mirror").hint(hint);
        }
        _ => {}
    }
    if !accepted.node.variant.is_aws() && accepted.settings.get("aws").is_none() {
        let message = "this variant has no instance role with which to get an ECR token";
        let hint = "give the node credentials in `settings.aws.config`, as IAM Roles Anywhere does";
        // A bootstrap container may give it those, as on EKS Hybrid Nodes.
        findings.add(Code::EcrMirror, endpoint, message).hint(hint).stops_output(false);
    }
}

/// The token replaces the node's own logins for the pulls of pods, and host-ctr gets none.
fn check_other_pulls(registry: &str, endpoint: &Origin, accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let host_pulls: Vec<_> = containers::stated_pulls(accepted.settings).filter(|(it, _)| *it == registry).collect();
    let of_upstream = if host_pulls.is_empty() { accepted.lists.credential(registry) } else { None };
    let is_for_ecr = |login: &&Node| login.expose_at("registry").is_some_and(is_private_ecr);
    for login in accepted.lists.mirror_credentials(registry).into_iter().chain(of_upstream) {
        if !is_for_ecr(&login) {
            node_role::report_overridden_login(registry, &login.origin, findings);
        }
    }
    for (_, source) in host_pulls {
        let message = "host-ctr gets no token for this image's ECR mirror, and falls back to the upstream";
        findings
            .add(Code::EcrMirror, &source.origin, message)
            .also(endpoint, "this mirror")
            .hint("name the cache in `source`, as in `ACCOUNT.dkr.ecr.REGION.amazonaws.com/PREFIX/IMAGE`");
    }
}

/// A stated list replaces the default one, and EKS keeps its add-ons in private ECR.
fn check_private_ecr_is_kept(
    provider: &CredentialProvider<'_>,
    accepted: &AcceptedSettings<'_>,
    findings: &mut Findings,
) {
    let (Some(list), Some(patterns)) = (provider.stated_patterns, &provider.patterns) else { return };
    if !provider.is_enabled || !accepted.node.variant.is_aws() || patterns.is_empty() {
        return;
    }
    let private: Vec<_> = patterns.iter().filter(|pattern| pattern.matches_private_ecr()).collect();
    let via = accepted.target.via();
    let is_on_eks = accepted.target.is_aws() || matches!(via, Via::EksManaged | Via::EksModuleAppend | Via::Karpenter);
    let lost = if private.is_empty() {
        "private ECR"
    } else if is_on_eks && !private.iter().any(|pattern| pattern.matches_any_account()) {
        "the private ECR of other accounts"
    } else {
        return;
    };
    let message = format!("this list replaces the default one, so images in {lost} get no token");
    let hint = "add `*.dkr.ecr.*.amazonaws.com`, or its form for your partition; the add-ons of EKS need it too";
    findings.add(Code::EcrPatterns, &list.origin.on_key(), message).hint(hint);
}
