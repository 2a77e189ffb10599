//! The lines of a text, with their places.

use std::ops::Range;

/// Each line with its line end, and its place in `text`.
pub fn line_spans(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    text.split_inclusive('\n').scan(0, |at, line| {
        *at += line.len();
        Some((*at - line.len()..*at, line))
    })
}
