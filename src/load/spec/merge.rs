//! Merges one layer into those beneath it.

use std::collections::HashSet;

use super::keys::LOGIN_KEYS;
use crate::base::Keyword;
use crate::document::toml::read::dotted_key;
use crate::document::toml::write;
use crate::document::{Node, Value};
use crate::model::registry::{api_host, login_name};
use crate::model::settings::lists::{CREDENTIALS, MIRRORS};
use crate::model::{Expr, Os};
use crate::report::{Code, Findings};

pub fn merge_file(lower: &mut Node<Expr>, mut upper: Node<Expr>, findings: &mut Findings) {
    for key in upper.take("remove").iter().flat_map(Node::items) {
        remove(lower, key, findings);
    }
    for key in upper.take("append").iter().flat_map(Node::items) {
        append(lower, &mut upper, key, findings);
    }
    drop_release_of_other_os(lower, &upper);
    drop_replaced_logins(lower, &upper);
    drop_replaced_mirrors(lower, &upper);
    // What is left of the lower lists names other registries, so the upper ones can take it in.
    for list in [MIRRORS, CREDENTIALS] {
        if let (Some(kept), Some(added)) = (list_mut(lower, list), list_mut(&mut upper, list)) {
            let is_ineffective = added.is_empty() && !kept.is_empty();
            added.splice(0..0, kept.drain(..));
            if let Some(empty) = upper.get("settings").and_then(|settings| settings.at(list))
                && is_ineffective
            {
                let message = "this list merges by registry, so an empty one takes nothing away";
                let hint = format!("write `remove = [\"settings.{list}\"]`");
                findings.add(Code::UnusedOption, &empty.origin, message).hint(hint).stops_output(true);
            }
        }
    }
    lower.merge(upper);
}

/// A variant and a version go with their OS.
fn drop_release_of_other_os(lower: &mut Node<Expr>, upper: &Node<Expr>) {
    let Some(target) = lower.get_mut("target") else { return };
    let of_lower = target.get("os").and_then(Node::literal).or(target.get("variant").map(|_| Os::Bottlerocket.word()));
    if upper.at("target.os").and_then(Node::literal).zip(of_lower).is_some_and(|(upper, lower)| upper != lower) {
        target.take("variant");
        target.take("version");
    }
}

/// A later login replaces an earlier one whole, under `[proxy]`, under `[registries]` or written by hand.
fn drop_replaced_logins(lower: &mut Node<Expr>, upper: &Node<Expr>) {
    let has_login =
        |host: &Node<Expr>| LOGIN_KEYS.iter().any(|key| host.get(key).is_some() && host.flag(key) != Some(false));
    if let Some(proxy) = lower.get_mut("proxy")
        && upper.get("proxy").is_some_and(has_login)
    {
        LOGIN_KEYS.iter().for_each(|key| drop(proxy.take(key)));
    }
    let declared = upper.entries_at("registries").filter(|(_, host)| has_login(host));
    let replaced: HashSet<&str> =
        declared.map(|(name, _)| name).chain(listed(upper, CREDENTIALS)).map(login_host).collect();
    drop_listed(lower, CREDENTIALS, |name| replaced.contains(login_host(name)));
    let Some(hosts) = lower.get_mut("registries") else { return };
    for name in replaced.into_iter().flat_map(|name| [name, api_host(name)]) {
        for spelling in [name, &format!("{name}:443")] {
            if let Some(host) = hosts.get_mut(spelling) {
                LOGIN_KEYS.iter().for_each(|key| drop(host.take(key)));
            }
        }
    }
}

/// A host is the same with and without its default port.
fn login_host(name: &str) -> &str {
    login_name(name.strip_suffix(":443").unwrap_or(name))
}

fn drop_replaced_mirrors(lower: &mut Node<Expr>, upper: &Node<Expr>) {
    let declared = upper.entries_at("mirrors").filter(|(_, mirror)| mirror.get("endpoints").is_some());
    let replaced: HashSet<&str> = declared.map(|(name, _)| name).chain(listed(upper, MIRRORS)).collect();
    drop_listed(lower, MIRRORS, |name| replaced.contains(name));
    for name in replaced {
        lower.get_mut("mirrors").and_then(|mirrors| mirrors.get_mut(name)?.take("endpoints"));
    }
}

fn remove(lower: &mut Node<Expr>, key: &Node<Expr>, findings: &mut Findings) {
    let Some(text) = key.literal() else { return };
    let parts = dotted_key(text).unwrap_or_default();
    let Some((name, parents)) = parts.split_last() else {
        let message = "this is not a dotted key";
        findings.add(Code::InvalidSpec, &key.origin, message).hint("write it as in TOML: `'mirrors.\"docker.io\"'`");
        return;
    };
    let removed = match parents.iter().try_fold(lower, |node, part| node.get_mut(part)) {
        Some(Node { value: Value::List(entries), .. }) => {
            entries.extract_if(.., |entry| registry(entry) == Some(name)).count() > 0
        }
        Some(parent) => parent.take(name).is_some(),
        None => false,
    };
    if !removed {
        let hint = "a name with dots needs its own quotes: `'mirrors.\"docker.io\"'`";
        findings.add(Code::NothingToRemove, &key.origin, format!("no layer beneath sets `{text}`")).hint(hint);
    }
}

/// Puts the items of the lower list before those of the upper one, which then replaces it as usual.
fn append(lower: &Node<Expr>, upper: &mut Node<Expr>, key: &Node<Expr>, findings: &mut Findings) {
    let Some(text) = key.literal() else { return };
    let mut parts = dotted_key(text).unwrap_or_default();
    if parts.len() == 2 && parts[0] == "mirrors" {
        parts.push("endpoints".to_owned());
    }
    let added = parts.iter().try_fold(upper, |node, part| node.get_mut(part));
    let is_list = |node: &&mut Node<Expr>| node.list().is_some() || (parts[0] != "settings" && node.text().is_some());
    let Some(added) = added.filter(|node| !parts.is_empty() && is_list(node)) else {
        let hint = "write the list in this file too; a name with dots needs its own quotes: `'mirrors.\"docker.io\"'`";
        findings.add(Code::InvalidSpec, &key.origin, format!("this file has no list `{text}` to append")).hint(hint);
        return;
    };
    let kept = parts.iter().try_fold(lower, |node, part| node.get(part)).map_or(&[][..], Node::items);
    let spelling = |expr: &Expr| match expr {
        Expr::Literal(text) => text.clone(),
        Expr::From(source, _) => format!("\0{source}"),
        _ => format!("\0{:p}", expr),
    };
    let mut seen = HashSet::new();
    let is_new = |item: &&Node<Expr>| seen.insert(write::value(&item.map(&mut |expr, _| spelling(expr))));
    added.value = Value::List(kept.iter().chain(added.items()).filter(is_new).cloned().collect());
}

fn registry(entry: &Node<Expr>) -> Option<&str> {
    entry.get("registry")?.literal()
}

fn listed<'a>(root: &'a Node<Expr>, list: &'a str) -> impl Iterator<Item = &'a str> {
    root.get("settings").into_iter().flat_map(move |settings| settings.items_at(list)).filter_map(registry)
}

fn drop_listed(root: &mut Node<Expr>, list: &str, is_replaced: impl Fn(&str) -> bool) {
    if let Some(entries) = list_mut(root, list) {
        entries.retain(|entry| !registry(entry).is_some_and(&is_replaced));
    }
}

fn list_mut<'a>(root: &'a mut Node<Expr>, list: &str) -> Option<&'a mut Vec<Node<Expr>>> {
    root.get_mut("settings")?.at_mut(list)?.list_mut()
}
