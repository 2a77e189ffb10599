//! Makes a config's data Secret, and keeps its token alive.
//!
//! A token is in that Secret before it is in the workload cluster, and so is a pool's next one.
//! So a run that is cut short anywhere leaves nothing that the next one would make again.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Resource, ResourceExt};

use super::api::call;
use super::child::RenderRequest;
use super::context::{ControllerContext, Tenant};
use super::core::{Cluster, Owner};
use super::join::{self, JoinMethod};
use super::status::{NotReady, Reason};
use super::token::{BootstrapToken, Tokens};
use super::workload::WorkloadCluster;
use crate::base::digest::sha256;
use crate::capi::resource::{BootdataConfig, Join};
use crate::capi::{CLUSTER_LABEL, SECRET_TYPE};

/// Marks our Secrets, with a digest of the config's own spec. That has no value from a source in it.
const SPEC_ANNOTATION: &str = "bootstrap.cluster.x-k8s.io/bootdata-spec";
const TOKEN: &str = "token";
const NEXT_TOKEN: &str = "next-token";

pub struct DataSecretReconciler<'a> {
    pub context: &'a ControllerContext,
    pub tenant: &'a Tenant,
    pub config: &'a BootdataConfig,
    pub owner: &'a Owner,
    pub cluster: &'a Cluster,
}

fn token_in(secret: &Secret, key: &str) -> Option<BootstrapToken> {
    BootstrapToken::parse(&secret.data.as_ref()?.get(key)?.0)
}

