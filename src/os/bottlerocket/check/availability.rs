//! Whether the target's variant and release have a setting.

use crate::base::suggest::one_of;
use crate::model::settings::{Entry, Setting};
use crate::model::target::Target;
use crate::model::variant::{Families, Variant};
use crate::model::version::Version;
use crate::report::origin::Origin;
use crate::report::{Code, Findings, Severity};

/// Reports at the topmost key that the target lacks, and returns whether to look beneath it.
pub fn check(origin: &Origin, entry: &Entry, target: &Target, findings: &mut Findings) -> bool {
    let (origin, family, release) = (origin.on_key(), target.families(), target.release());
    let kubernetes = target.variant.as_ref().and_then(Variant::kubernetes);
    let in_variant = |setting: &&&Setting| {
        family.is_none_or(|family| setting.families.intersects(family))
            && kubernetes.is_none_or(|minor| minor >= setting.kubernetes)
    };
    let first_release = entry.beneath.iter().filter(in_variant).map(|setting| setting.first_release(family)).min();
    let key = origin.key();
    match (first_release, &target.variant) {
        (Some(first), _) if first > release => {
            findings
                .add(
                    Code::UnknownSetting,
                    &origin,
                    format!("`{key}` is not a setting in {release}; it came in {first}"),
                )
                .hint(format!("use Bottlerocket {first} or later, or take it out"));
            false
        }
        (None, Some(variant)) => {
            let families = entry.beneath.iter().fold(Families::empty(), |all, setting| all.union(setting.families));
            let least_kubernetes =
                entry.beneath.iter().map(|setting| setting.kubernetes).min().filter(|minor| *minor > 0);
            let from = least_kubernetes.map(|minor| format!(", from Kubernetes 1.{minor}")).unwrap_or_default();
            findings
                .add(Code::UnknownSetting, &origin, format!("`{key}` is not a setting of `{variant}`"))
                .hint(format!("it needs a variant of {}{from}", one_of(&families.names())));
            false
        }
        _ => {
            if let Some(setting) = entry.setting {
                remark(&origin, setting, target, findings);
            }
            true
        }
    }
}

fn remark(origin: &Origin, setting: &Setting, target: &Target, findings: &mut Findings) {
    let key = origin.key();
    let is_unconfirmed = target
        .families()
        .map_or(setting.unconfirmed == setting.families, |family| setting.unconfirmed.intersects(family));
    if is_unconfirmed && !target.release().is_past(Version::NEWEST) {
        findings
            .add(Code::UnknownSetting, origin, format!("`{key}` is not confirmed to be released for this variant"))
            .with_severity(Severity::Warning)
            .hint(format!("try it on one node, since an unknown key stops the boot; then pass `--allow {key}`"));
    }
    if let Some(since) = setting.no_effect_since.filter(|since| target.release() >= *since) {
        findings.add(Code::NoEffect, origin, format!("`{key}` has had no effect since {since}")).hint("take it out");
    }
}
