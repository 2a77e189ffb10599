//! Which file each output goes to.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files::stem;
use super::{Fleet, tree};
use crate::base::PathText;
use crate::commands::render::Rendered;
use crate::deliver::Rendering;
use crate::pipeline::members::{Destination, Member};
use crate::report::{Code, Findings};
use crate::source::Origin;

/// Where the outputs of a run go.
pub enum Placement {
    File(PathBuf),
    /// Each output is named after its spec.
    Folder {
        folder: PathBuf,
        specs: Vec<PathBuf>,
    },
    /// Each member has its own destination.
    Fleet(Fleet),
}

/// One output, and the file or the root of the tree that it goes to.
pub struct Placed<'a> {
    pub(super) member: Option<&'a Arc<str>>,
    pub(super) path: PathBuf,
    pub(super) rendered: &'a Rendered,
}

impl Placement {
    /// `outputs` has one output for each of `members`.
    pub fn place<'a>(&self, members: &'a [Member], outputs: &'a [Rendered]) -> Vec<Placed<'a>> {
        let place = |(index, (member, rendered)): (usize, (&'a Member, &'a Rendered))| {
            let path = match self {
                Self::File(path) => path.clone(),
                // The tree of a lone spec is the folder itself.
                Self::Folder { folder, specs } if specs.len() == 1 && rendered.is_tree() => folder.clone(),
                Self::Folder { folder, specs } => folder.join(file_name(&stem(specs.get(index)?), rendered)),
                Self::Fleet(_) => match member.in_fleet.as_ref()?.destination.as_ref()? {
                    Destination::Folder(folder) => folder.join(file_name(member.name()?, rendered)),
                    Destination::File(path) => path.clone(),
                },
            };
            Some(Placed { member: member.name(), path, rendered })
        };
        members.iter().zip(outputs).enumerate().filter_map(place).collect()
    }
}

impl Placed<'_> {
    pub(super) fn files(&self) -> Vec<PathBuf> {
        if self.rendered.is_tree() {
            self.rendered.files().map(|(path, _)| self.path.join(path)).collect()
        } else {
            vec![self.path.clone()]
        }
    }
}

fn file_name(stem: &str, rendered: &Rendered) -> String {
    let Rendering { os, form, encoding, .. } = rendered.rendering;
    format!("{stem}{}{}", os.extension(form), encoding.suffix())
}

/// Warns of the trees in `folder` that this run does not write.
pub(super) fn report_stale_trees(folder: &Path, specs: &[PathBuf], outputs: &[Placed<'_>], findings: &mut Findings) {
    let mut roots = tree::roots_in(folder);
    if !outputs.iter().any(|output| output.rendered.is_tree()) {
        roots.retain(|root| specs.iter().any(|spec| *root == folder.join(stem(spec))));
    }
    for output in outputs.iter().filter(|output| output.rendered.is_tree()) {
        roots.remove(&output.path);
    }
    for root in roots {
        let shown = if root == folder { root.join("etc") } else { root }.with_slashes();
        let message = format!("`{shown}` is a stale tree from an earlier run, and keeps its old routes and logins");
        let hint = "remove it if it is no longer used; the tree of a lone spec is `--out-dir` itself";
        findings.add(Code::StaleOutput, &Origin::named(&shown), message).hint(hint);
    }
}
