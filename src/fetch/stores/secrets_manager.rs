//! AWS Secrets Manager.

use aws_config::{Region, SdkConfig};
use aws_sdk_secretsmanager::Client;
use aws_sdk_secretsmanager::error::ProvideErrorMetadata;
use aws_sdk_secretsmanager::types::Tag;

use super::Document;
use super::aws::{self, BoundReplies, DESCRIPTION, OWNER_TAG, Service, Session};
use crate::fetch::{Failure, Fetched};
use crate::report::Code;
use crate::source::AwsAddress;

const NOT_FOUND: Option<&str> = Some("ResourceNotFoundException");

#[derive(Default)]
pub struct Store(Service<Client>);

fn new_client(config: &SdkConfig) -> Client {
    Client::from_conf(aws_sdk_secretsmanager::config::Builder::from(config).interceptor(BoundReplies).build())
}

impl Store {
    pub async fn fetch(&self, session: &Session, secret: &AwsAddress) -> Fetched {
        self.0.fetch_once(session, secret, new_client, async |client, region| get(client, secret, region).await).await
    }

    pub async fn inspect(&self, session: &Session, secret: &AwsAddress) -> Result<Option<Document>, Failure> {
        let (client, region) = self.0.client(session, secret, new_client).await?;
        let described = match client.describe_secret().secret_id(&secret.id).send().await {
            Ok(described) => described,
            Err(error) if error.code() == NOT_FOUND => return Ok(None),
            Err(error) => {
                return Err(aws::failure(&error, "secretsmanager:DescribeSecret", &region));
            }
        };
        let content = match get(&client, secret, &region).await {
            Ok(content) => Some(content.to_vec()),
            Err(failure) if failure.code == Code::SourceNotFound && described.deleted_date().is_none() => None,
            Err(failure) => return Err(failure),
        };
        let owner = described.tags().iter().find(|tag| tag.key() == Some(OWNER_TAG)).and_then(Tag::value);
        Ok(Some(Document {
            content,
            owner: owner.map(str::to_owned),
            arn: described.arn().unwrap_or_default().to_owned(),
        }))
    }

    pub async fn write(
        &self,
        session: &Session,
        secret: &AwsAddress,
        existing: Option<&Document>,
        text: &str,
        owner: &str,
    ) -> Result<(), Failure> {
        let (client, region) = self.0.client(session, secret, new_client).await?;
        let tag = Tag::builder().key(OWNER_TAG).value(owner).build();
        let Some(existing) = existing else {
            let request =
                client.create_secret().name(&secret.id).description(DESCRIPTION).secret_string(text).tags(tag);
            let actions = "secretsmanager:CreateSecret` and `secretsmanager:TagResource";
            return request.send().await.map(drop).map_err(|error| aws::failure(&error, actions, &region));
        };
        if existing.owner.as_deref() != Some(owner) {
            let request = client.tag_resource().secret_id(&secret.id).tags(tag);
            request.send().await.map_err(|error| aws::failure(&error, "secretsmanager:TagResource", &region))?;
        }
        if existing.content.as_deref() != Some(text.as_bytes()) {
            let request = client.put_secret_value().secret_id(&secret.id).secret_string(text);
            request.send().await.map_err(|error| aws::failure(&error, "secretsmanager:PutSecretValue", &region))?;
        }
        Ok(())
    }
}

async fn get(client: &Client, secret: &AwsAddress, region: &Region) -> Fetched {
    let request = client.get_secret_value().secret_id(&secret.id);
    let request = request.set_version_stage(secret.version_stage.clone()).set_version_id(secret.version_id.clone());
    let has_version = secret.version_stage.is_some() || secret.version_id.is_some();
    let answer = request.send().await.map_err(|error| match error.code() {
        NOT_FOUND if has_version => aws::no_such_version(region),
        NOT_FOUND => aws::not_found(region),
        Some("InvalidRequestException") => Failure::new(
            Code::SourceNotFound,
            "cannot be read in its present state",
            "if it is marked for deletion, restore it with `aws secretsmanager restore-secret`",
        ),
        _ => aws::failure(&error, "secretsmanager:GetSecretValue", region),
    })?;
    let binary = answer.secret_binary().map(AsRef::as_ref);
    Ok(answer.secret_string().map(str::as_bytes).or(binary).unwrap_or_default().into())
}
