//! Compares what a fleet is about to write with the lists of its output folders: which files are another fleet's, which
//! of its own are stale, and what the lists become.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::OutputError;
use super::file_list::{self, FileList, FileOwner};
use super::files::{file_behind, folder_of};
use crate::base::selector;
use crate::base::{PathText, RealPath};
use crate::model::OUTPUT_EXTENSIONS;
use crate::pipeline::members::{Destination, Member};
use crate::report::{Code, Findings};
use crate::source::Origin;

/// How far beneath the fleet's folder a list is looked for that no other list points to.
const SEARCH_DEPTH: usize = 4;

/// A fleet, with all its members whether they are selected or not.
pub struct Fleet {
    pub file: PathBuf,
    /// For each member, the folder whose list has its files. A member that goes to a device has none.
    homes: HashMap<String, Option<Home>>,
    is_selected: Box<dyn Fn(&str) -> bool>,
    /// Whether `--out-dir` sends the output elsewhere than the fleet says, so that its own folders are left alone.
    is_redirected: bool,
}

#[derive(Clone)]
struct Home {
    folder: PathBuf,
    /// Whether it is an `out-dir`, and not only the folder of an `output`.
    is_out_dir: bool,
}

/// A file that the run is about to write.
pub struct Written<'a> {
    member: &'a str,
    path: &'a Path,
    real: RealPath,
    content: &'a [u8],
}

impl<'a> Written<'a> {
    pub fn new(member: &'a str, path: &'a Path, content: &'a [u8]) -> Self {
        Self { member, path, real: RealPath::of(path), content }
    }
}

#[derive(Default)]
pub struct Update {
    /// Each list as it will be. One that is empty is removed.
    pub lists: Vec<FileList>,
    /// The files to remove, each with the folder of its list.
    pub stale: Vec<(PathBuf, PathBuf)>,
}

/// How a folder is known to have a fleet's output.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Relation {
    Current,
    /// A current list names it.
    Former,
    /// It was found by searching. It may be a former `out-dir` or a backup, so no file is removed from it.
    Found,
}

impl Fleet {
    /// Returns `None` unless these are members of a fleet that says where they go. `only` has the patterns of `--only`.
    pub fn of_members(members: &[Member], only: &[String]) -> Option<Self> {
        let members = members.iter().filter_map(|member| member.in_fleet.as_ref());
        let home = |destination: &Destination| match destination {
            Destination::Folder(folder) => Some(Home { folder: folder.clone(), is_out_dir: true }),
            Destination::File(path) if matches!(file_behind(path), Ok(None)) => None,
            Destination::File(path) => Some(Home { folder: folder_of(path).to_owned(), is_out_dir: false }),
        };
        Some(Self {
            file: members.clone().find(|member| member.destination.is_some())?.fleet.path().to_owned(),
            is_redirected: members.clone().any(|member| member.is_redirected),
            homes: members.map(|it| (it.name.to_string(), it.destination.as_ref().and_then(home))).collect(),
            is_selected: Box::new(selector(only)),
        })
    }

