//! Secrets that have named fields: JSON, YAML, or a Kubernetes Secret in either.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::base::{base64, pattern};
use crate::document::{Node, Value, yaml};
use crate::source::SourceFile;

/// The hint for a value that may not be what was typed.
pub const QUOTE_IT: &str = "put the value in quotes, since YAML gives `~`, `!` and `#` a meaning, and SOPS rewrites \
                            numbers, booleans and dates; in a SOPS file, type the value again";

/// The fields of an object, or the items of a list under their indexes. There is no `Debug`, since these are secrets.
pub struct Fields {
    by_name: BTreeMap<String, Field>,
    spelling: Spelling,
}

/// Whether a document still has its numbers, booleans and dates as they were typed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    Kept,
    /// SOPS stores what such a value means, so `012345` comes back as `5349`.
    Lost,
}

pub enum Field {
    /// A string's content, or any other value as it is spelt: `1.10` must not become `1.1`.
    Text(Vec<u8>),
    /// Null in JSON, which counts as empty.
    Null,
    /// A value that may not be what was typed, such as `~` or `!abc` in YAML.
    Unquoted,
    /// A mapping or a list in YAML.
    Nested(Node),
}

/// Each completes the sentence "SOURCE …". The parsers' own messages would quote the secret.
#[derive(Debug)]
pub enum FieldsFault {
    NotFields,
    BadJson { line: usize, column: usize },
    BadYaml { line: Option<usize> },
    SeveralDocuments,
    BadSecretData,
}

impl std::fmt::Display for FieldsFault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::NotFields => write!(f, "is not a JSON object or a YAML mapping"),
            Self::BadJson { line, column } => write!(f, "is not valid JSON (line {line}, column {column})"),
            Self::BadYaml { line: Some(line) } => write!(f, "is not valid YAML (line {line})"),
            Self::BadYaml { line: None } => write!(f, "is not valid YAML"),
            Self::SeveralDocuments => write!(f, "has several YAML documents"),
            Self::BadSecretData => write!(f, "is a Kubernetes Secret whose `data` is not base64"),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Manifest {
    kind: String,
    data: Option<BTreeMap<String, String>>,
    string_data: Option<BTreeMap<String, String>>,
}

impl Fields {
    /// The fields of a Kubernetes Secret are its data, decoded.
    pub fn parse(text: &str, spelling: Spelling) -> Result<Self, FieldsFault> {
        let Some(manifest) = secret_in(text)? else { return Self::of_document(text, spelling) };
        let decoded =
            manifest.data.into_iter().flatten().map(|(name, encoded)| Some((name, base64::decode_wrapped(&encoded)?)));
        let plain = manifest.string_data.into_iter().flatten().map(|(name, text)| Some((name, text.into_bytes())));
        let entries = decoded.chain(plain).map(|entry| entry.map(|(name, bytes)| (name, Field::Text(bytes))));
        let mut by_name: BTreeMap<_, _> = entries.collect::<Option<_>>().ok_or(FieldsFault::BadSecretData)?;
        if spelling == Spelling::Lost {
            let documents = yaml_documents(text)?;
            let secrets = documents.iter().filter(|document| document.expose_at("kind") == Some("Secret"));
            let plain = secrets.flat_map(|secret| secret.entries_at("stringData"));
            by_name.extend(plain.map(|(name, value)| (name.to_owned(), Field::of_yaml(value, spelling))));
        }
        Ok(Self { by_name, spelling })
    }

    /// Takes a Kubernetes Secret for a document like any other.
    pub fn of_document(text: &str, spelling: Spelling) -> Result<Self, FieldsFault> {
        if is_json(text) {
            return Self::of_json(text, spelling);
        }
        match &yaml_documents(text)?[..] {
            [only] if only.table().is_some() || only.list().is_some() => Ok(Self::of_yaml(only, spelling)),
            [] | [_] => Err(FieldsFault::NotFields),
            _ => Err(FieldsFault::SeveralDocuments),
        }
    }

