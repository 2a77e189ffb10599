//! The keys that `require` and `forbid` name.

use crate::base::{choices, near_miss};
use crate::document::toml::read::dotted_key;
use crate::model::settings::{self, Entry};
use crate::model::{Families, Os};
use crate::source::quote_key;

/// The document that a key is in, by the first part of the key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyRoot {
    Settings,
    NodeConfig,
    CloudConfig,
    /// The `config.yaml` of k3s or RKE2.
    Rancher(Os),
    /// The table of this name in a machine configuration.
    Talos(&'static str),
}

const ROOTS: [(&str, KeyRoot); 7] = [
    ("settings", KeyRoot::Settings),
    ("spec", KeyRoot::NodeConfig),
    ("cloud-init", KeyRoot::CloudConfig),
    ("k3s", KeyRoot::Rancher(Os::K3s)),
    ("rke2", KeyRoot::Rancher(Os::Rke2)),
    ("machine", KeyRoot::Talos("machine")),
    ("cluster", KeyRoot::Talos("cluster")),
];

pub struct SettingKey {
    pub root: KeyRoot,
    /// The parts after the first.
    pub path: Vec<String>,
    /// The variants of Bottlerocket that have it.
    pub families: Families,
    shown: String,
}

impl KeyRoot {
    pub fn exists_on(self, os: Os) -> bool {
        match self {
            Self::Settings => os == Os::Bottlerocket,
            Self::NodeConfig => os == Os::Al2023,
            Self::CloudConfig => matches!(os, Os::CloudInit | Os::Al2023 | Os::K3s | Os::Rke2),
            Self::Rancher(own) => os == own,
            Self::Talos(_) => os == Os::Talos,
        }
    }
}

impl SettingKey {
    /// The parts of a dotted key.
    pub fn split(text: &str) -> Vec<String> {
        dotted_key(text).unwrap_or_else(|| text.split('.').map(str::to_owned).collect())
    }

    /// An error has a message and a hint. A rule about a misspelt key would hold for ever, so it is refused.
    pub fn new(parts: &[String]) -> Result<Self, (String, String)> {
        let (first, rest) = parts.split_first().map_or(("", parts), |(first, rest)| (first, rest));
        let Some((_, root)) = ROOTS.into_iter().find(|(name, _)| *name == first) else {
            let hint = match settings::root().field(first) {
                Some(_) => "a setting of Bottlerocket starts with `settings.`".to_owned(),
                None => choices(first, &ROOTS.map(|(name, _)| name)),
            };
            return Err((format!("a key cannot start with `{first}`"), hint));
        };
        if rest.is_empty() || rest.iter().any(|part| part.is_empty() || part.contains(['*', '['])) {
            return Err(("this is not one key".to_owned(), "spell out each key, with no wildcard or index".to_owned()));
        }
        let (path, families) = match root {
            KeyRoot::Settings => in_model(rest)?,
            KeyRoot::NodeConfig => (in_node_config(rest)?, Families::all()),
            _ => (rest.to_vec(), Families::all()),
        };
        let shown = path.iter().fold(first.to_owned(), |shown, part| format!("{shown}.{}", quote_key(part)));
        Ok(Self { root, path, families, shown })
    }

    /// The setting of Bottlerocket at `path`, which every variant has.
    pub fn of_setting(path: &[&str]) -> Self {
        let shown = path.iter().fold("settings".to_owned(), |shown, part| format!("{shown}.{}", quote_key(part)));
        let path = path.iter().map(|part| (*part).to_owned()).collect();
        Self { root: KeyRoot::Settings, path, families: Families::all(), shown }
    }

    /// Whether it is at or beneath a dotted path whose parts have no dots.
    pub fn is_within(&self, outer: &str) -> bool {
        let mut own = self.path.iter();
        outer.split('.').all(|part| own.next().is_some_and(|it| it == part))
    }

    pub fn name(&self) -> &str {
        self.path.last().map_or("", String::as_str)
    }
}

impl std::fmt::Display for SettingKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.shown)
    }
}

/// A name that the user picks, such as that of a sysctl, needs no quotes around its dots.
fn in_model(parts: &[String]) -> Result<(Vec<String>, Families), (String, String)> {
    let (mut entry, mut path): (&Entry, _) = (settings::root(), Vec::new());
    for (index, part) in parts.iter().enumerate() {
        if entry.item.is_some() {
            let hint = "name the list as a whole, or use `mirrored`".to_owned();
            return Err(("a rule cannot name what is inside a list".to_owned(), hint));
        }
        let Some(child) = entry.child(part) else {
            let hint = match (near_miss(part, entry.fields.iter().map(|(name, _)| *name)), settings::home_of(part)) {
                (Some(meant), _) => format!("did you mean `{meant}`?"),
                (None, Some(home)) => format!("did you mean `{home}`?"),
                (None, None) => "`bootdata schema settings` has every setting".to_owned(),
            };
            return Err((format!("`settings.{}` is not a setting", parts[..=index].join(".")), hint));
        };
        let is_last_name = entry.field(part).is_none() && !child.takes_table();
        let current = entry.aliases.iter().find(|(alias, _)| alias == part).map_or(&**part, |(_, name)| name);
        path.push(if is_last_name { parts[index..].join(".") } else { current.to_owned() });
        entry = child;
        if is_last_name {
            break;
        }
    }
    Ok((path, entry.beneath.iter().map(|setting| setting.families).collect()))
}

fn in_node_config(parts: &[String]) -> Result<Vec<String>, (String, String)> {
    match crate::os::al2023::node_config::unknown_part(parts) {
        Some((index, known)) => {
            let hint = near_miss(&parts[index], known.iter().copied()).map(|meant| format!("did you mean `{meant}`?"));
            let hint = hint.unwrap_or_else(|| "`bootdata explain --settings` shows the keys of a node".to_owned());
            Err((format!("a NodeConfig has no key `spec.{}`", parts[..=index].join(".")), hint))
        }
        None => Ok(parts.to_vec()),
    }
}
