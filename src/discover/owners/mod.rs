//! The owners of nodes: what each says of the image and the delivery, and what it refuses or drops.
//!
//! They read trees, so the same rules hold for YAML, for evaluated Terraform and for plans.

pub mod eks_module;
pub mod eksctl;
pub mod image;
pub mod karpenter;
pub mod labels;
pub mod machine;
mod module_version;

use self::eks_module::{ModuleGroup, defaults_key};
use self::eksctl::EKSCTL_GROUPS;
use self::image::{ImageOs, is_set};
use super::context::{AncestorKeys, DocumentContext, known};
use super::recognise::{Evidence, NODE_CLASS};
use crate::base::pattern;
use crate::document::{Node, TextFormat, Value};
use crate::model::Via;
use crate::report::{Code, Finding, Findings};
use crate::secret::Text;
use crate::source::{Origin, holes};

/// The manifests that decide what nodes get, beside the node classes.
const RELATED_KINDS: [&str; 3] = ["NodePool", "BootdataConfig", "BootdataConfigTemplate"];

/// The resources of Terraform that choose the image of nodes, with or without user data.
pub const LAUNCHERS: [&str; 3] = ["aws_launch_template.", "aws_launch_configuration.", "aws_autoscaling_group."];

/// The setting that turns Bottlerocket's admin container on.
const ADMIN_SWITCH: [&str; 3] = ["host-containers", "admin", "enabled"];

/// A node group, with the keys that would hold its user data.
pub struct NodeGroup<'a> {
    pub table: &'a Node,
    pub context: DocumentContext,
    pub keys: &'static [&'static str],
    /// This is false if its user data stands elsewhere, as that of a NodePool is in its node class.
    pub has_entry: bool,
}

impl<'a> NodeGroup<'a> {
    /// The group that `table` is, if it is one. `keys` lead to it.
    pub fn at(table: &'a Node, keys: &AncestorKeys<'a>, outer: &DocumentContext) -> Option<Self> {
        // Alternatives stand in a list, which has no keys of its own.
        let mut steps = keys.steps.iter().rev().filter(|(_, key)| !keys.is_evaluated || !key.is_empty());
        let ((parent, key), list_key) = (*steps.next()?, steps.next().map_or("", |(_, key)| key));
        let named = |context| DocumentContext { name: keys.context(outer).name, ..context };
        let group = |context, keys, has_entry| Some(Self { table, context, keys, has_entry });
        let kind = parent.expose_at("kind").filter(|_| key == "spec");
        if kind == Some(NODE_CLASS) {
            let mut context = keys.context(outer);
            keys.add_node_class(table, &mut context);
            // A patch names no image, and says nothing of the user data.
            group(context, &["userData"], karpenter::names_image(table))
        } else if let Some(kind) = kind.filter(|kind| RELATED_KINDS.contains(kind)) {
            let context = keys.context(outer);
            let name =
                context.name.as_ref().map(|it| if kind == "NodePool" { format!("{kind} {it}") } else { it.clone() });
            group(DocumentContext { name, ..context }, &[], false)
        } else if EKSCTL_GROUPS.contains(&list_key) && keys.is_in_kind("ClusterConfig") {
            group(eksctl::context(table, keys), &eksctl::KEYS, true)
        } else if keys.steps.len() == 1 && LAUNCHERS.iter().any(|kind| key.starts_with(kind)) {
            group(DocumentContext { name: Some(key.to_owned()), ..keys.context(outer) }, &[], false)
        } else if key.starts_with("aws_eks_node_group.") {
            let has_template = table.entries().any(|(key, it)| key.ends_with("launch_template") && !adds_nothing(it));
            group(named(managed_group(table, has_template)), &[], !has_template)
        } else if (list_key.ends_with("managed_node_groups")
            && keys.steps[0].1.starts_with("module.")
            && !key.is_empty())
            || known(table.get("source")).is_some_and(|source| pattern(r"managed-node-group/?(\?|$)").is_match(source))
        {
            let (module_group, mut findings) = (ModuleGroup::new(table, keys), Findings::default());
            if keys.is_evaluated {
                module_group.check(&mut findings);
            }
            // The user data in the module's defaults has an entry of its own.
            let takes_defaults = keys.nearest(&defaults_key(list_key)).is_some_and(|defaults| {
                defaults.table().is_none() || eks_module::KEYS.iter().any(|key| defaults.get(key).is_some())
            }) && eks_module::KEYS.iter().all(|key| table.get(key).is_none());
            let name = keys
                .name()
                .map(|name| if keys.steps.len() > 1 && !name.contains(": ") { format!("{name}: {key}") } else { name });
            let context = DocumentContext { name, findings: findings.into_findings(), ..module_group.context() };
            let has_other_template = is_set(table.get("launch_template_id")) != Some(false);
            group(context, &eks_module::KEYS, !takes_defaults && !has_other_template)
        } else {
            None
        }
    }