    /// With `only_checks`, what `render` leaves stale is an error.
    pub fn update(
        &self,
        written: &[Written<'_>],
        only_checks: bool,
        findings: &mut Findings,
    ) -> Result<Update, OutputError> {
        if let Some(Written { member, .. }) = written.iter().find(|it| it.real.ends_with(file_list::NAME)) {
            let message =
                format!("`{}` is the name of the list of files, so `{member}` needs another `output`", file_list::NAME);
            return Err(OutputError::Refused(message));
        }
        let fleet = RealPath::of(&self.file);
        let mut lists = self.lists(&fleet)?;
        let real: HashSet<RealPath> = written.iter().map(|it| it.real.clone()).collect();
        refuse_files_of_others(written, &fleet, findings);
        let mut by_home: HashMap<RealPath, Vec<(PathBuf, FileOwner, bool)>> = HashMap::new();
        let mut real_homes: HashMap<&Path, RealPath> = HashMap::new();
        for Written { member, path, .. } in written {
            let Some(Some(home)) = self.homes.get(*member) else { continue };
            let inside =
                path.strip_prefix(&home.folder).unwrap_or(path).components().filter(|it| it.as_os_str() != ".");
            let owner = FileOwner { member: (*member).to_owned(), fleet: fleet.clone() };
            let real_home = real_homes.entry(&home.folder).or_insert_with(|| RealPath::of(&home.folder));
            by_home.entry(real_home.clone()).or_default().push((inside.collect(), owner, home.is_out_dir));
        }
        let (mut stale, paths) = (Vec::new(), written.iter().map(|it| it.path).collect::<HashSet<&Path>>());
        for (folder, (list, relation)) in &mut lists {
            let new = by_home.remove(folder).unwrap_or_default();
            self.check_is_listed(list, *relation, &new, only_checks, &real, findings);
            for (path, owner) in std::mem::take(&mut list.files) {
                let (file, is_ours) = (list.folder.join(&path), owner.fleet == fleet);
                let is_kept = !is_ours || !(self.is_selected)(&owner.member);
                if paths.contains(&*file) || real.contains(&RealPath::of(&file)) || !(is_kept || file.is_file()) {
                    continue;
                } else if !is_kept && *relation != Relation::Found && list.may_remove(&path, &owner.member) {
                    stale.push((list.folder.clone(), path));
                    continue;
                } else if !is_kept {
                    report_left(
                        &file,
                        &format!("`{}` is no longer written to it", owner.member),
                        only_checks,
                        findings,
                    );
                } else if *relation != Relation::Found && self.is_orphan(&file, &owner) {
                    report_left(&file, &format!("its fleet `{}` is gone", shown(&owner.fleet)), only_checks, findings);
                }
                list.files.insert(path, owner);
            }
            list.files.extend(new.into_iter().map(|(path, owner, _)| (path, owner)));
        }
        self.link_folders(&mut lists, &fleet);
        Ok(Update { lists: lists.into_values().map(|(list, _)| list).collect(), stale })
    }

    /// Makes each list name the other folders of the fleet, or else say that its folder has a copy.
    fn link_folders(&self, lists: &mut BTreeMap<RealPath, (FileList, Relation)>, fleet: &RealPath) {
        if self.is_redirected {
            for (list, _) in lists.values_mut() {
                list.other_folders.insert(list.copy_mark(fleet));
            }
            return;
        }
        let has_our_files = |list: &FileList| list.files.values().any(|owner| owner.fleet == *fleet);
        let in_use = lists.iter().filter(|(_, (list, relation))| *relation != Relation::Found && has_our_files(list));
        let in_use: BTreeSet<RealPath> = in_use.map(|(folder, _)| folder.clone()).collect();
        let owners = |(folder, (list, _)): (&RealPath, &(FileList, _))| {
            Vec::from_iter(list.files.values().map(|owner| (folder.clone(), owner.fleet.clone())))
        };
        let claimed: HashSet<(RealPath, RealPath)> = lists.iter().flat_map(owners).collect();
        for (folder, (list, _)) in lists.iter_mut().filter(|(_, (_, relation))| *relation != Relation::Found) {
            list.other_folders.retain(|link| link.1 != *fleet && (link.1.exists() || claimed.contains(link)));
            let others = in_use.iter().filter(|other| *other != folder && in_use.contains(folder));
            list.other_folders.extend(others.map(|other| (other.clone(), fleet.clone())));
        }
    }

    /// Without its entries in the list of an `out-dir`, the stale files of a fleet cannot be told from the user's own.
    fn check_is_listed(
        &self,
        list: &FileList,
        relation: Relation,
        new: &[(PathBuf, FileOwner, bool)],
        only_checks: bool,
        written: &HashSet<RealPath>,
        findings: &mut Findings,
    ) {
        let is_unlisted = |(path, owner, is_in_out_dir): &(PathBuf, FileOwner, bool)| {
            *is_in_out_dir && list.files.get(path) != Some(owner) && list.folder.join(path).is_file()
        };
        let has_lost_former_list = relation == Relation::Former && !list.exists;
        if !new.iter().any(is_unlisted) && !has_lost_former_list {
            return;
        }
        if only_checks {
            let path = list.path().with_slashes();
            let problem = if list.exists { "does not list this fleet's files as its own" } else { "is missing" };
            let message = format!("`{path}` {problem}, so stale output cannot be found");
            findings
                .add(Code::OutOfDate, &Origin::named(path), message)
                .hint("run `render`, and commit this list with the output");
        } else if list.files.is_empty() {
            let mut files = files_like_output(&list.folder);
            // A former folder may have been only that of an `output`, among the user's own files.
            if has_lost_former_list {
                let groups: HashSet<&str> = self.homes.keys().filter_map(|name| name.split('/').nth(1)).collect();
                let has_inputs = RealPath::of(&self.file).starts_with(&*RealPath::of(&list.folder));
                files.retain(|it| {
                    !has_inputs && it.file_prefix().and_then(OsStr::to_str).is_some_and(|it| groups.contains(it))
                });
            }
            for file in files.iter().filter(|file| !written.contains(&RealPath::of(file))) {
                let message =
                    format!("`{}` may be stale, and without `{}` that cannot be told", file.display(), file_list::NAME);
                findings
                    .add(Code::StaleOutput, &Origin::named(file.with_slashes()), message)
                    .hint("remove it if no member has it");
            }
        }
    }

    /// Whether the fleet that wrote `file` is gone. It may have been renamed to this fleet or to any other, so the file is
    /// never removed. If this fleet has that member, a run that selects it decides.
    fn is_orphan(&self, file: &Path, owner: &FileOwner) -> bool {
        let is_unselected = self.homes.contains_key(&owner.member) && !(self.is_selected)(&owner.member);
        !is_unselected && !owner.fleet.exists() && file.is_file()
    }

    /// Returns every list that may have files of this fleet, by its folder.
    fn lists(&self, fleet: &RealPath) -> Result<BTreeMap<RealPath, (FileList, Relation)>, OutputError> {
        let mut lists = BTreeMap::new();
        for folder in self.homes.values().flatten().map(|home| &home.folder).collect::<BTreeSet<_>>() {
            lists.insert(RealPath::of(folder), (FileList::read(folder)?, Relation::Current));
        }
        if self.is_redirected {
            return Ok(lists);
        }
        let links = lists.values().flat_map(|(list, _)| &list.other_folders);
        let named = links.filter(|(_, owner)| owner == fleet || !owner.exists());
        for folder in named.map(|(folder, _)| folder.clone()).collect::<BTreeSet<_>>() {
            if !lists.contains_key(&folder) && folder.is_dir() {
                lists.insert(folder.clone(), (FileList::read(Path::new(&shown(&folder)))?, Relation::Former));
            }
        }
        let mut search = ignore::WalkBuilder::new(folder_of(&self.file));
        search.standard_filters(false).hidden(true).max_depth(Some(SEARCH_DEPTH));
        for folder in search.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_dir())) {
            let folder =
                folder.path().strip_prefix(".").ok().filter(|it| *it != Path::new("")).unwrap_or(folder.path());
            if let Ok(list) = FileList::read(folder)
                && list.files.values().any(|owner| owner.fleet == *fleet)
                && !list.other_folders.contains(&list.copy_mark(fleet))
            {
                lists.entry(RealPath::of(folder)).or_insert((list, Relation::Found));
            }
        }
        Ok(lists)
    }
}

