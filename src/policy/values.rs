//! `require` and `forbid`: the value that a node has at a key.

use std::cell::OnceCell;
use std::sync::Arc;

use super::claim::{Claim, Doubt};
use super::doubts::Scripts;
use super::key::{KeyRoot, SettingKey};
use crate::document::toml::write;
use crate::document::{Node, Value};
use crate::model::{Variant, Via};
use crate::os::al2023::effective;
use crate::os::bottlerocket::node::{NodeSettings, implied};
use crate::os::node::NodeFiles;
use crate::os::pulls::entries::is_known;
use crate::os::view::{NodeState, NodeView};
use crate::secret::{Text, names_a_secret};
use crate::source::holes;

/// What EKS and Karpenter take from the node group or the NodePool, and add to the user data.
const FROM_OWNER: [(KeyRoot, &str); 8] = [
    (KeyRoot::Settings, "kubernetes.node-labels"),
    (KeyRoot::Settings, "kubernetes.node-taints"),
    (KeyRoot::Settings, "kubernetes.max-pods"),
    (KeyRoot::NodeConfig, "cluster"),
    (KeyRoot::NodeConfig, "kubelet.flags"),
    (KeyRoot::NodeConfig, "kubelet.config.clusterDNS"),
    (KeyRoot::NodeConfig, "kubelet.config.maxPods"),
    (KeyRoot::NodeConfig, "kubelet.config.registerWithTaints"),
];

pub struct NodeValues<'a> {
    view: &'a NodeView,
    pub scripts: Scripts<'a>,
    /// Each variant that the node may have, with its defaults.
    variants: Vec<(Variant, Arc<Node>)>,
    node_config: OnceCell<Node>,
}

