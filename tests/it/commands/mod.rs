//! What one command does with its result: its flags, its output and its exit status.

mod capi;
mod config;
mod diff;
pub mod explain;
mod explain_settings;
mod explain_unused;
pub mod fleet;
mod import;
#[cfg(feature = "ssm")]
mod publish;
mod terraform;
