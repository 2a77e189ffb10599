//! What the attributes of resources, data sources and modules give, as far as their arguments say.

use std::rc::Rc;

use super::evaluate::Evaluator;
use super::value::{Computed, Value};
use crate::model::Encoding;
use crate::source::Origin;

/// The attributes that a provider never gives as a number or a boolean.
const NAMES: [&str; 9] = [
    "name",
    "arn",
    "endpoint",
    "cluster_name",
    "cluster_arn",
    "cluster_endpoint",
    "cluster_certificate_authority_data",
    "repository_url",
    "dns_name",
];

impl Evaluator<'_> {
    pub fn attribute_of(&self, number: usize, name: &str) -> Value {
        self.remembered(usize::MAX, &format!("{number}.{name}"), || {
            self.find_attribute(number, name).unwrap_or(Value::Unknown)
        })
    }

    fn find_attribute(&self, number: usize, name: &str) -> Option<Value> {
        let (block, argument) = (self.block(number), |name: &str| self.argument(number, name));
        let computed = |computed| Some(Value::Computed(Rc::new(computed)));
        let has_any = |keys: &[&str]| keys.iter().any(|key| block.definition.attribute(key).is_some());
        let words = block.definition.words();
        match (words.strip_prefix(&["data"]).unwrap_or(&words), name) {
            (["module", _], _) if has_any(&["spec", "spec_text", "layer"]) || self.calls_own_module(number) => {
                computed(Computed::Rendered)
            }
            (["module", _], _) if let Some(callee) = self.callee(number) => {
                let output = self.module(callee).definition(&format!("output.{name}"), "")?;
                let value =
                    self.evaluate_attribute(output.attribute("value")?, &self.top_level(callee, block.environment.key));
                Some(if output.is_sensitive() {
                    value.with_texts(&|text| text.is_secret = true)
                } else {
                    value.named(name)
                })
            }
            (["module", _], "cluster_version") => argument("kubernetes_version").or_else(|| argument(name)),
            (["external", _], "result") => {
                let program = argument("program")?.to_node(&block.environment.key);
                program
                    .texts()
                    .iter()
                    .any(|it| it.outline().contains("bootdata"))
                    .then(|| computed(Computed::Rendered))?
            }
            (["aws_ssm_parameter", _], "value" | "insecure_value") if words[0] == "data" => {
                let names = names_in(&argument("name")?);
                names.iter().any(|name| name.contains("/aws/service/")).then(|| computed(Computed::Image(names)))?
            }
            (["aws_ami", _], "id" | "image_id") => {
                let filters = self.arguments(number).attribute("filter");
                let is_of_name = |filter: &&Value| {
                    matches!(filter.attribute("name").as_string().as_deref(), Some("name" | "image-id"))
                };
                let values = filters.children().into_iter().find(is_of_name).map(|filter| filter.attribute("values"));
                computed(Computed::Image(names_in(
                    &values.or_else(|| argument("name_regex")).unwrap_or(Value::Unknown),
                )))
            }
            (["vsphere_virtual_machine" | "vsphere_content_library_item", _], "id" | "uuid") => {
                computed(Computed::Image(names_in(&argument("name")?)))
            }
            (["aws_launch_template", _], "id" | "name") => computed(Computed::LaunchTemplate(block.address)),
            (["template_file", _], "rendered") => {
                let variables = argument("vars").unwrap_or(Value::Null);
                Some(argument("template")?.for_each_alternative(|it| self.render(it, &variables, &block.environment)))
            }
            (["local_file", _], "content") => argument("content")
                .or_else(|| Some(self.read_file(&argument("filename")?, &block.environment.key, &block.environment))),
            (["cloudinit_config" | "template_cloudinit_config", _], "rendered") => {
                let is_on = |name| argument(name).map_or(Some(true), |it| it.as_bool());
                let parts = self.arguments(number).attribute("part");
                // Without base64, the provider refuses gzip.
                let is_encoded = is_on("base64_encode") != Some(false);
                let encoding = if is_on("gzip") == Some(false) { Encoding::Base64 } else { Encoding::GzipBase64 };
                Some(parts.with_texts(&|text| text.encodings.extend(is_encoded.then_some(encoding))))
            }
            (["aws_eks_cluster", _], "version") => argument(name),
            ([kind, _], _) if names_of(kind).any(|it| it == name) => {
                let stated = argument(name).filter(|value| *kind != "module" && value.as_string().is_some());
                stated.or_else(|| computed(Computed::Name))
            }
            _ => None,
        }
    }
}

/// Those of [`NAMES`] that a block of this type may have. An ID is a name too, unless it is that of an account.
fn names_of(kind: &str) -> impl Iterator<Item = &'static str> {
    let is_of_aws = kind.starts_with("aws_");
    let has_id = is_of_aws && !["account", "caller", "organizations"].iter().any(|word| kind.contains(word));
    NAMES.into_iter().filter(move |_| is_of_aws || kind == "module").chain(has_id.then_some("id"))
}

/// What is known of a block that is declared in a file which is not seen.
pub fn undeclared(words: &[&str], key: &Origin) -> Value {
    let kind = words.iter().find(|word| **word != "data").copied().unwrap_or_default();
    let names = names_of(kind).map(|name| (name.to_owned(), (key.clone(), Value::Computed(Rc::new(Computed::Name)))));
    if names_of(kind).next().is_some() { Value::map(names.collect(), Some(Value::Unknown)) } else { Value::Unknown }
}

/// Each text that `value` may be or has in it. An unknown one is `unknown`.
fn names_in(value: &Value) -> Vec<String> {
    match value {
        Value::Text(text) => text.versions.iter().map(|version| version.text().to_owned()).collect(),
        Value::Computed(computed) if let Computed::Image(names) = &**computed => names.clone(),
        Value::List(_) | Value::Either(_) => value.children().into_iter().flat_map(names_in).collect(),
        _ => vec!["unknown".to_owned()],
    }
}
