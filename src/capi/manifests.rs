//! What installs the controller, in clusterctl's layout.

use serde_json::json;

use crate::document::yaml;

pub const PROVIDER: &str = "bootstrap-bootdata";
pub const VERSION: &str = concat!("v", env!("CARGO_PKG_VERSION"));
/// No image is published, so this one must be built.
pub const IMAGE: &str = concat!("bootdata:v", env!("CARGO_PKG_VERSION"));

/// Generated from the types. They are read from here so that a build without the controller has them too.
const CRDS: &str = include_str!("../../schemas/crds.yaml");
const REST: &str = include_str!("../../templates/capi/components.yaml");

/// `image` is a valid image name, so it needs no quoting beyond the template's.
pub fn components(image: &str) -> String {
    format!("{CRDS}---\n{}", REST.replace("<image>", image))
}

pub fn metadata() -> String {
    let number = |text: &str| text.parse::<u32>().unwrap_or_default();
    let (major, minor) = (number(env!("CARGO_PKG_VERSION_MAJOR")), number(env!("CARGO_PKG_VERSION_MINOR")));
    yaml::write::from_json(&json!({
        "apiVersion": "clusterctl.cluster.x-k8s.io/v1alpha3",
        "kind": "Metadata",
        "releaseSeries": [{ "major": major, "minor": minor, "contract": "v1beta2" }],
    }))
}
