//! Findings, each with a faulty and a correct case. A new check gets its cases here.

mod allowing;
pub mod bottlerocket;
mod every_os;
mod node_config;
mod peers;
pub mod recorded_cases;
mod refusals;
mod services;
