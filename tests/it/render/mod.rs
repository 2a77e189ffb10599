//! What is written for a spec, on each OS and with each delivery.

mod blocks;
pub mod boot;
mod boot_files;
mod boot_order;
mod delivery;
pub mod eks_anywhere;
mod logins;
mod mirrors;
pub mod node_role;
mod passwords;
pub mod proxy;
mod random_specs;
pub mod systems;
mod trust;
