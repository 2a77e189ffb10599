//! One config's turn: the contract's waits, then its data, then its status.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::api::{Patch, PatchParams};
use kube::runtime::controller::Action;
use kube::{Api, ResourceExt};

use super::api::call;
use super::context::{ControllerContext, IdlePeriod, ObservedState};
use super::core::{Cluster, Owner};
use super::data::DataSecretReconciler;
use super::observe::log;
use super::status::{NotReady, Reason, Status};
use crate::capi::resource::BootdataConfig;

const PAUSED_ANNOTATION: &str = "cluster.x-k8s.io/paused";
/// Secrets are not watched, so a missing one is noticed within this time.
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);
/// A data Secret that is still needed may have been deleted.
const RECHECK: Duration = Duration::from_secs(60);
/// How often a config is reconciled if it needs nothing, or only waits for a change that a watch will report.
const RESYNC: Duration = Duration::from_secs(3600);

fn wait_for(owner: &Owner, cluster: Option<&Cluster>) -> Option<NotReady> {
    Some(match cluster {
        None => NotReady::new(Reason::WaitingForCluster, format!("there is no Cluster `{}`", owner.cluster_name())),
        Some(it) if !it.has_infrastructure() => NotReady::new(
            Reason::WaitingForClusterInfrastructure,
            "the Cluster's infrastructure is not provisioned yet",
        ),
        Some(it) if !it.has_control_plane() => {
            NotReady::new(Reason::WaitingForControlPlane, "the control plane is not initialized yet")
        }
        Some(it) if it.endpoint().is_none() => {
            NotReady::new(Reason::WaitingForControlPlane, "the Cluster has no control plane endpoint yet")
        }
        Some(_) => return None,
    })
}

/// Every failure ends in the status, and in a time for the next try.
pub async fn reconcile(config: Arc<BootdataConfig>, context: Arc<ControllerContext>) -> Result<Action, Infallible> {
    let tenant = context.tenant(config.namespace().unwrap_or_default());
    let _turn = tenant.turns.acquire().await;
    let owner = if config.metadata.deletion_timestamp.is_none() { context.core.owner_of(&config) } else { None };
    let Some(owner) = owner else { return Ok(Action::requeue(LONGEST_BACK_OFF)) };
    let cluster = context.core.cluster_of(&owner);
    let wait = wait_for(&owner, cluster.as_ref());
    let observed_state = ObservedState {
        generation: config.metadata.generation,
        is_paused: config.annotations().contains_key(PAUSED_ANNOTATION)
            || cluster.as_ref().is_some_and(Cluster::is_paused),
        has_joined: owner.has_joined(),
        wait: wait.as_ref().map(|wait| wait.reason),
    };
    let id = config.uid().unwrap_or_default();
    let (until, failures) = context.next_attempt(&id, &observed_state);
    let left = until.saturating_duration_since(Instant::now());
    if !left.is_zero() && config.status.is_some() {
        return Ok(Action::requeue(left));
    }

    let mut status = Status::of(&config);
    status.set_paused(observed_state.is_paused);
    let outcome = match &cluster {
        _ if observed_state.is_paused => Ok(None),
        Some(cluster) => {
            provide(
                &DataSecretReconciler { context: &context, tenant: &tenant, config: &config, owner: &owner, cluster },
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
        context.warn(&config, &obstacle.reason.to_string(), &obstacle.message).await;
    }
    let outcome = save(&context, &config, &status).await.and(outcome);
    context.observer.count_turn(outcome.as_ref().err().map(|obstacle| obstacle.reason));
    // Whatever fails, a token that was handed out is extended in time.
    let for_token = if status.new.ready { context.token_lifetime / 3 } else { RESYNC };
    let (pause, failures) = match outcome {
        Ok(_) if observed_state.has_joined || observed_state.is_paused => (RESYNC, 0),
        Ok(next) => (next.unwrap_or(RECHECK).min(RECHECK), 0),
        Err(obstacle) if obstacle.reason.is_a_wait() => (RESYNC, 0),
        // It would fail again, unless the machine was starved.
        Err(obstacle) if obstacle.reason == Reason::TemplateTooCostly => (for_token.min(RESYNC / 6), 0),
        Err(_) => (for_token.min(Duration::from_secs(1 << failures.min(5))).min(LONGEST_BACK_OFF), failures + 1),
    };
    context.remember(id, IdlePeriod { observed_state, until: Instant::now() + pause, failures });
    Ok(Action::requeue(pause))
}

/// A Secret that exists is looked for before the waits, since a move loses the Cluster's status too.
async fn provide(
    keeper: &DataSecretReconciler<'_>,
    wait: Option<NotReady>,
    status: &mut Status<'_>,
) -> Result<Option<Duration>, NotReady> {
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
        Some(secret) if !was_given && !status.new.ready => keeper.finish(secret).await?,
        Some(secret) if was_moved => {
            status.set_ready();
            let at_once = keeper.is_outdated(&secret).then_some(Duration::from_secs(1));
            at_once.or(keeper.keep(secret, true).await?)
        }
        Some(secret) => keeper.keep(secret, false).await?,
        None => keeper.create(None).await?,
    };
    status.set_ready();
    Ok(next)
}

async fn save(context: &ControllerContext, config: &BootdataConfig, status: &Status<'_>) -> Result<(), NotReady> {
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
        NotReady::of_call("write the status")(refusal)
    })
}
