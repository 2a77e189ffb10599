//! Checks every key against the settings model, as Bottlerocket's API does.

use super::availability;
use super::values::{self, mark_faulty};
use crate::base::{near_miss, one_of};
use crate::document::{Node, Value};
use crate::model::settings::{self, Entry};
use crate::model::{Target, Version};
use crate::report::{Code, Findings};
use crate::secret::Text;
use crate::source::quote_key;

/// Habits from other systems, and what Bottlerocket has instead.
const KEYS_OF_OTHER_SYSTEMS: [(&[&str], &str); 7] = [
    (
        &["skip-verify", "insecure-skip-verify", "insecure", "tls"],
        "Bottlerocket cannot skip verification; trust the registry's CA with `settings.pki`",
    ),
    (&["ca", "ca-file", "ca-cert"], "CAs go under `settings.pki`, and hold for the whole node"),
    (&["override-path"], "an endpoint's path is always taken as the API root, so write `https://HOST/v2/PROJECT`"),
    (&["http-proxy"], "only `https-proxy` exists"),
    (&["capabilities", "header", "rewrite"], "a mirror has only `registry` and `endpoint`"),
    (&["kubelet-extra-args", "kubelet"], "the kubelet is configured only through the keys of `settings.kubernetes`"),
    (&["docker", "containerd"], "see `settings.container-registry` and `settings.container-runtime`"),
];

/// Replaces each value that the API refuses with a faulty text.
pub fn check(settings: &mut Node, target: &Target, parsed_completely: bool, findings: &mut Findings) {
    KeyChecker { target, parsed_completely, findings }.node(settings, settings::root());
}

struct KeyChecker<'a> {
    target: &'a Target,
    parsed_completely: bool,
    findings: &'a mut Findings,
}

