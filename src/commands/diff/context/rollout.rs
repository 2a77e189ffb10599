//! Tells whether anything replaces the nodes of a member once its user data changes.

use super::hcl::EXPRESSION;
use super::owner::{Owner, OwnerKind};
use super::{spelling, stack};
use crate::base::{Keyword, outline, pattern};
use crate::discover::{AFTER_APPLY, REPLACED, defaults_key};
use crate::document::Node;
use crate::model::{Target, Via};

#[derive(Clone, Copy, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Rollout {
    Automatic,
    Manual,
    Unknown,
}

impl Keyword for Rollout {
    const WHAT: &'static str = "a rollout";
}

impl Rollout {
    /// What the delivery alone says.
    pub fn of_target(target: &Target) -> Self {
        match target.via() {
            Via::Karpenter | Via::EksManaged | Via::EksModuleAppend => Self::Automatic,
            Via::Vmware | Via::File => Self::Manual,
            Via::Ec2 => Self::Unknown,
        }
    }

    /// What holds for several groups. If nothing replaces the nodes of one, someone has to act.
    pub fn of_all(all: impl IntoIterator<Item = Self>) -> Self {
        let all = Vec::from_iter(all);
        [Self::Manual, Self::Unknown, Self::Automatic].into_iter().find(|it| all.contains(it)).unwrap_or(Self::Unknown)
    }

    fn automatic_if(is_automatic: bool) -> Self {
        if is_automatic { Self::Automatic } else { Self::Manual }
    }

    /// `neighbours` are the other resources of a Terraform module or a plan that may use a launch template.
    pub fn of_owner(owner: &Owner<'_>, neighbours: &dyn Fn(&str) -> Vec<(String, Node)>) -> Option<Self> {
        let (table, (name, block)) = (owner.table(), owner.block());
        let source = block.expose_at("source").unwrap_or_default();
        Some(match owner.kind {
            OwnerKind::NodeClass | OwnerKind::NodePool | OwnerKind::ManagedGroup => Self::Automatic,
            OwnerKind::EksctlGroup | OwnerKind::ClusterApi => Self::Manual,
            OwnerKind::ModuleGroup => {
                let defaults = block.get(&defaults_key(owner.steps[2].0));
                of_module(&|key| table.get(key).or_else(|| defaults?.get(key)))
            }
            OwnerKind::Module if source.ends_with("managed-node-group") || source.contains("eks-node-group") => {
                of_module(&|key| table.get(key))
            }
            OwnerKind::Machine => of_machine(name, table, neighbours),
            OwnerKind::CloudFormation => of_stack_resource(owner.key(), table, owner.parent()),
            OwnerKind::Module | OwnerKind::MimeParts | OwnerKind::Other => return None,
        })
    }
}

/// The EKS module passes a launch template's new version on, and refreshes self-managed groups, unless it is told not to.
fn of_module<'a>(argument: &dyn Fn(&str) -> Option<&'a Node>) -> Rollout {
    let switches = ["launch_template_version", "update_launch_template_default_version", "instance_refresh"];
    let [version, moves_default, refresh] = switches.map(|key| Some(spelling(argument(key)?)));
    let is_off = |switch: &Option<String>| matches!(switch.as_deref(), Some("false" | "{}"));
    match version.as_deref() {
        _ if is_off(&refresh) || is_off(&moves_default) => Rollout::Manual,
        None | Some("null") if moves_default.as_ref().is_none_or(|it| it == "true") => Rollout::Automatic,
        _ => Rollout::Unknown,
    }
}

fn of_machine(name: &str, resource: &Node, neighbours: &dyn Fn(&str) -> Vec<(String, Node)>) -> Rollout {
    match name.split('.').next().unwrap_or_default() {
        "aws_launch_template" | "aws_launch_configuration" => {}
        _ if resource.get(REPLACED).is_some() => return Rollout::Automatic,
        "aws_autoscaling_group" => return Rollout::automatic_if(has_refresh(resource)),
        "aws_instance" | "aws_spot_instance_request" => {
            return match resource.get("user_data_replace_on_change").map(spelling).as_deref() {
                None | Some("false" | "null") => Rollout::Manual,
                Some("true") => Rollout::Automatic,
                Some(_) => Rollout::Unknown,
            };
        }
        "vsphere_virtual_machine" => return Rollout::Manual,
        _ => return Rollout::Unknown,
    }
    // A configuration refers to the template by its address, and a plan by its id or its name.
    let address = pattern(r"[\w-]+\.[\w-]+");
    let ids: Vec<&str> = ["id", "name"].iter().filter_map(|key| resource.expose_at(key)).collect();
    let is_this = |value: &Node| {
        let text = spelling(value);
        address.find_iter(&text).any(|it| it.as_str() == name) || ids.contains(&text.as_str())
    };
    let of_group = |(kind, group): (String, Node)| {
        let mut rollouts = Vec::new();
        let is_replacing = kind.starts_with("aws_eks_node_group.") || has_refresh(&group);
        group.walk(&mut |table| {
            let keys = ["id", "name", "launch_template_id", "launch_template_name", "launch_configuration"];
            let is_group = std::ptr::eq(table, &group);
            let mut links =
                keys.iter().filter(|key| !is_group || **key == "launch_configuration").filter_map(|key| table.get(key));
            if links.any(is_this) {
                rollouts.push(match table.get("version") {
                    _ if !is_replacing => Rollout::Manual,
                    _ if is_group => Rollout::Automatic,
                    version => of_version(version, resource),
                });
            }
        });
        rollouts
    };
    Rollout::of_all(["aws_eks_node_group", "aws_autoscaling_group"].into_iter().flat_map(neighbours).flat_map(of_group))
}

fn has_refresh(group: &Node) -> bool {
    group.entries().any(|(key, it)| key.ends_with("instance_refresh") && it.list().is_none_or(|it| !it.is_empty()))
}

/// A group is updated only if the version that it names changes. `$Latest` and a number never do.
fn of_version(version: Option<&Node>, template: &Node) -> Rollout {
    let Some(version) =
        version.and_then(|it| it.get(EXPRESSION).unwrap_or(it).expose()).filter(|it| outline::has_marker(it))
    else {
        return Rollout::Manual;
    };
    match outline::expressions(version).concat() {
        text if text.contains(".default_version") => {
            Rollout::automatic_if(template.flag("update_default_version") == Some(true))
        }
        text if text.contains(".latest_version") || text == AFTER_APPLY => Rollout::Automatic,
        _ => Rollout::Unknown,
    }
}

fn of_stack_resource(id: &str, resource: &Node, resources: &Node) -> Rollout {
    if resource.expose_at("Type") == Some("AWS::EC2::Instance") {
        return Rollout::Manual;
    }
    let of_group = |(_, group): (&str, &Node)| {
        let keys = ["LaunchTemplate", "MixedInstancesPolicy", "LaunchConfigurationName"];
        let link: String = keys.iter().filter_map(|key| group.get("Properties")?.get(key)).map(spelling).collect();
        if !stack::names(&link).any(|name| name == id) {
            return None;
        }
        let follows = link.contains("LatestVersionNumber") || group.at("Properties.LaunchConfigurationName").is_some();
        let policy = group.get("UpdatePolicy").map(spelling).unwrap_or_default();
        let is_replacing = group.expose_at("Type") == Some("AWS::EKS::Nodegroup")
            || ["AutoScalingRollingUpdate", "AutoScalingReplacingUpdate"].iter().any(|it| policy.contains(it));
        Some(Rollout::automatic_if(follows && is_replacing))
    };
    Rollout::of_all(resources.entries().filter_map(of_group))
}
