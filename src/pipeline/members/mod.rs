//! The specs of a run, each with its own options: those that the user names, and the members of fleets.

mod levels;
mod overridden;
mod unused;

use std::path::PathBuf;
use std::sync::Arc;

use super::Job;
use crate::base::{choices, parallel, selector};
use crate::deliver::Rendering;
use crate::load::{Input, fleet};
use crate::model::{Encoding, Form};
use crate::report::{Code, Finding, Findings, Report};
use crate::request::{Request, RunOptions};
use crate::resolve::Sources;
use crate::source::Origin;
use crate::stores::StoreId;

pub struct Member {
    pub input: Input,
    pub options: RunOptions,
    /// This is `None` for a spec that the user names.
    pub in_fleet: Option<InFleet>,
}

pub struct InFleet {
    pub fleet: Input,
    /// `CLUSTER/GROUP`.
    pub name: Arc<str>,
    pub is_selected: bool,
    /// Whether `--only` may leave other members out.
    is_narrowed: bool,
    pub destination: Option<Destination>,
    /// Whether `--out-dir` sends it elsewhere than the fleet file says.
    pub is_redirected: bool,
    /// How many of the member's layers the fleet file names. Those of the flags follow them.
    pub own_layers: usize,
    /// The cluster's table.
    pub origin: Origin,
    /// The group's table.
    pub group_origin: Origin,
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

    pub fn load(&self) -> Job {
        let mut job = Job::load(&self.input, &self.options);
        self.in_fleet.iter().flat_map(|it| it.findings.iter()).for_each(|finding| job.findings.push(finding.clone()));
        job
    }

    pub fn is_selected(&self) -> bool {
        self.in_fleet.as_ref().is_none_or(|member| member.is_selected)
    }
}

/// Returns all members of the fleets among `inputs`, selected or not, and every other input as it is.
pub fn members(inputs: &[Input], request: &Request) -> Result<Vec<Member>, Report> {
    let peeked: Vec<_> = inputs.iter().map(|input| input.peek(&*request.load.system)).collect();
    let fleet_text =
        |(input, text): &(Input, Option<String>)| text.clone().filter(|it| !input.is_template() && fleet::is_fleet(it));
    let mut request = request.clone();
    if peeked.len() > 1 {
        request.load = request.load.with_cache();
    }
    let (mut members, mut findings) = (Vec::new(), Findings::default());
    for peeked in &peeked {
        match fleet_text(peeked) {
            Some(text) => members.extend(of_fleet(&peeked.0, text, &request, &mut findings).unwrap_or_default()),
            None => members.push(Member { input: peeked.0.clone(), options: request.options(), in_fleet: None }),
        }
    }
    if findings.has_errors() { Err(findings.into_report(&request.options().acceptance)) } else { Ok(members) }
}

/// Returns all members of the fleet that `text` is, selected or not, unless it has an error.
pub fn of_fleet(input: &Input, text: String, request: &Request, findings: &mut Findings) -> Option<Vec<Member>> {
    let request = Request { load: request.load.clone().with_cache(), ..request.clone() };
    let members = levels::members_of(input, text, &request, findings);
    if findings.has_errors() { None } else { members }
}

