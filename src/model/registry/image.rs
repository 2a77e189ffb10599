//! Image names, completed as container runtimes complete them.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use super::{DOCKER_HUB, Host, WILDCARD};
use crate::base::{Pattern, pattern};

const MAX_NAME: usize = 255;

static PATH_PART: LazyLock<Pattern> = LazyLock::new(|| pattern(r"^[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*$"));
static TAG: LazyLock<Pattern> = LazyLock::new(|| pattern(r"^\w[\w.-]{0,127}$"));
static DIGEST: LazyLock<Pattern> = LazyLock::new(|| pattern(r"^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$"));

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    /// The registry exactly as the image name has it, since runtimes match it literally.
    pub registry: String,
    pub repository: String,
    /// A tag, or a digest.
    pub reference: String,
}

impl Image {
    /// Stands for every image on `registry`, or for `*` on any other.
    pub fn any_on(registry: &str) -> Self {
        let registry = if registry == WILDCARD { "<registry>" } else { registry };
        Self { registry: registry.to_owned(), repository: "<repository>".to_owned(), reference: "<tag>".to_owned() }
    }

    #[cfg(feature = "probe")]
    pub fn is_placeholder(&self) -> bool {
        self.reference.starts_with('<')
    }

    pub fn is_by_digest(&self) -> bool {
        self.reference.contains(':')
    }
}

/// An error completes the sentence "this image name …", and does not quote it.
impl FromStr for Image {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, &'static str> {
        if text.contains("://") {
            return Err("has a scheme");
        }
        let (name, digest) = text.split_once('@').map_or((text, None), |(name, digest)| (name, Some(digest)));
        let (name, tag) = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((name, "latest"));
        let is_host = |first: &str| first.contains(|c| matches!(c, '.' | ':' | 'A'..='Z')) || first == "localhost";
        let (registry, path) = name.split_once('/').filter(|(first, _)| is_host(first)).unwrap_or((DOCKER_HUB, name));
        let registry = if registry == "index.docker.io" { DOCKER_HUB } else { registry };
        if digest.is_some_and(|digest| !DIGEST.is_match(digest)) {
            return Err("has an `@` that no digest follows");
        } else if !path.split('/').all(|part| PATH_PART.is_match(part)) || name.len() > MAX_NAME {
            return Err("needs a repository of lower-case letters and digits, divided by `/`, `.`, `-` or `_`");
        } else if !TAG.is_match(tag) {
            return Err("has no valid tag after its `:`");
        }
        registry.parse::<Host>()?;
        let library = if registry == DOCKER_HUB && !path.contains('/') { "library/" } else { "" };
        Ok(Self {
            registry: registry.to_owned(),
            repository: format!("{library}{path}"),
            reference: digest.unwrap_or(tag).to_owned(),
        })
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = if self.is_by_digest() { '@' } else { ':' };
        write!(f, "{}/{}{mark}{}", self.registry, self.repository, self.reference)
    }
}
