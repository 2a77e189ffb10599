//! Observes a condition on one node that a group may get.

use std::cell::OnceCell;

use super::claim::{Claim, Doubt};
use super::routes::Pulls;
use super::values::NodeValues;
use super::{Condition, cis, doubts, routes};
use crate::model::Os;
use crate::os::view::{NodeState, NodeView};
use crate::report::Findings;

/// One way in which a node may turn out.
pub enum PossibleNode {
    /// Its view, and what may still change that.
    Known(NodeView, Vec<Doubt>),
    /// It has one of these OSes, and the doubt says why nothing more is known.
    Unknown(Vec<Os>, Doubt),
}

/// Keeps what the rules of one group share, so that each part of it is worked out once.
pub struct Observer<'a> {
    node: &'a PossibleNode,
    values: OnceCell<NodeValues<'a>>,
    pulls: OnceCell<Option<(Pulls, Vec<Doubt>)>>,
    doubt_about_trust: OnceCell<Option<Doubt>>,
}

impl<'a> Observer<'a> {
    pub fn new(node: &'a PossibleNode) -> Self {
        Self { node, values: OnceCell::new(), pulls: OnceCell::new(), doubt_about_trust: OnceCell::new() }
    }

    /// `systems` are the OSes that the rule is limited to, if it is.
    pub fn observe(&self, condition: &Condition, systems: &[Os]) -> Claim {
        let applies = |os: Os| (systems.is_empty() || systems.contains(&os)) && condition.exists_on(os);
        let (view, doubts) = match self.node {
            PossibleNode::Known(view, doubts) if applies(view.target.os()) => (view, doubts),
            PossibleNode::Unknown(possible, doubt) if possible.iter().copied().any(applies) => {
                return match condition {
                    Condition::Cis(test) if possible[..] == [Os::Bottlerocket] => test.fixed_claim(),
                    _ => None,
                }
                .unwrap_or_else(|| doubt.as_claim());
            }
            _ => return Claim::not_applicable(),
        };
        let values = || self.values(view);
        let claim = match condition {
            Condition::Equals(key, expected) => values().require(key, expected),
            Condition::Unset(key) => values().forbid(key),
            Condition::Cis(test) => match &view.state {
                NodeState::Bottlerocket { settings, .. } => cis::observe(test, settings, values()),
                NodeState::Files(_) => Claim::not_applicable(),
            },
            Condition::Mirrored(registry) => self.of_pulls(view, |pulls| routes::mirrored(pulls, registry)),
            Condition::NeverUpstream(registry) => self.of_pulls(view, |pulls| routes::never_upstream(pulls, registry)),
            Condition::Trusts(bundle) => match self.pulls(view) {
                Some((pulls, _)) => routes::trusts(pulls, bundle)
                    .despite(self.doubt_about_trust.get_or_init(|| doubts::about_trust(&values().scripts))),
                None => Self::unknown_pulls(),
            },
        };
        claim.despite(doubts)
    }

    fn values(&self, view: &'a NodeView) -> &NodeValues<'a> {
        self.values.get_or_init(|| NodeValues::new(view))
    }

    fn of_pulls(&self, view: &'a NodeView, observe: impl FnOnce(&Pulls) -> Claim) -> Claim {
        self.pulls(view).map_or_else(Self::unknown_pulls, |(pulls, doubts)| observe(pulls).despite(doubts))
    }

    fn pulls(&self, view: &'a NodeView) -> Option<&(Pulls, Vec<Doubt>)> {
        let read = || {
            let pulls = view.pull_config(None, &mut Findings::default())?;
            let doubts = doubts::about_routes(&self.values(view).scripts, &pulls);
            Some((Pulls::new(pulls), doubts))
        };
        self.pulls.get_or_init(read).as_ref()
    }

    fn unknown_pulls() -> Claim {
        Doubt::may_override(None, "a file that decides on its pulls is not known").as_claim()
    }
}

impl Condition {
    fn exists_on(&self, os: Os) -> bool {
        match self {
            Self::Equals(key, _) | Self::Unset(key) => key.root.exists_on(os),
            Self::Cis(_) => os == Os::Bottlerocket,
            Self::Mirrored(_) | Self::NeverUpstream(_) | Self::Trusts(_) => true,
        }
    }
}
