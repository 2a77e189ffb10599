//! AWS Secrets Manager.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use aws_config::Region;
use aws_sdk_secretsmanager::Client;
use aws_sdk_secretsmanager::operation::get_secret_value::GetSecretValueError;
use tokio::sync::OnceCell;

use super::aws::{self, Session};
use super::{Failure, Fetched};
use crate::report::Code;
use crate::source::AwsSecret;

pub struct Store<'a> {
    session: &'a Session<'a>,
    clients: RefCell<HashMap<Region, Client>>,
    /// By secret with its region filled in, so that stating the default region costs no call.
    calls: RefCell<HashMap<AwsSecret, Rc<OnceCell<Fetched>>>>,
}

impl<'a> Store<'a> {
    pub fn new(session: &'a Session<'a>) -> Self {
        Self { session, clients: RefCell::default(), calls: RefCell::default() }
    }

    pub async fn fetch(&self, secret: &AwsSecret) -> Fetched {
        let region = self.session.region(secret.region.as_deref()).await?;
        let in_region = AwsSecret { region: Some(region.to_string()), ..secret.clone() };
        let call = Rc::clone(self.calls.borrow_mut().entry(in_region).or_default());
        call.get_or_init(|| self.get(secret, region)).await.clone()
    }

    async fn client(&self, region: &Region) -> Result<Client, Failure> {
        let config = self.session.config(region.clone()).await?;
        Ok(self
            .clients
            .borrow_mut()
            .entry(region.clone())
            .or_insert_with(|| Client::new(&config))
            .clone())
    }

    async fn get(&self, secret: &AwsSecret, region: Region) -> Fetched {
        let request = self.client(&region).await?.get_secret_value().secret_id(&secret.id);
        let request = request
            .set_version_stage(secret.version_stage.clone())
            .set_version_id(secret.version_id.clone());
        let has_version = secret.version_stage.is_some() || secret.version_id.is_some();
        let missing =
            |problem: String, hint: &str| Failure::new(Code::SourceNotFound, problem, hint);
        let answer = request.send().await.map_err(|error| match error.as_service_error() {
            Some(GetSecretValueError::ResourceNotFoundException(_)) if has_version => {
                missing(format!("was not found with that version in `{region}`"), "check the name and the version; `aws secretsmanager list-secret-version-ids` lists them")
            }
            Some(GetSecretValueError::ResourceNotFoundException(_)) => {
                missing(format!("was not found in `{region}`"), "check the name, the region (`?region=`, `--region`) and the account (`--profile`, `--role-arn`)")
            }
            Some(GetSecretValueError::InvalidRequestException(_)) => {
                missing("cannot be read in its present state".to_owned(), "if it is marked for deletion, restore it with `aws secretsmanager restore-secret`")
            }
            Some(GetSecretValueError::InvalidParameterException(_)) => missing("was refused as malformed".to_owned(), "check the name, stage and version"),
            _ => aws::failure(&error, "secretsmanager:GetSecretValue", &region),
        })?;
        let binary = answer.secret_binary().map(AsRef::as_ref);
        Ok(answer.secret_string().map(str::as_bytes).or(binary).unwrap_or_default().into())
    }
}
