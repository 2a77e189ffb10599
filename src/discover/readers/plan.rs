//! Searches what `terraform show -json` prints of a plan.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use super::Finder;
use crate::base::{outline, pattern};
use crate::discover::context::DocumentContext;
use crate::discover::recognise::{Evidence, NODE_CLASS};
use crate::discover::{TreePlace, unwrap};
use crate::document::Node;
use crate::model::{Target, Via};
use crate::report::{Code, Finding, Findings};
use crate::secret::Text;
use crate::source::{Origin, SourceFile};

/// Each type of resource, with the paths of its values that may hold user data. `*` is each item of a list.
const ATTRIBUTES: [(&str, &[&str]); 9] = [
    ("aws_launch_template", &["user_data"]),
    ("aws_instance", &["user_data", "user_data_base64"]),
    ("aws_launch_configuration", &["user_data", "user_data_base64"]),
    ("aws_spot_instance_request", &["user_data", "user_data_base64"]),
    ("aws_spot_fleet_request", &["launch_specification/*/user_data"]),
    ("vsphere_virtual_machine", &["extra_config/guestinfo.userdata"]),
    ("kubernetes_manifest", &["manifest"]),
    ("kubectl_manifest", &["yaml_body"]),
    ("helm_release", &["values/*"]),
];
/// The expression of a value that a plan does not know.
pub const AFTER_APPLY: &str = "known after apply";
/// The key that a resource gets on the new side if the plan replaces it.
pub const REPLACED: &str = "replaced_by_terraform";
/// The resources that launch nodes from a launch template.
const GROUPS: [&str; 2] = ["aws_eks_node_group", "aws_autoscaling_group"];
/// Some resources keep only the SHA-1 of their user data.
const HASH_DIGITS: usize = 40;

/// Which values of a plan are read.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum PlanSide {
    Before,
    #[default]
    After,
}

/// The values of a resource on one side of a plan, and the marks that Terraform has put on them.
#[derive(Clone, Copy)]
struct Resource<'a> {
    values: &'a Value,
    unknown: &'a Value,
    /// The marks of both sides, since a value that is sensitive on one may be the same on the other.
    sensitive: [&'a Value; 2],
}

impl<'a> Resource<'a> {
    fn new(change: &'a Value, side: PlanSide) -> Self {
        let keys = match side {
            PlanSide::Before => ["before", "before_unknown"],
            PlanSide::After => ["after", "after_unknown"],
        };
        let [values, unknown] = keys.map(|key| &change[key]);
        Self { values, unknown, sensitive: ["before_sensitive", "after_sensitive"].map(|key| &change[key]) }
    }

    fn at(self, index: impl serde_json::value::Index + Copy) -> Self {
        let sensitive = self.sensitive.map(|marks| &marks[index]);
        Self { values: &self.values[index], unknown: &self.unknown[index], sensitive }
    }

    /// An unknown value is a marker, and a sensitive one is a single secret.
    fn tree(self, origin: &Origin) -> Node {
        match self.values {
            _ if *self.unknown == true => Node::new_text(outline::marker(AFTER_APPLY), origin),
            Value::Null => Node::new(crate::document::Value::Null, origin),
            values if self.sensitive.iter().any(|mark| **mark == true) => {
                Node::new_text(Text::new(values.to_string(), true), origin)
            }
            Value::Object(fields) => {
                let keys = fields.keys().chain(self.unknown.as_object().into_iter().flat_map(|marks| marks.keys()));
                Node::new_table(keys.map(|key| (key.as_str(), self.at(key).tree(origin))), origin)
            }
            Value::Array(items) => Node::new_list((0..items.len()).map(|index| self.at(index).tree(origin)), origin),
            scalar => Node::from_json(scalar, origin).map(&mut |text, _| text.as_str().into()),
        }
    }
}

/// A wrapper in CI may print its command before the plan, which is then reported as not being JSON.
pub fn is_plan(text: &str) -> bool {
    text.trim_start().lines().take(3).any(|line| line.starts_with('{'))
        && ["\"planned_values\"", "\"resource_changes\""].iter().any(|key| text.contains(key))
}

