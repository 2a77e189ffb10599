//! Finds the parts of an expression that Tera tests for truth.
//!
//! In Tera, `if … else` binds loosest, then `or`, `and`, `not`, and the comparisons.

use std::ops::Range;

use super::scan::{Token, closing, component_end};

/// Operators that always give a boolean.
pub const COMPARISONS: [&str; 8] = ["==", "!=", "<", ">", "<=", ">=", "is", "in"];

/// The span of each tested part in the template, inner ones first. `is_condition` says whether the whole is tested.
pub fn tested(tokens: &[Token<'_>], is_condition: bool) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    in_list(tokens, is_condition, &mut found);
    found
}

/// Expressions with commas, argument names or the clauses of a comprehension between them.
fn in_list(tokens: &[Token<'_>], is_condition: bool, found: &mut Vec<Range<usize>>) {
    for (_, item) in split(tokens, &[",", ":", "=", "for"]) {
        for (keyword, clause) in split(item, &["if", "else"]) {
            let operands = split(clause, &["or", "and"]);
            for (index, (_, operand)) in operands.iter().enumerate() {
                // In `name or "default"`, the name is a value.
                let is_before_and = operands.get(index + 1).is_some_and(|(operator, _)| *operator == "and");
                in_operand(operand, is_condition || keyword == "if" || is_before_and, found);
            }
        }
    }
}

fn in_operand(tokens: &[Token<'_>], is_tested: bool, found: &mut Vec<Range<usize>>) {
    let negations = tokens.iter().take_while(|token| token.text == "not").count();
    let (tokens, is_tested) = (&tokens[negations..], is_tested || negations > 0);
    let Some((first, last)) = tokens.first().zip(tokens.last()) else { return };
    if first.text == "(" && closing(tokens, 0) == Some(tokens.len() - 1) {
        return in_list(&tokens[1..tokens.len() - 1], is_tested, found);
    }
    let mut index = 0;
    while index < tokens.len() {
        if let Some(end) = closing(tokens, index) {
            in_list(&tokens[index + 1..end], false, found);
            index = end;
        }
        index += 1;
    }
    if is_tested && split(tokens, &COMPARISONS).len() == 1 {
        found.push(first.span.start..last.span.end);
    }
}

/// Splits at the separators outside brackets and components. Each part comes with the separator before it.
fn split<'a>(tokens: &'a [Token<'a>], separators: &[&str]) -> Vec<(&'a str, &'a [Token<'a>])> {
    let (mut parts, mut separator, mut start, mut index) = (Vec::new(), "", 0, 0);
    while let Some(token) = tokens.get(index) {
        let is_field = index > 0 && matches!(tokens[index - 1].text, "." | "?.");
        if let Some(end) = closing(tokens, index).or_else(|| component_end(tokens, index)) {
            index = end;
        } else if separators.contains(&token.text) && !is_field {
            parts.push((separator, &tokens[start..index]));
            (separator, start) = (token.text, index + 1);
        }
        index += 1;
    }
    parts.push((separator, &tokens[start..]));
    parts
}