impl KeyChecker<'_> {
    fn node(&mut self, node: &mut Node, entry: &Entry) {
        // A setting may have a second form as a table.
        if let Some(setting) = entry.setting
            && !(node.has_entries() && entry.takes_table())
        {
            return values::check(node, setting, self.target, self.findings);
        }
        match (&mut node.value, &entry.item) {
            (Value::List(items), Some(item)) => {
                if availability::check(&node.origin, item, self.target, self.findings) {
                    items.iter_mut().for_each(|inner| self.node(inner, item));
                }
            }
            // `[mirrors]` for `[[mirrors]]` would otherwise be read as a registry named `registry`.
            (Value::Table(table), Some(_)) if table.get("registry").is_some_and(|name| name.text().is_some()) => {
                self.wrong_type(node, entry)
            }
            (Value::Table(_), _) if entry.takes_table() => self.table(node, entry),
            (Value::Text(Text::Faulty), _) => {}
            _ => self.wrong_type(node, entry),
        }
    }

    fn wrong_type(&mut self, node: &mut Node, entry: &Entry) {
        let key = node.origin.key();
        let expected = if entry.item.is_some() { "a list of tables" } else { "a table" };
        let finding = self.findings.add(
            Code::WrongType,
            &node.origin,
            format!("`{key}` must be {expected}, not {}", node.kind()),
        );
        if entry.item.is_some() {
            finding.hint(format!("open each entry with double brackets: `[[{key}]]`"));
        } else if node.list().is_some() {
            finding.hint(format!("open it with single brackets, `[{key}]`, and write `name = value` lines"));
        }
        mark_faulty(node);
    }

    fn table(&mut self, node: &mut Node, entry: &Entry) {
        for (alias, field) in &entry.aliases {
            if let Some((second, first)) = node.get(alias).zip(node.get(field)) {
                let message = format!("`{alias}` is a second name for `{field}`, so only one of them may be used");
                self.findings
                    .add(Code::DuplicateKey, &second.origin.on_key(), message)
                    .also(&first.origin.on_key(), "also set here");
            }
        }
        let Some(table) = node.table_mut() else { return };
        let mut misspelt = Vec::new();
        for (key, inner) in table.iter_mut() {
            match entry.child(key) {
                Some(child) if entry.field(key).is_none() && !self.is_valid_name(key, inner, entry, child) => {
                    mark_faulty(inner)
                }
                Some(child) if availability::check(&inner.origin, child, self.target, self.findings) => {
                    self.node(inner, child)
                }
                Some(_) => mark_faulty(inner),
                None => {
                    misspelt.extend(self.unknown(key, inner, entry).map(|meant| (meant, inner.origin.clone())));
                    mark_faulty(inner);
                }
            }
        }
        // What was meant counts as present, so that it is not reported as missing too.
        if !entry.ignores_unknown_keys {
            for (meant, origin) in misspelt {
                table.entry(meant.to_owned()).or_insert_with(|| Node::new_text(Text::Faulty, &origin));
            }
        }
        if self.parsed_completely {
            for (name, field) in entry.fields.iter() {
                if field.setting.is_some_and(|setting| setting.is_required) && node.get(name).is_none() {
                    let message = format!("`{}` must have `{name}`", node.origin.key());
                    self.findings.add(Code::MissingSetting, &node.origin.child(name), message);
                }
            }
        }
    }

    /// Checks a key that the user picks.
    fn is_valid_name(&mut self, key: &str, node: &Node, parent: &Entry, child: &Entry) -> bool {
        if child.setting.is_some() && node.has_entries() {
            let mut parts = vec![key];
            let mut inner = node;
            while let Some((part, next)) = inner.entries().next() {
                parts.push(part);
                inner = next;
            }
            let message =
                format!("`{}` is a table, because a dot in a key without quotes opens one", node.origin.key());
            let hint = format!("write the key in quotes: `{} = …`", quote_key(&parts.join(".")));
            self.findings.add(Code::WrongType, &node.origin.on_key(), message).hint(hint);
            return false;
        }
        let Some((names, _)) = &parent.any else { return true };
        values::check_name(key, &node.origin.on_key(), *names, self.target, self.findings)
    }

    /// Returns the key that was probably meant.
    fn unknown(&mut self, key: &str, node: &Node, entry: &Entry) -> Option<&'static str> {
        let known: Vec<&str> = entry.fields.iter().map(|(name, _)| *name).collect();
        let foreign = KEYS_OF_OTHER_SYSTEMS
            .iter()
            .find(|(names, _)| names.iter().any(|name| key.to_lowercase().replace('_', "-") == *name));
        let meant = if foreign.is_none() { near_miss(key, known.iter().copied()) } else { None };
        let hint = match (foreign, meant, settings::home_of(key)) {
            (Some((_, advice)), ..) => Some((*advice).to_owned()),
            (_, Some(meant), _) => Some(format!("did you mean `{meant}`?")),
            (_, _, Some(home)) => Some(format!("did you mean `{home}`? A key belongs to the `[table]` above it")),
            _ => None,
        };
        let origin = node.origin.on_key();
        let fallback = || match known.len() {
            0..=6 => format!("this table takes {}", one_of(&known)),
            _ => format!("if a newer release has it, state that `version`, or pass `--allow {}`", origin.key()),
        };
        let may_be_new = hint.is_none() && self.target.release().is_past(Version::NEWEST);
        if entry.ignores_unknown_keys {
            let message = format!("`{}` is not a setting, and this table ignores it", origin.key());
            self.findings
                .add(Code::IgnoredKey, &origin, message)
                .stops_output(!may_be_new)
                .hint(hint.unwrap_or_else(fallback));
        } else if may_be_new {
            let message =
                format!("`{}` is not a setting in {}, the newest release known here", origin.key(), Version::NEWEST);
            let hint =
                format!("if {} has it, pass `--allow {}`; if not, the boot stops", self.target.release(), origin.key());
            self.findings.add(Code::UnconfirmedSetting, &origin, message).hint(hint);
        } else {
            let message = format!("`{}` is not a setting", origin.key());
            self.findings.add(Code::UnknownSetting, &origin, message).hint(hint.unwrap_or_else(fallback));
        }
        meant
    }
}
