//! Sends each call to its store's client, if this build has one.

use super::{Fetched, StoreOptions, StoredContent, StoredDocument};
use crate::model::source::StoreAddress;
use crate::report::{Code, Problem};

/// Each client reads its configuration when it is first used.
pub struct Clients {
    #[cfg(feature = "secretsmanager")]
    aws: super::aws::Session,
    #[cfg(feature = "secretsmanager")]
    secrets_manager: super::secrets_manager::SecretsManager,
    #[cfg(feature = "ssm")]
    ssm: super::ssm::ParameterStore,
    #[cfg(feature = "vault")]
    vault: super::vault::VaultStore,
    #[cfg(feature = "kubernetes")]
    kubernetes: super::kubernetes::KubernetesStore,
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

    pub async fn fetch(&self, address: &StoreAddress) -> Fetched {
        match address {
            #[cfg(feature = "secretsmanager")]
            StoreAddress::SecretsManager(address) => self.secrets_manager.fetch(&self.aws, address).await,
            #[cfg(feature = "ssm")]
            StoreAddress::Ssm(address) => self.ssm.fetch(&self.aws, address).await,
            #[cfg(feature = "vault")]
            StoreAddress::Vault(address) => self.vault.fetch(address).await,
            #[cfg(feature = "kubernetes")]
            StoreAddress::Kubernetes(address) => self.kubernetes.fetch(address).await,
            StoreAddress::Sops(path) => super::sops::decrypt(path).await,
            _ => Err(missing_feature(address)),
        }
    }

    /// Reads a boot document with only the permission that a node has.
    pub async fn content(&self, address: &StoreAddress) -> Result<StoredContent, Problem> {
        match address {
            #[cfg(feature = "secretsmanager")]
            StoreAddress::SecretsManager(address) => self.secrets_manager.content(&self.aws, address).await,
            #[cfg(feature = "ssm")]
            StoreAddress::Ssm(address) => self.ssm.content(&self.aws, address).await,
            _ => Err(missing_feature(address)),
        }
    }

    /// Returns `None` if the secret or parameter does not exist.
    pub async fn inspect(&self, address: &StoreAddress) -> Result<Option<StoredDocument>, Problem> {
        match address {
            #[cfg(feature = "secretsmanager")]
            StoreAddress::SecretsManager(address) => self.secrets_manager.inspect(&self.aws, address).await,
            #[cfg(feature = "ssm")]
            StoreAddress::Ssm(address) => self.ssm.inspect(&self.aws, address).await,
            _ => Err(missing_feature(address)),
        }
    }

    /// The number of the account in which a name is looked up.
    pub async fn account(&self, address: &StoreAddress) -> Result<String, Problem> {
        match address.aws() {
            #[cfg(feature = "secretsmanager")]
            Some(address) => self.aws.account(address.region.as_deref()).await,
            _ => Err(missing_feature(address)),
        }
    }

    /// Changes only what differs from `existing`. It fails if another run stored the first value meanwhile.
    /// Returns the ARN of a secret or parameter that it created.
    pub async fn write(
        &self,
        address: &StoreAddress,
        existing: Option<&StoredDocument>,
        text: &str,
        owner: &str,
    ) -> Result<Option<String>, Problem> {
        match address {
            #[cfg(feature = "secretsmanager")]
            StoreAddress::SecretsManager(address) => {
                self.secrets_manager.write(&self.aws, address, existing, text, owner).await
            }
            #[cfg(feature = "ssm")]
            StoreAddress::Ssm(address) => self.ssm.write(&self.aws, address, existing, text, owner).await,
            _ => Err(missing_feature(address)),
        }
    }
}

fn missing_feature(address: &StoreAddress) -> Problem {
    let feature = match address {
        // SOPS needs no feature to be read, and only AWS takes a published document.
        StoreAddress::SecretsManager(_) | StoreAddress::Sops(_) => "secretsmanager",
        StoreAddress::Ssm(_) => "ssm",
        StoreAddress::Vault(_) => "vault",
        StoreAddress::Kubernetes(_) => "kubernetes",
    };
    let message = format!("needs the Cargo feature `{feature}`, which this build lacks");
    Problem::new(Code::MissingFeature, message, format!("install bootdata with `--features {feature}`"))
}
