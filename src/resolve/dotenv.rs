//! SOPS takes all that follows the `=` of a `.env` file as the value, unlike the programs for which people write them.

use crate::model::ValueRole;
use crate::model::fields::Fields;
use crate::model::source::Source;
use crate::report::{Code, Problem};
use crate::secret::names_a_secret;

/// Looks at the field that `source` picks, or else at the fields of its login.
pub fn problem_in(content: &[u8], source: &Source, role: ValueRole) -> Option<Problem> {
    let text = String::from_utf8_lossy(content);
    match Fields::parse(&text, source.spelling()) {
        Ok(fields) if source.field.is_none() && role == ValueRole::Login => {
            let of_login = fields.names().filter(|name| name.eq_ignore_ascii_case("username") || names_a_secret(name));
            of_login.filter_map(|name| fields.text(name)).find_map(problem_in_value)
        }
        _ => problem_in_value(&text),
    }
}

fn problem_in_value(value: &str) -> Option<Problem> {
    let (message, hint) = if is_quoted(value) {
        (
            "has quotes around a value, which SOPS keeps as part of that value in a `.env` file",
            "write it without quotes in a `.env` file; keep a value that really has them in YAML or JSON",
        )
    } else if value.ends_with('\r') {
        (
            "had Windows line ends when it was encrypted, so SOPS keeps a carriage return in each value",
            "decrypt it, save it with LF line ends, and encrypt it again",
        )
    } else {
        return None;
    };
    Some(Problem::new(Code::SourceContent, message, hint))
}

/// A comment may follow the quotes.
fn is_quoted(value: &str) -> bool {
    let is_end = |rest: &str| rest.is_empty() || rest.trim_start().starts_with('#');
    ['"', '\'']
        .into_iter()
        .any(|quote| value.trim().strip_prefix(quote).is_some_and(|rest| rest.split(quote).skip(1).any(is_end)))
}
