//! The reference pages under `docs/`.

use crate::model::settings::{self, KEYS, SETTINGS, Setting};
use crate::model::{Families, Version};
use crate::report::{Code, CodeClass, Severity};

const NOTICE: &str = "<!-- Generated from the code by scripts/generate. -->";

pub fn codes() -> String {
    let mut page = format!(
        "{NOTICE}\n# Finding codes\n\nEach code has a page that says what happens on the node, why, and how to fix it. \
         `bootdata rule CODE` prints that page.\nThe names are stable, and the table gives the usual severity.\n\n\
         You can [accept](check.md#accepting-findings) any code that has no mark. A code that is marked † cannot be \
         accepted, because the\noutput would be incomplete. The same holds for ‡, which also means that the cause is \
         outside the input, and that the exit status is 3.\nFor §, the [exception](policy.md#exceptions) stands in the policy.\n\n\
         A *refusal* is a warning in finished user data. In a spec it is an error wherever the harm is certain, so no \
         output is written.\n"
    );
    for (topic, codes) in Code::by_topic() {
        page += &format!("\n## {topic}\n\n| Code | Severity | Meaning |\n|---|---|---|\n");
        for code in codes {
            let mark = match code.class() {
                CodeClass::Allowable => "",
                CodeClass::Blocking => " †",
                CodeClass::Outside => " ‡",
                CodeClass::OfPolicy => " §",
            };
            let name = code.name();
            let is_refusal = code.stops_output() && code.severity() == Severity::Warning;
            let severity = if is_refusal { "refusal".to_owned() } else { code.severity().to_string() };
            page += &format!("| [`{name}`](rules/{name}.md){mark} | {severity} | {} |\n", code.summary());
        }
    }
    page
}

/// Every code with its summary, for a terminal.
pub fn code_list() -> String {
    let width = Code::ALL.iter().map(|code| code.name().len()).max().unwrap_or_default();
    let section = |(topic, codes): (&str, &[Code])| {
        let line = |code: &Code| format!("  {:width$}  {}\n", code.name(), code.summary());
        format!("{topic}\n{}", codes.iter().map(line).collect::<String>())
    };
    Code::by_topic().map(section).collect::<Vec<_>>().join("\n")
}

pub fn settings() -> String {
    let newest = Version::NEWEST;
    let mut page = format!(
        "{NOTICE}\n# Bottlerocket settings\n\nWhat `check` knows, up to release {newest}. The model was read in full \
         at 1.30.0; later keys come from\nBottlerocket's changelogs, migrations, single source files and website, and those after \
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
        setting.is_unconfirmed.then(|| "release unconfirmed".to_owned()),
        setting.no_effect_since.map(|release| format!("no effect since {release}")),
    ];
    notes.into_iter().flatten().collect()
}
