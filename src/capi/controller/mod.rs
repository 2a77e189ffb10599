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
mod watches;
mod worker;
mod workload;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, stream};
use kube::api::ListParams;
use kube::runtime::Controller;
use kube::runtime::controller::Action;
use kube::{Api, Client};
use tokio::signal::unix::{SignalKind, signal};

use self::api::call;
use self::context::ControllerContext;
use self::core::Kinds;
use self::lease::Leadership;
use self::observe::{Observer, log};
pub use self::sources::Policy;
use self::watches::Watches;
use super::resource::BootdataConfig;
use crate::stores::StoreOptions;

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
    let kinds = Kinds::discover(&client).await?;
    let watches = tokio::select! {
        watches = Watches::start(&client, configs, kinds, &settings) => watches,
        () = stop.clone() => return Ok(()),
    };
    observer.set_ready();

    let Some(duration) = settings.lease else {
        control(client, watches, settings, observer, stop).await;
        return Ok(());
    };
    let mut leadership = Leadership::new(&client, &settings, duration);
    tokio::select! { () = leadership.acquire() => {}, () = stop.clone() => return Ok(()) }
    tokio::select! {
        () = control(client, watches, settings, observer, stop) => {}
        () = leadership.hold() => return Err("the lease was lost, so another replica may lead".to_owned()),
    }
    leadership.release().await;
    Ok(())
}

async fn control(
    client: Client,
    watches: Watches,
    settings: Settings,
    observer: Arc<Observer>,
    stop: impl Future<Output = ()> + Send + Sync + 'static,
) {
    log("leading");
    observer.set_leading();
    let controller = Controller::for_stream(stream::pending(), watches.configs.clone());
    let controller = controller.reconcile_on(watches.lead()).graceful_shutdown_on(stop);
    let context = Arc::new(ControllerContext::new(client, watches.core, watches.configs, settings, observer));
    // The only error is about a config that is gone, which needs nothing more.
    controller.run(reconcile::reconcile, |_, _, _| Action::await_change(), context).count().await;
}
