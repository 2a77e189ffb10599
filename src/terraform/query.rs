//! The query: one flat JSON object of strings. No message quotes a value, which may be secret.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::base::{charset, choices};
use crate::document::Node;
use crate::load::template::spelling::ParsingLosses;
use crate::load::template::variables::Variables;
use crate::load::{Input, LoadOptions, fleet};
use crate::pipeline::members::{self, Member};
use crate::report::machine::DATA_LAYER;
use crate::report::{Code, Findings, Report};
use crate::request::{Request, TerraformOptions};
use crate::source::Origin;

/// The keys that are options of a [`Request`], with `_` for `-`.
const OPTION_KEYS: [&str; 11] =
    ["os", "variant", "os_version", "via", "as", "encode", "strict", "region", "profile", "role_arn", "timeout"];
const OWN_KEYS: [&str; 15] = [
    "spec",
    "member",
    "part_count",
    "spec_text",
    "base_dir",
    "layer",
    "vars",
    "vars_files",
    "verify_published",
    "with",
    "allow",
    "policy",
    "allow_secrets_in_state",
    "allow_proxy_login_in_state",
    "sensitive",
];

pub struct Query {
    spec: Input,
    /// The member to render, if `spec` is a fleet.
    member: Option<String>,
    request: Request,
    /// The names of the policies, with the folder that they start from.
    policies: (Vec<String>, PathBuf),
    /// Whether the stored document must exist.
    pub verifies_published: bool,
    /// The texts of the query in lower case, as hosts are named, if Terraform has marked any of them as sensitive.
    sensitive: Vec<String>,
}

impl Query {
    pub fn parse(json: &[u8]) -> Result<Self, String> {
        let fields = charset::decode(json)
            .ok()
            .and_then(|(text, _)| serde_json::from_str(&text).ok())
            .ok_or("the query must be one JSON object of strings; pass lists and objects through `jsonencode`")?;
        let fields = QueryFields(fields);
        let keys = [&OWN_KEYS[..], &OPTION_KEYS].concat();
        if let Some(unknown) = fields.0.keys().find(|key| !keys.contains(&key.as_str())) {
            return Err(format!("the query has no key `{unknown}`; {}", choices(unknown, &keys)));
        }
        let base = PathBuf::from(fields.text("base_dir").unwrap_or_default());
        let layer = fields
            .json::<Variables>("layer", "an object")?
            .map(|layer| as_toml(layer).map(|text| Input::memory(base.join(DATA_LAYER), text)))
            .transpose()?;
        let with = fields.json::<Vec<String>>("with", "a list of paths")?.unwrap_or_default();
        let spec = match (fields.text("spec"), fields.text("spec_text")) {
            (Some(_), Some(_)) => {
                return Err("the query has both `spec` and `spec_text`".to_owned());
            }
            (Some(path), None) => Some(Input::file(base.join(path))),
            (None, text) => text.map(|text| Input::memory(base.join("<spec_text>"), text)),
        };
        let member = fields.text("member").map(str::to_owned);
        if member.is_some() && fields.text("spec").is_none() {
            return Err("`member` needs the path of its fleet in `spec`".to_owned());
        }
        let of_layer = layer.as_ref().map(|_| Origin::named(DATA_LAYER));
        let mut layers = spec.into_iter().chain(with.iter().map(|path| Input::file(base.join(path)))).chain(layer);
        let spec = layers.next().ok_or("the query needs `spec`, `spec_text` or `layer`")?;

        let variable_files = fields.json::<Vec<String>>("vars_files", "a list of paths")?.unwrap_or_default();
        let load = LoadOptions {
            layers: layers.collect(),
            variables: fields.json("vars", "an object")?.unwrap_or_default(),
            spellings: ParsingLosses::of_json(fields.text("vars").unwrap_or_default(), "").spellings,
            variable_files: variable_files.iter().map(|path| Input::file(base.join(path))).collect(),
            ..LoadOptions::default()
        };
        let part_count = fields.parsed("part_count", |text| {
            text.parse().ok().filter(|count| *count >= 2).ok_or_else(|| "it must be a number from 2".to_owned())
        })?;
        let terraform = Some(TerraformOptions {
            allows_secrets: fields.flag("allow_secrets_in_state")?,
            allows_proxy_login: fields.flag("allow_proxy_login_in_state")?,
            part_count,
            layer: of_layer,
        });
        let mut request = Request { load, terraform, uses_network: true, ..Request::default() };
        for key in OPTION_KEYS {
            fields.parsed(key, |text| request.set(&key.replace('_', "-"), text))?;
        }
        for code in fields.json::<Vec<String>>("allow", "a list of codes")?.unwrap_or_default() {
            request.set("allow", &code)?;
        }
        let policies = fields.json::<Vec<String>>("policy", "a list of policies")?.unwrap_or_default();
        Ok(Self {
            spec,
            member,
            request,
            policies: (policies, base),
            verifies_published: fields.flag("verify_published")?,
            sensitive: if fields.flag("sensitive")? { fields.texts() } else { Vec::new() },
        })
    }

