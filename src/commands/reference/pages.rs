//! The reference pages under `docs/`.

use crate::model::settings::{self, KEYS, SETTINGS, Setting};
use crate::model::variant::Families;
use crate::model::version::Version;
use crate::report::{Code, CodeClass};

const NOTICE: &str = "<!-- Generated from the code by scripts/generate. -->";

pub fn codes() -> String {
    let mut page = format!(
        "{NOTICE}\n# Finding codes\n\nThe names are stable. `--allow CODE` and the spec's `allow` accept any code \
         that is not marked †;\nwith those there would be no complete output. Codes marked ‡ are such codes too, and \
         exit with 3.\n"
    );
    for group in Code::ALL.chunk_by(|first, second| first.description().topic == second.description().topic) {
        page +=
            &format!("\n## {}\n\n| Code | Severity | Cause | Fix |\n|---|---|---|---|\n", group[0].description().topic);
        for code in group {
            let mark = match code.class() {
                CodeClass::Allowable => "",
                CodeClass::Blocking => " †",
                CodeClass::Outside => " ‡",
            };
            let description = code.description();
            page += &format!(
                "| `{}`{mark} | {} | {} | {} |\n",
                code.name(),
                code.severity(),
                description.cause,
                description.fix
            );
        }
    }
    page
}

pub fn settings() -> String {
    let newest = Version::NEWEST;
    let mut page = format!(
        "{NOTICE}\n# Bottlerocket settings\n\nWhat `check` knows, up to release {newest}. The model was read in full \
         at 1.30.0; later keys come from\nBottlerocket's changelogs, single source files and website, and those after \
         September 2026 may be incomplete.\nFIPS variants have the settings of their base. `[]` is a list of tables, \
         and `<x>` a key that you pick:\n\n| Key | Must be |\n|---|---|\n"
    );
    for (placeholder, shape) in KEYS {
        page += &format!("| `{placeholder}` | {} |\n", shape.describe(newest));
    }
    let group = |setting: &Setting| setting.key.split('.').next().unwrap_or_default();
    for settings in SETTINGS.chunk_by(|first, second| group(first) == group(second)) {
        let name = group(&settings[0]);
        let families = settings.iter().fold(Families::empty(), |all, setting| all.union(setting.families));
        page += &format!("\n## settings.{name}\n\nVariants: {}.", variants(families));
        for (alias, field) in settings::root().field(name).into_iter().flat_map(|entry| &entry.aliases) {
            page += &format!(" `{alias}` is a second name for `{field}`.");
        }
        page += "\n\n| Key | Must be | From | Notes |\n|---|---|---|---|\n";
        for setting in settings {
            let key = setting.key.split_once('.').map_or(setting.key, |(_, key)| key);
            page += &format!(
                "| `{key}` | {} | {} | {} |\n",
                setting.shape.describe(newest),
                setting.since,
                notes(setting, families).join("; ")
            );
        }
    }
    page
}

fn variants(families: Families) -> String {
    if families == Families::all() { "all".to_owned() } else { families.names().join(", ") }
}

fn notes(setting: &Setting, of_group: Families) -> Vec<String> {
    let lacking = of_group.difference(setting.families);
    let notes = [
        setting.is_required.then(|| "required".to_owned()),
        (lacking != Families::empty()).then(|| format!("not on {}", variants(lacking))),
        setting.later.map(|(families, release)| {
            format!("from {release} on {}", variants(families.difference(Families::all().difference(setting.families))))
        }),
        (setting.kubernetes > 0).then(|| format!("Kubernetes 1.{} and later", setting.kubernetes)),
        (setting.unconfirmed == setting.families).then(|| "release unconfirmed".to_owned()),
        (setting.unconfirmed != Families::empty() && setting.unconfirmed != setting.families)
            .then(|| format!("unconfirmed on {}", variants(setting.unconfirmed))),
        setting.no_effect_since.map(|release| format!("no effect since {release}")),
    ];
    notes.into_iter().flatten().collect()
}
