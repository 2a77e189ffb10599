//! Splits a template into text and tags, and tags into tokens. Tera keeps its own lexer private.
//!
//! Faulty input is passed over here; Tera reports it.

use std::ops::Range;

use crate::base::limits::DEPTH;

pub const KEYWORDS: [&str; 16] = [
    "true", "True", "false", "False", "none", "None", "null", "loop", "and", "or", "not", "is", "in", "if", "else",
    "for",
];

pub enum Piece<'a> {
    Text(Range<usize>),
    /// `{{ … }}`
    Print(Range<usize>, Vec<Token<'a>>),
    /// `{% … %}`
    Statement(Range<usize>, Vec<Token<'a>>),
}

#[derive(Clone)]
pub struct Token<'a> {
    pub text: &'a str,
    pub span: Range<usize>,
}

impl Token<'_> {
    pub fn is_name(&self) -> bool {
        self.text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
    }
}

pub fn pieces(source: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut at = 0;
    while at < source.len() {
        let opener = source.as_bytes()[at..].windows(2).position(|pair| matches!(pair, [b'{', b'{' | b'%' | b'#']));
        let start = opener.map_or(source.len(), |length| at + length);
        pieces.push(Piece::Text(at..start));
        at = match source.as_bytes().get(start + 1) {
            None => break,
            Some(b'#') => source[start + 2..].find("#}").map_or(source.len(), |length| start + length + 4),
            Some(b'{') => {
                let (tokens, end) = tag(source, start, "}}");
                pieces.push(Piece::Print(start..end, tokens));
                end
            }
            Some(_) => match tag(source, start, "%}") {
                (tokens, end) if is_only(&tokens, "raw") => {
                    let (text_end, raw_end) = end_of_raw(source, end);
                    pieces.push(Piece::Text(end..text_end));
                    raw_end
                }
                (tokens, end) => {
                    pieces.push(Piece::Statement(start..end, tokens));
                    end
                }
            },
        };
    }
    pieces
}

/// Where `name` first occurs inside a tag, bare or in quotes.
pub fn first_name(source: &str, name: &str) -> Option<Range<usize>> {
    pieces(source).into_iter().find_map(|piece| match piece {
        Piece::Text(_) => None,
        Piece::Print(_, tokens) | Piece::Statement(_, tokens) => {
            tokens.into_iter().find(|token| token.text.trim_matches(['"', '\'']) == name).map(|token| token.span)
        }
    })
}

/// Whether this token is a `<` that is no comparison.
pub fn opens_component(tokens: &[Token<'_>], at: usize) -> bool {
    tokens[at].text == "<" && (at == 0 || ["=", "(", ",", "[", ":", "~", "else"].contains(&tokens[at - 1].text))
}

fn is_only(tokens: &[Token<'_>], word: &str) -> bool {
    matches!(tokens, [token] if token.text == word)
}

fn end_of_raw(source: &str, from: usize) -> (usize, usize) {
    let openers = source[from..].match_indices("{%").map(|(length, _)| from + length);
    openers
        .filter(|start| source[start + 2..].trim_start_matches('-').trim_start().starts_with("endraw"))
        .find_map(|start| {
            let (tokens, end) = tag(source, start, "%}");
            is_only(&tokens, "endraw").then_some((start, end))
        })
        .unwrap_or((source.len(), source.len()))
}

/// The tokens of the tag that opens at `start`, and the offset after it.
fn tag<'a>(source: &'a str, start: usize, closer: &str) -> (Vec<Token<'a>>, usize) {
    let mut tokens = Vec::new();
    let mut rest = &source[start + 2..];
    rest = rest.strip_prefix('-').unwrap_or(rest);
    loop {
        rest = rest.trim_ascii_start();
        if let Some(after) = rest.strip_prefix('-').unwrap_or(rest).strip_prefix(closer) {
            return (tokens, source.len() - after.len());
        }
        let at = source.len() - rest.len();
        let Some(length) = token_length(rest) else { return (tokens, at) };
        tokens.push(Token { text: &rest[..length], span: at..at + length });
        rest = &rest[length..];
    }
}

fn token_length(rest: &str) -> Option<usize> {
    const OPERATORS: [&str; 10] = ["...", "?.", "?[", "==", "!=", "<=", ">=", "</", "//", "**"];
    let first = rest.chars().next()?;
    let run = |belongs: fn(char) -> bool| rest.find(|c| !belongs(c)).unwrap_or(rest.len());
    Some(match first {
        '"' | '\'' | '`' => {
            let mut is_escaped = false;
            let closing = rest[1..].find(|c| {
                let closes = c == first && !is_escaped;
                is_escaped = c == '\\' && !is_escaped;
                closes
            });
            closing.map_or(rest.len(), |length| length + 2)
        }
        '0'..='9' => run(|c| c.is_ascii_digit() || c == '.'),
        'a'..='z' | 'A'..='Z' | '_' => run(|c| c.is_ascii_alphanumeric() || c == '_'),
        _ => {
            OPERATORS.iter().find(|operator| rest.starts_with(*operator)).map_or(first.len_utf8(), |found| found.len())
        }
    })
}

/// The token that closes the bracket at `open`.
pub fn closing(tokens: &[Token<'_>], open: usize) -> Option<usize> {
    // Tera refuses deeper expressions anyway, and this bounds our own recursion.
    let mut depth = 0;
    for (index, token) in tokens.iter().enumerate().skip(open) {
        match token.text {
            "(" | "[" | "?[" | "{" if depth < DEPTH => depth += 1,
            "(" | "[" | "?[" | "{" => return None,
            _ if depth == 0 => return None,
            ")" | "]" | "}" if depth == 1 => return Some(index),
            ")" | "]" | "}" => depth -= 1,
            _ => {}
        }
    }
    None
}

/// The `>` of the component call that opens at `open`, if that `<` is not a comparison.
pub fn component_end(tokens: &[Token<'_>], open: usize) -> Option<usize> {
    if !opens_component(tokens, open) {
        return None;
    }
    (open + 1..tokens.len()).find(|index| tokens[*index].text == ">" && tokens[index - 1].text == "/")
}
