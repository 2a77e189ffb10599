//! Bundles that are accepted but lost, and certificates that will not verify.

use std::collections::HashMap;

use super::AcceptedSettings;
use crate::base::base64;
use crate::model::certificate;
use crate::report::{Code, Findings};

pub fn check(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let mut trusted = HashMap::new();
    let mut distrusted = Vec::new();
    for (name, bundle) in accepted.settings.entries_at("pki").filter(|(_, bundle)| bundle.table().is_some()) {
        for key in ["data", "trusted"].into_iter().filter(|key| bundle.get(key).is_none()) {
            findings
                .add(Code::IncompleteEntry, &bundle.origin.child(key), format!("the bundle `{name}` has no `{key}`"))
                .hint("write both `data` and `trusted = true`; without one, the OS loses every custom CA");
        }
        let Some((data, pem)) = bundle.get("data").and_then(|data| Some((data, base64::decode_text(data.expose()?)?)))
        else {
            continue;
        };
        let certificates = certificate::read_as_node(&pem).unwrap_or_default();
        if certificate::count_blocks(&pem) > certificates.len() {
            let message = format!(
                "the node sees only {} of the {} PEM blocks in `{name}`",
                certificates.len(),
                certificate::count_blocks(&pem)
            );
            let hint = "each BEGIN line must start a line; put a newline between files that you join";
            findings.add(Code::CertificateSkipped, &data.origin, message).hint(hint);
        }
        match bundle.flag("trusted") {
            Some(true) if pem.is_empty() => {
                findings
                    .add(Code::EmptyValue, &data.origin, format!("the bundle `{name}` is trusted but empty"))
                    .hint("a look-up that found nothing often gives this")
                    .stops_output(true);
            }
            Some(true) => {
                certificate::check_dates(&certificates, false, &data.origin, accepted.now, findings);
                trusted.extend(certificates.into_iter().map(|certificate| (certificate, data)));
            }
            Some(false) => distrusted.extend(certificates.into_iter().map(|certificate| (certificate, bundle))),
            None => {}
        }
    }
    for (certificate, bundle) in distrusted {
        if let Some(data) = trusted.get(&certificate) {
            let message =
                format!("`{}` is not trusted, because a bundle with `trusted = false` has it too", certificate.subject);
            findings
                .add(Code::OverriddenSetting, &data.origin, message)
                .also(&bundle.origin, "this one wins")
                .stops_output(true);
        }
    }
}
