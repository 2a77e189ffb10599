//! Looks through base64, gzip and percent-encoding, since none of them hides a secret.

use std::io::Read;

use flate2::read::MultiGzDecoder;
use percent_encoding::percent_decode_str;

use crate::base::base64;
use crate::base::limits::ENCODINGS;

/// Shorter base64 holds too little to be recognised as a secret.
const SHORTEST_BASE64: usize = 12;
/// All decoded texts together may be this many times as long as the text, so that gzip cannot make the search slow.
const GROWTH: usize = 64;

/// Whether `is_found` holds for `text`, or for anything that is encoded in it, whole or in part.
pub fn in_any_encoding(text: &str, is_found: impl Fn(&str) -> bool) -> bool {
    if is_found(text) {
        return true;
    }
    let mut room = text.len() * GROWTH;
    let mut layer = decoded_parts(text, &mut room);
    for _ in 0..ENCODINGS {
        if layer.iter().any(|text| is_found(text)) {
            return true;
        }
        layer = layer.iter().flat_map(|text| decoded_parts(text, &mut room)).collect();
    }
    false
}

/// Takes one layer of encoding off. `room` is the number of bytes that may still be decoded.
fn decoded_parts(text: &str, room: &mut usize) -> Vec<String> {
    let unescaped = percent_decode_str(text).decode_utf8_lossy();
    let unescaped = (unescaped != text).then(|| unescaped.as_bytes().to_vec());
    let parts: Vec<Vec<u8>> = match base64::decode_wrapped(text) {
        Some(whole) => vec![whole],
        None => base64_runs(text).iter().filter_map(|run| base64::decode_unpadded(run)).chain(unescaped).collect(),
    };
    let as_text = |bytes: Vec<u8>| {
        let mut unpacked = Vec::new();
        // Whatever comes before a fault or the limit is still searched.
        let _ = MultiGzDecoder::new(&bytes[..]).take(*room as u64).read_to_end(&mut unpacked);
        let bytes = if unpacked.is_empty() { bytes } else { unpacked };
        *room = room.checked_sub(bytes.len())?;
        // A script in Latin-1 is still text, but the bytes of a certificate are not.
        let is_text = bytes.iter().filter(|byte| !byte.is_ascii()).count() * 4 <= bytes.len();
        (is_text || str::from_utf8(&bytes).is_ok()).then(|| String::from_utf8_lossy(&bytes).into_owned())
    };
    parts.into_iter().filter(|bytes| !bytes.is_empty()).filter_map(as_text).collect()
}

/// The words that may be base64, without their padding. Lines that `base64` has wrapped are joined.
fn base64_runs(text: &str) -> Vec<String> {
    const WRAPPED_AT: [usize; 2] = [64, 76];
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || matches!(c, '+' | '/');
    let (mut runs, mut goes_on) = (Vec::<String>::new(), false);
    for line in text.lines().map(str::trim) {
        for word in line.split(|c| !is_base64(c)) {
            match runs.last_mut() {
                Some(run) if goes_on => run.push_str(word),
                _ if word.len() >= SHORTEST_BASE64 => runs.push(word.to_owned()),
                _ => {}
            }
            goes_on = false;
        }
        goes_on = line.rsplit(|c| !is_base64(c)).next().is_some_and(|last| WRAPPED_AT.contains(&last.len()));
    }
    runs
}