impl DataSecretReconciler<'_> {
    fn namespace(&self) -> &str {
        self.config.metadata.namespace.as_deref().unwrap_or_default()
    }

    fn secrets(&self) -> Api<Secret> {
        Api::namespaced(self.context.client.clone(), self.namespace())
    }

    fn way(&self) -> Join {
        self.config.spec.join.unwrap_or(if self.cluster.eks_control_plane().is_some() {
            Join::Eks
        } else {
            Join::Kubeadm
        })
    }

    fn spec_digest(&self) -> String {
        sha256(serde_json::json!(self.config.spec).to_string().as_bytes())
    }

    async fn workload(&self) -> Result<WorkloadCluster, NotReady> {
        let name = self.cluster.name();
        let read = WorkloadCluster::read(&self.context.client, self.namespace(), &name);
        self.context.workloads.get((self.namespace().to_owned(), name.clone()), read).await
    }

    fn tokens<'w>(&self, workload: &'w WorkloadCluster) -> Tokens<'w> {
        let holder = format!("{}/{}", self.namespace(), self.config.name_any());
        Tokens { api: &workload.tokens, lifetime: self.context.token_lifetime, holder }
    }

    /// The config's data Secret, if it has one.
    pub async fn existing(&self) -> Result<Option<Secret>, NotReady> {
        let name = self.config.name_any();
        let found = call(self.secrets().get_opt(&name)).await.map_err(NotReady::of_call("read the data Secret"))?;
        let Some(mut secret) = found else { return Ok(None) };
        let is_marked = secret.annotations().contains_key(SPEC_ANNOTATION);
        if is_marked
            && secret.owner_references().iter().any(|owner| Some(&owner.uid) == self.config.metadata.uid.as_ref())
        {
            return Ok(Some(secret));
        }
        if !is_marked || !self.owner.was_given(&name) {
            let message = format!("a Secret named `{name}` exists and is not this config's, so it is left alone");
            return Err(NotReady::new(Reason::SecretTaken, message));
        }
        // A restore from a backup gives the config a new id.
        secret.metadata.owner_references = self.metadata().owner_references;
        self.write(&secret).await.map(Some)
    }

    pub fn is_outdated(&self, secret: &Secret) -> bool {
        secret.annotations().get(SPEC_ANNOTATION) != Some(&self.spec_digest())
    }

    /// The token under `key`, unless the workload cluster has another with its id.
    async fn usable_token(&self, secret: &Secret, key: &str) -> Result<Option<BootstrapToken>, NotReady> {
        let Some(token) = token_in(secret, key).filter(|_| self.way() == Join::Kubeadm) else { return Ok(None) };
        let is_taken = self.tokens(&self.workload().await?).is_id_taken(&token).await?;
        Ok((!is_taken).then_some(token))
    }

    /// Looks after data that nobody has been told of yet, and which may therefore still change.
    pub async fn finish(&self, secret: Secret) -> Result<Option<Duration>, NotReady> {
        let is_current = !self.is_outdated(&secret)
            && (token_in(&secret, TOKEN).is_none() || self.usable_token(&secret, TOKEN).await?.is_some());
        if is_current { self.keep(secret, false).await } else { self.create(Some(secret)).await }
    }

    /// Returns when the token next needs care. The data replaces that of `old`, whose token it keeps if it can.
    pub async fn create(&self, old: Option<Secret>) -> Result<Option<Duration>, NotReady> {
        let kept = match &old {
            Some(old) => self.usable_token(old, TOKEN).await?,
            None => None,
        };
        let token =
            (self.way() == Join::Kubeadm).then(|| kept.clone().map_or_else(BootstrapToken::random, Ok)).transpose()?;
        let metadata = old.map_or_else(|| self.metadata(), |old| old.metadata);
        self.write(&self.rendered(token.as_ref(), metadata).await?).await?;
        let Some(token) = token else { return Ok(None) };
        if self.owner.has_joined() {
            return Ok(None);
        }
        let workload = self.workload().await?;
        let tokens = self.tokens(&workload);
        let existing = if kept.is_some() { tokens.find(&token).await? } else { None };
        tokens.grant(&token, existing.map(|(secret, _)| secret)).await?;
        Ok(Some(self.context.token_lifetime / 3))
    }

    /// `was_moved` is set while the status of data that was handed out is rebuilt. Whether its node
    /// has joined is then not known yet, so nothing is rendered and no token is made.
    pub async fn keep(&self, secret: Secret, was_moved: bool) -> Result<Option<Duration>, NotReady> {
        let is_stale = self.owner.is_pool && !was_moved && self.is_outdated(&secret);
        let token = if self.owner.has_joined() { None } else { token_in(&secret, TOKEN) };
        let Some(token) = token else {
            return if is_stale { self.renew(&secret).await } else { Ok(None) };
        };
        let (workload, lifetime) = (self.workload().await?, self.context.token_lifetime);
        let tokens = self.tokens(&workload);
        let (existing, left) = tokens.find(&token).await?.unzip();
        let left = left.unwrap_or_default();
        if was_moved && existing.is_none() {
            return Ok(Some(lifetime / 3));
        }
        let is_due = left <= lifetime / 2;
        let is_ready = self.config.status.as_ref().is_some_and(|status| status.ready);
        if self.owner.is_pool && is_ready && (is_due || is_stale) {
            let renewed = self.renew(&secret).await;
            // While there is no new data, the pool's new nodes need the old token.
            if renewed.is_err() && is_due {
                tokens.grant(&token, existing).await?;
            }
            return renewed;
        }
        if is_due {
            tokens.grant(&token, existing).await?;
        }
        Ok(Some(if is_due { lifetime } else { left } - lifetime / 2 + Duration::from_secs(1)))
    }

    /// Renders a pool's data again. Its old token lives on for the nodes that are booting.
    async fn renew(&self, old: &Secret) -> Result<Option<Duration>, NotReady> {
        let next = self.usable_token(old, NEXT_TOKEN).await?;
        let token = (self.way() == Join::Kubeadm).then(|| next.map_or_else(BootstrapToken::random, Ok)).transpose()?;
        let new = self.rendered(token.as_ref(), old.metadata.clone()).await?;
        if let Some(token) = &token {
            let workload = self.workload().await?;
            let tokens = self.tokens(&workload);
            tokens.grant(token, tokens.find(token).await?.map(|(secret, _)| secret)).await?;
        }
        self.write(&new).await?;
        Ok(token.map(|_| self.context.token_lifetime / 3))
    }

    /// The reference blocks no deletion, which would need a further right.
    fn metadata(&self) -> ObjectMeta {
        ObjectMeta {
            name: self.config.metadata.name.clone(),
            labels: Some([(CLUSTER_LABEL.to_owned(), self.cluster.name())].into()),
            owner_references: Some(self.config.controller_owner_ref(&()).into_iter().collect()),
            ..ObjectMeta::default()
        }
    }

    async fn rendered(&self, token: Option<&BootstrapToken>, mut metadata: ObjectMeta) -> Result<Secret, NotReady> {
        let layer = |way: JoinMethod<'_>| join::layer(&way, self.cluster, self.owner);
        let join = match (token, self.way()) {
            (Some(token), _) => layer(JoinMethod::Kubeadm(token, &self.workload().await?.ca))?,
            (None, Join::Eks) => layer(JoinMethod::Eks(&self.eks_name().await?, &self.workload().await?.ca))?,
            (None, _) => layer(JoinMethod::Manual)?,
        };
        let ours = [
            ("cluster_name", self.cluster.name()),
            ("machine_name", self.owner.name()),
            ("namespace", self.namespace().to_owned()),
        ];
        let theirs = self.config.spec.vars.clone().into_iter().flatten();
        let variables = theirs.chain(ours.map(|(name, text)| (name.to_owned(), text.into()))).collect();
        let request =
            RenderRequest { join, template: self.config.spec.spec.clone(), variables, gzip: self.config.spec.gzip };
        let value = self.context.render(self.config, self.tenant, &request).await?;

        let next = if token.is_some() && self.owner.is_pool { Some(BootstrapToken::random()?) } else { None };
        let tokens = [(TOKEN, token), (NEXT_TOKEN, next.as_ref())]
            .into_iter()
            .filter_map(|(key, it)| Some((key, it?.expose().into_bytes())));
        let data: BTreeMap<_, _> =
            [("value", value)].into_iter().chain(tokens).map(|(key, it)| (key.to_owned(), ByteString(it))).collect();
        metadata.annotations.get_or_insert_default().insert(SPEC_ANNOTATION.to_owned(), self.spec_digest());
        Ok(Secret { metadata, type_: Some(SECRET_TYPE.to_owned()), data: Some(data), ..Secret::default() })
    }

    async fn eks_name(&self) -> Result<String, NotReady> {
        let Some(control_plane) = self.cluster.eks_control_plane() else { return Ok(self.cluster.name()) };
        let read = join::eks_name(&self.context.client, self.namespace(), control_plane);
        self.context.eks_names.get((self.namespace().to_owned(), control_plane.to_owned()), read).await
    }

    /// A Secret that was read before is replaced only if nobody changed it since.
    async fn write(&self, secret: &Secret) -> Result<Secret, NotReady> {
        let (api, how) = (self.secrets(), PostParams::default());
        let written = match secret.metadata.resource_version {
            Some(_) => call(api.replace(&self.config.name_any(), &how, secret)).await,
            None => call(api.create(&how, secret)).await,
        };
        written.map_err(NotReady::of_call("write the data Secret"))
    }
}
