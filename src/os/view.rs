//! The node that results from a spec or from finished user data, on any OS.
//!
//! `explain`, `probe`, `diff`, `import` and `publish` all read this, so they agree on what the node has.

use std::collections::HashSet;

use super::bottlerocket::node::NodeSettings;
use super::bottlerocket::{self, boot};
use super::node::NodeFiles;
use super::pulls::PullConfig;
use crate::document::Node;
use crate::model::{Target, Version};
use crate::report::Findings;
use crate::secret::Text;
use crate::source::Place;

pub struct NodeView {
    pub target: Target,
    pub state: NodeState,
}

/// What the user data, its delivery and its commands leave on the node.
pub enum NodeState {
    Bottlerocket {
        settings: Box<NodeSettings>,
        /// The values that are left out of the user data and fetched at boot.
        stored: HashSet<Place>,
    },
    /// Every other OS is set up through files and a few documents.
    Files(Box<NodeFiles>),
}

impl NodeView {
    /// `stored` is the part of the settings that the node fetches at boot.
    pub fn of_settings(settings: NodeSettings, stored: Option<&Node>, target: &Target) -> Self {
        let mut places = HashSet::new();
        if let Some(stored) = stored {
            stored.walk(&mut |value| {
                places.insert(value.origin.place());
            });
        }
        Self { target: target.clone(), state: NodeState::Bottlerocket { settings: Box::new(settings), stored: places } }
    }

    pub fn of_files(files: NodeFiles, target: &Target) -> Self {
        Self { target: target.clone(), state: NodeState::Files(Box::new(files)) }
    }

    /// How the node pulls, unless a file that decides it cannot be read. `containerd` is that program's stated release.
    pub fn pull_config(&self, containerd: Option<Version>, findings: &mut Findings) -> Option<PullConfig> {
        match &self.state {
            NodeState::Bottlerocket { settings, .. } => {
                let fetched_at_boot = boot::applied_stores(settings).find_map(Node::text).map(Text::redacted);
                Some(PullConfig { fetched_at_boot, ..bottlerocket::pulls::read(settings.stated.clone(), &self.target) })
            }
            NodeState::Files(files) => files.pull_config(&self.target, containerd, findings),
        }
    }
}
