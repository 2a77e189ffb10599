//! JSON Schemas for editors. They are draft 7, which TOML editors read.

use serde_json::{Map, Value, json};

use crate::base::limits::DEADLINE_SECONDS;
use crate::load::fleet;
use crate::load::spec::keys::{API_ROOT, FORMAT, Key, KeyKind, MIRROR, REFERENCE, SPEC};
use crate::model::settings::{self, Entry, Setting, Shape};
use crate::model::{Families, Version, v};
use crate::policy::read::{DEMANDS, RULE};
use crate::request::config;

const DRAFT: &str = "http://json-schema.org/draft-07/schema#";

/// A spec, with the settings in it.
pub fn spec() -> Value {
    let mut reference = table(REFERENCE);
    reference["properties"]["value"] =
        described(json!({ "type": ["string", "object", "array"] }), "A text, or a table that becomes JSON.");
    reference["properties"]["from"] = described(json!({ "type": "string" }), REFERENCE[0].about);
    reference["oneOf"] = json!([{ "required": ["from"] }, { "required": ["value"] }]);
    let mut schema = document("bootdata spec", table(&SPEC));
    schema["definitions"] = json!({ "reference": reference });
    schema
}

/// Finished user data, which takes no references.
pub fn user_data() -> Value {
    let settings = SettingsSchema { takes_references: false }.entry(settings::root());
    let root = json!({ "type": "object", "properties": { "settings": settings }, "required": ["settings"], "additionalProperties": false });
    document("Bottlerocket user data", root)
}

/// A table of a file that takes no references.
fn level(keys: &[Key]) -> Value {
    let mut level = table(keys);
    for key in keys {
        if let KeyKind::Choice(words) = key.kind {
            level["properties"][key.name] = described(json!({ "enum": words() }), key.about);
        }
    }
    level
}

pub fn config() -> Value {
    let (mut check, mut each) = (level(&config::CHECK), level(&config::OVERRIDE));
    each["required"] = json!(["paths"]);
    check["properties"]["override"] =
        described(json!({ "type": "array", "items": each }), "Options for some files. A later table wins.");
    let root = json!({ "type": "object", "properties": { "check": check }, "additionalProperties": false });
    document("bootdata configuration", root)
}

pub fn policy() -> Value {
    let mut rule = level(RULE);
    rule["required"] = json!(["id"]);
    rule["oneOf"] = DEMANDS.iter().map(|demand| json!({ "required": [demand] })).collect();
    let properties = json!({ "rule": { "type": "array", "items": rule, "minItems": 1 } });
    let root =
        json!({ "type": "object", "properties": properties, "required": ["rule"], "additionalProperties": false });
    document("bootdata policy", root)
}

pub fn fleet() -> Value {
    let named = |keys| json!({ "type": "object", "additionalProperties": level(keys), "minProperties": 1 });
    let properties =
        json!({ "fleet": level(fleet::OPTIONS), "groups": named(fleet::OPTIONS), "clusters": named(&fleet::CLUSTER) });
    let root =
        json!({ "type": "object", "properties": properties, "required": fleet::TABLES, "additionalProperties": false });
    document("bootdata fleet", root)
}

fn document(title: &str, root: Value) -> Value {
    let head = [("$schema".to_owned(), DRAFT.into()), ("title".to_owned(), title.into())];
    head.into_iter().chain(root.as_object().cloned().unwrap_or_default()).collect()
}

fn described(mut schema: Value, description: &str) -> Value {
    schema["description"] = description.into();
    schema
}

fn or_reference(text: Value) -> Value {
    json!({ "anyOf": [text, { "$ref": "#/definitions/reference" }] })
}

fn one_or_list(item: &Value) -> Value {
    json!({ "anyOf": [item, { "type": "array", "items": item }] })
}

fn table(keys: &[Key]) -> Value {
    let properties: Map<String, Value> =
        keys.iter().map(|key| (key.name.to_owned(), described(kind(key.kind), key.about))).collect();
    json!({ "type": "object", "properties": properties, "additionalProperties": false })
}

fn kind(of: KeyKind) -> Value {
    match of {
        KeyKind::Flag => json!({ "type": "boolean" }),
        KeyKind::Variables | KeyKind::AnyTable => json!({ "type": "object" }),
        KeyKind::Seconds => {
            json!({ "type": "integer", "minimum": DEADLINE_SECONDS.start(), "maximum": DEADLINE_SECONDS.end() })
        }
        KeyKind::Format => json!({ "enum": [FORMAT] }),
        KeyKind::Text | KeyKind::Source => or_reference(json!({ "type": "string" })),
        KeyKind::Choice(words) => or_reference(json!({ "enum": words() })),
        KeyKind::Word(words) => json!({ "enum": words }),
        KeyKind::Name => json!({ "type": "string" }),
        KeyKind::Names => one_or_list(&kind(KeyKind::Name)),
        KeyKind::Words(words) => one_or_list(&kind(KeyKind::Word(words))),
        KeyKind::Texts => one_or_list(&kind(KeyKind::Text)),
        KeyKind::Certificates => one_or_list(&kind(KeyKind::Source)),
        KeyKind::Endpoints => one_or_list(&json!({ "anyOf": [kind(KeyKind::Text), table(API_ROOT)] })),
        KeyKind::Mirror => json!({ "anyOf": [kind(KeyKind::Endpoints), table(MIRROR)] }),
        KeyKind::Table(keys) => table(keys),
        KeyKind::Map(values) => json!({ "type": "object", "additionalProperties": kind(*values) }),
        KeyKind::Passthrough(_) => {
            let from =
                described(kind(KeyKind::Certificates), "Files in the OS's own format, to which this table is added.");
            json!({ "type": "object", "properties": { "from": from } })
        }
        KeyKind::Settings => SettingsSchema { takes_references: true }.entry(settings::root()),
    }
}

