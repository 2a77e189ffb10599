//! A template's variables, from files of TOML, JSON or YAML.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::markers::{Marked, Markers};
use super::spelling::{ParsingLosses, Spellings};
use crate::base::HostSystem;

use crate::document::Node;
use crate::document::toml::read::{Literal, count_tokens, parse};
use crate::document::yaml::{self, ParseFault};
use crate::load::{Input, LoadOptions};
use crate::report::{Code, Findings};
use crate::source::{Origin, SourceFile};

pub type Variables = serde_json::Map<String, Value>;

/// The texts among the variables that may have been meant as the boolean false.
#[derive(Clone, Default)]
pub struct FalsyStrings {
    /// Without quotes, YAML 1.1 reads these as false. Here they are text.
    pub in_yaml: HashSet<String>,
    /// The words from flags, TOML and JSON, and those that YAML has both with and without quotes.
    pub doubtful: HashSet<String>,
    /// The words that a YAML file has in quotes.
    quoted: HashSet<String>,
}

impl FalsyStrings {
    fn among(variables: &Variables) -> Self {
        let (mut words, mut pending) = (Self::default(), Vec::from_iter(variables.values()));
        while let Some(value) = pending.pop() {
            match value {
                Value::String(text) if text == "0" || is_false_word(text) => drop(words.doubtful.insert(text.clone())),
                Value::Array(items) => pending.extend(items),
                Value::Object(entries) => pending.extend(entries.values()),
                _ => {}
            }
        }
        words
    }
}

#[derive(Clone, Copy)]
enum VariablesFormat {
    Json,
    Toml,
    Yaml,
}

/// The variables of one file, or of one table in a spec or a fleet.
pub struct VariableSet {
    pub values: Variables,
    spellings: Spellings,
    falsy_strings: FalsyStrings,
    /// The place of each value.
    pub places: Option<Node<()>>,
}

#[derive(Clone)]
pub enum VariableSource {
    File(Input),
    Table(Arc<VariableSet>),
}

impl VariableSet {
    /// Variables that stand in no file.
    pub fn new(values: Variables) -> Self {
        Self { falsy_strings: FalsyStrings::among(&values), values, spellings: Spellings::new(), places: None }
    }

    pub fn with_spellings(self, spellings: Spellings) -> Self {
        Self { spellings, ..self }
    }

    pub fn of_table(table: &Node<String>) -> Self {
        let values = match table.as_json() {
            Some(Value::Object(values)) => values,
            _ => Variables::new(),
        };
        let spellings = ParsingLosses::of_document(table).spellings;
        Self { places: Some(table.map(&mut |_, _| ())), spellings, ..Self::new(values) }
    }
}

/// The variables of all files and tables, lowest first. `None` if a file could not be read.
pub fn gather(options: &LoadOptions, findings: &mut Findings) -> Option<Vec<Arc<VariableSet>>> {
    let of_file = |file: &Input, findings: &mut Findings| read(file, &*options.system, findings).map(Arc::new);
    let files = options.variable_files.iter().cloned().map(VariableSource::File);
    let read_once = |source| match (source, &options.cache) {
        (VariableSource::Table(set), _) => Some(set),
        (VariableSource::File(file), None) => of_file(&file, findings),
        (VariableSource::File(file), Some(cache)) => {
            let parsed = cache.variables.get(file.name(), || {
                let mut findings = Findings::default();
                Arc::new((of_file(&file, &mut findings), findings))
            });
            findings.replay(&parsed.1, &Origin::named(file.name())).then(|| parsed.0.clone())?
        }
    };
    let sets: Vec<_> = options.fleet_variables.iter().cloned().chain(files).map(read_once).collect();
    sets.into_iter().collect()
}

/// Merges `sets`, of which the last is on top.
pub fn combine<'a>(sets: impl IntoIterator<Item = &'a VariableSet>) -> VariableSet {
    let mut all = VariableSet::new(Variables::new());
    sets.into_iter().for_each(|set| all.add(set));
    all
}

impl VariableSet {
    /// A flag replaces a whole variable.
    pub fn with_flags(mut self, flags: &Self) -> Self {
        self.values.retain(|name, _| !flags.values.contains_key(name));
        self.add(flags);
        self
    }

    pub fn falsy_strings(&self) -> &FalsyStrings {
        &self.falsy_strings
    }

    /// Puts `upper` on top of these variables.
    fn add(&mut self, upper: &Self) {
        let values = Value::Object(upper.values.clone());
        self.spellings.retain(|pointer, _| values.pointer(pointer).is_none());
        self.spellings.extend(upper.spellings.clone());
        if let Value::Object(values) = values {
            merge(&mut self.values, values);
        }
        let (ours, theirs) = (&mut self.falsy_strings, &upper.falsy_strings);
        ours.doubtful.extend(ours.in_yaml.extract_if(|word| theirs.quoted.contains(word)));
        ours.in_yaml.extend(theirs.in_yaml.iter().cloned());
        ours.doubtful.extend(theirs.doubtful.iter().cloned());
    }

