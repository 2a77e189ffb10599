//! The first stage: reads a spec, runs its templates and merges its layers.

pub mod formats;
pub mod input;
pub mod spec;
pub mod stray_tables;
pub mod template;
