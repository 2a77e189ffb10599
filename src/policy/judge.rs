//! Judges one node group by every rule of its policies.

use std::cell::OnceCell;
use std::path::PathBuf;
use std::sync::Arc;

use super::claim::{Basis, Claim, Verdict};
use super::observe::{Observer, PossibleNode};
use super::{Policies, Policy, Rule};
use crate::base::first_of;
use crate::report::{Code, Finding};
use crate::source::Origin;

/// What a policy is applied to: a node group, a node class, a member of a fleet, or a document that stands alone.
pub struct NodeGroup<'a> {
    /// Where a setting that it lacks is reported.
    pub origin: Origin,
    /// How a message about that names it, unless its place says enough.
    pub label: Option<String>,
    /// The names that `members` is matched with.
    pub names: Vec<String>,
    /// The files that `paths` is matched with.
    pub files: Vec<PathBuf>,
    /// For each part of its user data, the nodes that this part may give.
    pub parts: Vec<Vec<&'a PossibleNode>>,
    /// This is false for a machine that shows no sign of being a node.
    pub is_node: bool,
}

/// The result of one rule for one group.
pub struct Outcome {
    pub policy: Arc<Policy>,
    /// The index of the rule in the policy.
    rule: usize,
    pub verdict: Verdict,
    pub basis: Basis,
    /// The line that decides it, if one does.
    pub place: Option<Origin>,
    /// Why it is no pass.
    pub detail: String,
    pub findings: Vec<Finding>,
}

impl Outcome {
    pub fn rule(&self) -> &Rule {
        &self.policy.rules[self.rule]
    }

    /// Whether no user data could decide it.
    pub fn is_out_of_reach(&self) -> bool {
        matches!(self.basis, Basis::RunningNode | Basis::Manual)
    }
}

/// Returns an outcome for each rule.
pub fn judge(policies: &Policies, group: &NodeGroup<'_>) -> Vec<Outcome> {
    let observers =
        Vec::from_iter(group.parts.iter().map(|nodes| Vec::from_iter(nodes.iter().map(|it| Observer::new(it)))));
    let mut outcomes = Vec::new();
    for policy in policies.iter() {
        let (first, by_paths) = (outcomes.len(), OnceCell::new());
        for (index, rule) in policy.rules.iter().enumerate() {
            let observe = |condition| {
                let of_part = |nodes: &Vec<Observer<'_>>| {
                    Claim::of_alternatives(nodes.iter().map(|node| node.observe(condition, &rule.scope.systems)))
                };
                Claim::of_parts(observers.iter().map(of_part))
            };
            let is_selected = match &rule.scope {
                scope if !scope.members.selects(&group.names) => Some(false),
                scope if scope.paths.is_empty() => Some(true),
                _ => by_paths.get_or_init(|| policy.rules_for(&group.files))[index],
            };
            let claims = match is_selected {
                Some(true) => rule.conditions.iter().map(observe).collect(),
                Some(false) => Vec::new(),
                None => {
                    let detail = "this has no path in the folder from which the rule's `paths` start";
                    vec![Claim::undecided(None, detail.to_owned())]
                }
            };
            outcomes.push(conclude(policy, index, claims, group));
        }
        note_out_of_reach(policy, &mut outcomes[first..]);
    }
    outcomes
}

fn conclude(policy: &Arc<Policy>, index: usize, mut claims: Vec<Claim>, group: &NodeGroup<'_>) -> Outcome {
    let verdict = claims.iter().map(|claim| claim.verdict).max().unwrap_or(Verdict::NotApplicable);
    claims.retain(|claim| claim.verdict == verdict);
    // Each line gets a finding of its own, and all that is missing shares one.
    claims.sort_by_key(|claim| claim.place.is_none());
    claims.dedup_by(|later, earlier| {
        let is_joined = earlier.place.is_none() || verdict != Verdict::Fail;
        if is_joined && verdict == Verdict::Fail {
            earlier.detail = format!("{}; {}", earlier.detail, later.detail);
        }
        is_joined
    });
    let Claim { basis, place, detail, .. } = claims.first().cloned().unwrap_or_else(Claim::not_applicable);
    let place = place.map(|place| place.outside_built_in().unwrap_or(place));
    let mut outcome =
        Outcome { policy: Arc::clone(policy), rule: index, verdict, basis, place, detail, findings: Vec::new() };
    if verdict > Verdict::Pass && !outcome.is_out_of_reach() {
        outcome.findings = claims.iter().map(|claim| finding(outcome.rule(), claim, group)).collect();
        // The detail quotes the document, so it is masked as a message is.
        let place = outcome.place.as_ref().unwrap_or(&group.origin);
        outcome.detail = Finding::new(Code::Policy, place, &outcome.detail).message().to_owned();
    }
    outcome
}

fn finding(rule: &Rule, claim: &Claim, group: &NodeGroup<'_>) -> Finding {
    let (Rule { id, reason, .. }, detail) = (rule, &claim.detail);
    let label = group.label.as_ref().filter(|_| claim.place.is_none());
    let origin = claim.place.as_ref().unwrap_or(&group.origin);
    let mut finding = if claim.verdict == Verdict::Fail {
        let subject = label.map_or("this".to_owned(), |label| format!("`{label}`"));
        Finding::new(Code::Policy, origin, format!("{subject} breaks the rule `{id}`: {detail}"))
    } else {
        let subject = label.map(|label| format!(" for `{label}`")).unwrap_or_default();
        Finding::new(Code::PolicyUndecided, origin, format!("the rule `{id}` cannot be decided{subject}: {detail}"))
    };
    if !reason.is_empty() {
        finding.hint(reason);
    }
    finding.note_if(claim.verdict == Verdict::Undecided && !group.is_node).of_rule(id);
    finding
}

/// No change of the user data could end a warning about these, so they get one note.
fn note_out_of_reach(policy: &Policy, outcomes: &mut [Outcome]) {
    const LISTED: usize = 8;
    let listed = |basis| {
        let ids = Vec::from_iter(outcomes.iter().filter(|it| it.basis == basis).map(|it| &it.rule().id));
        (!ids.is_empty()).then(|| first_of(ids.into_iter(), LISTED))
    };
    let on_node = listed(Basis::RunningNode).map(|ids| format!("only a running node can show {ids}"));
    let manual = listed(Basis::Manual).map(|ids| format!("a person has to review {ids}"));
    let message = Vec::from_iter(on_node.into_iter().chain(manual)).join(", and ");
    if let Some(first) = outcomes.iter_mut().find(|it| it.is_out_of_reach()) {
        let message = format!("this is a prediction: {message}");
        first.findings.push_mut(Finding::new(Code::PolicyUndecided, &policy.named_at, message)).lower_to_note();
    }
}
