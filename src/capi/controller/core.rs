//! Cluster API's own objects, in either contract. Only the fields that are read are kept.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, PoisonError, RwLock};

use futures_util::Stream;
use kube::api::{ApiResource, DynamicObject, ObjectMeta};
use kube::runtime::reflector::store::Writer;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use serde_json::{Map, Value};

use super::api::call;
use crate::capi::resource::BootdataConfig;

const GROUP: &str = "cluster.x-k8s.io";
const CLUSTER: &str = "Cluster";
const MACHINE: &str = "Machine";
const POOL: &str = "MachinePool";

/// Each field, with the places that it has in some kind or contract.
const FIELDS: [(&str, &[&str]); 15] = [
    ("paused", &["/spec/paused"]),
    ("host", &["/spec/controlPlaneEndpoint/host"]),
    ("port", &["/spec/controlPlaneEndpoint/port"]),
    ("services", &["/spec/clusterNetwork/services/cidrBlocks/0"]),
    ("domain", &["/spec/clusterNetwork/serviceDomain"]),
    ("controlPlaneKind", &["/spec/controlPlaneRef/kind"]),
    ("controlPlaneName", &["/spec/controlPlaneRef/name"]),
    ("provisioned", &["/status/initialization/infrastructureProvisioned", "/status/infrastructureReady"]),
    ("initialized", &["/status/initialization/controlPlaneInitialized"]),
    ("cluster", &["/spec/clusterName"]),
    ("configKind", &["/spec/bootstrap/configRef/kind", "/spec/template/spec/bootstrap/configRef/kind"]),
    ("configName", &["/spec/bootstrap/configRef/name", "/spec/template/spec/bootstrap/configRef/name"]),
    ("secret", &["/spec/bootstrap/dataSecretName", "/spec/template/spec/bootstrap/dataSecretName"]),
    ("platform", &["/spec/infrastructureRef/kind", "/spec/template/spec/infrastructureRef/kind"]),
    ("node", &["/status/nodeRef/name"]),
];

pub struct ResourceKind(ApiResource);

pub struct Kinds {
    /// Clusters and Machines.
    pub required: [ResourceKind; 2],
    /// Pools are an optional feature of Cluster API.
    pub pools: Option<ResourceKind>,
}

impl Kinds {
    /// Finds each kind in the API version that the cluster prefers.
    pub async fn discover(client: &Client) -> Result<Self, String> {
        let group = call(kube::discovery::group(client, GROUP)).await.ok();
        match [CLUSTER, MACHINE, POOL].map(|kind| Some(ResourceKind(group.as_ref()?.recommended_kind(kind)?.0))) {
            [Some(clusters), Some(machines), pools] => Ok(Self { required: [clusters, machines], pools }),
            _ => Err("this cluster has no Clusters and Machines; install Cluster API first".to_owned()),
        }
    }
}

impl ResourceKind {
    /// Returns a store of its objects, and the stream that fills it. That yields each in which a field that is read
    /// has changed.
    pub fn watch(
        &self,
        client: &Client,
        namespace: Option<&str>,
    ) -> (Store<DynamicObject>, impl Stream<Item = watcher::Result<DynamicObject>> + use<>) {
        let resource = self.0.clone();
        let api = namespace.map_or_else(
            || Api::all_with(client.clone(), &resource),
            |it| Api::namespaced_with(client.clone(), it, &resource),
        );
        let writer = Writer::new(resource.clone());
        let store = writer.as_reader();
        let changes = watcher(api, watcher::Config::default().page_size(100)).default_backoff();
        let changes =
            changes.modify(move |object| keep_fields(object, &resource.kind)).reflect(writer).applied_objects();
        let fields = |object: &DynamicObject| {
            let mut hasher = DefaultHasher::new();
            object.data.to_string().hash(&mut hasher);
            Some(hasher.finish())
        };
        (store, changes.predicate_filter(fields, Default::default()))
    }
}

/// The objects of each kind that has been listed.
#[derive(Default)]
pub struct ClusterApiCache(RwLock<HashMap<String, (ApiResource, Store<DynamicObject>)>>);

pub struct Cluster(Arc<DynamicObject>);

/// A Machine or a MachinePool.
pub struct Owner {
    object: Arc<DynamicObject>,
    pub is_pool: bool,
}

impl ClusterApiCache {
    pub fn insert(&self, ResourceKind(resource): &ResourceKind, store: Store<DynamicObject>) {
        self.0.write().unwrap_or_else(PoisonError::into_inner).insert(resource.kind.clone(), (resource.clone(), store));
    }

    fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<Arc<DynamicObject>> {
        let kinds = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let (resource, store) = kinds.get(kind)?;
        store.get(&ObjectRef::new_with(name, resource.clone()).within(namespace))
    }

