//! The first stage: reads a spec, runs its templates and merges its layers.

mod cache;
pub mod fleet;
pub mod formats;
mod input;
pub mod placeholders;
pub mod spec;
pub mod stray_tables;
pub mod tables;
pub mod template;

pub use self::input::Input;
pub use self::spec::{LoadOptions, Spec};
