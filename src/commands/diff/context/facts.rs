//! Lists what the owner of a document says about its nodes, such as their image, their version and their kubelet.

use std::collections::HashSet;

use super::hcl::EXPRESSION;
use super::owner::{Owner, OwnerKind, names_user_data};
use super::{spelling, stack};
use crate::base::{outline, pattern};
use crate::commands::diff::keys::{self, Step, visit_leaves};
use crate::commands::diff::values::{Effect, Entry, Values, Visibility};
use crate::discover::{AFTER_APPLY, defaults_key};
use crate::document::{Node, Value, yaml};
use crate::secret::Text;
use crate::source::holes;

/// The arguments of the EKS module that it passes to each group, under the names of its versions, and the group's name
/// for each.
const OF_CLUSTER: [(&[&str], &str); 4] = [
    (&["kubernetes_version", "cluster_version"], "kubernetes_version"),
    (&["name", "cluster_name"], "cluster_name"),
    (&["service_ipv4_cidr", "cluster_service_ipv4_cidr"], "cluster_service_cidr"),
    (&["ip_family", "cluster_ip_family"], "cluster_ip_family"),
];

/// Adds the facts of `owner`, apart from the values that `is_document` holds for.
pub fn add(owner: &Owner<'_>, is_document: &dyn Fn(&Node) -> bool, values: &mut Values) {
    let mut facts = Facts { owner, is_document, values };
    let (table, (_, block)) = (owner.table(), owner.block());
    match owner.kind {
        OwnerKind::ModuleGroup => return facts.add_module_group(),
        OwnerKind::NodeClass | OwnerKind::NodePool if owner.key() == "spec" => {
            facts.add_value("metadata.name", owner.parent().at("metadata.name"), Effect::Replaces);
        }
        OwnerKind::EksctlGroup => {
            facts.add_value("metadata.version", owner.root().at("metadata.version"), Effect::Replaces)
        }
        OwnerKind::Module => facts.add_major_version(block),
        OwnerKind::Other if owner.block().0 == "inputs" => {
            facts.add_value("module.source", owner.root().at("terraform.source"), Effect::Uncertain);
        }
        _ => {}
    }
    if owner.kind == OwnerKind::Other {
        facts.add_withheld(&owner.holder_key(), owner.holder());
    }
    // The outermost keys of Terraform are not about one another.
    if !(std::ptr::eq(table, owner.root()) && owner.block().0.contains('.')) {
        let root = if owner.key() == "spec" { "spec" } else { "" };
        // Beside a value of which nothing is known, another text of user data may be for other nodes.
        let is_own = |key: &str| owner.kind != OwnerKind::Other || !names_user_data(key) || key.contains("bootstrap");
        table.entries().filter(|(key, _)| is_own(key)).for_each(|(key, value)| facts.add_entry(root, key, value));
    }
    if owner.kind == OwnerKind::CloudFormation {
        facts.add_stack_groups();
    }
}

struct Facts<'a> {
    owner: &'a Owner<'a>,
    is_document: &'a dyn Fn(&Node) -> bool,
    values: &'a mut Values,
}

