//! The workload cluster, as its kubeconfig Secret describes it.

use k8s_openapi::api::core::v1::Secret;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config};

use super::api::call;
use super::status::{NotReady, Reason};
use crate::base::base64;
use crate::stores::bounded_client;

#[derive(Clone)]
pub struct WorkloadCluster {
    /// The base64 of its CA's PEM.
    pub ca: String,
    pub tokens: Api<Secret>,
}

impl WorkloadCluster {
    pub async fn read(management: &Client, namespace: &str, cluster: &str) -> Result<Self, NotReady> {
        let name = format!("{cluster}-kubeconfig");
        // The library's errors can quote the kubeconfig, so none is passed on.
        let unusable = |why: &str| {
            NotReady::new(Reason::KubeconfigUnusable, format!("the kubeconfig in the Secret `{name}` {why}"))
        };
        let secret = call(Api::<Secret>::namespaced(management.clone(), namespace).get(&name)).await;
        let data = secret.map_err(|refusal| unusable(&format!("cannot be read: {refusal}")))?.data.unwrap_or_default();
        let text = data.get("value").and_then(|value| str::from_utf8(&value.0).ok());
        let kubeconfig = text
            .and_then(|text| Kubeconfig::from_yaml(text).ok())
            .ok_or_else(|| unusable("is missing or malformed"))?;
        if reaches_outside_itself(&kubeconfig) {
            return Err(unusable("names a program or a file, so it is refused"));
        }
        let ca = ca_of(&kubeconfig)
            .ok_or_else(|| unusable("has no `certificate-authority-data` for its current context"))?;
        let config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.ok();
        let client = config.and_then(|config| bounded_client(config).ok()).ok_or_else(|| unusable("is incomplete"))?;
        Ok(Self { ca, tokens: Api::namespaced(client, "kube-system") })
    }
}

/// Whoever writes that Secret could otherwise run a program here, or have our own token sent to them.
fn reaches_outside_itself(kubeconfig: &Kubeconfig) -> bool {
    let mut users = kubeconfig.auth_infos.iter().filter_map(|user| user.auth_info.as_ref());
    let mut clusters = kubeconfig.clusters.iter().filter_map(|cluster| cluster.cluster.as_ref());
    users.any(|user| {
        let files = [&user.token_file, &user.client_certificate, &user.client_key];
        user.exec.is_some() || user.auth_provider.is_some() || files.iter().any(|file| file.is_some())
    }) || clusters.any(|cluster| cluster.certificate_authority.is_some())
}

fn ca_of(kubeconfig: &Kubeconfig) -> Option<String> {
    let context =
        kubeconfig.contexts.iter().find(|context| Some(&context.name) == kubeconfig.current_context.as_ref())?;
    let name = &context.context.as_ref()?.cluster;
    let cluster = kubeconfig.clusters.iter().find(|cluster| cluster.name == *name)?.cluster.as_ref()?;
    base64::decode_wrapped(cluster.certificate_authority_data.as_ref()?).map(base64::encode)
}
