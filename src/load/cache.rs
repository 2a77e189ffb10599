//! What the specs of one run share, so that each file is parsed once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::spec::layer::ParsedLayer;
use super::template::Compiled;
use super::template::variables::VariableSet;
use crate::base::Memo;
use crate::report::Findings;

/// A parsed file, with what was found in it.
type Cached<T> = Arc<(T, Findings)>;

/// Each entry is kept under the name of its file.
#[derive(Default)]
pub struct LoadCache {
    pub(super) layers: Memo<String, Cached<ParsedLayer>>,
    pub(super) variables: Memo<String, Cached<Option<Arc<VariableSet>>>>,
    /// A template has state while it runs, so each thread takes one for itself and then gives it back.
    templates: Mutex<HashMap<String, Vec<Compiled>>>,
}

impl LoadCache {
    pub(super) fn take_template(&self, name: &str) -> Option<Compiled> {
        self.templates.lock().unwrap_or_else(PoisonError::into_inner).get_mut(name)?.pop()
    }

    pub(super) fn return_template(&self, name: &str, template: Compiled) {
        self.templates
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(name.to_owned())
            .or_default()
            .push(template);
    }
}
