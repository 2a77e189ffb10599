//! What AWS stores share: region, credentials, and the meaning of a refusal.

use std::cell::RefCell;
use std::collections::HashMap;

use aws_config::meta::region::ProvideRegion;
use aws_config::profile::ProfileFileRegionProvider;
use aws_config::sts::AssumeRoleProvider;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_secretsmanager::config::interceptors::BeforeDeserializationInterceptorContextMut as Reply;
use aws_sdk_secretsmanager::config::{
    ConfigBag, Intercept, ProvideCredentials, RuntimeComponents, SharedCredentialsProvider,
};
use aws_sdk_secretsmanager::error::{BoxError, ProvideErrorMetadata, SdkError};
use aws_smithy_types::body::SdkBody;
use futures_util::FutureExt;
use tokio::sync::OnceCell;

use super::aws_retries::is_throttled;
use super::bounded::{bounded, was_cut_off};
use super::calls::Calls;
use super::{Fetched, StoreOptions, failure};
use crate::model::source::AwsAddress;
use crate::report::{Code, Problem};

/// Names the spec that a boot document belongs to. Stored documents carry it, so it cannot change.
pub const OWNER_TAG: &str = "bootdata:owner";
pub const DESCRIPTION: &str = "Secrets that nodes fetch at boot. Written by bootdata publish.";

#[derive(Debug)]
pub struct BoundReplies;

impl Intercept for BoundReplies {
    fn name(&self) -> &'static str {
        "BoundReplies"
    }

    fn modify_before_deserialization(
        &self,
        reply: &mut Reply<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let body = reply.response_mut().take_body();
        *reply.response_mut().body_mut() = SdkBody::from_body_1_x(bounded(body));
        Ok(())
    }
}

/// The clients of one AWS service, one for each region.
pub struct Service<C> {
    clients: RefCell<HashMap<Region, C>>,
    calls: Calls<AwsAddress>,
}

impl<C> Default for Service<C> {
    fn default() -> Self {
        Self { clients: RefCell::default(), calls: Calls::default() }
    }
}

impl<C: Clone> Service<C> {
    pub async fn client(
        &self,
        session: &Session,
        address: &AwsAddress,
        new: fn(&SdkConfig) -> C,
    ) -> Result<(C, Region), Problem> {
        let region = session.region(address.region.as_deref()).await?;
        let config = session.config(region.clone()).await?;
        Ok((self.clients.borrow_mut().entry(region.clone()).or_insert_with(|| new(&config)).clone(), region))
    }

    pub async fn fetch_once(
        &self,
        session: &Session,
        address: &AwsAddress,
        new: fn(&SdkConfig) -> C,
        get: impl AsyncFnOnce(&C, &Region) -> Fetched,
    ) -> Fetched {
        let (client, region) = self.client(session, address, new).await?;
        let in_region = AwsAddress { region: Some(region.to_string()), ..address.clone() };
        self.calls.once(in_region, async || get(&client, &region).await).await
    }
}

/// Loads the configuration and logs in once, when the first secret needs it.
pub struct Session {
    options: StoreOptions,
    /// This is set if every source names its region. Searching for a region could end at instance metadata.
    stated_region: Option<String>,
    config: OnceCell<SdkConfig>,
    credentials: OnceCell<Result<SharedCredentialsProvider, Problem>>,
}

impl Session {
    pub fn new<'a>(options: StoreOptions, addresses: impl Iterator<Item = &'a AwsAddress>) -> Self {
        let regions: Option<Vec<&String>> = addresses.map(|address| address.region.as_ref()).collect();
        let stated_region = options.region.as_ref().or_else(|| regions?.first().copied()).cloned();
        Self { options, stated_region, config: OnceCell::new(), credentials: OnceCell::new() }
    }

    /// The number of the caller's own account. Asking for it needs no permission.
    pub async fn account(&self, region: Option<&str>) -> Result<String, Problem> {
        let config = aws_sdk_sts::config::Builder::from(&self.config(self.region(region).await?).await?);
        let client = aws_sdk_sts::Client::from_conf(config.interceptor(BoundReplies).build());
        client.get_caller_identity().send().await.ok().and_then(|caller| caller.account).ok_or_else(|| {
            failure::unreachable(
                "STS",
                "STS must confirm that the ARN is in your account; or give the parameter's name instead",
            )
        })
    }

    async fn region(&self, of_source: Option<&str>) -> Result<Region, Problem> {
        let configured = self.base_config().await.region().cloned();
        let region = of_source.map(|region| Region::new(region.to_owned())).or(configured);
        region.filter(|region| !region.as_ref().is_empty()).ok_or_else(|| {
            let message = "cannot be accessed: no AWS region is set";
            Problem::new(Code::NoRegion, message, "add `?region=…` to the source, pass `--region`, or set `AWS_REGION`")
        })
    }

    pub async fn config(&self, region: Region) -> Result<SdkConfig, Problem> {
        let credentials = self.credentials.get_or_init(|| self.log_in(region.clone())).await.clone()?;
        Ok(self.base_config().await.to_builder().region(region).credentials_provider(credentials).build())
    }

    async fn base_config(&self) -> &SdkConfig {
        let load = async || {
            let mut loader = aws_config::defaults(BehaviorVersion::latest());
            if let Some(region) = &self.stated_region {
                loader = loader.region(Region::new(region.clone()));
            }
            if let Some(profile) = &self.options.profile {
                loader = loader.profile_name(profile);
                // The default chain would prefer keys in the environment to the named profile.
                let from_profile = aws_config::profile::ProfileFileCredentialsProvider::builder().profile_name(profile);
                let context = aws_config::provider_config::ProviderConfig::without_region()
                    .with_region(self.profile_region(profile).await);
                loader = loader.credentials_provider(from_profile.configure(&context).build());
            }
            loader.load().await
        };
        self.config.get_or_init(load).await
    }

    /// The region in which a profile that assumes a role calls STS.
    async fn profile_region(&self, profile: &str) -> Option<Region> {
        match &self.stated_region {
            Some(region) => Some(Region::new(region.clone())),
            None => {
                aws_config::default_provider::region::Builder::default().profile_name(profile).build().region().await
            }
        }
    }

    /// Errors of the SDK can quote a credential process's output, so none is passed on.
    async fn log_in(&self, region: Region) -> Result<SharedCredentialsProvider, Problem> {
        let config = self.base_config().await;
        let found = match config.credentials_provider() {
            Some(provider) => provider.provide_credentials().await.ok(),
            None => None,
        };
        let own = SharedCredentialsProvider::new(found.ok_or_else(|| self.no_credentials())?);
        let Some(role) = &self.options.role_arn else { return Ok(own) };
        let config = config.to_builder().region(region).credentials_provider(own).build();
        let provider = AssumeRoleProvider::builder(role).session_name("bootdata").configure(&config).build().await;
        provider.provide_credentials().await.map(SharedCredentialsProvider::new).map_err(|_| {
            Problem::new(
                Code::StoreDenied,
                format!("cannot be accessed: the role `{role}` could not be assumed"),
                "allow `sts:AssumeRole` for your identity, also in the role's trust policy, and check that STS can be \
                 reached",
            )
        })
    }

    fn no_credentials(&self) -> Problem {
        let problem = match &self.options.profile {
            Some(profile) => {
                format!("cannot be accessed: the profile `{profile}` gave no AWS credentials")
            }
            None => "cannot be accessed: no AWS credentials were found".to_owned(),
        };
        let hint = "log in (`aws sso login`), name a profile with `--profile`, or set `AWS_ACCESS_KEY_ID` and \
            `AWS_SECRET_ACCESS_KEY`";
        Problem::new(Code::NoCredentials, problem, hint)
    }
}

