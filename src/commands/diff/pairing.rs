//! Decides which member of the old side each member of the new side is.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::path::{Path, PathBuf};

use super::context::{Owner, OwnerKind};
use super::renames;
use super::side::{Member, PartContent};
use super::snapshot::Members;
use crate::discover::HostFormat;

/// One side of a pair.
pub enum Counterpart {
    /// The member at this index.
    Member(usize),
    /// The side has no document for it, but has its owner, or cannot read its file.
    StandIn(Box<Member>),
    Absent,
}

/// Returns the old and the new side of each pair: those of the new side in its order, and then those that are removed.
/// With `is_one_pair`, the first members of both sides belong together whatever their names.
pub fn pair(old: Members<'_>, new: Members<'_>, is_one_pair: bool) -> Vec<[Counterpart; 2]> {
    let mut pairs =
        Pairs { old: old.all, new: new.all, old_of_new: vec![None; new.all.len()], renamed: HashMap::new() };
    if is_one_pair {
        pairs.join(|member, _| (!member.is_related()).then_some(()));
    }
    let name = |member: &Member| member.first().name.clone();
    let exactly = |member: &Member, file: &Path| Some((file.to_owned(), name(member), member.identity.clone()));
    pairs.join(exactly);
    if old.reader.files.is_folder && new.reader.files.is_folder {
        pairs.renamed = pairs.find_renames(old, new);
        pairs.join(exactly);
    }
    // All files of a folder are one Terraform module, or one set of manifests.
    pairs.join(|member, file| Some((file.parent()?.to_owned(), name(member)?, member.identity.clone())));
    // Where the user data is not known, neither is its place beneath its resource.
    let opaque: HashSet<String> = old.all.iter().chain(new.all).filter(|it| it.is_opaque()).filter_map(name).collect();
    // A managed and a self-managed group are different nodes, even if they have one name.
    let is_group =
        |member: &Member| matches!(member.owner_kind(), Some(OwnerKind::ModuleGroup | OwnerKind::EksctlGroup));
    pairs.join(|member, file| {
        Some((file.to_owned(), name(member).filter(|name| opaque.contains(name) && !is_group(member))?))
    });
    // A resource of a plan keeps its address when its manifest gets another name.
    pairs.join(|member, _| name(member).filter(|_| member.first().host == HostFormat::TerraformPlan));

    let old_names: HashMap<&Path, &Path> =
        pairs.renamed.iter().map(|(old, new)| (new.as_path(), old.as_path())).collect();
    let of_new = pairs.old_of_new.iter().zip(new.all).enumerate().map(|(index, (paired, member))| {
        let file = old_names.get(member.file.as_path()).copied().unwrap_or(&member.file);
        [paired.map_or_else(|| stand_in(member, file, old), Counterpart::Member), Counterpart::Member(index)]
    });
    let of_old = pairs
        .unpaired_old()
        .filter(|(_, member)| !has_become_layer(member, [old, new]))
        .map(|(index, member)| [Counterpart::Member(index), stand_in(member, pairs.new_file(member), new)]);
    of_new.chain(of_old).collect()
}

struct Pairs<'a> {
    old: &'a [Member],
    new: &'a [Member],
    old_of_new: Vec<Option<usize>>,
    /// The new name of each file that has one.
    renamed: HashMap<PathBuf, PathBuf>,
}

impl<'a> Pairs<'a> {
    fn unpaired_old(&self) -> impl Iterator<Item = (usize, &'a Member)> + use<'a> {
        let paired: HashSet<usize> = self.old_of_new.iter().flatten().copied().collect();
        self.old.iter().enumerate().filter(move |(index, _)| !paired.contains(index))
    }

    fn unpaired_new(&self) -> impl Iterator<Item = (usize, &'a Member)> {
        self.new.iter().enumerate().filter(|(index, _)| self.old_of_new[*index].is_none())
    }

    fn new_file<'b>(&'b self, old: &'b Member) -> &'b Path {
        self.renamed.get(&old.file).unwrap_or(&old.file)
    }

    /// Pairs the members that are left, where exactly one of each side has a key. `key` is also given the new name of a
    /// member's file.
    fn join<K: Eq + Hash>(&mut self, key: impl Fn(&Member, &Path) -> Option<K>) {
        let mut by_key: HashMap<K, [Vec<usize>; 2]> = HashMap::new();
        let of_old = self.unpaired_old().map(|(index, member)| (0, index, key(member, self.new_file(member))));
        let of_new = self.unpaired_new().map(|(index, member)| (1, index, key(member, &member.file)));
        for (side, index, key) in of_old.chain(of_new) {
            key.into_iter().for_each(|key| by_key.entry(key).or_default()[side].push(index));
        }
        for [old, new] in by_key.into_values() {
            if let ([old], [new]) = (&old[..], &new[..]) {
                self.old_of_new[*new] = Some(*old);
            }
        }
    }

    fn find_renames(&self, old: Members<'_>, new: Members<'_>) -> HashMap<PathBuf, PathBuf> {
        let only_in = |members: Vec<(usize, &Member)>, here: Members<'_>, there: Members<'_>| {
            let files: indexmap::IndexSet<&PathBuf> = members.into_iter().map(|(_, member)| &member.file).collect();
            let [here, there] = [here, there].map(|side| side.reader.files);
            let gone = files.into_iter().filter(|file| there.system.open(&there.path_of(file)).is_err());
            gone.filter_map(|file| Some((file.clone(), here.text(&here.path_of(file))?))).collect::<Vec<_>>()
        };
        renames::find(
            &only_in(self.unpaired_old().collect(), old, new),
            &only_in(self.unpaired_new().collect(), new, old),
        )
    }
}

/// A spec is no member once another extends it, although its file is as it was.
fn has_become_layer(member: &Member, sides: [Members<'_>; 2]) -> bool {
    let text = |side: Members<'_>| side.reader.files.text(&side.reader.files.path_of(&member.file));
    member.first().host == HostFormat::Spec && text(sides[0]).is_some_and(|old| text(sides[1]) == Some(old))
}

/// What `side` has in `file` for a member that it has no document for.
fn stand_in(member: &Member, file: &Path, side: Members<'_>) -> Counterpart {
    let (files, first) = (side.reader.files, member.first());
    let path = files.path_of(file);
    let is_unreadable = match member.is_unreadable_file() {
        true => files.system.open(&path).is_ok(),
        false => side.all.iter().any(|other| other.file == file && other.is_unreadable_file()),
    };
    if is_unreadable {
        return Counterpart::StandIn(Member::stand_in(member, &path, PartContent::Unknown, None).into());
    }
    // A manifest in a string of Terraform has no owner beside itself.
    let place = match (&first.terraform, &first.holder.places[..]) {
        _ if first.host == HostFormat::TerraformPlan => None,
        (Some(place), []) | (None, [place, ..]) => Some(place),
        _ => None,
    };
    match place.and_then(|place| side.reader.find_owner(&Owner::of(place), &path, first.terraform.is_some())) {
        Some((place, has_value)) => {
            let content = if has_value { PartContent::Unknown } else { PartContent::Empty };
            Counterpart::StandIn(Member::stand_in(member, &path, content, Some(place)).into())
        }
        None => Counterpart::Absent,
    }
}
