//! Loads the specs and the fleets that are found.

use super::context::DocumentContext;
use super::{Content, Discovery, Document, HostFormat};
use crate::load::Input;
use crate::model::{Encoding, OUTPUT_EXTENSIONS};
use crate::pipeline::Job;
use crate::pipeline::members::{self, Destination, InFleet, Member};
use crate::report::Findings;
use crate::request::Request;
use crate::source::Origin;

/// Loads `input` once for each way through the conditions that it has no variables for.
pub fn load_versions(input: &Input, request: &Request, needs_variables: bool) -> Vec<Job> {
    load_versions_as_requested(input, &request.for_files(&[input.path()]), needs_variables)
}

/// The same, for a `request` that already has the options of the configuration file.
pub(super) fn load_versions_as_requested(input: &Input, request: &Request, needs_variables: bool) -> Vec<Job> {
    let load = |version: usize| {
        let mut options = request.options();
        options.load.template_version = if needs_variables { None } else { Some(version) };
        Job::load(input, &options)
    };
    let first = load(0);
    let others = (1..first.spec.unknown_values.versions).map(load);
    std::iter::once(first).chain(others).collect()
}

pub fn of_spec(input: &Input, versions: Vec<Job>) -> Discovery {
    let parts = versions.iter().flat_map(|job| job.spec.files.iter().skip(1)).cloned().collect();
    let document = Document::new(
        Content::Spec(versions),
        &Origin::named(input.name()),
        HostFormat::Spec,
        &DocumentContext::default(),
    );
    Discovery { documents: vec![document], parts, ..Discovery::default() }
}

pub fn of_fleet(input: &Input, text: String, request: &Request) -> Discovery {
    let (mut found, mut findings) = (Discovery::default(), Findings::default());
    let Some(mut members) = members::of_fleet(input, text, request, &mut findings) else {
        found.documents.push(Document::unreadable(
            &Origin::named(input.name()),
            HostFormat::Fleet,
            findings.into_findings(),
        ));
        return found;
    };
    let mut parts = indexmap::IndexSet::new();
    for member in &members {
        parts.insert(member.input.path().to_owned());
        parts.extend(member.in_fleet.iter().flat_map(|it| output_paths(it, member.options.output.encoding)));
        found.members.extend(member.name().map(ToString::to_string));
    }
    members.retain(Member::is_selected);
    for (job, member) in members::load_all(&members).into_iter().zip(members) {
        parts.extend(job.input_files());
        let context = DocumentContext { name: member.name().map(ToString::to_string), ..DocumentContext::default() };
        let origin = member.in_fleet.as_ref().map_or_else(|| Origin::named(input.name()), |it| it.origin.clone());
        found.documents.push(Document::new(
            Content::Member(Box::new((member, job))),
            &origin,
            HostFormat::Fleet,
            &context,
        ));
    }
    Discovery { parts: parts.into_iter().collect(), ..found }
}

/// The files and the tree that a member may be written to. Any other file in its folder is a document of its own.
pub fn output_paths(member: &InFleet, encoding: Encoding) -> Vec<std::path::PathBuf> {
    match &member.destination {
        Some(Destination::Folder(folder)) => {
            let files =
                OUTPUT_EXTENSIONS.iter().map(|extension| format!("{}.{extension}{}", member.name, encoding.suffix()));
            files.chain([member.name.to_string()]).map(|name| folder.join(name)).collect()
        }
        Some(Destination::File(path)) => vec![path.clone()],
        None => Vec::new(),
    }
}