impl Facts<'_> {
    fn add_entry(&mut self, root: &str, key: &str, value: &Node) {
        let plain = self.plain(value);
        visit_leaves(&plain, &mut vec![Step::Key(key)], false, &mut |path, leaf| {
            let Some(effect) = self.owner.effect_of(path).filter(|_| !is_blank(leaf)) else { return };
            let is_user_data = keys::names(path).any(names_user_data) && !matches!(leaf.value, Value::Bool(_));
            let visibility = match keys::visibility(path, leaf) {
                Visibility::Shown if is_user_data || self.owner.kind == OwnerKind::ClusterApi => Visibility::Withheld,
                other => other,
            };
            // A group takes the new version of its launch template, whatever its number is.
            let is_next_version = matches!(keys::names(path).collect::<Vec<_>>()[..], ["launch_template", "version"])
                && leaf.expose() == Some(&outline::marker(AFTER_APPLY));
            let leaf = if is_next_version { Node::new_text("the next version", &leaf.origin) } else { leaf.clone() };
            let key = holes::outlined(&keys::dotted(root, path), value.origin.file());
            self.values.insert(key, Entry::new(leaf, effect, visibility));
        });
    }

    fn add_value(&mut self, key: &str, value: Option<&Node>, effect: Effect) {
        let Some(plain) = value.map(|value| self.plain(value)) else { return };
        visit_leaves(&plain, &mut Vec::new(), false, &mut |path, leaf| {
            self.values.insert(keys::dotted(key, path), Entry::new(leaf.clone(), effect, keys::visibility(path, leaf)));
        });
    }

    fn add_withheld(&mut self, key: &str, value: &Node) {
        visit_leaves(&self.plain(value), &mut Vec::new(), false, &mut |path, leaf| {
            if !is_blank(leaf) {
                self.values
                    .insert(keys::dotted(key, path), Entry::new(leaf.clone(), Effect::Replaces, Visibility::Withheld));
            }
        });
    }

    /// A group wins over the module's defaults, and those win over the arguments for the cluster.
    fn add_module_group(&mut self) {
        let (group, (_, module)) = (self.owner.table(), self.owner.block());
        let (list_key, list) = self.owner.steps[2];
        if list_key.ends_with("_defaults") {
            return;
        }
        let defaults = module.get(&defaults_key(list_key));
        let of_cluster =
            OF_CLUSTER.iter().filter_map(|(names, key)| Some((*key, names.iter().find_map(|it| module.get(it))?)));
        let own = group.entries().chain(defaults.into_iter().flat_map(Node::entries));
        let own = own.map(|(key, value)| (if key == "cluster_version" { "kubernetes_version" } else { key }, value));
        let mut seen = HashSet::new();
        for (key, value) in own.chain(of_cluster).filter(|(key, _)| *key == EXPRESSION || seen.insert(*key)) {
            match key {
                EXPRESSION => self.add_value("the expression of the group", Some(value), Effect::Uncertain),
                key => self.add_entry("", key, value),
            }
        }
        for (key, value) in [(list_key, list.get(EXPRESSION)), ("defaults", defaults.filter(|it| it.table().is_none()))]
        {
            self.add_value(key, value, Effect::Uncertain);
        }
        if group.table().is_none() {
            self.add_value(list_key, Some(group), Effect::Replaces);
        }
        for key in ["source", "version", "count", "create"] {
            self.add_value(&format!("module.{key}"), module.get(key), Effect::Uncertain);
        }
        let of_terragrunt = self.owner.root().at("terraform.source");
        self.add_value("module.source", of_terragrunt, Effect::Uncertain);
        self.add_value("module.tags", module.get("tags"), Effect::Unjudged);
        self.add_major_version(module);
    }

    /// Each major version of the EKS module has changed the defaults of its launch templates.
    fn add_major_version(&mut self, module: &Node) {
        let is_eks_module =
            module.expose_at("source").is_some_and(|it| it.starts_with("terraform-aws-modules/eks/aws"));
        let version = module
            .expose_at("version")
            .and_then(|it| pattern(r"^\s*(?:~>|=)?\s*v?(\d+)\.[\d.]+\s*$").captures(it)?.get(1)?.as_str().parse().ok());
        if let Some(major) = version.filter(|_| is_eks_module) {
            let entry =
                Entry::new(Node::new(Value::Integer(major), &module.origin), Effect::Replaces, Visibility::Shown);
            self.values.define("module.major-version".to_owned(), entry);
        }
    }

    /// A managed group of CloudFormation names the image, and its launch template has the user data.
    fn add_stack_groups(&mut self) {
        let is_user = |group: &Node| {
            let link = group.at("Properties.LaunchTemplate").map(spelling).unwrap_or_default();
            stack::names(&link).any(|name| name == self.owner.key())
        };
        let groups =
            self.owner.parent().entries().filter(|(_, it)| it.expose_at("Type") == Some("AWS::EKS::Nodegroup"));
        for (id, group) in groups.filter(|(_, group)| is_user(group)).collect::<Vec<_>>() {
            for key in ["AmiType", "Version", "ReleaseVersion", "InstanceTypes"] {
                self.add_value(
                    &format!("{id}.{key}"),
                    group.get("Properties").and_then(|it| it.get(key)),
                    Effect::Replaces,
                );
            }
        }
    }

    /// `node` with a marker for each hole and each function of CloudFormation, and with null for each document.
    fn plain(&self, node: &Node) -> Node {
        let file = node.origin.file();
        let is_function = || {
            yaml::read::tag(node).is_some() || node.entries().any(|(key, _)| key == "Ref" || key.starts_with("Fn::"))
        };
        let value = match &node.value {
            _ if (self.is_document)(node) => Value::Null,
            _ if self.owner.kind == OwnerKind::CloudFormation && is_function() => {
                let mut has_document = false;
                node.walk(&mut |inner| has_document |= (self.is_document)(inner));
                if has_document { Value::Null } else { Value::Text(outline::marker(&spelling(node)).into()) }
            }
            Value::Table(table) => {
                Value::Table(table.iter().map(|(key, inner)| (key.clone(), self.plain(inner))).collect())
            }
            Value::List(items) => Value::List(items.iter().map(|item| self.plain(item)).collect()),
            Value::Text(Text::Public(text)) => Value::Text(holes::outlined(text, file).into()),
            // `1.30` is a version, and not the number `1.3`.
            Value::Float(_) if !node.origin.expose_spelling().is_empty() => {
                Value::Text(node.origin.expose_spelling().into())
            }
            other => other.clone(),
        };
        Node::new(value, &node.origin)
    }
}

/// A plan has such values where the configuration has none.
fn is_blank(value: &Node) -> bool {
    matches!(value.value, Value::Null)
        || value.expose() == Some("")
        || value.list().is_some_and(|items| items.iter().all(is_blank))
}
