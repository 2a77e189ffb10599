//! One config's turn: the contract's waits, then its data, then its status.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use kube::api::{Patch, PatchParams};
use kube::runtime::controller::Action;
use kube::runtime::events::{Event, EventType, Recorder, Reporter};
use kube::runtime::reflector::Store;
use kube::{Api, Client, Resource, ResourceExt};
use tokio::sync::Semaphore;

use super::Settings;
use super::api::call;
use super::cache::Cache;
use super::child::Request;
use super::core::{Cluster, Core, Owner};
use super::data::Keeper;
use super::observe::{Observer, log};
use super::renderer::Renderer;
use super::sources::Reader;
use super::status::{Obstacle, Reason, Status};
use super::workload::Workload;
use crate::capi::resource::BootdataConfig;

const PAUSED_ANNOTATION: &str = "cluster.x-k8s.io/paused";
/// Secrets are not watched, so a missing one is noticed within this time.
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);
/// For a config that needs no care, or only a change that a watch will bring.
const RESYNC: Duration = Duration::from_secs(3600);

pub struct Context {
    pub client: Client,
    pub token_lifetime: Duration,
    pub workloads: Cache<(String, String), Result<Workload, Obstacle>>,
    pub eks_names: Cache<(String, String), Result<String, Obstacle>>,
    core: Core,
    configs: Store<BootdataConfig>,
    renderer: Renderer,
    recorder: Recorder,
    observer: Arc<Observer>,
    memory: Mutex<Memory>,
}

/// A namespace's share, so that its slow cluster or costly templates hold up no other.
pub struct Tenant {
    turns: Semaphore,
    renders: Semaphore,
}

#[derive(Default)]
struct Memory {
    tenants: HashMap<String, Arc<Tenant>>,
    /// By a config's id.
    rests: HashMap<String, Rest>,
}

/// Until when a config is left alone, unless its circumstances change. Writing a status does not change them.
struct Rest {
    circumstances: Circumstances,
    until: Instant,
    failures: u32,
}

#[derive(PartialEq)]
struct Circumstances {
    generation: Option<i64>,
    is_paused: bool,
    has_joined: bool,
    wait: Option<Reason>,
}

