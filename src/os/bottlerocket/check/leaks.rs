//! Logins and ECR tokens that the node offers to a host that they are not meant for, and blocks that do not hold.

use super::AcceptedSettings;
use crate::base::pattern;
use crate::document::Node;
use crate::model::Families;
use crate::model::registry::ecr::Pattern;
use crate::model::registry::{DOCKER_HUB, PUBLIC_ECR, is_private_ecr, login_name};
use crate::model::settings::lists::{self, Lists};
use crate::os::bottlerocket::upstreams::{self, BLOCK_ADDRESS, HOSTS};
use crate::os::bottlerocket::{containers, pulls};
use crate::plan::ecr_token::{MirrorHost, Provider};
use crate::report::{Code, Findings};
use crate::source::Origin;

pub fn check(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    check_upstreams(accepted, findings);
    check_logins_at_mirrors(accepted, findings);
    check_token_at_mirrors(accepted, findings);
    check_proxy(accepted, findings);
}

fn check_upstreams(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let (settings, lists) = (accepted.settings, &accepted.lists);
    let copies = lists.credentials.iter().filter_map(lists::registry).filter_map(|(name, node)| {
        let offered = format!("the login of `{}`", lists.owner_of_copy(login_name(name))?);
        Some((Code::LoginOfferedToUpstream, login_name(name), node, offered))
    });
    let tokens = upstreams::with_ecr_token(settings, lists).into_iter().filter_map(|(name, mirror)| {
        Some((Code::EcrTokenOffered, name, mirror.get("registry")?, "its ECR token".to_owned()))
    });
    // Where a spec's upstream could not be blocked, the reason has been given. A proxy has a finding of its own.
    let open: Vec<_> = copies.chain(tokens).filter(|(code, ..)| !findings.has(*code)).collect();
    for (code, name, node, offered) in open {
        let Some(host) = upstreams::host_of(name).filter(|host| !upstreams::resolves_to_nothing(settings, host)) else {
            continue;
        };
        let message = format!("if the mirror fails or lacks an image, the node offers {offered} to the real `{name}`");
        findings.add(code, &node.origin, message).hint(format!(
            "block it, as `bootdata render` does: add `[\"{BLOCK_ADDRESS}\", [\"{}\"]]` to `settings.{HOSTS}`, and with a \
             proxy add that name to `no-proxy`",
            host.name
        ));
    }
}

/// host-ctr, and Docker before 29, look one login up by the image's registry and offer it to every host.
fn check_logins_at_mirrors(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let point_at_mirror = &*format!("{}, and set `host-login = false`", containers::POINT_AT_MIRROR);
    let stated = containers::stated_pulls(accepted.settings).map(|(name, _)| name).filter(|name| !is_private_ecr(name));
    let by_host_ctr =
        stated.chain((!accepted.target.is_aws()).then_some(PUBLIC_ECR)).map(|name| (name, "host-ctr", point_at_mirror));
    let by_docker = pulls::docker_picks_mirrors(accepted.settings, accepted.target).then_some((
        DOCKER_HUB,
        "Docker",
        "remove this login, and give it to the mirror itself for its own pulls from Docker Hub",
    ));
    for (name, puller, hint) in by_host_ctr.chain(by_docker) {
        let Some(login) = accepted.lists.credential(name) else { continue };
        for (endpoint, node) in upstreams::mirrors_offered_login(&accepted.lists, name) {
            let message = format!("{puller} offers the login under `{name}` to the mirror `{}` too", endpoint.host);
            findings
                .add(Code::LoginOfferedToMirror, &login.origin, message)
                .also(&node.origin, "this mirror")
                .hint(hint);
        }
    }
}

fn check_token_at_mirrors(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let (settings, lists, variant) = (accepted.settings, &accepted.lists, &accepted.node.variant);
    let has_defaults = variant.is_aws() && variant.is_in(Families::K8S);
    let patterns = upstreams::token_patterns(settings, has_defaults.then(|| accepted.target.release()));
    let provider = Provider {
        patterns: &patterns.iter().map(|pattern| Pattern::new(pattern)).collect::<Vec<_>>(),
        is_certain: upstreams::is_on_aws(settings, accepted.target)
            || !upstreams::token_patterns(settings, None).is_empty(),
    };
    for mirror in lists.mirrors {
        for_each_host(mirror, lists, |host| host.check(&provider, findings));
    }
    for (_, mirror) in
        upstreams::with_ecr_token(settings, lists).into_iter().filter(|(_, it)| upstreams::has_endpoint_in_ecr(it))
    {
        for_each_host(mirror, lists, |host| host.check_beside_ecr(findings));
    }
}