/// A list in any folder above a file may claim it.
fn refuse_files_of_others(written: &[Written<'_>], fleet: &RealPath, findings: &mut Findings) {
    let mut lists: HashMap<PathBuf, Option<FileList>> = HashMap::new();
    let mut reported = HashSet::new();
    for Written { member, path, real, content } in written {
        // A fleet that is gone may be this one. That is taken as so if it was only moved, or if nothing would be lost.
        let may_take_from = |other: &RealPath| {
            !other.exists()
                && (other.file_name() == fleet.file_name()
                    || std::fs::read(path).ok().is_none_or(|old| old == *content))
        };

        for folder in real.ancestors().skip(1) {
            let list = lists.entry(folder.to_owned()).or_insert_with(|| FileList::read(folder).ok());
            let owner = list.as_ref().zip(real.strip_prefix(folder).ok()).and_then(|(list, it)| list.files.get(it));
            let Some(owner) = owner.filter(|owner| owner.fleet != *fleet && !may_take_from(&owner.fleet)) else {
                continue;
            };
            if reported.insert(*member) {
                let (path, other) = (path.with_slashes(), shown(&owner.fleet));
                let message = format!("`{member}` would overwrite `{path}`, which the fleet `{other}` has written");
                let way_out = match owner.fleet.exists() {
                    true => format!("to move a member, remove it from `{other}` and render that first"),
                    false => format!("if `{other}` was renamed to this fleet, remove that file"),
                };
                let hint = format!("give each fleet its own `out-dir`; {way_out}");
                findings.add(Code::OutputTaken, &Origin::named(path), message).hint(hint);
            }
        }
    }
}

/// The files in `folder` whose paths have the form `CLUSTER/GROUP.EXTENSION`.
fn files_like_output(folder: &Path) -> BTreeSet<PathBuf> {
    let inside = |folder: &Path| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_output =
        |path: &PathBuf| path.extension().is_some_and(|it| OUTPUT_EXTENSIONS.iter().any(|known| it == *known));
    inside(folder).flat_map(|cluster| inside(&cluster)).filter(is_output).collect()
}

/// Reports a stale file that `render` does not remove.
fn report_left(file: &Path, why: &str, only_checks: bool, findings: &mut Findings) {
    let path = file.with_slashes();
    findings
        .add(Code::StaleOutput, &Origin::named(&path), format!("`{path}` is stale: {why}"))
        .stops_output(only_checks)
        .hint("remove it if it is no longer used");
}

fn shown(path: &RealPath) -> String {
    RealPath::of(Path::new(".")).path_to(path)
}
