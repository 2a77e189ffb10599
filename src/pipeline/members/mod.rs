//! The specs of a run, each with its own options: those that the user names, and the members of fleets.

mod levels;
mod overridden;
mod unused;

use std::path::PathBuf;
use std::sync::Arc;

use globset::Glob;

use super::Job;
use crate::base::{choices, parallel};
use crate::deliver::Rendering;
use crate::load::{Input, fleet};
use crate::report::{Code, Finding, Findings, Report};
use crate::request::Options;
use crate::resolve::Sources;
use crate::source::Origin;
use crate::stores::StoreId;

pub struct Member {
    pub input: Input,
    pub options: Options,
    /// This is `None` for a spec that the user names.
    pub in_fleet: Option<InFleet>,
}

pub struct InFleet {
    pub fleet: Input,
    /// `CLUSTER/GROUP`.
    pub name: Arc<str>,
    pub is_selected: bool,
    pub destination: Option<Destination>,
    /// Whether `--out-dir` sends it elsewhere than the fleet file says.
    pub is_redirected: bool,
    /// How many of the member's layers the fleet file names. Those of the flags follow them.
    pub own_layers: usize,
    /// The cluster's table.
    pub origin: Origin,
    /// The findings about the fleet file itself, and about the member's group.
    findings: Arc<[Finding]>,
}

#[derive(Clone)]
pub enum Destination {
    /// The member is written to `CLUSTER/GROUP` in this folder.
    Folder(PathBuf),
    File(PathBuf),
}

impl Member {
    pub fn name(&self) -> Option<&Arc<str>> {
        self.in_fleet.as_ref().map(|member| &member.name)
    }

    pub fn is_selected(&self) -> bool {
        self.in_fleet.as_ref().is_none_or(|member| member.is_selected)
    }
}

/// Returns all members of the fleets among `inputs`, selected or not, and every other input as it is.
pub fn members(inputs: &[Input], options: &Options) -> Result<Vec<Member>, Report> {
    let peeked: Vec<_> = inputs.iter().map(|input| input.peek(&*options.load.system)).collect();
    let fleet_text =
        |(input, text): &(Input, Option<String>)| text.clone().filter(|it| !input.is_template() && fleet::is_fleet(it));
    let mut options = options.clone();
    if peeked.len() > 1 || peeked.iter().any(|it| fleet_text(it).is_some()) {
        options.load = options.load.with_cache();
    }
    let (mut members, mut findings) = (Vec::new(), Findings::default());
    for peeked in &peeked {
        match fleet_text(peeked) {
            Some(text) => {
                members.extend(levels::members_of(&peeked.0, text, &options, &mut findings).unwrap_or_default())
            }
            None => members.push(Member { input: peeked.0.clone(), options: options.clone(), in_fleet: None }),
        }
    }
    if findings.passes(false) { Ok(members) } else { Err(findings.into_report(options.strict)) }
}

/// Reports each pattern of `--only` that selects none of `names`.
pub fn check_selection<'a>(names: impl Iterator<Item = &'a Arc<str>>, options: &Options) -> Result<(), String> {
    let names: Vec<&str> = names.map(|name| &**name).collect();
    match options.fleet.only.iter().find(|pattern| !names.iter().copied().any(selector(std::slice::from_ref(pattern))))
    {
        Some(_) if names.is_empty() => Err("`--only` selects members of a fleet, and no fleet is given".to_owned()),
        Some(pattern) => {
            let hint = choices(pattern, &names);
            let hint = if hint.len() < 200 { hint } else { format!("a member's name is like `{}`", names[0]) };
            Err(format!("`--only {pattern}` selects no member; {hint}"))
        }
        None => Ok(()),
    }
}

/// A pattern selects the members whose name it matches, and those of each cluster whose name it matches.
pub fn selector(patterns: &[String]) -> impl Fn(&str) -> bool + use<> {
    let matchers: Vec<_> = patterns.iter().filter_map(|it| Some(Glob::new(it).ok()?.compile_matcher())).collect();
    let selects_all = patterns.is_empty();
    move |name| {
        selects_all
            || matchers.iter().any(|it| it.is_match(name) || it.is_match(name.split('/').next().unwrap_or(name)))
    }
}

pub fn load_all<'a>(members: impl IntoIterator<Item = &'a Member>) -> Vec<Job> {
    let mut jobs = parallel::map(members.into_iter().collect(), |member| {
        let mut job = Job::load(&member.input, &member.options);
        member.in_fleet.iter().flat_map(|it| it.findings.iter()).for_each(|finding| job.findings.push(finding.clone()));
        job
    });
    unused::report_misspelt_overrides(&mut jobs);
    jobs
}

/// The sources of all members. The longest timeout counts.
pub fn sources(members: &[Member]) -> Option<Sources<'_>> {
    members.iter().map(|member| &member.options).max_by_key(|options| options.stores.deadline).map(Options::sources)
}

/// Reports members of a fleet that would store different documents at one address, as far as that shows without secrets.
pub fn refuse_shared_stores(members: &[Member], jobs: &mut [Job], renderings: &[Option<Rendering>]) {
    let mut first: Vec<(StoreId, &Arc<str>, String)> = Vec::new();
    for ((member, job), rendering) in members.iter().zip(jobs).zip(renderings) {
        let Some((name, stored)) = member.name().zip(rendering.as_ref().and_then(|it| it.stored.as_ref())) else {
            continue;
        };
        let Some(id) = stored.store.id(&member.options.stores) else { continue };
        let document = stored.outline();
        let Some((_, other, theirs)) = first.iter().find(|(other, ..)| other.is(&id)) else {
            first.push((id, name, document));
            continue;
        };
        if *theirs != document {
            let message = format!("`{other}` has other secret settings than this member, but the same store");
            let hint =
                "give each its own `store`, for example with `{{ fleet.cluster }}` and `{{ fleet.group }}` in its name";
            job.findings.add(Code::StoreTaken, &stored.store.origin, message).hint(hint);
        }
    }
}
