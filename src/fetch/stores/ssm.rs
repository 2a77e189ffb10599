//! AWS Systems Manager Parameter Store.

use aws_config::{Region, SdkConfig};
use aws_sdk_ssm::Client;
use aws_sdk_ssm::error::ProvideErrorMetadata;
use aws_sdk_ssm::types::{Parameter, ParameterTier, ParameterType, ResourceTypeForTagging, Tag};

use super::Document;
use super::aws::{self, BoundReplies, DESCRIPTION, OWNER_TAG, Service, Session};
use crate::fetch::{Failure, Fetched};
use crate::source::AwsAddress;

#[derive(Default)]
pub struct Store(Service<Client>);

fn new_client(config: &SdkConfig) -> Client {
    Client::from_conf(aws_sdk_ssm::config::Builder::from(config).interceptor(BoundReplies).build())
}

impl Store {
    pub async fn fetch(&self, session: &Session, address: &AwsAddress) -> Fetched {
        let read = async |client: &Client, region: &Region| {
            let parameter = get(client, address, region).await?.ok_or_else(|| aws::not_found(region))?;
            Ok(parameter.value().unwrap_or_default().as_bytes().into())
        };
        self.0.fetch_once(session, address, new_client, read).await
    }

    pub async fn inspect(&self, session: &Session, address: &AwsAddress) -> Result<Option<Document>, Failure> {
        let (client, region) = self.0.client(session, address, new_client).await?;
        let Some(parameter) = get(&client, address, &region).await? else { return Ok(None) };
        let request =
            client.list_tags_for_resource().resource_type(ResourceTypeForTagging::Parameter).resource_id(name(address));
        let tags = request.send().await.map_err(|error| aws::failure(&error, "ssm:ListTagsForResource", &region))?;
        Ok(Some(Document {
            owner: tags.tag_list().iter().find(|tag| tag.key() == OWNER_TAG).map(|tag| tag.value().to_owned()),
            arn: parameter.arn().unwrap_or_default().to_owned(),
            content: parameter.value.map(String::into_bytes),
        }))
    }

    pub async fn write(
        &self,
        session: &Session,
        address: &AwsAddress,
        existing: Option<&Document>,
        text: &str,
        owner: &str,
    ) -> Result<(), Failure> {
        let (client, region) = self.0.client(session, address, new_client).await?;
        let tags = Tag::builder().key(OWNER_TAG).value(owner).build().ok().map(|tag| vec![tag]);
        // The standard tier ends at 4 KB. This one moves a parameter up only when it must.
        let put = client
            .put_parameter()
            .name(name(address))
            .value(text)
            .r#type(ParameterType::SecureString)
            .tier(ParameterTier::IntelligentTiering);
        let Some(existing) = existing else {
            let actions = "ssm:PutParameter` and `ssm:AddTagsToResource";
            return put
                .description(DESCRIPTION)
                .set_tags(tags)
                .send()
                .await
                .map(drop)
                .map_err(|error| aws::failure(&error, actions, &region));
        };
        if existing.owner.as_deref() != Some(owner) {
            let request = client
                .add_tags_to_resource()
                .resource_type(ResourceTypeForTagging::Parameter)
                .resource_id(name(address));
            request
                .set_tags(tags)
                .send()
                .await
                .map_err(|error| aws::failure(&error, "ssm:AddTagsToResource", &region))?;
        }
        if existing.content.as_deref() != Some(text.as_bytes()) {
            put.overwrite(true).send().await.map_err(|error| aws::failure(&error, "ssm:PutParameter", &region))?;
        }
        Ok(())
    }
}

async fn get(client: &Client, address: &AwsAddress, region: &Region) -> Result<Option<Parameter>, Failure> {
    match client.get_parameter().name(&address.id).with_decryption(true).send().await {
        Ok(answer) => Ok(answer.parameter),
        Err(error) => match error.code() {
            Some("ParameterNotFound") => Ok(None),
            Some("ParameterVersionNotFound" | "ParameterVersionLabelNotFound") => Err(aws::no_such_version(region)),
            _ => Err(aws::failure(&error, "ssm:GetParameter", region)),
        },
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
