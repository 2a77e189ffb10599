//! The path from the top of a document to one of its values.

use std::fmt;
use std::sync::Arc;

/// `Display` writes it as a dotted TOML key, such as `mirrors."docker.io".endpoints[0]`.
/// Paths share their parents, since every value of a document has one.
#[derive(Clone, Default)]
pub struct KeyPath(Option<Arc<Link>>);

struct Link {
    parent: KeyPath,
    step: Step,
    /// The length of the whole path when it is displayed.
    length: usize,
}

enum Step {
    Name(Box<str>),
    Index(usize),
}

impl KeyPath {
    pub fn child(&self, name: &str) -> Self {
        self.extended(Step::Name(name.into()), usize::from(!self.is_empty()) + quote_key(name).len())
    }

    pub fn item(&self, index: usize) -> Self {
        self.extended(Step::Index(index), index.to_string().len() + "[]".len())
    }

    fn extended(&self, step: Step, added_length: usize) -> Self {
        Self(Some(Arc::new(Link { parent: self.clone(), step, length: self.len() + added_length })))
    }

    /// Whether this is the path of the document itself.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Its length in bytes when it is displayed.
    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |link| link.length)
    }

    /// The keys along the path, outermost first, without the indexes of list items.
    pub fn names(&self) -> Vec<&str> {
        let links = std::iter::successors(self.0.as_deref(), |link| link.parent.0.as_deref());
        let mut names: Vec<&str> = links
            .filter_map(|link| match &link.step {
                Step::Name(name) => Some(&**name),
                Step::Index(_) => None,
            })
            .collect();
        names.reverse();
        names
    }

    /// The keys and the indexes along the path, outermost first.
    pub fn steps(&self) -> Vec<String> {
        let links = std::iter::successors(self.0.as_deref(), |link| link.parent.0.as_deref());
        let mut steps: Vec<String> = links
            .map(|link| match &link.step {
                Step::Name(name) => name.to_string(),
                Step::Index(index) => index.to_string(),
            })
            .collect();
        steps.reverse();
        steps
    }

    /// Whether the path leads to something inside the table or list with these keys.
    pub fn is_beneath(&self, table: &[&str]) -> bool {
        self.0.as_ref().is_some_and(|link| link.parent.names().starts_with(table))
    }

    /// The path of the table and the key in it, unless this path ends in a list item.
    pub fn split_name(&self) -> Option<(&Self, &str)> {
        match self.0.as_deref()? {
            Link { parent, step: Step::Name(name), .. } => Some((parent, name)),
            Link { step: Step::Index(_), .. } => None,
        }
    }
}

impl fmt::Display for KeyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Link { parent, step, .. }) = self.0.as_deref() else { return Ok(()) };
        match step {
            Step::Name(name) if parent.is_empty() => f.write_str(&quote_key(name)),
            Step::Name(name) => write!(f, "{parent}.{}", quote_key(name)),
            Step::Index(index) => write!(f, "{parent}[{index}]"),
        }
    }
}

impl fmt::Debug for KeyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// One part of a dotted key, in quotes if TOML needs them.
pub fn quote_key(name: &str) -> String {
    use toml_writer::{ToTomlKey, TomlKeyBuilder};
    let builder = TomlKeyBuilder::new(name);
    builder.as_unquoted().unwrap_or_else(|| builder.as_basic()).to_toml_key()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_matched_by_its_keys_and_displayed_as_toml() {
        let mirrors = KeyPath::default().child("mirrors");
        let path = mirrors.child("docker.io").child("endpoints").item(10);
        assert_eq!(path.to_string(), r#"mirrors."docker.io".endpoints[10]"#);
        assert_eq!(path.len(), path.to_string().len());
        assert!(path.is_beneath(&["mirrors"]) && path.is_beneath(&["mirrors", "docker.io", "endpoints"]));
        assert!(!path.is_beneath(&["mirrors", "docker"]) && !mirrors.is_beneath(&["mirrors"]));
    }
}
