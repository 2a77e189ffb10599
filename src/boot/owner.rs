//! The name under which a spec owns its stored document. It is kept in a tag, so it must stay
//! the same across clones, rotations and releases, and say nothing about any secret.

use std::collections::BTreeSet;
use std::path::Path;

use crate::digest::sha256;
use crate::input::Input;
use crate::options::Options;
use crate::spec::Spec;

const MAX_TAG: usize = 256;
const DIGEST: usize = 12;

pub fn owner(input: &Input, spec: &Spec, options: &Options) -> String {
    let inputs: Vec<&Input> =
        [input].into_iter().chain(&options.layers).chain(&options.variable_files).collect();
    let places: Vec<Option<String>> = inputs.iter().map(|input| place(input.path())).collect();
    let mut owner = places
        .iter()
        .map(|place| place.as_deref().unwrap_or("stdin"))
        .collect::<Vec<_>>()
        .join(" + ");
    // A `--var` may be a password, so runs of one template are told apart by what they read.
    if !options.variables.is_empty() || places.contains(&None) {
        let hosts = spec.root.entries_at("registries").map(|(host, _)| host.to_owned());
        let reads: BTreeSet<String> = spec
            .root
            .sources()
            .iter()
            .map(|source| source.written().to_owned())
            .chain(hosts)
            .collect();
        owner += &format!(" @{}", &sha256(Vec::from_iter(reads).join("\n"))[..DIGEST]);
    }
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || " +-=._:/@".contains(c);
    if owner.len() <= MAX_TAG && owner.chars().all(is_allowed) {
        return owner;
    }
    let readable: String =
        owner.chars().filter(|c| is_allowed(*c)).take(MAX_TAG - DIGEST - 2).collect();
    format!("{readable} ={}", &sha256(&owner)[..DIGEST])
}

/// The path from the root of its git repository, or else from the root of the file system.
fn place(path: &Path) -> Option<String> {
    let path = path.canonicalize().ok().filter(|path| path.is_file())?;
    let repository = path.ancestors().find(|folder| folder.join(".git").exists());
    let relative = repository.and_then(|root| path.strip_prefix(root).ok()).unwrap_or(&path);
    Some(relative.to_string_lossy().replace('\\', "/"))
}
