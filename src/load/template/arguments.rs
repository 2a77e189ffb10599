//! Finds what Tera would ignore in silence: an argument that a filter or a function does not have, and `safe`.

use std::ops::Range;

use super::scan::{Piece, Token, closing};
use crate::base::choices;

/// The filters, functions and tests that take arguments. All others take none.
const ARGUMENTS: [(&str, &[&str]); 23] = [
    ("containing", &["pat"]),
    ("default", &["value", "boolean"]),
    ("divisible_by", &["divisor"]),
    ("ending_with", &["pat"]),
    ("get", &["key", "default"]),
    ("group_by", &["attribute"]),
    ("indent", &["width", "indentation", "first", "blank"]),
    ("int", &["base"]),
    ("join", &["sep"]),
    ("nth", &["n"]),
    ("pluralize", &["singular", "plural"]),
    ("range", &["start", "end", "step_by"]),
    ("replace", &["from", "to"]),
    ("round", &["method", "precision"]),
    ("secret", &["from"]),
    ("sort", &["attribute"]),
    ("split", &["pat"]),
    ("starting_with", &["pat"]),
    ("throw", &["message"]),
    ("trim", &["pat"]),
    ("trim_end", &["pat"]),
    ("trim_start", &["pat"]),
    ("truncate", &["length", "end"]),
];

pub struct ArgumentFault {
    pub span: Range<usize>,
    pub message: String,
    pub hint: String,
}

/// The template's filters, functions and tests must all exist.
pub fn faults(pieces: &[Piece<'_>]) -> Vec<ArgumentFault> {
    let tags = pieces.iter().filter_map(|piece| match piece {
        Piece::Print(_, tokens) | Piece::Statement(_, tokens) => Some(&tokens[..]),
        Piece::Text(_) => None,
    });
    let calls = tags.filter(|tokens| tokens.first().is_some_and(|first| first.text != "component"));
    calls.flat_map(|tokens| (0..tokens.len()).filter_map(move |at| fault_at(tokens, at))).collect()
}

fn fault_at(tokens: &[Token<'_>], at: usize) -> Option<ArgumentFault> {
    let Token { text: name, span } = &tokens[at];
    let is_filter = at > 0 && (tokens[at - 1].text == "|" || (at == 1 && tokens[0].text == "filter"));
    if is_filter && *name == "safe" {
        let hint = "remove it: nothing is escaped, so a value arrives as it is; `| toml` prints a list or a table, and \
                    `| str` makes a block a value";
        return Some(ArgumentFault {
            span: span.clone(),
            message: "there is no filter `safe`".to_owned(),
            hint: hint.to_owned(),
        });
    }
    let listed = ARGUMENTS.iter().find(|(known, _)| known == name).map(|(_, arguments)| *arguments);
    let known = listed.or(is_filter.then_some(&[]))?;
    let end = tokens.get(at + 1).filter(|next| next.text == "(").and_then(|_| closing(tokens, at + 1))?;
    let mut index = at + 2;
    while index < end {
        let Token { text: argument, span } = &tokens[index];
        if tokens[index + 1].text == "=" && !known.contains(argument) {
            let hint = if known.is_empty() { "it takes none".to_owned() } else { choices(argument, known) };
            return Some(ArgumentFault {
                span: span.clone(),
                message: format!("`{name}` has no argument `{argument}`"),
                hint,
            });
        }
        index = closing(tokens, index).unwrap_or(index) + 1;
    }
    None
}
