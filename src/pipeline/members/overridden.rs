//! Finds the values of a group that no member gets, because each of its clusters sets another.

use serde_json::Value;

use crate::document::Node;
use crate::load::template::variables::Variables;
use crate::report::{Code, Finding, Findings};

/// The keys whose values from all levels are used together.
const MERGED: [&str; 4] = ["with", "allow", "vars", "vars-files"];

pub struct FleetCluster<'a> {
    pub table: &'a Node<String>,
    /// Its `vars`, on top of those in its `vars-files`.
    pub variables: Variables,
}

/// `clusters` are those that have the group.
pub fn notes(group: &Node<String>, clusters: &[&FleetCluster<'_>]) -> Vec<Finding> {
    let is_overridden = |value: &Node<String>, in_cluster: &dyn Fn(&FleetCluster<'_>) -> Option<Value>| {
        let own = value.as_json();
        !clusters.is_empty() && clusters.iter().all(|it| in_cluster(it).is_some_and(|it| Some(it) != own))
    };
    let keys = group
        .entries()
        .filter(|(key, value)| !MERGED.contains(key) && is_overridden(value, &|it| it.table.get(key)?.as_json()));
    // A variable that is a table is merged with the cluster's.
    let variables = group.entries_at("vars").filter(|(name, value)| {
        value.table().is_none() && is_overridden(value, &|it| it.variables.get(*name).cloned())
    });
    let mut findings = Findings::default();
    for (name, value) in keys.chain(variables) {
        let message =
            format!("no member gets this value of `{name}`, because each cluster with the group sets its own");
        findings
            .add(Code::OverriddenByClusters, &value.origin.on_key().with_values_masked(), message)
            .hint("change it in the clusters, or give the group a variable that they do not set");
    }
    findings.into_findings()
}
