//! Base64 that the API takes unseen, but that is not what its consumer reads.

use std::time::SystemTime;

use serde_json::Value;

use super::AcceptedSettings;
use crate::base::{base64, near_miss};
use crate::document::{Node, yaml};
use crate::model::{Variant, certificate};
use crate::os::bottlerocket::containers::{self, Container};
use crate::os::scripts;
use crate::report::{Code, Findings};
use crate::secret::holds_private_key;

const SSH_LISTS: [&str; 5] = ["authorized-keys", "trusted-user-ca-keys", "ciphers", "key-exchange-algorithms", "macs"];
const SSH_STRINGS: [&str; 2] = ["authorized-keys-command", "authorized-keys-command-user"];
const SSM_STRINGS: [&str; 3] = ["activation-id", "activation-code", "region"];
/// From this minor version of Kubernetes, the kubelet refuses a static pod that refers to a Secret.
const REFUSES_SECRETS_FROM: u32 = 34;

/// Completes the sentence "the content of KEY …". It names only our own words, never the content's.
type PayloadVerdict = Result<(), String>;

pub fn check(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let settings = accepted.settings;
    for container in containers::all(settings) {
        check_content(container.node.get("user-data"), findings, |content, node, findings| {
            user_data(&container, content, node, findings)
        });
    }
    let kubernetes = accepted.target.variant.as_ref().and_then(Variant::kubernetes);
    for (_, pod) in settings.entries_at("kubernetes.static-pods") {
        let is_refused = kubernetes >= Some(REFUSES_SECRETS_FROM) && pod.flag("enabled") != Some(false);
        check_content(pod.get("manifest"), findings, |content, node, findings| {
            static_pod(content, node, is_refused, findings)
        });
    }
    for key in ["kubernetes.cluster-certificate", "kubernetes.server-certificate"] {
        check_content(settings.at(key), findings, |content, node, findings| {
            certificates(content, node, accepted.now, findings)
        });
    }
    check_content(settings.at("kubernetes.server-key"), findings, |content, _, _| {
        require(holds_private_key(content), "is not a private key in PEM")
    });
    for key in ["aws.config", "aws.credentials"] {
        check_content(settings.at(key), findings, |content, _, _| {
            let first = content.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with(['#', ';']));
            require(
                first.is_none_or(|line| line.starts_with('[')),
                "is not an AWS configuration file, which starts with a `[section]`",
            )
        });
    }
}

fn check_content(
    node: Option<&Node>,
    findings: &mut Findings,
    verdict: impl FnOnce(&str, &Node, &mut Findings) -> PayloadVerdict,
) {
    let Some((node, bytes)) = node.and_then(|node| Some((node, base64::decode(node.expose()?)?))) else {
        return;
    };
    let content = String::from_utf8_lossy(&bytes);
    if let Err(problem) = verdict(&content, node, findings) {
        let finding =
            findings.add(Code::Payload, &node.origin, format!("the content of `{}` {problem}", node.origin.key()));
        if is_base64_of_text(&content) {
            finding.hint("it is base64 again, so it was encoded twice");
        }
    }
}

fn is_base64_of_text(content: &str) -> bool {
    content.len() >= 8 && base64::decode_wrapped(content).is_some_and(|inner| !inner.is_empty() && inner.is_ascii())
}

fn require(holds: bool, problem: impl Into<String>) -> PayloadVerdict {
    if holds { Ok(()) } else { Err(problem.into()) }
}

fn refuses_private_key(content: &str, node: &Node, findings: &mut Findings) -> bool {
    let is_found = holds_private_key(content);
    if is_found {
        let message = format!("the content of `{}` holds a private key where a public one belongs", node.origin.key());
        findings.add(Code::PrivateKey, &node.origin, message).hint("give the `.pub` file, or the certificate alone");
    }
    is_found
}

fn certificates(content: &str, node: &Node, now: SystemTime, findings: &mut Findings) -> PayloadVerdict {
    if refuses_private_key(content, node, findings) {
        return Ok(());
    }
    let certificates = certificate::read_as_node(content).ok_or("is not a certificate in PEM")?;
    certificate::check_dates(&certificates, true, &node.origin, now, findings);
    Ok(())
}

fn user_data(container: &Container<'_>, content: &str, node: &Node, findings: &mut Findings) -> PayloadVerdict {
    let source = container.node.get("source");
    // Another image reads what it likes.
    let runs = |image: &str| source.is_none_or(|source| source.expose().is_some_and(|source| source.contains(image)));
    match container.name {
        _ if content.is_empty() => Ok(()),
        "admin" if !container.is_bootstrap && runs("admin") => {
            if refuses_private_key(content, node, findings) {
                Ok(())
            } else {
                admin(&json_object(content)?, node, findings)
            }
        }
        "control" if !container.is_bootstrap && runs("control") => control(&json_object(content)?),
        _ => match scripts::fault(content, container.is_bootstrap && source.is_none()) {
            Some(fault) => Err(fault.to_owned()),
            None => require(source.is_some() || !is_base64_of_text(content), "is not a script"),
        },
    }
}

