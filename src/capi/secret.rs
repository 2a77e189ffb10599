//! The Secret for `dataSecretName`, or for the `files` of a KubeadmConfig.

use serde_json::{Map, Value, json};

use super::{CLUSTER_LABEL, SECRET_TYPE};
use crate::base::{base64, digest};
use crate::deliver::{Output, Rendering};
use crate::model::Os;
use crate::os::files::Tree;

const MOVE_LABEL: &str = "clusterctl.cluster.x-k8s.io/move";
const SUFFIX_LENGTH: usize = 10;

pub struct Secret<'a> {
    pub rendering: &'a Rendering,
    pub name: String,
    pub cluster: &'a str,
    pub namespace: Option<&'a str>,
}

/// A Secret's key takes fewer characters than a path, so the number keeps two of them apart.
fn key(number: usize, path: &str) -> String {
    let tail: Vec<&str> = path.rsplit('/').take(2).collect();
    let name = tail.into_iter().rev().collect::<Vec<_>>().join(".");
    let safe = name.chars().map(|c| if c.is_ascii_alphanumeric() || "-.".contains(c) { c } else { '_' });
    format!("{number:02}-{}", safe.take(200).collect::<String>())
}

impl Secret<'_> {
    /// Bottlerocket gets no `format`: vSphere's provider drops the data of one that it does not know.
    fn data(&self) -> Map<String, Value> {
        let entries: Vec<(String, Vec<u8>)> = match &self.rendering.output {
            // kubeadm's cloud-config is a Jinja template, which must not see what is in these files.
            Output::Tree(tree) => tree
                .files
                .iter()
                .zip(1..)
                .map(|(file, number)| (key(number, &file.path), base64::encode(&file.text).into()))
                .collect(),
            Output::Bytes(bytes) => {
                let format = match self.rendering.os {
                    Os::Bottlerocket => None,
                    Os::Flatcar => Some("ignition"),
                    _ => Some("cloud-config"),
                };
                [("value".to_owned(), bytes.clone())]
                    .into_iter()
                    .chain(format.map(|it| ("format".to_owned(), it.into())))
                    .collect()
            }
        };
        entries.into_iter().map(|(key, bytes)| (key, base64::encode(bytes).into())).collect()
    }

    /// Ends the name with a digest of the content. `key` may be empty only if that has no secret.
    pub fn add_suffix(&mut self, key: &[u8]) {
        let content = json!([self.name, self.cluster, self.data()]).to_string();
        self.name = format!("{}-{}", self.name, &digest::keyed(key, content.as_bytes())[..SUFFIX_LENGTH]);
    }

    pub fn manifest(&self) -> Value {
        let mut metadata = json!({ "name": self.name });
        if let Some(namespace) = self.namespace {
            metadata["namespace"] = namespace.into();
        }
        metadata["labels"] = json!({ CLUSTER_LABEL: self.cluster, MOVE_LABEL: "" });
        json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": SECRET_TYPE, "data": self.data() })
    }

    /// What refers to this Secret: keys of a KubeadmConfig's `spec`, or of a Machine's.
    pub fn fragment(&self) -> Value {
        let Output::Tree(Tree { files, commands, proxy_command }) = &self.rendering.output else {
            return json!({ "bootstrap": { "dataSecretName": self.name } });
        };
        let files = files.iter().zip(1..).map(|(file, number)| {
            json!({
                "path": format!("/{}", file.path), "owner": "root:root", "permissions": file.mode, "encoding": "base64",
                "contentFrom": { "secret": { "name": self.name, "key": key(number, &file.path) } },
            })
        });
        // kubeadm runs in the same script as these commands.
        let commands: Vec<&String> = commands.iter().chain(proxy_command).collect();
        json!({ "files": files.collect::<Vec<_>>(), "preKubeadmCommands": commands })
    }
}
