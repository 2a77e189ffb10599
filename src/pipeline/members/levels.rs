//! Makes the members of a fleet. Their options come from the configuration file, the fleet, the group, the cluster and
//! the flags, in that order.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use serde_json::json;

use super::overridden::{self, FleetCluster};
use super::{Destination, InFleet, Member};
use crate::base::limits::MEMBERS;
use crate::base::{RealPath, selector};
use crate::document::Node;
use crate::load::template::variables::{self, VariableSet, VariableSource, Variables};
use crate::load::{Input, LoadOptions, fleet};
use crate::model::OUTPUT_EXTENSIONS;
use crate::report::{Code, Finding, Findings};
use crate::request::Request;
use crate::source::SourceFile;

/// The keys that name files or tables. Each of the others is an option of a [`Request`].
const OWN_KEYS: [&str; 7] = ["spec", "with", "vars", "vars-files", "out-dir", "output", "groups"];

/// What `[fleet]`, a group or a cluster sets.
#[derive(Default)]
struct Level {
    spec: Option<Input>,
    destination: Option<Destination>,
    request: Request,
}

pub fn members_of(input: &Input, text: String, flags: &Request, findings: &mut Findings) -> Option<Vec<Member>> {
    let root = fleet::read(SourceFile::new(input.name(), text), findings)?;
    let mut level = |table| Level::read(table, input.folder(), flags, findings);
    let common = root.get("fleet").map(&mut level).unwrap_or_default();
    let groups: Vec<_> = root.entries_at("groups").map(|(name, table)| (name, table, level(table))).collect();
    let clusters: Vec<_> = root.entries_at("clusters").map(|(name, table)| (name, table, level(table))).collect();
    if findings.has_errors() {
        return None;
    }
    let warnings = std::mem::take(findings).into_findings();
    let overriding: Vec<_> = clusters
        .iter()
        .map(|(_, table, level)| FleetCluster { table, variables: level.own_variables(flags) })
        .collect();
    let findings_of = |(name, table, _): &(&str, &Node<String>, Level)| -> Arc<[Finding]> {
        let clusters: Vec<_> = overriding.iter().filter(|cluster| has_group(cluster.table, name)).collect();
        warnings.iter().cloned().chain(overridden::notes(table, &clusters)).collect()
    };
    let group_findings: HashMap<&str, _> = groups.iter().map(|group| (group.0, findings_of(group))).collect();
    let (mut members, is_selected) = (Vec::new(), selector(&flags.only));
    for (cluster, cluster_table, of_cluster) in &clusters {
        for (group, group_table, of_group) in groups.iter().filter(|(name, ..)| has_group(cluster_table, name)) {
            let levels = [&common, of_group, of_cluster];
            let Some(spec) = last(&levels, |it| it.spec.clone()) else {
                let hint = "add `spec = \"FILE\"`";
                findings.add(Code::InvalidFleet, &group_table.origin.on_key(), "this group has no `spec`").hint(hint);
                continue;
            };
            if members.len() == MEMBERS {
                findings.add(Code::PastLimit, &root.origin, format!("a fleet may have {MEMBERS} members"));
                return None;
            }
            let name: Arc<str> = format!("{cluster}/{group}").into();
            let own = last(&levels, |it| it.destination.clone());
            let is_own = |folder: &Path| matches!(&own, Some(Destination::Folder(own)) if RealPath::of(own) == RealPath::of(folder));
            let is_redirected = flags.out_dir.as_deref().is_some_and(|folder| !is_own(folder));
            let destination = flags.out_dir.clone().map(Destination::Folder).or(own);
            let (is_selected, origin) = (is_selected(&name), cluster_table.origin.on_key());
            let in_fleet = Some(InFleet {
                fleet: input.clone(),
                name,
                is_selected,
                is_narrowed: !flags.only.is_empty(),
                destination,
                is_redirected,
                own_layers: levels.iter().map(|it| it.request.load.layers.len()).sum(),
                origin,
                group_origin: group_table.origin.on_key(),
                findings: Arc::clone(&group_findings[group]),
            });
            let options =
                request(&levels, cluster, group, flags).for_files(&[input.path(), spec.path()]).into_options();
            members.push(Member { input: spec, options, in_fleet });
        }
    }
    refuse_shared_paths(&members, findings);
    Some(members)
}

