//! Finds every value in YAML, JSON or HCL. Keys, punctuation and booleans are left, since they show a syntax error.

use std::ops::Range;
use std::sync::LazyLock;

use crate::base::{Pattern, line_spans, pattern};

const KEY: &str = r#"["']?[\w./*:\[\]-]{1,80}["']?(:(\s+|$)|\s*=\s+)"#;
static LINE_START: LazyLock<Pattern> = LazyLock::new(|| pattern(&format!(r"^[ \t-]*({KEY})?")));
static INNER_KEY: LazyLock<Pattern> =
    LazyLock::new(|| pattern(r#"^("[\w./-]{1,80}":|[\w-]{1,80}(: | += )|[a-z][a-z0-9]{1,20}\()"#));
static BLOCK_HEADER: LazyLock<Pattern> = LazyLock::new(|| pattern(r#"^\s*[a-z_]+( +"[\w-]*"?)* *\{\s*$"#));
static STRING: LazyLock<Pattern> = LazyLock::new(|| pattern(r#"^(?:"((?:[^"\\]|\\.)*)"?|'((?:[^']|'')*)'?)"#));
/// A value that is no data: a boolean, or the start of a block of text.
static HARMLESS: LazyLock<Pattern> =
    LazyLock::new(|| pattern(r#"^(["']?(true|false|null)["']?|[|>][+-]?|(\w+\()*<<-?[A-Z]+)$"#));

/// Returns sorted ranges that do not overlap.
pub fn all_values(text: &str) -> Vec<Range<usize>> {
    let mut hidden = Vec::new();
    for (Range { start, .. }, line) in line_spans(text) {
        let line = line.trim_end();
        let key = LINE_START.captures(line);
        let (has_key, at) = key.map_or((false, 0), |key| (key.get(1).is_some(), key[0].len()));
        let value = &line[at..];
        if value.is_empty() || HARMLESS.is_match(value) || BLOCK_HEADER.is_match(line) {
            continue;
        }
        let is_call = has_key && line[..at].contains('=') && INNER_KEY.is_match(value);
        let is_only_punctuation = value.chars().all(|c| "]}),".contains(c));
        if is_call || is_only_punctuation || value.starts_with(['"', '\'', '[', '{']) {
            hidden
                .extend(in_expression(value).into_iter().map(|range| start + at + range.start..start + at + range.end));
        } else {
            // In YAML, a value cannot start with one of these.
            let shown = usize::from(has_key && value.starts_with(['*', '@', '`', '%']));
            hidden.push(start + at + shown..start + line.len());
        }
    }
    super::merged(hidden)
}

/// The values among brackets and quotes. After anything unexpected, the rest of the line may be a part of a password.
fn in_expression(text: &str) -> Vec<Range<usize>> {
    let (mut hidden, mut at) = (Vec::new(), 0);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let length = if " \t[]{}(),".contains(first) {
            1
        } else if let Some(key) = INNER_KEY.find(rest) {
            key.end()
        } else if let Some(string) = STRING.captures(rest) {
            let length = string[0].len();
            let content = string.get(1).or(string.get(2)).map_or(0..length, |content| content.range());
            if !matches!(&rest[content.clone()], "true" | "false") {
                hidden.push(at + content.start..at + content.end);
            }
            if !rest[length..].chars().all(|c| " ,]})".contains(c)) && !rest[length..].starts_with([',', ']', '}', ')'])
            {
                hidden.push(at + length..text.len());
                break;
            }
            length
        } else {
            let length = rest.find([',', ']', '}', ')']).unwrap_or(rest.len());
            if rest[..length].contains(['"', '\'', '#']) {
                hidden.push(at..text.len());
                break;
            } else if !HARMLESS.is_match(rest[..length].trim_end()) {
                hidden.push(at..at + length);
            }
            length
        };
        at += length;
    }
    hidden
}

#[cfg(test)]
mod tests {
    use super::all_values;

    #[test]
    fn keys_punctuation_and_booleans_are_shown_and_values_are_not() {
        for (line, shown) in [
            ("  password: CANARY, x", "  password: ***"),
            ("  a: *CANARY", "  a: ****"),
            ("  a: \"CANARY", "  a: \"***"),
            ("  a: \"CAN\"ARY, b\"", "  a: \"***\"***"),
            ("a: [CANARY, {b: false, c: 'CANARY'}", "a: [***, {b: false, c: '***'}"),
            ("  ssh: \"false\"", "  ssh: \"false\""),
            ("  token   = base64encode(\"CANARY\"", "  token   = base64encode(\"***\""),
            ("resource \"a\" \"b {", "resource \"a\" \"b {"),
            ("  CANARY==", "  ***"),
            ("{\"auth\":\"CANARY\",\"on\":true", "{\"auth\":\"***\",\"on\":true"),
        ] {
            let mut masked = line.to_owned();
            all_values(line).into_iter().rev().for_each(|range| masked.replace_range(range, "***"));
            assert_eq!(masked, shown);
        }
    }
}
