//! What Terraform gives a text to. One text may go to several node groups, and one group may get several texts.

use std::path::PathBuf;

use super::context::DocumentContext;
use super::{Content, Document, HostFormat};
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

/// What a recipient gets that no document may show, such as the user data in a launch template from elsewhere.
///
/// It has no findings of its own. A policy needs it, since a node group must never be missing from the evidence.
#[derive(Clone)]
pub struct Gap {
    pub kind: GapKind,
    pub origin: Origin,
    pub(super) context: DocumentContext,
    /// The name of the file that has the block.
    pub(super) consumer: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GapKind {
    /// The group has no user data, unless a document says otherwise.
    NoUserData,
    /// Its user data is not known for this reason, unless a document has it.
    UnknownUserData(&'static str),
    /// An argument may give the recipient of some documents another text too.
    UnknownText,
}

impl Gap {
    pub fn as_document(&self) -> Document {
        let content = if self.kind == GapKind::NoUserData { Content::Empty } else { Content::Unknown };
        Document { gap: Some(self.kind), ..Document::new(content, &self.origin, HostFormat::Hcl, &self.context) }
    }
}
