//! SHA-256, in hexadecimal.

use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Returns a digest against which nobody can test a guess without `key`.
pub fn keyed(key: &[u8], bytes: &[u8]) -> String {
    let mac = <Hmac<Sha256> as KeyInit>::new_from_slice(key).expect("HMAC takes a key of any length");
    sha256(mac.chain_update(bytes).finalize().into_bytes())
}