/// What a document has at a key.
pub enum Lookup<'a> {
    Found(&'a Node),
    /// This table on the way is not known, or has a key that is not.
    Hidden(&'a Node),
    /// It is set twice, to different values.
    Ambiguous(&'a Node),
    Absent,
}

impl<'a> NodeValues<'a> {
    pub fn new(view: &'a NodeView) -> Self {
        let variants = match &view.state {
            NodeState::Bottlerocket { settings, .. } => settings.possible_defaults(&view.target),
            NodeState::Files(_) => Vec::new(),
        };
        Self { view, scripts: Scripts::of(view), variants, node_config: OnceCell::new() }
    }

    pub fn require(&self, key: &SettingKey, expected: &Node) -> Claim {
        self.with_value(key, |value| match value {
            Some(value) => self.compare(key, value, expected),
            None => self.by_default(key, expected),
        })
    }

    /// A default does not count, and neither does what the delivery puts in by itself.
    pub fn forbid(&self, key: &SettingKey) -> Claim {
        self.with_value(key, |value| {
            let mut first = None;
            value.into_iter().for_each(|value| {
                value.walk(&mut |inner| {
                    let is_set = match &inner.value {
                        Value::Table(_) | Value::Null => false,
                        Value::List(items) => !items.is_empty(),
                        _ => true,
                    };
                    first = first.or((is_set && self.is_users(inner)).then_some(inner));
                })
            });
            match first {
                Some(set) => Claim::fail(Some(&set.origin.on_key()), format!("`{key}` is set")),
                None => Claim::pass(None),
            }
        })
    }

    /// Gives `judge` the stated value, if the node has this key at all and it can be told whether the key is set.
    pub fn with_value(&self, key: &SettingKey, judge: impl FnOnce(Option<&Node>) -> Claim) -> Claim {
        if key.root == KeyRoot::Settings && self.variants_with(key).next().is_none() {
            return Claim::not_applicable();
        }
        let lookups = self.documents(key.root).into_iter().rev().map(|document| look_up(document, key));
        let claim = match lookups.into_iter().find(|it| !matches!(it, Lookup::Absent)) {
            Some(Lookup::Found(value)) => judge(Some(value)),
            Some(Lookup::Hidden(table)) => {
                Doubt::may_add(Some(&table.origin), format!("what is filled in here may set `{key}`")).as_claim()
            }
            Some(Lookup::Ambiguous(value)) => {
                Claim::undecided(Some(&value.origin), format!("`{key}` is set twice, in two spellings"))
            }
            Some(Lookup::Absent) | None => judge(None),
        };
        claim.despite(&self.scripts.about_key(key))
    }

    /// The documents that have the keys of `root`, of which the last wins.
    fn documents(&self, root: KeyRoot) -> Vec<&Node> {
        match (&self.view.state, root) {
            (NodeState::Bottlerocket { settings, .. }, _) => vec![&settings.stated],
            (NodeState::Files(files), KeyRoot::NodeConfig) => vec![self.node_config(files)],
            (NodeState::Files(files), KeyRoot::CloudConfig) => files.cloud_configs.iter().collect(),
            (NodeState::Files(files), KeyRoot::Rancher(os)) => files.rancher_flags(os),
            (NodeState::Files(files), KeyRoot::Talos(table)) => {
                files.talos.iter().filter_map(|it| it.get(table)).collect()
            }
            (NodeState::Files(_), KeyRoot::Settings) => Vec::new(),
        }
    }

    fn node_config(&self, files: &NodeFiles) -> &Node {
        self.node_config.get_or_init(|| effective::delivered_spec(files, self.view.target.via()))
    }

    fn variants_with(&self, key: &SettingKey) -> impl Iterator<Item = &(Variant, Arc<Node>)> {
        let families = key.families;
        self.variants.iter().filter(move |(variant, _)| variant.family().is_none_or(|it| it.intersects(families)))
    }

    fn is_users(&self, value: &Node) -> bool {
        self.settings().is_none_or(|settings| settings.is_users(value))
    }

    fn settings(&self) -> Option<&NodeSettings> {
        if let NodeState::Bottlerocket { settings, .. } = &self.view.state { Some(settings) } else { None }
    }

    fn compare(&self, key: &SettingKey, value: &Node, expected: &Node) -> Claim {
        let place = self.is_users(value).then_some(&value.origin);
        if is_equal(value, expected) {
            Claim::pass(place)
        } else if is_unknown(value) {
            let cause = if place.is_some() { "is not known here" } else { "comes from the delivery" };
            Claim::undecided(place, format!("the value of `{key}` {cause}"))
        } else {
            // Any string of the other OSes may be secret.
            let is_plain = matches!(value.value, Value::Bool(_) | Value::Integer(_)) && !names_a_secret(key.name());
            let is_shown = self.settings().is_some() || is_plain;
            let found =
                shown(value).filter(|_| is_shown).map_or("has another value".to_owned(), |it| format!("is {it}"));
            Claim::fail(place, format!("`{key}` {found}{}", must_be(expected)))
        }
    }

    fn by_default(&self, key: &SettingKey, expected: &Node) -> Claim {
        let is_owned = matches!(self.view.target.via, Some(Via::Karpenter | Via::EksManaged));
        if is_owned && FROM_OWNER.iter().any(|(root, outer)| *root == key.root && key.is_within(outer)) {
            return Claim::undecided(None, format!("the value of `{key}` comes from the delivery"));
        }
        let of_default = |default: Option<&Node>| match default {
            Some(default) if is_equal(default, expected) => Claim::pass(None),
            Some(default) => {
                let value = shown(default).unwrap_or("another value".to_owned());
                Claim::fail(None, format!("`{key}` is {value} by default{}", must_be(expected)))
            }
            None => Claim::fail(None, format!("`{key}` is not set{}", must_be(expected))),
        };
        match key.root {
            KeyRoot::Settings => {}
            KeyRoot::NodeConfig => return of_default(value_at(effective::defaults(), key)),
            _ => return of_default(None),
        }
        let of_variant = |(_, defaults): &(Variant, Arc<Node>)| match value_at(defaults, key)
            .or_else(|| value_at(implied::values(), key))
        {
            None if implied::UNKNOWN.iter().any(|outer| key.is_within(outer)) => {
                Claim::undecided(None, format!("`{key}` is not set, and bootdata does not know its default"))
            }
            default => of_default(default),
        };
        let mut claims = Vec::from_iter(self.variants_with(key).map(of_variant));
        claims.dedup_by_key(|claim| claim.verdict);
        match claims.pop() {
            Some(claim) if claims.is_empty() => claim,
            _ => Claim::undecided(
                None,
                format!("`{key}` is not set, and its default depends on the variant, which is not known"),
            ),
        }
    }
}

fn value_at<'a>(document: &'a Node, key: &SettingKey) -> Option<&'a Node> {
    if let Lookup::Found(value) = look_up(document, key) { Some(value) } else { None }
}

