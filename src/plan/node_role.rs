//! ECR as a mirror that pulls log in to with the node's IAM role.
//!
//! The kubelet asks its credential provider by the name in the image, and containerd offers the token that it gets to
//! every host of the route. So the provider must be told to answer for the name of each mirrored registry.

use indexmap::IndexMap;

use crate::base::Keyword;
use crate::document::Node;
use crate::model::registry::ecr::{self, Pattern};
use crate::model::registry::{Endpoint, Host, WILDCARD, is_private_ecr};
use crate::model::{Os, Target};
use crate::report::{Code, Finding, Findings};
use crate::resolve::Registries;
use crate::source::Origin;

/// One endpoint of a mirror.
pub struct MirrorEndpoint<'a> {
    pub registry: &'a str,
    /// `None` if the endpoint was not read.
    pub host: Option<Host>,
    pub origin: &'a Origin,
}

impl<'a> MirrorEndpoint<'a> {
    pub fn new(registry: &'a str, url: &'a Node) -> Self {
        let endpoint = url.expose().and_then(|url| url.parse::<Endpoint>().ok());
        Self { registry, host: endpoint.map(|endpoint| endpoint.host.canonical()), origin: &url.origin }
    }
}

/// What the credential provider must be told.
pub struct ProviderNeeds {
    /// The mirrored registries, each with its endpoint in ECR.
    pub registries: IndexMap<String, Origin>,
    /// The image's name does not tell the provider which region's token to get.
    pub region: String,
    /// Where `node-role` is set.
    pub origin: Origin,
    hosts: Vec<String>,
}

