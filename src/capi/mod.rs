//! Cluster API: a Secret that stands alone, and a bootstrap provider with its manifests.

pub mod consumer;
#[cfg(feature = "controller")]
pub mod controller;
pub mod manifests;
#[cfg(feature = "controller")]
pub mod resource;
pub mod secret;

pub const SECRET_TYPE: &str = "cluster.x-k8s.io/secret";
pub const CLUSTER_LABEL: &str = "cluster.x-k8s.io/cluster-name";
