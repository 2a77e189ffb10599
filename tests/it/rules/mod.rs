//! Findings, each with a faulty and a correct case. A new check gets its cases here.

mod al2023_image;
mod allowing;
pub mod bottlerocket;
mod committed_secrets;
mod every_os;
mod hybrid_nodes;
mod node_config;
pub mod node_files;
mod peers;
pub mod recorded_cases;
mod recorded_programs;
mod refusals;
mod services;
