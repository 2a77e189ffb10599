//! The releases of Bottlerocket in which each variant exists, from the `variants` folder at each release's tag.

use super::{Families, Variant, Version, v};

/// A minor version of Kubernetes, the series that first had it, and the last ones on AWS, VMware and metal.
/// For 1.30 the end is a bound: it was gone in 1.66.0.
const KUBERNETES: [(u32, u32, [Option<u32>; 3]); 23] = [
    (15, 0, [Some(0); 3]),
    (16, 0, [Some(1); 3]),
    (17, 0, [Some(3); 3]),
    (18, 0, [Some(7); 3]),
    (19, 0, [Some(9); 3]),
    (20, 1, [Some(10); 3]),
    (21, 1, [Some(12); 3]),
    (22, 6, [Some(14); 3]),
    (23, 8, [Some(24), Some(15), Some(15)]),
    (24, 10, [Some(32), Some(18), Some(18)]),
    (25, 12, [Some(37), Some(19), Some(19)]),
    (26, 13, [Some(40), Some(20), Some(20)]),
    (27, 14, [Some(43), Some(20), Some(20)]),
    (28, 15, [Some(51), Some(51), Some(26)]),
    (29, 18, [Some(57), Some(57), Some(26)]),
    (30, 20, [Some(65); 3]),
    (31, 22, [None; 3]),
    (32, 30, [None; 3]),
    (33, 39, [None; 3]),
    (34, 47, [None; 3]),
    (35, 53, [None; 3]),
    (36, 61, [None; 3]),
    (37, 65, [None; 3]),
];

/// `variant` if `release` has it, or else the newest of its kind that `release` has.
pub fn newest_at(variant: Variant, release: Version) -> Variant {
    let older: Vec<Variant> = match variant.kubernetes() {
        Some(minor) => (15..minor).rev().map(|minor| variant.clone().with_kubernetes(Some(minor))).collect(),
        None => ["-2", "-1"].iter().filter_map(|it| variant.to_string().replace("-3", it).parse().ok()).collect(),
    };
    [variant.clone()].into_iter().chain(older).find(|it| absence(it, release).is_none()).unwrap_or(variant)
}

/// Whether `variant` is for a Kubernetes of the year after the newest that is known, and so may have been released since.
pub fn may_be_new(variant: &Variant) -> bool {
    let newest = KUBERNETES[KUBERNETES.len() - 1].0;
    !variant.is_in(Families::METAL)
        && variant.kubernetes().is_some_and(|minor| (newest + 1..=newest + 3).contains(&minor))
}

/// Whether some release up to the newest that is known has `variant`.
pub fn has_existed(variant: &Variant) -> bool {
    (0..).map(|series| v(1, series, 0)).take_while(|it| *it <= Version::NEWEST).any(|it| absence(variant, it).is_none())
}

/// Why `release` does not have `variant`, if that is known.
pub fn absence(variant: &Variant, release: Version) -> Option<String> {
    let family = variant.family()?;
    // The first series of this kind of variant, and its oldest Kubernetes.
    let (of_kind, oldest) = match (variant.is_nvidia(), variant.is_fips(), family) {
        (true, true, _) => (51, 29),
        (false, true, _) => (27, 28),
        (true, false, Families::AWS_ECS_1) => (8, 0),
        (true, false, _) | (_, _, Families::METAL_K8S) => (6, 21),
        (_, _, Families::VMWARE_K8S) => (0, 20),
        _ => (0, 0),
    };
    let (first, last) = match (variant.kubernetes(), family) {
        (Some(minor), _) if minor < oldest.max(15) || (minor > 29 && family == Families::METAL_K8S) => {
            return Some("it was never released".to_owned());
        }
        (Some(minor), _) => match KUBERNETES.iter().find(|(known, ..)| *known == minor) {
            Some((_, first, [_, vmware, _])) if family == Families::VMWARE_K8S => (*first, *vmware),
            Some((_, first, [.., metal])) if family == Families::METAL_K8S => (*first, *metal),
            Some((_, first, [aws, ..])) => (*first, *aws),
            None if release.is_past(Version::NEWEST) => return None,
            None => return Some(format!("no release up to {} has it", Version::NEWEST)),
        },
        (None, Families::AWS_ECS_2) => (15, None),
        (None, Families::AWS_ECS_3) => (51, None),
        (None, Families::AWS_ECS_4) => (61, None),
        (None, _) => (0, None),
    };
    let first = v(1, first.max(of_kind), 0);
    match last.map(|series| v(1, series, 0)).or(variant.last_release()) {
        _ if release < first => Some(format!("it began in {first}")),
        Some(last) if release.is_past(last) => Some(format!("it ended with the series of {last}")),
        _ => None,
    }
}
