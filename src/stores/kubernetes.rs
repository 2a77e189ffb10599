//! Kubernetes Secrets, through a kubeconfig or from inside a pod.

use std::io::IsTerminal;

use k8s_openapi::api::core::v1::Secret;
use kube::client::ClientBuilder;
use kube::config::ExecInteractiveMode;
use kube::{Api, Client, Config};
use tokio::sync::OnceCell;
use tower_http::map_response_body::MapResponseBodyLayer;

use super::bounded::{bounded, was_cut_off};
use super::throttling::retry_while_throttled;
use super::{Fetched, failure};
use crate::model::source::KubernetesAddress;
use crate::report::{Code, Problem};

#[derive(Default)]
pub struct KubernetesStore {
    client: OnceCell<Result<Client, Problem>>,
    calls: super::calls::Calls<(String, String)>,
}

impl KubernetesStore {
    pub async fn fetch(&self, address: &KubernetesAddress) -> Fetched {
        let client = self.client.get_or_init(connect).await.clone()?;
        let namespace = address.namespace.as_deref().unwrap_or(client.default_namespace());
        let get = async || {
            let secrets = Api::<Secret>::namespaced(client.clone(), namespace);
            let is_throttled = |answer: &_| matches!(answer, Err(kube::Error::Api(status)) if status.code == 429);
            let secret = retry_while_throttled(async || secrets.get(&address.name).await, is_throttled).await;
            let manifest = serde_json::json!({ "kind": "Secret", "data": secret.map_err(|error| failure(&error, namespace))?.data });
            Ok(manifest.to_string().into_bytes().into())
        };
        self.calls.once((namespace.to_owned(), address.name.clone()), get).await
    }
}

/// The library's errors can quote a kubeconfig or a plug-in's output, so none is passed on.
async fn connect() -> Result<Client, Problem> {
    let unusable = |problem: &str| {
        let hint = "set `KUBECONFIG`, and check that `kubectl get secret` works with its current context";
        Problem::new(Code::NoCredentials, problem, hint)
    };
    let mut config = Config::infer()
        .await
        .map_err(|_| unusable("cannot be accessed: there is no usable kubeconfig, and this is not a pod"))?;
    // Its retries would outlast the deadline, and hide the reason.
    config.default_retry = false;
    // A plug-in that hangs with our standard error open would keep a caller waiting after we end.
    if let Some(plug_in) = config.auth_info.exec.as_mut()
        && !std::io::stderr().is_terminal()
    {
        plug_in.interactive_mode = Some(ExecInteractiveMode::Never);
    }
    bounded_client(config)
        .map_err(|_| unusable("cannot be accessed: the kubeconfig's certificates or credential plug-in do not work"))
}

pub fn bounded_client(config: Config) -> kube::Result<Client> {
    Ok(ClientBuilder::try_from(config)?.with_layer(&MapResponseBodyLayer::new(bounded)).build())
}

fn failure(error: &kube::Error, namespace: &str) -> Problem {
    let status = if let kube::Error::Api(status) = error { Some(status.code) } else { None };
    match status {
        Some(404) => Problem::new(
            Code::SourceNotFound,
            format!("was not found in the namespace `{namespace}`"),
            "check the name, the namespace and the kubeconfig's current context",
        ),
        Some(401) => Problem::new(
            Code::NoCredentials,
            "cannot be accessed: the cluster refused the credentials",
            "log in to the cluster again",
        ),
        Some(403) => failure::denied(format!("allow the verb `get` on this Secret in the namespace `{namespace}`")),
        Some(status) => failure::from_status(status),
        None if was_cut_off(error) => failure::reply_too_large(),
        None if matches!(error, kube::Error::SerdeError(_)) => failure::from_status(200),
        None => failure::unreachable("the cluster", "check the kubeconfig's server and CA, and the network path to it"),
    }
}
