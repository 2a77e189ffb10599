//! Takes a string out of a YAML or JSON file, so that each of its characters keeps its place there.

use crate::document::Node;
use crate::source::{Extract, SourceFile};

/// The string of `value` as a document of its own.
///
/// The parser gives only the text and its start. But every style of scalar keeps the characters in their order,
/// and only drops or changes blanks, quotes and escapes, so the two can be laid side by side.
pub fn extract(value: &Node) -> SourceFile {
    let (source, text) = (value.origin.file(), value.expose().unwrap_or_default());
    let (spelling, mut at) = (source.text(), value.origin.offset().unwrap_or_default());
    let quote = spelling[at..].chars().next().filter(|c| ['"', '\''].contains(c) && !is_in_block(value));
    at += usize::from(quote.is_some());
    let mut extract = Extract::at(&value.origin.on_key());
    for c in text.chars() {
        let is_skipped = |rest: &str| match rest.chars().next() {
            Some('\\') if quote == Some('"') => rest[1..].starts_with(['\r', '\n']),
            Some(next) => next != c && [' ', '\t', '\r', '\n'].contains(&next),
            None => false,
        };
        let mut start = at;
        while is_skipped(&spelling[start..]) {
            start += 1;
        }
        let rest = &spelling[start..];
        let length = match quote {
            Some('"') if rest.starts_with('\\') => escape_length(rest),
            Some('\'') if rest.starts_with("''") => 2,
            _ if rest.starts_with(c) => c.len_utf8(),
            // Folding makes a blank of a line end, and the other way round.
            _ => 0,
        };
        let range = if length == 0 { at..at } else { start..spelling.ceil_char_boundary(start + length) };
        at = range.end;
        match c.encode_utf8(&mut [0; 4]) {
            same if *same == spelling[range.clone()] => extract.copy(source, range),
            other => extract.replace(source, range, other),
        }
    }
    extract.finish()
}

/// The place of a block is that of its first line, which may start with a quote like any text.
fn is_in_block(value: &Node) -> bool {
    let before = &value.origin.expose_file()[..value.origin.offset().unwrap_or_default()];
    let header = before.trim_end().rsplit('\n').next().unwrap_or_default();
    let header = header.split(" #").next().unwrap_or_default().trim_end();
    header.trim_end_matches(|c: char| c.is_ascii_digit() || "+-".contains(c)).ends_with(['|', '>'])
}

fn escape_length(escape: &str) -> usize {
    match escape.as_bytes() {
        // JSON writes a character beyond the basic plane as two escapes.
        [_, b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', ..] => 12,
        [_, b'U', ..] => 10,
        [_, b'u', ..] => 6,
        [_, b'x', ..] => 4,
        _ => 2,
    }
}
