//! Reads each source once, and turns the expressions of a spec into text.

#[cfg(feature = "secretsmanager")]
mod aws;
mod resolve;
#[cfg(feature = "secretsmanager")]
mod secrets_manager;
mod stores;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexSet;

pub use self::resolve::{Resolver, Slot};
use crate::input::{read_file, reason};
use crate::report::Code;
use crate::source::{Location, Source, Stored};

/// How the stores are reached.
#[derive(Clone, Debug)]
pub struct StoreOptions {
    pub region: Option<String>,
    pub profile: Option<String>,
    pub role_arn: Option<String>,
    /// For all secrets together, logging in included.
    pub deadline: Duration,
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self { region: None, profile: None, role_arn: None, deadline: Duration::from_secs(20) }
    }
}

#[derive(Clone, Debug)]
pub struct Failure {
    code: Code,
    /// Completes the sentence "SOURCE …".
    problem: String,
    hint: String,
}

impl Failure {
    fn new(code: Code, problem: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { code, problem: problem.into(), hint: hint.into() }
    }
}

type Fetched = Result<Arc<[u8]>, Failure>;

/// What has been read so far. One of these serves all the specs of a run.
#[derive(Default)]
pub struct Sources {
    fetched: HashMap<Location, Fetched>,
}

impl Sources {
    /// Fetches, side by side, those of `sources` that are in a store.
    pub fn prefetch<'a>(
        &mut self,
        sources: impl IntoIterator<Item = &'a Source>,
        options: &StoreOptions,
    ) {
        let wanted: IndexSet<&Stored> = sources
            .into_iter()
            .filter_map(|source| match &source.location {
                Location::Store(stored) if !self.fetched.contains_key(&source.location) => {
                    Some(stored)
                }
                _ => None,
            })
            .collect();
        if !wanted.is_empty() {
            let fetched = stores::fetch_all(wanted.into_iter().cloned().collect(), options);
            self.fetched.extend(
                fetched.into_iter().map(|(stored, result)| (Location::Store(stored), result)),
            );
        }
    }

    /// `None` for a store that was not prefetched.
    fn read(&mut self, location: &Location) -> Option<Fetched> {
        if let Some(fetched) = self.fetched.get(location) {
            return Some(fetched.clone());
        }
        let fetched = match location {
            Location::File(path) => read_file(path).map(Arc::from).map_err(|error| {
                let problem = format!("cannot be read: {}", reason(&error));
                Failure::new(
                    Code::SourceNotFound,
                    problem,
                    "a path starts from the folder of the file that holds it",
                )
            }),
            Location::Environment(name) => match std::env::var_os(name) {
                Some(value) => Ok(value.as_encoded_bytes().into()),
                None => Err(Failure::new(
                    Code::SourceNotFound,
                    "is not set",
                    format!("export `{name}` before running this"),
                )),
            },
            Location::Store(_) => return None,
        };
        self.fetched.insert(location.clone(), fetched.clone());
        Some(fetched)
    }
}
