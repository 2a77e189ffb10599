//! Compares two configurations key by key, so that spelling and order make no difference.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use super::snapshot::Snapshot;
use crate::document::{Node, Value};
use crate::model::registry::Endpoint;
use crate::model::settings::lists::{self, CREDENTIALS, MIRRORS};
use crate::os::OsDocuments;
use crate::secret::Text;
use crate::source::holes;
use crate::source::{Origin, quote_key};

#[derive(PartialEq, Eq, Hash)]
pub struct Change {
    pub key: String,
    /// This is `None` if the key is absent. A secret has a placeholder.
    pub old: Option<Json>,
    pub new: Option<Json>,
    pub is_secret: bool,
    /// Whether the value is in the stored document, and on neither side in the user data.
    pub is_stored: bool,
}

#[derive(Default)]
pub struct Comparison {
    pub changes: Vec<Change>,
    pub unseen: Vec<String>,
    pub has_unseen_stored: bool,
}

type Values = BTreeMap<String, Node>;

pub fn compare(old: &Snapshot, new: &Snapshot) -> Comparison {
    let is_opaque = old.documents.is_none() || new.documents.is_none();
    let [old_values, new_values] = [old, new].map(|side| values_of(side, is_opaque));
    let [old_stored, new_stored] =
        [old, new].map(|side| side.stored_settings.as_ref().map(of_settings).unwrap_or_default());
    let mut comparison = Comparison::default();
    for key in old_values.keys().chain(new_values.keys()).collect::<BTreeSet<_>>() {
        let (before, after) = (old_values.get(key), new_values.get(key));
        let is_stored =
            (before.is_none() || old_stored.contains_key(key)) && (after.is_none() || new_stored.contains_key(key));
        let is_comparable = old.is_spec == new.is_spec;
        let shown_key = old.concealed.mask(&new.concealed.mask(&holes::elided(key)));
        match before.zip(after).map_or(Some(false), |(before, after)| is_equal(before, after, is_comparable)) {
            Some(true) => {}
            None if is_stored => comparison.has_unseen_stored = true,
            None => comparison.unseen.push(shown_key),
            Some(false) => {
                let is_secret = before.into_iter().chain(after).any(|value| value.first_secret().is_some());
                let shown = |value: &Node| {
                    let mut json =
                        value.map(&mut |text, _| shown(text, is_secret).into()).expose_as_json().unwrap_or_default();
                    [old, new].iter().for_each(|side| side.concealed.mask_json(&mut json));
                    json
                };
                comparison.changes.push(Change {
                    key: shown_key,
                    old: before.map(shown),
                    new: after.map(shown),
                    is_secret,
                    is_stored,
                });
            }
        }
    }
    comparison
}

/// If a value is secret on one side, it may be the same secret on the other, so neither is shown.
fn shown(text: &Text, is_secret: bool) -> String {
    match text {
        Text::Unknown { sources, .. } if !holes::is_in(sources) => format!("<from {sources}>"),
        Text::Unknown { .. } | Text::Faulty => "<not known>".to_owned(),
        Text::Public(text) if !is_secret => text.to_string(),
        Text::Public(_) | Text::Secret(_) => "<secret>".to_owned(),
    }
}

/// Returns `None` if that depends on a value that was not read. With `is_comparable`, another source counts as a change.
fn is_equal(old: &Node, new: &Node, is_comparable: bool) -> Option<bool> {
    let all = |mut results: Vec<Option<bool>>| {
        results.sort_by_key(|result| *result != Some(false));
        results.into_iter().find(|result| *result != Some(true)).unwrap_or(Some(true))
    };
    match (&old.value, &new.value) {
        (Value::Text(Text::Faulty), _) | (_, Value::Text(Text::Faulty)) => None,
        (Value::Text(before), Value::Text(after)) => match (before.expose(), after.expose()) {
            (Some(before), Some(after)) => Some(before == after),
            _ => (is_comparable && shown(before, true) != shown(after, true)).then_some(false),
        },
        (Value::List(before), Value::List(after)) if before.len() == after.len() => {
            all(before.iter().zip(after).map(|(before, after)| is_equal(before, after, is_comparable)).collect())
        }
        (Value::Table(before), Value::Table(after)) if before.len() == after.len() => {
            let of_entry = |(key, value): (&String, &Node)| {
                after.get(key).map_or(Some(false), |it| is_equal(value, it, is_comparable))
            };
            all(before.iter().map(of_entry).collect())
        }
        (Value::List(_) | Value::Table(_) | Value::Text(_), _) => Some(false),
        _ => Some(old.expose_as_json() == new.expose_as_json()),
    }
}

