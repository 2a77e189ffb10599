//! Finds the variables of a fleet file that were meant to override another, but are misspelt.

use std::collections::HashSet;

use crate::base::near_miss;
use crate::load::template::variables::VariableSource;
use crate::pipeline::Job;
use crate::report::Code;

/// A variable may serve only some groups, so it is unused only if all members are loaded and none uses it.
/// Files of variables are passed over, because other tools may read them too.
pub fn report_misspelt_overrides(jobs: &mut [Job]) {
    if jobs.iter().any(|job| !job.spec.parsed_completely) {
        return;
    }
    let used: HashSet<String> = jobs.iter().flat_map(|job| job.spec.used_variables.iter().cloned()).collect();
    for Job { spec, options, findings, .. } in jobs {
        let tables = options.load.fleet_variables.iter().filter_map(|source| match source {
            VariableSource::Table(set) => set.places.as_ref()?.table(),
            VariableSource::File(_) => None,
        });
        for table in tables {
            for (name, value) in table.iter().filter(|(name, _)| !used.contains(*name)) {
                let candidates = spec.used_variables.iter().filter(|it| !table.contains_key(*it));
                if let Some(meant) = near_miss(name, candidates.map(String::as_str)) {
                    let origin = value.origin.on_key().with_values_masked();
                    findings
                        .add(Code::UnusedVariable, &origin, format!("no template uses the variable `{name}`"))
                        .hint(format!("did you mean `{meant}`?"));
                }
            }
        }
    }
}
