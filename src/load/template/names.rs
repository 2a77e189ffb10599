//! A small template that uses each filter, test, function and component that another uses, once.
//! For each use of an unknown name, Tera would quote the whole line, which may be the whole file.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::scan::{Piece, Token, opens_component};

/// More than Tera has, so if any is unknown, one of these is.
const MAX_LINES: usize = 200;
const NO_FUNCTIONS: [&str; 9] = ["and", "or", "not", "in", "if", "elif", "else", "super", "for"];

pub fn sample(pieces: &[Piece<'_>]) -> String {
    let tags = pieces.iter().filter_map(|piece| match piece {
        Piece::Text(_) => None,
        Piece::Print(_, tokens) | Piece::Statement(_, tokens) => Some(&tokens[..]).filter(|it| !it.is_empty()),
    });
    let (definitions, others): (Vec<_>, Vec<_>) = tags.partition(|tokens| tokens[0].text == "component");
    let defined: HashSet<String> = definitions.iter().map(|tokens| dotted_name(&tokens[1..])).collect();
    let uses = others.into_iter().flat_map(|tokens| (0..tokens.len()).map(move |at| (tokens, at)));
    let lines: IndexSet<String> = uses.filter_map(|(tokens, at)| line(tokens, at, &defined)).collect();
    lines.into_iter().take(MAX_LINES).collect()
}

fn line(tokens: &[Token<'_>], at: usize, defined: &HashSet<String>) -> Option<String> {
    let before = |steps: usize| at.checked_sub(steps).map_or("", |earlier| tokens[earlier].text);
    let (name, is_call) = (tokens[at].text, tokens.get(at + 1).is_some_and(|next| next.text == "("));
    Some(match (before(2), before(1)) {
        ("", "include") if name.starts_with(['"', '\'', '`']) => format!("{{% include {name} %}}\n"),
        _ if opens_component(tokens, at) => {
            format!("{{{{ <{} /> }}}}\n", Some(dotted_name(&tokens[at + 1..])).filter(|it| !defined.contains(it))?)
        }
        _ if !tokens[at].is_name() || NO_FUNCTIONS.contains(&name) => return None,
        (_, "|") | ("", "filter") => format!("{{{{ 0 | {name} }}}}\n"),
        (_, "is") | ("is", "not") => format!("{{{{ 0 is {name} }}}}\n"),
        _ if is_call => format!("{{{{ {name}() }}}}\n"),
        _ => return None,
    })
}

fn dotted_name(tokens: &[Token<'_>]) -> String {
    let parts = tokens.iter().zip([false, true].into_iter().cycle());
    parts
        .take_while(|(token, is_dot)| if *is_dot { token.text == "." } else { token.is_name() })
        .map(|it| it.0.text)
        .collect()
}
