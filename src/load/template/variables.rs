//! A template's variables, from files of TOML, JSON or YAML.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use serde_json::Value;

use super::spelling::ParsingLosses;
use crate::base::charset;
use crate::base::limits::FINDINGS;
use crate::document::toml::read::{Literal, count_tokens, parse};
use crate::document::yaml::ParseFault;
use crate::document::{Node, yaml};
use crate::load::input::{Input, reason};
use crate::report::origin::{Origin, SourceFile};
use crate::report::{Code, Findings};

pub type Variables = serde_json::Map<String, Value>;

/// The texts among the variables that may have been meant as the boolean false.
#[derive(Clone, Default)]
pub struct FalseWords {
    /// Without quotes, YAML 1.1 reads these as false. Here they are text.
    pub in_yaml: HashSet<String>,
    /// Those from `--var`, and those that a YAML file has both with and without quotes.
    pub doubtful: HashSet<String>,
}

#[derive(Clone, Copy)]
enum Format {
    Json,
    Toml,
    Yaml,
}

/// The variables of all files and flags. `None` if a file could not be read.
pub fn gather(files: &[Input], flags: &Variables, findings: &mut Findings) -> Option<(Variables, FalseWords)> {
    let mut false_words = FalseWords::default();
    let files: Vec<_> = files.iter().map(|file| read(file, &mut false_words, findings)).collect();
    let mut merged = Variables::new();
    for file in files {
        merge(&mut merged, file?);
    }
    merged.extend(flags.clone());
    let in_flags = flags.values().filter_map(Value::as_str);
    false_words.doubtful.extend(in_flags.filter(|text| *text == "0" || is_false_word(text)).map(str::to_owned));
    Some((merged, false_words))
}

fn is_false_word(text: &str) -> bool {
    ["no", "off", "n"].iter().any(|word| text.eq_ignore_ascii_case(word))
}

fn read(input: &Input, false_words: &mut FalseWords, findings: &mut Findings) -> Option<Variables> {
    let file = Origin::named(input.name());
    let bytes = input.read().map_err(|error| reason(&error));
    let text = match bytes.and_then(|bytes| charset::decode(&bytes).map_err(|fault| fault.to_string())) {
        Ok((text, _)) => text,
        Err(reason) => {
            findings.add(Code::UnreadableFile, &file, format!("cannot read the variables: {reason}"));
            return None;
        }
    };
    // The count is near enough for JSON and YAML too.
    findings.admit_tokens(count_tokens(&text), &file).then_some(())?;
    let extension = input.path().extension().map(|extension| extension.to_string_lossy().to_lowercase());
    let (name, format) = match extension.as_deref() {
        Some("json") => ("JSON", Format::Json),
        Some("toml") => ("TOML", Format::Toml),
        Some("yaml" | "yml") => ("YAML", Format::Yaml),
        _ if from_json(&text).is_ok() => ("JSON", Format::Json),
        _ if from_toml(&text).is_ok() => ("TOML", Format::Toml),
        _ => ("TOML, JSON or YAML", Format::Yaml),
    };
    let parsed = match format {
        Format::Json => from_json(&text),
        Format::Toml => from_toml(&text),
        Format::Yaml => from_yaml(&text),
    };
    let fault = match parsed {
        Ok(Value::Object(variables)) => {
            let losses = losses(&text, format, false_words);
            report_respelt_numbers(&losses, &text, &input.name(), findings);
            let Some(offset) = losses.repeated_name else { return Some(variables) };
            ParseFault { line: Some(line_at(&text, offset)), cause: yaml::Cause::RepeatedKey }
        }
        Ok(_) => {
            let message = format!("the variables must be one {name} table of names and values");
            findings.add(Code::InvalidVariables, &file, message);
            return None;
        }
        Err(fault) => fault,
    };
    let (message, hint) = match fault.cause {
        yaml::Cause::RepeatedKey => ("this name is set twice".to_owned(), "keep one of the two"),
        yaml::Cause::PastLimits => (yaml::PAST_LIMITS.to_owned(), "make the file smaller or flatter"),
        yaml::Cause::Syntax => (
            format!("this is not valid {name}"),
            yaml::likely_cause(&text, fault.line).unwrap_or("look for a missing quote"),
        ),
    };
    findings
        .add(Code::InvalidVariables, &fault.line.map_or(file, |line| Origin::masked_line(input.name(), line)), message)
        .hint(format!("{hint}; the line is not shown, because a variable may be a password"));
    None
}

/// Reads the text once more, with its spellings.
fn losses(text: &str, format: Format, false_words: &mut FalseWords) -> ParsingLosses {
    match format {
        Format::Json => ParsingLosses::of_json(text),
        Format::Toml => {
            let file = Arc::new(SourceFile::new("", text));
            ParsingLosses::of_document(&parse(&file, text, &Literal(|_| ()), &mut Findings::default()).root)
        }
        Format::Yaml => {
            let documents = yaml::read::documents(SourceFile::new("", text)).unwrap_or_default();
            let root = Node::new_list(documents, &Origin::named(""));
            root.walk(&mut |node| {
                let spelling = node.origin.expose_spelling();
                false_words.in_yaml.extend(is_false_word(spelling).then(|| spelling.to_owned()));
            });
            root.walk(&mut |node| {
                let quoted = node.expose().filter(|text| *text != node.origin.expose_spelling());
                false_words.doubtful.extend(quoted.and_then(|text| false_words.in_yaml.take(text)));
            });
            ParsingLosses::of_document(&root)
        }
    }
}

fn report_respelt_numbers(losses: &ParsingLosses, text: &str, file: &str, findings: &mut Findings) {
    let lines: BTreeSet<usize> = losses.respelt_numbers.iter().take(FINDINGS).map(|at| line_at(text, *at)).collect();
    for line in lines {
        let message = "a number on this line is printed in another spelling, as `1.30` is printed as `1.3`";
        findings
            .add(Code::RespeltNumber, &Origin::masked_line(file, line), message)
            .hint("if it is a version or a name, put it in quotes");
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    text[..text.floor_char_boundary(offset)].matches('\n').count() + 1
}

/// Tables merge by key; any other later value wins.
fn merge(lower: &mut Variables, upper: Variables) {
    for (name, value) in upper {
        match (lower.get_mut(&name), value) {
            (Some(Value::Object(inner)), Value::Object(more)) => merge(inner, more),
            (_, value) => drop(lower.insert(name, value)),
        }
    }
}

fn from_json(text: &str) -> Result<Value, ParseFault> {
    serde_json::from_str(text)
        .map_err(|error| ParseFault { line: Some(error.line()), cause: cause_of(&error.to_string()) })
}

/// The JSON and TOML parsers tell their faults apart only in words.
fn cause_of(message: &str) -> yaml::Cause {
    match message {
        _ if message.starts_with("duplicate key") => yaml::Cause::RepeatedKey,
        _ if message.contains("recurs") => yaml::Cause::PastLimits,
        _ => yaml::Cause::Syntax,
    }
}

fn from_toml(text: &str) -> Result<Value, ParseFault> {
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
    let table: toml::Table = text.parse().map_err(|error: toml::de::Error| ParseFault {
        line: error.span().map(|span| line_at(text, span.start)),
        cause: cause_of(error.message()),
    })?;
    Ok(convert(table.into()))
}

fn from_yaml(text: &str) -> Result<Value, ParseFault> {
    let mut documents = yaml::documents::<Value>(text)?;
    Ok(match documents.len() {
        0 => Variables::new().into(),
        1 => documents.remove(0),
        _ => documents.into(),
    })
}
