//! What each command does. Flags and printing are in `cli`.

pub mod check;
pub mod diff;
pub mod explain;
pub mod import;
#[cfg(feature = "probe")]
pub mod probe;
pub mod publish;
pub mod reference;
pub mod render;
