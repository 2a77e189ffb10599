//! Where `render` writes, and who owns each file.

mod files;
pub mod fleets;
mod trees;