impl Finder<'_> {
    pub(super) fn search_plan(&mut self, file: &Arc<SourceFile>) {
        let plan: Value = match serde_json::from_str(file.text()) {
            Ok(plan) => plan,
            Err(error) => {
                let origin = Origin::masked_line(file.name(), error.line());
                let mut finding = Finding::new(Code::UnreadableFile, &origin, "this plan is not valid JSON");
                finding.hint("write it with `terraform show -json PLAN`");
                return self.add_unknown(finding, &DocumentContext::default());
            }
        };
        let mut unset = HashSet::new();
        let is_null = |variable: &str| plan["variables"][variable]["value"].is_null();
        collect_unset(&plan["configuration"]["root_module"], "", &is_null, &mut unset);
        let (whole, side) = (Origin::named(file.name()), self.plan_side);
        let resources = resources(&plan, side);
        let trees = resources.iter().map(|(key, (_, resource))| {
            let mut tree = Resource::new(&resource["change"], side).tree(&whole);
            // The two actions are `create` and `delete`, in either order.
            if side == PlanSide::After && resource["change"]["actions"].as_array().is_some_and(|it| it.len() == 2) {
                tree.set(REPLACED, Node::new(crate::document::Value::Bool(true), &whole));
            }
            (key.as_str(), tree)
        });
        let root = Arc::new(Node::new_table(trees, &whole));
        self.found.has_plan = true;
        for (index, (kind, resource)) in resources.values().enumerate() {
            let paths = ATTRIBUTES.iter().find(|(name, _)| name == kind).map_or(&[][..], |(_, paths)| paths);
            let (values, earlier) = (Resource::new(&resource["change"], side), self.additions);
            let address =
                pattern(r#"\[("[^"]*"|\d+)\]"#).replace_all(resource["address"].as_str().unwrap_or_default(), "");
            let via = match kind.split('_').next() {
                Some("aws") => Some(Via::Ec2),
                Some("vsphere") => Some(Via::Vmware),
                _ => None,
            };
            let context = DocumentContext {
                target: Target { via, ..Target::default() },
                name: resource["address"].as_str().map(str::to_owned),
                evidence: if via.is_some() { Evidence::Machine } else { Evidence::Name },
                ..DocumentContext::default()
            };
            let is_set = |path: &&&str| side == PlanSide::Before || !unset.contains(&format!("{address}.{path}"));
            for path in paths.iter().filter(is_set) {
                let attribute = root.child(index).and_then(|(_, it)| it.table()?.get_index_of(path.split('/').next()?));
                let path_in_tree = std::iter::once(index).chain(attribute).collect();
                self.holder.places = vec![TreePlace { root: Arc::clone(&root), path: path_in_tree }];
                for pointer in pointers(values, path) {
                    self.search_attribute(file.name(), values, &pointer, &context);
                }
                // The attributes of one resource exclude each other, and the provider may call the unset one unknown.
                if self.additions > earlier {
                    break;
                }
            }
            if self.additions == earlier && via.is_some() {
                self.holder.places = vec![TreePlace { root: Arc::clone(&root), path: vec![index] }];
                self.add_related(&whole, &context);
            }
        }
        self.holder.places.clear();
    }

    fn search_attribute(&mut self, file_name: &str, resource: Resource<'_>, pointer: &str, context: &DocumentContext) {
        let origin = Origin::named(file_name);
        let value = resource.values.pointer(pointer).filter(|value| !value.is_null());
        let is_unknown = match pointer {
            "/user_data_base64" if resource.values["user_data"].is_string() => false,
            "/user_data" if resource.values["user_data_base64"].is_string() => false,
            "/manifest" if value.is_some() => is_marked(resource.unknown, "/manifest/spec/userData"),
            _ => is_marked(resource.unknown, pointer),
        };
        self.scope += 1;
        let text = match value {
            _ if is_unknown => {
                let is_node_class = value.is_some_and(|manifest| manifest["kind"] == NODE_CLASS);
                let evidence = if is_node_class { Evidence::Node } else { context.evidence };
                let context = DocumentContext { evidence, ..context.clone() };
                return self.add_unchecked("it is not known until the plan is applied", &origin, &context);
            }
            Some(Value::String(hash)) if hash.len() == HASH_DIGITS && hash.bytes().all(|it| it.is_ascii_hexdigit()) => {
                return self.add_unchecked("the plan has only its hash", &origin, context);
            }
            Some(Value::String(text)) => text.clone(),
            Some(manifest) => format!("{manifest:#}"),
            None => return,
        };
        let Some(content) = unwrap::unwrap(text.as_bytes(), &origin, &mut Findings::default()) else {
            if context.evidence >= Evidence::Machine {
                self.add_unchecked("it cannot be decoded", &origin, context);
            }
            return;
        };
        if content.text.trim().is_empty() {
            return;
        }
        let is_sensitive = resource.sensitive.iter().any(|marks| is_marked(marks, pointer));
        let file = SourceFile::new(file_name, &content.text).secret(is_sensitive);
        let earlier = self.documents.len();
        self.search_decoded(file, &content, &origin, context);
        self.documents.values_mut().skip(earlier).for_each(|document| document.line = 1);
    }
}

