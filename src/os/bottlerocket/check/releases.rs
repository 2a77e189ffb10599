//! Faults of particular releases, and variants that a release does not have.

use super::AcceptedSettings;
use crate::document::Node;
use crate::model::registry::{Host, PUBLIC_ECR};
use crate::model::settings::lists::{self, registry};
use crate::model::{Variant, Version, lifetime, v};
use crate::os::bottlerocket::containers;
use crate::os::bottlerocket::pulls::soci_switch;
use crate::report::{Code, Findings};

struct KnownFault {
    from: Version,
    end: End,
    problem: &'static str,
    workaround: &'static str,
    /// Whether the node then fails or loses its routes, whatever else it runs.
    is_certain: bool,
    /// The values that run into it.
    hits: for<'a> fn(&AcceptedSettings<'a>) -> Vec<&'a Node>,
}

enum End {
    FixedIn(Version),
    /// It was still there in this release, and the release that fixes it is not known.
    SeenIn(Version),
}

const KNOWN_FAULTS: [KnownFault; 10] = [
    KnownFault {
        from: v(1, 0, 8),
        end: End::FixedIn(v(1, 43, 0)),
        problem: "bootstrap containers do not get the proxy settings",
        workaround: ", or set the proxy in the container's script, and allow this code",
        is_certain: false,
        hits: |accepted| {
            let has_proxy = accepted.settings.at("network.https-proxy").is_some();
            let running = containers::running_bootstrap(accepted.settings).filter(|_| has_proxy);
            running.map(|container| container.node).collect()
        },
    },
    KnownFault {
        from: v(1, 19, 3),
        end: End::SeenIn(v(1, 55, 0)),
        problem: "the OS always tells the ECS agent that Spot draining is off",
        workaround: "",
        is_certain: false,
        hits: |accepted| {
            let ecs =
                accepted.settings.get("ecs").filter(|ecs| ecs.flag("enable-spot-instance-draining") == Some(true));
            ecs.and_then(|ecs| ecs.get("enable-spot-instance-draining")).into_iter().collect()
        },
    },
    KnownFault {
        from: v(1, 21, 0),
        end: End::FixedIn(v(1, 21, 1)),
        problem: "a `no-proxy` list stops the program that generates the Kubernetes settings, and the boot with it",
        workaround: "",
        is_certain: true,
        hits: |accepted| {
            let is_affected = accepted.node.variant.is_aws() && accepted.node.variant.kubernetes().is_some();
            accepted
                .settings
                .at("network.no-proxy")
                .into_iter()
                .filter(|list| is_affected && !list.items().is_empty())
                .collect()
        },
    },
    KnownFault {
        from: v(1, 39, 0),
        end: End::FixedIn(v(1, 45, 0)),
        problem: "containerd ignores `max-concurrent-downloads` on Kubernetes 1.33",
        workaround: "",
        is_certain: false,
        hits: |accepted| {
            let is_affected = accepted.target.variant.as_ref().is_some_and(|variant| variant.kubernetes() == Some(33));
            is_affected
                .then(|| accepted.settings.at("container-runtime.max-concurrent-downloads"))
                .flatten()
                .into_iter()
                .collect()
        },
    },
    KnownFault {
        from: v(1, 44, 0),
        end: End::SeenIn(v(1, 61, 0)),
        problem: "SOCI cannot run pods that have a user namespace",
        workaround: ", or use the `overlayfs` snapshotter",
        is_certain: false,
        hits: |accepted| {
            let allowed =
                accepted.settings.at("kernel.sysctl").and_then(|sysctls| sysctls.get("user.max_user_namespaces"));
            soci_switch(accepted.settings)
                .and(allowed)
                .into_iter()
                .filter(|count| count.expose().is_some_and(|it| it != "0"))
                .collect()
        },
    },
    KnownFault {
        from: v(1, 0, 0),
        end: End::FixedIn(v(1, 12, 0)),
        problem: "host-ctr ignores a login for `public.ecr.aws` whenever it can get an AWS token",
        workaround: ", or point the containers' `source` at the mirror",
        is_certain: false,
        hits: |accepted| {
            accepted.lists.credential(PUBLIC_ECR).and_then(|login| login.get("registry")).into_iter().collect()
        },
    },
    KnownFault {
        from: v(1, 21, 0),
        end: End::FixedIn(v(1, 21, 1)),
        problem: "user data with a registry login is reported to fail with status 500",
        workaround: "",
        is_certain: false,
        hits: |accepted| accepted.lists.credentials.first().into_iter().collect(),
    },
    KnownFault {
        from: v(1, 39, 0),
        end: End::FixedIn(v(1, 39, 1)),
        problem: "containerd ignores mirrors and logins on Kubernetes 1.33",
        workaround: "",
        is_certain: true,
        hits: |accepted| {
            let is_affected = accepted.target.variant.as_ref().is_none_or(|variant| variant.kubernetes() == Some(33));
            let first = accepted.lists.credentials.first().or(accepted.lists.mirrors.first());
            if is_affected { Vec::from_iter(first) } else { Vec::new() }
        },
    },
    KnownFault {
        from: v(1, 56, 0),
        end: End::FixedIn(v(1, 64, 0)),
        problem: "an entry for a host with `:443` or `:80` is never found",
        workaround: ", or leave the port off both here and in the endpoint",
        is_certain: true,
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
        end: End::FixedIn(v(1, 64, 0)),
        problem: "an endpoint with a path but no scheme gets a second `/v2`",
        workaround: ", or write `https://`",
        is_certain: true,
        hits: |accepted| {
            let endpoints = accepted.lists.mirrors.iter().flat_map(lists::endpoints);
            if !accepted.target.uses_hosts_toml() {
                return Vec::new();
            }
            endpoints
                .filter(|(endpoint, _)| endpoint.scheme.is_none() && !endpoint.path.is_empty())
                .map(|(_, node)| node)
                .collect()
        },
    },
];

