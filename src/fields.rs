//! Secrets that have named fields: a JSON object, or a Kubernetes Secret in JSON or YAML.

use serde_json::Value;

use crate::{base64, yaml};

pub type Fields = serde_json::Map<String, Value>;

/// Each completes the sentence "SOURCE …". The parsers' own messages would quote the secret.
#[derive(Debug)]
pub enum Fault {
    NotFields,
    BadJson { line: usize, column: usize },
    BadSecretData,
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::NotFields => write!(f, "is not a JSON object"),
            Self::BadJson { line, column } => {
                write!(f, "is not valid JSON (line {line}, column {column})")
            }
            Self::BadSecretData => write!(f, "is a Kubernetes Secret whose `data` is not base64"),
        }
    }
}

pub fn parse(text: &str) -> Result<Fields, Fault> {
    let is_secret = |object: &Fields| object.get("kind").is_some_and(|kind| kind == "Secret");
    let object = if text.trim_start().starts_with(['{', '[']) {
        match serde_json::from_str(text) {
            Ok(Value::Object(object)) => object,
            Ok(_) => return Err(Fault::NotFields),
            Err(error) => {
                return Err(Fault::BadJson { line: error.line(), column: error.column() });
            }
        }
    } else {
        let manifests = if text.contains("kind:") {
            yaml::documents::<Fields>(text).unwrap_or_default()
        } else {
            Vec::new()
        };
        let secrets: Vec<Fields> = manifests.into_iter().filter(is_secret).collect();
        let [only] = <[Fields; 1]>::try_from(secrets).map_err(|_| Fault::NotFields)?;
        only
    };
    if !is_secret(&object) {
        return Ok(object);
    }
    let entries = |name: &str| object.get(name).and_then(Value::as_object).into_iter().flatten();
    let mut fields = Fields::new();
    for (name, encoded) in entries("data") {
        let bytes =
            encoded.as_str().and_then(base64::decode_wrapped).ok_or(Fault::BadSecretData)?;
        fields.insert(name.clone(), String::from_utf8(bytes).ok().into());
    }
    fields.extend(entries("stringData").map(|(name, value)| (name.clone(), value.clone())));
    Ok(fields)
}

/// A string as it is and anything else as JSON; nothing for null.
pub fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}
