//! What Cluster API demands of bootstrap data.

use crate::base::Keyword;
use crate::deliver::Rendering;
use crate::model::{Form, Os, Via};
use crate::os::OsDocuments;
use crate::pipeline::consumer::{Consumer, check_encoding, remind_to_publish};
use crate::report::{Code, Findings};

/// Tinkerbell replaces this text, wherever it stands, with the ID by which the Machine finds its Node.
pub const PROVIDER_ID: &str = "PROVIDER_ID";

pub struct ClusterApi;

impl Consumer for ClusterApi {
    /// kubeadm's provider writes the cloud-config, so `cloud-init` gives only its files.
    fn default_form(&self, os: Os) -> Option<Form> {
        (os == Os::CloudInit).then_some(Form::Tree)
    }

    fn check(&self, rendering: &Rendering, findings: &mut Findings) {
        remind_to_publish(rendering, findings);
        check_for_tinkerbell(rendering, findings);
        if rendering.via != Via::Vmware {
            check_encoding(rendering, findings);
        } else if rendering.encoding.has_gzip() && rendering.os != Os::Bottlerocket && rendering.form != Form::Tree {
            // This provider adds base64 and always names that as the encoding. Only Bottlerocket recognises gzip by itself.
            let message = format!("the vSphere provider does not tell `{}` that the data is gzip", rendering.os.word());
            findings.add(Code::Encoding, &rendering.origin, message).hint("leave it uncompressed");
        }
    }
}

/// Data that asks for Tinkerbell's replacement must be text, and must have that word nowhere else.
fn check_for_tinkerbell(rendering: &Rendering, findings: &mut Findings) {
    let OsDocuments::Bottlerocket(settings) = &rendering.documents else { return };
    let Some(id) = settings.at("kubernetes.provider-id").filter(|id| id.expose() == Some(PROVIDER_ID)) else { return };
    if rendering.encoding.has_gzip() {
        let message = format!("Tinkerbell cannot replace `{PROVIDER_ID}` in gzip, so the Machine never finds its Node");
        findings.add(Code::Encoding, &id.origin, message).hint("leave it uncompressed");
    }
    settings.walk(&mut |node| {
        if node.first_secret().is_some() && node.expose().is_some_and(|text| text.contains(PROVIDER_ID)) {
            let message =
                "Tinkerbell would replace a part of this secret, which has its placeholder for the provider ID";
            findings.add(Code::Inexpressible, &node.origin, message).hint("change the secret");
        }
    });
}
