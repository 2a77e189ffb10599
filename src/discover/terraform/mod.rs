//! Follows Terraform from each text to the resource or the module that takes it.
//!
//! Each root module is evaluated twice if that makes a difference: once with only what is certain, and once more with the
//! defaults of its variables. The [reader](super::readers) of HCL then looks each text up in the resulting [`Flows`].

mod attributes;
mod blocks;
mod collections;
mod consumers;
mod evaluate;
mod flows;
mod gaps;
mod holders;
mod modules;
mod own_calls;
pub mod spelling;
mod strings;
pub mod syntax;
mod templates;
mod text;
mod tree;
mod types;
mod value;

use std::collections::HashMap;
use std::path::PathBuf;

use hcl_edit::structure::Body;
use indexmap::IndexMap;

use self::evaluate::Evaluator;
pub use self::flows::{Argument, Flows, Use};
pub use self::modules::without_detours;
use self::modules::{HclFile, Modules};
pub use self::own_calls::OwnCall;
pub use self::text::{ReadFile, Text};
use crate::base::HostSystem;
use crate::source::SourceFile;

/// The Terraform of one run.
#[derive(Default)]
pub struct Stack<'a> {
    files: HashMap<&'a str, &'a HclFile>,
    certain: Flows,
    with_defaults: Option<Flows>,
}

/// `files` has the path and the text of each file of HCL that the run searches.
pub fn with_stack<T>(
    files: IndexMap<PathBuf, String>,
    system: &dyn HostSystem,
    work: impl FnOnce(&Stack<'_>) -> T,
) -> T {
    let (modules, mut has_met_default) = (Modules::load(files, system), false);
    let (mut certain, mut with_defaults) = (Flows::default(), Flows::default());
    for root in modules.roots() {
        let (evaluator, mut flows) = (Evaluator::new(&modules, system, false), Flows::default());
        consumers::visit_root(&evaluator, root, &mut flows);
        if evaluator.has_met_default.get() {
            let mut assumed = Flows::default();
            consumers::visit_root(&Evaluator::new(&modules, system, true), root, &mut assumed);
            flows.accept_defaults_with_text(&assumed);
            with_defaults.extend(assumed);
            has_met_default = true;
        } else {
            with_defaults.extend(flows.clone());
        }
        certain.extend(flows);
    }
    let files = modules.files().map(|file| (file.source.name(), file)).collect();
    work(&Stack { files, certain, with_defaults: has_met_default.then_some(with_defaults) })
}

impl Stack<'_> {
    /// The syntax of `file`, if it is a file of the stack and can be parsed.
    pub fn body(&self, file: &SourceFile) -> Option<&Body> {
        self.files.get(file.name()).filter(|own| own.source.text() == file.text())?.body()
    }

    pub fn flows(&self, uses_defaults: bool) -> &Flows {
        self.with_defaults.as_ref().filter(|_| uses_defaults).unwrap_or(&self.certain)
    }

    pub fn has_defaults(&self) -> bool {
        self.with_defaults.is_some()
    }

    pub fn is_searched(&self, name: &str) -> bool {
        self.files.get(name).is_some_and(|file| file.is_searched)
    }
}
