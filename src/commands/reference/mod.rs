//! The files that are made from the code's own tables: JSON Schemas and reference pages.

pub mod pages;
pub mod schema;
