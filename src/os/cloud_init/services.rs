//! Makes the services that pull images use our files from their first start.
//!
//! systemd has loaded its units before cloud-init writes a file, and may start them before cloud-init runs `runcmd`.
//! Only `bootcmd` runs before both, so it writes the drop-ins too, and has systemd read them.

use super::{CloudInit, TRUST, proxy_conflicts};
use crate::os::files::File;
use crate::os::systemd::{self, DropIn};
use crate::plan::proxy::PlannedProxy;
use crate::report::Findings;

const PROXY_SCRIPT: &str = "/etc/bootdata/use-proxy.sh";

impl CloudInit {
    /// Writes the proxy's variables, and gives them to the user's packages, commands and scripts.
    pub fn add_proxy(&mut self, proxy: &PlannedProxy<'_>, findings: &mut Findings) {
        proxy_conflicts::check(&self.user_config, proxy, findings);
        let script = include_str!("../../../templates/node/use-proxy.sh");
        self.files.extend([systemd::proxy_file(proxy), File::fixed(PROXY_SCRIPT, script, &self.origin)]);
        self.proxy_command = Some(format!(". {PROXY_SCRIPT}"));
        self.boot_commands.push(include_str!("../../../templates/node/wrap-programs.sh").to_owned());
    }

    /// Adds the drop-ins, and restarts those of `services` that are running.
    pub fn add_services(&mut self, services: &[&str], drop_ins: &[DropIn]) {
        if self.files.iter().any(|file| file.path == TRUST) {
            // Go's programs read every file in this folder, so they need not wait for the trust store to be rebuilt.
            self.boot_commands.push(format!("mkdir -p /etc/ssl/certs; ln -sf {TRUST} /etc/ssl/certs/bootdata.pem"));
        }
        let restart = systemd::restart_if_active(services);
        if let Some(first) = drop_ins.first() {
            let writes: String = drop_ins.iter().map(write_command).collect();
            // Waiting for a restart here would be waiting for cloud-init itself.
            self.boot_commands.push(format!(
                "if [ ! -e {} ]; then\n{writes}  systemctl daemon-reload\n  {restart} --no-block\nfi\n",
                first.path()
            ));
            self.files.extend(drop_ins.iter().map(|it| File::fixed(&it.path(), &it.text(), &self.origin)));
            self.commands.push("systemctl daemon-reload".to_owned());
        }
        self.commands.push(restart);
    }
}

fn write_command(drop_in: &DropIn) -> String {
    format!("  printf '{}' | install -Dm644 /dev/stdin {}\n", drop_in.text().replace('\n', "\\n"), drop_in.path())
}
