//! Sources and secret stores, as far as a stand-in can show. The real ones are in `real`.

mod failures;
mod pointers;
#[cfg(feature = "secretsmanager")]
mod secrets_manager;
mod sources;
