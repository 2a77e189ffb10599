//! Reads YAML or JSON into [`Node`]s that know their lines.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{DuplicateKeyPolicy, Location, Spanned};

use super::{Cause, ParseFault};
use crate::base::{HostSystem, PathText, pattern, read_text};
use crate::document::toml::read::has_short_keys;
use crate::document::{Node, Value, yaml};
use crate::report::{Code, Finding, Findings};
use crate::source::{Origin, SourceFile};

/// Every document in the file that is not empty, or nothing if a fault was reported.
pub fn parse(name: &str, text: &str, findings: &mut Findings) -> Option<Vec<Node>> {
    parse_file(SourceFile::new(name, text), findings)
}

pub fn parse_file(file: SourceFile, findings: &mut Findings) -> Option<Vec<Node>> {
    let root = Origin::whole(&Arc::new(file.mask_all_values()));
    let documents = read(&root).map_err(|fault| findings.push(finding(&fault, &root, "this"))).ok()?;
    let mut values = 0;
    documents.iter().for_each(|document| document.walk(&mut |_| values += 1));
    // A key, a colon and a value.
    let fits = findings.admit_tokens(3 * values, &root) && documents.iter().all(|it| has_short_keys(it, findings));
    fits.then_some(documents)
}

/// Parses without a limit on keys, for a caller that reports a syntax error itself.
pub fn documents(file: SourceFile) -> Result<Vec<Node>, ParseFault> {
    read(&Origin::whole(&Arc::new(file.mask_all_values())))
}

/// The same for a file that only adds to what is known, and so may be missing or faulty.
pub fn documents_in(path: &Path, system: &dyn HostSystem) -> Option<Vec<Node>> {
    documents(SourceFile::new(path.with_slashes(), read_text(system, path)?)).ok()
}

/// Like [`documents`], where the last of two equal keys counts.
pub fn documents_with_repeats(file: SourceFile) -> Result<Vec<Node>, ParseFault> {
    read_with(&Origin::whole(&Arc::new(file.mask_all_values())), DuplicateKeyPolicy::LastWins)
}

fn read(root: &Origin) -> Result<Vec<Node>, ParseFault> {
    read_with(root, DuplicateKeyPolicy::Error)
}

fn read_with(root: &Origin, repeats: DuplicateKeyPolicy) -> Result<Vec<Node>, ParseFault> {
    Ok(yaml::documents_with::<Spanned<Raw>>(root.expose_file(), repeats)?
        .into_iter()
        .map(|raw| node(raw, root))
        .collect())
}

/// The sign after a key's colon: `|` for a literal block, `>` for a folded one, or the start of any other value.
pub fn style(value: &Node) -> Option<char> {
    let after_key = value.origin.expose_file().get(value.origin.on_key().offset()?..)?;
    after_key.lines().next()?.split_once(':')?.1.trim_start().chars().next()
}

/// The tag before a value, such as `!Ref`.
pub fn tag(value: &Node) -> Option<&str> {
    let (before, rest) = value.origin.expose_file().split_at(value.origin.offset()?);
    // The parser starts a list that is not indented under its key only after its first dash.
    let is_after_dash = value.list().is_some() && !rest.starts_with(['-', '[']);
    let before = if is_after_dash { before.trim_end().trim_end_matches('-') } else { before };
    // The tag of a block of text stands before its header, which a comment may follow.
    let last_line = before.trim_end().rsplit('\n').next().unwrap_or_default();
    let header = (value.text().is_some() && last_line.contains('!'))
        .then(|| pattern(r"(!\S+) +[|>][+\d-]*( +#.*)?$").captures(last_line));
    if let Some(tag) = header.flatten().and_then(|found| found.get(1)) {
        return Some(tag.as_str());
    }
    before.trim_end().rsplit([' ', '\n', '[', ',']).next().filter(|word| word.starts_with('!'))
}

/// `subject` is how the message refers to `file`.
pub fn finding(fault: &ParseFault, file: &Origin, subject: &str) -> Finding {
    let masked = file.with_values_masked();
    let origin = fault.line.map_or(file.clone(), |line| masked.at_line(line));
    let (code, message, hint) = match fault.cause {
        Cause::PastLimits => return Finding::new(Code::PastLimit, &origin, yaml::PAST_LIMITS),
        Cause::RepeatedKey => (
            Code::DuplicateKey,
            "this key is defined twice in one table".to_owned(),
            "YAML takes each key once: join the two, or check their indentation",
        ),
        Cause::Syntax => {
            let otherwise = "check the indentation, and quote a value that starts with `*` or `@`; a template or a Helm \
                             chart must be rendered first";
            (
                Code::UnreadableFile,
                format!("{subject} is not valid YAML or JSON"),
                yaml::likely_cause(file.expose_file(), fault.line).unwrap_or(otherwise),
            )
        }
    };
    let mut finding = Finding::new(code, &origin, message);
    finding.hint(hint);
    finding
}

enum Raw {
    Scalar(Value),
    List(Vec<Spanned<Raw>>),
    Table(Vec<(Spanned<String>, Spanned<Raw>)>),
}

fn span(location: &Location) -> Range<usize> {
    let span = location.span();
    let number = |number: Option<u64>| number.and_then(|number| usize::try_from(number).ok()).unwrap_or(0);
    let start = number(span.byte_offset());
    start..start + number(span.byte_len())
}

fn node(raw: Spanned<Raw>, place: &Origin) -> Node {
    // A scalar's type depends on its spelling, which an alias does not have.
    let origin = place.at(span(if matches!(raw.value, Raw::Scalar(_)) { &raw.defined } else { &raw.referenced }));
    let before = &origin.expose_file()[..origin.offset().unwrap_or_default()];
    let value = match raw.value {
        Raw::Scalar(value) if before.trim_end().ends_with("!!str") => value,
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
                let place = origin.child(&key.value).with_key_at(span(&key.referenced));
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
