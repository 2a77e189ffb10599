//! Walks a tree of YAML or HCL, and gives an entry to each node group and node class in which nothing is found.

use super::Finder;
use crate::base::near_miss;
use crate::discover::Content;
use crate::discover::context::{AncestorKeys, DocumentContext, EKSCTL_GROUPS, defaults_key, known, names_image};
use crate::discover::recognise::{Evidence, NODE_CLASS};
use crate::discover::references::{self, Reference};
use crate::document::{Node, Value};
use crate::model::{Os, Via};
use crate::report::{Code, Finding};
use crate::source::holes;

/// The arguments of the EKS module that add to a group's user data.
const MODULE_KEYS: [&str; 6] = [
    "bootstrap_extra_args",
    "pre_bootstrap_user_data",
    "post_bootstrap_user_data",
    "cloudinit_pre_nodeadm",
    "cloudinit_post_nodeadm",
    "user_data_template_path",
];
const EKSCTL_KEYS: [&str; 3] = ["preBootstrapCommands", "overrideBootstrapCommand", "launchTemplate"];

/// The manifests that decide what nodes get, beside the node classes.
const RELATED_KINDS: [&str; 3] = ["NodePool", "BootdataConfig", "BootdataConfigTemplate"];

/// The resources of Terraform that choose the image of nodes, with or without user data.
pub const LAUNCHERS: [&str; 3] = ["aws_launch_template.", "aws_launch_configuration.", "aws_autoscaling_group."];

const NOTHING_SEEN: &str = "no settings of Bottlerocket and no NodeConfig can be seen in it";

/// A node group, with the keys that would hold its user data.
struct NodeGroup<'a> {
    table: &'a Node,
    context: DocumentContext,
    keys: &'static [&'static str],
    /// This is false if its user data stands elsewhere, as that of a NodePool is in its node class.
    has_entry: bool,
}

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
                let context = DocumentContext { references: Reference::all_in(node), ..keys.context(outer) };
                self.add_unchecked("its node group or node class is filled in later", &node.origin.on_key(), &context);
            }
        } else if let Some(group) = node_group(node, keys, outer) {
            if !group.has_entry {
                if self.additions == earlier {
                    self.add_related(&node.origin.on_key(), &group.context);
                }
            } else if self.additions == earlier {
                self.add_group(&group);
            } else {
                self.filled_groups.insert((self.scope, group.table.origin.on_key().host_offset()));
                let unread = group.keys.iter().filter(|key| !filled_keys.contains(key));
                self.add_unread_values(stated_values(node, unread));
            }
        }
    }

    /// Says of the latest document that its group adds these values to it.
    fn add_unread_values<'a>(&mut self, values: impl Iterator<Item = &'a Node>) {
        let Some(document) = self.documents.get_mut(&self.latest) else { return };
        for value in values {
            let message = format!("this part of the user data is not checked: {NOTHING_SEEN}");
            let mut finding = Finding::new(Code::NotChecked, &value.origin.on_key(), message);
            finding.lower_to_note();
            document.add_unknown_part(finding, &Reference::all_in(value));
        }
    }

    fn add_group(&mut self, NodeGroup { table, context, keys, .. }: &NodeGroup<'_>) {
        let origin = table.origin.on_key();
        let spelling = table.origin.expose_file().get(origin.offset().unwrap_or_default()..).unwrap_or_default();
        let mut values = stated_values(table, keys.iter());
        if let Some(value) = values.next() {
            let context = DocumentContext { references: Reference::all_in(value), ..context.clone() };
            self.add_unchecked(NOTHING_SEEN, &value.origin.on_key(), &context);
            self.add_unread_values(values);
        } else if let Some((value, meant)) = misspelt_key(table, keys) {
            self.add_unchecked(&format!("its key is not spelt `{meant}`"), &value.origin.on_key(), context);
        } else if table.origin.file().is_embedded() && holes::stands_for_lines(spelling) {
            let context = DocumentContext { evidence: Evidence::None, ..context.clone() };
            self.add_unchecked("a line that is filled in later may add it", &origin, &context);
        } else {
            self.document_at(&origin, context).content = Content::Empty;
        }
    }
}

