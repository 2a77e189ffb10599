//! Faults of particular releases, and variants that a release does not have.

use super::AcceptedSettings;
use crate::document::Node;
use crate::model::lifetime;
use crate::model::registry::{Host, PUBLIC_ECR};
use crate::model::settings::lists::{self, registry};
use crate::model::version::{Version, v};
use crate::report::{Code, Findings};

struct KnownFault {
    from: Version,
    fixed_in: Version,
    problem: &'static str,
    workaround: &'static str,
    /// The values that run into it.
    hits: for<'a> fn(&AcceptedSettings<'a>) -> Vec<&'a Node>,
}

const KNOWN_FAULTS: [KnownFault; 5] = [
    KnownFault {
        from: v(1, 0, 0),
        fixed_in: v(1, 12, 0),
        problem: "host-ctr ignores a login for `public.ecr.aws` whenever it can get an AWS token",
        workaround: ", or point the containers' `source` at the mirror",
        hits: |accepted| {
            accepted.lists.credential(PUBLIC_ECR).and_then(|login| login.get("registry")).into_iter().collect()
        },
    },
    KnownFault {
        from: v(1, 21, 0),
        fixed_in: v(1, 21, 1),
        problem: "user data with a registry login is reported to fail with status 500",
        workaround: "",
        hits: |accepted| accepted.lists.credentials.first().into_iter().collect(),
    },
    KnownFault {
        from: v(1, 39, 0),
        fixed_in: v(1, 39, 1),
        problem: "containerd ignores mirrors and logins on Kubernetes 1.33",
        workaround: "",
        hits: |accepted| {
            let is_affected = accepted.target.variant.as_ref().is_none_or(|variant| variant.kubernetes() == Some(33));
            accepted
                .lists
                .credentials
                .first()
                .or(accepted.lists.mirrors.first())
                .filter(|_| is_affected)
                .into_iter()
                .collect()
        },
    },
    KnownFault {
        from: v(1, 56, 0),
        fixed_in: v(1, 64, 0),
        problem: "an entry for a host with `:443` or `:80` is never found",
        workaround: ", or leave the port off both here and in the endpoint",
        hits: |accepted| {
            let names = accepted.lists.credentials.iter().chain(accepted.lists.mirrors).filter_map(registry);
            let has_default_port =
                |name: &str| name.parse().is_ok_and(|host: Host| matches!(host.port, Some(80 | 443)));
            names
                .filter(|(name, _)| accepted.target.uses_hosts_toml() && has_default_port(name))
                .map(|(_, node)| node)
                .collect()
        },
    },
    KnownFault {
        from: v(1, 56, 0),
        fixed_in: v(1, 64, 0),
        problem: "an endpoint with a path but no scheme gets a second `/v2`",
        workaround: ", or write `https://`",
        hits: |accepted| {
            let endpoints =
                accepted.lists.mirrors.iter().flat_map(lists::endpoints).filter(|_| accepted.target.uses_hosts_toml());
            endpoints
                .filter(|(endpoint, _)| endpoint.scheme.is_none() && !endpoint.path.is_empty())
                .map(|(_, node)| node)
                .collect()
        },
    },
];

pub fn check(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let Some(release) = accepted.target.version else { return };
    for fault in KNOWN_FAULTS.iter().filter(|fault| (fault.from..fault.fixed_in).contains(&release)) {
        for node in (fault.hits)(accepted) {
            findings
                .add(Code::KnownBadRelease, &node.origin, format!("on {release}, {}", fault.problem))
                .hint(format!("use {} or later{}", fault.fixed_in, fault.workaround));
        }
    }
    if let Some((variant, reason)) =
        accepted.target.variant.as_ref().and_then(|variant| Some((variant, lifetime::absence(variant, release)?)))
    {
        findings.add(
            Code::KnownBadRelease,
            &accepted.settings.origin.of_file(),
            format!("there is no `{variant}` at {release}: {reason}"),
        );
    }
}