/// Returns the member `name` of `fleet`, for a caller that takes its user data and not its file. It is named at `origin`.
pub fn named(fleet: &Input, name: &str, origin: &Origin, request: &Request, findings: &mut Findings) -> Option<Member> {
    let text = fleet.read_text(&*request.load.system).map_err(|error| fleet.report(&error, origin, findings)).ok()?;
    if !fleet::is_fleet(&text) {
        let message = format!("`member` needs a fleet as `spec`, and `{}` has no `[fleet]` table", fleet.name());
        findings.add(Code::WrongFormat, origin, message);
        return None;
    }
    let narrowed = Request { only: vec![name.to_owned()], redact: Some(false), ..request.clone() };
    let mut members = of_fleet(fleet, text, &narrowed, findings)?;
    let names = Vec::from_iter(members.iter().filter_map(|member| Some(&**member.name()?)));
    let Some(index) = names.iter().position(|other| *other == name) else {
        findings
            .add(Code::InvalidFleet, origin, format!("`{}` has no member `{name}`", fleet.name()))
            .hint(meant(name, &names));
        return None;
    };
    let mut member = members.swap_remove(index);
    let RunOptions { target, output, .. } = &mut member.options;
    // What the fleet wraps around the user data is for its own files.
    if request.form.is_none() && output.form.take_if(|form| *form == Form::Ec2NodeClass).is_some() {
        target.via = target.via.or(Form::Ec2NodeClass.delivery());
    }
    if request.encoding.is_none() && output.encoding == Encoding::Base64 {
        output.encoding = Encoding::default();
    }
    Some(member)
}

fn meant(name: &str, names: &[&str]) -> String {
    let hint = choices(name, names);
    if hint.len() < 200 { hint } else { format!("a name is like `{}`", names[0]) }
}

/// Reports the first pattern of `--only` that selects none of `names`.
pub fn check_selection<'a>(names: impl Iterator<Item = &'a str>, patterns: &[String]) -> Result<(), String> {
    let names: Vec<&str> = names.collect();
    let matches_none =
        |pattern: &&String| !names.iter().copied().any(selector(&[pattern.trim_start_matches('!').to_owned()]));
    match patterns.iter().find(matches_none) {
        Some(_) if names.is_empty() => {
            Err("`--only` has nothing to select, since there is no fleet and no document".to_owned())
        }
        Some(pattern) => Err(format!("`--only {pattern}` selects no member or document; {}", meant(pattern, &names))),
        None if !patterns.is_empty() && !names.iter().copied().any(selector(patterns)) => {
            Err("the patterns of `--only` together select nothing".to_owned())
        }
        None => Ok(()),
    }
}

pub fn load_all<'a>(members: impl IntoIterator<Item = &'a Member>) -> Vec<Job> {
    let members: Vec<&Member> = members.into_iter().collect();
    let has_whole_fleet = members.iter().flat_map(|member| &member.in_fleet).all(|member| !member.is_narrowed);
    let mut jobs = parallel::map(members, Member::load);
    if has_whole_fleet {
        unused::report_misspelt_overrides(&mut jobs);
    }
    jobs
}

/// The sources of all members. The longest timeout counts.
pub fn sources(members: &[Member]) -> Option<Sources<'_>> {
    members.iter().map(|member| &member.options).max_by_key(|options| options.stores.deadline).map(RunOptions::sources)
}

/// Reports members of a fleet that would store different documents at one address, as far as that shows without secrets.
/// `names` has the name of each job that is a member.
pub fn refuse_shared_stores<'a>(
    names: impl Iterator<Item = Option<&'a Arc<str>>>,
    jobs: &mut [Job],
    renderings: &[Option<Rendering>],
) {
    let mut first: Vec<(StoreId, &Arc<str>, String)> = Vec::new();
    for ((name, job), rendering) in names.zip(jobs).zip(renderings) {
        let Some((name, stored)) = name.zip(rendering.as_ref().and_then(|it| it.stored.as_ref())) else {
            continue;
        };
        let Some(id) = stored.store.id(&job.options.stores) else { continue };
        let document = stored.outline();
        let Some((_, other, theirs)) = first.iter().find(|(other, ..)| other.is(&id)) else {
            first.push((id, name, document));
            continue;
        };
        if *theirs != document {
            let message = format!("`{other}` needs another document than this member, but has the same store");
            let hint =
                "give each its own `store`, for example with `{{ fleet.cluster }}` and `{{ fleet.group }}` in its name";
            job.findings.add(Code::StoreTaken, &stored.store.origin, message).hint(hint);
        }
    }
}
