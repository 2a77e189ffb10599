//! The settings in one word of `apiclient set` or `apiclient apply`, as `apiclient` reads them.

use std::sync::LazyLock;

use serde_json::Value as Json;

use crate::base::{Pattern, base64, pattern};

/// A problem, and its hint.
type Unreadable = (&'static str, &'static str);

pub fn from_pair(word: &str) -> Result<Json, Unreadable> {
    const NAME: &str = r#"[\w/-]+|"[\w/.-]+""#;
    static KEY: LazyLock<Pattern> = LazyLock::new(|| pattern(&format!(r"^({NAME})(\.({NAME}))*$")));
    static NAMES: LazyLock<Pattern> = LazyLock::new(|| pattern(NAME));
    let (key, value) = word.split_once('=').unwrap_or((word, ""));
    if key.len() > 255 || !KEY.is_match(key) {
        return Err((
            "the API cannot read this key",
            "a key has only letters, digits and `_-/`, and dots between its parts",
        ));
    }
    let mut names: Vec<&str> = NAMES.find_iter(key).map(|name| name.as_str().trim_matches('"')).collect();
    if names.first() == Some(&"settings") {
        names.remove(0);
    }
    // The API reads a negative number as a float.
    let value = match serde_json::from_str::<Json>(value) {
        Ok(Json::Number(number)) if !number.is_u64() => number.as_f64().into(),
        Ok(typed @ (Json::Bool(_) | Json::Number(_))) => typed,
        _ => value.into(),
    };
    Ok(names.into_iter().rfold(value, |inner, name| serde_json::json!({ name: inner })))
}

pub fn from_json(word: &str) -> Result<Json, Unreadable> {
    let not_an_object = (
        "`apiclient set --json` needs a JSON object",
        "give the object as one item, with no quotes for a shell around it",
    );
    let mut object: serde_json::Map<String, Json> = serde_json::from_str(word).map_err(|_| not_an_object)?;
    match object.remove("settings") {
        Some(Json::Object(settings)) => object.extend(settings),
        Some(_) => return Err(not_an_object),
        None => {}
    }
    Ok(object.into())
}

pub fn decoded(word: &str) -> Option<String> {
    base64::decode_text(word.strip_prefix("base64:")?)
}

pub fn from_base64(word: &str) -> Result<Json, Unreadable> {
    let text = decoded(word).ok_or(("`apiclient apply` cannot decode this", "encode the text with `base64 -w0`"))?;
    from_document(&text).ok_or((
        "`apiclient apply` needs TOML or JSON with a `settings` table",
        "check the decoded text with `bootdata check`",
    ))
}

/// The `settings` table of a document in TOML or JSON.
pub fn from_document(text: &str) -> Option<Json> {
    let document = toml::from_str::<Json>(text).ok().or_else(|| serde_json::from_str(text).ok())?;
    document.get("settings").cloned()
}
