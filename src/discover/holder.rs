//! What stands around a document. It has a part in what the nodes get, so `diff` compares it too.

use std::sync::Arc;

use crate::document::Node;
use crate::source::tags::TemplateSyntax;
use crate::source::{Origin, SourceFile};

#[derive(Clone, Default)]
pub struct Holder {
    /// The call with which Terraform reads the document's file.
    pub call: Option<Origin>,
    /// Its place in YAML or in a plan, once for each way through the conditions of that text.
    pub places: Vec<TreePlace>,
    /// The templates that it is made from.
    pub templates: Vec<(Arc<SourceFile>, TemplateSyntax)>,
    /// The user data that it is only a part of, such as a script with a heredoc.
    pub outer_texts: Vec<Arc<SourceFile>>,
    /// The shell command whose heredoc it is.
    pub command: Option<String>,
    pub packing: Packing,
}

/// How the text is encoded when it reaches the node.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Packing {
    /// The names of the encodings, from the outermost.
    pub layers: Vec<&'static str>,
    /// The gzip itself, since one text can be compressed in many ways.
    pub gzip: Option<Arc<[u8]>>,
}

/// One value of a tree.
#[derive(Clone)]
pub struct TreePlace {
    pub root: Arc<Node>,
    /// The index of each entry or item on the way to it.
    pub path: Vec<usize>,
}

impl Holder {
    /// Adds what stands around another version of the document. Of `places`, only the innermost counts.
    pub(super) fn add(&mut self, other: &Self) {
        self.call = self.call.take().or_else(|| other.call.clone());
        self.command = self.command.take().or_else(|| other.command.clone());
        self.packing = other.packing.clone();
        if let Some(place) = other.places.last()
            && !self.places.last().is_some_and(|last| Arc::ptr_eq(&last.root, &place.root) && last.path == place.path)
        {
            self.places.push(place.clone());
        }
        for (file, syntax) in &other.templates {
            if !self.templates.iter().any(|(known, _)| Arc::ptr_eq(known, file)) {
                self.templates.push((Arc::clone(file), *syntax));
            }
        }
        for file in &other.outer_texts {
            if !self.outer_texts.iter().any(|known| Arc::ptr_eq(known, file)) {
                self.outer_texts.push(Arc::clone(file));
            }
        }
    }
}

impl TreePlace {
    pub fn of_root(root: Arc<Node>) -> Self {
        Self { root, path: Vec::new() }
    }

    /// The first value under `key`, however deep it is.
    pub fn of_key(root: Arc<Node>, key: &str) -> Option<Self> {
        fn path_to(node: &Node, wanted: &str) -> Option<Vec<usize>> {
            node.children().enumerate().find_map(|(index, (key, inner))| {
                let rest = if key == wanted { Vec::new() } else { path_to(inner, wanted)? };
                Some([vec![index], rest].concat())
            })
        }
        Some(Self { path: path_to(&root, key)?, root })
    }

    /// Each value from the root to this one, with its key. The root and the items of a list have an empty key.
    pub fn steps(&self) -> Vec<(&str, &Node)> {
        let mut steps = vec![("", &*self.root)];
        for index in &self.path {
            steps.extend(steps.last().and_then(|(_, node)| node.child(*index)));
        }
        steps
    }
}
