//! Reads YAML or JSON into [`Node`]s that know their lines.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;

use super::parse::has_short_keys;
use super::{Node, Value};
use crate::origin::{Origin, SourceFile};
use crate::report::{Code, Findings};
use crate::yaml;

/// Every document in the file that is not empty, or nothing if a fault was reported.
pub fn parse(name: &str, text: &str, findings: &mut Findings) -> Option<Vec<Node>> {
    let root = Origin::whole(&Arc::new(SourceFile::new(name, text).yaml()));
    match yaml::documents::<Spanned<Raw>>(text) {
        Ok(documents) => {
            documents.into_iter().map(|raw| Some(node(raw, &root)).filter(|it| has_short_keys(it, findings))).collect()
        }
        Err(fault) => {
            let origin = fault.line.map_or(root, |line| Origin::masked_line(name, line));
            if fault.is_past_limits {
                findings.add(Code::PastLimit, &origin, yaml::PAST_LIMITS);
                return None;
            }
            let otherwise =
                "look for a repeated key, or a `*` or `@` without quotes; a template must be rendered first";
            findings
                .add(Code::UnreadableFile, &origin, "this is not valid YAML or JSON")
                .hint(yaml::likely_cause(text, fault.line).unwrap_or(otherwise));
            None
        }
    }
}

enum Raw {
    Scalar(Value),
    List(Vec<Spanned<Raw>>),
    Table(Vec<(Spanned<String>, Spanned<Raw>)>),
}

fn span<T>(spanned: &Spanned<T>) -> Range<usize> {
    let span = spanned.referenced.span();
    let number = |number: Option<u64>| number.and_then(|number| usize::try_from(number).ok()).unwrap_or(0);
    let start = number(span.byte_offset());
    start..start + number(span.byte_len())
}

fn node(raw: Spanned<Raw>, place: &Origin) -> Node {
    let origin = place.at(span(&raw));
    let value = match raw.value {
        Raw::Scalar(Value::Text(text)) => match origin.expose_spelling() {
            // The programs that read these files follow YAML 1.1.
            "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Value::Bool(true),
            "no" | "No" | "NO" | "off" | "Off" | "OFF" => Value::Bool(false),
            _ => Value::Text(text),
        },
        Raw::Scalar(value) => value,
        Raw::List(items) => {
            Value::List(items.into_iter().enumerate().map(|(index, item)| node(item, &origin.item(index))).collect())
        }
        Raw::Table(entries) => {
            let entry = |(key, inner): (Spanned<String>, _)| {
                let place = origin.child(&key.value).with_key_at(span(&key));
                (key.value, node(inner, &place))
            };
            Value::Table(entries.into_iter().map(entry).collect())
        }
    };
    Node { value, origin }
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RawVisitor)
    }
}

struct RawVisitor;

impl<'de> Visitor<'de> for RawVisitor {
    type Value = Raw;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Raw, E> {
        Ok(Raw::Scalar(Value::Null))
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Raw, E> {
        Ok(Raw::Scalar(Value::Bool(flag)))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Raw, E> {
        Ok(Raw::Scalar(Value::Integer(number)))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Raw, E> {
        let as_text = |_| Value::Text(number.to_string().as_str().into());
        Ok(Raw::Scalar(i64::try_from(number).map_or_else(as_text, Value::Integer)))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Raw, E> {
        Ok(Raw::Scalar(Value::Float(number)))
    }

    fn visit_str<E>(self, text: &str) -> Result<Raw, E> {
        Ok(Raw::Scalar(Value::Text(text.into())))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Raw::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Raw::Table)
    }
}