    fn of_json(text: &str, spelling: Spelling) -> Result<Self, FieldsFault> {
        let entries: Result<BTreeMap<String, &RawValue>, _> = if text.trim_start().starts_with('[') {
            serde_json::from_str(text).map(|items: Vec<&RawValue>| by_index(items).collect())
        } else {
            serde_json::from_str(text)
        };
        let entries = entries.map_err(|error| FieldsFault::BadJson { line: error.line(), column: error.column() })?;
        let field = |raw: &RawValue| match serde_json::from_str::<Option<String>>(raw.get()) {
            Ok(Some(text)) => Field::Text(text.into_bytes()),
            Ok(None) => Field::Null,
            Err(_) if spelling == Spelling::Lost && !is_json(raw.get()) => Field::Unquoted,
            Err(_) => Field::Text(raw.get().into()),
        };
        Ok(Self { by_name: entries.into_iter().map(|(name, raw)| (name, field(raw))).collect(), spelling })
    }

    fn of_yaml(node: &Node, spelling: Spelling) -> Self {
        let entries = node.entries().map(|(name, value)| (name.to_owned(), value));
        let entries = entries.chain(by_index(node.list().unwrap_or_default()));
        Self { by_name: entries.map(|(name, value)| (name, Field::of_yaml(value, spelling))).collect(), spelling }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(String::as_str)
    }

    pub fn get(&self, name: &str) -> Option<&Field> {
        self.by_name.get(name)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        match self.get(name)? {
            Field::Text(bytes) => str::from_utf8(bytes).ok(),
            Field::Null => Some(""),
            Field::Unquoted | Field::Nested(_) => None,
        }
    }

    /// The fields inside one of these fields, which may also be a string that holds JSON.
    pub fn open(&self, name: &str) -> Result<Self, FieldsFault> {
        match (self.get(name), self.text(name)) {
            (Some(Field::Nested(node)), _) => Ok(Self::of_yaml(node, self.spelling)),
            (_, Some(text)) if is_json(text) => Self::of_json(text, self.spelling),
            _ => Err(FieldsFault::NotFields),
        }
    }

    /// A JSON object of these fields, with null for each that is not text.
    pub fn to_json(&self) -> String {
        serde_json::Value::from_iter(self.names().map(|name| (name, self.text(name)))).to_string()
    }
}

impl Field {
    fn of_yaml(node: &Node, spelling: Spelling) -> Self {
        let is_date = || pattern(r"^\d{4}-\d\d-\d\dT\S+$").is_match(node.origin.expose_spelling());
        match (&node.value, node.scalar()) {
            (Value::Table(_) | Value::List(_), _) => Self::Nested(node.clone()),
            _ if yaml::read::tag(node).is_some_and(|tag| tag != "!!str") => Self::Unquoted,
            _ if spelling == Spelling::Lost && (node.text().is_none() || is_date()) => Self::Unquoted,
            (_, Some(text)) => Self::Text(text.expose().unwrap_or_default().into()),
            (_, None) => Self::Unquoted,
        }
    }
}

fn is_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '['])
}

fn by_index<T>(items: impl IntoIterator<Item = T>) -> impl Iterator<Item = (String, T)> {
    items.into_iter().enumerate().map(|(index, item)| (index.to_string(), item))
}

fn yaml_documents(text: &str) -> Result<Vec<Node>, FieldsFault> {
    yaml::read::documents(SourceFile::new("", text).secret(true))
        .map_err(|fault| FieldsFault::BadYaml { line: fault.line })
}

/// Returns the Kubernetes Secret in `text`, if it has exactly one.
fn secret_in(text: &str) -> Result<Option<Manifest>, FieldsFault> {
    if is_json(text) {
        let is_secret = Fields::of_json(text, Spelling::Kept)?.text("kind") == Some("Secret");
        return is_secret.then(|| serde_json::from_str(text).map_err(|_| FieldsFault::BadSecretData)).transpose();
    }
    let manifests =
        if text.contains("kind:") { yaml::documents::<Manifest>(text).unwrap_or_default() } else { Vec::new() };
    let secrets: Vec<Manifest> = manifests.into_iter().filter(|manifest| manifest.kind == "Secret").collect();
    Ok(<[Manifest; 1]>::try_from(secrets).ok().map(|[only]| only))
}
