//! Reads a policy file, or makes a built-in policy.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::key::SettingKey;
use super::scope::Scope;
use super::{Condition, Policy, Rule, cis};
use crate::base::digest::sha256;
use crate::base::{HostSystem, Keyword, RealPath, choices, one_of, pattern};
use crate::document::Node;
use crate::load::Input;
use crate::load::spec::keys::{Key, KeyKind, key, names};
use crate::load::tables::{self, TableReader};
use crate::load::template::builtin;
use crate::model::registry::{DOCKER_HUB, Host, WILDCARD, means_docker_hub};
use crate::model::source::Source;
use crate::model::{Expr, Os, ValueOptions};
use crate::report::{Code, Findings};
use crate::resolve::{Bundle, ReadLevel, Resolver, Sources};
use crate::secret::{Text, names_a_secret};
use crate::source::{Origin, SourceFile};
use crate::stores::StoreOptions;

/// The keys of a rule. It has one of the last five.
pub const RULE: &[Key] = &[
    key("id", KeyKind::Name, "The name of the rule in findings and in the evidence."),
    key("reason", KeyKind::Name, "Why the rule exists. Each finding gives it."),
    key("paths", KeyKind::Names, "The files that the rule is about. A pattern with `!` makes an exception."),
    key("os", KeyKind::Names, "The OSes that the rule is about."),
    key("members", KeyKind::Names, "The node groups that the rule is about. A pattern with `!` makes an exception."),
    key("require", KeyKind::AnyTable, "Keys, each with the value that the node must have."),
    key("forbid", KeyKind::Names, "Keys that must not be set."),
    key("mirrored", KeyKind::Names, "Registries whose pulls must never start at the upstream."),
    key("never-upstream", KeyKind::Names, "Registries whose pulls must never reach the upstream."),
    key("trusts", KeyKind::Names, "The sources of CAs that the node must trust."),
];
pub const DEMANDS: [&str; 5] = ["require", "forbid", "mirrored", "never-upstream", "trusts"];

/// What a policy is read with.
pub struct PolicyReader<'a> {
    pub system: &'a dyn HostSystem,
    /// How stores are read, unless the run uses no network.
    pub stores: Option<StoreOptions>,
    /// The folder from which the policy's name and its patterns start.
    pub folder: &'a Path,
}

/// Whether `text` is meant as a policy, and so is no user data although it names settings.
pub fn is_policy(text: &str) -> bool {
    text.contains("[[") && pattern(r"(?m)^\s*\[\[\s*rule\s*\]\]").is_match(text) && !text.contains("[settings")
}

