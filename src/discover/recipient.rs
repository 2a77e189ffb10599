//! What Terraform gives a text to. One text may go to several node groups, and one group may get several texts.

use std::path::PathBuf;

use crate::source::Origin;

/// A node group, a launch template or another resource, in one instance of its module.
#[derive(Clone)]
pub struct Recipient {
    /// Its address from the root module, such as `module.prod.module.eks: workers`.
    pub name: String,
    /// Its key.
    pub origin: Origin,
    /// The files with the calls that lead to its module, from that of the root module.
    pub callers: Vec<PathBuf>,
    pub choice: Choice,
    /// Whether the document was made for another recipient, whose values are equal and are written elsewhere.
    pub shares_values: bool,
}

/// Whether a condition that is not known decides on the text.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Choice {
    #[default]
    Certain,
    AmongTexts,
    /// It may also get nothing.
    OrNothing,
}

impl Recipient {
    /// What tells it from every other.
    pub fn identity(&self) -> (&str, &str, Option<&PathBuf>) {
        (&self.name, self.origin.file_name(), self.callers.first())
    }

    /// Its name for people. Several root modules may call one module by the same name.
    pub fn label(&self) -> String {
        self.callers.first().map_or(self.name.clone(), |root| format!("{} ({})", self.name, root.display()))
    }

    /// Adds those of `new` that `all` lacks.
    pub fn add_all(all: &mut Vec<Self>, new: &[Self]) {
        for recipient in new {
            if !all.iter().any(|known| known.identity() == recipient.identity()) {
                all.push(recipient.clone());
            }
        }
    }
}