fn has_group(cluster: &Node<String>, group: &str) -> bool {
    cluster.get("groups").is_none_or(|listed| listed.items().iter().any(|it| it.text().is_some_and(|it| it == group)))
}

/// The value of the last level that has one.
fn last<T>(levels: &[&Level; 3], value: impl Fn(&Level) -> Option<T>) -> Option<T> {
    levels.iter().rev().find_map(|level| value(level))
}

fn request(levels: &[&Level; 3], cluster: &str, group: &str, flags: &Request) -> Request {
    let names = Variables::from_iter([("fleet".to_owned(), json!({ "cluster": cluster, "group": group }))]);
    let defaults = Request { name: Some(group.to_owned()), ..Request::default() };
    let of_fleet = levels.iter().fold(defaults, |lower, level| level.request.clone().over(&lower));
    let mut request = flags.clone().over(&of_fleet);
    request.load.fleet_variables.push(VariableSource::Table(Arc::new(VariableSet::new(names))));
    request
}

/// Members that are not selected count too. Their forms are not known yet, so every extension is taken to be theirs.
fn refuse_shared_paths(members: &[Member], findings: &mut Findings) {
    let mut report = |member: &InFleet, other: &InFleet, path: &Path| {
        let message = format!("`{}` and `{}` would both be written to `{}`", other.name, member.name, path.display());
        findings.add(Code::InvalidFleet, &member.origin, message).hint("rename one, or give it another `output`");
    };
    let (mut taken, mut files) = (HashMap::new(), Vec::new());
    for member in members.iter().filter_map(|member| member.in_fleet.as_ref()) {
        let (path, is_file) = match &member.destination {
            Some(Destination::File(path)) => (path.clone(), true),
            Some(Destination::Folder(folder)) => (folder.join(&*member.name), false),
            None => continue,
        };
        let real = RealPath::of(&path).without_case();
        if let Some((other, _)) = taken.insert(real.clone(), (member, is_file)) {
            report(member, other, &path);
        }
        files.extend(is_file.then_some((member, path, real)));
    }
    for (member, path, real) in files {
        // The file may be in another member's tree, or be its file with the extensions that it gets.
        let stems = std::iter::successors(Some(real.clone()), |path| {
            let extension = path.extension()?.to_str()?;
            OUTPUT_EXTENSIONS.contains(&extension).then(|| path.with_extension(""))
        });
        let by_stem = stems.skip(1).filter_map(|stem| taken.get(&stem)).filter(|(_, is_file)| !is_file);
        if let Some((other, _)) = real.ancestors().skip(1).filter_map(|above| taken.get(above)).chain(by_stem).next() {
            report(member, other, &path);
        }
    }
}

impl Level {
    /// A fault in one of its files is reported when a member is loaded.
    fn own_variables(&self, flags: &Request) -> Variables {
        let options = LoadOptions {
            fleet_variables: self.request.load.fleet_variables.clone(),
            variable_files: Vec::new(),
            ..flags.load.clone()
        };
        let sets = variables::gather(&options, &mut Findings::default()).unwrap_or_default();
        variables::combine(sets.iter().map(Arc::as_ref)).values
    }

    fn read(table: &Node<String>, folder: &Path, flags: &Request, findings: &mut Findings) -> Self {
        let text = |key: &str| table.get(key)?.text().cloned();
        let mut files = |key: &str| -> Vec<Input> {
            let open = |item: &Node<String>| {
                let input = Input::file(folder.join(item.text()?));
                input.read(&*flags.load.system).map_err(|error| input.report(&error, &item.origin, findings)).ok()?;
                Some(input)
            };
            table.items_at(key).iter().filter_map(open).collect()
        };
        let (spec, layers, variable_files) = (files("spec").pop(), files("with"), files("vars-files"));
        let own_variables = table.get("vars").map(|table| Arc::new(VariableSet::of_table(table)));
        let file = text("output").map(|path| Destination::File(folder.join(path)));
        let options = table.entries().filter(|(key, _)| !OWN_KEYS.contains(key));
        let mut request = Request::of_entries(options, folder, flags, Code::InvalidFleet, findings);
        request.load.layers = layers;
        request.load.fleet_variables = variable_files
            .into_iter()
            .map(VariableSource::File)
            .chain(own_variables.map(VariableSource::Table))
            .collect();
        let destination = file.or(text("out-dir").map(|path| Destination::Folder(folder.join(path))));
        Self { spec, destination, request }
    }
}