impl PolicyReader<'_> {
    /// `named_at` is the line that has `name`, unless a flag has it. A faulty rule is reported and left out.
    pub fn read(&self, name: &str, named_at: Option<&Origin>, findings: &mut Findings) -> Option<Arc<Policy>> {
        let named_at = named_at.cloned().unwrap_or_else(|| Origin::named(name));
        let folder = RealPath::of(self.folder);
        if name.starts_with(builtin::PREFIX) {
            let Some((_, level)) = cis::POLICIES.into_iter().find(|(known, _)| *known == name) else {
                let hint = choices(name, &cis::POLICIES.map(|(known, _)| known));
                findings
                    .add(Code::InvalidPolicy, &named_at, format!("there is no built-in policy `{name}`"))
                    .hint(hint);
                return None;
            };
            let rules = cis::rules(level);
            return Some(Arc::new(Policy {
                name: name.to_owned(),
                digest: None,
                rules,
                named_at,
                folder,
                selections: Default::default(),
            }));
        }
        let input = Input::file(self.folder.join(name));
        let text = input.read_text(self.system).map_err(|error| input.report(&error, &named_at, findings)).ok()?;
        let (digest, rules) = (Some(sha256(text.as_bytes())), self.rules(&input, text, findings));
        Some(Arc::new(Policy { name: input.name(), digest, rules, named_at, folder, selections: Default::default() }))
    }

    pub fn rules(&self, input: &Input, text: String, findings: &mut Findings) -> Vec<Rule> {
        let Some(mut root) = tables::parse(SourceFile::new(input.name(), text), findings) else { return Vec::new() };
        let mut reader = TableReader { subject: "a policy", code: Code::InvalidPolicy, findings };
        let tables = root.take("rule");
        for (name, value) in root.entries() {
            let is_of_rule = names(RULE).contains(&name);
            reader.unknown(
                value,
                &if is_of_rule { "move it beneath `[[rule]]`".to_owned() } else { choices(name, &["rule"]) },
            );
        }
        let Some(mut tables) = tables.filter(|tables| tables.list().is_none_or(|items| !items.is_empty())) else {
            if !root.has_entries() {
                reader.report(&root.origin, "this policy has no rule").hint("open each with `[[rule]]`");
            }
            return Vec::new();
        };
        if !reader.list_of_tables(&tables) {
            return Vec::new();
        }
        let mut ids = HashMap::new();
        let rule = |table: &mut Node<String>| {
            let mut faults = Findings::default();
            let tables = TableReader { findings: &mut faults, ..reader };
            let rule = RuleReader { policy: self, folder: input.folder(), tables, ids: &mut ids }.read(table);
            let is_sound = !faults.has_errors();
            reader.findings.absorb(faults);
            rule.filter(|_| is_sound)
        };
        tables.children_mut().filter_map(rule).collect()
    }
}

struct RuleReader<'a> {
    policy: &'a PolicyReader<'a>,
    /// The folder of the policy's file, from which the paths of its sources start.
    folder: &'a Path,
    tables: TableReader<'a>,
    ids: &'a mut HashMap<String, Origin>,
}

