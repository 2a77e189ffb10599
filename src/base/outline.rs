//! An outline is a text in which a marker stands for each part that is not known.
//!
//! The marker holds the expression that gives the part, so equal outlines give equal texts if their expressions do.
//! It has only letters and digits, which every format writes as they are. It may hold a secret, so it is never shown.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex_lite::Captures;

use super::{Pattern, pattern};

const PREFIX: &str = "bdunknown";

static MARKER: LazyLock<Pattern> = LazyLock::new(|| pattern(r"bdunknown((?:[0-9a-f]{2})*)x"));

/// The marker of the part that `expression` gives.
pub fn marker(expression: &str) -> String {
    let digits: String = expression.bytes().map(|byte| format!("{byte:02x}")).collect();
    format!("{PREFIX}{digits}x")
}

pub fn has_marker(text: &str) -> bool {
    text.contains(PREFIX) && MARKER.is_match(text)
}

/// The expression of each marker in `text`.
pub fn expressions(text: &str) -> Vec<String> {
    if has_marker(text) { MARKER.captures_iter(text).map(|marker| expression(&marker)).collect() } else { Vec::new() }
}

/// Whether nothing of `text` is known.
pub fn is_only_markers(text: &str) -> bool {
    has_marker(text) && MARKER.split(text).all(str::is_empty)
}

/// The expressions of `text` as one, if nothing of it is known.
pub fn as_expression(text: &str) -> Option<String> {
    is_only_markers(text).then(|| expressions(text).concat())
}

/// `text` with what `replace` makes of each expression in place of its marker.
pub fn replaced(text: &str, mut replace: impl FnMut(&str) -> String) -> String {
    if !text.contains(PREFIX) {
        return text.to_owned();
    }
    MARKER.replace_all(text, |marker: &Captures<'_>| replace(&expression(marker))).into_owned()
}

/// Whether two outlines that differ may still give the same text. One expression gives the same result in both.
pub fn may_be_equal(first: &str, second: &str) -> bool {
    let [our_names, their_names] = [first, second].map(|text| HashSet::<String>::from_iter(expressions(text)));
    if our_names == their_names || has_unexplained_line(first, second) || has_unexplained_line(second, first) {
        return false;
    }
    let (mut ours, mut theirs) = (&tokens(first)[..], &tokens(second)[..]);
    while let ([our_start, our_rest @ ..], [their_start, their_rest @ ..]) = (ours, theirs)
        && our_start == their_start
    {
        (ours, theirs) = (our_rest, their_rest);
    }
    while let ([our_rest @ .., our_end], [their_rest @ .., their_end]) = (ours, theirs)
        && our_end == their_end
    {
        (ours, theirs) = (our_rest, their_rest);
    }
    let [first, second] = [ours, theirs].map(<[&str]>::concat);
    let [ours, theirs] = [&first, &second].map(|text| Vec::from_iter(MARKER.split(text)));
    match (&ours[..], &theirs[..]) {
        ([known], pieces) | (pieces, [known]) => has_pieces(known, pieces),
        // Neither starts like the other, so a marker must stand first in one of them. The same holds for their ends.
        _ => [ours.first(), theirs.first()].contains(&Some(&"")) && [ours.last(), theirs.last()].contains(&Some(&"")),
    }
}

/// Whether `text` has a known line that `other` lacks, and that no marker of its own can give.
fn has_unexplained_line(text: &str, other: &str) -> bool {
    let [ours, theirs] = [text, other].map(|text| HashSet::<&str>::from_iter(text.lines()));
    ours.difference(&theirs).any(|line| !has_marker(line)) && !theirs.difference(&ours).any(|line| has_marker(line))
}

/// Each marker, and each character between them.
fn tokens(text: &str) -> Vec<&str> {
    let (mut tokens, mut at) = (Vec::new(), 0);
    for marker in MARKER.find_iter(text) {
        tokens.extend(text[at..marker.start()].split_inclusive(|_| true).chain([marker.as_str()]));
        at = marker.end();
    }
    tokens.extend(text[at..].split_inclusive(|_| true));
    tokens
}

/// Whether `text` is made of `pieces`, with anything between them.
fn has_pieces(text: &str, pieces: &[&str]) -> bool {
    let [start, middle @ .., end] = pieces else { return false };
    let between = text.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    between.is_some_and(|text| middle.iter().try_fold(text, |rest, piece| Some(rest.split_once(piece)?.1)).is_some())
}

fn expression(marker: &Captures<'_>) -> String {
    let digits = &marker[1];
    let bytes = (0..digits.len()).step_by(2).filter_map(|at| u8::from_str_radix(&digits[at..at + 2], 16).ok());
    String::from_utf8_lossy(&Vec::from_iter(bytes)).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_known_parts_decide_whether_outlines_may_be_equal() {
        let outline = |text: &str| text.replace('A', &marker("a")).replace('B', &marker("b é"));
        assert_eq!(expressions(&outline("1A2B")), ["a", "b é"]);
        for (first, second, expected) in [
            ("A", "B", true),
            ("A", "text", true),
            ("u:A@old", "u:pw@old", true),
            ("u:A@old", "u:pw@new", false),
            ("u:A@old", "u:B@new", false),
            ("u:A@old", "u:A@old2", false),
            ("A-A", "A+A", false),
            ("xAx", "x", false),
            ("A or A", "A or A or A", false),
            ("A,", "A,B", true),
            ("A,", "A,B,", false),
            ("1\nA\n", "1\nA\n2\nB", false),
            ("1\nA\n", "1\n2\n3\n", true),
        ] {
            assert_eq!(may_be_equal(&outline(first), &outline(second)), expected, "{first} {second}");
        }
    }
}
