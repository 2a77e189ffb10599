//! What Cluster API demands of bootstrap data.

use crate::base::Keyword;
use crate::commands::consumer::{Consumer, check_encoding, remind_to_publish};
use crate::deliver::Rendering;
use crate::model::{Form, Os, Via};
use crate::report::{Code, Findings};

pub struct ClusterApi;

impl Consumer for ClusterApi {
    /// kubeadm's provider writes the cloud-config, so `cloud-init` gives only its files.
    fn default_form(&self, os: Os) -> Option<Form> {
        (os == Os::CloudInit).then_some(Form::Tree)
    }

    fn check(&self, rendering: &Rendering, findings: &mut Findings) {
        remind_to_publish(rendering, findings);
        if rendering.via != Via::Vmware {
            check_encoding(rendering, findings);
        } else if rendering.encoding.gzip && rendering.os != Os::Bottlerocket && rendering.form != Form::Tree {
            // This provider adds base64 and always names that as the encoding. Only Bottlerocket recognises gzip by itself.
            let message = format!("the vSphere provider does not tell `{}` that the data is gzip", rendering.os.word());
            findings.add(Code::Encoding, &rendering.origin, message).hint("leave it uncompressed");
        }
    }
}
