//! The one integration test binary. Tests under `services` need real programs and are ignored
//! unless `scripts/test-services` runs them.
#![allow(clippy::unwrap_used)]

mod allowing;
mod blocks;
mod boot;
mod boot_order;
mod capi;
mod check_cases;
mod check_files;
mod check_folders;
mod check_hosts;
mod check_plans;
mod check_rules;
mod check_services;
mod delivery;
mod diff;
mod eks_anywhere;
mod every_os;
mod examples;
mod explain;
mod faults;
mod fleet;
mod fleet_output;
mod hidden_secrets;
mod import;
mod layers;
mod layout;
mod leaks;
mod limits;
mod logins;
mod manual;
mod mirrors;
mod node_config;
mod node_model;
mod node_role;
mod output;
mod passwords;
mod peers;
mod pointers;
mod promises;
mod proxy;
mod random_specs;
mod refusals;
mod rules;
mod sources;
mod spec_errors;
mod stores;
mod stub;
mod support;
mod systems;
mod templates;
mod terraform;
mod trees;
mod trust;
mod variables;

#[cfg(feature = "ssm")]
mod publish;
#[cfg(feature = "secretsmanager")]
mod secrets_manager;
#[cfg(all(feature = "probe", feature = "ssm", feature = "vault", feature = "controller"))]
mod services;
