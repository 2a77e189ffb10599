//! What a node has where neither its user data nor the [defaults](super::defaults) of its variant say anything.

use std::sync::LazyLock;

use serde_json::json;

use super::{DEFAULTS, built_in};
use crate::document::Node;

/// The settings that have defaults of which bootdata knows only some, or none.
pub const UNKNOWN: [&str; 7] = [
    "kubelet-device-plugins",
    "kubernetes.credential-providers",
    "kubernetes.hostname-override-source",
    "metrics.service-checks",
    "ntp",
    "nvidia-container-runtime",
    "oci-defaults",
];

/// The values that every variant has, as the settings that would give them.
pub fn values() -> &'static Node {
    static VALUES: LazyLock<Node> = LazyLock::new(|| {
        let sysctls = json!({
            // The core kit's `release-sysctl.conf` sets these.
            "kernel.dmesg_restrict": "1",
            "kernel.kptr_restrict": "1",
            "kernel.panic": "10",
            "kernel.panic_on_oops": "1",
            "kernel.unprivileged_bpf_disabled": "1",
            "kernel.yama.ptrace_scope": "1",
            "net.ipv4.conf.all.forwarding": "1",
            "net.ipv6.conf.all.forwarding": "1",
            "user.max_user_namespaces": "0",
            // The kernel derives these from the forwarding above.
            "net.ipv4.conf.all.accept_redirects": "0",
            "net.ipv4.ip_forward": "1",
            // systemd's `50-default.conf` sets this.
            "net.ipv4.conf.default.accept_source_route": "0",
            // These are the kernel's own.
            "fs.suid_dumpable": "0",
            "kernel.randomize_va_space": "2",
            "net.ipv4.conf.all.accept_source_route": "0",
            "net.ipv4.conf.all.log_martians": "0",
            "net.ipv4.conf.all.secure_redirects": "1",
            "net.ipv4.conf.all.send_redirects": "1",
            "net.ipv4.conf.default.accept_redirects": "1",
            "net.ipv4.conf.default.log_martians": "0",
            "net.ipv4.conf.default.secure_redirects": "1",
            "net.ipv4.conf.default.send_redirects": "1",
            "net.ipv4.icmp_echo_ignore_broadcasts": "1",
            "net.ipv4.icmp_ignore_bogus_error_responses": "1",
            "net.ipv4.tcp_syncookies": "1",
            "net.ipv6.conf.all.accept_redirects": "1",
            "net.ipv6.conf.all.accept_source_route": "0",
            "net.ipv6.conf.default.accept_redirects": "1",
            "net.ipv6.conf.default.accept_source_route": "0",
        });
        let settings = json!({
            "autoscaling": { "should-wait": false },
            "cloudformation": { "should-signal": false },
            "ecs": { "image-pull-behavior": "default" },
            "kernel": { "sysctl": sysctls },
            "kubernetes": { "seccomp-default": false },
            // In China's regions, no metrics are sent.
            "metrics": { "send-metrics": true },
        });
        built_in(DEFAULTS, &settings)
    });
    &VALUES
}
