//! The place of the stored document, and what that store can hold.

use std::path::Path;

use serde_json::json;

use crate::document::Node;
use crate::document::toml::write;
use crate::model::source::{AwsAddress, Location, Source, StoreAddress};
use crate::report::{Code, Findings};
use crate::resolve::{FullyResolved, InlineSecrets};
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

    /// The text to store. It holds the secrets.
    pub fn document(&self, settings: &Node, _: FullyResolved) -> String {
        self.serialize(settings)
    }

    /// A secret that was not read is left empty.
    fn serialize(&self, settings: &Node) -> String {
        let plain = settings.map(&mut |text, _| text.expose().unwrap_or_default().to_owned());
        let toml = write::user_data(plain);
        // SSM refuses `{{`. The node also reads JSON, where that can be only in a string.
        match settings.expose_as_json() {
            Some(settings) if self.service == StoreService::Ssm && toml.contains("{{") => {
                json!({ "settings": settings }).to_string().replace("{{", r"{\u007b")
            }
            _ => toml,
        }
    }

    pub fn check_size(&self, settings: &Node, findings: &mut Findings) {
        let (limit, hint) = match self.service {
            StoreService::SecretsManager => {
                (65_536, "give large values that are not secret as `{ from = …, secret = false }`")
            }
            StoreService::Ssm => (8_192, "use `secretsmanager://`, which takes 65536"),
        };
        if self.serialize(settings).len() > limit {
            let message = format!("the secret settings are over the {limit} bytes that `{self}` can hold");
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
