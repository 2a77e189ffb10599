//! Gives each value of a configuration a key, and decides whether it may be shown.

use std::collections::HashSet;

use super::values::{Effect, Entry, Values, Visibility};
use crate::base::squeeze;
use crate::document::{Node, Value};
use crate::model::certificate;
use crate::model::registry::Endpoint;
use crate::model::settings::lists::{self, CREDENTIALS, MIRRORS};
use crate::secret::{
    Text, holds_a_secret, holds_private_key, in_any_encoding, is_login_header, may_hold_login, names_a_secret,
    without_login,
};
use crate::source::quote_key;

/// One step of a key path.
#[derive(Clone, Copy)]
pub enum Step<'a> {
    Key(&'a str),
    Item(usize),
}

/// Calls `visit` for each value that is no table and no list of tables. With `uses_names`, an item that has a name or a
/// path of its own goes by that.
pub fn visit_leaves<'a>(
    node: &'a Node,
    path: &mut Vec<Step<'a>>,
    uses_names: bool,
    visit: &mut impl FnMut(&[Step<'a>], &'a Node),
) {
    let steps: Vec<(Step<'a>, &'a Node)> = match &node.value {
        Value::Table(table) => table.iter().map(|(key, inner)| (Step::Key(key), inner)).collect(),
        Value::List(items) if !items.is_empty() && items.iter().all(|item| item.table().is_some()) => {
            let name = |item: &'a Node| item.get("path").or(item.get("name"))?.text()?.public();
            let has_names = uses_names && items.iter().filter_map(name).collect::<HashSet<_>>().len() == items.len();
            let step = |index, item| name(item).filter(|_| has_names).map_or(Step::Item(index), Step::Key);
            items.iter().enumerate().map(|(index, item)| (step(index, item), item)).collect()
        }
        _ => return visit(path, node),
    };
    for (step, inner) in steps {
        path.push(step);
        visit_leaves(inner, path, uses_names, visit);
        path.pop();
    }
}

/// The dotted key of `path` beneath `root`, which may be empty.
pub fn dotted(root: &str, path: &[Step<'_>]) -> String {
    let key = path.iter().fold(root.to_owned(), |key, step| match step {
        Step::Key("") => key,
        Step::Key(name) => format!("{key}.{}", quote_key(&without_login(name))),
        Step::Item(index) => format!("{key}[{index}]"),
    });
    if root.is_empty() { key.trim_start_matches('.').to_owned() } else { key }
}

pub fn names<'a>(path: &[Step<'a>]) -> impl DoubleEndedIterator<Item = &'a str> {
    path.iter().filter_map(|step| if let Step::Key(name) = step { Some(*name) } else { None })
}

/// Adds a tree whose secrets are marked already.
pub fn add_marked(root: &str, tree: &Node, values: &mut Values) {
    visit_leaves(tree, &mut Vec::new(), false, &mut |path, node| {
        // What a container is given is mostly a script, in which a secret need not look like one.
        let is_payload =
            matches!(path, [Step::Key("host-containers" | "bootstrap-containers"), _, Step::Key("user-data")]);
        let visibility = if is_payload { Visibility::Withheld } else { Visibility::Shown };
        values.insert(dotted(root, path), Entry::new(node.clone(), Effect::Replaces, visibility));
    });
}

