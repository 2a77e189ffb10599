//! What the keys around a string say about it: whether it is user data, for which node, and how it is delivered.

use std::path::Path;

use super::HostFormat;
use super::recognise::{self, Evidence, NODE_CLASS};
use super::references::Reference;
use crate::base::pattern;
use crate::document::{Node, Value};
use crate::model::{Os, Target, Variant, Via};
use crate::os::bottlerocket::node::NodeClass;
use crate::os::cloud_init::mime;
use crate::source::holes;

/// The key of a virtual machine's user data in vSphere.
const GUESTINFO: &str = "guestinfo.userdata";
/// The lists of node groups in eksctl's ClusterConfig.
pub const EKSCTL_GROUPS: [&str; 2] = ["nodeGroups", "managedNodeGroups"];
/// The functions of CloudFormation whose arguments spell the text that they give.
pub const TEXT_FUNCTIONS: [&str; 4] = ["Fn::Base64", "Fn::Sub", "Fn::Join", "Fn::If"];

#[derive(Clone, Default)]
pub struct DocumentContext {
    /// What is stated of the node. Its `os` is set only where the text is known to be user data for that OS.
    pub target: Target,
    pub node_class: Option<NodeClass>,
    /// What holds the text, such as `module.eks: workers`.
    pub name: Option<String>,
    /// The kind of resource that holds the text, if that says more than the kind of its file.
    pub host: Option<HostFormat>,
    pub evidence: Evidence,
    /// The Terraform values, such as `local.text`, from which the whole text is taken.
    pub references: Vec<Reference>,
}

impl DocumentContext {
    /// What the name of a file says about its text.
    pub fn of_file(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let evidence = Evidence::of_name(&name);
        let exact = r"(?i)^user[-_]?data(\.(toml|sh|mime|txt))?(\.(tf?tpl|tpl|tmpl|j2|gz|b64|base64))*$";
        if evidence == Evidence::None || !pattern(exact).is_match(&name) {
            return Self { evidence, ..Self::default() };
        }
        let target = Target { os: name.contains(".toml").then_some(Os::Bottlerocket), ..Target::default() };
        Self { target, evidence: Evidence::Machine, ..Self::default() }
    }
}

/// The way from the top of a document to one of its values.
#[derive(Default)]
pub struct AncestorKeys<'a> {
    /// Each table or list on the way, with the key that leads on from it. A list has an empty key.
    pub steps: Vec<(&'a Node, &'a str)>,
}

