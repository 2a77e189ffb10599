//! Base64 as Bottlerocket reads it: standard alphabet, padded, on one line.

use ::base64::engine::general_purpose::{GeneralPurpose, NO_PAD, STANDARD};
use ::base64::{Engine, alphabet};

pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    STANDARD.encode(bytes)
}

pub fn decode(text: &str) -> Option<Vec<u8>> {
    STANDARD.decode(text).ok()
}

pub fn decode_text(text: &str) -> Option<String> {
    String::from_utf8(decode(text)?).ok()
}

/// Decodes base64 that may be wrapped or indented.
pub fn decode_wrapped(text: &str) -> Option<Vec<u8>> {
    decode(&text.split_ascii_whitespace().collect::<String>())
}

/// Decodes as much of `text` as makes whole bytes. It has no padding, and may have been cut off anywhere.
pub fn decode_unpadded(text: &str) -> Option<Vec<u8>> {
    const LENIENT: GeneralPurpose =
        GeneralPurpose::new(&alphabet::STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));
    LENIENT.decode(text.get(..text.len() - usize::from(text.len() % 4 == 1))?).ok()
}