/// The settings of every variant in the newest release; `check` narrows them to one.
#[derive(Clone, Copy)]
struct SettingsSchema {
    takes_references: bool,
}

impl SettingsSchema {
    fn entry(self, entry: &Entry) -> Value {
        if let Some(setting) = entry.setting {
            return described(self.shape(setting.shape), &description(setting));
        }
        let list = entry.item.as_ref().map(|item| json!({ "type": "array", "items": self.entry(item) }));
        match (list, entry.takes_table()) {
            (Some(list), true) => json!({ "anyOf": [list, self.table(entry)] }),
            (Some(list), false) => list,
            (None, _) => self.table(entry),
        }
    }

    fn table(self, entry: &Entry) -> Value {
        let names = entry.fields.iter().map(|(name, _)| *name).chain(entry.aliases.iter().map(|(alias, _)| *alias));
        let mut properties: Map<String, Value> =
            names.filter_map(|name| Some((name.to_owned(), self.entry(entry.field(name)?)))).collect();
        let mut schema = json!({ "type": "object", "additionalProperties": false });
        match &entry.any {
            // As properties, an editor can offer the names.
            Some((Shape::Keyword(names), value)) => names.iter().for_each(|name| {
                properties.entry(*name).or_insert(self.entry(value));
            }),
            Some((names, value)) => {
                schema["additionalProperties"] = self.entry(value);
                if properties.is_empty() {
                    schema["propertyNames"] = Self { takes_references: false }.shape(*names);
                }
            }
            None => {}
        }
        if !properties.is_empty() {
            schema["properties"] = properties.into();
        }
        // In a spec, another layer may hold the rest of a table.
        let required = entry
            .fields
            .iter()
            .filter(|(_, field)| !self.takes_references && field.setting.is_some_and(|setting| setting.is_required));
        let required: Vec<&str> = required.map(|(name, _)| *name).collect();
        if !required.is_empty() {
            schema["required"] = required.into();
        }
        schema
    }

    fn shape(self, shape: Shape) -> Value {
        let text = |schema: Value| if self.takes_references { or_reference(schema) } else { schema };
        match shape {
            Shape::Bool => json!({ "type": "boolean" }),
            // Editors read numbers as floats, which cannot hold the 64-bit bounds.
            Shape::Integer(i64::MIN, _) => json!({ "type": "integer" }),
            Shape::Integer(least, i64::MAX) => json!({ "type": "integer", "minimum": least }),
            Shape::Integer(least, greatest) => {
                json!({ "type": "integer", "minimum": least, "maximum": greatest })
            }
            Shape::Fraction => json!({ "type": "number", "exclusiveMinimum": 0, "maximum": 1 }),
            Shape::Text(rule) => text(
                rule.pattern
                    .map_or(json!({ "type": "string" }), |pattern| json!({ "type": "string", "pattern": pattern })),
            ),
            Shape::Keyword(words) => text(json!({ "enum": words })),
            Shape::MultipleOf(step, greatest) => json!({ "type": "integer", "multipleOf": step, "maximum": greatest }),
            Shape::Any => json!({}),
            Shape::List(item) => json!({ "type": "array", "items": self.shape(*item) }),
            Shape::NonEmptyList(item) => {
                json!({ "type": "array", "items": self.shape(*item), "minItems": 1 })
            }
            Shape::Command => {
                json!({ "type": "array", "items": [{ "enum": ["apiclient"] }], "additionalItems": text(json!({ "type": "string" })), "minItems": 1 })
            }
            Shape::Pair(first, second) => {
                json!({ "type": "array", "items": [self.shape(*first), self.shape(*second)], "minItems": 2, "maxItems": 2 })
            }
            Shape::Either(first, second) => {
                json!({ "anyOf": [self.shape(*first), self.shape(*second)] })
            }
            Shape::Changed(..) => self.shape(shape.on(Version::NEWEST)),
        }
    }
}

fn description(setting: &Setting) -> String {
    let mut text = format!("Must be {}.", setting.shape.describe(Version::NEWEST));
    if setting.since > v(1, 0, 0) {
        text += &format!(" From {}.", setting.since);
    }
    if setting.families != Families::all() {
        text += &format!(" Variants: {}.", setting.families.names().join(", "));
    }
    if let Some(since) = setting.no_effect_since {
        text += &format!(" No effect since {since}.");
    }
    text
}
