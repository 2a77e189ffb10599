//! AWS Systems Manager Parameter Store.

use aws_config::{Region, SdkConfig};
use aws_sdk_ssm::Client;
use aws_sdk_ssm::error::ProvideErrorMetadata;
use aws_sdk_ssm::types::{Parameter, ParameterStringFilter, ParameterTier, ParameterType, ResourceTypeForTagging, Tag};
use tokio::sync::{Mutex, OnceCell};

use super::aws::{self, BoundReplies, DESCRIPTION, OWNER_TAG, Service, Session};
use super::aws_retries::Retries;
use super::store_id::account_of;
use super::{EncryptionKey, Fetched, StoredContent, StoredDocument};
use crate::model::source::AwsAddress;
use crate::report::{Code, Problem};

#[derive(Default)]
pub struct ParameterStore {
    service: Service<Client>,
    /// SSM takes about three writes a second. With one write at a time, its back-off sets the pace for all.
    writing: Mutex<()>,
    own_account: OnceCell<Result<String, Problem>>,
}

fn new_client(config: &SdkConfig) -> Client {
    let (builder, retries) = (aws_sdk_ssm::config::Builder::from(config), Retries::new(config));
    let builder = builder.retry_config(retries.config()).retry_classifier(retries.clone()).interceptor(retries);
    Client::from_conf(builder.interceptor(BoundReplies).build())
}

impl ParameterStore {
    pub async fn fetch(&self, session: &Session, address: &AwsAddress) -> Fetched {
        let read = async |client: &Client, region: &Region| {
            let parameter = get(client, &address.id, region).await?.ok_or_else(|| aws::not_found(region))?;
            Ok(parameter.value().unwrap_or_default().as_bytes().into())
        };
        self.service.fetch_once(session, address, new_client, read).await
    }

    pub async fn content(&self, session: &Session, address: &AwsAddress) -> Result<StoredContent, Problem> {
        let (client, region) = self.service.client(session, address, new_client).await?;
        let parameter = get(&client, &address.id, &region).await?;
        Ok(parameter.and_then(|parameter| parameter.value).map_or(StoredContent::Absent, StoredContent::Text))
    }

    pub async fn inspect(&self, session: &Session, address: &AwsAddress) -> Result<Option<StoredDocument>, Problem> {
        let (client, region) = self.service.client(session, address, new_client).await?;
        let name = name(address);

        let parameter = get(&client, name, &region).await?;
        if let Some(account) = account_of(&address.id) {
            self.require_own_account(account, parameter.as_ref(), session, &region).await?;
        }
        let Some(parameter) = parameter else { return Ok(None) };
        let request =
            client.list_tags_for_resource().resource_type(ResourceTypeForTagging::Parameter).resource_id(name);
        let tags = request.send().await.map_err(|error| aws::failure(&error, "ssm:ListTagsForResource", &region))?;
        let document = StoredDocument {
            owner: tags.tag_list().iter().find(|tag| tag.key() == OWNER_TAG).map(|tag| tag.value().to_owned()),
            arn: parameter.arn().unwrap_or_default().to_owned(),
            key: encryption_key(&client, parameter.name().unwrap_or(name)).await.unwrap_or(EncryptionKey::NotVisible),
            content: parameter.value.map_or(StoredContent::Absent, StoredContent::Text),
        };
        Ok(Some(document))
    }

    /// A write takes only a name, so it always goes to the caller's own account. A parameter that
    /// was found by its name shows that account, and otherwise STS is asked.
    async fn require_own_account(
        &self,
        wanted: &str,
        found_by_name: Option<&Parameter>,
        session: &Session,
        region: &Region,
    ) -> Result<(), Problem> {
        let own = match found_by_name.and_then(Parameter::arn).and_then(account_of) {
            Some(account) => account.to_owned(),
            None => self.own_account.get_or_init(|| session.account(Some(region.as_ref()))).await.clone()?,
        };
        if own == wanted {
            return Ok(());
        }
        let message =
            format!("is in the account {wanted}, but SSM writes only to the caller's own account, which is {own}");
        let hint = format!("publish with `--role-arn` or `--profile` for the account {wanted}");
        Err(Problem::new(Code::InvalidSource, message, hint))
    }

    pub async fn write(
        &self,
        session: &Session,
        address: &AwsAddress,
        existing: Option<&StoredDocument>,
        text: &str,
        owner: &str,
    ) -> Result<Option<String>, Problem> {
        let (client, region) = self.service.client(session, address, new_client).await?;
        let name = name(address);
        let tags = Tag::builder().key(OWNER_TAG).value(owner).build().ok().map(|tag| vec![tag]);
        // The standard tier ends at 4 KB. This one moves a parameter up only when it must.
        let put = client.put_parameter().name(name).value(text).r#type(ParameterType::SecureString);
        let put = put.tier(ParameterTier::IntelligentTiering);
        let turn = self.writing.lock().await;
        let Some(existing) = existing else {
            let actions = "ssm:PutParameter` and `ssm:AddTagsToResource";
            let request = put.description(DESCRIPTION).set_tags(tags);
            request.send().await.map_err(|error| aws::failure(&error, actions, &region))?;
            drop(turn);
            return Ok(get(&client, name, &region).await.ok().flatten().and_then(|created| created.arn));
        };
        if existing.owner.as_deref() != Some(owner) {
            let request = client.add_tags_to_resource().resource_type(ResourceTypeForTagging::Parameter);
            let request = request.resource_id(name).set_tags(tags);
            request.send().await.map_err(|error| aws::failure(&error, "ssm:AddTagsToResource", &region))?;
        }
        if !existing.content.is(text) {
            // A write that names no key uses the default one.
            let request = put.overwrite(true).set_key_id(existing.key.custom().map(str::to_owned));
            request.send().await.map_err(|error| aws::failure(&error, "ssm:PutParameter", &region))?;
        }
        Ok(None)
    }
}

async fn get(client: &Client, name: &str, region: &Region) -> Result<Option<Parameter>, Problem> {
    match client.get_parameter().name(name).with_decryption(true).send().await {
        Ok(answer) => Ok(answer.parameter),
        Err(error) => match error.code() {
            Some("ParameterNotFound") => Ok(None),
            Some("ParameterVersionNotFound" | "ParameterVersionLabelNotFound") => Err(aws::no_such_version(region)),
            _ => Err(aws::failure(&error, "ssm:GetParameter", region)),
        },
    }
}

/// `None` if the caller may not describe parameters, which publishing does not require.
async fn encryption_key(client: &Client, name: &str) -> Option<EncryptionKey> {
    let filter = ParameterStringFilter::builder().key("Name").option("Equals").values(name).build().ok()?;
    let mut pages = client.describe_parameters().parameter_filters(filter).into_paginator().send();
    // A page can be empty though a later one has the parameter.
    loop {
        if let Some(parameter) = pages.next().await?.ok()?.parameters().first() {
            return Some(EncryptionKey::named(parameter.key_id()));
        }
    }
}

/// Only reading takes an ARN. In one, a name with no slash gains a leading one.
fn name(address: &AwsAddress) -> &str {
    match address.id.split_once(":parameter") {
        Some((_, path)) if path.matches('/').count() == 1 => path.trim_start_matches('/'),
        Some((_, path)) => path,
        None => &address.id,
    }
}
