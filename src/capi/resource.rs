//! The custom resources. Their doc comments become the descriptions in the CRDs.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{CustomResource, CustomResourceExt};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::manifests::PROVIDER;
use crate::document::yaml;

/// The bootstrap data of one Bottlerocket worker, or of a pool of them.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "bootstrap.cluster.x-k8s.io",
    version = "v1alpha1",
    kind = "BootdataConfig",
    doc = "The bootstrap data of one Bottlerocket worker, or of a pool of them.",
    namespaced,
    category = "cluster-api",
    status = "BootdataConfigStatus",
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
pub struct BootdataConfigSpec {
    /// A bootdata spec, as a Tera template. It lies on top of the settings that join the cluster.
    #[serde(default)]
    #[schemars(length(max = 262_144))]
    pub spec: String,
    /// The template's variables, beside `cluster_name`, `machine_name` and `namespace`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "any_object")]
    pub vars: Option<BTreeMap<String, Value>>,
    /// How the node joins. If left out: `EKS` under an AWSManagedControlPlane, and otherwise `Kubeadm`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub join: Option<Join>,
    /// Whether the data is compressed. Tinkerbell needs text.
    #[serde(default)]
    pub gzip: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Join {
    #[serde(rename = "EKS")]
    Eks,
    Kubeadm,
    Manual,
}

fn any_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true })
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct BootdataConfigStatus {
    pub initialization: Initialization,
    /// The same as `initialization.dataSecretCreated`, for the contract v1beta1.
    pub ready: bool,
    /// The Secret that holds the data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_secret_name: Option<String>,
    /// The generation that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready`, `Paused`, and once it is ready `UpToDate`, for its token and for a pool's data.
    pub conditions: Vec<Condition>,
    /// Of the contract v1beta1. It is never set, since every failure is retried.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure_reason: Option<String>,
    /// Of the contract v1beta1. It is never set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure_message: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Initialization {
    /// Whether the Secret exists, and its token works.
    pub data_secret_created: bool,
}

/// What Cluster API makes a BootdataConfig from, for each Machine of a MachineDeployment.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "bootstrap.cluster.x-k8s.io",
    version = "v1alpha1",
    kind = "BootdataConfigTemplate",
    doc = "What Cluster API makes a BootdataConfig from, for each Machine of a MachineDeployment.",
    namespaced,
    category = "cluster-api"
)]
pub struct BootdataConfigTemplateSpec {
    pub template: Template,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct Template {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metadata: Option<TemplateMetadata>,
    pub spec: BootdataConfigSpec,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct TemplateMetadata {
    pub labels: Option<BTreeMap<String, String>>,
    pub annotations: Option<BTreeMap<String, String>>,
}

/// The labels tell Cluster API which of our versions meets each contract, and clusterctl that it may move these.
pub fn crds() -> String {
    let labels = [
        ("cluster.x-k8s.io/provider", PROVIDER),
        ("cluster.x-k8s.io/v1beta1", "v1alpha1"),
        ("cluster.x-k8s.io/v1beta2", "v1alpha1"),
        ("clusterctl.cluster.x-k8s.io", ""),
    ];
    let documents = [BootdataConfig::crd(), BootdataConfigTemplate::crd()].map(|mut crd| {
        crd.metadata.labels = Some(labels.map(|(name, value)| (name.to_owned(), value.to_owned())).into());
        yaml::write::from_json(&serde_json::json!(crd))
    });
    format!("# Generated from the code by scripts/generate.\n{}", documents.join("---\n"))
}
