//! The encodings of the output.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::base::{Keyword, base64};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Encoding {
    pub gzip: bool,
    pub base64: bool,
}

impl Keyword for Encoding {
    const WHAT: &'static str = "an encoding";
    const ALL: &'static [(&'static str, Self)] = &[
        ("plain", Self { gzip: false, base64: false }),
        ("base64", Self { gzip: false, base64: true }),
        ("gzip", Self { gzip: true, base64: false }),
        ("gzip+base64", Self { gzip: true, base64: true }),
    ];
}

impl Encoding {
    pub fn compressed_size(self, text: &str) -> Option<usize> {
        self.gzip.then(|| gzip(text).len())
    }

    /// What a file's name gets after its own extension.
    pub fn suffix(self) -> String {
        [(self.gzip, ".gz"), (self.base64, ".b64")].iter().filter(|(is_used, _)| *is_used).map(|(_, it)| *it).collect()
    }

    pub fn apply(self, text: String) -> Vec<u8> {
        let bytes = if self.gzip { gzip(&text) } else { text.into_bytes() };
        if self.base64 { base64::encode(bytes).into_bytes() } else { bytes }
    }
}

/// The header has no time and no name, so equal text gives equal bytes.
pub fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish()).expect("writing to memory cannot fail")
}
