//! Reads YAML as data. The library's messages quote the input, so an error is only a line.

use serde::de::DeserializeOwned;

pub const PAST_LIMITS: &str = "this is nested too deep, or has too many values, documents or aliases";

pub struct NotYaml {
    pub line: Option<usize>,
    pub is_past_limits: bool,
}

/// Every document in `text` that is not empty. `no` and `0123` stay text, as in YAML 1.2.
pub fn documents<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, NotYaml> {
    let options = serde_saphyr::options! { strict_booleans: true, leading_zero_numbers_as_strings: true };
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| NotYaml {
        line: error.location().and_then(|at| usize::try_from(at.line()).ok()),
        is_past_limits: ["budget", "limit", "replay"]
            .iter()
            .any(|sign| error.without_snippet().to_string().contains(sign)),
    })
}
