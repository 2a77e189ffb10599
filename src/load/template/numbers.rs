//! Numbers that would be printed in another spelling than they were typed in, such as `1.30`.
//!
//! A template gets a marker for each of them. The marker is printed as it was typed, and turns into the number wherever
//! the template computes with it or compares it.

use std::ops::Range;

use super::conditions::COMPARISONS;
use super::scan::{Token, closing};
use crate::base::Keyword;
use crate::report::{Code, Findings};
use crate::source::Origin;

const ARITHMETIC: [&str; 7] = ["+", "-", "*", "/", "//", "%", "**"];

/// What an expression needs of such a number.
#[derive(Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum NumberUse {
    /// It only passes the number on.
    Marker,
    Value,
    Spelling,
    /// It needs the value, and passes the number on without its spelling.
    Respelt,
}

impl Keyword for NumberUse {
    const WHAT: &'static str = "a use of a number";
}

impl NumberUse {
    pub fn by_filter(name: &str) -> Self {
        match name {
            "abs" | "float" | "int" | "pluralize" | "round" => Self::Value,
            "group_by" | "sort" => Self::Respelt,
            "default" | "first" | "get" | "keys" | "last" | "length" | "nth" | "pairs" | "reverse" | "toml"
            | "unique" | "values" => Self::Marker,
            _ => Self::Spelling,
        }
    }

    /// `operand` is the range of a variable, with its fields, among the tokens of an expression.
    pub fn of_operand(tokens: &[Token<'_>], mut operand: Range<usize>) -> Self {
        let text = |index: Option<usize>| index.and_then(|index| tokens.get(index)).map_or("", |token| token.text);
        // It goes outwards, through filters that pass the number on and through brackets.
        loop {
            let (before, after) = (text(operand.start.checked_sub(1)), text(Some(operand.end)));
            let is_beside = |operators: &[&str]| operators.contains(&before) || operators.contains(&after);
            if after == "|" {
                let by_filter = Self::by_filter(text(Some(operand.end + 1)));
                if by_filter != Self::Marker {
                    // The filter's own guard converts it.
                    return Self::Marker;
                }
                let has_arguments = text(Some(operand.end + 2)) == "(";
                let last = if has_arguments { closing(tokens, operand.end + 2) } else { None };
                operand.end = last.unwrap_or(operand.end + 1) + 1;
            } else if is_beside(&["~"]) {
                return Self::Spelling;
            } else if is_beside(&ARITHMETIC)
                || after == "not"
                || (is_beside(&COMPARISONS) && !is_looped_over(tokens, operand.start))
            {
                return Self::Value;
            } else if before == "(" && after == ")" {
                operand = operand.start - 1..operand.end + 1;
            } else if let Some(list) = list_around(tokens, &operand) {
                operand = list;
            } else {
                return Self::Marker;
            }
        }
    }
}

/// The square brackets in which `operand` is a whole item.
fn list_around(tokens: &[Token<'_>], operand: &Range<usize>) -> Option<Range<usize>> {
    let (before, after) = (tokens[..operand.start].last()?.text, tokens.get(operand.end)?.text);
    if !matches!(before, "[" | ",") || !matches!(after, "]" | ",") {
        return None;
    }
    let mut opening = (0..operand.start).rev().filter(|index| matches!(tokens[*index].text, "[" | "("));
    let list = opening.find_map(|start| Some(start..closing(tokens, start).filter(|end| *end >= operand.end)? + 1))?;
    (tokens[list.start].text == "[").then_some(list)
}

/// Whether the token before `index` is the `in` of a `for`.
fn is_looped_over(tokens: &[Token<'_>], index: usize) -> bool {
    let [before @ .., Token { text: "in", .. }] = &tokens[..index] else { return false };
    before.iter().rfind(|token| matches!(token.text, "for" | "in" | "if")).is_some_and(|token| token.text == "for")
}

pub fn report_respelt(origin: &Origin, findings: &mut Findings) {
    let message = "a number loses its spelling here, as `1.30` becomes `1.3`";
    let hint = "if it is a version or a name, put quotes around it, here or where it is set; otherwise write it in its \
                shortest form";
    findings.add(Code::RespeltNumber, origin, message).hint(hint);
}
