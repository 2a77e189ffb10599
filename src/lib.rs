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

mod base64;
mod boot;
mod bottlerocket;
mod capi;
mod certificate;
mod charset;
mod check;
mod cli;
mod deliver;
mod digest;
mod document;
mod encoding;
mod explain;
mod expr;
mod fetch;
mod fields;
mod formats;
mod generated;
mod import;
mod input;
mod limits;
mod options;
mod origin;
mod pattern;
mod pipeline;
mod plan;
mod printable;
#[cfg(feature = "probe")]
mod probe;
#[cfg(test)]
mod properties;
mod publish;
mod registry;
mod render;
mod report;
mod runtime;
mod secret;
mod source;
mod spec;
mod suggest;
mod systems;
mod target;
mod template;
mod yaml;

pub use crate::check::check;
/// The `bootdata` binary. It is no part of the library's interface.
#[doc(hidden)]
pub use crate::cli::main as command_line;
pub use crate::input::Input;
pub use crate::options::{InvalidOption, Options};
pub use crate::render::{Rendered, render};
pub use crate::report::{Finding, Report, Severity};
