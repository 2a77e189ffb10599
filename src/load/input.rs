//! The files that a run is given.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::{HostSystem, Listing, PathText, ReadError, charset};
use crate::document::toml::read::Parsed;
use crate::model::Expr;
use crate::report::{Code, Findings};
use crate::secret::Ciphertext;
use crate::source::Origin;

const STDIN: &str = "<stdin>";

/// A spec, a template, a file of variables or finished user data.
#[derive(Clone)]
pub struct Input {
    path: PathBuf,
    content: Option<Arc<[u8]>>,
    /// The values of a layer that has no text of its own.
    parsed: Option<Arc<Parsed<Expr>>>,
}

impl Input {
    /// The file at `path`. It is read when it is needed.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), content: None, parsed: None }
    }

    /// `content`, treated as if it were the file at `path`: findings carry that name, a name
    /// that ends in `.tera` makes it a template, and its relative paths start from that folder.
    pub fn memory(path: impl Into<PathBuf>, content: impl Into<Vec<u8>>) -> Self {
        Self { path: path.into(), content: Some(content.into().into()), parsed: None }
    }

    /// Standard input, which has been read already.
    pub(crate) fn stdin(content: Vec<u8>) -> Self {
        Self::memory(STDIN, content)
    }

    /// A layer whose values stand in a file of another format. Its relative paths start from the folder of `path`.
    pub(crate) fn parsed(path: PathBuf, layer: Parsed<Expr>) -> Self {
        Self { parsed: Some(Arc::new(layer)), ..Self::memory(path, "") }
    }

    pub(crate) fn as_parsed(&self) -> Option<&Parsed<Expr>> {
        self.parsed.as_deref()
    }

    pub(crate) fn is_stdin(&self) -> bool {
        self.path == Path::new(STDIN)
    }

    /// The files beneath it, if it is a folder.
    pub(crate) fn list(&self, system: &dyn HostSystem) -> Option<Listing> {
        if self.content.is_some() { None } else { system.list(&self.path) }
    }

    /// The same input, and its text if it has any. A pipe can be read only once, so its bytes are kept.
    pub(crate) fn peek(&self, system: &dyn HostSystem) -> (Self, Option<String>) {
        match self.read(system) {
            Ok(bytes) => (self.with_content(Arc::clone(&bytes)), charset::decode(&bytes).ok().map(|(text, _)| text)),
            Err(_) => (self.clone(), None),
        }
    }

    pub(crate) fn with_content(&self, content: Arc<[u8]>) -> Self {
        Self { content: Some(content), ..self.clone() }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn name(&self) -> String {
        self.path.with_slashes()
    }

    pub(crate) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    pub(crate) fn is_template(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension == "tera")
    }

    pub(crate) fn read(&self, system: &dyn HostSystem) -> Result<Arc<[u8]>, ReadError> {
        let content = match &self.content {
            Some(content) => Arc::clone(content),
            None => system.read(&self.path)?.into(),
        };
        match Ciphertext::by_signature(&content) {
            Some(Ciphertext { description, hint }) => Err(ReadError::Failed(format!("it is {description}; {hint}"))),
            None => Ok(content),
        }
    }

    pub(crate) fn read_text(&self, system: &dyn HostSystem) -> Result<String, ReadError> {
        Ok(charset::decode(&self.read(system)?).map_err(ReadError::Failed)?.0)
    }

    pub(crate) fn read_or_report(&self, system: &dyn HostSystem, findings: &mut Findings) -> Option<Arc<[u8]>> {
        self.read(system).map_err(|error| self.report(&error, &Origin::named(self.name()), findings)).ok()
    }

    /// Reports that this file, which is named at `origin`, cannot be read.
    pub(crate) fn report(&self, error: &ReadError, origin: &Origin, findings: &mut Findings) {
        let message = format!("cannot read `{}`: {error}", self.name());
        match error {
            ReadError::Failed(_) => findings.add(Code::UnreadableFile, origin, message),
            ReadError::Forbidden(_) => {
                findings.add(Code::SourceForbidden, origin, message).hint("extend only `builtin:` names")
            }
        };
    }
}

impl std::fmt::Debug for Input {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Input").field(&self.path).finish()
    }
}
