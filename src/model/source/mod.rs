//! Names of places that values are read from: files, the environment and secret stores.

mod address;

use std::fmt;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

pub use self::address::*;
use super::fields::Spelling;
use crate::base::choices;

/// What is fetched. Sources that differ only in their `#key` share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    File(PathBuf),
    Environment(String),
    Store(StoreAddress),
}

#[derive(Clone, Debug)]
pub struct Source {
    pub location: Location,
    pub field: Option<String>,
    written: String,
}

impl Source {
    /// An error never quotes `text`, which may be a password put where its source belongs.
    pub fn parse(text: &str, folder: &Path) -> Result<Self, String> {
        let (address, field) = match text.split_once('#') {
            Some((address, field)) => (address, Some(field.to_owned())),
            None => (text, None),
        };
        let scheme = address.split_once("://").filter(|(scheme, _)| scheme.chars().all(|c| c.is_ascii_alphanumeric()));
        let in_folder = |path: &str| folder.join(&*percent_decode_str(path).decode_utf8_lossy());
        let location = match scheme {
            _ if text.contains(char::is_control) || text.starts_with('{') => {
                return Err(content_not_source());
            }
            _ if address.is_empty() || scheme.is_some_and(|(_, name)| name.is_empty()) => {
                return Err("the source has no name".to_owned());
            }
            Some(("file", path)) => Location::File(in_folder(path)),
            Some(("sops", path)) => Location::Store(StoreAddress::Sops(in_folder(path))),
            Some(("env", name)) if name.contains('=') => {
                return Err("a variable's name cannot hold `=`".to_owned());
            }
            Some(("env", name)) => Location::Environment(name.to_owned()),
            Some((scheme, name)) => Location::Store(
                StoreAddress::parse(scheme, name)
                    .ok_or_else(|| format!("this kind of source is not known; {}", choices(scheme, SCHEMES)))??,
            ),
            None if address.starts_with("arn:") => {
                let service = address.split(':').nth(2).filter(|service| *service == "ssm").unwrap_or("secretsmanager");
                Location::Store(StoreAddress::parse(service, address).ok_or_else(content_not_source)??)
            }
            None if address.split_once(':').is_some_and(|(scheme, _)| SCHEMES.contains(&scheme)) => {
                return Err("a source has `://` after its kind".to_owned());
            }
            None if address.contains(':') && !Path::new(address).is_absolute() => {
                return Err(content_not_source());
            }
            None => Location::File(folder.join(address)),
        };
        if field.as_deref() == Some("") {
            return Err("`#` must be followed by the name of a field".to_owned());
        }
        Ok(Self { location, field, written: text.to_owned() })
    }

    pub fn has_scheme(text: &str) -> bool {
        text.starts_with("arn:aws") || text.split_once("://").is_some_and(|(scheme, _)| SCHEMES.contains(&scheme))
    }

    /// The source as the spec has it, which is the same on every machine.
    pub fn written(&self) -> &str {
        &self.written
    }

    /// The file that it is read from, encrypted or not.
    pub fn path(&self) -> Option<&Path> {
        match &self.location {
            Location::File(path) | Location::Store(StoreAddress::Sops(path)) => Some(path),
            Location::Store(_) | Location::Environment(_) => None,
        }
    }

    pub fn is_sops(&self) -> bool {
        matches!(self.location, Location::Store(StoreAddress::Sops(_)))
    }

    pub fn is_sops_dotenv(&self) -> bool {
        self.is_sops() && self.path().is_some_and(|path| path.to_string_lossy().ends_with(".env"))
    }

    pub fn spelling(&self) -> Spelling {
        if self.is_sops() { Spelling::Lost } else { Spelling::Kept }
    }

    /// Whether a final newline is likely to be an editor's or `echo`'s. A variable has none.
    pub fn ends_lines(&self) -> bool {
        !matches!(self.location, Location::Environment(_))
    }
}

fn content_not_source() -> String {
    "this looks like the content itself, not like a file or another source".to_owned()
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.location, &self.field) {
            (Location::File(path), None) => write!(f, "{}", path.display()),
            (Location::File(path), Some(field)) => write!(f, "{}#{field}", path.display()),
            _ => f.write_str(&self.written),
        }
    }
}
