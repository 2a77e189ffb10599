//! The limits on the size of user data.

use super::Payload;
use crate::base::Keyword;
use crate::document::Node;
use crate::model::{Via, encoding};
use crate::report::{Code, Findings};
use crate::source::Origin;

/// The most bytes of user data that EC2 takes, counted before base64.
const EC2_LIMIT: usize = 16_384;
/// The default cap on a VM's whole configuration file, in which the data stands as base64.
const VMWARE_LIMIT: usize = (1 << 20) / 4 * 3;
/// The room for the cluster's name, endpoint and CA (about 1,700 bytes with a 2048-bit RSA CA) and some labels.
const ADDED_BY_DELIVERY: usize = 2_048;
const PARTS_LISTED: usize = 3;

/// `parts` gives the size of each named part, and `stated_ca` that of a cluster CA that the delivery replaces.
pub fn check(
    payload: &Payload<'_>,
    via: Via,
    stated_ca: usize,
    parts: &dyn Fn() -> Vec<(String, usize)>,
    file: &Origin,
    findings: &mut Findings,
) {
    if payload.compressed.is_some() && is_parsed_on_the_way(via) {
        let message =
            format!("`--via {}` does not support gzip, because the text is read before the node gets it", via.word());
        findings.add(Code::Encoding, file, message).hint("leave it uncompressed");
    }
    let added = if is_parsed_on_the_way(via) { ADDED_BY_DELIVERY.saturating_sub(stated_ca) } else { 0 };
    let (limit, owner, code) = match via {
        Via::File => return,
        Via::Vmware => (VMWARE_LIMIT, "a VM's default configuration file", Code::LargeForVmware),
        _ => (EC2_LIMIT, "EC2", Code::TooLarge),
    };
    let size = payload.compressed.unwrap_or(payload.text.len());
    if size + added <= limit {
        return;
    }
    let room = if added > 0 { format!(", of which `{}` needs about {added}", via.word()) } else { String::new() };
    let with_gzip = match (payload.compressed, encoding::gzip(payload.text).len()) {
        (Some(_), _) => "it is compressed with gzip already".to_owned(),
        (None, _) if is_parsed_on_the_way(via) => "this delivery does not support gzip".to_owned(),
        (None, compressed) if compressed <= limit => {
            format!("it would fit with gzip ({compressed} bytes): use `--encode gzip` or `gzip+base64`")
        }
        (None, compressed) => format!("it would not fit with gzip either ({compressed} bytes)"),
    };
    findings
        .add(code, file, format!("the user data is {size} bytes, and {owner} takes {limit}{room}"))
        .hint(format!("{with_gzip}; the largest parts are {}", largest(parts())));
}

pub fn parts_of_settings(settings: &Node) -> Vec<(String, usize)> {
    let mut parts = Vec::new();
    for (group, node) in settings.entries() {
        parts.extend(node.table().is_none().then(|| (format!("settings.{group}"), weight(node))));
        for (key, node) in node.entries() {
            let path = format!("settings.{group}.{key}");
            match key {
                "static-pods" => {
                    parts.extend(node.entries().map(|(name, pod)| (format!("{path}.{name}"), weight(pod))))
                }
                _ => parts.push((path, weight(node))),
            }
        }
    }
    parts
}

fn largest(mut parts: Vec<(String, usize)>) -> String {
    parts.sort_by_key(|(_, bytes)| std::cmp::Reverse(*bytes));
    let listed: Vec<String> =
        parts.iter().take(PARTS_LISTED).map(|(path, bytes)| format!("`{path}` ({bytes} bytes)")).collect();
    listed.join(", ")
}

fn weight(node: &Node) -> usize {
    crate::document::toml::write::value(&node.map(&mut |text, _| text.expose().unwrap_or_default().to_owned())).len()
}

/// Whether the delivery reads the user data and adds to it.
fn is_parsed_on_the_way(via: Via) -> bool {
    matches!(via, Via::EksManaged | Via::EksModuleAppend | Via::Karpenter)
}