    /// The values that it has at `keys`, without those that add nothing to its user data.
    pub fn stated_values(&self, keys: impl Iterator<Item = &'a &'a str>) -> impl Iterator<Item = &'a Node> {
        let table = self.table;
        keys.filter_map(move |key| table.get(key)).filter(|value| !adds_nothing(value))
    }
}

/// For an `aws_eks_node_group`.
pub fn managed_group(group: &Node, has_template: bool) -> DocumentContext {
    let (mut context, mut findings) = (DocumentContext::default(), Findings::default());
    if !has_template {
        machine::add_machine(None, Some(machine::image_of_group(group)), &mut context);
    }
    labels::check_labels(group.get("labels"), &mut findings);
    labels::check_taints(group.get("taint"), true, &mut findings);
    let owner_settings = settings_for_remote_access(group.get("remote_access"));
    DocumentContext { findings: findings.into_findings(), owner_settings, ..context }
}

/// SSH to Bottlerocket needs the admin container, and EKS does not show the user data that it writes for that.
pub fn settings_for_remote_access(access: Option<&Node>) -> Option<Node> {
    let access = access.filter(|access| !adds_nothing(access) && access.table().is_none_or(|it| !it.is_empty()))?;
    Some(Node::new_text(Text::unknown("EKS", false), &access.origin.on_key()).under(&ADMIN_SWITCH))
}

/// Whether `value` adds nothing to user data.
pub fn adds_nothing(value: &Node) -> bool {
    matches!(value.value, Value::Null)
        || value.list().is_some_and(|items| items.iter().all(adds_nothing))
        || value.expose().is_some_and(|text| text.trim().is_empty())
}

/// Whether user data may tell the node where its cluster is, if only in a line that is filled in later.
fn may_name_cluster(text: &str) -> bool {
    pattern(r"(?i)api-?server|bootstrap|nodeadm|apiclient|standalone-mode").is_match(text)
        || text.lines().any(|line| holes::is_only_holes(line) || holes::stands_for_lines(line))
}

/// Reports what the owner makes of a whole text of this format.
pub fn check_text(text: &Origin, format: TextFormat, context: &DocumentContext) -> Option<Finding> {
    let is_for_linux = matches!(format, TextFormat::NodeConfig | TextFormat::CloudConfig | TextFormat::Script);
    let is_known =
        format == TextFormat::Toml || format == TextFormat::NodeConfig || text.expose_file().contains("node.eks.aws");
    let (code, message, hint) = match context.image_os {
        _ if context.evidence < Evidence::Machine => return None,
        Some(ImageOs::Al2023) if context.target.via == Some(Via::Karpenter) => {
            return karpenter::check_format_for_al2023(text, format);
        }
        Some(ImageOs::Bottlerocket) if context.is_mime_part => (
            Code::WrongFormat,
            "Terraform puts this into a MIME message, which Bottlerocket cannot read",
            "give the text to `base64encode` instead",
        ),
        _ if context.is_mime_part => return None,
        _ if context.needs_mime && is_for_linux && !holes::is_in(text.expose_file().trim_start().lines().next()?) => (
            Code::WrongFormat,
            "a managed node group takes the user data of Amazon Linux only as a MIME message",
            "make it a part of one, as `bootdata render --via eks-managed` does",
        ),
        _ if context.needs_cluster_keys && is_known && !may_name_cluster(text.expose_file()) => (
            Code::MayNotJoin,
            "the launch template names an image, so EKS does not tell the node where its cluster is",
            "add the cluster's name, its API server and its CA, or leave the image to the node group",
        ),
        _ => return None,
    };
    let mut finding = Finding::new(code, text, message);
    finding.hint(hint);
    Some(finding)
}
