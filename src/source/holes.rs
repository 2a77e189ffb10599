//! A hole is a part of a text that a template fills in later. Until then a marker stands in its place.
//!
//! A marker is a plain word, so it is valid in a key, a string and a comment of both TOML and YAML. Where it stands
//! for a whole value or for whole lines, the text around it is adjusted so that it parses.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use regex_lite::Captures;
use toml_parser::lexer::{Token, TokenKind};

use super::{Extract, SourceFile};
use crate::base::{Pattern, line_spans, outline, pattern};

/// How a hole starts where it is shown.
pub const OPENING: &str = "${";
const PREFIX: &str = "bdhole";
/// What follows the marker of a value that may have any type.
const ANY_TYPE: &str = "any";
/// What follows the marker of a name, an address or an ARN, which is never a value of TOML without quotes.
const NAME: &str = "isname";
/// How the comment starts that stands for any number of lines.
const LINES: &str = "# bdhole";

static MARKER: LazyLock<Pattern> = LazyLock::new(|| pattern(r"bdhole(\d+)x(any|isname)?"));

/// The marker of the tag at this offset of the host file.
pub fn marker(host_offset: usize) -> String {
    format!("{PREFIX}{host_offset}x")
}

/// The marker of a value that is known to be a name.
pub fn marker_of_name(host_offset: usize) -> String {
    marker(host_offset) + NAME
}

/// The place of each marker in `text`.
pub fn ranges(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.contains(PREFIX).then(|| MARKER.find_iter(text)).into_iter().flatten().map(|found| found.range())
}

/// `text` with markers of the same kinds for the tag at `host_offset`.
pub(super) fn moved(text: &str, host_offset: usize) -> String {
    MARKER.replace_all(text, format!("{}${{2}}", marker(host_offset))).into_owned()
}

/// The place of each value of the TOML in `text` that lacks its quotes, whatever fills its holes.
pub fn unquoted_values(text: &str) -> Vec<Range<usize>> {
    let tokens = is_in(text).then(|| toml_parser::Source::new(text).lex()).into_iter().flatten();
    let tokens: Vec<Token> = tokens.filter(|token| token.kind() != TokenKind::Whitespace).collect();
    let values =
        tokens.windows(2).filter(|pair| [pair[0].kind(), pair[1].kind()] == [TokenKind::Equals, TokenKind::Atom]);
    // Without quotes, only `true`, `false`, `inf` and `nan` start with a letter.
    let is_name = |word: &str| match word.starts_with(PREFIX) {
        true => word.ends_with(NAME) && is_only_holes(word),
        false => is_in(word) && word.starts_with(|c: char| c == '$' || (c.is_alphabetic() && !"tfin".contains(c))),
    };
    values.map(|pair| pair[1].span().start()..pair[1].span().end()).filter(|it| is_name(&text[it.clone()])).collect()
}

pub fn is_in(text: &str) -> bool {
    text.contains(PREFIX) && MARKER.is_match(text)
}

/// Whether `text` is a value of which not even the type is known.
pub fn is_any_value(text: &str) -> bool {
    is_in(text) && text.trim_end_matches('"').ends_with(ANY_TYPE) && is_only_holes(text.trim_matches('"'))
}

pub fn is_only_holes(text: &str) -> bool {
    is_in(text) && MARKER.replace_all(text, "").chars().all(|c| c.is_whitespace() || c == '#')
}

pub fn stands_for_lines(line: &str) -> bool {
    line.contains(LINES)
}

/// The place of the first hole in `text` that stands for lines.
pub fn first_for_lines(text: &str) -> Option<Range<usize>> {
    let start = text.find(LINES)?;
    ranges(&text[start..]).next().map(|marker| start..start + marker.end)
}

/// The offset in the host file of each hole in `text`.
pub fn host_offsets(text: &str) -> impl Iterator<Item = usize> {
    MARKER.captures_iter(text).filter_map(|marker| marker[1].parse().ok())
}

/// `text` with each marker replaced. `replace` is given the offset of its tag, and whether it may have any type.
pub fn replaced(text: &str, mut replace: impl FnMut(usize, bool) -> String) -> String {
    let of_marker =
        |marker: &Captures<'_>| replace(marker[1].parse().unwrap_or_default(), marker[0].ends_with(ANY_TYPE));
    MARKER.replace_all(text, of_marker).into_owned()
}

/// The marker of a value that may have any type.
pub fn any_value(host_offset: usize) -> String {
    marker(host_offset) + ANY_TYPE
}

/// `text` for a message.
pub fn elided(text: &str) -> String {
    replaced(text, |_, _| format!("{OPENING}…}}"))
}

/// `text`, which is from `file`, with `${name}` for each tag that only names a value.
pub fn named(text: &str, file: &SourceFile) -> String {
    replaced(text, |offset, _| format!("{OPENING}{}}}", name(file, offset).unwrap_or("…")))
}

/// `text`, which is from `file`, as an [outline]. Its markers have the tags as they are spelt, and not their offsets.
pub fn outlined(text: &str, file: &SourceFile) -> String {
    if !file.is_embedded() || !is_in(text) {
        return text.to_owned();
    }
    replaced(text, |offset, _| outline::marker(file.replaced_around(offset)))
}

/// The name of the value that the tag at `host_offset` prints, unless it computes one.
pub fn name(file: &SourceFile, host_offset: usize) -> Option<&str> {
    static NAME: LazyLock<Pattern> = LazyLock::new(|| {
        pattern(
            r"^[${~\s-]*(?:(?:jsonencode|tostring)\()?\.?([A-Za-z_][\w.-]*?)\)?(?:\s*\|\s*(?:toml|toJson|to_?json|quote|int))?[}~\s-]*$",
        )
    });
    Some(NAME.captures(file.replaced_at(host_offset)?)?.get(1)?.as_str())
}

