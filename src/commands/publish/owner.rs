//! The name under which a spec owns its stored document. It is kept in a tag, so it must stay
//! the same across clones, rotations and releases, and say nothing about any secret.

use std::collections::BTreeSet;
use std::path::Path;

use crate::base::digest::sha256;
use crate::base::{RealPath, work_tree_of};
use crate::document::Node;
use crate::load::{Input, Spec};
use crate::model::{Expr, Families};
use crate::pipeline::members::{InFleet, Member};
use crate::request::RunOptions;

const MAX_TAG: usize = 256;
const DIGEST: usize = 12;

/// Where the paths in an owner's name start.
#[derive(Clone, Copy)]
enum Root {
    /// The root of the git repository, or else that of the file system.
    Repository,
    /// This gives the name that the spec had before its folder became a repository.
    FileSystem,
}

pub fn owner(member: &Member, spec: &Spec) -> String {
    owner_from(Root::Repository, member, spec)
}

/// The spec may have been published before `git init`. A fleet's tag had none of the flags up to commit c1f93c6.
pub fn former_owners(member: &Member, spec: &Spec) -> Vec<String> {
    let without_flags = |it| [Root::Repository, Root::FileSystem].map(|root| as_tag(name_of_fleet(it, root)));
    member.in_fleet.iter().flat_map(without_flags).chain([owner_from(Root::FileSystem, member, spec)]).collect()
}

fn owner_from(root: Root, member: &Member, spec: &Spec) -> String {
    as_tag(match &member.in_fleet {
        Some(in_fleet) => owner_of_fleet(in_fleet, &member.options, root),
        None => owner_of_spec(&member.input, spec, &member.options, root),
    })
}

/// The documents of a fleet belong to the fleet as a whole, so that it does not matter which members are selected. Files
/// that flags add tell its runs apart, unless they lie elsewhere, as a temporary one does.
fn owner_of_fleet(member: &InFleet, options: &RunOptions, root: Root) -> String {
    let fleet = RealPath::of(member.fleet.path());
    let home = fleet.parent().map(|folder| work_tree_of(folder).unwrap_or(folder));
    let of_flags = options.load.layers.iter().skip(member.own_layers).chain(&options.load.variable_files);
    let kept = of_flags.filter(|input| home.is_some_and(|home| RealPath::of(input.path()).starts_with(home)));
    let places = kept.filter_map(|input| place_of_file(input.path(), root));
    Vec::from_iter([name_of_fleet(member, root)].into_iter().chain(places)).join(" + ")
}

fn name_of_fleet(member: &InFleet, root: Root) -> String {
    format!("fleet {}", place_of_file(member.fleet.path(), root).unwrap_or_else(|| place_of_stdin(root)))
}

fn place_of_stdin(root: Root) -> String {
    format!("stdin in /{}", place(Path::new("."), root).unwrap_or_default().trim_start_matches('/'))
}

fn owner_of_spec(input: &Input, spec: &Spec, options: &RunOptions, root: Root) -> String {
    let inputs: Vec<&Input> =
        [input].into_iter().chain(&options.load.layers).chain(&options.load.variable_files).collect();
    let places: Vec<Option<String>> = inputs.iter().map(|input| place_of_file(input.path(), root)).collect();
    let mut owner = places
        .iter()
        .map(|place| place.clone().unwrap_or_else(|| place_of_stdin(root)))
        .collect::<Vec<_>>()
        .join(" + ");
    // The one flag of the target that changes how logins are written.
    if options.target.families().is_some_and(|family| family.intersects(Families::ECS)) {
        owner += " on ecs";
    }
    // A `--var` may be a password, so runs of one template are told apart by whose logins they read.
    if !options.load.variables.is_empty() || places.contains(&None) {
        let user = |entry: &Node<Expr>| entry.get("username").and_then(Node::literal).unwrap_or_default().to_owned();
        let hosts = spec.root.entries_at("registries").map(|(host, entry)| format!("{} at {host}", user(entry)));
        let reads: BTreeSet<String> =
            spec.root.sources().iter().map(|source| source.written().to_owned()).chain(hosts).collect();
        owner += &format!(" @{}", &sha256(Vec::from_iter(reads).join("\n"))[..DIGEST]);
    }
    owner
}

fn as_tag(owner: String) -> String {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || " +-=._:/@".contains(c);
    if owner.len() <= MAX_TAG && owner.chars().all(is_allowed) {
        return owner;
    }
    let readable: String = owner.chars().filter(|c| is_allowed(*c)).take(MAX_TAG - DIGEST - 2).collect();
    format!("{readable} ={}", &sha256(&owner)[..DIGEST])
}

/// A link counts as a spec of its own, since its sources start from its own folder.
fn place_of_file(path: &Path, root: Root) -> Option<String> {
    if !path.is_file() {
        return None;
    }
    let name = path.file_name()?.to_string_lossy();
    let folder = place(&Path::new(".").join(path.parent()?), root)?;
    Some(if folder.is_empty() { name.into_owned() } else { format!("{folder}/{name}") })
}

fn place(folder: &Path, root: Root) -> Option<String> {
    let folder = folder.canonicalize().ok()?;
    let repository = match root {
        Root::Repository => work_tree_of(&folder),
        Root::FileSystem => None,
    };
    let relative = repository.and_then(|repository| folder.strip_prefix(repository).ok()).unwrap_or(&folder);
    Some(relative.to_string_lossy().replace('\\', "/"))
}
