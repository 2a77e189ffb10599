//! A template's variables, from files of TOML, JSON or YAML.

use serde_json::Value;

use crate::input::{Input, reason};
use crate::origin::Origin;
use crate::report::{Code, Findings};
use crate::{charset, yaml};

pub type Variables = serde_json::Map<String, Value>;

/// Parsers quote their input, and any variable may be a password, so a fault is only a line.
type Parsed = Result<Value, Option<usize>>;
type Format = (&'static str, fn(&str) -> Parsed);

const JSON: Format = ("JSON", from_json);
const TOML: Format = ("TOML", from_toml);
const YAML: Format = ("YAML", from_yaml);

pub fn read(input: &Input, findings: &mut Findings) -> Option<Variables> {
    let file = Origin::named(input.name());
    let bytes = input.read().map_err(|error| reason(&error));
    let text = match bytes.and_then(|bytes| charset::decode(&bytes).map_err(|fault| fault.to_string())) {
        Ok((text, _)) => text,
        Err(reason) => {
            findings.add(Code::UnreadableFile, &file, format!("cannot read the variables: {reason}"));
            return None;
        }
    };
    let extension = input.path().extension().map(|extension| extension.to_string_lossy().to_lowercase());
    let (name, parse) = match extension.as_deref() {
        Some("json") => JSON,
        Some("toml") => TOML,
        Some("yaml" | "yml") => YAML,
        _ => [JSON, TOML]
            .into_iter()
            .find(|(_, parse)| parse(&text).is_ok())
            .unwrap_or(("TOML, JSON or YAML", from_yaml)),
    };
    match parse(&text) {
        Ok(Value::Object(variables)) => {
            report_lost_zeros(&text, &input.name(), findings);
            return Some(variables);
        }
        Ok(_) => findings.add(
            Code::InvalidVariables,
            &file,
            format!("the variables must be one {name} table of names and values"),
        ),
        Err(line) => {
            let origin = line.map_or(file, |line| Origin::masked_line(input.name(), line));
            findings
                .add(
                    Code::InvalidVariables,
                    &origin,
                    format!("this is not valid {name}, sets a name twice, or is nested too deep"),
                )
                .hint(format!(
                    "{}; the line is not shown, because a variable may be a password",
                    yaml::likely_cause(&text, line).unwrap_or("look for a missing quote")
                ))
        }
    };
    None
}

/// Kubernetes 1.30 is not Kubernetes 1.3, but as numbers they are the same.
fn report_lost_zeros(text: &str, file: &str, findings: &mut Findings) {
    let is_respelt = |word: &str| {
        word.split_once('.').is_some_and(|(_, fraction)| fraction.len() > 1 && fraction.ends_with('0'))
            && word.parse::<f64>().is_ok()
    };
    for (index, line) in text.lines().enumerate() {
        let mut outside_quotes = line.split('#').next().unwrap_or_default().split(['"', '\'']).step_by(2);
        if outside_quotes.any(|part| {
            part.split([':', '=', ',', '[', ']', '}']).any(|word| is_respelt(word.trim().trim_start_matches("- ")))
        }) {
            findings
                .add(
                    Code::RespeltNumber,
                    &Origin::masked_line(file, index + 1),
                    "a number on this line loses its final zero when it is printed",
                )
                .hint("if it is a version, put it in quotes");
        }
    }
}

/// Tables merge by key; any other later value wins.
pub fn merge(lower: &mut Variables, upper: Variables) {
    for (name, value) in upper {
        match (lower.get_mut(&name), value) {
            (Some(Value::Object(inner)), Value::Object(more)) => merge(inner, more),
            (_, value) => drop(lower.insert(name, value)),
        }
    }
}

fn from_json(text: &str) -> Parsed {
    serde_json::from_str(text).map_err(|error| Some(error.line()))
}

fn from_toml(text: &str) -> Parsed {
    fn convert(value: toml::Value) -> Value {
        match value {
            toml::Value::String(text) => text.into(),
            toml::Value::Integer(number) => number.into(),
            toml::Value::Float(number) => number.into(),
            toml::Value::Boolean(flag) => flag.into(),
            toml::Value::Datetime(date) => date.to_string().into(),
            toml::Value::Array(items) => items.into_iter().map(convert).collect(),
            toml::Value::Table(table) => table.into_iter().map(|(key, value)| (key, convert(value))).collect(),
        }
    }
    let line = |offset: usize| text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
    let table: toml::Table =
        text.parse().map_err(|error: toml::de::Error| error.span().map(|span| line(span.start)))?;
    Ok(convert(table.into()))
}

fn from_yaml(text: &str) -> Parsed {
    let mut documents = yaml::documents::<Value>(text).map_err(|fault| fault.line)?;
    Ok(match documents.len() {
        0 => Variables::new().into(),
        1 => documents.remove(0),
        _ => documents.into(),
    })
}
