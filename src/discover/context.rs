//! What the keys around a string say about it: whether it is user data, for which node, and how it is delivered.

use std::path::Path;

use super::HostFormat;
use super::owners::eks_module::{self, ModuleGroup};
use super::owners::eksctl::{self, EKSCTL_GROUPS};
use super::owners::image::ImageOs;
use super::owners::karpenter::{self, names_image};
use super::owners::machine::{self, GUESTINFO};
use super::recipient::Recipient;
use super::recognise::{self, Evidence, NODE_CLASS};
use crate::base::pattern;
use crate::document::{Node, TextFormat};
use crate::model::{Os, Target, Via};
use crate::os::bottlerocket::node::NodeClass;
use crate::os::cloud_init::mime;
use crate::report::{Code, Finding};
use crate::source::holes;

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
    /// The OS of the node's image, also if it is one whose user data is not checked.
    pub image_os: Option<ImageOs>,
    /// Whether the owner takes the text only as a MIME message.
    pub needs_mime: bool,
    /// Whether the text is all that tells a node of EKS where its cluster is.
    pub needs_cluster_keys: bool,
    /// Whether the text is one part of a MIME message that Terraform puts together.
    pub is_mime_part: bool,
    /// Whether the owner passes nothing of the text on.
    pub is_dropped: bool,
    pub excused: Excused,
    /// The path that the text has on the node, if it is one of its files.
    pub node_path: Option<String>,
    pub recipients: Vec<Recipient>,
    /// The settings that the owner adds because of its own keys.
    pub owner_settings: Option<Node>,
    /// What goes wrong in the owner, outside the text.
    pub findings: Vec<Finding>,
}

/// The findings that the delivery would usually give, and that do not hold for this owner: each code with the
/// start of a key.
pub type Excused = &'static [(Code, &'static str)];

impl DocumentContext {
    /// Whether a text has the same findings in both.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let facts = |it: &Self| {
            let class =
                it.node_class.as_ref().map(|class| (class.has_raid0, class.kubelet.as_ref().map(Node::expose_as_json)));
            let findings = Vec::from_iter(it.findings.iter().map(|finding| finding.origin().place()));
            let Target { variant, version, via, .. } = &it.target;
            let variant = variant.as_ref().map(|variant| (variant.to_string(), variant.family()));
            (variant, *version, *via, it.image_os, it.evidence, it.needs_cluster_keys, it.excused, class, findings)
        };
        facts(self) == facts(other)
    }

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
    /// Whether the tree has the values of Terraform's expressions, and not just their parts.
    pub is_evaluated: bool,
}

impl<'a> AncestorKeys<'a> {
    /// The nearest key above the value.
    pub fn key(&self) -> &'a str {
        self.steps.iter().rev().map(|(_, key)| *key).find(|key| !key.is_empty()).unwrap_or_default()
    }

    /// The tables on the way, from the nearest outwards.
    pub fn tables(&self) -> impl Iterator<Item = &'a Node> {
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
            || self.node_path().is_some_and(TextFormat::may_set_up_pulls)
    }

    /// Ansible, Cluster API and cloud-init name a file beside its text.
    fn node_path(&self) -> Option<&'a str> {
        let mut tables = ["content", "inline"].contains(&self.key()).then(|| self.tables().take(2))?;
        tables.find_map(|it| it.expose_at("path").or(it.expose_at("dest")))
    }

    /// Whether the value may be at a place that always holds user data.
    pub fn is_certain_place(&self) -> bool {
        ["userData", "bootstrap_extra_args", GUESTINFO].contains(&self.key())
            || self.is_node_config_part()
            || self.is_part_of_node_group()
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
        // One manifest may have several node classes.
        let class = (!outer.recipients.is_empty() && self.is_in_kind(NODE_CLASS)).then(|| self.name()).flatten();
        let recipient = |outer: &Recipient| match &class {
            Some(class) => Recipient { name: format!("{}: {class}", outer.name), ..outer.clone() },
            None => outer.clone(),
        };
        DocumentContext { recipients: outer.recipients.iter().map(recipient).collect(), ..self.own_context(outer) }
    }

    fn own_context(&self, outer: &DocumentContext) -> DocumentContext {
        let mut found = DocumentContext {
            name: outer.name.clone().or_else(|| self.name()),
            evidence: if self.has_key(recognise::names_user_data) { Evidence::Name } else { Evidence::None },
            ..DocumentContext::default()
        };
        let Some(table) = self.tables().next() else { return found };
        let block = self.steps.get(1).map_or(table, |(block, _)| block);
        let under = |keys: &[&str]| self.steps.iter().rev().find(|(_, key)| keys.contains(key)).copied();
        match self.key() {
            "userData" if self.is_in_kind(NODE_CLASS) || names_image(table) => self.add_node_class(table, &mut found),
            "value" if table.expose_at("path") == Some("/spec/userData") => {
                (found.target.via, found.host) = (Some(Via::Karpenter), Some(HostFormat::NodeClass));
                found.evidence = Evidence::Node;
            }
            key if let Some((group, argument)) =
                under(&eks_module::KEYS).filter(|it| it.1 == key || key == "content") =>
            {
                found = DocumentContext { name: found.name, ..ModuleGroup::new(group, self).context_of(argument) };
            }
            _ if let Some((group, _)) = under(&eksctl::KEYS[..2]).filter(|_| self.is_in_kind("ClusterConfig")) => {
                let context = eksctl::context(group, self);
                // eksctl's refusal says it all.
                let os = context.target.os.filter(|os| *os != Os::Bottlerocket);
                found = DocumentContext {
                    evidence: found.evidence,
                    target: Target { os, ..context.target.clone() },
                    ..context
                };
            }
            _ if let Some(path) = self.node_path() => {
                found.node_path = (table.flag("append") != Some(true)).then(|| path.to_owned());
            }
            GUESTINFO => machine::add_virtual_machine(block, &mut found),
            _ if self.is_user_data_of_ec2() => machine::add_resource(block, &mut found),
            "content"
                if self.is_evaluated
                    && self.has_key(|key| key.starts_with("aws_"))
                    && under(&["user_data", "user_data_base64"]).is_some() =>
            {
                machine::add_resource(block, &mut found);
                found.is_mime_part = true;
            }
            key if key.contains("user_data") && self.steps[0].1.starts_with("module.") => {
                machine::add_module_call(block, table, &mut found)
            }
            _ if self.has_key(|key| key.starts_with("aws_") || key == "UserData") => found.target.via = Some(Via::Ec2),
            _ => {}
        }
        if self.is_node_config_part() {
            found.evidence = Evidence::Node;
        }
        found
    }

    /// Whether the value is the whole user data of an instance or a launch template, in Terraform or CloudFormation.
    pub fn is_user_data_of_ec2(&self) -> bool {
        let mut keys =
            self.steps.iter().rev().map(|(_, key)| *key).filter(|key| !key.is_empty() && !TEXT_FUNCTIONS.contains(key));
        match keys.next() {
            Some("user_data" | "user_data_base64") => {
                keys.any(|key| key.starts_with("aws_") || key.starts_with("awscc_ec2_"))
            }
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
        karpenter::add_node_class(spec, found);
        found.host = self.is_in_kind(NODE_CLASS).then_some(HostFormat::NodeClass);
    }
}

/// A string without holes.
pub fn known(value: Option<&Node>) -> Option<&str> {
    value?.expose().filter(|text| !holes::is_in(text))
}
