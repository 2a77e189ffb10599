//! Names of places that values are read from: files, the environment and secret stores.

use std::fmt;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use crate::suggest::choices;

const SCHEMES: [&str; 3] = ["file", "env", "secretsmanager"];

/// What is fetched. Sources that differ only in their `#key` share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    File(PathBuf),
    Environment(String),
    Store(Stored),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Stored {
    SecretsManager(AwsSecret),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct AwsSecret {
    /// A name or an ARN.
    pub id: String,
    pub region: Option<String>,
    pub version_stage: Option<String>,
    pub version_id: Option<String>,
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
        let scheme = address
            .split_once("://")
            .filter(|(scheme, _)| scheme.chars().all(|c| c.is_ascii_alphanumeric()));
        let location = match scheme {
            _ if text.contains(char::is_control) || text.starts_with('{') => {
                return Err(content_not_source());
            }
            _ if address.is_empty() || scheme.is_some_and(|(_, name)| name.is_empty()) => {
                return Err("the source has no name".to_owned());
            }
            Some(("file", path)) => {
                Location::File(folder.join(&*percent_decode_str(path).decode_utf8_lossy()))
            }
            Some(("env", name)) if name.contains('=') => {
                return Err("a variable's name cannot hold `=`".to_owned());
            }
            Some(("env", name)) => Location::Environment(name.to_owned()),
            Some(("secretsmanager", name)) => {
                Location::Store(Stored::SecretsManager(AwsSecret::parse(name)?))
            }
            Some((other, _)) => {
                return Err(format!(
                    "this kind of source is not known; {}",
                    choices(other, &SCHEMES)
                ));
            }
            None if address.starts_with("arn:") => {
                Location::Store(Stored::SecretsManager(AwsSecret::parse(address)?))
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

impl AwsSecret {
    fn parse(text: &str) -> Result<Self, String> {
        const OPTIONS: [&str; 3] = ["region", "version-stage", "version-id"];
        let (id, query) = text.split_once('?').unwrap_or((text, ""));
        let mut secret = Self { id: id.to_owned(), ..Self::default() };
        for option in query.split(['&', '?']).filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            let slot = match name {
                "region" => &mut secret.region,
                "version-stage" => &mut secret.version_stage,
                "version-id" => &mut secret.version_id,
                _ => {
                    return Err(format!(
                        "the source has an unknown option; {}",
                        choices(name, &OPTIONS)
                    ));
                }
            };
            if value.is_empty()
                || slot
                    .replace(percent_decode_str(value).decode_utf8_lossy().into_owned())
                    .is_some()
            {
                return Err(format!("`{name}` needs exactly one value"));
            }
        }
        if id.starts_with("arn:") {
            let region = match id.split(':').collect::<Vec<_>>()[..] {
                [_, _, "secretsmanager", region, _, "secret", _] if !region.is_empty() => region,
                _ => return Err("this is not a secret's ARN: `arn:aws:secretsmanager:REGION:ACCOUNT:secret:NAME`".to_owned()),
            };
            if secret.region.replace(region.to_owned()).is_some_and(|stated| stated != region) {
                return Err(format!("`?region=` contradicts the ARN, which says `{region}`"));
            }
        } else if id.is_empty()
            || !id.chars().all(|c| c.is_ascii_alphanumeric() || "/_+=.@-!".contains(c))
        {
            return Err("a secret's name takes only letters, digits and `/_+=.@-!`".to_owned());
        }
        // The default, dropped so that both spellings share one fetch.
        secret.version_stage.take_if(|stage| stage == "AWSCURRENT" && secret.version_id.is_none());
        Ok(secret)
    }
}