impl ProviderNeeds {
    /// Returns `None` if no mirror uses `node-role`. What cannot work is reported, and left out.
    pub fn of(endpoints: &[MirrorEndpoint<'_>], registries: &Registries, findings: &mut Findings) -> Option<Self> {
        let mut needs: Option<Self> = None;
        for (host, origin) in registries.hosts.iter().filter_map(|it| Some((&it.host, it.node_role.as_ref()?))) {
            let Some(region) = ecr::region(&host.name) else {
                findings
                    .add(Code::InvalidSpec, origin, format!("`{host}` is not a private ECR registry"))
                    .hint("`node-role` is for a host such as `111122223333.dkr.ecr.eu-west-1.amazonaws.com`");
                continue;
            };
            let is_on_host = |it: &&MirrorEndpoint<'_>| it.host.as_ref().is_some_and(|it| it.name == host.name);
            let mut served = endpoints.iter().filter(is_on_host).filter(|it| it.registry != host.name).peekable();
            if served.peek().is_none() {
                report_unused(endpoints, origin, findings);
                continue;
            }
            let (region_name, origin_of_first) = (region.to_owned(), origin.clone());
            let needs = needs.get_or_insert_with(|| Self {
                registries: IndexMap::new(),
                region: region_name,
                origin: origin_of_first,
                hosts: Vec::new(),
            });
            if needs.region != region {
                findings
                    .add(Code::Inexpressible, origin, "the node's provider gets tokens for only one region")
                    .also(&needs.origin, "this one is in another")
                    .hint("keep all ECR mirrors in one region");
            }
            needs.hosts.push(host.name.clone());
            for endpoint in served {
                if let Some((problem, hint)) = obstacle(endpoint.registry, region) {
                    findings.add(Code::Inexpressible, endpoint.origin, problem).also(origin, "set here").hint(hint);
                    findings.mark_intended(Code::EcrMirror, endpoint.origin);
                } else {
                    needs.registries.insert(endpoint.registry.to_owned(), endpoint.origin.clone());
                }
            }
        }
        needs
    }

    /// The patterns to add to `existing`, so that the mirrored registries and the mirrors themselves get a token.
    pub fn missing_patterns(&self, existing: &[&str]) -> Vec<&str> {
        let whole: Vec<Pattern<'_>> =
            existing.iter().filter(|it| !it.contains('/')).map(|it| Pattern::new(it)).collect();
        let mut names: Vec<&str> = self.registries.keys().chain(&self.hosts).map(String::as_str).collect();
        names.retain(|name| !whole.iter().any(|pattern| pattern.matches_registry(name)));
        names.sort_unstable();
        names.dedup();
        names
    }
}

fn report_unused(endpoints: &[MirrorEndpoint<'_>], origin: &Origin, findings: &mut Findings) {
    if endpoints.iter().all(|endpoint| endpoint.host.is_some()) {
        findings
            .add(Code::UnusedOption, origin, "`node-role` changes nothing, since no mirror is on this host")
            .lower_to_note()
            .hint("an image that names this registry gets the role's token without it");
    }
}

/// Why the images of `registry` cannot get a token for a mirror in `region`, and what to do instead.
pub fn obstacle(registry: &str, region: &str) -> Option<(String, &'static str)> {
    if registry == WILDCARD {
        let problem = "no image pattern can stand for `\"*\"`, so these pulls get no ECR token".to_owned();
        Some((problem, "list each registry under its own name, with its own pull-through prefix"))
    } else if registry.parse().is_ok_and(|host: Host| host.port.is_some()) {
        let problem =
            format!("the provider drops the port of `{registry}` from its answer, so the kubelet sends no token");
        Some((problem, "remove this mirror, and name the cache in the images themselves"))
    } else if ecr::is_public(registry) {
        let problem = format!("for `{registry}` the provider gets a public token, which private ECR refuses");
        Some((problem, "remove this mirror, and name the cache in the images themselves"))
    } else {
        let other = ecr::region(registry).filter(|other| *other != region)?;
        let problem = format!("these images get a token for `{other}`, which ECR in `{region}` refuses");
        Some((problem, "remove this mirror, and name the cache in the images themselves"))
    }
}

/// Reports each `node-role` if the target has no provider that could serve it. Returns whether it has one.
pub fn require_provider(registries: &Registries, target: &Target, is_ecs: bool, findings: &mut Findings) -> bool {
    let variant = if target.os() == Os::Bottlerocket { target.variant.as_ref() } else { None };
    let problem = match (target.os(), variant.map(|variant| (variant, variant.kubernetes()))) {
        (Os::Bottlerocket, _) if is_ecs => "ECS tasks are pulled without a kubelet".to_owned(),
        (_, Some((variant, None))) if variant.family().is_some() && !variant.to_string().contains("-k8s") => {
            format!("`{variant}` has no kubelet")
        }
        (_, Some((variant, Some(..ecr::ANY_IMAGE_FROM)))) => {
            format!("the provider of `{variant}` answers only for images that name ECR")
        }
        (Os::Bottlerocket | Os::Al2023, _) => return true,
        (os, _) => format!("`{}` comes with no ECR credential provider", os.word()),
    };
    for origin in registries.hosts.iter().filter_map(|host| host.node_role.as_ref()) {
        findings.add(Code::Inexpressible, origin, format!("`node-role` cannot work: {problem}")).hint(format!(
            "it needs AL2023, or a Bottlerocket variant for Kubernetes 1.{} or later; otherwise name ECR in the images",
            ecr::ANY_IMAGE_FROM
        ));
    }
    false
}

/// Says that the upstreams of `registries` are no longer asked, and what the role needs. It is called once for a node.
pub fn note_no_fallback(registries: &[&str], origin: &Origin, findings: &mut Findings) {
    let mut upstreams = registries.iter().filter(|registry| !is_private_ecr(registry));
    let Some(first) = upstreams.next() else { return };
    let others = if upstreams.next().is_some() { " or the other upstreams" } else { "" };
    let message = format!("pulls do not fall back to `{first}`{others}, which would be offered the node's ECR token");
    let hint = "the role must be able to pull, and needs `ecr:BatchImportUpstreamImage` and `ecr:CreateRepository`";
    findings.add(Code::UpstreamBlocked, origin, message).hint(hint);
}

/// `login` is that of a host on the route of `registry`, whose pulls get the ECR token.
pub fn report_overridden_login(registry: &str, login: &Origin, findings: &mut Findings) {
    let message = format!("pods do not use this login for images of `{registry}`: the ECR token takes its place");
    let hint = "remove the login or the other mirror; a pull-through cache rule has its own login for the upstream";
    findings.add(Code::EcrPatterns, login, message).hint(hint);
}

/// Reports an endpoint in private ECR for whose pulls the node gets no token.
pub fn report_no_token<'f>(
    registry: &str,
    region: &str,
    origin: &Origin,
    hint: &str,
    findings: &'f mut Findings,
) -> &'f mut Finding {
    let (problem, hint) = obstacle(registry, region).unwrap_or_else(|| {
        ("private ECR wants a token, and the node fetches none for an image that has another name".to_owned(), hint)
    });
    findings.add(Code::EcrMirror, origin, problem).hint(format!("pulls get 401 and fall back to the upstream; {hint}"))
}
