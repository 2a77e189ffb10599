//! Base64 as Bottlerocket reads it: standard alphabet, padded, on one line.

use ::base64::Engine;
use ::base64::engine::general_purpose::STANDARD;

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
