//! A node's files: those that its user data writes, or those on this machine.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Pem;
use crate::base::limits::TOKENS;
use crate::base::{PathText, read_file};
use crate::document::Node;
use crate::document::toml::read::{Literal, count_tokens, parse};
use crate::report::Findings;
use crate::secret::Text;
use crate::source::{Origin, SourceFile};

pub trait Files {
    /// A text, or the data of a file that bootdata is about to write.
    fn read(&self, path: &str) -> Option<Node>;

    /// The names in a folder, sorted.
    fn list(&self, folder: &str) -> Vec<String>;

    fn pem(&self, path: &str, origin: &Origin) -> Pem {
        Pem { name: path.to_owned(), content: self.read(path), origin: origin.clone() }
    }
}

#[derive(Default)]
pub struct InMemoryFiles(pub BTreeMap<String, Node>);

impl Files for InMemoryFiles {
    fn read(&self, path: &str) -> Option<Node> {
        self.0.get(path).cloned()
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let prefix = format!("{}/", folder.trim_end_matches('/'));
        let inside =
            self.0.range(prefix.clone()..).map_while(|(path, _)| path.strip_prefix(&prefix)?.split('/').next());
        let mut names: Vec<String> = inside.map(str::to_owned).collect();
        names.sort();
        names.dedup();
        names
    }
}

/// This machine's files, of which some may be copies from a node.
#[derive(Default)]
pub struct OnDisk {
    /// Paths on the node, each with its place here. The first that has the file is taken.
    pub copies: Vec<(String, PathBuf)>,
}

impl OnDisk {
    pub fn locate(&self, path: &str) -> PathBuf {
        let copy = |(on_node, here): &(String, PathBuf)| {
            let rest = Path::new(path).strip_prefix(on_node).ok()?;
            Some(if rest.as_os_str().is_empty() { here.clone() } else { here.join(rest) })
        };
        self.copies.iter().filter_map(copy).find(|here| here.exists()).unwrap_or_else(|| path.into())
    }
}

impl Files for OnDisk {
    fn read(&self, path: &str) -> Option<Node> {
        let here = self.locate(path);
        let text = String::from_utf8_lossy(&read_file(&here).ok()?).into_owned();
        Some(Node::new_text(text, &Origin::named(here.with_slashes())))
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.locate(folder)).into_iter().flatten().flatten();
        let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort();
        names
    }
}

/// The data of a TOML file, or else the place of its first fault.
pub fn toml(file: &Node) -> Result<Node, Origin> {
    let Some(text) = file.expose() else { return Ok(file.clone()) };
    let source = Arc::new(SourceFile::new(file.origin.file_name(), text));
    if count_tokens(text) > TOKENS {
        return Err(Origin::whole(&source));
    }
    match text.parse::<toml::Table>() {
        Ok(_) => Ok(parse(&source, text, &Literal(|text| Text::from(text)), &mut Findings::default()).root),
        Err(error) => Err(Origin::whole(&source).at(error.span().unwrap_or(0..0))),
    }
}
