//! Finds the resource or the node group that a document belongs to, and knows which of its keys matter to nodes.

use crate::base::{pattern, squeeze};
use crate::commands::diff::keys::{Step, names};
use crate::commands::diff::values::Effect;
use crate::discover::{EKSCTL_GROUPS, NODE_CLASS, TreePlace, names_image};
use crate::document::Node;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OwnerKind {
    NodeClass,
    NodePool,
    /// One of the node groups in a call of the EKS module.
    ModuleGroup,
    /// An `aws_eks_node_group`.
    ManagedGroup,
    EksctlGroup,
    ClusterApi,
    /// A launch template or a machine in Terraform.
    Machine,
    CloudFormation,
    /// A call of a module that takes user data.
    Module,
    /// A `cloudinit_config`, which joins parts.
    MimeParts,
    /// A table of which nothing is known, such as one in a local or in a chart's values.
    Other,
}

pub struct Owner<'a> {
    pub kind: OwnerKind,
    /// Each value from the root of the tree to the one that holds the document, with its key.
    pub steps: Vec<(&'a str, &'a Node)>,
    /// What tells each of those from its neighbours.
    labels: Vec<String>,
    /// The index of the owner's table among the steps.
    depth: usize,
}

/// The patterns are for keys in lower case, without `-` and `_`.
const USER_DATA: &str = "userdata|bootstrap|cloudinit|nodeadm|^bottlerocket$|^guestinfo";
const IMAGE_AND_KUBELET: &str = "^(custom)?ami|imageid|^platform$|releaseversion|^templateuuid$|\
    ^(kubernetes|cluster|k8s|eks)version$|kubelet|maxpods|clusterdns|containerruntime|instancestorepolicy";
/// What goes into the header of the user data, or into the launch template.
const LAUNCH: &str = "^cluster(name|endpoint|authbase64|ipfamily|service.*cidr)$|^instancetypes?$|^capacitytype$|\
    ^(disk|volume)size$|blockdevice|^metadataoptions$|^launchtemplate(id|version)?$|customlaunchtemplate|^enableefa|\
    ^launchconfiguration$|^replacedbyterraform$";
const LABELS: &str = "^(kubernetes)?(labels|taints?)$";
const HARMLESS: &str = "^(min|max|desired)(size|capacity|count)$|^(scalingconfig|updateconfig|timeouts|dependson|\
    lifecycle|description|versiondescription|id|arn|latestversion|defaultversion|tagsall|status|resources|providers?)$";

impl<'a> Owner<'a> {
    pub fn of(place: &'a TreePlace) -> Self {
        let steps = place.steps();
        let indices = std::iter::once(&0).chain(&place.path);
        let labels = steps.iter().zip(indices).map(|((key, node), index)| label(key, node, *index)).collect();
        let (kind, depth) = recognise(&steps);
        Self { kind, depth: depth.min(steps.len() - 1), steps, labels }
    }

    pub fn table(&self) -> &'a Node {
        self.steps[self.depth].1
    }

    /// The table that holds the owner's, such as the manifest around a `spec`.
    pub fn parent(&self) -> &'a Node {
        self.steps[self.depth.saturating_sub(1)].1
    }

    pub fn key(&self) -> &'a str {
        self.steps[self.depth].0
    }

    pub fn root(&self) -> &'a Node {
        self.steps[0].1
    }

    /// The outermost value, such as a block of Terraform, with its key.
    pub fn block(&self) -> (&'a str, &'a Node) {
        *self.steps.get(1).unwrap_or(&self.steps[0])
    }

    /// The value that holds the document. For a node group that has none, this is its table.
    pub fn holder(&self) -> &'a Node {
        self.steps[self.steps.len() - 1].1
    }

    /// The keys from the owner's table to the holder.
    pub fn holder_key(&self) -> String {
        self.labels[self.depth + 1..].join(".")
    }

    /// The way from the root to the owner's table, and to the holder.
    pub fn paths(&self) -> [&[String]; 2] {
        [&self.labels[1..=self.depth], &self.labels[1..]]
    }

    /// What tells the document from the others of its name. All parts of one group's user data have the same.
    pub fn identity(&self) -> String {
        match self.kind {
            OwnerKind::NodeClass | OwnerKind::NodePool if self.parent().get("kind").is_some() => {
                let [kind, name] =
                    ["kind", "metadata.name"].map(|key| self.parent().expose_at(key).unwrap_or_default());
                format!("{kind} {}", crate::source::holes::elided(name))
            }
            OwnerKind::Other => self.paths()[1].join("."),
            _ => self.paths()[0].join("."),
        }
    }

    /// What a change of the value at `path` in the owner's table does, or `None` if it does nothing to nodes.
    pub fn effect_of(&self, path: &[Step<'_>]) -> Option<Effect> {
        let keys: Vec<String> = names(path).map(squeeze).filter(|key| !key.is_empty()).collect();
        let keys: Vec<&str> = keys.iter().map(String::as_str).collect();
        let keys = match keys[..] {
            ["properties", "launchtemplatedata", ..] => &keys[2..],
            ["properties" | "launchtemplatedata" | "extraconfig" | "clone" | "mixedinstancespolicy", _, ..] => {
                &keys[1..]
            }
            _ => &keys[..],
        };
        let Some(first) = keys.first() else {
            return Some(Effect::Uncertain);
        };
        let is = |class: &str| pattern(class).is_match(first);
        Some(match self.kind {
            // Karpenter replaces nodes if the hash of the rest changes, or if a selector comes to select something else.
            OwnerKind::NodeClass if is("^(ipprefixcount|enabled|name|nodepool|limits|weight|disruption)$") => {
                return None;
            }
            OwnerKind::NodeClass if is("^(subnet|securitygroup|capacityreservation)selector") => Effect::Uncertain,
            OwnerKind::NodeClass if self.key() == "spec" => Effect::Replaces,
            OwnerKind::NodePool => match keys {
                ["template", "spec", "requirements", ..] => Effect::Unjudged,
                ["template", ..] => Effect::Replaces,
                _ => return None,
            },
            OwnerKind::ClusterApi | OwnerKind::MimeParts => Effect::Replaces,
            _ if is(USER_DATA) || is(IMAGE_AND_KUBELET) => Effect::Replaces,
            // The group that takes a local is compared by itself.
            OwnerKind::Other => {
                return (is(LAUNCH) && !self.block().0.starts_with("local.")).then_some(Effect::Uncertain);
            }
            _ if is("^create$") => Effect::Uncertain,
            _ if is(HARMLESS) => return None,
            OwnerKind::Module if is("^(source|version|count)$") => Effect::Uncertain,
            OwnerKind::ManagedGroup if is("^version$") => Effect::Replaces,
            // eksctl never changes a group, and EKS changes the labels of running nodes.
            OwnerKind::EksctlGroup if is(LABELS) => Effect::Replaces,
            OwnerKind::ModuleGroup | OwnerKind::ManagedGroup if is(LABELS) => Effect::InPlace,
            _ if is(LAUNCH) => Effect::Replaces,
            _ => Effect::Unjudged,
        })
    }
}