impl RuleReader<'_> {
    fn read(&mut self, table: &mut Node<String>) -> Option<Rule> {
        self.tables.table(table, RULE, |name, _| choices(name, &names(RULE)));
        if self.tables.findings.has_errors() {
            return None;
        }
        for (name, list) in table.entries().filter(|(_, it)| it.text().is_none() && it.children().next().is_none()) {
            self.tables.report(&list.origin, format!("`{name}` is empty, so this rule would hold for every node"));
        }
        let (id, scope) = (self.id(table), self.scope(table));
        let demands = Vec::from_iter(table.entries().filter(|(name, _)| DEMANDS.contains(name)));
        let [(demand, value)] = demands[..] else {
            let origin = demands.get(1).map_or(table.origin.clone(), |(_, second)| second.origin.on_key());
            let finding = self.tables.report(&origin, format!("a rule has exactly one of {}", one_of(&DEMANDS)));
            finding.hint("open a `[[rule]]` for each");
            return None;
        };
        let mut conditions = Vec::new();
        match demand {
            "require" => self.add_required(&[], value, &mut conditions),
            "trusts" => conditions.extend(value.items().iter().filter_map(|item| self.ca(item))),
            _ => conditions.extend(value.items().iter().filter_map(|item| match demand {
                "forbid" => self.key(&SettingKey::split(item.text()?), &item.origin).map(Condition::Unset),
                "mirrored" => self.registry(item).map(Condition::Mirrored),
                _ => self.registry(item).map(Condition::NeverUpstream),
            })),
        }
        let reason = table.get("reason").and_then(Node::text).map_or("", String::as_str);
        Some(Rule { id: id?, reason: Vec::from_iter(reason.split_whitespace()).join(" "), scope, conditions })
    }

    fn id(&mut self, table: &Node<String>) -> Option<Arc<str>> {
        let Some((node, id)) = table.get("id").and_then(|node| Some((node, node.text()?))) else {
            self.tables.report(&table.origin, "this rule has no `id`").hint("findings name a rule by it");
            return None;
        };
        if !pattern(r"^[A-Za-z0-9][\w.:/-]{0,79}$").is_match(id) {
            let finding = self.tables.report(&node.origin, "this `id` cannot be used");
            finding.hint("use up to 80 letters, digits and `._-:/`, and start with a letter or digit");
        } else if let Some(first) = self.ids.insert(id.clone(), node.origin.clone()) {
            self.tables.report(&node.origin, format!("two rules are named `{id}`")).also(&first, "first used here");
        }
        Some(id.as_str().into())
    }

    fn scope(&mut self, table: &Node<String>) -> Scope {
        let mut scope = Scope::default();
        for (name, item) in table.entries().flat_map(|(name, value)| value.items().iter().map(move |it| (name, it))) {
            let result = match (name, item.text()) {
                ("paths", Some(pattern)) => scope.paths.add(pattern),
                ("os", Some(word)) => Os::parse(word).map(|os| scope.systems.push(os)),
                ("members", Some(pattern)) => scope.members.add(pattern),
                _ => Ok(()),
            };
            if let Err(reason) = result {
                self.tables.report(&item.origin, reason);
            }
        }
        scope
    }

    /// A key may be one string with dots, or nested tables.
    fn add_required(&mut self, outer: &[String], table: &Node<String>, conditions: &mut Vec<Condition>) {
        for (name, value) in table.entries() {
            let parts = if outer.is_empty() { SettingKey::split(name) } else { [outer, &[name.to_owned()]].concat() };
            if value.has_entries() {
                self.add_required(&parts, value, conditions);
            } else if value.table().is_some() {
                self.tables
                    .report(&value.origin, "an empty table requires nothing")
                    .hint("to forbid a key, use `forbid`");
            } else if let Some(key) = self.key(&parts, &value.origin.on_key()) {
                let is_secret = names_a_secret(key.name());
                conditions.push(Condition::Equals(key, value.map(&mut |text, _| Text::new(text, is_secret))));
            }
        }
    }

    fn key(&mut self, parts: &[String], origin: &Origin) -> Option<SettingKey> {
        SettingKey::new(parts).map_err(|(message, hint)| self.tables.report(origin, message).hint(hint)).ok()
    }

    fn registry(&mut self, item: &Node<String>) -> Option<String> {
        match item.text()?.as_str() {
            WILDCARD => Some(WILDCARD.to_owned()),
            name if means_docker_hub(name) => Some(DOCKER_HUB.to_owned()),
            name if name.parse::<Host>().is_ok() && (name.contains(['.', ':']) || name == "localhost") => {
                Some(name.to_owned())
            }
            _ => {
                let finding = self.tables.report(&item.origin, "this is not the name of a registry");
                finding.hint("write the host as an image has it, such as `docker.io`, or `*` for all");
                None
            }
        }
    }

    fn ca(&mut self, item: &Node<String>) -> Option<Condition> {
        let text = item.text()?;
        let expr = match Source::parse(text, self.folder) {
            _ if text.contains("-----BEGIN") => Expr::from(text.as_str()),
            Ok(source) => Expr::From(source, ValueOptions::default()),
            Err(reason) => {
                self.tables.report(&item.origin, reason);
                return None;
            }
        };
        let name = expr.sources().first().map_or("this CA".to_owned(), |source| format!("`{}`", source.written()));
        let (node, stores) = (Node::new_text(expr, &item.origin), self.policy.stores.clone().unwrap_or_default());
        let level = if self.policy.stores.is_some() { ReadLevel::Public } else { ReadLevel::Offline };
        let mut sources = Sources::new(self.policy.system, stores.clone());
        loop {
            let mut findings = Findings::default();
            let bundle = Bundle::read(&name, &node, &mut Resolver::new(&sources.reader, &stores, &mut findings, level));
            if !sources.fetch_wanted() {
                self.tables.findings.absorb(findings);
                return Some(Condition::Trusts(bundle));
            }
        }
    }
}
