//! containerd's settings that the OS's template does not pass on.

use crate::model::v;
use crate::os::bottlerocket::check::AcceptedSettings;
use crate::report::{Code, Findings};

pub fn check(accepted: &AcceptedSettings<'_>, findings: &mut Findings) {
    let Some(runtime) = accepted.settings.get("container-runtime") else { return };
    let release = accepted.target.release();
    if release < v(1, 39, 0) || !accepted.node.variant.has_containerd_2(release) {
        return;
    }
    for key in ["enable-unprivileged-ports", "enable-unprivileged-icmp"] {
        if let (Some(node), Some(false)) = (runtime.get(key), runtime.flag(key)) {
            let message = format!(
                "the OS leaves `{key} = false` out of containerd's configuration, and containerd 2 defaults to true"
            );
            findings
                .add(Code::IgnoredValue, &node.origin, message)
                .note_if(accepted.may_be_fixed_after(v(1, 55, 0)))
                .stops_output(true)
                .hint(
                    "restrict this in each pod's sysctls; the fault was seen in 1.55.0, and a later release may fix it",
                );
        }
    }
}
