//! Tells user data and specs from the other files of a repository, where nothing around them says what they are.

use std::path::Path;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use regex_lite::Regex;
use toml::de::{DeTable, DeValue};

use super::{NODE_CLASS, holes};
use crate::base::limits::TOKENS;
use crate::base::{near_miss, pattern};
use crate::discover::al2023::has_node_config;
use crate::discover::is_mime;
use crate::document::toml::read::count_tokens;
use crate::load::spec::keys::SPEC;
use crate::model::settings::{self, Entry};

/// Groups whose names other tools also use under `[settings]`, so that only their keys are evidence.
const COMMON_GROUPS: [&str; 8] = ["aws", "boot", "dns", "ecs", "kernel", "metrics", "network", "updates"];

/// A header or a dotted key that starts with `settings`.
static SETTINGS_LINE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)^[ \t]*(\[\[?[ \t]*"?[Ss]ettings?"?[ \t]*[.\]]|settings(\.[.\w"/-]+)?[ \t]*=)"#));
static TOML_START: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^(\s|#[^\n]*\n|bdhole\w+)*(\[\[?[ \t]*["\w]|["'\w./-]+[ \t]*=)"#));

static SIGNS: LazyLock<[Finder<'static>; 6]> = LazyLock::new(|| {
    ["eks.aws", NODE_CLASS, "userData", "bootstrap_extra_args", "eksctl.io", "resource_changes"].map(Finder::new)
});
static SETTINGS: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new("etting"));

/// Whether a text could be or hold user data. It is fast, and most files of a repository do not pass it.
pub fn has_sign(text: &[u8]) -> bool {
    let is_table = |at: usize| match (&text[..at], &text[at + "etting".len()..]) {
        ([.., b'[', _] | [.., b'[', b' ' | b'"', _], _) => true,
        (_, [b's', b' ', b'=', ..]) => true,
        (_, [b's', b'.', rest @ ..]) => {
            rest.iter().take(300).find(|byte| !byte.is_ascii_alphanumeric() && !b" .-_/\"\\${}".contains(byte))
                == Some(&b'=')
        }
        _ => false,
    };
    SETTINGS.find_iter(text).any(is_table) || SIGNS.iter().any(|sign| sign.find(text).is_some())
}

/// Whether `text` is itself AL2023's user data, and not a manifest or a script with such user data in it.
pub fn is_node_config(text: &str) -> bool {
    let indentation = |line: &str| line.len() - line.trim_start().len();
    let mut lines = text.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with(['#', '-']));
    let outermost = lines.clone().map(indentation).min();
    let starts_as_yaml =
        lines.clone().next().and_then(|line| line.split_whitespace().next()).is_some_and(|it| it.contains([':', '{']));
    let is_outermost_kind =
        |line: &str| Some(indentation(line)) == outermost && line.contains("NodeConfig") && has_node_config(line);
    // Other projects have a kind of that name too.
    text.contains("eks.aws")
        && has_node_config(text)
        && (is_mime(text) || (starts_as_yaml && lines.any(is_outermost_kind)))
}

/// Whether `text` starts as TOML does, which YAML and most scripts do not.
pub fn starts_as_toml(text: &str) -> bool {
    !is_script(text) && !is_cloud_config(text) && TOML_START.is_match(text)
}

pub fn is_script(text: &str) -> bool {
    text.trim_start().starts_with("#!")
}

pub fn is_cloud_config(text: &str) -> bool {
    text.lines().filter(|line| !line.trim().is_empty()).take(2).any(|line| line.trim() == "#cloud-config")
}

pub fn has_settings_line(text: &str) -> bool {
    text.contains("etting") && SETTINGS_LINE.is_match(text)
}

/// Whether a name, such as that of a file or of a variable, says that it is for user data.
pub fn names_user_data(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['-', '_'], "");
    ["userdata", "bottlerocket", "bootstrapextraargs"].iter().any(|word| name.contains(word))
}

/// Whether `text` is Bottlerocket's settings, though perhaps with mistakes. Most of its keys must be ones that
/// Bottlerocket has, or near misses for them.
pub fn is_settings(text: &str) -> bool {
    if !has_settings_line(text) || count_tokens(text) > TOKENS {
        return has_settings_line(text) && text.contains("[settings.kubernetes");
    }
    let (document, _) = DeTable::parse_recoverable(text);
    let mut votes = Votes::default();
    for (key, value) in document.get_ref() {
        match value.get_ref() {
            DeValue::Table(table) if near_miss(key.get_ref(), ["settings"]).is_some() => {
                votes.count(table, settings::root(), true);
            }
            // These are the defaults in Bottlerocket's own source.
            _ if ["metadata", "services"].contains(&key.get_ref().as_ref()) => return false,
            DeValue::Table(_) => votes.foreign += 1,
            _ => {}
        }
    }
    votes.known > 0 && votes.known >= votes.foreign
}

/// Whether a file that cannot be parsed has Bottlerocket's settings somewhere in it.
pub fn mentions_settings(text: &str) -> bool {
    let with_next_line = |(start, _)| {
        let rest: &str = &text[start..text.floor_char_boundary(start + 200)];
        is_settings(&rest.replace("\\n", "\n").split_inclusive('\n').take(2).collect::<String>())
    };
    text.match_indices("[settings").take(100).any(with_next_line)
}

pub fn is_named_for_user_data(file: &Path) -> bool {
    file.file_name().is_some_and(|name| names_user_data(&name.to_string_lossy()))
}

#[derive(Default)]
struct Votes {
    known: usize,
    foreign: usize,
}

impl Votes {
    fn count(&mut self, table: &DeTable<'_>, entry: &Entry, is_root: bool) {
        for (key, value) in table.iter().filter(|(key, _)| !holes::is_in(key.get_ref())) {
            let key = key.get_ref();
            let meant = near_miss(key, entry.fields.iter().map(|(name, _)| *name));
            match (entry.child(meant.unwrap_or(key)), value.get_ref()) {
                (Some(group), DeValue::Table(inner)) if is_root => {
                    self.known += usize::from(!COMMON_GROUPS.contains(&meant.unwrap_or(key)));
                    self.count(inner, group, false);
                }
                (Some(group), _) if is_root && group.setting.is_none() => self.foreign += 1,
                (Some(_), _) => self.known += 1,
                (None, _) => self.foreign += 1,
            }
        }
    }
}

/// Whether `text` is a spec. Other tools also have tables named `target` or `registries`, so their content must fit too.
pub fn is_spec(text: &str) -> bool {
    if count_tokens(text) > TOKENS {
        return false;
    }
    let (document, _) = DeTable::parse_recoverable(text);
    let document = document.get_ref();
    let is_ours = |key: &str| near_miss(key, SPEC.iter().map(|known| known.name)).is_some();
    let ours = document.keys().filter(|key| is_ours(key.get_ref())).count();
    let has = |table: &str, is_evidence: &dyn Fn(&str, &DeValue<'_>) -> bool| {
        let table = document.get(table).and_then(|value| value.get_ref().as_table());
        table.is_some_and(|table| table.iter().any(|(key, value)| is_evidence(key.get_ref(), value.get_ref())))
    };
    let is_host = |name: &str| name.contains(['.', '*']) || holes::is_in(name);
    let has_field = |value: &DeValue<'_>, names: &[&str]| names.iter().any(|name| value.get(*name).is_some());
    2 * ours > document.len()
        && (has("mirrors", &|name, value| is_host(name) && !has_field(value, &["endpoint"]))
            || has("registries", &|name, value| {
                is_host(name) && has_field(value, &["ca", "login", "username", "password"])
            })
            || has("target", &|key, value| ["variant", "via", "os"].contains(&key) && value.is_str())
            || has("secrets", &|key, _| key == "deliver")
            || has("trust", &|_, value| value.is_str())
            || (has("proxy", &|key, _| key == "no-proxy") && ours == document.len())
            || (document.contains_key("extends") && ours == document.len()))
}

/// Whether a file with a `[fleet]` table is ours, and not another tool's.
pub fn has_groups_and_clusters(text: &str) -> bool {
    text.contains("group") && text.contains("cluster") && pattern(r"\bspec\s*=").is_match(text)
}