/// Finished user data of another OS is not taken apart, so with `is_opaque` the whole text is one secret value.
fn values_of(side: &Snapshot, is_opaque: bool) -> Values {
    let mut values = Values::new();
    let documents = if is_opaque { None } else { side.documents.as_ref() };
    match documents {
        Some(OsDocuments::Bottlerocket(settings)) => return of_settings(settings),
        Some(other) => other.parts().iter().for_each(|(name, part)| flatten(name, part, &mut values)),
        None => flatten("user-data", &Node::new_text(Text::new(&side.text, true), &Origin::named("")), &mut values),
    }
    values
}

/// Mirrors and logins are keyed by their registry, and a login is the same in either of its forms.
fn of_settings(settings: &Node) -> Values {
    let (mut settings, mut values) = (settings.clone(), Values::new());
    lists::use_current_forms(&mut settings);
    for (_, taints) in settings.at_mut("kubernetes.node-taints").and_then(Node::table_mut).into_iter().flatten() {
        *taints = Node::new_list(taints.items().to_vec(), &taints.origin);
    }
    for list in [MIRRORS, CREDENTIALS] {
        let Some(entries) = settings.at_mut(list).and_then(Node::list_mut) else { continue };
        entries.retain(|entry| {
            let Some(name) = entry.get("registry").and_then(Node::text).and_then(Text::public) else { return true };
            let key = format!("settings.{list}.{}", quote_key(name));
            let parts = match (lists::login(entry), entry.get("endpoint")) {
                _ if values.range(key.clone()..).next().is_some_and(|(taken, _)| {
                    taken.strip_prefix(&key).is_some_and(|it| it.is_empty() || it.starts_with('.'))
                }) =>
                {
                    return true;
                }
                (Some(login), _) => login
                    .parts()
                    .into_iter()
                    .map(|(part, text)| (part.replace(' ', ""), Node::new_text(text.clone(), &entry.origin)))
                    .map(|(part, value)| (format!("{key}.{part}"), value))
                    .collect(),
                (None, Some(endpoints)) => vec![(key, with_api_roots(endpoints))],
                (None, None) => return true,
            };
            values.extend(parts);
            false
        });
        if entries.is_empty() {
            settings.get_mut(lists::GROUP).and_then(|group| group.take(list.rsplit('.').next()?));
        }
    }
    flatten("settings", &settings, &mut values);
    values
}

/// An endpoint without a path stands for its `/v2`.
fn with_api_roots(endpoints: &Node) -> Node {
    let with_root = |url: &Node| match url.text().and_then(Text::public).map(str::parse::<Endpoint>) {
        Some(Ok(endpoint)) if endpoint.path.is_empty() => {
            Node::new_text(endpoint.into_api_root().to_string(), &url.origin)
        }
        _ => url.clone(),
    };
    Node::new_list(endpoints.items().iter().map(with_root), &endpoints.origin)
}

fn flatten(key: &str, node: &Node, values: &mut Values) {
    match &node.value {
        Value::Table(table) => {
            table.iter().for_each(|(name, inner)| flatten(&format!("{key}.{}", quote_key(name)), inner, values))
        }
        Value::List(items) if !items.is_empty() && items.iter().all(|item| item.table().is_some()) => {
            items.iter().enumerate().for_each(|(index, item)| flatten(&format!("{key}[{index}]"), item, values));
        }
        _ => {
            values.insert(key.to_owned(), node.clone());
        }
    }
}
