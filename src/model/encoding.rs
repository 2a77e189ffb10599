//! The encodings of the output.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::base::{Keyword, base64};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Encoding {
    #[default]
    Plain,
    Base64,
    Gzip,
    #[strum(serialize = "gzip+base64")]
    GzipBase64,
}

impl Keyword for Encoding {
    const WHAT: &'static str = "an encoding";
}

impl Encoding {
    pub fn has_gzip(self) -> bool {
        matches!(self, Self::Gzip | Self::GzipBase64)
    }

    pub fn has_base64(self) -> bool {
        matches!(self, Self::Base64 | Self::GzipBase64)
    }

    pub fn compressed_size(self, text: &str) -> Option<usize> {
        self.has_gzip().then(|| gzip(text).len())
    }

    /// What a file's name gets after its own extension.
    pub fn suffix(self) -> String {
        [(self.has_gzip(), ".gz"), (self.has_base64(), ".b64")]
            .iter()
            .filter(|(is_used, _)| *is_used)
            .map(|(_, it)| *it)
            .collect()
    }

    pub fn apply(self, text: String) -> Vec<u8> {
        let bytes = if self.has_gzip() { gzip(&text) } else { text.into_bytes() };
        if self.has_base64() { base64::encode(bytes).into_bytes() } else { bytes }
    }
}

/// The header has no time and no name, so equal text gives equal bytes.
pub fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish()).expect("writing to memory cannot fail")
}
