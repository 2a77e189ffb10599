//! What the turns of all configs share.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use kube::runtime::events::{Event, EventType, Recorder, Reporter};
use kube::runtime::reflector::Store;
use kube::{Client, Resource, ResourceExt};
use tokio::sync::Semaphore;

use super::Settings;
use super::api::call;
use super::cache::Cache;
use super::child::RenderRequest;
use super::core::ClusterApiCache;
use super::observe::{Observer, log};
use super::renderer::Renderer;
use super::sources::TenantSourceReader;
use super::status::{NotReady, Reason};
use super::workload::WorkloadCluster;
use crate::capi::resource::BootdataConfig;

pub struct ControllerContext {
    pub client: Client,
    pub token_lifetime: Duration,
    pub workloads: Cache<(String, String), Result<WorkloadCluster, NotReady>>,
    pub eks_names: Cache<(String, String), Result<String, NotReady>>,
    pub core: Arc<ClusterApiCache>,
    configs: Store<BootdataConfig>,
    renderer: Renderer,
    recorder: Recorder,
    pub observer: Arc<Observer>,
    memory: Mutex<Memory>,
}

/// A namespace's share, so that its slow cluster or costly templates hold up no other.
pub struct Tenant {
    pub turns: Semaphore,
    renders: Semaphore,
}

#[derive(Default)]
struct Memory {
    tenants: HashMap<String, Arc<Tenant>>,
    /// The idle period of each config, by its ID.
    idle_periods: HashMap<String, IdlePeriod>,
}

/// A config is left alone until this ends, or until its observed state changes. Writing a status does not change that.
pub struct IdlePeriod {
    pub observed_state: ObservedState,
    pub until: Instant,
    pub failures: u32,
}

#[derive(PartialEq)]
pub struct ObservedState {
    pub generation: Option<i64>,
    pub is_paused: bool,
    pub has_joined: bool,
    pub wait: Option<Reason>,
}

impl ControllerContext {
    pub fn new(
        client: Client,
        core: Arc<ClusterApiCache>,
        configs: Store<BootdataConfig>,
        settings: Settings,
        observer: Arc<Observer>,
    ) -> Self {
        let reader = TenantSourceReader {
            client: client.clone(),
            policy: settings.policy,
            stores: settings.stores,
            cache: Cache::default(),
        };
        Self {
            recorder: Recorder::new(client.clone(), Reporter::from("bootdata")),
            renderer: Renderer::new(reader),
            token_lifetime: settings.token_lifetime,
            workloads: Cache::default(),
            eks_names: Cache::default(),
            memory: Mutex::default(),
            client,
            core,
            configs,
            observer,
        }
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn tenant(&self, namespace: String) -> Arc<Tenant> {
        let new = || Arc::new(Tenant { turns: Semaphore::new(16), renders: Semaphore::new(2) });
        Arc::clone(self.memory().tenants.entry(namespace).or_insert_with(new))
    }

    /// When the config is next due, and how often it has failed in a row.
    pub fn next_attempt(&self, id: &str, observed_state: &ObservedState) -> (Instant, u32) {
        let memory = self.memory();
        let rest = memory.idle_periods.get(id).filter(|rest| rest.observed_state == *observed_state);
        rest.map_or((Instant::now(), 0), |rest| (rest.until, rest.failures))
    }

    pub fn remember(&self, id: String, rest: IdlePeriod) {
        let mut memory = self.memory();
        memory.idle_periods.insert(id, rest);
        if memory.idle_periods.len() > 2 * self.configs.len() + 100 {
            let alive: HashSet<String> = self.configs.state().iter().filter_map(|config| config.uid()).collect();
            memory.idle_periods.retain(|id, _| alive.contains(id));
            memory.tenants.retain(|_, tenant| Arc::strong_count(tenant) > 1);
        }
    }

    pub async fn render(
        &self,
        config: &BootdataConfig,
        tenant: &Tenant,
        request: &RenderRequest,
    ) -> Result<Vec<u8>, NotReady> {
        let (_turn, start) = (tenant.renders.acquire().await, Instant::now());
        let data = self.renderer.render(request, &config.namespace().unwrap_or_default()).await;
        self.observer.count_render(start.elapsed());
        let data = data?;
        if !data.warnings.is_empty() {
            self.warn(config, "SpecHasWarnings", &NotReady::new(Reason::InvalidSpec, data.warnings).message).await;
        }
        Ok(data.bytes)
    }

    pub async fn warn(&self, config: &BootdataConfig, reason: &str, message: &str) {
        log(&format!("{}/{}: {reason}: {message}", config.namespace().unwrap_or_default(), config.name_any()));
        let (reason, note) = (reason.to_owned(), Some(message.to_owned()));
        let event = Event { type_: EventType::Warning, reason, note, action: "Bootstrap".to_owned(), secondary: None };
        if let Err(refusal) = call(self.recorder.publish(&event, &config.object_ref(&()))).await {
            log(&format!("cannot record an event: {refusal}"));
        }
    }
}
