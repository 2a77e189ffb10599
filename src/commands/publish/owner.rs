//! The name under which a spec owns its stored document. It is kept in a tag, so it must stay
//! the same across clones, rotations and releases, and say nothing about any secret.

use std::collections::BTreeSet;
use std::path::Path;

use crate::base::digest::sha256;
use crate::commands::options::Options;
use crate::document::Node;
use crate::load::input::Input;
use crate::load::spec::Spec;
use crate::model::expr::Expr;
use crate::model::variant::Families;

const MAX_TAG: usize = 256;
const DIGEST: usize = 12;

pub fn owner(input: &Input, spec: &Spec, options: &Options) -> String {
    let inputs: Vec<&Input> =
        [input].into_iter().chain(&options.load.layers).chain(&options.load.variable_files).collect();
    let places: Vec<Option<String>> = inputs.iter().map(|input| place_of_file(input.path())).collect();
    let stdin = || format!("stdin in /{}", place(Path::new(".")).unwrap_or_default().trim_start_matches('/'));
    let mut owner = places.iter().map(|place| place.clone().unwrap_or_else(stdin)).collect::<Vec<_>>().join(" + ");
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
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || " +-=._:/@".contains(c);
    if owner.len() <= MAX_TAG && owner.chars().all(is_allowed) {
        return owner;
    }
    let readable: String = owner.chars().filter(|c| is_allowed(*c)).take(MAX_TAG - DIGEST - 2).collect();
    format!("{readable} ={}", &sha256(&owner)[..DIGEST])
}

/// A link counts as a spec of its own, since its sources start from its own folder.
fn place_of_file(path: &Path) -> Option<String> {
    let name = path.file_name().filter(|_| path.is_file())?.to_string_lossy();
    let folder = place(&Path::new(".").join(path.parent()?))?;
    Some(if folder.is_empty() { name.into_owned() } else { format!("{folder}/{name}") })
}

/// A folder's path from the root of its git repository, or else from the root of the file system.
fn place(folder: &Path) -> Option<String> {
    let folder = folder.canonicalize().ok()?;
    let repository = folder.ancestors().find(|above| above.join(".git").exists());
    let relative = repository.and_then(|root| folder.strip_prefix(root).ok()).unwrap_or(&folder);
    Some(relative.to_string_lossy().replace('\\', "/"))
}
