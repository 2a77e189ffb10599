//! Leader election through a Lease. Each replica times the lease by its own clock, from when it saw it change.

use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};

use super::Settings;
use super::api::{ApiError, call};
use super::observe::log;
use crate::base::digest::sha256;

pub struct Leadership {
    leases: Api<Lease>,
    name: String,
    identity: String,
    duration: Duration,
    /// The lease as it was last seen, and since when it has been so.
    seen: Option<(Lease, Instant)>,
}

impl Leadership {
    /// Controllers that watch different things have different leases.
    pub fn new(client: &Client, settings: &Settings, duration: Duration) -> Self {
        let name = match (&settings.namespace, &settings.watch_filter) {
            (None, None) => "bootdata".to_owned(),
            scope => format!("bootdata-{}", &sha256(serde_json::json!(scope).to_string().as_bytes())[..10]),
        };
        let host = std::env::var("HOSTNAME").unwrap_or_default();
        let identity = format!("{host}_{:x}", getrandom::u64().unwrap_or_else(|_| std::process::id().into()));
        Self { leases: Api::default_namespaced(client.clone()), name, identity, duration, seen: None }
    }

    pub async fn acquire(&mut self) {
        loop {
            match self.claim().await {
                Ok(true) => return,
                Ok(false) | Err(ApiError::Status(409)) => {}
                Err(refusal) => log(&format!("cannot take the lease: {refusal}")),
            }
            tokio::time::sleep(self.duration / 7).await;
        }
    }

    /// Ends when the lease is another's, or so close to its end that it soon may be.
    pub async fn hold(&mut self) {
        let mut renewed = tokio::time::Instant::now();
        loop {
            tokio::time::sleep(self.duration / 7).await;
            let (start, limit) = (tokio::time::Instant::now(), renewed + self.duration * 2 / 3);
            match tokio::time::timeout_at(limit, self.claim()).await {
                Ok(Ok(true)) => renewed = start,
                Ok(Err(_)) if tokio::time::Instant::now() < limit => {}
                _ => return,
            }
        }
    }

    /// Spares the next leader the wait. If this fails, the lease runs out by itself.
    pub async fn release(&self) {
        let Ok(mut lease) = call(self.leases.get(&self.name)).await else { return };
        if lease
            .spec
            .as_mut()
            .and_then(|spec| spec.holder_identity.take_if(|holder| *holder == self.identity))
            .is_some()
        {
            let _ = call(self.leases.replace(&self.name, &PostParams::default(), &lease)).await;
        }
    }

    /// Takes or renews the lease, unless another holds it. The server refuses a write to one that changed meanwhile.
    async fn claim(&mut self) -> Result<bool, ApiError> {
        let mut spec = LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: self.duration.as_secs().try_into().ok(),
            renew_time: Some(MicroTime(Timestamp::now())),
            ..LeaseSpec::default()
        };
        let Some(lease) = call(self.leases.get_opt(&self.name)).await? else {
            let metadata = ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() };
            return call(self.leases.create(&PostParams::default(), &Lease { metadata, spec: Some(spec) }))
                .await
                .map(|_| true);
        };
        let since = self.seen.take().filter(|(seen, _)| *seen == lease).map_or_else(Instant::now, |(_, since)| since);
        self.seen = Some((lease.clone(), since));
        let old = lease.spec.unwrap_or_default();
        let promised =
            old.lease_duration_seconds.and_then(|it| it.try_into().ok()).map_or(self.duration, Duration::from_secs);
        let is_ours = old.holder_identity.as_ref() == Some(&self.identity);
        if !is_ours && old.holder_identity.is_some_and(|holder| !holder.is_empty()) && since.elapsed() < promised {
            return Ok(false);
        }
        spec.lease_transitions = Some(old.lease_transitions.unwrap_or(0).saturating_add((!is_ours).into()));
        let lease = Lease { metadata: lease.metadata, spec: Some(spec) };
        call(self.leases.replace(&self.name, &PostParams::default(), &lease)).await.map(|_| true)
    }
}
