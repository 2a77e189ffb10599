//! The settings that only the controller knows. They lie beneath the tenant's spec.

use std::net::IpAddr;

use ipnet::IpNet;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::{Api, Client};
use serde_json::json;

use super::api::call;
use super::core::{Cluster, Owner};
use super::status::{NotReady, Reason};
use super::token::BootstrapToken;
use crate::capi::consumer::PROVIDER_ID;

/// The range of Service addresses that kubeadm uses by default.
const SERVICE_RANGE: &str = "10.96.0.0/12";

pub enum JoinMethod<'a> {
    /// The name of the cluster in EKS, and its CA.
    Eks(&'a str, &'a str),
    Kubeadm(&'a BootstrapToken, &'a str),
    Manual,
}

pub fn layer(way: &JoinMethod<'_>, cluster: &Cluster, owner: &Owner) -> Result<String, NotReady> {
    let endpoint = || {
        cluster.endpoint().ok_or_else(|| {
            NotReady::new(Reason::WaitingForControlPlane, "the Cluster has no control plane endpoint yet")
        })
    };
    let mut layer = json!({});
    match way {
        JoinMethod::Eks(name, ca) => {
            layer["settings"]["kubernetes"] =
                json!({ "cluster-name": name, "api-server": endpoint()?, "cluster-certificate": ca });
        }
        JoinMethod::Kubeadm(token, ca) => {
            layer["settings"]["kubernetes"] = json!({
                "cluster-name": cluster.name(), "api-server": endpoint()?, "cluster-certificate": ca,
                "bootstrap-token": token.expose(), "authentication-mode": "tls",
                // AWS variants default to true, which needs something to approve serving certificates.
                "server-tls-bootstrap": false,
                "cluster-domain": cluster.service_domain().unwrap_or("cluster.local"),
            });
            if let Some(address) = dns_address(cluster.service_range().unwrap_or(SERVICE_RANGE)) {
                layer["settings"]["kubernetes"]["cluster-dns-ip"] = address.to_string().into();
            }
        }
        JoinMethod::Manual => {}
    }
    // Only on AWS does the node learn its own name, and a pool's data serves many.
    if !owner.is_pool && !owner.platform().starts_with("AWS") {
        layer["settings"]["network"]["hostname"] = owner.name().into();
    }
    if owner.platform().starts_with("VSphere") {
        layer["target"]["via"] = "vmware".into();
    }

    if owner.platform().starts_with("Tinkerbell") {
        layer["settings"]["kubernetes"]["provider-id"] = PROVIDER_ID.into();
    }
    Ok(toml::to_string(&layer).unwrap_or_default())
}

/// kubeadm gives the DNS service the tenth address of the range.
fn dns_address(range: &str) -> Option<IpAddr> {
    Some(match range.parse::<IpNet>().ok()?.network() {
        IpAddr::V4(start) => IpAddr::V4(start.to_bits().checked_add(10)?.into()),
        IpAddr::V6(start) => IpAddr::V6(start.to_bits().checked_add(10)?.into()),
    })
}

/// The name in EKS is not that of the Cluster.
pub async fn eks_name(client: &Client, namespace: &str, control_plane: &str) -> Result<String, NotReady> {
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk(
        "controlplane.cluster.x-k8s.io",
        "v1beta2",
        "AWSManagedControlPlane",
    ));
    let api: Api<DynamicObject> = Api::namespaced_with(client.clone(), namespace, &kind);
    let object = call(api.get(control_plane)).await.map_err(NotReady::of_call("read the AWSManagedControlPlane"))?;
    let name = object.data["spec"]["eksClusterName"].as_str().filter(|name| !name.is_empty());
    name.map(str::to_owned)
        .ok_or_else(|| NotReady::new(Reason::CallFailed, "the AWSManagedControlPlane has no `eksClusterName` yet"))
}
