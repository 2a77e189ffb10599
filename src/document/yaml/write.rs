//! Serializes a document as YAML that 1.1 and 1.2 parsers read alike.
//!
//! The layout is ours rather than a library's, because changed bytes replace nodes. It is all
//! ASCII, since cloud-init mangles other characters in a MIME part.

use crate::document::Value;
use crate::document::toml::write::Plain;
use crate::source::Origin;

/// Words that some parser takes for a boolean or for null.
const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

pub fn document(root: &Plain) -> String {
    let mut out = String::new();
    block(&mut out, root, 0);
    out
}

/// Writes `node` from the current column, which is `indent` for a table or a list.
fn block(out: &mut String, node: &Plain, indent: usize) {
    let margin = " ".repeat(indent);
    match &node.value {
        Value::Table(table) if !table.is_empty() => {
            for (index, (key, inner)) in table.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { &margin });
                out.push_str(&scalar(key));
                let is_nested = inner.has_entries() || inner.list().is_some_and(|items| !items.is_empty());
                out.push_str(&if is_nested { format!(":\n{margin}  ") } else { ": ".to_owned() });
                block(out, inner, indent + 2);
            }
        }
        Value::List(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { &margin });
                out.push_str("- ");
                block(out, item, indent + 2);
            }
        }
        Value::Text(text) if fits_literal_block(text) => {
            out.push_str("|\n");
            for line in text.split_inclusive('\n') {
                out.push_str(if line == "\n" { "" } else { &margin });
                out.push_str(line);
            }
        }
        Value::Text(text) => out.push_str(&format!("{}\n", scalar(text))),
        Value::Integer(number) => out.push_str(&format!("{number}\n")),
        Value::Float(number) => out.push_str(&format!("{}\n", float(*number))),
        Value::Bool(flag) => out.push_str(&format!("{flag}\n")),
        Value::Null => out.push_str("null\n"),
        Value::List(_) => out.push_str("[]\n"),
        Value::Table(_) => out.push_str("{}\n"),
    }
}

/// A literal block finds its margin on the first line, and keeps one final newline.
fn fits_literal_block(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_graphic())
        && text.strip_suffix('\n').is_some_and(|rest| !rest.ends_with(['\n', ' ']))
        && text.chars().all(|c| matches!(c, ' '..='~' | '\n'))
}

/// YAML 1.1 knows a float only by its dot.
fn float(number: f64) -> String {
    match number.to_string() {
        _ if number.is_nan() => ".nan".to_owned(),
        digits if number.is_infinite() => digits.replace("inf", ".inf"),
        digits if digits.contains('.') => digits,
        digits => digits + ".0",
    }
}

fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:+= ".contains(c))
        && !text.ends_with([':', ' '])
        && !text.contains(": ")
        && !KEYWORDS.iter().any(|keyword| text.eq_ignore_ascii_case(keyword));
    if is_plain {
        return text.to_owned();
    }
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".to_owned(),
        ' '..='~' => c.to_string(),
        '\0'..='\u{FFFF}' => format!("\\u{:04X}", u32::from(c)),
        _ => format!("\\U{:08X}", u32::from(c)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

pub fn from_json(value: &serde_json::Value) -> String {
    document(&Plain::from_json(value, &Origin::named("")))
}
