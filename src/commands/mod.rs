//! The pipeline, and what each command does with it. Flags and printing are in `cli`.

pub mod check;
pub mod explain;
pub mod import;
pub mod options;
pub mod pipeline;
#[cfg(feature = "probe")]
pub mod probe;
pub mod publish;
pub mod reference;
pub mod render;