/// Whether a value of YAML, JSON or HCL may be shown, judging by its keys and its text.
pub fn visibility(path: &[Step<'_>], value: &Node) -> Visibility {
    const FREE_TEXT: [&str; 8] = ["content", "contents", "inline", "runcmd", "bootcmd", "command", "commands", "args"];
    const OF_ANY_NAME: [&str; 6] = ["header", "headers", "httpHeaders", "env", "environment", "stringData"];
    let key = names(path).next_back().unwrap_or_default();
    let is_proxy = key.to_ascii_lowercase().ends_with("_proxy");
    // A host or a file may have any word in its name.
    let is_secret_key =
        |name: &str| (name == key || !name.contains(['.', '/'])) && names_a_secret(name) || is_login_header(name);
    let is_taint = names(path).any(|name| name.to_ascii_lowercase().contains("taint") || name == "requirements");
    let is_harmless = |name: &str| (is_taint && name == "key") || squeeze(name) == "httptokens";
    let is_secret_key = |name: &str| is_secret_key(name) && !is_harmless(name);
    let texts: Vec<&str> = value.texts().into_iter().filter_map(Text::expose).collect();
    let joined = texts.join(" ");
    let has_secret = || {
        texts.iter().any(|text| may_hold_login(key, text))
            || in_any_encoding(&joined, |text| holds_private_key(text) || holds_a_secret(text))
    };
    let is_free_text = joined.trim().contains('\n') || names(path).any(|name| FREE_TEXT.contains(&name));
    let is_certificate = || !holds_private_key(&joined) && is_only_certificates(&joined);
    match value.value {
        Value::Bool(_) | Value::Null => Visibility::Shown,
        _ if names(path).any(is_secret_key) => Visibility::Secret,
        _ if is_free_text && !is_certificate() => Visibility::Withheld,
        _ if has_secret() => Visibility::Secret,
        _ if !is_proxy && names(path).any(|name| OF_ANY_NAME.contains(&name)) => Visibility::Withheld,
        _ => Visibility::Shown,
    }
}

fn is_only_certificates(text: &str) -> bool {
    let without_blanks = |text: &str| text.split_whitespace().collect::<String>();
    certificate::read_as_node(text)
        .is_some_and(|all| without_blanks(&all.iter().map(|it| it.pem()).collect::<String>()) == without_blanks(text))
}

/// Adds Bottlerocket's settings. Mirrors and logins are keyed by their registry, and a login is the same in either of
/// its forms.
pub fn add_settings(root: &str, settings: &Node, values: &mut Values) {
    let mut settings = settings.clone();
    lists::use_current_forms(&mut settings);
    for (_, taints) in settings.at_mut("kubernetes.node-taints").and_then(Node::table_mut).into_iter().flatten() {
        *taints = Node::new_list(taints.items().to_vec(), &taints.origin);
    }
    for list in [MIRRORS, CREDENTIALS] {
        let Some(entries) = settings.at_mut(list).and_then(Node::list_mut) else { continue };
        let mut seen = HashSet::new();
        entries.retain(|entry| {
            let Some(name) = entry.get("registry").and_then(Node::text).and_then(Text::public) else { return true };
            let key = format!("{root}.{list}.{}", quote_key(name));
            let parts = match (lists::login(entry), entry.get("endpoint")) {
                _ if !seen.insert(name.to_owned()) => return true,
                (Some(login), _) => login
                    .parts()
                    .into_iter()
                    .map(|(part, text)| (part.replace(' ', ""), Node::new_text(text.clone(), &entry.origin)))
                    .map(|(part, value)| (format!("{key}.{part}"), value))
                    .collect(),
                (None, Some(endpoints)) => vec![(key.clone(), with_api_roots(endpoints))],
                (None, None) => return true,
            };
            parts.iter().for_each(|(key, value)| add_marked(key, value, values));
            let known = ["registry", "endpoint", "username", "password", "auth", "identitytoken"];
            for (name, value) in entry.entries().filter(|(name, _)| !known.contains(name)) {
                let visibility = if list == CREDENTIALS { Visibility::Secret } else { Visibility::Shown };
                values.insert(
                    format!("{key}.{}", quote_key(name)),
                    Entry::new(value.clone(), Effect::Replaces, visibility),
                );
            }
            false
        });
        if entries.is_empty() {
            settings.get_mut(lists::GROUP).and_then(|group| group.take(list.rsplit('.').next()?));
        }
    }
    add_marked(root, &settings, values);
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
