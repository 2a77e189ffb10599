//! Reads each source once, and turns the expressions of a spec into text.

mod failure;
mod resolve;
pub mod stores;

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexSet;

pub use self::failure::Failure;
pub use self::resolve::{Access, Resolver, Slot};
pub use self::stores::StoreOptions;
use crate::input::{read_file, reason};
use crate::report::Code;
use crate::source::{Location, Stored};

pub type Fetched = Result<Arc<[u8]>, Failure>;

/// What has been read so far. One of these serves all the specs of a run.
#[derive(Default)]
pub struct Sources {
    fetched: HashMap<Location, Fetched>,
    /// What was asked for in a store, and is not fetched yet.
    wanted: IndexSet<Stored>,
}

impl Sources {
    /// Fetches, side by side, all that was asked for in stores so far.
    pub fn fetch_wanted(&mut self, options: &StoreOptions) {
        let wanted = std::mem::take(&mut self.wanted);
        let jobs = wanted.iter().map(|stored| (stored.clone(), ())).collect();
        let results = stores::side_by_side(jobs, options, async |clients, stored, ()| clients.fetch(stored).await);
        self.fetched.extend(wanted.into_iter().map(Location::Store).zip(results));
    }

    /// `None` for what is in a store, until [`Self::fetch_wanted`] has run.
    fn read(&mut self, location: &Location) -> Option<Fetched> {
        if let Some(fetched) = self.fetched.get(location) {
            return Some(fetched.clone());
        }
        let fetched = match location {
            Location::File(path) => read_file(path).map(Arc::from).map_err(|error| {
                let problem = format!("cannot be read: {}", reason(&error));
                Failure::new(Code::SourceNotFound, problem, "a path starts from the folder of the file that holds it")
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
