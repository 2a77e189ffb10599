//! How user data is found in files and folders. A new host format gets its cases here.

mod coverage;
mod every_command;
pub mod files;
mod folders;
pub mod host_files;
mod node_files;
mod own_module;
mod owners;
mod plans;
pub mod stacks;