impl<'a> AncestorKeys<'a> {
    /// The nearest key above the value.
    pub fn key(&self) -> &'a str {
        self.steps.iter().rev().map(|(_, key)| *key).find(|key| !key.is_empty()).unwrap_or_default()
    }

    /// The tables on the way, from the nearest outwards.
    fn tables(&self) -> impl Iterator<Item = &'a Node> {
        self.steps.iter().rev().map(|(node, _)| *node).filter(|node| node.table().is_some())
    }

    pub fn nearest(&self, path: &str) -> Option<&'a Node> {
        self.tables().find_map(|table| table.at(path))
    }

    pub fn has_key(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        self.steps.iter().any(|(_, key)| is_wanted(key))
    }

    /// Whether a string here may be or hold user data. It is fast, and most strings do not pass it.
    pub fn is_worth_reading(&self, text: &str) -> bool {
        // Outside CloudFormation, `UserData` is in the output of `aws ec2`, which is unwrapped as a whole.
        let is_named_so = || recognise::names_user_data(self.key()) && self.key() != "UserData";
        recognise::has_sign(text.as_bytes())
            || self.is_certain_place()
            || (recognise::starts_encoded(text.as_bytes()) && is_named_so())
    }

    /// Whether the value may be at a place that always holds user data.
    pub fn is_certain_place(&self) -> bool {
        ["userData", "bootstrap_extra_args", GUESTINFO].contains(&self.key())
            || self.is_node_config_part()
            || self.is_user_data_of_ec2()
            || self
                .tables()
                .next()
                .is_some_and(|table| table.expose_at("path") == Some("/spec/userData") && self.key() == "value")
    }

    /// Whether the value is the content of a MIME part that Terraform declares to be a NodeConfig.
    fn is_node_config_part(&self) -> bool {
        self.key() == "content"
            && self.tables().next().is_some_and(|part| part.expose_at("content_type") == Some(mime::NODE_CONFIG))
    }

    /// Whether the value is the content of a MIME part that the EKS module adds to a node's user data.
    pub fn is_part_of_node_group(&self) -> bool {
        self.key() == "content"
            && self.has_key(|key| ["cloudinit_pre_nodeadm", "cloudinit_post_nodeadm"].contains(&key))
    }

    pub fn is_in_kind(&self, kind: &str) -> bool {
        self.tables().any(|table| table.expose_at("kind") == Some(kind))
    }

    /// The context of the value, within that of the whole document.
    pub fn context(&self, outer: &DocumentContext) -> DocumentContext {
        let mut found = DocumentContext {
            name: outer.name.clone().or_else(|| self.name()),
            evidence: if self.has_key(recognise::names_user_data) { Evidence::Name } else { Evidence::None },
            ..DocumentContext::default()
        };
        let Some(table) = self.tables().next() else { return found };
        let is_like_node_class = names_image(table);
        match self.key() {
            "userData" if self.is_in_kind(NODE_CLASS) || is_like_node_class => self.add_node_class(table, &mut found),
            "value" if table.expose_at("path") == Some("/spec/userData") => {
                (found.target.via, found.host) = (Some(Via::Karpenter), Some(HostFormat::NodeClass));
                found.evidence = Evidence::Node;
            }
            "bootstrap_extra_args" | "user_data_template_path" => {
                found.target = self.target_of_eks_module();
                // For any other OS, these are the flags of a script.
                found.evidence = if found.target.os.is_some() { Evidence::Node } else { Evidence::Name };
            }
            GUESTINFO => (found.target.via, found.evidence) = (Some(Via::Vmware), Evidence::Machine),
            _ if self.is_node_config_part() => found.evidence = Evidence::Node,
            _ if self.is_user_data_of_ec2() => (found.target.via, found.evidence) = (Some(Via::Ec2), Evidence::Machine),
            _ if self.has_key(|key| key.starts_with("aws_") || key == "UserData") => found.target.via = Some(Via::Ec2),
            _ => {}
        }
        found
    }

    /// Whether the value is the whole user data of an instance or a launch template, in Terraform or CloudFormation.
    pub fn is_user_data_of_ec2(&self) -> bool {
        let mut keys =
            self.steps.iter().rev().map(|(_, key)| *key).filter(|key| !key.is_empty() && !TEXT_FUNCTIONS.contains(key));
        match keys.next() {
            Some("user_data" | "user_data_base64") => keys.any(|key| key.starts_with("aws_")),
            Some("UserData") => {
                keys.any(|key| key == "Resources")
                    && self.tables().all(|it| it.expose_at("Type").is_none_or(|kind| !kind.starts_with("Custom::")))
            }
            _ => false,
        }
    }

    /// The outermost key, and the innermost one that the user has chosen.
    pub fn name(&self) -> Option<String> {
        let mut keys = self.steps.iter().map(|(_, key)| *key).filter(|key| !key.is_empty());
        let group = self.steps.windows(3).find(|steps| EKSCTL_GROUPS.contains(&steps[0].1)).map(|steps| steps[2].0);
        let own_name = known(group.and_then(|group| group.get("name")))
            .or_else(|| self.tables().find_map(|table| known(table.at("metadata.name"))));
        Some(match (keys.next()?, own_name) {
            (_, Some(name)) => name.to_owned(),
            ("Resources", _) => keys.next()?.to_owned(),
            ("locals", _) => format!("local.{}", keys.next()?),
            (outermost, _) => match keys.skip_while(|key| !key.ends_with("node_groups")).nth(1) {
                Some(group) => format!("{outermost}: {group}"),
                None => outermost.to_owned(),
            },
        })
    }

    pub fn add_node_class(&self, spec: &Node, found: &mut DocumentContext) {
        found.evidence = Evidence::Node;
        let family = family(spec).map(str::to_ascii_lowercase);
        // With `Custom`, Karpenter passes the text on untouched, and it may be for any OS.
        let is_custom = family.as_deref() == Some("custom");
        let is_rewritten = !is_custom && !family.as_deref().is_some_and(holes::is_in);
        found.target = Target {
            os: match family.as_deref() {
                Some("bottlerocket") => Some(Os::Bottlerocket),
                Some("al2023") => Some(Os::Al2023),
                _ => None,
            },
            via: Some(if is_rewritten { Via::Karpenter } else { Via::Ec2 }),
            version: alias(spec)
                .filter(|(family, _)| *family == "bottlerocket")
                .and_then(|(_, version)| version.parse().ok()),
            variant: None,
        };
        found.node_class = is_rewritten.then(|| NodeClass {
            kubelet: spec.get("kubelet").cloned(),
            has_raid0: spec.expose_at("instanceStorePolicy") == Some("RAID0"),
        });
        found.host = self.is_in_kind(NODE_CLASS).then_some(HostFormat::NodeClass);
    }

    /// For `bootstrap_extra_args` of terraform-aws-modules/eks, or of a module that passes it on.
    pub fn target_of_eks_module(&self) -> Target {
        let source = known(self.nearest("source")).unwrap_or_default();
        let is_self_managed = self.has_key(|key| key.starts_with("self_managed_node_group"))
            || source.contains("self-managed-node-group");
        let defaults_key =
            if is_self_managed { "self_managed_node_group_defaults" } else { "eks_managed_node_group_defaults" };
        let defaults = self.nearest(defaults_key);
        let argument = |name: &str| self.nearest(name).or_else(|| defaults?.get(name));
        // An argument that is not seen may still be set: by a group over its defaults, by a function, or by another module.
        let sees_all_arguments = source.contains("terraform-aws-modules/")
            && !self.has_key(|key| key.ends_with("_defaults"))
            && defaults.is_none_or(|defaults| defaults.table().is_some())
            && self.steps.iter().rev().skip_while(|(_, key)| key.is_empty()).all(|(_, key)| !key.is_empty());
        let via = match argument("enable_bootstrap_user_data").map(|switch| &switch.value) {
            _ if argument("user_data_template_path").is_some() => None,
            Some(Value::Bool(true)) => Some(Via::EksModuleAppend),
            _ if is_self_managed => Some(Via::EksModuleAppend),
            None if !sees_all_arguments => None,
            Some(Value::Bool(false)) | None if argument("ami_id").is_none() => Some(Via::EksManaged),
            _ => None,
        };
        let ami_type = known(argument("ami_type")).filter(|name| name.starts_with("BOTTLEROCKET"));
        let kubernetes = argument("kubernetes_version").or(argument("cluster_version"));
        let release = known(argument("ami_release_version")).and_then(|text| text.split('-').next()?.parse().ok());
        Target {
            os: (ami_type.is_some() || known(argument("platform")) == Some("bottlerocket")).then_some(Os::Bottlerocket),
            variant: ami_type.and_then(|name| eks_variant(kubernetes, name.contains("NVIDIA"), name.contains("FIPS"))),
            version: ami_type.and(release),
            via,
        }
    }

    /// For a node group in eksctl's ClusterConfig.
    pub fn context_in_eksctl(&self, group: &Node) -> DocumentContext {
        // eksctl picks the NVIDIA variant by the instance type.
        let is_nvidia = match known(group.get("instanceType")) {
            Some(name) => name.starts_with(['g', 'p']),
            None => group
                .entries_at("bottlerocket.settings")
                .any(|(key, _)| key.starts_with("kubelet-d") || key.starts_with("nvidia")),
        };
        let os = match known(group.get("amiFamily")) {
            Some("AmazonLinux2023") => Some(Os::Al2023),
            family => {
                (family == Some("Bottlerocket") || group.get("bottlerocket").is_some()).then_some(Os::Bottlerocket)
            }
        };
        let variant = if os == Some(Os::Bottlerocket) {
            eks_variant(self.nearest("metadata.version"), is_nvidia, false)
        } else {
            None
        };
        let target = Target {
            os,
            variant,
            version: None,
            via: Some(if self.has_key(|key| key == "managedNodeGroups") { Via::EksManaged } else { Via::Ec2 }),
        };
        let name = known(group.get("name")).map(str::to_owned);
        DocumentContext {
            target,
            name,
            host: Some(HostFormat::Eksctl),
            evidence: Evidence::Node,
            ..DocumentContext::default()
        }
    }
}

