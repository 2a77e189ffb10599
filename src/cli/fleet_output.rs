//! Writes the members of a fleet. Each output folder lists the files that fleets have written to it, so that a later run
//! can remove those that are stale, and never removes any other.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::{Component, Path, PathBuf};

use super::changes::Change;
use super::render::{Run, file_name};
use super::shared::Format;
use super::tree::Tree;
use super::{CommandError, to_stderr};
use crate::base::counted;
use crate::commands::Options;
use crate::commands::members::{Destination, Member, selector};
use crate::commands::render::Rendered;
use crate::report::text::Verbosity;

/// Each line has a file's path in the folder, its member, and the path from the folder to the fleet, with tabs between.
const LIST: &str = ".bootdata-files";

pub struct FleetOutput {
    fleet: PathBuf,
    /// The output folders of all members, selected or not.
    folders: BTreeSet<PathBuf>,
    is_selected: Box<dyn Fn(&str) -> bool>,
}

impl FleetOutput {
    /// Returns `None` unless these are members of a fleet that says where they go.
    pub fn new(members: &[Member], options: &Options) -> Option<Self> {
        let mut placed =
            members.iter().filter_map(|member| member.in_fleet.as_ref()).filter(|it| it.destination.is_some());
        let folders = placed.clone().filter_map(|member| match &member.destination {
            Some(Destination::Folder(folder)) => Some(folder.clone()),
            _ => None,
        });
        let (folders, is_selected) = (folders.collect(), Box::new(selector(&options.fleet.only)));
        Some(Self { fleet: placed.next()?.fleet.path().to_owned(), folders, is_selected })
    }

    pub fn finish(&self, members: &[Member], mut outputs: Vec<Rendered>, run: Run) -> Result<(), CommandError> {
        outputs.iter_mut().take(1).for_each(|first| first.inputs.push(self.fleet.clone()));
        // Two names of one folder would wait for each other.
        let (mut locks, mut locked) = (Vec::new(), HashSet::new());
        for folder in self.folders.iter().map(PathBuf::as_path).chain([super::files::folder_of(&self.fleet)]) {
            if !folder.canonicalize().is_ok_and(|real| locked.contains(&real)) {
                locks.extend(run.lock(folder)?);
                locked.extend(folder.canonicalize());
            }
        }
        let (mut files, mut trees) = (Vec::new(), Vec::new());
        for (member, rendered) in members.iter().filter_map(|member| member.in_fleet.as_ref()).zip(&outputs) {
            let path = match &member.destination {
                Some(Destination::Folder(folder)) if rendered.is_tree() => folder.join(&*member.name),
                Some(Destination::Folder(folder)) => folder.join(file_name(&member.name, rendered)),
                Some(Destination::File(path)) => path.clone(),
                None => continue,
            };
            if rendered.is_tree() {
                trees.push((&*member.name, Tree::new(path, rendered)));
            } else {
                files.push((&*member.name, Change { path, content: Some(rendered.bytes()) }));
            }
        }
        let mut paths = HashSet::new();
        if let Some((_, twice)) = files.iter().find(|(_, file)| !paths.insert(&file.path)) {
            return Err(CommandError::Usage(format!("two members would be written to `{}`", twice.path.display())));
        }
        files.extend(trees.iter().flat_map(|(name, tree)| tree.changes().map(|change| (*name, change))));
        let updates: Vec<_> = self.folders.iter().map(|folder| (folder, self.update_list(folder, &files))).collect();
        let mut changes: Vec<Change<'_>> = files.into_iter().map(|(_, change)| change).collect();
        for (folder, (list, stale)) in &updates {
            changes.extend(stale.iter().map(|path| Change { path: folder.join(path), content: None }));
            changes
                .extend((!run.only_checks).then(|| Change { path: folder.join(LIST), content: Some(list.as_bytes()) }));
        }
        let (only_checks, style) = (run.only_checks, run.style);
        run.finish(&changes, &outputs, locks.first())?;
        if !only_checks {
            trees.iter().for_each(|(_, tree)| tree.tidy());
            updates.iter().for_each(|(folder, (_, stale))| remove_empty_folders(folder, stale));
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

    /// Returns the new text of the folder's list, and the files that drop out of it.
    fn update_list(&self, folder: &Path, files: &[(&str, Change<'_>)]) -> (String, Vec<PathBuf>) {
        let (fleet, list) = (path_between(folder, &self.fleet), folder.join(LIST));
        let earlier = list.is_file().then(|| fs::read_to_string(list).ok()).flatten().unwrap_or_default();
        let written = files.iter().filter(|(_, file)| file.content.is_some());
        let mut lines: BTreeMap<&Path, (&str, &str)> = written
            .filter_map(|(member, file)| Some((file.path.strip_prefix(folder).ok()?, (*member, fleet.as_str()))))
            .collect();
        let mut stale = Vec::new();
        for line in earlier.lines() {
            let [path, member, owner] = line.split('\t').collect::<Vec<_>>()[..] else { continue };
            let path = Path::new(path);
            if owner != fleet || !(self.is_selected)(member) {
                lines.entry(path).or_insert((member, owner));
            } else if !lines.contains_key(path) && is_output_of(member, path, folder) {
                stale.push(path.to_owned());
            }
        }
        let line = |(path, (member, fleet)): (&Path, _)| format!("{}\t{member}\t{fleet}\n", with_slashes(path));
        (lines.into_iter().map(line).collect(), stale)
    }
}

/// The list is in the repository, so it could name any file.
fn is_output_of(member: &str, path: &Path, folder: &Path) -> bool {
    let mut above = path.ancestors().skip(1).filter(|it| *it != Path::new(""));
    path.components().all(|part| matches!(part, Component::Normal(_)))
        && member.contains('/')
        && with_slashes(path).starts_with(member)
        && !above.any(|it| folder.join(it).is_symlink())
}

fn remove_empty_folders(folder: &Path, removed: &[PathBuf]) {
    for above in removed.iter().flat_map(|path| path.ancestors().skip(1)).filter(|it| *it != Path::new("")) {
        // This fails for all but an empty folder, as it should.
        let _ = fs::remove_dir(folder.join(above));
    }
}

fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// A relative path, which is the same in every clone.
fn path_between(folder: &Path, file: &Path) -> String {
    let [from, to] = [folder, file].map(|path| path.canonicalize().unwrap_or_else(|_| path.to_owned()));
    let common = from.components().zip(to.components()).take_while(|(ours, theirs)| ours == theirs).count();
    let up = from.components().skip(common).map(|_| Component::ParentDir);
    with_slashes(&up.chain(to.components().skip(common)).collect::<PathBuf>())
}
