//! The second entry for a mirror's login. containerd looks a login up by the host that it
//! contacts, but host-ctr by the registry in the image's name.

use std::collections::{BTreeMap, HashMap};

use super::credentials::renamed;
use crate::document::Node;
use crate::model::Target;
use crate::model::registry::{PUBLIC_ECR, WILDCARD, is_private_ecr};
use crate::model::settings::lists::{self, Lists, logins_differ};
use crate::os::bottlerocket::containers;
use crate::report::{Code, Findings};
use crate::resolve::Registries;
use crate::secret::Text;
use crate::source::Origin;

pub fn add_copies(
    credentials: &mut Vec<Node>,
    mirrors: &[Node],
    settings: &Node,
    registries: &Registries,
    target: &Target,
    findings: &mut Findings,
) {
    let lists = Lists::new(mirrors, credentials);
    let overrides: HashMap<&str, bool> =
        registries.mirrors.iter().filter_map(|mirror| Some((mirror.registry.as_str(), mirror.host_login?))).collect();
    // Private ECR images use the instance role and never a mirror.
    let pulled: HashMap<&str, &Node> =
        containers::stated_pulls(settings).filter(|(registry, _)| !is_private_ecr(registry)).collect();
    let named = overrides.keys().chain(pulled.keys()).copied().chain([PUBLIC_ECR]).filter(|name| *name != WILDCARD);
    let candidates: BTreeMap<&str, _> =
        named.filter_map(|name| Some((name, lists::registry(lists.mirror_for(name)?)?))).collect();

    let mut copies = Vec::new();
    for (name, (mirror_name, mirror)) in candidates {
        let logins = lists.mirror_credentials(name);
        let Some(login) = logins.first() else {
            if overrides.get(name) == Some(&true) && !findings.has_blocking_errors() && lists.has_known_mirror(name) {
                let message = "`host-login` has nothing to copy, because no host of this mirror has a login";
                findings.add(Code::UnusedOption, &mirror.origin, message);
            }
            continue;
        };
        let is_needed = pulled.contains_key(name) || (name == PUBLIC_ECR && !target.is_aws());
        match overrides.get(mirror_name) {
            Some(false) => findings.mark_intended(Code::MissingHostLogin, &mirror.origin),
            None if !is_needed => note_left_out(&mirror.origin, findings),
            _ => {
                let existing = lists.credential(name);
                if let Some(other) = logins.iter().copied().chain(existing).find(|other| logins_differ(login, other)) {
                    report_conflict(name, login, other, findings);
                    findings.mark_intended(Code::MissingHostLogin, &mirror.origin);
                    existing
                        .into_iter()
                        .for_each(|own| findings.mark_intended(Code::LoginOfferedToMirror, &own.origin));
                    continue;
                }
                note_copy(name, &mirror.origin, findings);
                let is_secret = name != mirror_name
                    && name != PUBLIC_ECR
                    && pulled.get(name).and_then(|source| source.text()).is_some_and(Text::is_secret);
                copies.extend(existing.is_none().then(|| renamed(login, Text::new(name, is_secret), &mirror.origin)));
            }
        }
    }
    credentials.append(&mut copies);
}

fn note_copy(name: &str, origin: &Origin, findings: &mut Findings) {
    let message = format!(
        "the mirror's login is also written under `{name}` for host-ctr, so the node must not fall back to that upstream"
    );
    findings.add(Code::HostLoginCopied, origin, message).hint(format!(
        "it is blocked in the node's `/etc/hosts`; to keep the fallback, point each host and bootstrap container's \
         `source` at the mirror and set `host-login = false` for `{name}` under `[mirrors]`"
    ));
}

fn note_left_out(origin: &Origin, findings: &mut Findings) {
    let message =
        format!("no login is written under `{PUBLIC_ECR}`, because this variant's own images come from private ECR");
    findings.add(Code::HostLoginLeftOut, origin, message).hint(format!(
        "if a host container that is set up elsewhere pulls from it, set `host-login = true` for `{PUBLIC_ECR}` under \
         `[mirrors]`"
    ));
}

fn report_conflict(name: &str, login: &Node, other: &Node, findings: &mut Findings) {
    let message = format!(
        "`{name}` would need two different logins, since host-ctr offers one to the registry and to all its \
                 mirrors"
    );
    findings.add(Code::LoginConflict, &other.origin, message).also(&login.origin, "the login of its mirror").hint(
        format!(
            "use one login for all, or point the containers' `source` at the mirror and set `host-login = false` for \
             `{name}` under `[mirrors]`"
        ),
    );
}
