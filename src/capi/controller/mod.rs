//! The bootstrap provider: start-up, watches, leadership and shutdown.

mod api;
mod cache;
pub mod child;
mod context;
mod core;
mod data;
mod join;
mod lease;
mod observe;
mod reconcile;
mod renderer;
mod sources;
mod status;
mod token;
mod worker;
mod workload;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use kube::api::{DynamicObject, ListParams};
use kube::runtime::controller::Action;
use kube::runtime::reflector::{self, ObjectRef};
use kube::runtime::{Controller, WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use tokio::signal::unix::{SignalKind, signal};

use self::api::{ApiError, call};
use self::context::Context;
use self::core::{ClusterApiCache, Kind};
use self::lease::Leadership;
use self::observe::{Observer, log};
pub use self::sources::Policy;
use super::resource::BootdataConfig;
use crate::stores::StoreOptions;

const WATCH_FILTER_LABEL: &str = "cluster.x-k8s.io/watch-filter";

pub struct Settings {
    pub namespace: Option<String>,
    pub watch_filter: Option<String>,
    pub policy: Policy,
    pub stores: StoreOptions,
    pub token_lifetime: Duration,
    /// How long a leader's lease lasts, if there is an election.
    pub lease: Option<Duration>,
    pub listen: SocketAddr,
}

/// Runs until it is told to stop. The error says why it could not go on.
pub fn run(settings: Settings) -> Result<(), String> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|error| error.to_string())?;
    let result = runtime.block_on(serve(settings));
    runtime.shutdown_background();
    result
}

async fn serve(settings: Settings) -> Result<(), String> {
    let signals = signal(SignalKind::terminate()).and_then(|first| Ok((first, signal(SignalKind::interrupt())?)));
    let (mut terminate, mut interrupt) = signals.map_err(|error| error.to_string())?;
    let stop = async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        log("stopping");
    };
    let stop = stop.boxed().shared();

    let observer = Observer::serve(settings.listen).await?;
    let client = Client::try_default().await.map_err(|_| "there is no usable kubeconfig, and this is not a pod")?;
    let configs: Api<BootdataConfig> =
        settings.namespace.as_ref().map_or_else(|| Api::all(client.clone()), |it| Api::namespaced(client.clone(), it));
    call(configs.list_metadata(&ListParams::default().limit(1))).await.map_err(|failure| {
        format!("cannot list BootdataConfigs: {failure}; install their CRD and the role from `bootdata capi manifests`")
    })?;
    let kinds = Kind::discover(&client).await?;
    observer.set_ready();

    let Some(duration) = settings.lease else {
        control(client, configs, kinds, settings, observer, stop).await;
        return Ok(());
    };
    let mut leadership = Leadership::new(&client, &settings, duration);
    tokio::select! { () = leadership.acquire() => {}, () = stop.clone() => return Ok(()) }
    tokio::select! {
        () = control(client, configs, kinds, settings, observer, stop) => {}
        () = leadership.hold() => return Err("the lease was lost, so another replica may lead".to_owned()),
    }
    leadership.release().await;
    Ok(())
}

async fn control(
    client: Client,
    configs: Api<BootdataConfig>,
    kinds: Vec<Kind>,
    settings: Settings,
    observer: Arc<Observer>,
    stop: impl Future<Output = ()> + Send + Sync + 'static,
) {
    log("leading");
    observer.set_leading();
    let mut selection = watcher::Config::default().page_size(100);
    selection.label_selector = settings.watch_filter.as_ref().map(|value| format!("{WATCH_FILTER_LABEL}={value}"));
    let (store, writer) = reflector::store();
    let slim = |config: &mut BootdataConfig| core::drop_bulk(&mut config.metadata);
    let changes = watcher(configs, selection).default_backoff().modify(slim).reflect(writer).applied_objects();
    let mut controller = Controller::for_stream(changes, store.clone()).graceful_shutdown_on(stop);

    let mut core = ClusterApiCache::default();
    for kind in kinds {
        let (changes, store) = (core.watch(&kind, &client, settings.namespace.as_deref()), store.clone());
        let affected = move |object: DynamicObject| -> Vec<ObjectRef<BootdataConfig>> {
            let namespace = object.namespace().unwrap_or_default();
            if let Some(name) = core::config_named_by(&object) {
                return vec![ObjectRef::new(name).within(&namespace)];
            }
            let is_of_cluster = |config: &BootdataConfig| {
                config.metadata.namespace.as_ref() == Some(&namespace)
                    && config
                        .labels()
                        .get(super::CLUSTER_LABEL)
                        .is_none_or(|name| Some(name) == object.metadata.name.as_ref())
            };
            let of_cluster = core::is_cluster(&object).then(|| store.state_filter(is_of_cluster));
            of_cluster.iter().flatten().map(|config| ObjectRef::from_obj(&**config)).collect()
        };
        controller = controller.watches_stream_with(changes, affected, kind.resource);
    }
    let context = Arc::new(Context::new(client, core, store, settings, observer));
    let results = controller.run(reconcile::reconcile, |_, _, _| Action::await_change(), context);
    results
        .for_each(async |result| {
            // The only other error is about a config that is gone, which needs nothing more.
            if let Err(kube::runtime::controller::Error::QueueError(error)) = result {
                log(&format!("a watch failed, and is retried: {}", watch_fault(&error)));
            }
        })
        .await;
}

fn watch_fault(error: &watcher::Error) -> String {
    match error {
        watcher::Error::InitialListFailed(cause)
        | watcher::Error::WatchStartFailed(cause)
        | watcher::Error::WatchFailed(cause) => ApiError::from(cause).to_string(),
        _ => "it was ended by the server".to_owned(),
    }
}
