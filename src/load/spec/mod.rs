//! Specs: their keys, and how files become one merged document.

pub mod keys;
pub mod layer;
mod load;
mod merge;
mod reference;

pub use self::load::{LoadOptions, Spec, load};