/// A string without holes.
pub fn known(value: Option<&Node>) -> Option<&str> {
    value?.expose().filter(|text| !holes::is_in(text))
}

fn alias(spec: &Node) -> Option<(&str, &str)> {
    let alias = spec.items_at("amiSelectorTerms").iter().find_map(|term| term.expose_at("alias"))?;
    Some(alias.split_once('@').unwrap_or((alias, "")))
}

/// The AMI family of an EC2NodeClass's `spec`.
fn family(spec: &Node) -> Option<&str> {
    spec.expose_at("amiFamily").or(alias(spec).map(|(family, _)| family))
}

fn eks_variant(kubernetes: Option<&Node>, is_nvidia: bool, is_fips: bool) -> Option<Variant> {
    let suffix =
        [(is_nvidia, "-nvidia"), (is_fips, "-fips")].map(|(applies, it)| if applies { it } else { "" }).concat();
    let version = kubernetes.and_then(Node::scalar).map(|version| version.exposed_or_named());
    let stated = version.and_then(|version| format!("aws-k8s-{version}{suffix}").parse().ok());
    stated.or_else(|| format!("aws-k8s{suffix}").parse().ok())
}

/// Whether `table` selects an image as a node class does. A patch of a class need not.
pub fn names_image(table: &Node) -> bool {
    table.get("amiFamily").or(table.get("amiSelectorTerms")).is_some()
}

/// The argument of the EKS module that has the defaults for the node groups under `list_key`.
pub fn defaults_key(list_key: &str) -> String {
    format!("{}_defaults", list_key.trim_end_matches('s'))
}
