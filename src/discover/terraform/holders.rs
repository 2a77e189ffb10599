//! Evaluates the blocks and the locals that may hold user data, in a module and in those that it calls.

use std::path::PathBuf;

use hcl_edit::structure::Structure;

use super::collections::merged;
use super::evaluate::Evaluator;
use super::flows::{Argument, Flows};
use super::modules::HclFile;
use super::spelling::span;
use super::syntax::block_words;
use super::tree::LAUNCH_TEMPLATE;
use super::value::Value;
use crate::discover::context::DocumentContext;
use crate::discover::owners::eks_module::defaults_key;
use crate::discover::recognise;
use crate::document::Node;
use crate::source::{Origin, holes};

/// The resources that may take user data from elsewhere, without a word of it in their own text.
const MANIFESTS: [&str; 3] = ["kubernetes_manifest", "kubectl_manifest", "helm_release"];

/// An evaluated block, or a local.
#[derive(Clone)]
pub struct Holder {
    /// Its address in its module, or `locals`.
    pub name: String,
    pub value: Value,
    pub key: Origin,
    /// The number of its module's instance.
    pub instance: usize,
    /// What references to it have, if it is a resource.
    pub address: String,
    /// Whether it passes its values to something outside the modules that are evaluated.
    pub is_consumer: bool,
    /// The name of its file, or of the one that calls its module if the run does not search that.
    pub reporter: String,
    /// The calls that lead to its module from the root module, each with its address and its file.
    pub calls: Vec<(String, PathBuf)>,
}

/// Adds what may hold user data in one instance of a module, and in the modules that it calls.
/// `caller` is the reporter of the last of `calls`.
pub fn collect(
    evaluator: &Evaluator<'_>,
    instance: usize,
    (caller, calls): (&str, &[(String, PathBuf)]),
    holders: &mut Vec<Holder>,
    flows: &mut Flows,
) {
    let is_worth_parsing = |file: &&HclFile| {
        let text = file.source.text();
        file.has_sign() || recognise::has_local_path(text) || MANIFESTS.iter().any(|kind| text.contains(kind))
    };
    for file in evaluator.module(instance).files.iter().filter(is_worth_parsing) {
        let reporter = if file.is_searched { file.source.name() } else { caller };
        let has_sign = |range| recognise::has_sign_in_hcl(file.source.text().get(range).unwrap_or_default());
        for structure in file.body().into_iter().flatten() {
            let key = file.key_at(structure);
            let environment = evaluator.top_level(instance, key.clone());
            let holder = |name: &str, value, key: &Origin, is_consumer| Holder {
                name: name.to_owned(),
                value,
                key: key.clone(),
                instance,
                address: String::new(),
                is_consumer,
                reporter: reporter.to_owned(),
                calls: calls.to_vec(),
            };
            let block = match structure {
                Structure::Block(block) => block,
                // Terragrunt's `inputs` are the arguments of the module that its `terraform` block names.
                Structure::Attribute(inputs) => {
                    let mut value = evaluator.evaluate_attribute((file, inputs), &environment);
                    if let Some(source) =
                        evaluator.module(instance).definition("terraform", "").and_then(|it| it.attribute("source"))
                    {
                        value = with_entry(&value, "source", &key, evaluator.evaluate_attribute(source, &environment));
                    }
                    // An included file may set more for each node group.
                    if file.body().is_some_and(|body| body.has_blocks("include")) {
                        for defaults in ["eks_managed_node_groups", "self_managed_node_groups"].map(defaults_key) {
                            let own = Some(value.attribute(&defaults)).filter(|it| !matches!(it, Value::Failed));
                            value = with_entry(
                                &value,
                                &defaults,
                                &key,
                                merged(&[Value::Unknown, own.unwrap_or(Value::Null)]),
                            );
                        }
                    }
                    holders.push(holder(
                        &format!("module.{}", inputs.key.as_str()),
                        with_defaults_merged(&value),
                        &file.key_of(inputs),
                        true,
                    ));
                    continue;
                }
            };
            let words = block_words(block);
            if words == ["locals"] {
                for local in block.body.attributes().filter(|local| has_sign(span(*local))) {
                    let (name, key) = (local.key.as_str(), file.key_of(local));
                    let value = evaluator.reference(&["local", name], &environment);
                    holders.push(holder(
                        "locals",
                        Value::map([(name.to_owned(), (key.clone(), value))].into(), None),
                        &key,
                        false,
                    ));
                }
                continue;
            }
            let kind = words.first().copied().unwrap_or_default();
            let is_wanted = has_sign(span(block)) || MANIFESTS.contains(&kind);
            if kind == "variable" || words.len() < 2 || !(is_wanted || kind == "module") {
                continue;
            }
            let instances = evaluator.reference(&words, &environment);
            let numbers = block_numbers(&instances);
            if numbers.is_empty() && !matches!(instances, Value::Unknown) {
                // Nothing is made, so there is nothing to warn of.
                for attribute in block.body.attributes() {
                    let absent = Argument { context: DocumentContext::default(), is_covered: true, has_text: false };
                    flows.add_argument(&file.key_of(attribute), absent);
                }
            }
            for number in numbers {
                let (callee, block) = (evaluator.callee(number), evaluator.block(number));
                if kind == "module" && evaluator.calls_own_module(number) {
                    let addresses = calls.iter().map(|(address, _)| address).chain([&block.address]);
                    let name =
                        holes::elided(&Vec::from_iter(addresses.map(|it| in_module(it).unwrap_or(it))).join("."));
                    flows.own_calls.push(evaluator.own_call(number, name, reporter));
                    continue;
                }
                if let Some(callee) = callee.filter(|it| evaluator.modules.may_lead_to_user_data(evaluator.module(*it)))
                {
                    let calls = [calls, &[(block.address.clone(), file.source.name().into())]].concat();
                    collect(evaluator, callee, (reporter, &calls), holders, flows);
                }
                if is_wanted {
                    let makes_user_data = words[..2] == ["data", "talos_machine_configuration"];
                    let is_consumer = callee.is_none() && (makes_user_data || !["output", "data"].contains(&kind));
                    let value = match words[..] {
                        ["data", "template_file", _] => evaluator.attribute_of(number, "rendered"),
                        _ => with_defaults_merged(&evaluator.arguments(number)),
                    };
                    holders.push(Holder {
                        address: block.address,
                        ..holder(&words.join("."), value, &block.environment.key, is_consumer)
                    });
                }
            }
        }
    }
}

