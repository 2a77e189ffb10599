//! Kubernetes quantities, such as `250m` and `1.5Gi`. Bottlerocket's own rule for them is looser.

use crate::document::Node;

#[rustfmt::skip]
const SUFFIXES: [(&str, f64); 15] = [
    ("Ki", 1024.0), ("Mi", 1_048_576.0), ("Gi", 1_073_741_824.0), ("Ti", (1_u64 << 40) as f64),
    ("Pi", (1_u64 << 50) as f64), ("Ei", (1_u64 << 60) as f64),
    ("n", 1e-9), ("u", 1e-6), ("m", 1e-3), ("k", 1e3), ("M", 1e6), ("G", 1e9), ("T", 1e12), ("P", 1e15), ("E", 1e18),
];

/// Returns `None` for a value that is not known or is a percentage. The error is a hint.
pub fn of(value: &Node) -> Option<Result<f64, &'static str>> {
    let text = value.expose().filter(|text| !text.ends_with('%'))?;
    let scaled = SUFFIXES.iter().find_map(|(suffix, size)| Some((text.strip_suffix(suffix)?, *size)));
    let (number, size) = scaled.unwrap_or((text, 1.0));
    let hint = if text.ends_with('K') {
        "a thousand is `k`, and 1024 is `Ki`"
    } else {
        "write a number and a unit, such as `512Mi`"
    };
    Some(number.parse::<f64>().map(|number| number * size).map_err(|_| hint))
}

pub fn known(value: &Node) -> Option<f64> {
    of(value)?.ok()
}
