//! Sends each call to its store's client, if this build has one.

use super::{Content, Document, Inspection, StoreOptions};
use crate::model::source::StoreAddress;
use crate::report::Code;
use crate::stores::{Failure, Fetched};

/// Each client reads its configuration when it is first used.
pub struct Clients {
    #[cfg(feature = "secretsmanager")]
    aws: super::aws::Session,
    #[cfg(feature = "secretsmanager")]
    secrets_manager: super::secrets_manager::Store,
    #[cfg(feature = "ssm")]
    ssm: super::ssm::Store,
    #[cfg(feature = "vault")]
    vault: super::vault::Store,
    #[cfg(feature = "kubernetes")]
    kubernetes: super::kubernetes::Store,
}

// Which arms are left, and which arguments they use, depends on the features.
#[allow(unreachable_patterns, unused_variables, clippy::match_single_binding)]
impl Clients {
    pub fn new<'a>(options: StoreOptions, wanted: impl Iterator<Item = &'a StoreAddress>) -> Self {
        Self {
            #[cfg(feature = "secretsmanager")]
            aws: super::aws::Session::new(options, wanted.filter_map(StoreAddress::aws)),
            #[cfg(feature = "secretsmanager")]
            secrets_manager: Default::default(),
            #[cfg(feature = "ssm")]
            ssm: Default::default(),
            #[cfg(feature = "vault")]
            vault: Default::default(),
            #[cfg(feature = "kubernetes")]
            kubernetes: Default::default(),
        }
    }

    pub async fn fetch(&self, stored: &StoreAddress) -> Fetched {
        match stored {
            #[cfg(feature = "secretsmanager")]
            StoreAddress::SecretsManager(address) => self.secrets_manager.fetch(&self.aws, address).await,
            #[cfg(feature = "ssm")]
            StoreAddress::Ssm(address) => self.ssm.fetch(&self.aws, address).await,
            #[cfg(feature = "vault")]
            StoreAddress::Vault(address) => self.vault.fetch(address).await,
            #[cfg(feature = "kubernetes")]
            StoreAddress::Kubernetes(address) => self.kubernetes.fetch(address).await,
            _ => Err(missing_feature(stored)),
        }
    }

    /// Reads a boot document with only the permission that a node has.
    pub async fn content(&self, stored: &StoreAddress) -> Result<Content, Failure> {
        match stored {
            #[cfg(feature = "secretsmanager")]
            StoreAddress::SecretsManager(address) => self.secrets_manager.content(&self.aws, address).await,
            #[cfg(feature = "ssm")]
            StoreAddress::Ssm(address) => self.ssm.content(&self.aws, address).await,
            _ => Err(missing_feature(stored)),
        }
    }

    pub async fn inspect(&self, stored: &StoreAddress) -> Result<Inspection, Failure> {
        match stored {
            #[cfg(feature = "secretsmanager")]
            StoreAddress::SecretsManager(address) => self.secrets_manager.inspect(&self.aws, address).await,
            #[cfg(feature = "ssm")]
            StoreAddress::Ssm(address) => self.ssm.inspect(&self.aws, address).await,
            _ => Err(missing_feature(stored)),
        }
    }

    /// Changes only what differs from `existing`. It fails if another run stored the first value meanwhile.
    /// Returns the ARN of a secret or parameter that it created.
    pub async fn write(
        &self,
        stored: &StoreAddress,
        existing: Option<&Document>,
        text: &str,
        owner: &str,
    ) -> Result<Option<String>, Failure> {
        match stored {
            #[cfg(feature = "secretsmanager")]
            StoreAddress::SecretsManager(address) => {
                self.secrets_manager.write(&self.aws, address, existing, text, owner).await
            }
            #[cfg(feature = "ssm")]
            StoreAddress::Ssm(address) => self.ssm.write(&self.aws, address, existing, text, owner).await,
            _ => Err(missing_feature(stored)),
        }
    }
}

fn missing_feature(stored: &StoreAddress) -> Failure {
    let feature = match stored {
        StoreAddress::SecretsManager(_) => "secretsmanager",
        StoreAddress::Ssm(_) => "ssm",
        StoreAddress::Vault(_) => "vault",
        StoreAddress::Kubernetes(_) => "kubernetes",
    };
    Failure::new(
        Code::MissingFeature,
        format!("needs the Cargo feature `{feature}`, which this build lacks"),
        format!("install bootdata with `--features {feature}`"),
    )
}
