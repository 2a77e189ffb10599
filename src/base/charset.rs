//! Turns the bytes of a text file into text, as editors and PowerShell save it.

/// What had to be undone to read a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Charset {
    Utf8,
    Utf8WithMark,
    Utf16,
}

#[derive(Debug, PartialEq, Eq)]
pub struct NotText {
    line: usize,
}

impl std::fmt::Display for NotText {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "line {} is not UTF-8 or UTF-16 text", self.line)
    }
}

pub fn decode(bytes: &[u8]) -> Result<(String, Charset), NotText> {
    match bytes {
        [0xEF, 0xBB, 0xBF, rest @ ..] => Ok((utf8(rest)?, Charset::Utf8WithMark)),
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [1..=127, 0, 1..=127, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0, 1..=127, 0, 1..=127, ..] => utf16(bytes, u16::from_be_bytes),
        _ => Ok((utf8(bytes)?, Charset::Utf8)),
    }
}

fn utf8(bytes: &[u8]) -> Result<String, NotText> {
    std::str::from_utf8(bytes).map(str::to_owned).map_err(|error| after(&bytes[..error.valid_up_to()]))
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<(String, Charset), NotText> {
    let (pairs, odd_byte) = bytes.as_chunks::<2>();
    let mut text = String::new();
    for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(decoded.map_err(|_| after(text.as_bytes()))?);
    }
    if odd_byte.is_empty() { Ok((text, Charset::Utf16)) } else { Err(after(text.as_bytes())) }
}

fn after(valid: &[u8]) -> NotText {
    NotText { line: valid.iter().filter(|byte| **byte == b'\n').count() + 1 }
}
