//! Writes CAs into `settings.pki`.

use std::collections::HashSet;

use super::report_malformed;
use crate::base::base64;
use crate::document::Node;
use crate::model::certificate::{self, Certificate};
use crate::report::{Code, Findings};
use crate::resolve::Registries;
use crate::secret::Text;

const MAX_NAME: usize = 76;

pub fn write(settings: &mut Node, registries: &Registries, findings: &mut Findings) {
    let trusted_by_hand = settings.entries_at("pki").filter(|(_, bundle)| bundle.flag("trusted") == Some(true));
    let mut written: HashSet<Certificate> = trusted_by_hand
        .filter_map(|(_, bundle)| certificate::read_as_node(&base64::decode_text(bundle.expose_at("data")?)?))
        .flatten()
        .collect();
    let of_hosts = || registries.hosts.iter().filter_map(|host| host.ca.as_ref());
    for bundle in of_hosts() {
        let message =
            format!("the CA of `{}` is trusted by the whole node, since Bottlerocket has one trust store", bundle.name);
        findings.add(Code::CaNodeWide, &bundle.origin, message);
    }
    for bundle in registries.trust.iter().chain(of_hosts()) {
        let new = bundle.certificates.iter().filter(|certificate| written.insert((*certificate).clone()));
        let pem: String = new.map(Certificate::pem).collect();
        if pem.is_empty() && bundle.unknown.is_none() {
            continue;
        }
        let data = bundle.unknown.clone().unwrap_or_else(|| Text::from(base64::encode(pem)));
        let origin = &bundle.origin;
        let Some(pki) = settings.open("pki", origin) else {
            return report_malformed(origin, "pki", findings);
        };
        let entries = [("data", Node::new_text(data, origin)), ("trusted", Node::new_flag(true, origin))];
        pki.set(&free_name(&bundle.name, pki), Node::new_table(entries, origin));
    }
}

/// `wanted` in letters, digits and hyphens, with a number after it if that name is taken.
fn free_name(wanted: &str, pki: &Node) -> String {
    let words = wanted.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').filter(|word| !word.is_empty());
    let base =
        Some(words.collect::<Vec<_>>().join("-")).filter(|base| !base.is_empty()).unwrap_or_else(|| "ca".to_owned());
    let suffixes = std::iter::once(String::new()).chain((2..).map(|number: usize| format!("-{number}")));
    let mut names = suffixes.map(|suffix| format!("{}{suffix}", &base[..base.len().min(MAX_NAME - suffix.len())]));
    names.find(|name| pki.get(name).is_none()).unwrap_or(base.clone())
}
