//! Turns the bytes of a text file into text, as editors and PowerShell save it.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// Returns the text and its encoding. The error names the first line that is not text.
pub fn decode(bytes: &[u8]) -> Result<(String, &'static Encoding), String> {
    // A byte-order mark overrides this. UTF-16 without one is promised to work, and the library does not detect it.
    let assumed = match bytes {
        [1..=127, 0, 1..=127, 0, ..] => UTF_16LE,
        [0, 1..=127, 0, 1..=127, ..] => UTF_16BE,
        _ => UTF_8,
    };
    let (text, encoding, has_errors) = assumed.decode(bytes);
    match text.lines().position(|line| has_errors && line.contains(char::REPLACEMENT_CHARACTER)) {
        Some(index) => Err(format!("line {} is not UTF-8 or UTF-16 text", index + 1)),
        None => Ok((text.into_owned(), encoding)),
    }
}
