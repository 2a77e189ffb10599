//! The manual, the examples and the promises are true.

pub mod examples;
mod layout;
pub mod manual;
mod promises;
pub mod rule_pages;
