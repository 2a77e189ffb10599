//! The SOCI snapshotter, which fetches layers by itself: from the upstream, and with none of the node's logins.

use super::Plan;
use crate::report::{Code, Findings};
use crate::source::Origin;

/// What a node has that SOCI passes over. Each is the first place that sets it up.
pub struct Bypassed<'a> {
    pub mirror: Option<&'a Origin>,
    pub login: Option<&'a Origin>,
    pub no_fallback: Option<&'a Origin>,
}

impl<'a> Bypassed<'a> {
    /// What the plan of an OS other than Bottlerocket has.
    pub fn in_plan(plan: &'a Plan<'_>) -> Self {
        let mut routes = plan.routing.routes.iter();
        Self {
            no_fallback: routes.clone().find_map(|route| route.fallback_off.as_ref()),
            login: plan.logins().map(|(.., origin)| origin).next(),
            mirror: routes.find(|route| route.is_stated).map(|route| &route.origin),
        }
    }

    /// `switch` turns SOCI on, and `way_out` says how to turn it off. `is_seen` is false for a release that may have
    /// the fault fixed.
    pub fn report(&self, switch: &Origin, way_out: &str, is_seen: bool, findings: &mut Findings) {
        let (cause, code, effect) = match (self.no_fallback, self.login, self.mirror) {
            (Some(cause), ..) => {
                (cause, Code::SociBreaksPulls, "takes every layer from the upstream, which this node must not reach")
            }
            (_, Some(cause), _) => (
                cause,
                Code::SociBreaksPulls,
                "uses none of the node's logins, so it cannot fetch the layers that need one",
            ),
            (.., Some(cause)) => {
                (cause, Code::SociBypass, "takes every layer from the upstream, and not from a mirror")
            }
            _ => return,
        };
        findings
            .add(if is_seen { code } else { Code::SociBypass }, switch, format!("the SOCI snapshotter {effect}"))
            .note_if(!is_seen)
            .also(cause, "it passes over this")
            .hint(way_out);
    }
}
