//! Reads what a tenant's spec names, as far as the operator allows. The cluster's CA key is a Secret in its namespace too.

use std::path::Path;

use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client, ResourceExt};

use super::api::{ApiError, call};
use super::cache::Cache;
use super::status::{NotReady, Reason};
use crate::model::source::{Location, Source, StoreAddress};
use crate::stores::{StoreOptions, fetch_all};

/// A Secret that has this label, with the value `true`, is open to the specs of its namespace.
const SOURCE_LABEL: &str = "bootstrap.cluster.x-k8s.io/bootdata-source";

pub struct Policy {
    /// Secrets that are open without the label.
    pub secret_names: Vec<String>,
    /// Each is `SCHEME://START`, in which `{namespace}` stands for the tenant's.
    pub store_prefixes: Vec<String>,
}

impl Policy {
    fn allows(&self, address: &StoreAddress, namespace: &str) -> bool {
        let (scheme, name) = match address {
            StoreAddress::SecretsManager(address) => ("secretsmanager", &address.id),
            StoreAddress::Ssm(address) => ("ssm", &address.id),
            // Another of Vault's namespaces has other secrets under the same paths.
            StoreAddress::Vault(address) if address.namespace.is_none() => ("vault", &address.path),
            _ => return false,
        };
        let prefixes = self.store_prefixes.iter().filter_map(|prefix| prefix.strip_prefix(scheme)?.strip_prefix("://"));
        let mut prefixes = prefixes.map(|prefix| prefix.replace("{namespace}", namespace));
        // Only in SSM does a first slash make no difference.
        let bare = |name: &str| if scheme == "ssm" { name.trim_start_matches('/').to_owned() } else { name.to_owned() };
        !name.contains("..") && prefixes.any(|prefix| bare(name).starts_with(&bare(&prefix)))
    }
}

type Read = Result<Vec<u8>, NotReady>;

pub struct TenantSourceReader {
    pub client: Client,
    pub policy: Policy,
    pub stores: StoreOptions,
    pub cache: Cache<(String, String), Read>,
}

impl TenantSourceReader {
    /// `written` comes from the process that ran the tenant's template, so it is checked again.
    pub async fn read(&self, written: &str, namespace: &str) -> Read {
        let forbidden = |why: &str| Err(NotReady::new(Reason::SourceForbidden, format!("`{written}` {why}")));
        let Ok(Source { location: Location::Store(address), .. }) = Source::parse(written, Path::new("")) else {
            return forbidden("is neither a Secret nor a store");
        };
        let key = (namespace.to_owned(), written.to_owned());
        match &address {
            StoreAddress::Kubernetes(address) if address.namespace.as_ref().is_some_and(|other| other != namespace) => {
                forbidden("is in another namespace; a spec reads only Secrets of its own")
            }
            StoreAddress::Kubernetes(address) => self.cache.get(key, self.secret(&address.name, namespace)).await,
            StoreAddress::Sops(_) => forbidden("needs `sops`, and the controller runs no program for a spec"),
            _ if self.policy.allows(&address, namespace) => self.cache.get(key, self.in_store(address, written)).await,
            _ => forbidden("is under no prefix that the operator allows with `--allow-store`"),
        }
    }

    async fn secret(&self, name: &str, namespace: &str) -> Read {
        let secret =
            call(Api::<Secret>::namespaced(self.client.clone(), namespace).get(name)).await.map_err(|refusal| {
                let then = if refusal == ApiError::Status(404) { "; it is read as soon as it exists" } else { "" };
                NotReady::new(Reason::SourceUnavailable, format!("cannot read the Secret `{name}`: {refusal}{then}"))
            })?;
        if !self.policy.secret_names.iter().any(|allowed| allowed == name)
            && secret.labels().get(SOURCE_LABEL).is_none_or(|it| it != "true")
        {
            let message = format!(
                "the Secret `{name}` is not open to specs; if it is meant to be, label it `{SOURCE_LABEL}=true`"
            );
            return Err(NotReady::new(Reason::SourceForbidden, message));
        }
        Ok(serde_json::json!({ "kind": "Secret", "data": secret.data }).to_string().into_bytes())
    }

    async fn in_store(&self, address: StoreAddress, written: &str) -> Read {
        let options = self.stores.clone();
        let fetch = move || fetch_all([options.access(&address)].iter(), options.start()).pop();
        let message = match tokio::task::spawn_blocking(fetch).await {
            Ok(Some(Ok(bytes))) => return Ok(bytes.to_vec()),
            Ok(Some(Err(failure))) => format!("`{written}` {}; {}", failure.message, failure.hint),
            _ => format!("`{written}` could not be read"),
        };
        Err(NotReady::new(Reason::SourceUnavailable, message))
    }
}
