//! Reads the user data and node files that people already have.

pub mod containerd_files;
pub mod finished;
pub mod node_class;
pub mod unwrap;
pub mod user_data;