    /// The variables with a marker for each number that has a spelling of its own, or `None` if there is none.
    pub(super) fn with_marked_numbers(&self, markers: &mut Markers) -> Option<Value> {
        let mut values = (!self.spellings.is_empty()).then(|| Value::Object(self.values.clone()))?;
        for (pointer, spelling) in &self.spellings {
            if let Some(value) = values.pointer_mut(pointer)
                && let Value::Number(number) = value
            {
                *value = markers.add(Marked::Number(number.clone(), spelling.clone())).into();
            }
        }
        Some(values)
    }
}

fn is_false_word(text: &str) -> bool {
    ["no", "off", "n"].iter().any(|word| text.eq_ignore_ascii_case(word))
}

fn read(input: &Input, system: &dyn HostSystem, findings: &mut Findings) -> Option<VariableSet> {
    let file = Origin::named(input.name());
    let text = input.read_text(system).map_err(|error| input.report(&error, &file, findings)).ok()?;
    // The count is near enough for JSON and YAML too.
    if !findings.admit_tokens(count_tokens(&text), &file) {
        return None;
    }
    let extension = input.path().extension().map(|extension| extension.to_string_lossy().to_lowercase());
    let (name, format) = match extension.as_deref() {
        Some("json") => ("JSON", VariablesFormat::Json),
        Some("toml") => ("TOML", VariablesFormat::Toml),
        Some("yaml" | "yml") => ("YAML", VariablesFormat::Yaml),
        _ if from_json(&text).is_ok() => ("JSON", VariablesFormat::Json),
        _ if from_toml(&text).is_ok() => ("TOML", VariablesFormat::Toml),
        _ => ("TOML, JSON or YAML", VariablesFormat::Yaml),
    };
    let parsed = match format {
        VariablesFormat::Json => from_json(&text),
        VariablesFormat::Toml => from_toml(&text),
        VariablesFormat::Yaml => from_yaml(&text),
    };
    let fault = match parsed {
        Ok(Value::Object(variables)) => {
            let places = places(SourceFile::new(input.name(), &text), format);
            let mut falsy_strings = if matches!(format, VariablesFormat::Yaml) {
                FalsyStrings::default()
            } else {
                FalsyStrings::among(&variables)
            };
            let losses = losses(&text, format, places.as_ref(), &mut falsy_strings);

            let Some(offset) = losses.repeated_name else {
                let places = places.map(|places| places.map(&mut |_, _| ()));
                return Some(VariableSet { values: variables, spellings: losses.spellings, falsy_strings, places });
            };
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

/// Reads the text once more, with its places and spellings.
fn places(file: SourceFile, format: VariablesFormat) -> Option<Node> {
    match format {
        VariablesFormat::Toml => {
            let file = Arc::new(file);
            Some(parse(&file, file.text(), &Literal(|text| text.into()), &mut Findings::default()).root)
        }
        VariablesFormat::Json | VariablesFormat::Yaml => yaml::read::documents(file).ok()?.pop(),
    }
}

fn losses(text: &str, format: VariablesFormat, root: Option<&Node>, falsy_strings: &mut FalsyStrings) -> ParsingLosses {
    if matches!(format, VariablesFormat::Json) {
        return ParsingLosses::of_json(text, "");
    }
    let Some(root) = root else { return ParsingLosses::of_json("{}", "") };
    if matches!(format, VariablesFormat::Yaml) {
        root.walk(&mut |node| {
            let spelling = node.origin.expose_spelling();
            falsy_strings.in_yaml.extend(is_false_word(spelling).then(|| spelling.to_owned()));
            falsy_strings
                .quoted
                .extend(node.expose().filter(|text| *text != spelling && is_false_word(text)).map(str::to_owned));
        });
        falsy_strings.doubtful.extend(falsy_strings.in_yaml.extract_if(|word| falsy_strings.quoted.contains(word)));
    }
    ParsingLosses::of_document(root)
}

fn line_at(text: &str, offset: usize) -> usize {
    text[..text.floor_char_boundary(offset)].matches('\n').count() + 1
}

/// Tables merge by key; any other later value wins.
fn merge(lower: &mut Variables, upper: Variables) {
    for (name, value) in upper {
        match (lower.get_mut(&name), value) {
            (Some(Value::Object(inner)), Value::Object(more)) => merge(inner, more),
            (_, value) => {
                lower.insert(name, value);
            }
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
