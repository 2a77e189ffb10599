//! Follows the references of a CloudFormation template.

use super::{Usage, spelling};
use crate::commands::diff::values::{Effect, Entry, Values, Visibility};
use crate::document::Node;

/// Adds the parameters, mappings and conditions of CloudFormation that `usages` name. Returns a usage of each parameter,
/// since a stack may override it.
pub fn follow_stack(template: &Node, usages: Vec<Usage>, values: &mut Values) -> Vec<Usage> {
    let mut parameters = Vec::new();
    let mut pending: Vec<String> =
        usages.into_iter().filter(|usage| !usage.is_path).map(|usage| usage.expression).collect();
    while let Some(expression) = pending.pop() {
        for name in names(&expression) {
            for section in ["Parameters", "Mappings", "Conditions"] {
                let (key, value) = (format!("{section}.{name}"), template.get(section).and_then(|it| it.get(name)));
                if let Some(value) = value.filter(|_| values.consulted.insert(key.clone())) {
                    let text = if section == "Parameters" {
                        parameters.push(Usage::uncertain(name));
                        value.get("Default").map(spelling).unwrap_or_default()
                    } else {
                        spelling(value)
                    };
                    let entry = Entry::of_text(&text, Effect::Uncertain, Visibility::Withheld);
                    values.define(key, entry);
                    pending.push(text);
                }
            }
        }
    }
    parameters
}

/// The words of an expression, each of which may be the name of a resource or a parameter.
pub fn names(expression: &str) -> impl Iterator<Item = &str> {
    expression.split(|c: char| !c.is_alphanumeric())
}
