//! Enums that users name with a word.

use super::choices;

/// A closed set of words, as the spec and the command line spell them.
pub trait Keyword: Copy + PartialEq + 'static {
    /// Completes the sentence "this is not …".
    const WHAT: &'static str;
    const ALL: &'static [(&'static str, Self)];

    fn words() -> Vec<&'static str> {
        Self::ALL.iter().map(|(word, _)| *word).collect()
    }

    fn word(self) -> &'static str {
        Self::ALL.iter().find(|(_, value)| *value == self).map_or("", |(word, _)| word)
    }

    fn parse(text: &str) -> Result<Self, String> {
        let found = Self::ALL.iter().find(|(word, _)| *word == text).map(|(_, value)| *value);
        found.ok_or_else(|| format!("this is not {}; {}", Self::WHAT, choices(text, &Self::words())))
    }
}
