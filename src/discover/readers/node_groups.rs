//! Walks a tree of YAML or HCL, and gives an entry to each node group and node class in which nothing is found.

use super::Finder;
use crate::base::near_miss;
use crate::discover::context::{AncestorKeys, DocumentContext};
use crate::discover::owners::{NodeGroup, adds_nothing};
use crate::discover::recognise::{Evidence, NODE_CLASS};
use crate::document::{Node, Value};
use crate::report::{Code, Finding};
use crate::source::holes;

pub const NOTHING_SEEN: &str = "no settings of Bottlerocket and no NodeConfig can be seen in it";

impl Finder<'_> {
    /// Calls `on_value` for `node` and all values in it, parents first.
    pub(super) fn walk<'a>(
        &mut self,
        node: &'a Node,
        keys: &mut AncestorKeys<'a>,
        outer: &DocumentContext,
        on_value: &mut impl FnMut(&mut Self, &'a Node, &AncestorKeys<'a>),
    ) {
        let earlier = self.additions;
        on_value(self, node, keys);
        let mut filled_keys = Vec::new();
        for (index, (key, inner)) in node.children().enumerate() {
            let before = self.additions;
            keys.steps.push((node, key));
            // A tree of HCL has no place, since its documents are found again by their offsets.
            self.holder.places.last_mut().into_iter().for_each(|place| place.path.push(index));
            self.walk(inner, keys, outer, on_value);
            self.holder.places.last_mut().and_then(|place| place.path.pop());
            keys.steps.pop();
            if self.additions > before {
                filled_keys.push(key);
            }
        }
        if node.table().is_none() {
            if self.additions == earlier && stands_for_groups(node, keys) {
                let context = keys.context(outer);
                self.add_unchecked("its node group or node class is filled in later", &node.origin.on_key(), &context);
            }
        } else if let Some(group) = NodeGroup::at(node, keys, outer) {
            if !group.has_entry {
                if self.additions == earlier {
                    self.add_related(&node.origin.on_key(), &group.context);
                }
            } else if self.additions == earlier {
                self.add_group(&group);
            } else {
                self.filled_groups.insert(self.key_of(&group.table.origin.on_key()));
                let unread = group.keys.iter().filter(|key| !filled_keys.contains(key));
                self.add_unread_values(group.stated_values(unread));
            }
        }
    }

    /// Says of the latest document that its group adds these values to it.
    fn add_unread_values<'a>(&mut self, values: impl Iterator<Item = &'a Node>) {
        let values = Vec::from_iter(values.filter(|value| !self.is_covered(&value.origin.on_key())));
        let Some(document) = self.documents.get_mut(&self.latest) else { return };
        for value in values {
            let message = format!("this part of the user data is not checked: {NOTHING_SEEN}");
            let mut finding = Finding::new(Code::NotChecked, &value.origin.on_key(), message);
            finding.lower_to_note();
            document.findings.push(finding);
            document.unread_values.push(value.clone());
        }
    }

    fn add_group(&mut self, group: &NodeGroup<'_>) {
        let NodeGroup { table, context, keys, .. } = group;
        let origin = table.origin.on_key();
        let spelling = table.origin.expose_file().get(origin.offset().unwrap_or_default()..).unwrap_or_default();
        let mut values = group.stated_values(keys.iter());
        if let Some(value) = values.next() {
            self.add_unchecked(NOTHING_SEEN, &value.origin.on_key(), context);
            self.documents.get_mut(&self.latest).into_iter().for_each(|it| it.unread_values.push(value.clone()));
            self.add_unread_values(values);
        } else if let Some((value, meant)) = misspelt_key(table, keys) {
            self.add_unchecked(&format!("its key is not spelt `{meant}`"), &value.origin.on_key(), context);
        } else if table.origin.file().is_embedded() && holes::stands_for_lines(spelling) {
            let context = DocumentContext { evidence: Evidence::None, ..context.clone() };
            self.add_unchecked("a line that is filled in later may add it", &origin, &context);
        } else {
            self.add_empty(&origin, context);
        }
    }
}

/// Whether `value` is an expression or a hole in the place of a node class's `spec`, or of a module's node groups.
fn stands_for_groups(value: &Node, keys: &AncestorKeys<'_>) -> bool {
    match keys.steps[..] {
        [.., (class, "spec")] if class.expose_at("kind") == Some(NODE_CLASS) => true,
        [(_, module), (_, key)] | [(_, module), (_, key), (Node { value: Value::Table(_), .. }, _)] => {
            module.starts_with("module.") && key.ends_with("managed_node_groups") && !adds_nothing(value)
        }
        _ => false,
    }
}

/// A value of the group whose key is nearly one that holds user data.
fn misspelt_key<'a>(group: &'a Node, keys: &[&'static str]) -> Option<(&'a Node, &'static str)> {
    let among = |table: &'a Node, keys: &[&'static str]| {
        let mut others = table.entries().filter(|(key, _)| !keys.contains(key));
        others.find_map(|(key, value)| Some((value, near_miss(key, keys.iter().copied())?)))
    };
    among(group, keys).or_else(|| among(group.get("bottlerocket")?, &["settings"]))
}