/// `text` from its first character that is no blank, comment or hole.
pub fn after_preamble(text: &str) -> &str {
    static PREAMBLE: LazyLock<Pattern> =
        LazyLock::new(|| pattern(&format!(r"^(\s|#[^\n]*|{PREFIX}\d+x\w*[ \t]*\r?\n)*")));
    &text[PREAMBLE.find(text).map_or(0, |preamble| preamble.end())..]
}

/// Turns each line that is only a hole into a comment. In a block scalar that is text, so it gets the block's indentation.
pub fn for_yaml(file: &Arc<SourceFile>) -> SourceFile {
    if !is_in(file.text()) {
        return SourceFile::clone(file);
    }
    let indentation = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let is_hole = |line: &str| line.trim_start().starts_with(PREFIX) && is_only_holes(line);
    let is_filled = |line: &&str| !line.trim().is_empty() && !is_hole(line);
    let mut text = Extract::new(file);
    let (mut previous, mut indent) = ("", None);
    for (mut range, line) in line_spans(file.text()) {
        if is_hole(line) {
            let outer = indentation(previous);
            let indent = *indent.get_or_insert_with(|| match opens_block(previous) {
                true => file.text()[range.end..].lines().find(is_filled).map(indentation).filter(|it| *it > outer),
                false => Some(outer),
            });
            text.insert(&format!("{}# ", " ".repeat(indent.unwrap_or(outer + 4))));
            range.start = range.end - line.trim_start().len();
        } else if is_filled(&line) {
            (previous, indent) = (line, None);
        }
        text.copy(file, range);
    }
    text.finish()
}

pub fn opens_block(line: &str) -> bool {
    line.trim_end().trim_end_matches(['-', '+']).ends_with(" |")
}

/// What TOML's grammar takes next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Expected {
    Key,
    /// The rest of a key or of a table header.
    RestOfKey,
    Value,
    Separator,
}

/// Replaces each hole outside keys, strings and comments with what is valid in its place.
pub fn for_toml(file: &Arc<SourceFile>) -> SourceFile {
    use TokenKind::{
        Atom, Comma, Comment, Dot, Equals, LeftCurlyBracket, LeftSquareBracket, Newline, RightCurlyBracket,
        RightSquareBracket, Whitespace,
    };
    let source = file.text();
    if !is_in(source) {
        return SourceFile::clone(file);
    }
    let spelling = |token: &Token| &source[token.span().start()..token.span().end()];
    let tokens: Vec<Token> = toml_parser::Source::new(source).lex().filter(|it| it.kind() != Whitespace).collect();
    let (mut text, mut copied) = (Extract::new(file), 0);
    let (mut expected, mut nesting, mut rest) = (Expected::Key, Vec::new(), &tokens[..]);
    while let Some(token) = rest.first() {
        let is_hole_line = token.kind() == Comment && spelling(token).starts_with(LINES) && !nesting.is_empty();
        let word_length = rest.iter().take_while(|it| matches!(it.kind(), Atom | Dot)).count();
        let (word, after) = rest.split_at(word_length.max(1));
        rest = after;
        let range = token.span().start()..word.last().unwrap_or(token).span().end();
        let next = after.first().map(Token::kind);
        let is_key = expected == Expected::RestOfKey
            || (expected == Expected::Key && (next == Some(Equals) || source[range.clone()].ends_with('.')));
        if is_hole_line || (word_length > 0 && !is_key && is_in(&source[range.clone()])) {
            let marker = marker(host_offsets(&source[range.clone()]).next().unwrap_or_default());
            let value = format!("\"{marker}{ANY_TYPE}\"");
            let following = after.iter().map(Token::kind).find(|kind| !matches!(kind, Newline | Comment));
            let is_last = matches!(following, Some(Comma | RightSquareBracket | RightCurlyBracket));
            let before = if expected == Expected::Separator { "," } else { "" };
            let after = if is_last { "" } else { "," };
            let (stand_in, then) = match (nesting.last(), expected) {
                (Some(LeftSquareBracket), _) => (format!("{before}{value}{after}"), Expected::Value),
                (_, Expected::Value) => (value, Expected::Separator),
                (Some(_), _) => (format!("{before}{marker} = {value}{after}"), Expected::Key),
                (None, _) if next == Some(LeftSquareBracket) => (format!("# {marker}\n"), Expected::Key),
                (None, _) => (format!("# {marker} "), Expected::RestOfKey),
            };
            text.copy(file, copied..range.start);
            text.replace(file, range.clone(), &stand_in);
            (copied, expected) = (range.end, then);
            continue;
        }
        expected = match (token.kind(), expected) {
            (Newline, _) if nesting.is_empty() => Expected::Key,
            (Newline | Comment, _) => expected,
            (Equals, _) => Expected::Value,
            (kind @ (LeftSquareBracket | LeftCurlyBracket), Expected::Value) => {
                nesting.push(kind);
                if kind == LeftSquareBracket { Expected::Value } else { Expected::Key }
            }
            (Comma, _) if nesting.last() == Some(&LeftSquareBracket) => Expected::Value,
            (Comma, _) => Expected::Key,
            (RightSquareBracket | RightCurlyBracket, _) => {
                nesting.pop();
                Expected::Separator
            }
            (_, Expected::Key | Expected::RestOfKey) => Expected::RestOfKey,
            _ => Expected::Separator,
        };
    }
    text.copy(file, copied..source.len());
    text.finish()
}
