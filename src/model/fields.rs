//! Secrets that have named fields: a JSON object, or a Kubernetes Secret in JSON or YAML.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::base::base64;
use crate::document::yaml;

/// A string's content, and any other value as it is spelt: `1.10` must not become `1.1`.
/// Null is empty. There is no `Debug`, since these are secrets.
pub struct Fields(BTreeMap<String, Vec<u8>>);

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

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Manifest {
    kind: String,
    data: Option<BTreeMap<String, String>>,
    string_data: Option<BTreeMap<String, String>>,
}

impl Fields {
    pub fn parse(text: &str) -> Result<Self, Fault> {
        if !text.trim_start().starts_with(['{', '[']) {
            let manifests =
                if text.contains("kind:") { yaml::documents::<Manifest>(text).unwrap_or_default() } else { Vec::new() };
            let secrets: Vec<Manifest> = manifests.into_iter().filter(|manifest| manifest.kind == "Secret").collect();
            let [only] = <[Manifest; 1]>::try_from(secrets).map_err(|_| Fault::NotFields)?;
            return Self::of_secret(only);
        }
        let object: BTreeMap<String, &RawValue> =
            serde_json::from_str(text).map_err(|error| match error.is_data() {
                true => Fault::NotFields,
                false => Fault::BadJson { line: error.line(), column: error.column() },
            })?;
        if object.get("kind").is_some_and(|kind| kind.get() == "\"Secret\"") {
            return Self::of_secret(serde_json::from_str(text).map_err(|_| Fault::BadSecretData)?);
        }
        let content = |raw: &RawValue| {
            serde_json::from_str::<Option<String>>(raw.get())
                .map_or_else(|_| raw.get().to_owned(), Option::unwrap_or_default)
        };
        Ok(Self(object.into_iter().map(|(name, raw)| (name, content(raw).into_bytes())).collect()))
    }

    fn of_secret(manifest: Manifest) -> Result<Self, Fault> {
        let decoded =
            manifest.data.into_iter().flatten().map(|(name, encoded)| Some((name, base64::decode_wrapped(&encoded)?)));
        let plain = manifest.string_data.into_iter().flatten().map(|(name, text)| Some((name, text.into_bytes())));
        decoded.chain(plain).collect::<Option<_>>().map(Self).ok_or(Fault::BadSecretData)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn bytes(&self, name: &str) -> Option<&[u8]> {
        self.0.get(name).map(Vec::as_slice)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.bytes(name)?).ok()
    }
}
