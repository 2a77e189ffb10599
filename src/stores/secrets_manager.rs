//! AWS Secrets Manager.

use aws_config::{Region, SdkConfig};
use aws_sdk_secretsmanager::Client;
use aws_sdk_secretsmanager::error::ProvideErrorMetadata;
use aws_sdk_secretsmanager::operation::get_secret_value::GetSecretValueOutput;
use aws_sdk_secretsmanager::types::Tag;

use super::aws::{self, BoundReplies, DESCRIPTION, OWNER_TAG, Service, Session};
use super::aws_retries::Retries;
use super::{EncryptionKey, Fetched, StoredContent, StoredDocument};
use crate::model::source::AwsAddress;
use crate::report::{Code, Problem};

const NOT_FOUND: Option<&str> = Some("ResourceNotFoundException");
/// The version ID of the first value that fills an empty secret. Secrets Manager refuses a second,
/// different value with the same ID, so of two runs that race, only one succeeds.
const FIRST_VERSION: &str = "b007da7a-0000-4000-8000-000000000001";

#[derive(Default)]
pub struct SecretsManager(Service<Client>);

fn new_client(config: &SdkConfig) -> Client {
    let (builder, retries) = (aws_sdk_secretsmanager::config::Builder::from(config), Retries::new(config));
    let builder = builder.retry_config(retries.config()).retry_classifier(retries.clone()).interceptor(retries);
    Client::from_conf(builder.interceptor(BoundReplies).build())
}

impl SecretsManager {
    pub async fn fetch(&self, session: &Session, secret: &AwsAddress) -> Fetched {
        let read = async |client: &Client, region: &Region| {
            let value = get(client, secret, region).await?;
            let binary = value.secret_binary().map(AsRef::as_ref);
            Ok(value.secret_string().map(str::as_bytes).or(binary).unwrap_or_default().into())
        };
        self.0.fetch_once(session, secret, new_client, read).await
    }

    pub async fn content(&self, session: &Session, secret: &AwsAddress) -> Result<StoredContent, Problem> {
        let (client, region) = self.0.client(session, secret, new_client).await?;
        match get(&client, secret, &region).await {
            Ok(value) => Ok(value.secret_string.map_or(StoredContent::Binary, StoredContent::Text)),
            Err(failure) if failure.code == Code::SourceNotFound => Ok(StoredContent::Absent),
            Err(failure) => Err(failure),
        }
    }

    pub async fn inspect(&self, session: &Session, secret: &AwsAddress) -> Result<Option<StoredDocument>, Problem> {
        let (client, region) = self.0.client(session, secret, new_client).await?;

        let described = match client.describe_secret().secret_id(&secret.id).send().await {
            Ok(described) => described,
            Err(error) if error.code() == NOT_FOUND => return Ok(None),
            Err(error) => return Err(aws::failure(&error, "secretsmanager:DescribeSecret", &region)),
        };
        if described.deleted_date().is_some() {
            return Err(marked_for_deletion());
        }
        let owner = described.tags().iter().find(|tag| tag.key() == Some(OWNER_TAG)).and_then(Tag::value);
        let document = StoredDocument {
            content: self.content(session, secret).await?,
            owner: owner.map(str::to_owned),
            arn: described.arn().unwrap_or_default().to_owned(),
            key: EncryptionKey::named(described.kms_key_id()),
        };
        Ok(Some(document))
    }

    pub async fn write(
        &self,
        session: &Session,
        secret: &AwsAddress,
        existing: Option<&StoredDocument>,
        text: &str,
        owner: &str,
    ) -> Result<Option<String>, Problem> {
        let (client, region) = self.0.client(session, secret, new_client).await?;
        let tag = Tag::builder().key(OWNER_TAG).value(owner).build();
        let Some(existing) = existing else {
            let request =
                client.create_secret().name(&secret.id).description(DESCRIPTION).secret_string(text).tags(tag);
            let actions = "secretsmanager:CreateSecret` and `secretsmanager:TagResource";
            return Ok(request.send().await.map_err(|error| aws::failure(&error, actions, &region))?.arn);
        };
        let put = async |version: Option<String>| {
            let request = client.put_secret_value().secret_id(&secret.id).secret_string(text);
            let answer = request.set_client_request_token(version).send().await;
            answer.map_err(|error| aws::failure(&error, "secretsmanager:PutSecretValue", &region))
        };
        // The first value is stored before the tag, so that the run that loses a race changes nothing.
        let is_empty = matches!(existing.content, StoredContent::Absent);
        if is_empty {
            put(Some(FIRST_VERSION.to_owned())).await?;
        }
        if existing.owner.as_deref() != Some(owner) {
            let request = client.tag_resource().secret_id(&secret.id).tags(tag);
            request.send().await.map_err(|error| aws::failure(&error, "secretsmanager:TagResource", &region))?;
        }
        if !is_empty && !existing.content.is(text) {
            put(None).await?;
        }
        Ok(None)
    }
}

fn marked_for_deletion() -> Problem {
    let hint = "if it is marked for deletion, restore it with `aws secretsmanager restore-secret`";
    Problem::new(Code::SourceNotFound, "cannot be read in its present state", hint)
}

async fn get(client: &Client, secret: &AwsAddress, region: &Region) -> Result<GetSecretValueOutput, Problem> {
    let request = client.get_secret_value().secret_id(&secret.id);
    let request = request.set_version_stage(secret.version_stage.clone()).set_version_id(secret.version_id.clone());
    let has_version = secret.version_stage.is_some() || secret.version_id.is_some();
    request.send().await.map_err(|error| match error.code() {
        NOT_FOUND if has_version => aws::no_such_version(region),
        NOT_FOUND => aws::not_found(region),
        Some("InvalidRequestException") => marked_for_deletion(),
        _ => aws::failure(&error, "secretsmanager:GetSecretValue", region),
    })
}
