//! No input makes a secret appear, or takes a run past its limits.

mod hidden_secrets;
pub mod hostile_input;
mod leaks;
mod limits;
