//! Checks the files of k3s and RKE2.

use super::{NO_FALLBACK, REGISTRIES, pulls};
use crate::document::Node;
use crate::model::Form;
use crate::os::cloud_init::CloudInit;
use crate::report::{Code, Findings};

/// Checks `registries.yaml` as the node gets it, whether from a spec or from finished user data.
pub fn check_registries(registries: &Node, findings: &mut Findings) {
    for (origin, meant) in &pulls::misspelt_keys(registries) {
        findings.add(Code::IgnoredKey, origin, format!("the node ignores this key, since it is not spelt `{meant}`"));
    }
}

/// Reports what is lost if only `registries.yaml` is written.
pub fn check_form(setup: &CloudInit, form: Form, findings: &mut Findings) {
    if form != Form::RegistriesYaml {
        return;
    }
    for file in setup.files.iter().filter(|file| !file.path.ends_with(REGISTRIES) && !file.path.ends_with(".sh")) {
        let mut rest = file.data.clone();
        if let Some(switch) = rest.take(NO_FALLBACK) {
            findings
                .add(Code::FallbackLeftOut, &switch.origin, "`registries.yaml` alone cannot turn fallback off")
                .hint(format!("use `--as tree`, or set `{}` on the nodes and allow `fallback-left-out`", NO_FALLBACK));
        }
        if rest.text().is_some() || rest.has_entries() {
            let origin = rest.entries().next().map_or(&rest.origin, |(_, first)| &first.origin);
            let message = format!("this belongs in `{}`, which this form does not have", file.path);
            findings.add(Code::LeftOut, origin, message).hint("`--as tree` writes that file too");
        }
    }
}
