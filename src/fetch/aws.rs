//! What AWS stores share: region, credentials, and the meaning of a refusal.

use aws_config::sts::AssumeRoleProvider;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_secretsmanager::config::{ProvideCredentials, SharedCredentialsProvider};
use aws_sdk_secretsmanager::error::{ProvideErrorMetadata, SdkError};
use tokio::sync::OnceCell;

use super::{Failure, StoreOptions};
use crate::report::Code;

/// Loads the configuration and logs in once, when the first secret needs it.
pub struct Session<'a> {
    options: &'a StoreOptions,
    /// Set if every source names its region; the search for one can end at instance metadata.
    stated_region: Option<String>,
    config: OnceCell<SdkConfig>,
    credentials: OnceCell<Result<SharedCredentialsProvider, Failure>>,
}

impl<'a> Session<'a> {
    pub fn new<'r>(
        options: &'a StoreOptions,
        regions: impl Iterator<Item = Option<&'r str>>,
    ) -> Self {
        let stated = regions
            .collect::<Option<Vec<_>>>()
            .and_then(|regions| Some((*regions.first()?).to_owned()));
        Self {
            options,
            stated_region: options.region.clone().or(stated),
            config: OnceCell::new(),
            credentials: OnceCell::new(),
        }
    }

    pub async fn region(&self, of_source: Option<&str>) -> Result<Region, Failure> {
        let configured = self.base_config().await.region().cloned();
        let region = of_source.map(|region| Region::new(region.to_owned())).or(configured);
        region.filter(|region| !region.as_ref().is_empty()).ok_or_else(|| {
            Failure::new(
                Code::NoRegion,
                "cannot be read: no AWS region is set",
                "add `?region=…` to the source, pass `--region`, or set `AWS_REGION`",
            )
        })
    }

    pub async fn config(&self, region: Region) -> Result<SdkConfig, Failure> {
        let credentials =
            self.credentials.get_or_init(|| self.log_in(region.clone())).await.clone()?;
        Ok(self
            .base_config()
            .await
            .to_builder()
            .region(region)
            .credentials_provider(credentials)
            .build())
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
                let from_profile = aws_config::profile::ProfileFileCredentialsProvider::builder()
                    .profile_name(profile);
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
                aws_config::default_provider::region::Builder::default()
                    .profile_name(profile)
                    .build()
                    .region()
                    .await
            }
        }
    }

    /// Errors of the SDK can quote a credential process's output, so none is passed on.
    async fn log_in(&self, region: Region) -> Result<SharedCredentialsProvider, Failure> {
        let config = self.base_config().await;
        let found = match config.credentials_provider() {
            Some(provider) => provider.provide_credentials().await.ok(),
            None => None,
        };
        let own = SharedCredentialsProvider::new(found.ok_or_else(|| self.no_credentials())?);
        let Some(role) = &self.options.role_arn else { return Ok(own) };
        let config = config.to_builder().region(region).credentials_provider(own).build();
        let provider = AssumeRoleProvider::builder(role)
            .session_name("bootdata")
            .configure(&config)
            .build()
            .await;
        provider.provide_credentials().await.map(SharedCredentialsProvider::new).map_err(|_| {
            Failure::new(
                Code::StoreDenied,
                format!("cannot be read: the role `{role}` could not be assumed"),
                "allow `sts:AssumeRole` for your identity, also in the role's trust policy, and check that STS can be reached",
            )
        })
    }

    fn no_credentials(&self) -> Failure {
        let problem = match &self.options.profile {
            Some(profile) => {
                format!("cannot be read: the profile `{profile}` gave no AWS credentials")
            }
            None => "cannot be read: no AWS credentials were found".to_owned(),
        };
        let hint = "log in (`aws sso login`), name a profile with `--profile`, or set `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`";
        Failure::new(Code::NoCredentials, problem, hint)
    }
}

/// What a failed call of the IAM `action` means. The server's own words are not passed on.
pub fn failure<E: ProvideErrorMetadata>(
    error: &SdkError<E>,
    action: &str,
    region: &Region,
) -> Failure {
    let status = error.raw_response().map(|response| response.status().as_u16());
    let mentions_kms =
        error.message().is_some_and(|message| message.to_lowercase().contains("kms"));
    let denied = |action: &str, resource: &str| {
        Failure::new(
            Code::StoreDenied,
            "cannot be read: access is denied",
            format!("allow the IAM action `{action}` on {resource}"),
        )
    };
    match (error.code().unwrap_or_default().trim_end_matches("Exception"), status) {
        ("DecryptionFailure", _) => {
            denied("kms:Decrypt", "its KMS key, and check that the key is enabled")
        }
        ("AccessDenied", _) if mentions_kms => {
            denied(action, "it, and `kms:Decrypt` on its KMS key")
        }
        (
            "ExpiredToken"
            | "UnrecognizedClient"
            | "InvalidSignature"
            | "InvalidClientTokenId"
            | "IncompleteSignature",
            _,
        ) => Failure::new(
            Code::NoCredentials,
            "cannot be read: AWS refused the credentials as expired or invalid",
            "log in again, and check `--profile` and this machine's clock",
        ),
        ("Throttling" | "TooManyRequests" | "RequestLimitExceeded" | "LimitExceeded", _)
        | (_, Some(429)) => Failure::new(
            Code::StoreThrottled,
            "cannot be read: AWS throttled the request, also when it was repeated",
            "try again later, or raise `AWS_MAX_ATTEMPTS`",
        ),
        ("AccessDenied", _) | (_, Some(401 | 403)) => {
            denied(action, "it for the identity that runs this")
        }
        (_, Some(status)) => Failure::new(
            Code::StoreUnreachable,
            format!("cannot be read: the store gave an unusable answer (HTTP {status})"),
            "try again later; if `AWS_ENDPOINT_URL` or a proxy is set, check it",
        ),
        (_, None) => Failure::new(
            Code::StoreUnreachable,
            format!("got no answer: the store cannot be reached in `{region}`"),
            "check the region's name and the route to it (VPN, proxy, VPC endpoint, `AWS_ENDPOINT_URL`)",
        ),
    }
}