fn for_each_host(mirror: &Node, lists: &Lists<'_>, mut check: impl FnMut(MirrorHost<'_>)) {
    let Some((registry, _)) = lists::registry(mirror) else { return };
    for (endpoint, node) in lists::endpoints(mirror) {
        let login = lists.credential(&endpoint.host.to_string()).map(|login| &login.origin);
        check(MirrorHost { registry, endpoint: &endpoint, origin: &node.origin, login });
    }
}

/// The mirrored registries whose names `settings` resolve to nothing, each with the address that does it.
pub fn blocks(settings: &Node) -> Vec<(&str, &Origin)> {
    let lists = Lists::of(settings);
    let names = lists.mirrors.iter().chain(lists.credentials).filter_map(lists::registry).map(|(name, _)| name);
    let block = |name| {
        let host = upstreams::host_of(name).filter(|host| upstreams::resolves_to_nothing(settings, host))?;
        Some((name, &upstreams::addresses(settings, &host.name).next()?.origin))
    };
    names.filter(|name| lists.mirror_for(name).is_some()).filter_map(block).collect()
}

fn check_proxy(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    for (name, address) in blocks(accepted.settings) {
        let Some(host) = upstreams::host_of(name) else { continue };
        if let Some(url) = upstreams::proxy_for(accepted.settings, &host).and_then(|proxy| proxy.https) {
            let message = format!("the proxy resolves `{}` by itself, so that upstream is not blocked", host.name);
            // A bootstrap command may have replaced the list.
            let (origin, list) = match accepted.settings.at("network.no-proxy") {
                Some(list) => (&list.origin, "this `no-proxy` list"),
                None => (address, "`settings.network.no-proxy`"),
            };
            findings
                .add(Code::BlockBypassed, origin, message)
                .also(&url.origin.on_key(), "the proxy is set here")
                .hint(format!("add `{}` to {list}", host.name));
        }
    }
}

/// Compares the `network.hosts` that the bootstrap command `name` applies with the list that it replaces.
pub fn check_command(name: &str, before: &Node, applied: &Node, findings: &mut Findings) {
    let Some((earlier, list)) = before.at(HOSTS).zip(applied.at(HOSTS)) else { return };
    if name == upstreams::COMMAND && earlier.expose_as_json() != list.expose_as_json() {
        let message = format!("the bootstrap command `{name}`, which blocks upstreams, replaces this list");
        let hint = "set the list from a command whose name sorts after that one, with the blocked names in it";
        findings.add(Code::BlockBypassed, &earlier.origin, message).hint(hint);
    }
    for (registry, address) in blocks(before) {
        if let Some(host) = upstreams::host_of(registry).filter(|host| !upstreams::resolves_to_nothing(applied, host)) {
            let message =
                format!("this command replaces the whole list of hosts, so `{registry}` is no longer blocked");
            findings
                .add(Code::BlockBypassed, &list.origin, message)
                .also(address, "it is blocked here")
                .hint(format!("add `[\"{BLOCK_ADDRESS}\", [\"{}\"]]` to the new list", host.name));
        }
    }
}

/// Looks for a call in a bootstrap container's script that replaces a list which a block needs.
pub fn check_script(settings: &Node, script: &str, origin: &Origin, findings: &mut Findings) {
    let sets = |key: &str| {
        pattern(&format!(r#"(?s)\bapiclient\s.*\bnetwork\b.*[\s"'.{{,]{key}\\?["']?\s*[:=]"#)).is_match(script)
    };
    // A script that reads a list first may add to it.
    if pattern(r"apiclient\s+get\s+\S*network").is_match(script) {
        return;
    }
    let has_proxy = settings.at("network.https-proxy").is_some();
    let Some(key) = ["hosts", "no-proxy"].into_iter().find(|key| sets(key) && (*key == "hosts" || has_proxy)) else {
        return;
    };
    for (registry, address) in blocks(settings) {
        if let Some(host) = upstreams::host_of(registry).filter(|host| !script.contains(&host.name)) {
            let message =
                format!("this script replaces the whole of `network.{key}`, so `{registry}` is no longer blocked");
            findings.add(Code::BlockBypassed, origin, message).also(address, "it is blocked here").hint(format!(
                "repeat the entry for `{}` in the new list, or keep the list in the user data",
                host.name
            ));
        }
    }
}
