//! Writes rendered output to files: one file, a folder of them, or the members of a fleet. All change or none does.

mod changes;
mod file_list;
pub mod files;
mod git;
mod interrupt;
mod ownership;
mod placement;
mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use self::changes::FileChange;
use self::files::folder_of;
use self::git::Scope;
pub use self::ownership::Fleet;
use self::ownership::{Update, Written};
pub use self::placement::{Placed, Placement};
use self::tree::OutputTree;
use crate::base::{RealPath, parallel};
use crate::report::{Acceptance, Findings, Report};

pub enum OutputError {
    /// The run asks for something that must not be done.
    Refused(String),
    /// The disk failed.
    Failed(String),
}

/// One run that writes files.
pub struct Writer<'a> {
    pub placement: &'a Placement,
    pub outputs: Vec<Placed<'a>>,
    /// Whether the files are only compared.
    pub only_checks: bool,
    /// The files that must not be overwritten, beside those that the outputs were made from.
    pub other_inputs: Vec<PathBuf>,
}

/// The single files, the trees, and what follows from them for a fleet's lists.
struct Prepared<'a> {
    files: Vec<FileChange<'a>>,
    trees: Vec<OutputTree<'a>>,
    update: Update,
    report: Report,
}

impl<'a> Writer<'a> {
    /// Adds its findings to `report`, and changes nothing unless that then passes.
    pub fn write(&self, report: &mut Report) -> Result<(), OutputError> {
        let scope = if matches!(self.placement, Placement::File(_)) { Scope::Tracked } else { Scope::NotIgnored };
        let files: Vec<_> = self.outputs.iter().map(|output| (output.rendered, output.files())).collect();
        for (output, found) in self.outputs.iter().zip(git::check_secrets(&files, scope)) {
            report.append(found.of_member(output.member));
        }
        // Locking makes the folders, so the first look at the lists comes before it.
        let mut prepared = self.prepare()?;
        let mut locks = Vec::new();
        if !self.only_checks && report.passed() && prepared.report.passed() {
            locks =
                self.folders_to_lock(&prepared.update).into_values().map(changes::lock).collect::<Result<_, _>>()?;
        }
        if !locks.is_empty() {
            // Another run may have changed the lists while this one waited for a lock.
            prepared = self.prepare()?;
        }
        let Prepared { files, trees, update, report: of_lists } = prepared;
        report.append(of_lists);

        let texts: Vec<String> = update.lists.iter().map(|list| list.text()).collect();
        // In this order, a run that is killed leaves no file that its list lacks.
        let mut changes: Vec<_> =
            update.stale.iter().map(|(folder, path)| FileChange::remove(folder.join(path))).collect();
        if !self.only_checks {
            changes.extend(update.lists.iter().zip(&texts).map(|(list, text)| match list.files.is_empty() {
                true => FileChange::remove(list.path()),
                false => FileChange::write(list.path(), text.as_bytes()).public(),
            }));
        }
        changes.extend(files.into_iter().chain(trees.iter().flat_map(OutputTree::changes)));
        if self.only_checks {
            report.append(changes::pending(&changes));
        } else if report.passed() {
            let inputs = self.outputs.iter().flat_map(|output| &output.rendered.inputs).chain(&self.other_inputs);
            files::refuse_to_replace_inputs(changes.iter().map(|change| &change.path), inputs)?;
            changes::apply(&changes, locks.first())?;
            tidy(&trees, &update);
        }
        Ok(())
    }

    fn prepare(&self) -> Result<Prepared<'a>, OutputError> {
        let (mut files, mut trees, mut findings) = (Vec::new(), Vec::new(), Findings::default());
        for Placed { member, path, rendered } in &self.outputs {
            let member = member.map_or("", |name| &**name);
            if rendered.is_tree() {
                trees.push((member, OutputTree::new(path.clone(), rendered)?));
            } else {
                files.push((member, FileChange::write(path.clone(), rendered.bytes())));
            }
        }
        let mut update = Update::default();
        match self.placement {
            Placement::File(_) => {}
            Placement::Folder { folder, specs } => {
                placement::report_stale_trees(folder, specs, &self.outputs, &mut findings)
            }
            Placement::Fleet(fleet) => {
                let of_trees =
                    trees.iter().flat_map(|(member, tree)| tree.changes().map(move |change| (*member, change)));
                let of_trees: Vec<_> = of_trees.collect();
                let all = files.iter().chain(&of_trees);
                let contents = all.filter_map(|(member, it)| Some((*member, &it.path, it.content?))).collect();
                let written = parallel::map(contents, |(member, path, content)| Written::new(member, path, content));
                update = fleet.update(&written, self.only_checks, &mut findings)?;
            }
        }
        let (files, trees) = (files.into_iter().map(|(_, it)| it), trees.into_iter().map(|(_, it)| it));
        let report = findings.into_report(&self.acceptance());
        Ok(Prepared { files: files.collect(), trees: trees.collect(), update, report })
    }

    /// A finding about a folder is accepted if any output accepts it.
    fn acceptance(&self) -> Acceptance {
        let all = || self.outputs.iter().map(|output| &output.rendered.acceptance);
        let allowances = all().flat_map(|acceptance| acceptance.allowances.iter().cloned()).collect();
        Acceptance { allowances, strict: all().any(|acceptance| acceptance.strict), refuses_certain_harm: true }
    }

    /// Every run takes its locks in one order, so no two wait for each other.
    fn folders_to_lock<'b>(&'b self, update: &'b Update) -> BTreeMap<RealPath, &'b Path> {
        let own = match self.placement {
            Placement::File(_) => None,
            Placement::Folder { folder, .. } => Some(folder.as_path()),
            Placement::Fleet(fleet) => Some(folder_of(&fleet.file)),
        };
        let folders = update.lists.iter().map(|list| list.folder.as_path()).chain(own);
        folders.map(|folder| (RealPath::of(folder), folder)).collect()
    }
}

/// Writes files that are made from no spec, each with its name in `folder`.
pub fn write_texts(folder: &Path, files: &[(&str, &str)]) -> Result<(), OutputError> {
    let files: Vec<_> =
        files.iter().map(|(name, text)| FileChange::write(folder.join(name), text.as_bytes())).collect();
    changes::apply(&files, Some(&changes::lock(folder)?))
}

/// Removes the temporary files of a killed run, and the folders that are left empty, around every file that a list has or had.
fn tidy(trees: &[OutputTree<'_>], update: &Update) {
    let of_fleet = update.lists.iter().flat_map(|list| list.files.keys().map(|path| (&*list.folder, path.clone())));
    let stale = update.stale.iter().map(|(folder, path)| (&**folder, path.clone()));
    let mut folders = BTreeSet::new();
    for (root, path) in trees.iter().flat_map(OutputTree::listed_files).chain(of_fleet).chain(stale) {
        folders.extend(path.ancestors().skip(1).map(|above| root.join(above)));
    }
    changes::remove_leftovers(folders.iter().map(PathBuf::as_path));
    trees.iter().for_each(OutputTree::remove_empty_registry_folders);
    // This fails for all but an empty folder, as it should.
    folders.iter().rev().for_each(|folder| drop(fs::remove_dir(folder)));
}
