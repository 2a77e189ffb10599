//! Reads the settings that `apiclient set` and `apiclient apply base64:…` send, and checks them as the API does.

use std::collections::HashSet;

use super::command_entry::CommandEntry;
use crate::document::toml::read::count_tokens;
use crate::document::{Node, Value};
use crate::model::settings::command_words::{decoded, from_base64, from_json, from_pair};
use crate::model::settings::lists;
use crate::model::{Expr, ValueRole};
use crate::os::bottlerocket::check::{datastore, keys};
use crate::report::{Code, Findings, Severity};
use crate::resolve::settings;
use crate::secret::Text;
use crate::source::Origin;

/// How the words of a command hold settings.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WordFormat {
    Pairs,
    Json,
    Base64,
}

const USE_JSON: &str =
    "`set KEY=VALUE` takes `true`, `false` and numbers by their look, and has no lists; use `set --json`";

/// Each value has the place of its word. Returns `None` if the command fails.
pub fn read(words: &[&Node], source: WordFormat, entry: &CommandEntry<'_>, findings: &mut Findings) -> Option<Node> {
    let mut all = Node::new_table([], &at_settings(&words.first()?.origin));
    for word in words {
        let text = word.expose()?;
        if source != WordFormat::Pairs && !findings.admit_tokens(tokens(text, source), &word.origin) {
            return None;
        }
        let json = match source {
            WordFormat::Pairs => from_pair(text),
            WordFormat::Json => from_json(text),
            WordFormat::Base64 => from_base64(text),
        };
        let json = match json {
            Ok(json) => json,
            Err((problem, hint)) => {
                entry.fails(&word.origin, problem, findings).hint(hint);
                return None;
            }
        };
        let is_secret = word.text().is_some_and(Text::is_secret);
        let written = Node::from_json(&json, &at_settings(&word.origin)).map(&mut |text, _| Expr::from(text.as_str()));
        all.merge(settings::resolve(&written, &mut |expr, _, role: ValueRole| {
            Text::new(expr.literal().unwrap_or_default(), is_secret || role.is_secret())
        }));
    }
    let secret_word = words.iter().find(|word| word.text().is_some_and(Text::is_secret));
    is_accepted(&mut all, secret_word.copied(), source, entry, findings).then_some(all)
}

fn at_settings(word: &Origin) -> Origin {
    word.with_key_of(&word.of_file().child("settings"))
}

fn tokens(word: &str, source: WordFormat) -> usize {
    if source == WordFormat::Base64 { decoded(word).map_or(0, |text| count_tokens(&text)) } else { count_tokens(word) }
}

fn is_accepted(
    settings: &mut Node,
    secret_word: Option<&Node>,
    source: WordFormat,
    entry: &CommandEntry<'_>,
    findings: &mut Findings,
) -> bool {
    let (mut found, mut tables) = (Findings::default(), HashSet::new());
    settings.walk_mut(&mut |node| {
        if let Value::Table(table) = &mut node.value {
            tables.insert(node.origin.key().to_string());
            table.retain(|_, value| !matches!(value.value, Value::Null));
        }
    });
    keys::check(settings, entry.target, true, &mut found);
    datastore::check(settings, &mut found);
    lists::use_current_forms(settings);
    let is_accepted = !found.has_errors();
    if let Some(word) = secret_word {
        // The findings would name keys, and any part of this word may be the secret.
        if !is_accepted {
            let hint = "to see why, check the same command with a made-up value in place of the secret";
            entry.fails(&word.origin, "the API refuses what this command sets", findings).hint(hint);
        }
        return is_accepted;
    }
    for mut finding in found.into_findings() {
        if source == WordFormat::Pairs && finding.is(Code::WrongType) {
            // `set KEY=VALUE` makes a table only of a name that has dots.
            let is_on_table = tables.contains(&finding.origin().key().to_string());
            finding.hint(if is_on_table {
                "put a name that has dots in double quotes, inside the item"
            } else {
                USE_JSON
            });
        }
        if finding.severity() == Severity::Error {
            finding.append(&format!("; the API refuses this command, so {}", entry.consequence()));
            if !entry.is_essential {
                finding.recode(Code::CommandMayFail);
            }
        }
        findings.push(finding);
    }
    is_accepted
}
