//! The watches of the management cluster. Every replica runs them, so that it can take over at once.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use kube::api::DynamicObject;
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use tokio::sync::mpsc::{self, UnboundedSender};

use super::Settings;
use super::api::ApiError;
use super::core::{self, ClusterApiCache, Kinds, ResourceKind};
use super::observe::log;
use crate::capi::CLUSTER_LABEL;
use crate::capi::resource::BootdataConfig;

const WATCH_FILTER_LABEL: &str = "cluster.x-k8s.io/watch-filter";
/// How often the cluster is asked whether it has MachinePools yet.
const DISCOVERY_INTERVAL: Duration = Duration::from_secs(5);

type ConfigRef = ObjectRef<BootdataConfig>;

#[derive(Clone)]
pub struct Watches {
    pub configs: Store<BootdataConfig>,
    pub core: Arc<ClusterApiCache>,
    /// Where the configs that need a turn are sent, once this replica leads.
    queue: Arc<OnceLock<UnboundedSender<ConfigRef>>>,
    client: Client,
    namespace: Option<String>,
}

impl Watches {
    /// Returns when each watch has listed its objects.
    pub async fn start(client: &Client, configs: Api<BootdataConfig>, kinds: Kinds, settings: &Settings) -> Self {
        let (store, writer) = reflector::store();
        let (client, namespace) = (client.clone(), settings.namespace.clone());
        let watches = Self { configs: store, core: Arc::default(), queue: Arc::default(), client, namespace };
        let mut selection = watcher::Config::default().page_size(100);
        selection.label_selector = settings.watch_filter.as_ref().map(|value| format!("{WATCH_FILTER_LABEL}={value}"));
        let slim = |config: &mut BootdataConfig| core::drop_bulk(&mut config.metadata);
        let changes = watcher(configs, selection).default_backoff().modify(slim).reflect(writer).applied_objects();
        watches.follow(changes, |_, config| vec![ObjectRef::from_obj(&config)]);
        // This fails only if the watch has ended, which it never does.
        let _ = watches.configs.wait_until_ready().await;

        for kind in kinds.required.iter().chain(&kinds.pools) {
            watches.watch(kind).await;
        }
        if kinds.pools.is_none() {
            tokio::spawn(watches.clone().wait_for_pools());
        }
        watches
    }

    /// Yields every config, and from then on each that a change affects.
    pub fn lead(&self) -> impl Stream<Item = ConfigRef> + Send + use<> {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        self.queue.get_or_init(|| sender);
        self.enqueue_all();
        stream::poll_fn(move |context| receiver.poll_recv(context))
    }

    async fn watch(&self, kind: &ResourceKind) {
        let (store, changes) = kind.watch(&self.client, self.namespace.as_deref());
        self.follow(changes, Self::affected_by);
        let _ = store.wait_until_ready().await;
        self.core.insert(kind, store);
    }

    async fn wait_for_pools(self) {
        loop {
            tokio::time::sleep(DISCOVERY_INTERVAL).await;
            if let Ok(Kinds { pools: Some(pools), .. }) = Kinds::discover(&self.client).await {
                self.watch(&pools).await;
                log("MachinePools have been installed, and are now watched");
                return self.enqueue_all();
            }
        }
    }

    fn follow<K: Send + 'static>(
        &self,
        changes: impl Stream<Item = watcher::Result<K>> + Send + 'static,
        affected: fn(&Self, K) -> Vec<ConfigRef>,
    ) {
        let watches = self.clone();
        tokio::spawn(changes.for_each(move |change| {
            match change {
                Ok(object) if watches.queue.get().is_some() => watches.enqueue(affected(&watches, object)),
                Ok(_) => {}
                Err(error) => log(&format!("a watch failed, and is retried: {}", fault(&error))),
            }
            std::future::ready(())
        }));
    }

    fn enqueue(&self, configs: Vec<ConfigRef>) {
        let Some(queue) = self.queue.get() else { return };
        for config in configs {
            // This fails only at shutdown, when nothing more is reconciled.
            let _ = queue.send(config);
        }
    }

    fn enqueue_all(&self) {
        self.enqueue(self.configs.state().iter().map(|config| ObjectRef::from_obj(&**config)).collect());
    }

    fn affected_by(&self, object: DynamicObject) -> Vec<ConfigRef> {
        let namespace = object.namespace().unwrap_or_default();
        if let Some(name) = core::config_named_by(&object) {
            return vec![ObjectRef::new(name).within(&namespace)];
        } else if !core::is_cluster(&object) {
            return Vec::new();
        }
        let is_of_cluster = |config: &BootdataConfig| {
            config.metadata.namespace.as_ref() == Some(&namespace)
                && config.labels().get(CLUSTER_LABEL).is_none_or(|name| Some(name) == object.metadata.name.as_ref())
        };
        self.configs.state_filter(is_of_cluster).iter().map(|config| ObjectRef::from_obj(&**config)).collect()
    }
}

fn fault(error: &watcher::Error) -> String {
    match error {
        watcher::Error::InitialListFailed(cause)
        | watcher::Error::WatchStartFailed(cause)
        | watcher::Error::WatchFailed(cause) => ApiError::from(cause).to_string(),
        _ => "it was ended by the server".to_owned(),
    }
}
