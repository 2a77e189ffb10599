//! Writes the members of a fleet, and removes the files of those that it no longer has.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::changes::{self, FileChange};
use super::files::{file_behind, folder_of};
use super::git::{self, Scope};
use super::ownership::{Fleet, Home, Update, Written};
use super::render::{Run, file_name, files_at};
use super::shared::Format;
use super::tree::OutputTree;
use super::{CommandError, report_to_stderr, to_stderr};
use crate::base::{RealPath, counted};
use crate::commands::render::Rendered;
use crate::pipeline::members::{Destination, Member, selector};
use crate::report::Findings;
use crate::report::text::Verbosity;
use crate::request::Options;

pub struct FleetOutput(Fleet);

/// The output of one member, and the file or the root of the tree that it goes to.
struct Placed<'a> {
    member: &'a str,
    path: PathBuf,
    rendered: &'a Rendered,
}

/// The single files, the trees, and what follows from them for the lists.
struct Prepared<'a> {
    files: Vec<FileChange<'a>>,
    trees: Vec<OutputTree<'a>>,
    update: Update,
    findings: Findings,
}

impl FleetOutput {
    /// Returns `None` unless these are members of a fleet that says where they go.
    pub fn new(members: &[Member], options: &Options) -> Option<Self> {
        let members = members.iter().filter_map(|member| member.in_fleet.as_ref());
        let home = |destination: &Destination| match destination {
            Destination::Folder(folder) => Some(Home { folder: folder.clone(), is_out_dir: true }),
            Destination::File(path) if matches!(file_behind(path), Ok(None)) => None,
            Destination::File(path) => Some(Home { folder: folder_of(path).to_owned(), is_out_dir: false }),
        };
        Some(Self(Fleet {
            file: members.clone().find(|member| member.destination.is_some())?.fleet.path().to_owned(),
            is_redirected: members.clone().any(|member| member.is_redirected),
            homes: members.map(|it| (it.name.to_string(), it.destination.as_ref().and_then(home))).collect(),
            is_selected: Box::new(selector(&options.fleet.only)),
        }))
    }

    pub fn finish(&self, members: &[Member], outputs: Vec<Rendered>, mut run: Run) -> Result<(), CommandError> {
        let placed: Vec<Placed<'_>> = members.iter().zip(&outputs).filter_map(place).collect();
        let files: Vec<_> = placed.iter().map(|it| (it.rendered, files_at(&it.path, it.rendered))).collect();
        for (member, report) in members.iter().zip(git::check_secrets(&files, Scope::NotIgnored)) {
            run.report.append(report.of_member(member.name()));
        }
        let (only_checks, style) = (run.only_checks, run.style);
        let strict = members.iter().any(|member| member.options.strict);

        // Locking makes the folders, so the first look at the lists comes before it.
        let first = self.prepare(&placed, only_checks)?;
        if !only_checks && !first.findings.passes(strict) {
            run.report.append(first.findings.into_report(strict));
            return report_to_stderr(&run.report, style);
        }
        // Every run takes its locks in one order, so no two wait for each other.
        let folders = first.update.lists.iter().map(|list| list.folder.as_path()).chain([folder_of(&self.0.file)]);
        let folders: BTreeMap<RealPath, &Path> = folders.map(|folder| (RealPath::of(folder), folder)).collect();
        let locks: Vec<_> =
            folders.values().filter_map(|folder| run.lock(folder).transpose()).collect::<Result<_, _>>()?;
        // Another run may have changed the lists while this one waited for a lock.
        let Prepared { files, trees, update, findings } =
            if locks.is_empty() { first } else { self.prepare(&placed, only_checks)? };
        run.report.append(findings.into_report(strict));

        let texts: Vec<String> = update.lists.iter().map(|list| list.text()).collect();
        // In this order, a run that is killed leaves no file that its list lacks.
        let mut changes: Vec<_> =
            update.stale.iter().map(|(folder, path)| FileChange::remove(folder.join(path))).collect();
        if !only_checks {
            for (list, text) in update.lists.iter().zip(&texts) {
                let is_empty = list.files.is_empty();
                changes.push(if is_empty {
                    FileChange::remove(list.path())
                } else {
                    FileChange::write(list.path(), text.as_bytes()).public()
                });
            }
        }
        changes.extend(files.into_iter().chain(trees.iter().flat_map(OutputTree::changes)));
        run.finish(&changes, &outputs, locks.first())?;
        if !only_checks {
            trees.iter().for_each(OutputTree::tidy);
            tidy(&update);
        }
        if style.format == Format::Text && style.verbosity != Verbosity::Quiet {
            let count = counted(members.len(), "member");
            to_stderr(&if only_checks {
                format!("The output of {count} is up to date.\n")
            } else {
                format!("Rendered {count}.\n")
            });
        }
        Ok(())
    }

    fn prepare<'a>(&self, placed: &[Placed<'a>], only_checks: bool) -> Result<Prepared<'a>, CommandError> {
        let (mut files, mut trees, mut findings) = (Vec::new(), Vec::new(), Findings::default());
        for Placed { member, path, rendered } in placed {
            findings.allow(rendered.allowed.iter().cloned());
            if rendered.is_tree() {
                trees.push((*member, OutputTree::new(path.clone(), rendered)?));
            } else {
                files.push((*member, FileChange::write(path.clone(), rendered.bytes())));
            }
        }
        let of_trees = trees.iter().flat_map(|(member, tree)| tree.changes().map(move |change| (*member, change)));
        let of_trees: Vec<_> = of_trees.collect();
        let all = files.iter().chain(&of_trees);
        let written: Vec<_> =
            all.filter_map(|(member, it)| Some(Written::new(member, &it.path, it.content?))).collect();
        let update = self.0.update(&written, only_checks, &mut findings)?;
        let (files, trees) = (files.into_iter().map(|(_, it)| it), trees.into_iter().map(|(_, it)| it));
        Ok(Prepared { files: files.collect(), trees: trees.collect(), update, findings })
    }
}

fn place<'a>((member, rendered): (&'a Member, &'a Rendered)) -> Option<Placed<'a>> {
    let member = member.in_fleet.as_ref()?;
    let path = match member.destination.as_ref()? {
        Destination::Folder(folder) if rendered.is_tree() => folder.join(&*member.name),
        Destination::Folder(folder) => folder.join(file_name(&member.name, rendered)),
        Destination::File(path) => path.clone(),
    };
    Some(Placed { member: &member.name, path, rendered })
}

/// Removes the temporary files of a killed run, and the folders that stale files leave empty.
fn tidy(update: &Update) {
    let above = |folder: &Path, path: &Path| path.ancestors().skip(1).map(|it| folder.join(it)).collect::<Vec<_>>();
    let of_listed = update.lists.iter().flat_map(|list| list.files.keys().flat_map(|path| above(&list.folder, path)));
    let of_stale: BTreeSet<PathBuf> = update.stale.iter().flat_map(|(folder, path)| above(folder, path)).collect();
    let all: BTreeSet<PathBuf> = of_listed.chain(of_stale.iter().cloned()).collect();
    changes::remove_leftovers(all.iter().map(PathBuf::as_path));
    // This fails for all but an empty folder, as it should.
    of_stale.iter().rev().for_each(|folder| drop(fs::remove_dir(folder)));
}
