//! Reads and writes TOML.

pub mod read;
pub mod write;
