//! The pipeline, and what each command does with it. Flags and printing are in `cli`.

pub mod check;
pub mod consumer;
pub mod diff;
pub mod explain;
pub mod import;
pub mod members;
mod options;
pub mod pipeline;
#[cfg(feature = "probe")]
pub mod probe;
pub mod publish;
pub mod reference;
pub mod render;

pub(crate) use self::options::FleetFlags;
pub use self::options::{InvalidOption, Options};
