//! Tests against real programs, which `scripts/test-services` installs and starts.

mod action;
mod blocks;
mod boot_fetch;
mod chrony;
mod cis;
mod containerd;
mod controller;
mod disks;
mod docs;
mod explain;
mod first_boot;
mod fleet;
mod image;
mod join;
mod kubelet;
mod kubernetes;
mod management;
mod moto;
mod node;
mod node_role;
mod probe;
mod proxied_node;
mod proxy;
mod publish;
mod registries;
mod reports;
mod rules;
mod sops;
mod taplo;
mod templates;
mod terminal;
mod terraform;
mod validators;
mod vault;
mod verdicts;
mod web;

/// Panics if the variable is not set, so that a test cannot pass without its program.
fn provided(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set; run scripts/test-services"))
}

fn tool(name: &str) -> String {
    format!("{}/bin/{name}", provided("BOOTDATA_TEST_TOOLS"))
}

/// A file of the Debian packages, which are unpacked and not installed.
fn debian(path: &str) -> String {
    format!("{}/{path}", provided("BOOTDATA_TEST_DEBIAN"))
}