fn json_object(content: &str) -> Result<Value, String> {
    serde_json::from_str(content)
        .ok()
        .filter(Value::is_object)
        .ok_or_else(|| "is not the JSON object that this container reads".to_owned())
}

/// Only near misses count, since newer images read keys that are not known here.
fn spelling(object: &Value, known: &[&str]) -> PayloadVerdict {
    // The image reads `authorized_keys` and the like too.
    let is_known = |key: &&String| {
        known.contains(&key.as_str()) || ["authorized_keys", "trusted_user_ca_keys"].contains(&key.as_str())
    };
    let unknown = object.as_object().into_iter().flat_map(|entries| entries.keys()).filter(|key| !is_known(key));
    unknown
        .filter_map(|key| near_miss(key, known.iter().copied()))
        .next()
        .map_or(Ok(()), |meant| Err(format!("misspells `{meant}`")))
}

fn admin(document: &Value, node: &Node, findings: &mut Findings) -> PayloadVerdict {
    spelling(document, &["user", "password-hash", "ssh"])?;
    let is_misplaced = |key: &String| near_miss(key, SSH_LISTS).is_some();
    require(
        !document.as_object().is_some_and(|top| top.keys().any(is_misplaced)),
        "has SSH options outside the `ssh` object",
    )?;
    let Some(ssh) = document.get("ssh") else { return Ok(()) };
    require(ssh.is_object(), "has an `ssh` that is not an object")?;
    spelling(ssh, &[SSH_LISTS.as_slice(), &SSH_STRINGS].concat())?;
    for name in SSH_LISTS {
        let is_list = |value: &Value| value.as_array().is_some_and(|items| items.iter().all(Value::is_string));
        require(ssh.get(name).is_none_or(is_list), format!("has an `ssh.{name}` that is not a list of strings"))?;
    }
    if lets_nobody_in(document) {
        findings
            .add(Code::EmptyValue, &node.origin, "the list of SSH keys is empty, so nobody can log in with SSH")
            .hint("add a public key; on EC2 this list replaces the instance's key pair");
    }
    let is_public_key = |line: &str| {
        line.split_whitespace()
            .rev()
            .skip(1)
            .any(|word| ["ssh-", "ecdsa-", "sk-"].iter().any(|kind| word.starts_with(kind)))
    };
    let mut keys = ssh["authorized-keys"].as_array().into_iter().flatten().filter_map(Value::as_str);
    require(
        keys.all(is_public_key),
        "has an item in `ssh.authorized-keys` that is not the text of a public key; a file is `{ from = … }`",
    )
}

fn lets_nobody_in(admin: &Value) -> bool {
    let is_empty = |list: &Value| list.as_array().is_some_and(Vec::is_empty);
    let is_way_in = |(name, value): (&String, &Value)| {
        (name.starts_with("authorized") || name.starts_with("trusted")) && !is_empty(value)
    };
    let ssh = &admin["ssh"];
    is_empty(&ssh["authorized-keys"]) && !ssh.as_object().into_iter().flatten().any(is_way_in)
}

fn control(document: &Value) -> PayloadVerdict {
    spelling(document, &["ssm"])?;
    require(
        SSM_STRINGS.iter().all(|name| document.get(name).is_none()),
        "has the activation outside the `ssm` object",
    )?;
    let Some(ssm) = document.get("ssm") else { return Ok(()) };
    SSM_STRINGS.into_iter().try_for_each(|name| {
        require(ssm[name].as_str().is_some_and(|text| !text.is_empty()), format!("lacks `ssm.{name}`"))
    })
}

/// `is_refused` says whether a pull secret would keep this pod from running.
fn static_pod(content: &str, node: &Node, is_refused: bool, findings: &mut Findings) -> PayloadVerdict {
    let documents = yaml::documents::<Value>(content).map_err(|_| "is not YAML or JSON")?;
    let pod = documents.first().filter(|pod| pod["kind"] == "Pod").ok_or("is not a manifest with `kind: Pod`")?;
    if pod["spec"]["imagePullSecrets"].as_array().is_some_and(|secrets| !secrets.is_empty()) {
        let effect = if is_refused { "the kubelet does not run it" } else { "its image is pulled without that login" };
        let message = format!("a static pod cannot use `imagePullSecrets`, so {effect}");
        findings.add(Code::StaticPodPullSecret, &node.origin, message).stops_output(is_refused).hint(
            "remove them, and declare the login under `[registries]` (`settings.container-registry.credentials` \
                 in plain user data)",
        );
    }
    let containers =
        ["initContainers", "containers"].into_iter().filter_map(|list| pod["spec"][list].as_array()).flatten();
    let floats =
        |image: &str| image.rsplit('/').next().is_some_and(|name| name.ends_with(":latest") || !name.contains(':'));
    if containers.filter_map(|container| container["image"].as_str()).any(floats) {
        let message = "this static pod has an image at `:latest`, so it is pulled at every start and nodes may differ";
        findings.add(Code::LatestTag, &node.origin, message).hint("name a version or a digest");
    }
    require(documents.len() == 1, "has several documents, and the kubelet runs only the first")
}
