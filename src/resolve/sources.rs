//! Reads each source once, however many values and specs name it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use indexmap::IndexMap;

use crate::base::{HostSystem, Memo, ReadError};
use crate::model::source::{Location, Source};
use crate::report::{Code, Problem};
use crate::stores::{self, Access, Fetched, StoreOptions};

type Fetch<'a> = Box<dyn FnMut(&Wanted) -> Vec<Fetched> + 'a>;

/// The addresses to fetch, each with the first source that named it.
pub type Wanted = IndexMap<Access, Source>;

/// The sources of a run, and the way to fetch those that are in stores. One of these serves all its specs.
pub struct Sources<'a> {
    pub reader: SourceReader<'a>,
    /// Gives one result for each wanted address.
    fetch: Fetch<'a>,
}

/// The content of the sources that were read so far. Specs that are resolved concurrently share it.
pub struct SourceReader<'a> {
    system: &'a dyn HostSystem,
    local: Memo<Location, Fetched>,
    fetched: HashMap<Access, Fetched>,
    wanted: Mutex<Wanted>,
    /// Whether a value from a source is secret even where the spec says `secret = false`.
    pub are_always_secret: bool,
    /// Whether a secret in a file is read even by a run that reads no other, if that file is there.
    pub reads_secret_files: bool,
}

impl<'a> Sources<'a> {
    /// All calls to stores share one deadline, which starts with the first.
    pub fn new(system: &'a dyn HostSystem, options: StoreOptions) -> Self {
        let mut deadline = None;
        Self::fetched_by(system, move |wanted| {
            stores::fetch_all(wanted.keys(), *deadline.get_or_insert_with(|| options.start()))
        })
    }

    pub fn fetched_by(system: &'a dyn HostSystem, fetch: impl FnMut(&Wanted) -> Vec<Fetched> + 'a) -> Self {
        let (local, fetched, wanted, are_always_secret, reads_secret_files) = Default::default();
        let reader = SourceReader { system, local, fetched, wanted, are_always_secret, reads_secret_files };
        Self { reader, fetch: Box::new(fetch) }
    }

    /// Returns whether anything was wanted.
    pub fn fetch_wanted(&mut self) -> bool {
        let wanted = std::mem::take(self.reader.wanted.get_mut().unwrap_or_else(PoisonError::into_inner));
        let results = if wanted.is_empty() { return false } else { (self.fetch)(&wanted) };
        self.reader.fetched.extend(wanted.into_keys().zip(results));
        true
    }
}

impl SourceReader<'_> {
    /// Marks a source in a store for the next [`Sources::fetch_wanted`].
    pub(super) fn want(&self, source: &Source, stores: &StoreOptions) {
        if let Location::Store(address) = &source.location {
            let mut wanted = self.wanted.lock().unwrap_or_else(PoisonError::into_inner);
            wanted.entry(stores.access(address)).or_insert_with(|| source.clone());
        }
    }

    /// Returns `None` for what is in a store and has not been fetched.
    pub(super) fn read(&self, location: &Location, stores: &StoreOptions) -> Option<Fetched> {
        let once =
            |read: &dyn Fn() -> Result<Vec<u8>, Problem>| self.local.get(location.clone(), || read().map(Arc::from));
        match location {
            Location::Store(address) => self.fetched.get(&stores.access(address)).cloned(),
            Location::File(path) => Some(once(&|| self.system.read(path).map_err(failure))),
            Location::Environment(name) => Some(once(&|| {
                let hint = || format!("export `{name}` before running this");
                self.system
                    .variable(name)
                    .map_err(failure)?
                    .ok_or_else(|| Problem::new(Code::SourceNotFound, "is not set", hint()))
            })),
        }
    }
}

fn failure(error: ReadError) -> Problem {
    let (code, hint) = match error {
        ReadError::Failed(_) => {
            (Code::SourceNotFound, "a path starts from the folder of the spec that holds it, or that uses its variable")
        }
        ReadError::Forbidden(_) => {
            (Code::SourceForbidden, "put the value into a Secret, and name that as `k8s://./NAME`")
        }
    };
    Problem::new(code, format!("cannot be read: {error}"), hint)
}
