//! Writes the settings of the credential provider for mirrors that have `node-role`.

use crate::document::Node;
use crate::model::Target;
use crate::model::registry::ecr::{self, PROVIDER};
use crate::model::settings::lists::registry;
use crate::plan::node_role::{self, MirrorEndpoint, ProviderNeeds};
use crate::report::{Code, Findings};
use crate::resolve::Registries;

pub fn write(
    settings: &mut Node,
    mirrors: &[Node],
    registries: &Registries,
    target: &Target,
    is_ecs: bool,
    findings: &mut Findings,
) {
    if registries.hosts.iter().all(|host| host.node_role.is_none()) {
        return;
    }
    let mut endpoints = Vec::new();
    for (mirror, (registry, _)) in mirrors.iter().filter_map(|mirror| Some((mirror, registry(mirror)?))) {
        endpoints.extend(mirror.items_at("endpoint").iter().map(|node| MirrorEndpoint::new(registry, node)));
    }
    if !node_role::require_provider(registries, target, is_ecs, findings) {
        endpoints.iter().for_each(|endpoint| findings.mark_intended(Code::EcrMirror, endpoint.origin));
        return;
    }
    let Some(needs) = ProviderNeeds::of(&endpoints, registries, findings) else { return };
    let origin = &needs.origin;

    // A stated list replaces the default one, so that must be repeated.
    let has_defaults = target.variant.is_none() || target.is_aws();
    let defaults = if has_defaults { ecr::default_patterns(target.version) } else { Vec::new() };
    let path = ["kubernetes", "credential-providers", PROVIDER];
    let stated = settings.items_at(&format!("{}.image-patterns", path.join(".")));
    let mut present: Vec<&str> = stated.iter().filter_map(Node::expose).collect();
    let mut added: Vec<&str> = defaults.iter().map(String::as_str).filter(|it| !present.contains(it)).collect();
    present.extend(&added);
    added.extend(needs.missing_patterns(&present));

    let provider = [
        ("enabled", Node::new_flag(true, origin)),
        ("image-patterns", Node::new_list(added.into_iter().map(|it| Node::new_text(it, origin)), origin)),
        ("environment", Node::new_text(needs.region.as_str(), origin).under(&["AWS_REGION"])),
    ];
    settings.combine(Node::new_table(provider, origin).under(&path), findings);
}