/// Whether the value under `key` is or makes user data, in which anything may be secret.
pub fn names_user_data(key: &str) -> bool {
    pattern(USER_DATA).is_match(&squeeze(key))
}

/// Whether `key` only says how many nodes there are, or how Terraform treats them.
pub fn is_harmless(key: &str) -> bool {
    pattern(HARMLESS).is_match(&squeeze(key))
}

/// The value at the end of `labels`, as [`Owner::paths`] gives them.
pub fn find(mut place: TreePlace, labels: &[String]) -> Option<TreePlace> {
    for wanted in labels {
        let node = place.steps().last()?.1;
        let index =
            node.children().enumerate().position(|(index, (key, inner))| label(key, inner, index) == *wanted)?;
        place.path.push(index);
    }
    Some(place)
}

fn label(key: &str, node: &Node, index: usize) -> String {
    match key {
        "" => node.expose_at("name").map_or(index.to_string(), crate::source::holes::elided),
        key => crate::source::holes::elided(key),
    }
}

/// The kind of the owner, and the index of its table among `steps`.
fn recognise(steps: &[(&str, &Node)]) -> (OwnerKind, usize) {
    for (index, (key, node)) in steps.iter().enumerate() {
        let leads_to_spec = steps.get(index + 1).is_some_and(|(key, _)| *key == "spec");
        let kind = match node.expose_at("kind") {
            Some(NODE_CLASS) if leads_to_spec => OwnerKind::NodeClass,
            Some("NodePool") if leads_to_spec => OwnerKind::NodePool,
            _ if leads_to_spec && node.expose_at("apiVersion").is_some_and(|it| it.contains("cluster.x-k8s.io/")) => {
                OwnerKind::ClusterApi
            }
            _ if EKSCTL_GROUPS.contains(key) && steps[0].1.expose_at("kind") == Some("ClusterConfig") => {
                OwnerKind::EksctlGroup
            }
            _ if *key == "Resources" => OwnerKind::CloudFormation,
            _ => continue,
        };
        return (kind, index + 1);
    }
    let around_holder = steps
        .iter()
        .skip(2)
        .position(|(key, _)| names_user_data(key))
        .map_or(steps.len().saturating_sub(2), |at| at + 1);
    let (block_type, is_block) =
        steps.get(1).and_then(|(key, _)| key.split_once('.')).map_or(("", false), |(it, _)| (it, true));
    // The inputs of Terragrunt are the arguments of a module.
    let has_groups = steps.len() > 3 && steps[1].0 == "inputs" && steps[2].0.contains("managed_node_group");
    match (if has_groups { "module" } else { block_type }, steps.get(2).map_or("", |(key, _)| key)) {
        ("module", key) if key.ends_with("managed_node_groups") && steps.len() > 3 => (OwnerKind::ModuleGroup, 3),
        ("module", key) if key.ends_with("managed_node_groups") => (OwnerKind::ModuleGroup, 2),
        ("module", key) if key.ends_with("managed_node_group_defaults") => (OwnerKind::ModuleGroup, 2),
        _ if names_image(steps[around_holder].1) => (OwnerKind::NodeClass, around_holder),
        ("module", _) if around_holder <= 1 => (OwnerKind::Module, 1),
        ("aws_eks_node_group", _) => (OwnerKind::ManagedGroup, 1),
        _ if block_type.starts_with("aws_") || block_type.starts_with("vsphere_") => (OwnerKind::Machine, 1),
        _ if is_block && steps[1].0.contains("cloudinit_config.") => (OwnerKind::MimeParts, 1),
        _ => (OwnerKind::Other, around_holder),
    }
}
