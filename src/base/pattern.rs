//! Regular expressions that are written in the program.

use regex_lite::Regex;

/// Panics on a faulty `source`, so it must never come from input.
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a constant")
}
