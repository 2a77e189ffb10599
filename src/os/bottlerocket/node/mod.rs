//! The settings that a node ends up with. From lowest to highest, they are the variant's defaults, the user data as
//! its delivery leaves it, the stored document, and what bootstrap commands set.

mod defaults;
mod delivery;
pub mod implied;

use std::collections::HashMap;
use std::sync::Arc;

pub use self::delivery::{Dropped, NodeClass};
use crate::document::Node;
use crate::model::{Target, Variant};
use crate::source::{Origin, Place};

/// The file names of values that are in no file.
const DEFAULTS: &str = "<defaults>";
const DELIVERY: &str = "<delivery>";

pub struct NodeSettings {
    /// Everything but the defaults.
    pub stated: Node,
    /// The defaults that are known. They are not all that the node has.
    defaults: Arc<Node>,
    /// The stated variant, or else the current one that the settings seem to be for.
    pub variant: Variant,
    /// The settings of the user data that do not reach the node.
    pub dropped: Vec<Dropped>,
    /// The words of bootstrap commands that apply settings whose content is not known.
    pub unknown_sources: Vec<Node>,
    /// The name of the bootstrap command for each word that sets something.
    commands: HashMap<Place, String>,
}

/// Where a setting gets its value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Provenance<'a> {
    Default,
    Delivery,
    UserData,
    /// The bootstrap command of this name sets it.
    Command(&'a str),
}

impl NodeSettings {
    /// The settings as they are before bootstrap commands run.
    pub fn new(mut user_data: Node, target: &Target, node_class: Option<&NodeClass>) -> Self {
        let variant = target.exact_variant().cloned().unwrap_or_else(|| defaults::assumed_variant(&user_data, target));
        let dropped = delivery::apply(&mut user_data, target, node_class);
        let defaults = defaults::of(&variant, target.release());
        Self { stated: user_data, defaults, variant, dropped, unknown_sources: Vec::new(), commands: HashMap::new() }
    }

    /// Adds the settings that a bootstrap command applies.
    pub fn set(&mut self, mut settings: Node) {
        settings.origin = self.stated.origin.clone();
        self.stated.merge(settings);
    }

    /// Adds settings that count only where the user data does not set them.
    pub fn add_beneath(&mut self, mut settings: Node) {
        settings.origin = self.stated.origin.clone();
        let stated = std::mem::replace(&mut self.stated, settings);
        self.stated.merge(stated);
    }

    /// Each kind of variant that the node may have, with its defaults.
    pub fn possible_defaults(&self, target: &Target) -> Vec<(Variant, Arc<Node>)> {
        let with_defaults = |variant: Variant| (variant.clone(), defaults::of(&variant, target.release()));
        defaults::possible_variants(&self.variant, target).into_iter().map(with_defaults).collect()
    }

    /// Records that the values at `word` are set by the bootstrap command `name`.
    pub fn note_command(&mut self, name: &str, word: &Origin) {
        self.commands.insert(word.place(), name.to_owned());
    }

    /// The value at a dotted path, which may be a default.
    pub fn get(&self, path: &str) -> Option<&Node> {
        self.stated.at(path).or_else(|| self.defaults.at(path))
    }

    pub fn provenance(&self, value: &Node) -> Provenance<'_> {
        match value.origin.file_name() {
            DEFAULTS => Provenance::Default,
            DELIVERY => Provenance::Delivery,
            _ => {
                self.commands.get(&value.origin.place()).map_or(Provenance::UserData, |name| Provenance::Command(name))
            }
        }
    }

    /// Whether the user wrote `value`, so that a finding can point at it.
    pub fn is_users(&self, value: &Node) -> bool {
        !matches!(self.provenance(value), Provenance::Default | Provenance::Delivery)
    }

    /// All settings as one tree.
    pub fn merged(&self) -> Node {
        let mut all = Node::clone(&self.defaults);
        all.merge(self.stated.clone());
        all
    }
}

/// Makes settings that come from no file.
fn built_in(file: &str, json: &serde_json::Value) -> Node {
    Node::from_json(json, &Origin::named(file).child("settings")).map(&mut |text, _| text.as_str().into())
}