/// Finds a profile's region. It only reads files, so it never has to wait.
pub fn region_of_profile(profile: Option<&str>) -> Option<String> {
    let mut provider = ProfileFileRegionProvider::builder();
    if let Some(profile) = profile {
        provider = provider.profile_name(profile);
    }
    provider.build().region().now_or_never().flatten().map(|region| region.to_string())
}

pub fn not_found(region: &Region) -> Problem {
    let hint = "check the name, the region (`?region=`, `--region`) and the account (`--profile`, `--role-arn`)";
    Problem::new(Code::SourceNotFound, format!("was not found in `{region}`"), hint)
}

pub fn no_such_version(region: &Region) -> Problem {
    let message = format!("was not found with that version in `{region}`");
    Problem::new(Code::SourceNotFound, message, "check the name, and the version, stage or label")
}

/// What a failed call of the IAM `action` means. The server's own words are not passed on.
pub fn failure<E: ProvideErrorMetadata + std::error::Error + 'static>(
    error: &SdkError<E>,
    action: &str,
    region: &Region,
) -> Problem {
    let status = error.raw_response().map(|response| response.status().as_u16());
    let mentions_kms = error.message().is_some_and(|message| message.to_lowercase().contains("kms"));
    let denied =
        |action: &str, resource: &str| failure::denied(format!("allow the IAM action `{action}` on {resource}"));
    match (error.code().unwrap_or_default().trim_end_matches("Exception"), status) {
        _ if was_cut_off(error) => failure::reply_too_large(),
        ("DecryptionFailure" | "InvalidKeyId", _) => {
            denied("kms:Decrypt", "its KMS key, and check that the key is enabled")
        }
        ("EncryptionFailure", _) => denied("kms:GenerateDataKey", "its KMS key, and check that the key is enabled"),
        ("AccessDenied", _) if mentions_kms => denied(action, "it, and `kms:Decrypt` on its KMS key"),
        (
            "ExpiredToken" | "UnrecognizedClient" | "InvalidSignature" | "InvalidClientTokenId" | "IncompleteSignature",
            _,
        ) => Problem::new(
            Code::NoCredentials,
            "cannot be accessed: AWS refused the credentials as expired or invalid",
            "log in again, and check `--profile` and this machine's clock",
        ),
        _ if error.raw_response().is_some_and(is_throttled) => Problem::new(
            Code::StoreThrottled,
            "cannot be accessed: AWS throttled the request",
            "raise `AWS_MAX_ATTEMPTS` or the profile's `max_attempts`, or unset it to retry until the deadline",
        ),
        ("ResourceExists" | "ParameterAlreadyExists", _) => {
            Problem::new(Code::StoreTaken, "was written by another run just now", "run this again to see whose it is")
        }
        ("InvalidParameter" | "Validation" | "ParameterPatternMismatch", _) => Problem::new(
            Code::InvalidSource,
            "was refused by the store as malformed",
            "check the name and its options; SSM reserves names that start with `aws` or `ssm`",
        ),
        ("AccessDenied", _) | (_, Some(401 | 403)) => denied(action, "it for the identity that runs this"),
        (_, Some(status)) => failure::from_status(status),
        (_, None) => failure::unreachable(
            &format!("the store in `{region}`"),
            "check the region's name and the network path to it (VPN, proxy, VPC endpoint, `AWS_ENDPOINT_URL`)",
        ),
    }
}
