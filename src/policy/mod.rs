//! Policies: rules about the node that results, whatever wrote its user data.
//!
//! A rule is a list of conditions. Each is observed on every node that a group may get, which gives a [`claim`], and the
//! claims of a group become the [`Outcome`] of the rule.

mod cis;
mod claim;
mod doubts;
mod judge;
mod key;
mod observe;
pub mod read;
mod routes;
mod scope;
mod values;

use std::path::PathBuf;
use std::sync::Arc;

pub use self::claim::{Basis, Doubt, Verdict};
pub use self::judge::{NodeGroup, Outcome, judge};
use self::key::SettingKey;
pub use self::observe::PossibleNode;
use self::scope::Scope;
use crate::base::{Memo, RealPath};
use crate::document::Node;
use crate::resolve::Bundle;
use crate::source::Origin;

pub struct Policy {
    /// Its file, or the name of a built-in.
    pub name: String,
    /// The SHA-256 of its file. A built-in has none.
    pub digest: Option<String>,
    pub rules: Vec<Rule>,
    /// The line that names it, or else the policy itself.
    named_at: Origin,
    /// The folder from which the patterns of its rules start.
    folder: RealPath,
    /// The members of a fleet share their files, so the rules' `paths` are matched once for each set of files.
    selections: Memo<Vec<PathBuf>, Arc<[Option<bool>]>>,
}

pub struct Rule {
    pub id: Arc<str>,
    pub reason: String,
    scope: Scope,
    conditions: Vec<Condition>,
}

enum Condition {
    Equals(SettingKey, Node),
    Unset(SettingKey),
    /// Pulls from this registry never start at the upstream.
    Mirrored(String),
    NeverUpstream(String),
    Trusts(Bundle),
    Cis(cis::Test),
}

/// The policies that apply to something, each once.
#[derive(Clone, Default)]
pub struct Policies(Vec<Arc<Policy>>);

impl Policies {
    pub fn add(&mut self, policy: Arc<Policy>) {
        if !self.0.iter().any(|known| known.includes(&policy)) {
            self.0.retain(|known| !policy.includes(known));
            self.0.push(policy);
        }
    }

    /// These after those of `lower`.
    pub fn over(self, lower: &Self) -> Self {
        let mut all = lower.clone();
        self.0.into_iter().for_each(|policy| all.add(policy));
        all
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Policy>> {
        self.0.iter()
    }

    /// The first of these whose rules `other` does not have.
    pub fn missing_from(&self, other: &Self) -> Option<&Policy> {
        self.0.iter().map(Arc::as_ref).find(|own| !other.iter().any(|it| it.includes(own)))
    }
}

impl Policy {
    /// For each rule, whether its `paths` select `files`. That is not known of files outside the policy's reach.
    fn rules_for(&self, files: &[PathBuf]) -> Arc<[Option<bool>]> {
        self.selections.get(files.to_vec(), || {
            let paths = scope::relative_paths(files, &self.folder);
            let selects =
                |rule: &Rule| (!paths.is_empty()).then(|| rule.scope.paths.selects(paths.iter().map(PathBuf::as_path)));
            self.rules.iter().map(selects).collect()
        })
    }

    pub fn is_built_in(&self) -> bool {
        self.digest.is_none()
    }

    /// Whether it has every rule of `other`, as level 2 has those of level 1.
    fn includes(&self, other: &Self) -> bool {
        match other.is_built_in() {
            true => self.is_built_in() && self.rules.len() >= other.rules.len(),
            false => {
                let is_scoped = || other.rules.iter().any(|rule| !rule.scope.paths.is_empty());
                self.digest == other.digest && (self.folder == other.folder || !is_scoped())
            }
        }
    }
}
