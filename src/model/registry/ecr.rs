//! ECR's names, and the image patterns for which the kubelet asks `ecr-credential-provider` for a token.

use super::{Host, Image, PUBLIC_ECR, is_private_ecr};
use crate::model::{Version, v};

pub const PROVIDER: &str = "ecr-credential-provider";
/// The first Kubernetes 1.x whose provider gives a private token for an image that is not in ECR.
pub const ANY_IMAGE_FROM: u32 = 29;

const ACCOUNT: &str = "000000000000";

/// Bottlerocket's patterns up to 1.32, which later releases extend.
const FIRST_PATTERNS: [&str; 5] = [
    "*.dkr.ecr.*.amazonaws.com",
    "*.dkr.ecr.*.amazonaws.com.cn",
    "*.dkr.ecr-fips.*.amazonaws.com",
    "*.dkr.ecr.us-iso-east-1.c2s.ic.gov",
    "*.dkr.ecr.us-isob-east-1.sc2s.sgov.gov",
];
const ADDED_IN_1_33: [&str; 2] =
    ["*.dkr.ecr.eu-isoe-west-1.cloud.adc-e.uk", "*.dkr.ecr-fips.eu-isoe-west-1.cloud.adc-e.uk"];
const ADDED_IN_1_51: [&str; 2] = ["*.dkr.ecr.*.amazonaws.eu", "*.dkr.ecr-fips.*.amazonaws.eu"];
const PATTERNS_FROM_1_41: [&str; 14] = [
    "*.dkr.ecr.*.amazonaws.com",
    "*.dkr.ecr.*.amazonaws.com.cn",
    "*.dkr-ecr.*.on.aws",
    "*.dkr-ecr.*.on.amazonwebservices.com.cn",
    "*.dkr.ecr-fips.*.amazonaws.com",
    "*.dkr.ecr.*.cloud.adc-e.uk",
    "*.dkr.ecr-fips.*.cloud.adc-e.uk",
    "*.dkr.ecr.*.c2s.ic.gov",
    "*.dkr.ecr-fips.*.c2s.ic.gov",
    "*.dkr.ecr.*.sc2s.sgov.gov",
    "*.dkr.ecr-fips.*.sc2s.sgov.gov",
    "*.dkr.ecr.*.csp.hci.ic.gov",
    "*.dkr.ecr-fips.*.csp.hci.ic.gov",
    PUBLIC_ECR,
];
/// The patterns in the provider file that nodeadm writes on AL2023.
pub const NODEADM_PATTERNS: [&str; 13] = [
    "*.dkr.ecr.*.amazonaws.com",
    "*.dkr-ecr.*.on.aws",
    "*.dkr.ecr.*.amazonaws.com.cn",
    "*.dkr-ecr.*.on.amazonwebservices.com.cn",
    "*.dkr.ecr-fips.*.amazonaws.com",
    "*.dkr-ecr-fips.*.on.aws",
    "*.dkr.ecr.*.c2s.ic.gov",
    "*.dkr.ecr.*.sc2s.sgov.gov",
    "*.dkr.ecr.*.cloud.adc-e.uk",
    "*.dkr.ecr.*.csp.hci.ic.gov",
    "*.dkr.ecr.*.amazonaws.eu",
    PUBLIC_ECR,
    "ecr-public.aws.com",
];

/// The default `image-patterns` of Bottlerocket's `aws-k8s` variants. A spec that states no release gets the newest, so
/// adding to those changes its user data.
pub fn default_patterns(release: Option<Version>) -> Vec<String> {
    let is_before = |minor| release.is_some_and(|release| release < v(1, minor, 0));
    if is_before(36) {
        let added = if is_before(33) { Vec::new() } else { ADDED_IN_1_33.to_vec() };
        return FIRST_PATTERNS.into_iter().chain(added).map(str::to_owned).collect();
    }
    // Until 1.41.0, the dual-stack names had a dot for their hyphen.
    let dual_stack = if is_before(41) { "dkr.ecr" } else { "dkr-ecr" };
    let added = if is_before(51) { &[][..] } else { &ADDED_IN_1_51[..] };
    PATTERNS_FROM_1_41.iter().chain(added).map(|pattern| pattern.replace("dkr-ecr", dual_stack)).collect()
}

pub fn is_public(registry: &str) -> bool {
    [PUBLIC_ECR, "ecr-public.aws.com"].contains(&registry)
}

/// The region in the name of a private registry.
pub fn region(host: &str) -> Option<&str> {
    let mut labels = host.split('.').skip(1).skip_while(|label| label.starts_with("dkr") || label.starts_with("ecr"));
    if is_private_ecr(host) { labels.next() } else { None }
}

/// One of the kubelet's image patterns, `HOST[:PORT][/PATH]`. A `*` stays within one label of the host.
pub struct Pattern<'a> {
    name: &'a str,
    port: Option<u16>,
    path: &'a str,
}

impl<'a> Pattern<'a> {
    pub fn new(text: &'a str) -> Self {
        let (host, path) = text.split_once('/').unwrap_or((text, ""));
        let with_port = host.rsplit_once(':').and_then(|(name, port)| Some((name, Some(port.parse().ok()?))));
        let (name, port) = with_port.unwrap_or((host, None));
        Self { name, port, path }
    }

    /// Whether it matches at least some images of `registry`.
    pub fn matches_registry(&self, registry: &str) -> bool {
        let is_match = |host: Host| host.port == self.port && labels_match(self.name, &host.name, matches_label);
        registry.parse().is_ok_and(is_match)
    }

    pub fn matches(&self, image: &Image) -> bool {
        self.matches_registry(&image.registry) && image.repository.starts_with(self.path)
    }

    /// Whether it matches private ECR in some account and region.
    pub fn matches_private_ecr(&self) -> bool {
        let known =
            PATTERNS_FROM_1_41.iter().chain(&ADDED_IN_1_51).chain(&NODEADM_PATTERNS).filter(|known| !is_public(known));
        known.into_iter().any(|known| labels_match(self.name, known, |ours, it| it == "*" || matches_label(ours, it)))
    }

    pub fn matches_any_account(&self) -> bool {
        self.name.split('.').next().is_some_and(|account| matches_label(account, ACCOUNT))
    }
}

fn labels_match(pattern: &str, name: &str, is_match: impl Fn(&str, &str) -> bool) -> bool {
    pattern.split('.').count() == name.split('.').count()
        && pattern.split('.').zip(name.split('.')).all(|(pattern, label)| is_match(pattern, label))
}

fn matches_label(pattern: &str, label: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == label };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = label.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    inner
        .and_then(|inner| middle.split('*').try_fold(inner, |rest, part| Some(&rest[rest.find(part)? + part.len()..])))
        .is_some()
}
