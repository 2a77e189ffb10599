//! `committed-secret`: a secret that is spelt out in a file which git does not ignore.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::{HostSystem, PathText, RealPath, git, read_text, work_tree_of};
use crate::discover::UserData;
use crate::document::Node;
use crate::load::template::provenance;
use crate::model::{Expr, Os};
use crate::pipeline::Job;
use crate::report::{Code, Finding};
use crate::secret::{LiteralSecret, SecretKind, is_secret_value, literal_secrets};
use crate::source::{Origin, SourceFile, holes};

/// The secrets in one version of user data, and in the other files of its node.
pub fn in_user_data(user_data: &UserData) -> Vec<Finding> {
    let (origin, os) = (user_data.origin(), user_data.target.os);
    let further = user_data.further_files.iter().flat_map(|(_, file)| in_text(file, 0..file.text().len(), os));
    in_text(origin.file(), user_data.range(), os).into_iter().chain(further).collect()
}

/// The secrets in a value that is no document, such as a command of eksctl.
pub fn in_value(value: &Node) -> Vec<Finding> {
    let mut findings = Vec::new();
    value.walk(&mut |node| {
        let first = node.expose().and_then(|text| literal_secrets(&as_interpolations(text)).into_iter().next());
        let origin = || node.origin.in_view(&hidden(node.origin.file()));
        findings.extend(first.map(|secret| report(&origin(), secret.kind, secret.is_encoded, None)));
    });
    findings
}

/// The secrets in the layers of a spec, and in the variables that give its passwords. `seen` has the layers that were
/// searched already.
pub fn in_spec(job: &Job, seen: &mut HashSet<PathBuf>) -> Vec<Finding> {
    let (system, os): (&dyn HostSystem, _) =
        (&*job.options.load.system, job.options.target.os.or(Some(Os::Bottlerocket)));
    let layers = job.spec.files.iter().filter(|path| seen.insert((*path).clone()));
    let layer = |path: &PathBuf| Some(Arc::new(SourceFile::new(path.with_slashes(), read_text(system, path)?)));
    let mut findings =
        Vec::from_iter(layers.filter_map(layer).flat_map(|file| in_text(&file, 0..file.text().len(), os)));
    // A spec that is written out in Terraform has no file of its own.
    let embedded = job.spec.unknown_values.files.iter().filter(|_| job.input.as_parsed().is_some());
    findings.extend(embedded.flat_map(|text| in_text(text, 0..text.text().len(), os)));
    let root = &job.spec.root;
    let logins = root.entries_at("registries").map(|(_, host)| host).chain(root.get("proxy"));
    let logins = logins.chain(root.items_at("settings.container-registry.credentials"));
    let values = logins.flat_map(|login| ["password", "identity-token", "identitytoken"].map(|key| login.get(key)));
    let is_printed = |value: &&Node<Expr>| {
        value.origin.is_in_template() && value.literal().is_some_and(|text| is_secret_value(&format!("'{text}'")))
    };
    for value in values.flatten().chain(root.at("settings.kubernetes.bootstrap-token")).filter(is_printed) {
        let mut finding = Finding::new(Code::CommittedSecret, &value.origin, "");
        provenance::relocate(&mut finding, &job.spec.variable_places);
        // A variable from a flag is in no file.
        if !finding.origin().is_same_place(&value.origin) {
            findings.push(report(
                &finding.origin().in_view(&hidden(finding.origin().file())),
                SecretKind::Password,
                false,
                os,
            ));
        }
    }
    findings
}

fn in_text(file: &Arc<SourceFile>, range: Range<usize>, os: Option<Os>) -> Vec<Finding> {
    let text = as_interpolations(file.text().get(range.clone()).unwrap_or_default());
    let (secrets, mut view) = (literal_secrets(&text), None);
    let finding = |secret: LiteralSecret| {
        let span = range.start + secret.range.start..range.start + secret.range.end;
        let origin = Origin::whole(view.get_or_insert_with(|| hidden(file))).at(span);
        // What is filled in is committed where it is written.
        let written = origin.in_filled_text().unwrap_or(origin);
        let written = written.setters().pop().unwrap_or(written);
        let shown = if written.is_in_secret_file() { written } else { written.in_view(&hidden(written.file())) };
        report(&shown, secret.kind, secret.is_encoded, os)
    };
    secrets.into_iter().map(finding).collect()
}

/// Gives each hole in `text` the look of an interpolation, and keeps its length.
fn as_interpolations(text: &str) -> String {
    let mut shown = text.to_owned();
    holes::ranges(text).for_each(|hole| shown.replace_range(hole.clone(), &"$".repeat(hole.len())));
    shown
}

/// A view of `file` in which no line is shown.
fn hidden(file: &SourceFile) -> Arc<SourceFile> {
    Arc::new(file.clone().secret(true))
}

fn report(origin: &Origin, kind: SecretKind, is_encoded: bool, os: Option<Os>) -> Finding {
    let what = match kind {
        SecretKind::Password => "a password",
        SecretKind::Token => "a token",
        SecretKind::PrivateKey => "a private key",
    };
    let how = if is_encoded { "encoded, which hides nothing" } else { "spelt out" };
    let mut finding =
        Finding::new(Code::CommittedSecret, origin, format!("{what} is {how}, in a file that git does not ignore"));
    finding.hint(match os {
        Some(Os::Bottlerocket | Os::Al2023) => {
            "change the secret, and keep it in a store that a spec names as a source; a node on AWS can fetch it at boot, with \
             deliver = \"boot\" under [secrets]"
        }
        _ => "change the secret, and keep it in a store that a spec names as a source, or that the node fetches it from at boot",
    });
    finding
}

/// The names of those files of `findings` that are in a work tree, and that git does not ignore.
pub fn files_in_git<'a>(findings: impl Iterator<Item = &'a Finding>) -> HashSet<String> {
    let mut by_tree: BTreeMap<PathBuf, Vec<(&str, String)>> = BTreeMap::new();
    let names: HashSet<&str> = findings.map(Finding::file).collect();
    for name in names.into_iter().filter(|name| Path::new(name).is_file()) {
        let real = RealPath::of(name.as_ref());
        if let Some(root) = real.parent().and_then(work_tree_of) {
            by_tree.entry(root.to_owned()).or_default().push((name, RealPath::of(root).path_to(&real)));
        }
    }
    let in_tree = |(root, files): (&PathBuf, &Vec<(&str, String)>)| {
        // If git cannot say, the file is not known to be ignored.
        let ignored = git::ignored(root, files.iter().map(|(_, path)| path.as_str())).unwrap_or_default();
        Vec::from_iter(files.iter().filter(|(_, path)| !ignored.contains(path)).map(|(name, _)| (*name).to_owned()))
    };
    by_tree.iter().flat_map(in_tree).collect()
}