pub fn check(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let release = accepted.target.release();
    for fault in KNOWN_FAULTS.iter().filter(|fault| release >= fault.from) {
        let (may_be_fixed, last_seen, instead) = match fault.end {
            End::FixedIn(fixed) if release >= fixed || accepted.target.version.is_none() => continue,
            End::FixedIn(fixed) => (false, release, format!("use {fixed} or later")),
            End::SeenIn(seen) => (
                accepted.may_be_fixed_after(seen),
                release.min(seen),
                format!("a release after {seen} may fix it; try it on one node"),
            ),
        };
        for node in (fault.hits)(accepted) {
            findings
                .add(Code::KnownBadRelease, &node.origin, format!("on {last_seen}, {}", fault.problem))
                .note_if(may_be_fixed)
                .stops_output(fault.is_certain)
                .hint(format!("{instead}{}", fault.workaround));
        }
    }
    let stated = accepted.target.variant.as_ref().or(accepted.target.kubernetes.map(|_| &accepted.node.variant));
    stated.into_iter().for_each(|variant| check_variant(variant, accepted, findings));
}

fn check_variant(variant: &Variant, accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let file = accepted.settings.origin.of_file();
    match accepted.target.version {
        Some(release) => {
            if let Some(reason) = lifetime::absence(variant, release) {
                findings.add(Code::KnownBadRelease, &file, format!("there is no `{variant}` at {release}: {reason}"));
            }
        }
        None if lifetime::has_existed(variant) => {}
        None => {
            findings
                .add(Code::KnownBadRelease, &file, format!("no release up to {} has `{variant}`", Version::NEWEST))
                .hint("correct its version of Kubernetes; if a later release has it, state that with `--os-version`")
                .stops_output(false)
                .note_if(lifetime::may_be_new(variant));
        }
    }
}
