//! Searches what `terraform show -json` prints of a plan.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::Finder;
use crate::base::pattern;
use crate::discover::context::DocumentContext;
use crate::discover::recognise::{Evidence, NODE_CLASS};
use crate::discover::unwrap;
use crate::model::{Target, Via};
use crate::report::{Code, Finding, Findings};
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
/// Some resources keep only the SHA-1 of their user data.
const HASH_DIGITS: usize = 40;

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
        for resource in plan["resource_changes"].as_array().into_iter().flatten() {
            let Some((kind, paths)) = ATTRIBUTES.iter().find(|(kind, _)| resource["type"] == *kind) else { continue };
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
            for path in paths.iter().filter(|path| !unset.contains(&format!("{address}.{path}"))) {
                let earlier = self.additions;
                for pointer in pointers(&resource["change"], path) {
                    self.search_attribute(file.name(), &resource["change"], &pointer, &context);
                }
                // The attributes of one resource exclude each other, and the provider may call the unset one unknown.
                if self.additions > earlier {
                    break;
                }
            }
        }
    }

    fn search_attribute(&mut self, file_name: &str, change: &Value, pointer: &str, context: &DocumentContext) {
        let origin = Origin::named(file_name);
        let value = change["after"].pointer(pointer).filter(|value| !value.is_null());
        let is_unknown = match pointer {
            "/user_data_base64" if change["after"]["user_data"].is_string() => false,
            "/user_data" if change["after"]["user_data_base64"].is_string() => false,
            "/manifest" if value.is_some() => is_marked(&change["after_unknown"], "/manifest/spec/userData"),
            _ => is_marked(&change["after_unknown"], pointer),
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
        let file = SourceFile::new(file_name, &content.text).secret(is_marked(&change["after_sensitive"], pointer));
        let earlier = self.documents.len();
        self.search_decoded(file, &content, &origin, context);
        self.documents.values_mut().skip(earlier).for_each(|document| document.line = 1);
    }
}

/// The JSON pointers for `path`. A list that is unknown as a whole gives one.
fn pointers(change: &Value, path: &str) -> Vec<String> {
    let Some((list, rest)) = path.split_once("/*") else { return vec![format!("/{path}")] };
    let unknown = usize::from(change["after_unknown"][list] == true);
    let length = change["after"][list].as_array().map_or(unknown, Vec::len);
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
