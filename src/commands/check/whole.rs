//! Checks a file that is itself a spec, a fleet or user data.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::{Checked, Document};
use crate::commands::render::files_of;
use crate::deliver;
use crate::discover::UserData;
use crate::discover::{self, Ingested, Kind, al2023, bottlerocket, find};
use crate::load::Input;
use crate::model::Os;
use crate::pipeline::consumer::Operator;
use crate::pipeline::members::{self, Destination, Member};
use crate::pipeline::{self, Job};
use crate::report::{Code, Findings};
use crate::request::Options;
use crate::resolve::ReadLevel;

pub fn check(input: &Input, options: &Options) -> Checked {
    let (mut findings, mut documents) = (options.findings(), Vec::new());
    match discover::read(input, &options.load, &mut findings) {
        Some(Ingested::Spec(spec)) => return check_spec(Job::new(spec, findings, options), options),
        Some(Ingested::Document(document)) => match (options.target.os(), document.kind) {
            (Os::Bottlerocket, _) | (Os::Al2023, Kind::Mime | Kind::Yaml | Kind::NodeClasses) => {
                documents.extend(check_document(&document, options, &mut findings).into_iter().map(|user_data| {
                    let whole = Document::whole(&input.name(), find::Kind::UserData, Some(user_data.target.via()));
                    Document { versions: vec![user_data], ..whole }
                }));
            }
            // No other OS takes TOML as user data, so this is a spec, even with none of its keys.
            (_, Kind::BottlerocketSettings | Kind::Unknown) => return check_spec(Job::load(input, options), options),
            _ => {
                let message =
                    "this is not a spec, and only Bottlerocket's user data and AL2023's NodeConfig are checked";
                findings
                    .add(Code::WrongFormat, &document.origin, message)
                    .hint("`bootdata explain` shows the routes in the user data of any OS");
            }
        },
        None => {}
    }
    Checked { report: findings.into_report(options.strict), documents, members: Vec::new() }
}

pub fn check_spec(mut job: Job, options: &Options) -> Checked {
    job.read_level = ReadLevel::Offline;
    let via = job.run(&mut options.sources(), &Operator).map(|rendering| rendering.via);
    let document = Document::whole(job.spec.root.origin.file_name(), find::Kind::Spec, via);
    Checked { report: job.findings.into_report(options.strict), documents: vec![document], members: Vec::new() }
}

/// Also returns the files that the fleet reads, and the folders and files that it writes.
pub fn check_fleet(input: &Input, options: &Options) -> (Checked, Vec<PathBuf>) {
    let mut members = match members::members(std::slice::from_ref(input), options) {
        Ok(members) => members,
        Err(report) => return (Checked { report, ..Checked::default() }, Vec::new()),
    };
    let mut parts = IndexSet::new();
    for member in &members {
        parts.insert(member.input.path().to_owned());
        parts.extend(member.in_fleet.as_ref().and_then(|it| match it.destination.as_ref()? {
            Destination::Folder(folder) => folder.join(&*it.name).parent().map(Path::to_owned),
            Destination::File(path) => Some(path.clone()),
        }));
    }
    let mut checked =
        Checked { members: members.iter().filter_map(Member::name).cloned().collect(), ..Checked::default() };
    members.retain(Member::is_selected);
    let mut jobs = members::load_all(&members);
    jobs.iter_mut().for_each(|job| job.read_level = ReadLevel::Offline);
    let renderings = pipeline::run(&mut jobs, &mut options.sources(), &Operator);
    members::refuse_shared_stores(&members, &mut jobs, &renderings);
    for ((member, job), rendering) in members.iter().zip(jobs).zip(renderings) {
        parts.extend(files_of(&job.spec, &job.options));
        let line = member.in_fleet.as_ref().and_then(|it| it.origin.position()).map_or(1, |(line, _)| line);
        let whole = Document::whole(&input.name(), find::Kind::Fleet, rendering.map(|it| it.via));
        checked.documents.push(Document { line, name: member.name().map(ToString::to_string), ..whole });
        checked.report.append(job.into_report().of_member(member.name()));
    }
    (checked, parts.into_iter().collect())
}

/// Returns the user data in it.
fn check_document(document: &discover::Document, options: &Options, findings: &mut Findings) -> Vec<UserData> {
    let (target, encoding) = (&options.target, options.output.encoding);
    let found = document.embedded_user_data(target, findings).unwrap_or_else(|| {
        document.content.check_encodings(target.via, &document.origin, findings);
        // With `--encode`, a plain file is checked as it will be once it is encoded.
        let mut whole = document.as_user_data(target);
        deliver::check_encoding(&document.origin, whole.target.os(), target.via(), encoding, findings);
        whole.compressed = whole.compressed.or_else(|| encoding.compressed_size(&document.content.text));
        vec![whole]
    });
    for user_data in found.clone() {
        if user_data.target.os() == Os::Al2023 {
            al2023::check(user_data, options.is_complete, findings);
        } else {
            bottlerocket::check(user_data, options.check_options(), findings);
        }
    }
    found
}