    /// An owner is in the config's own namespace, and names it: anyone can write an owner reference.
    pub fn owner_of(&self, config: &BootdataConfig) -> Option<Owner> {
        let is_core = |version: &str| version.split('/').next() == Some(GROUP);
        let reference = config
            .owner_references()
            .iter()
            .find(|it| is_core(&it.api_version) && [MACHINE, POOL].contains(&&*it.kind))?;
        let object = self.get(&reference.kind, config.metadata.namespace.as_ref()?, &reference.name)?;
        (config_named_by(&object) == config.metadata.name.as_deref())
            .then(|| Owner { object, is_pool: reference.kind == POOL })
    }

    pub fn cluster_of(&self, owner: &Owner) -> Option<Cluster> {
        self.get(CLUSTER, owner.object.metadata.namespace.as_ref()?, owner.cluster_name()).map(Cluster)
    }
}

pub fn drop_bulk(metadata: &mut ObjectMeta) {
    metadata.managed_fields = None;
    metadata.annotations.iter_mut().for_each(|it| drop(it.remove("kubectl.kubernetes.io/last-applied-configuration")));
}

fn keep_fields(object: &mut DynamicObject, kind: &str) {
    let field = |(name, places): (&str, &[&str])| {
        Some((name.to_owned(), places.iter().find_map(|it| object.data.pointer(it))?.clone()))
    };
    let mut kept: Map<String, Value> = FIELDS.into_iter().filter_map(field).collect();
    let mut conditions = object.data["status"]["conditions"].as_array().into_iter().flatten();
    if conditions.any(|it| it["type"] == "ControlPlaneInitialized" && it["status"] == "True") {
        kept.insert("initialized".to_owned(), true.into());
    }
    kept.insert("kind".to_owned(), kind.into());
    object.data = kept.into();
    let ObjectMeta { name, namespace, uid, resource_version, .. } = std::mem::take(&mut object.metadata);
    object.metadata = ObjectMeta { name, namespace, uid, resource_version, ..ObjectMeta::default() };
}

pub fn is_cluster(object: &DynamicObject) -> bool {
    object.data["kind"] == CLUSTER
}

pub fn config_named_by(owner: &DynamicObject) -> Option<&str> {
    if owner.data["configKind"] == "BootdataConfig" { owner.data["configName"].as_str() } else { None }
}

fn text<'a>(object: &'a DynamicObject, field: &str) -> Option<&'a str> {
    object.data[field].as_str().filter(|text| !text.is_empty())
}

impl Cluster {
    pub fn name(&self) -> String {
        self.0.name_any()
    }

    pub fn is_paused(&self) -> bool {
        self.0.data["paused"] == true
    }

    pub fn has_infrastructure(&self) -> bool {
        self.0.data["provisioned"] == true
    }

    pub fn has_control_plane(&self) -> bool {
        self.0.data["initialized"] == true
    }

    /// The name of its AWSManagedControlPlane.
    pub fn eks_control_plane(&self) -> Option<&str> {
        if self.0.data["controlPlaneKind"] == "AWSManagedControlPlane" {
            text(&self.0, "controlPlaneName")
        } else {
            None
        }
    }

    /// For EKS, the host may be a whole URL.
    pub fn endpoint(&self) -> Option<String> {
        let host = text(&self.0, "host")?;
        let port = self.0.data["port"].as_u64().filter(|port| ![0, 443].contains(port)).map(|port| format!(":{port}"));
        Some(match host {
            _ if host.contains("://") => host.to_owned(),
            _ if host.parse::<std::net::Ipv6Addr>().is_ok() => format!("https://[{host}]{}", port.unwrap_or_default()),
            _ => format!("https://{host}{}", port.unwrap_or_default()),
        })
    }

    pub fn service_range(&self) -> Option<&str> {
        text(&self.0, "services")
    }

    pub fn service_domain(&self) -> Option<&str> {
        text(&self.0, "domain")
    }
}

impl Owner {
    pub fn name(&self) -> String {
        self.object.name_any()
    }

    pub fn cluster_name(&self) -> &str {
        text(&self.object, "cluster").unwrap_or_default()
    }

    /// The kind of its infrastructure, such as `VSphereMachine`.
    pub fn platform(&self) -> &str {
        text(&self.object, "platform").unwrap_or_default()
    }

    /// Unlike a status, this outlives a move to another management cluster.
    pub fn was_given(&self, secret: &str) -> bool {
        text(&self.object, "secret") == Some(secret)
    }

    pub fn has_joined(&self) -> bool {
        !self.is_pool && text(&self.object, "node").is_some()
    }
}
