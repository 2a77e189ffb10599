//! Comparisons such as `airgap == true` that cannot hold, because the value is the text `true`.

use std::ops::Range;

use tera::Value;

use super::scan::Token;
use crate::base::Keyword;

/// What an operand is tested to be equal to.
#[derive(Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum ComparedLiteral {
    Boolean,
    Number,
    /// A text that spells a boolean or a number.
    Spelling,
    Other,
}

impl Keyword for ComparedLiteral {
    const WHAT: &'static str = "a kind of literal";
}

impl ComparedLiteral {
    /// `operand` is the range of a variable among the tokens of an expression.
    pub fn beside(tokens: &[Token<'_>], operand: &Range<usize>) -> Self {
        let text = |index: Option<usize>| index.and_then(|index| tokens.get(index)).map_or("", |token| token.text);
        let (before, after) = (|steps| text(operand.start.checked_sub(steps)), |steps| text(Some(operand.end + steps)));
        let is_equality = |word: &str| matches!(word, "==" | "!=");
        // An expression that reads the value twice may test both of its forms.
        let name = text(Some(operand.start));
        if tokens.iter().filter(|token| token.text == name).count() > 1 || after(0) == "|" || before(1) == "~" {
            Self::Other
        } else if is_equality(after(0)) && !matches!(after(2), "|" | "~") {
            Self::of(after(1))
        } else if is_equality(before(1)) && after(0) != "~" && before(3) != "~" {
            Self::of(before(2))
        } else {
            Self::Other
        }
    }

    fn of(token: &str) -> Self {
        let unquoted = token.trim_matches(['"', '\'', '`']);
        match unquoted {
            _ if !is_number(unquoted) && !matches!(unquoted, "true" | "false" | "True" | "False") => Self::Other,
            _ if unquoted != token => Self::Spelling,
            _ if is_number(unquoted) => Self::Number,
            _ => Self::Boolean,
        }
    }

    /// Whether `value` was probably meant to be of this kind, and is not.
    pub fn is_missed_by(self, value: &Value) -> bool {
        match self {
            Self::Boolean => value.as_str().is_some_and(|text| !text.is_empty()),
            Self::Number => value.as_str().is_some_and(is_number),
            Self::Spelling => value.is_number() || value.is_bool(),
            Self::Other => false,
        }
    }
}

fn is_number(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit()) && text.parse::<f64>().is_ok()
}