/// The values that `group` has at `keys`, without those that add nothing to its user data.
fn stated_values<'a>(group: &'a Node, keys: impl Iterator<Item = &'a &'a str>) -> impl Iterator<Item = &'a Node> {
    keys.filter_map(|key| group.get(key)).filter(|value| !references::is_empty(value))
}

/// Whether `value` is an expression or a hole in the place of a node class's `spec`, or of a module's node groups.
fn stands_for_groups(value: &Node, keys: &AncestorKeys<'_>) -> bool {
    match keys.steps[..] {
        [.., (class, "spec")] if class.expose_at("kind") == Some(NODE_CLASS) => true,
        [(_, module), (_, key)] | [(_, module), (_, key), (Node { value: Value::Table(_), .. }, _)] => {
            module.starts_with("module.") && key.ends_with("managed_node_groups") && !references::is_empty(value)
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

fn node_group<'a>(node: &'a Node, keys: &mut AncestorKeys<'a>, outer: &DocumentContext) -> Option<NodeGroup<'a>> {
    let (parent, key) = *keys.steps.last()?;
    let list_key = keys.steps.iter().rev().skip(1).map(|(_, key)| *key).next().unwrap_or_default();
    if key == "spec" && parent.expose_at("kind") == Some(NODE_CLASS) {
        // A patch names no image, and says nothing of the user data.
        let has_entry = names_image(node);
        let mut context = keys.context(outer);
        keys.add_node_class(node, &mut context);
        return Some(NodeGroup { table: node, context, keys: &["userData"], has_entry });
    }
    if let Some(kind) = parent.expose_at("kind").filter(|kind| key == "spec" && RELATED_KINDS.contains(kind)) {
        let context = keys.context(outer);
        let name =
            context.name.as_ref().map(|name| if kind == "NodePool" { format!("{kind} {name}") } else { name.clone() });
        return Some(NodeGroup {
            table: node,
            context: DocumentContext { name, ..context },
            keys: &[],
            has_entry: false,
        });
    }
    if EKSCTL_GROUPS.contains(&list_key) && keys.is_in_kind("ClusterConfig") {
        return Some(NodeGroup {
            table: node,
            context: keys.context_in_eksctl(node),
            keys: &EKSCTL_KEYS,
            has_entry: true,
        });
    }
    if keys.steps.len() == 1 && LAUNCHERS.iter().any(|kind| key.starts_with(kind)) {
        let context = DocumentContext { name: Some(key.to_owned()), ..keys.context(outer) };
        return Some(NodeGroup { table: node, context, keys: &[], has_entry: false });
    }
    let is_resource = key.starts_with("aws_eks_node_group.");
    let is_of_module =
        (list_key.ends_with("managed_node_groups") && keys.steps[0].1.starts_with("module.") && !key.is_empty())
            || known(node.get("source")).is_some_and(|source| source.ends_with("managed-node-group"));
    if !(is_of_module || is_resource) {
        return None;
    }
    // The user data in the module's defaults has an entry of its own.
    let defaults = keys.nearest(&defaults_key(list_key));
    let takes_defaults = defaults.is_some_and(|defaults| {
        defaults.table().is_none() || MODULE_KEYS.iter().any(|key| defaults.get(key).is_some())
    }) && MODULE_KEYS.iter().all(|key| node.get(key).is_none());
    let has_entry = !(takes_defaults || is_resource && node.get("launch_template").is_some());
    keys.steps.push((node, MODULE_KEYS[0]));
    let mut context = DocumentContext { evidence: Evidence::Node, ..keys.context(outer) };
    keys.steps.pop();
    if known(node.get("ami_type").or_else(|| defaults?.get("ami_type"))).is_some_and(|it| it.starts_with("AL2023")) {
        context.target.os = Some(Os::Al2023);
    }
    if is_resource {
        context.target.via = Some(Via::EksManaged);
    }
    Some(NodeGroup { table: node, context, keys: &MODULE_KEYS, has_entry })
}