/// An address starts with the number of its module's instance, and ends in the key of `count` or `for_each`.
pub fn in_module(address: &str) -> Option<&str> {
    address.split_once('.').map(|(_, rest)| rest)
}

fn block_numbers(value: &Value) -> Vec<usize> {
    match value {
        Value::Block(number) => vec![*number],
        other => other.children().into_iter().flat_map(block_numbers).collect(),
    }
}

pub fn with_entry(map: &Value, name: &str, key: &Origin, value: Value) -> Value {
    merged(&[map.clone(), Value::map([(name.to_owned(), (key.clone(), value))].into(), None)])
}

/// A call of the EKS module, in which each group has the defaults for what it does not set itself.
fn with_defaults_merged(call: &Value) -> Value {
    let Value::Map(arguments) = call else { return call.clone() };
    let mut entries = arguments.items.clone();
    for (list_key, (_, groups)) in entries.iter_mut().filter(|(key, _)| key.ends_with("managed_node_groups")) {
        let Some((_, defaults)) = arguments.items.get(&defaults_key(list_key)) else { continue };
        let merge = |group: &Value| {
            group.for_each_alternative(|it| match it {
                Value::Map(_) => defaults.for_each_alternative(|defaults| merged(&[defaults.clone(), it.clone()])),
                other => other.clone(),
            })
        };
        *groups = groups.for_each_alternative(|groups| match groups {
            Value::Map(map) => {
                let entries = map.items.iter().map(|(name, (key, group))| (name.clone(), (key.clone(), merge(group))));
                Value::map(entries.collect(), map.rest.as_ref().map(merge))
            }
            other => other.clone(),
        });
    }
    Value::map(entries, arguments.rest.clone())
}

/// The address of each launch template that the managed groups of `holder` use, with the arguments of that group.
pub fn groups_with_templates(evaluator: &Evaluator<'_>, holder: &Holder) -> Vec<(String, Value)> {
    let call = &holder.value;
    let (groups, version) = if holder.name.starts_with("aws_eks_node_group.") {
        let clusters = evaluator.block_of_type(holder.instance, "aws_eks_cluster");
        let of_cluster = clusters.and_then(|it| Some(evaluator.attribute_of(*block_numbers(&it).first()?, "version")));
        (vec![call.clone()], Some(call.attribute("version")).filter(|it| it.is_null() == Some(false)).or(of_cluster))
    } else {
        let is_group = call.attribute("source").as_string().is_some_and(|it| it.contains("eks-managed-node-group"));
        let listed = call.attribute("eks_managed_node_groups");
        let groups = listed
            .alternatives()
            .iter()
            .flat_map(Value::children)
            .flat_map(Value::alternatives)
            .chain(is_group.then_some(call));
        (
            groups.cloned().collect(),
            ["kubernetes_version", "cluster_version"]
                .map(|key| call.attribute(key))
                .into_iter()
                .find(|it| !matches!(it, Value::Failed)),
        )
    };
    let mut found = Vec::new();
    for group in groups.iter().filter(|_| holder.is_consumer) {
        let references = ["launch_template", "launch_template_id"].map(|key| group.attribute(key).to_node(&holder.key));
        let texts =
            references.iter().flat_map(Node::texts).filter_map(|text| text.expose()?.split_once(LAUNCH_TEMPLATE));
        let group = with_entry(group, "version", &holder.key, version.clone().unwrap_or(Value::Unknown));
        found.extend(texts.map(|(_, address)| (address.to_owned(), group.clone())));
    }
    found
}
