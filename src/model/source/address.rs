//! Addresses in secret stores. An error never quotes the text.

use std::path::PathBuf;

use percent_encoding::percent_decode_str;

use crate::base::choices;

/// Every kind of source: the two local ones, and then the stores.
pub(super) const SCHEMES: &[&str] = &["file", "env", "secretsmanager", "ssm", "vault", "k8s", "sops"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum StoreAddress {
    SecretsManager(AwsAddress),
    Ssm(AwsAddress),
    Vault(VaultAddress),
    Kubernetes(KubernetesAddress),
    /// An encrypted file. Its key may be on the network, so it is read as a store is.
    Sops(PathBuf),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct AwsAddress {
    /// A name or an ARN.
    pub id: String,
    pub region: Option<String>,
    pub version_stage: Option<String>,
    pub version_id: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct VaultAddress {
    /// The mount and the path in it, without `data/`.
    pub path: String,
    pub namespace: Option<String>,
    pub version: Option<String>,
    /// Whether the mount is KV version 2, if the user says.
    pub is_versioned: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KubernetesAddress {
    /// `None` for the current one.
    pub namespace: Option<String>,
    pub name: String,
}

impl StoreAddress {
    /// `None` if the scheme is not a store's.
    pub(super) fn parse(scheme: &str, address: &str) -> Option<Result<Self, String>> {
        let (name, query) = address.split_once('?').unwrap_or((address, ""));
        Some(match scheme {
            "secretsmanager" => secrets_manager(name, query).map(Self::SecretsManager),
            "ssm" => ssm(name, query).map(Self::Ssm),
            "vault" => vault(name, query).map(Self::Vault),
            "k8s" => kubernetes(name, query).map(Self::Kubernetes),
            _ => return None,
        })
    }

    pub fn aws(&self) -> Option<&AwsAddress> {
        if let Self::SecretsManager(address) | Self::Ssm(address) = self { Some(address) } else { None }
    }

    /// Whether what is stored is always a set of fields, and never one text.
    pub fn has_fields(&self) -> bool {
        matches!(self, Self::Vault(_) | Self::Kubernetes(_))
    }
}

impl AwsAddress {
    pub fn is_arn(&self) -> bool {
        self.id.starts_with("arn:")
    }

    /// Checks the name or the ARN, and takes the ARN's region.
    fn new(id: &str, region: Option<String>, service: &str, resource: &str, symbols: &str) -> Result<Self, String> {
        let mut address = Self { id: id.to_owned(), region, ..Self::default() };
        let name = match id.splitn(6, ':').collect::<Vec<_>>()[..] {
            ["arn", _, of, region, _, rest] if of == service && !region.is_empty() && rest.starts_with(resource) => {
                if address.region.replace(region.to_owned()).is_some_and(|stated| stated != region) {
                    return Err("`?region=` contradicts the ARN".to_owned());
                }
                &rest[resource.len()..]
            }
            ["arn", _, ..] => {
                return Err(format!(
                    "this is not an ARN of the form `arn:aws:{service}:REGION:ACCOUNT:{resource}NAME`"
                ));
            }
            _ => id,
        };
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || symbols.contains(c)) {
            return Err(format!("a name in this store takes only letters, digits and `{symbols}`"));
        }
        Ok(address)
    }
}

fn secrets_manager(id: &str, query: &str) -> Result<AwsAddress, String> {
    let [region, mut version_stage, version_id] = options(query, ["region", "version-stage", "version-id"])?;
    // The default, dropped so that both spellings share one fetch.
    version_stage.take_if(|stage| stage == "AWSCURRENT" && version_id.is_none());
    Ok(AwsAddress {
        version_stage,
        version_id,
        ..AwsAddress::new(id, region, "secretsmanager", "secret:", "/_+=.@-!")?
    })
}

fn ssm(id: &str, query: &str) -> Result<AwsAddress, String> {
    let [region] = options(query, ["region"])?;
    // A name with a slash in it must start with one, which is easy to lose after `://`.
    let root = if id.contains('/') && !id.starts_with('/') && !id.starts_with("arn:") { "/" } else { "" };
    AwsAddress::new(&format!("{root}{id}"), region, "ssm", "parameter/", "/_.-:")
}

fn vault(path: &str, query: &str) -> Result<VaultAddress, String> {
    let [namespace, version, kv] = options(query, ["namespace", "version", "kv"])?;
    let path = path.trim_matches('/');
    if !path.contains('/') || path.split('/').any(|part| matches!(part, "" | "." | "..")) {
        return Err("a Vault source is `vault://MOUNT/PATH`".to_owned());
    }
    if version.as_ref().is_some_and(|version| version.parse::<u32>().is_err()) {
        return Err("`version` must be a number".to_owned());
    }
    let is_versioned = match kv.as_deref() {
        None => None,
        Some(kv @ ("1" | "2")) => Some(kv == "2"),
        Some(_) => return Err("`kv` must be 1 or 2".to_owned()),
    };
    Ok(VaultAddress { path: path.to_owned(), namespace, version, is_versioned })
}

fn kubernetes(path: &str, query: &str) -> Result<KubernetesAddress, String> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || matches!(c, '-' | '.'))
    };
    match path.split_once('/') {
        Some((namespace, name)) if query.is_empty() && (namespace == "." || is_name(namespace)) && is_name(name) => {
            Ok(KubernetesAddress { namespace: (namespace != ".").then(|| namespace.to_owned()), name: name.to_owned() })
        }
        _ => {
            Err("a Kubernetes source is `k8s://NAMESPACE/NAME`, or `k8s://./NAME` in the current namespace".to_owned())
        }
    }
}

/// The values of `a=…&b=…`, in the order of `names`.
fn options<const N: usize>(query: &str, names: [&str; N]) -> Result<[Option<String>; N], String> {
    let mut values = [const { None }; N];
    for option in query.split(['&', '?']).filter(|option| !option.is_empty()) {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        let index = names.iter().position(|known| *known == name);
        let index = index.ok_or_else(|| format!("the source has an unknown option; {}", choices(name, &names)))?;
        if value.is_empty()
            || values[index].replace(percent_decode_str(value).decode_utf8_lossy().into_owned()).is_some()
        {
            return Err(format!("`{name}` needs exactly one value"));
        }
    }
    Ok(values)
}