fn look_up<'a>(document: &'a Node, key: &SettingKey) -> Lookup<'a> {
    let mut node = document;
    for (index, part) in key.path.iter().enumerate() {
        let mut spellings = Vec::from_iter(node.get(part));
        // The OS takes a slash in the name of a sysctl for a dot, and sets two spellings of one in any order.
        if index == 2 && key.is_within("kernel.sysctl") {
            let is_same = |name: &str| name.len() == part.len() && name.replace('/', ".") == part.replace('/', ".");
            spellings = node.entries().filter(|(name, _)| is_same(name)).map(|(_, value)| value).collect();
        }
        node = match spellings.first() {
            Some(first) if spellings.iter().any(|other| !std::ptr::eq(*first, *other) && !is_equal(first, other)) => {
                return Lookup::Ambiguous(first);
            }
            Some(inner) => inner,
            None if node.table().is_none() && is_unknown(node) => return Lookup::Hidden(node),
            None => {
                let hidden = node.entries().find(|(name, _)| holes::is_in(name) || name.contains(holes::OPENING));
                return hidden.map_or(Lookup::Absent, |(_, value)| Lookup::Hidden(value));
            }
        };
    }
    Lookup::Found(node)
}

/// Whether any part of `value` is filled in later, was not read, or is refused by the node.
pub fn is_unknown(value: &Node) -> bool {
    let mut is_unknown = false;
    value.walk(&mut |node| {
        let has_hole = || node.origin.file().is_embedded() && holes::is_in(node.origin.expose_spelling());
        is_unknown |= node.text().is_some_and(|text| !text.expose().is_some_and(is_known) || has_hole());
    });
    is_unknown
}

/// A number or a boolean equals its spelling as a string, since sysctls and labels are strings.
fn is_equal(value: &Node, expected: &Node) -> bool {
    let word = |node: &Node| match &node.value {
        Value::Integer(number) => Some(number.to_string()),
        Value::Float(number) => Some(number.to_string()),
        Value::Bool(flag) => Some(flag.to_string()),
        _ => node.expose().map(str::to_owned),
    };
    match (&value.value, &expected.value) {
        (Value::List(ours), Value::List(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(ours, theirs)| is_equal(ours, theirs))
        }
        (Value::Table(ours), Value::Table(theirs)) => {
            let has = |(name, theirs): (&String, &Node)| ours.get(name).is_some_and(|ours| is_equal(ours, theirs));
            ours.len() == theirs.len() && theirs.iter().all(has)
        }
        _ => word(value).is_some_and(|ours| Some(ours) == word(expected)),
    }
}

/// The value as TOML in backticks, unless it is secret or long.
fn shown(value: &Node) -> Option<String> {
    const LONGEST: usize = 120;
    let text = write::value(&value.map(&mut |text: &Text, _| text.redacted()));
    (value.first_secret().is_none() && text.len() <= LONGEST && !text.contains(['\n', '`']))
        .then(|| format!("`{text}`"))
}

fn must_be(expected: &Node) -> String {
    format!(", and must be {}", shown(expected).unwrap_or("as the policy has it".to_owned()))
}
