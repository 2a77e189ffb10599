//! The terms that specs and user data are made of, and their parsers.

pub mod certificate;
pub mod encoding;
pub mod expr;
pub mod fields;
pub mod form;
pub mod lifetime;
pub mod registry;
pub mod settings;
pub mod source;
pub mod target;
pub mod value_role;
pub mod variant;
pub mod version;