impl Context {
    pub fn new(
        client: Client,
        core: Core,
        configs: Store<BootdataConfig>,
        settings: Settings,
        observer: Arc<Observer>,
    ) -> Self {
        let reader = Reader {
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

    fn tenant(&self, namespace: String) -> Arc<Tenant> {
        let new = || Arc::new(Tenant { turns: Semaphore::new(16), renders: Semaphore::new(2) });
        Arc::clone(self.memory().tenants.entry(namespace).or_insert_with(new))
    }

    fn remember(&self, id: String, rest: Rest) {
        let mut memory = self.memory();
        memory.rests.insert(id, rest);
        if memory.rests.len() > 2 * self.configs.len() + 100 {
            let alive: HashSet<String> = self.configs.state().iter().filter_map(|config| config.uid()).collect();
            memory.rests.retain(|id, _| alive.contains(id));
            memory.tenants.retain(|_, tenant| Arc::strong_count(tenant) > 1);
        }
    }

    pub async fn render(
        &self,
        config: &BootdataConfig,
        tenant: &Tenant,
        request: &Request,
    ) -> Result<Vec<u8>, Obstacle> {
        let (_turn, start) = (tenant.renders.acquire().await, Instant::now());
        let data = self.renderer.render(request, &config.namespace().unwrap_or_default()).await;
        self.observer.count_render(start.elapsed());
        let data = data?;
        if !data.warnings.is_empty() {
            self.warn(config, "SpecHasWarnings", &Obstacle::new(Reason::InvalidSpec, data.warnings).message).await;
        }
        Ok(data.bytes)
    }

    async fn warn(&self, config: &BootdataConfig, reason: &str, message: &str) {
        log(&format!("{}/{}: {reason}: {message}", config.namespace().unwrap_or_default(), config.name_any()));
        let (reason, note) = (reason.to_owned(), Some(message.to_owned()));
        let event = Event { type_: EventType::Warning, reason, note, action: "Bootstrap".to_owned(), secondary: None };
        if let Err(refusal) = call(self.recorder.publish(&event, &config.object_ref(&()))).await {
            log(&format!("cannot record an event: {refusal}"));
        }
    }
}

fn wait_for(owner: &Owner, cluster: Option<&Cluster>) -> Option<Obstacle> {
    Some(match cluster {
        None => Obstacle::new(Reason::WaitingForCluster, format!("there is no Cluster `{}`", owner.cluster_name())),
        Some(it) if !it.has_infrastructure() => Obstacle::new(
            Reason::WaitingForClusterInfrastructure,
            "the Cluster's infrastructure is not provisioned yet",
        ),
        Some(it) if !it.has_control_plane() => {
            Obstacle::new(Reason::WaitingForControlPlane, "the control plane is not initialized yet")
        }
        Some(it) if it.endpoint().is_none() => {
            Obstacle::new(Reason::WaitingForControlPlane, "the Cluster has no control plane endpoint yet")
        }
        Some(_) => return None,
    })
}

/// Every failure ends in the status, and in a time for the next try.
pub async fn reconcile(config: Arc<BootdataConfig>, context: Arc<Context>) -> Result<Action, Infallible> {
    context.core.wait_until_listed().await;
    let tenant = context.tenant(config.namespace().unwrap_or_default());
    let _turn = tenant.turns.acquire().await;
    let owner = context.core.owner_of(&config).filter(|_| config.metadata.deletion_timestamp.is_none());
    let Some(owner) = owner else { return Ok(Action::requeue(LONGEST_BACK_OFF)) };
    let cluster = context.core.cluster_of(&owner);
    let wait = wait_for(&owner, cluster.as_ref());
    let circumstances = Circumstances {
        generation: config.metadata.generation,
        is_paused: config.annotations().contains_key(PAUSED_ANNOTATION)
            || cluster.as_ref().is_some_and(Cluster::is_paused),
        has_joined: owner.has_joined(),
        wait: wait.as_ref().map(|wait| wait.reason),
    };
    let id = config.uid().unwrap_or_default();
    let (until, failures) = match context.memory().rests.get(&id).filter(|rest| rest.circumstances == circumstances) {
        Some(rest) => (rest.until, rest.failures),
        None => (Instant::now(), 0),
    };
    let left = until.saturating_duration_since(Instant::now());
    if !left.is_zero() && config.status.is_some() {
        return Ok(Action::requeue(left));
    }

    let mut status = Status::of(&config);
    status.set_paused(circumstances.is_paused);
    let outcome = match &cluster {
        _ if circumstances.is_paused => Ok(None),
        Some(cluster) => {
            provide(
                &Keeper { context: &context, tenant: &tenant, config: &config, owner: &owner, cluster },
                wait,
                &mut status,
            )
            .await
        }
        None => wait.map_or(Ok(None), Err),
    };
    if let Err(obstacle) = &outcome
        && status.set_blocked(obstacle)
        && !obstacle.reason.is_a_wait()
    {
        context.warn(&config, &obstacle.reason.name(), &obstacle.message).await;
    }
    let outcome = save(&context, &config, &status).await.and(outcome);
    context.observer.count_turn(outcome.as_ref().err().map(|obstacle| obstacle.reason));
    let (pause, failures) = match outcome {
        Ok(next) => (next.unwrap_or(RESYNC), 0),
        Err(obstacle) if obstacle.reason.is_a_wait() => (RESYNC, 0),
        // It would fail again, unless the machine was starved.
        Err(obstacle) if obstacle.reason == Reason::TemplateTooCostly => (RESYNC / 6, 0),
        Err(_) => (Duration::from_secs(1 << failures.min(5)).min(LONGEST_BACK_OFF), failures + 1),
    };
    context.remember(id, Rest { circumstances, until: Instant::now() + pause, failures });
    Ok(Action::requeue(pause))
}

/// A Secret that exists is looked for before the waits, since a move loses the Cluster's status too.
async fn provide(
    keeper: &Keeper<'_>,
    wait: Option<Obstacle>,
    status: &mut Status<'_>,
) -> Result<Option<Duration>, Obstacle> {
    let was_given = keeper.owner.was_given(&keeper.config.name_any());
    if status.new.ready && keeper.owner.has_joined() {
        status.set_ready();
        return Ok(None);
    }
    let existing = match wait {
        Some(wait) if !was_given => return Err(wait),
        Some(wait) => Some(keeper.existing().await?.ok_or(wait)?),
        None => keeper.existing().await?,
    };
    let was_moved = was_given && !status.new.ready;
    let next = match existing {
        Some(secret) => {
            if was_moved {
                status.set_ready();
            }
            keeper.keep(secret, was_moved).await?
        }
        None => keeper.create().await?,
    };
    status.set_ready();
    Ok(next)
}

async fn save(context: &Context, config: &BootdataConfig, status: &Status<'_>) -> Result<(), Obstacle> {
    if !status.has_changed() {
        return Ok(());
    }
    let api: Api<BootdataConfig> = Api::namespaced(context.client.clone(), &config.namespace().unwrap_or_default());
    // With the id, it cannot land on a new config of the same name.
    let patch = Patch::Merge(serde_json::json!({ "metadata": { "uid": config.uid() }, "status": status.new }));
    let saved = call(api.patch_status(&config.name_any(), &PatchParams::default(), &patch)).await;
    saved.map(drop).map_err(|refusal| {
        log(&format!(
            "{}/{}: cannot write the status: {refusal}",
            config.namespace().unwrap_or_default(),
            config.name_any()
        ));
        Obstacle::of_call("write the status")(refusal)
    })
}
