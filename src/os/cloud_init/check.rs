//! Checks the user's own cloud-config, and how it goes together with ours.

use super::{CloudInit, mime};
use crate::base::near_miss;
use crate::document::Node;
use crate::model::Form;
use crate::os::passthrough;
use crate::report::{Code, Findings};
use crate::resolve::passthrough::Syntax;
use crate::secret::Text;

/// cloud-init ignores a misspelt key, and its schema check lets one pass.
#[rustfmt::skip]
const COMMON_KEYS: [&str; 14] = [
    "write_files", "runcmd", "bootcmd", "packages", "package_update", "package_upgrade", "ssh_authorized_keys",
    "ssh_pwauth", "users", "hostname", "timezone", "ca_certs", "manage_etc_hosts", "final_message",
];
/// These are keys of cloud-init too, although each resembles a common one.
const SIMILAR_KEYS: [&str; 2] = ["user", "ca-certs"];

impl CloudInit {
    pub fn check(&self, form: Form, findings: &mut Findings) {
        if self.user_config.is_empty() {
            return;
        }
        let user_config = match form {
            Form::UserData | Form::Ec2NodeClass => self.user_config.clone(),
            Form::Mime => {
                self.check_parts(findings);
                // The parts are joined on the node, where a contradiction would be settled in silence.
                self.user_config.clone().cloud_configs()
            }
            Form::Tree | Form::RegistriesYaml => {
                findings.add(
                    Code::LeftOut,
                    &self.user_config.table.origin.on_key(),
                    "this form has no place for a cloud-config",
                );
                return;
            }
        };
        let user_config = user_config.document(Syntax::CloudConfig, findings);
        check_keys(&user_config, findings);
        passthrough::check_paths(user_config.items_at("write_files"), &self.files, findings);
        self.own_config(&user_config, Text::exposed_or_named).combine(user_config, findings);
    }

    fn check_parts(&self, findings: &mut Findings) {
        for file in self.user_config.files.iter().map(|file| &file.content) {
            if file.expose().is_some_and(|text| mime::type_of(text).is_none()) {
                let message = "cloud-init would skip this part, since its first line names no format";
                let hint = "start it with `#cloud-config`, or a script with `#!`; a MIME message must be split first";
                findings.add(Code::WrongFormat, &file.origin, message).hint(hint);
            }
        }
    }
}

fn check_keys(user_config: &Node, findings: &mut Findings) {
    for (key, node) in
        user_config.entries().filter(|(key, _)| !COMMON_KEYS.contains(key) && !SIMILAR_KEYS.contains(key))
    {
        if let Some(meant) = near_miss(key, COMMON_KEYS) {
            findings
                .add(Code::IgnoredKey, &node.origin.on_key(), format!("cloud-init ignores `{key}`"))
                .stops_output(true)
                .hint(format!("did you mean `{meant}`?"));
        }
    }
}
