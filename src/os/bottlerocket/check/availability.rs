//! Whether the target's variant and release have a setting.

use crate::base::one_of;
use crate::model::settings::{Entry, Setting};
use crate::model::{Families, Target, Version};
use crate::report::{Code, Findings};
use crate::source::Origin;

/// Reports at the topmost key that the target lacks, and returns whether to look beneath it.
pub fn check(origin: &Origin, entry: &Entry, target: &Target, findings: &mut Findings) -> bool {
    let (origin, family, release) = (origin.on_key(), target.families(), target.release());
    let in_variant = |setting: &&&Setting| family.is_none_or(|family| setting.families.intersects(family));
    let first_release = entry.beneath.iter().filter(in_variant).map(|setting| setting.first_release(family)).min();
    let key = origin.key();
    match (first_release, &target.variant) {
        (Some(first), _) if first > release => {
            let message = format!("`{key}` is not a setting in {release}; it came in {first}");
            let hint = format!("use Bottlerocket {first} or later, or remove it");
            findings.add(Code::UnknownSetting, &origin, message).hint(hint);
            false
        }
        (None, Some(variant)) => {
            let families = entry.beneath.iter().fold(Families::empty(), |all, setting| all.union(setting.families));
            let hint = format!("it needs a variant of {}", one_of(&families.names()));
            findings.add(Code::UnknownSetting, &origin, format!("`{key}` is not a setting of `{variant}`")).hint(hint);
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
    if setting.is_unconfirmed && !target.release().is_past(Version::NEWEST) {
        findings
            .add(Code::UnconfirmedSetting, origin, format!("`{key}` is not confirmed to be released for this variant"))
            .hint(format!("try it on one node, since an unknown key stops the boot; then pass `--allow {key}`"));
    }
    if let Some(since) = setting.no_effect_since.filter(|since| target.release() >= *since) {
        findings
            .add(Code::RetiredSetting, origin, format!("`{key}` has had no effect since {since}"))
            .hint("remove it");
    }
}
