//! Turns a TOML spec of a node's registries and settings into user data for Bottlerocket or another
//! node OS, and reports beforehand what would stop the boot or send a pull to the wrong place.
//!
//! ```
//! use bootdata::{Input, Options};
//!
//! let spec = Input::memory("node.toml", r#"mirrors."docker.io" = "harbor.example.com/hub""#);
//! let rendered = bootdata::render(&spec, &Options::default().variant("aws-k8s-1.33")?)?;
//! assert!(str::from_utf8(rendered.bytes())?.contains("https://harbor.example.com/v2/hub"));
//!
//! let user_data = Input::memory("user-data.toml", "[settings.kubernetes]\nmaxPods = 58\n");
//! let report = bootdata::check(&user_data, &Options::default());
//! assert_eq!(report.findings()[0].code(), "unknown-setting");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod base;
mod capi;
mod cli;
mod commands;
mod deliver;
mod discover;
mod document;
mod inspect;
mod load;
mod model;
mod os;
mod output;
mod pipeline;
mod plan;
mod policy;
#[cfg(test)]
mod properties;
mod report;
mod request;
mod resolve;
mod secret;
mod source;
mod stores;
mod terraform;

/// The `bootdata` binary. It is no part of the library's interface.
#[doc(hidden)]
pub use crate::cli::main as command_line;
pub use crate::commands::check::check;
pub use crate::commands::render::{Rendered, render};
pub use crate::load::Input;
pub use crate::report::{Finding, Report, Severity};
pub use crate::request::{InvalidOption, Options};