    /// The deadline for the stores, unless a fleet has another.
    pub fn deadline(&self) -> Duration {
        self.request.options().stores.deadline
    }

    /// The spec with its options. This may wait for a file or a store, so it is not a part of parsing.
    pub fn open(&self) -> Result<Member, Report> {
        let (mut request, mut findings) = (self.request.clone(), Findings::default());
        request.add_policies(&self.policies.0, &self.policies.1)?;
        let (input, text) = self.spec.peek(&*request.load.system);
        let origin = Origin::named(input.name());
        let member = match &self.member {
            Some(name) => members::named(&input, name, &origin, &request, &mut findings),
            None if text.is_some_and(|text| !input.is_template() && fleet::is_fleet(&text)) => {
                findings
                    .add(Code::WrongFormat, &origin, "this is a fleet, and not a spec")
                    .hint("set `member` to `CLUSTER/GROUP`");
                None
            }
            None => Some(Member { input, options: request.options(), in_fleet: None }),
        };
        member.ok_or_else(|| findings.into_report(&request.options().acceptance))
    }

    /// Masks each quotation that has a sensitive text, or is a part of one. Terraform shows findings as they are.
    pub fn masked(&self, mut report: Report) -> Report {
        let is_sensitive = |quoted: &str| {
            let quoted = quoted.to_lowercase();
            self.sensitive.iter().any(|text| text.contains(&quoted) || quoted.contains(text))
        };
        report.reword(|message| {
            let parts = message.split('`').enumerate();
            parts
                .map(|(index, it)| if index % 2 == 1 && is_sensitive(it) { "***" } else { it })
                .collect::<Vec<_>>()
                .join("`")
        });
        report
    }
}

struct QueryFields(BTreeMap<String, Option<String>>);

impl QueryFields {
    /// An empty string counts as unset, as a variable's default often is.
    fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.as_deref().filter(|text| !text.is_empty())
    }

    fn parsed<T>(&self, key: &str, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<Option<T>, String> {
        self.text(key).map(parse).transpose().map_err(|reason| format!("`{key}` in the query: {reason}"))
    }

    /// The strings that the user gives as data, in lower case.
    fn texts(&self) -> Vec<String> {
        let mut texts = Vec::from_iter(self.text("spec_text").map(str::to_owned));
        for json in ["vars", "layer"].into_iter().filter_map(|key| self.text(key)?.parse::<Value>().ok()) {
            Node::from_json(&json, &Origin::named(""))
                .walk(&mut |node| texts.extend(node.text().filter(|it| !it.is_empty()).cloned()));
        }
        texts.iter().map(|text| text.to_lowercase()).collect()
    }

    fn flag(&self, key: &str) -> Result<bool, String> {
        Ok(self
            .parsed(key, |text| text.parse().map_err(|_| "it must be `true` or `false`".to_owned()))?
            .unwrap_or(false))
    }

    fn json<T: DeserializeOwned>(&self, key: &str, expected: &str) -> Result<Option<T>, String> {
        Ok(self
            .parsed(key, |text| {
                serde_json::from_str(text).map_err(|_| format!("it must be {expected}, passed through `jsonencode`"))
            })?
            .flatten())
    }
}

/// In Terraform null means "not set", so such attributes are left out.
fn as_toml(layer: Variables) -> Result<String, String> {
    fn without_nulls(value: Value) -> Value {
        match value {
            Value::Object(entries) => entries
                .into_iter()
                .filter(|(_, entry)| !entry.is_null())
                .map(|(key, entry)| (key, without_nulls(entry)))
                .collect(),
            Value::Array(items) => items.into_iter().map(without_nulls).collect(),
            other => other,
        }
    }
    toml::to_string(&without_nulls(layer.into()))
        .map_err(|_| "`layer` in the query has a null in a list, or a number that TOML cannot hold".to_owned())
}
