//! Enums that users name with a word.

use strum::VariantArray;

use super::choices;

/// A closed set of words, as the spec and the command line spell them. `strum` derives the words.
pub trait Keyword: VariantArray + Copy + Into<&'static str> {
    /// Completes the sentence "this is not …".
    const WHAT: &'static str;

    fn words() -> Vec<&'static str> {
        Self::VARIANTS.iter().map(|value| value.word()).collect()
    }

    fn word(self) -> &'static str {
        self.into()
    }

    fn parse(text: &str) -> Result<Self, String> {
        let found = Self::VARIANTS.iter().copied().find(|value| value.word() == text);
        found.ok_or_else(|| format!("this is not {}; {}", Self::WHAT, choices(text, &Self::words())))
    }
}
