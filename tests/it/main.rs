//! The one integration test binary. Each folder says in its `mod.rs` which cases belong there. The tests under `real`
//! need real programs, and are ignored unless `scripts/test-services` runs them.
#![allow(clippy::unwrap_used)]

mod commands;
mod discover;
mod docs;
mod output;
mod policy;
mod render;
mod rules;
mod safety;
mod spec;
mod stores;
mod support;

#[cfg(all(feature = "probe", feature = "ssm", feature = "vault", feature = "controller"))]
mod real;
