//! The place of the stored document, and what that store can hold.

use std::path::Path;

use crate::base::shell_word;
use crate::model::source::{AwsAddress, Location, Source, StoreAddress};
use crate::report::{Code, Findings};
use crate::resolve::InlineSecrets;
use crate::source::Origin;
use crate::stores::{StoreId, StoreOptions};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum StoreService {
    SecretsManager,
    Ssm,
}

#[derive(Clone, Debug)]
pub struct BootStore {
    pub(super) service: StoreService,
    pub(super) address: AwsAddress,
    /// The secrets that are not kept in it.
    pub inline: InlineSecrets,
    pub origin: Origin,
}

impl BootStore {
    pub fn parse(text: &str, origin: &Origin) -> Result<Self, String> {
        let source = Source::parse(text, Path::new(""))?;
        let (service, address) = match source.location {
            Location::Store(StoreAddress::SecretsManager(address)) => (StoreService::SecretsManager, address),
            Location::Store(StoreAddress::Ssm(address)) => (StoreService::Ssm, address),
            _ => {
                return Err("the node can fetch only from `secretsmanager://` and `ssm://`".to_owned());
            }
        };
        let has_selector =
            address.id.rsplit('/').next().is_some_and(|name| service == StoreService::Ssm && name.contains(':'));
        if source.field.is_some() || address.version_stage.is_some() || address.version_id.is_some() || has_selector {
            return Err(
                "the node fetches the current version whole, so `store` takes no version and no `#field`".to_owned()
            );
        }
        Ok(Self { service, address, inline: InlineSecrets::default(), origin: origin.clone() })
    }

    pub fn store_address(&self) -> StoreAddress {
        match self.service {
            StoreService::SecretsManager => StoreAddress::SecretsManager(self.address.clone()),
            StoreService::Ssm => StoreAddress::Ssm(self.address.clone()),
        }
    }

    pub fn id(&self, options: &StoreOptions) -> Option<StoreId> {
        StoreId::of(&options.access(&self.store_address()))
    }

    /// Whether `other` is this place, or is so in the default region and account.
    pub fn may_be(&self, other: &StoreAddress) -> bool {
        let options = StoreOptions::default();
        self.id(&options).zip(StoreId::of(&options.access(other))).is_some_and(|(ours, theirs)| ours.may_be(&theirs))
    }

    /// Secrets Manager picks the end of an ARN itself, so a secret cannot be made under one.
    pub fn can_be_created(&self) -> bool {
        self.service == StoreService::Ssm || !self.address.is_arn()
    }

    /// SSM refuses a value that has `{{`.
    pub fn refuses_braces(&self) -> bool {
        self.service == StoreService::Ssm
    }

    /// The call of the AWS CLI that reads the document. As in `apiclient`, a name is looked up in the node's region.
    pub fn read_command(&self) -> String {
        let id = shell_word(&self.address.id);
        let call = match self.service {
            StoreService::SecretsManager => {
                format!("secretsmanager get-secret-value --secret-id={id} --query SecretString")
            }
            StoreService::Ssm => format!("ssm get-parameter --name={id} --with-decryption --query Parameter.Value"),
        };
        match &self.address.region {
            Some(region) if self.address.is_arn() => format!("aws {call} --region={}", shell_word(region)),
            _ => format!("aws {call}"),
        }
    }

    /// The region of the nodes, if the address says. An ARN may name another than theirs.
    pub fn region_of_nodes(&self) -> Option<&str> {
        if self.address.is_arn() { None } else { self.address.region.as_deref() }
    }

    pub(super) fn check_size(&self, bytes: usize, findings: &mut Findings) {
        let (limit, hint) = match self.service {
            StoreService::SecretsManager => {
                (65_536, "give large values that are not secret as `{ from = …, secret = false }`")
            }
            StoreService::Ssm => (8_192, "use `secretsmanager://`, which takes 65536"),
        };
        if bytes > limit {
            let message = format!("the secrets come to over the {limit} bytes that `{self}` can hold");
            findings.add(Code::BootDelivery, &self.origin, message).hint(hint);
        }
    }
}

/// Writes the address as `apiclient apply` takes it: an ARN has no scheme, and a name is looked up in the node's
/// region.
impl std::fmt::Display for BootStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let scheme = match self.service {
            _ if self.address.is_arn() => "",
            StoreService::SecretsManager => "secretsmanager://",
            StoreService::Ssm => "ssm://",
        };
        write!(f, "{scheme}{}", self.address.id)
    }
}
