//! Helpers that know nothing of registries or nodes.

pub mod base64;
pub mod charset;
pub mod digest;
pub mod limits;
pub mod pattern;
pub mod printable;
pub mod suggest;
