//! Reads each source once, and turns the expressions of a spec into text.

mod resolver;
mod unresolved;

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexSet;

pub use self::resolver::{ReadScope, Resolver};
pub use self::unresolved::{FullyResolved, Unresolved};
use crate::load::input::{read_file, reason};
use crate::model::source::{Location, StoreAddress};
use crate::report::Code;
use crate::stores::{self, Deadline, Failure, Fetched, StoreOptions};

/// What has been read so far. One of these serves all the specs of a run.
#[derive(Default)]
pub struct Sources {
    fetched: HashMap<Location, Fetched>,
    /// What was asked for in a store, and is not fetched yet.
    wanted: IndexSet<StoreAddress>,
    /// For a tenant's spec: no file and no variable is read.
    is_sealed: bool,
    /// Set by the first call to a store, and shared by all later ones.
    deadline: Option<Deadline>,
}

/// For a spec whose stores are read by another process.
#[cfg(feature = "controller")]
impl Sources {
    pub fn sealed() -> Self {
        Self { is_sealed: true, ..Self::default() }
    }

    pub fn take_wanted(&mut self) -> IndexSet<StoreAddress> {
        std::mem::take(&mut self.wanted)
    }

    pub fn supply(&mut self, stored: StoreAddress, bytes: Vec<u8>) {
        self.fetched.insert(Location::Store(stored), Ok(bytes.into()));
    }
}

impl Sources {
    /// Fetches, concurrently, all that was asked for in stores so far.
    pub fn fetch_wanted(&mut self, options: &StoreOptions) {
        let wanted = std::mem::take(&mut self.wanted);
        if wanted.is_empty() {
            return;
        }
        let deadline = *self.deadline.get_or_insert_with(|| options.start());
        let jobs = wanted.iter().map(|stored| (stored.clone(), ())).collect();
        let results =
            stores::run_concurrently(jobs, options, deadline, async |clients, stored, ()| clients.fetch(stored).await);
        self.fetched.extend(wanted.into_iter().map(Location::Store).zip(results));
    }

    /// `None` for what is in a store, until [`Self::fetch_wanted`] has run.
    fn read(&mut self, location: &Location) -> Option<Fetched> {
        if let Some(fetched) = self.fetched.get(location) {
            return Some(fetched.clone());
        }
        let fetched = match location {
            Location::File(_) | Location::Environment(_) if self.is_sealed => Err(Failure::new(
                Code::SourceForbidden,
                "is a file or a variable of the controller, which no spec may read",
                "put it into a Secret, and name that as `k8s://./NAME`",
            )),
            Location::File(path) => read_file(path).map(Arc::from).map_err(|error| {
                let problem = format!("cannot be read: {}", reason(&error));
                Failure::new(
                    Code::SourceNotFound,
                    problem,
                    "a path starts from the folder of the spec that holds it, or that uses its variable",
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
            Location::Store(stored) => {
                self.wanted.insert(stored.clone());
                return None;
            }
        };
        self.fetched.insert(location.clone(), fetched.clone());
        Some(fetched)
    }
}
