//! Drop-ins for systemd's services, and the file from which those get the proxy.

use super::files::{File, FileContent};
use crate::plan::proxy::{PlannedProxy, in_lower_case};

/// Only root may read it. `Environment=` would not do, since `systemctl show` gives that to every user.
pub const PROXY_FILE: &str = "/etc/bootdata/proxy.env";
pub const UNIT_FOLDER: &str = "/etc/systemd/system";

/// It has the variables in both cases, since curl and apt read some only in lower case.
pub fn proxy_file(proxy: &PlannedProxy<'_>) -> File {
    let mut variables = proxy.variables();
    variables.merge(in_lower_case(&variables));
    File::new(PROXY_FILE, FileContent::Environment, variables).private()
}

/// Lines for the `[Service]` section of one service.
pub struct DropIn {
    /// The name without `.service`.
    pub service: &'static str,
    pub lines: Vec<String>,
}

impl DropIn {
    /// The service does not start without the file, so it never goes around the proxy.
    pub fn for_proxy(service: &'static str) -> Self {
        Self { service, lines: vec![proxy_line()] }
    }

    /// The name comes last among a service's drop-ins, so that no other replaces its `ExecStart`.
    pub fn path(&self) -> String {
        format!("{UNIT_FOLDER}/{}.service.d/zz-bootdata.conf", self.service)
    }

    pub fn text(&self) -> String {
        format!("[Service]\n{}\n", self.lines.join("\n"))
    }
}

pub fn proxy_line() -> String {
    format!("EnvironmentFile={PROXY_FILE}")
}

/// A command that restarts those of `services` that are running. A pattern, unlike a name, passes if nothing is installed.
pub fn restart_if_active(services: &[&str]) -> String {
    let patterns: Vec<String> = services.iter().map(|service| format!("'{service}.service*'")).collect();
    format!("systemctl try-restart {}", patterns.join(" "))
}
