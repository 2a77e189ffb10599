//! Turns the bytes of a text file into text, as editors and PowerShell save it.

use encoding_rs::{Encoding, UTF_8};

/// Returns the text and its encoding, which is UTF-8 unless a byte-order mark names another.
/// The error names the first line that is not text.
pub fn decode(bytes: &[u8]) -> Result<(String, &'static Encoding), String> {
    let (text, encoding, has_errors) = UTF_8.decode(bytes);
    let first_line_with = |c: char| text.find(c).map(|at| text[..at].matches('\n').count() + 1);
    match (first_line_with('\0'), first_line_with(char::REPLACEMENT_CHARACTER)) {
        (Some(line), _) => Err(format!(
            "line {line} has a NUL byte, so this is binary or is UTF-16 without a byte-order mark; save it as UTF-8"
        )),
        (None, Some(line)) if has_errors => Err(format!("line {line} is not UTF-8 or UTF-16 text")),
        _ => Ok((text.into_owned(), encoding)),
    }
}
