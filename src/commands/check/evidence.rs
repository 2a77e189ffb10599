//! The result of every rule for every node group.

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::base::{Keyword, PathText, counted, first_of};
use crate::inspect::groups::JudgedGroup;
use crate::policy::{Outcome, Policy, Verdict};
use crate::request::config::Config;

const NAMED_RULES: usize = 5;

pub struct Evidence {
    /// It is empty if no policy applies.
    pub groups: Vec<JudgedGroup>,
    pub configs: Vec<Arc<Config>>,
    /// The files that may hold user data, and that a configuration file excludes.
    pub excluded: Vec<PathBuf>,
}

impl Evidence {
    fn outcomes(&self) -> impl Iterator<Item = &(Outcome, bool)> {
        self.groups.iter().flat_map(|group| &group.outcomes)
    }

    /// Each policy that applies to some group.
    pub fn policies(&self) -> Vec<&Policy> {
        let mut policies = IndexMap::new();
        for Outcome { policy, .. } in self.outcomes().map(|(outcome, _)| outcome) {
            policies.entry(policy.name.as_str()).or_insert(&**policy);
        }
        policies.into_values().collect()
    }

    /// One sentence that counts the results.
    pub fn summary(&self) -> Option<String> {
        let count = |is_counted: &dyn Fn(&Outcome, bool) -> bool| {
            self.outcomes().filter(|(it, accepted)| is_counted(it, *accepted)).count()
        };
        let [pass, fail, undecided] =
            [Verdict::Pass, Verdict::Fail, Verdict::Undecided].map(|verdict| count(&|it, _| it.verdict == verdict));
        let is_ruled = |group: &&JudgedGroup| group.outcomes.iter().any(|(it, _)| it.verdict != Verdict::NotApplicable);
        let remarks = [
            (count(&|_, is_accepted| is_accepted), "accepted"),
            (count(&|it, _| it.is_out_of_reach()), "beyond what user data shows"),
        ];
        let remarks = Vec::from_iter(
            remarks.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")),
        );
        let remarks = if remarks.is_empty() { String::new() } else { format!(" ({})", remarks.join(", ")) };
        let without_rule = match self.groups.len() - self.groups.iter().filter(is_ruled).count() {
            0 => String::new(),
            count => format!(" No rule applies to {count} of them."),
        };
        // A misspelt pattern would switch a rule off unnoticed.
        let mut is_used = IndexMap::new();
        for (outcome, _) in self.outcomes().filter(|(it, _)| !it.policy.is_built_in()) {
            *is_used.entry(&*outcome.rule().id).or_insert(false) |= outcome.verdict != Verdict::NotApplicable;
        }
        is_used.retain(|_, is_used| !*is_used);
        let unused = first_of(is_used.keys().map(|id| format!("`{id}`")), NAMED_RULES);
        let without_rule =
            if is_used.is_empty() { without_rule } else { format!("{without_rule} None is subject to {unused}.") };
        let groups = counted(self.groups.len(), "node group");
        (!self.groups.is_empty()).then(|| {
            format!("Policy for {groups}: {pass} pass, {fail} fail, {undecided} undecided{remarks}.{without_rule}")
        })
    }

    pub fn json(&self) -> Option<Value> {
        let policy = |policy: &Policy| {
            let rules = policy.rules.iter().map(|rule| json!({ "id": *rule.id, "reason": rule.reason }));
            json!({ "name": policy.name, "sha256": policy.digest, "rules": Vec::from_iter(rules) })
        };
        let group = |JudgedGroup { name, origin, target, outcomes }: &JudgedGroup| {
            json!({
                "name": name,
                "file": origin.file_name(),
                "line": origin.position().map(|(line, _)| line),
                "os": target.os.map(Keyword::word),
                "variant": target.variant.as_ref().map(ToString::to_string),
                "results": Vec::from_iter(outcomes.iter().map(result)),
            })
        };
        (!self.groups.is_empty()).then(|| {
            json!({
                "policies": Vec::from_iter(self.policies().into_iter().map(policy)),
                "groups": Vec::from_iter(self.groups.iter().map(group)),
                "excluded": Vec::from_iter(self.excluded.iter().map(|path| path.with_slashes())),
            })
        })
    }
}

/// A key that would be null or false is left out, since a fleet has very many results.
fn result((outcome, is_accepted): &(Outcome, bool)) -> Value {
    let Outcome { policy, verdict, basis, place, detail, .. } = outcome;
    let mut result = json!({ "policy": policy.name, "rule": *outcome.rule().id, "result": <&str>::from(verdict) });
    if matches!(verdict, Verdict::Pass | Verdict::Fail) || outcome.is_out_of_reach() {
        result["basis"] = <&str>::from(basis).into();
    }
    if !detail.is_empty() {
        result["detail"] = detail.as_str().into();
    }
    if let Some(place) = place {
        result["file"] = place.file_name().into();
        result["line"] = place.position().map(|(line, _)| line).into();
    }
    if *is_accepted {
        result["accepted"] = true.into();
    }
    result
}