/// The resources that exist on `side` and may concern nodes, each with its type, by `TYPE.ADDRESS`.
fn resources(plan: &Value, side: PlanSide) -> IndexMap<String, (&str, &Value)> {
    let mut resources = IndexMap::new();
    for resource in plan["resource_changes"].as_array().into_iter().flatten() {
        let [kind, address] = ["type", "address"].map(|key| resource[key].as_str().unwrap_or_default());
        let is_wanted = GROUPS.contains(&kind) || ATTRIBUTES.iter().any(|(name, _)| *name == kind);
        let Resource { values, unknown, .. } = Resource::new(&resource["change"], side);
        let exists = !values.is_null() || unknown.as_object().is_some_and(|marks| !marks.is_empty());
        // A deposed object is what an earlier replacement has left over, under the address of its successor.
        if is_wanted && exists && resource["deposed"].is_null() && resource["mode"] != "data" {
            resources.insert(format!("{kind}.{address}"), (kind, resource));
        }
    }
    resources
}

/// The JSON pointers for `path`. A list that is unknown as a whole gives one.
fn pointers(resource: Resource<'_>, path: &str) -> Vec<String> {
    let Some((list, rest)) = path.split_once("/*") else { return vec![format!("/{path}")] };
    let unknown = usize::from(resource.unknown[list] == true);
    let length = resource.values[list].as_array().map_or(unknown, Vec::len);
    (0..length).map(|index| format!("/{list}/{index}{rest}")).collect()
}

/// Whether `marks` has `true` above the value at `pointer`, or anywhere in it.
fn is_marked(marks: &Value, pointer: &str) -> bool {
    fn has_mark(marks: &Value) -> bool {
        match marks {
            Value::Object(fields) => fields.values().any(has_mark),
            Value::Array(items) => items.iter().any(has_mark),
            other => *other == true,
        }
    }
    let mut above = pointer.match_indices('/').map(|(at, _)| &pointer[..at]);
    above.any(|parent| marks.pointer(parent) == Some(&Value::Bool(true)))
        || marks.pointer(pointer).is_some_and(has_mark)
}

/// Collects `ADDRESS.ATTRIBUTE` for the user data that instances leave unset. The provider may call that unknown too.
/// `is_null` says whether a variable of this module is null.
fn collect_unset(module: &Value, prefix: &str, is_null: &dyn Fn(&str) -> bool, unset: &mut HashSet<String>) {
    let is_unset = |expression: &Value| match expression["references"].as_array() {
        Some(names) => {
            names.iter().all(|name| name.as_str().and_then(|it| it.strip_prefix("var.")).is_some_and(is_null))
        }
        None => expression.is_null() || expression.get("constant_value").is_some_and(Value::is_null),
    };
    let is_instance =
        |it: &&Value| ["aws_instance", "aws_spot_instance_request"].iter().any(|kind| it["type"] == *kind);
    for instance in module["resources"].as_array().into_iter().flatten().filter(is_instance) {
        for attribute in ["user_data", "user_data_base64"] {
            if is_unset(&instance["expressions"][attribute]) {
                unset.extend(instance["address"].as_str().map(|address| format!("{prefix}{address}.{attribute}")));
            }
        }
    }
    for (name, call) in module["module_calls"].as_object().into_iter().flatten() {
        let is_null = |variable: &str| match call["expressions"].get(variable) {
            Some(argument) => is_unset(argument),
            None => call["module"]["variables"][variable]["default"].is_null(),
        };
        collect_unset(&call["module"], &format!("{prefix}module.{name}."), &is_null, unset);
    }
}
