//! Finds the commands that fill in a node's file before the node reads it, so that its placeholders are not left over.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::file_names::is_among_templates;
use super::{Candidate, Content, Document};
use crate::base::{HostSystem, PathText, pattern, read_text};
use crate::load::Input;
use crate::model::Os;
use crate::os::pulls::entries::{has_placeholder, placeholders};

/// What the scripts, the Makefiles and the user data of one run do to other files.
#[derive(Default)]
struct Commands {
    /// The words in the lines that run `sed`.
    replaced: HashSet<String>,
    /// The words in the lines that run a template engine, and the files that have such a line.
    expanded: HashSet<String>,
}

/// Those commands, and the file that they may be meant for.
#[derive(Clone, Default)]
pub struct Edits {
    commands: Arc<Commands>,
    file: String,
}

impl Edits {
    /// Whether a command replaces a placeholder in `value`, or the path of its file says that something does.
    pub fn fill_in(&self, value: &str) -> bool {
        let (Commands { replaced, expanded }, name) = (&*self.commands, self.file.rsplit(['/', '\\']).next());
        is_among_templates(self.file.as_ref())
            || [Some(&*self.file), name].into_iter().flatten().any(|it| expanded.contains(it))
            || placeholders(value).into_iter().flat_map(names).any(|name| replaced.contains(name))
    }
}

/// The words of `text`, without the underscores around a placeholder.
fn names(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.map(|word| word.trim_matches('_')).filter(|word| !word.is_empty())
}

/// Gives each document with a placeholder the commands in the scripts under `inputs`, and in the files that were
/// `searched`. Those are read only if there is such a document.
pub(super) fn add(documents: &mut [Document], inputs: &[Input], searched: &[Candidate], system: &dyn HostSystem) {
    let versions = documents.iter_mut().flat_map(|document| match &mut document.content {
        Content::UserData(versions) => &mut versions[..],
        _ => &mut [],
    });
    let mut waiting =
        versions.filter(|it| it.target.os != Some(Os::Bottlerocket) && has_placeholder(it.spelling())).peekable();
    if waiting.peek().is_none() {
        return;
    }
    let (mut commands, tool) = (Commands::default(), pattern(r"^[^#]*?\b(sed|envsubst|gomplate|jinja2?|j2)\s"));
    let is_script = |path: &PathBuf| {
        pattern(r"(?i)(\.(ba)?sh|makefile|justfile|taskfile\.ya?ml)$").is_match(&path.to_string_lossy())
    };
    let scripts =
        inputs.iter().filter_map(|input| input.list(system)).flat_map(|listing| listing.files).filter(is_script);
    let searched = searched.iter().filter(|(input, _)| !input.is_stdin()).map(|(input, _)| input.path().to_owned());
    for path in BTreeSet::from_iter(scripts.chain(searched)) {
        let text = read_text(system, &path).unwrap_or_default().replace("\\\n", " ");
        for (line, found) in text.lines().filter_map(|line| Some((line, tool.captures(line)?))) {
            if line.contains("sed ") {
                commands.replaced.extend(names(line).map(str::to_owned));
            }
            if &found[1] != "sed" || line.contains("envsubst") {
                let words = line.split(|c: char| c.is_whitespace() || "/<>\"'=;|".contains(c));
                commands.expanded.extend(words.map(str::to_owned).chain([path.with_slashes()]));
            }
        }
    }
    let commands = Arc::new(commands);
    waiting
        .for_each(|it| it.edits = Edits { commands: Arc::clone(&commands), file: it.origin().file_name().to_owned() });
}
