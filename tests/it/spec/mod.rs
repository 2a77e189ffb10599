//! How a spec is loaded: its layers, templates and variables.

mod errors;
mod layers;
mod templates;
mod variables;
