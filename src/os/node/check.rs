//! Checks all that finished user data gives a node: each file by itself, and then the routes that result.

use super::NodeFiles;
use super::written::{Role, WrittenFile};
use crate::base::limits::{VERSION_BYTES, in_mib};
use crate::model::{Os, Target, certificate};
use crate::os::containerd::pulls::Stop;
use crate::os::pulls::entries::is_known;
use crate::os::pulls::rules;
use crate::os::{containerd, flatcar, rancher, talos};
use crate::report::{Code, Finding, Findings, Severity};
use crate::source::Origin;

impl NodeFiles {
    /// `document` is the user data as a whole.
    pub fn check(&mut self, target: &Target, document: &Origin, findings: &mut Findings) {
        if self.is_past_limit() {
            let message = format!("the files and scripts in user data may come to {}", in_mib(VERSION_BYTES));
            findings.add(Code::PastLimit, document, message);
            return;
        }
        let mut fatal = findings.trial();
        let os = self.rancher().unwrap_or(Os::K3s);
        self.written.iter().for_each(|file| self.check_file(file, os, target, &mut fatal));
        talos::check::check(&self.talos, target, &mut fatal);
        if let Some(error) = fatal.iter().find(|finding| finding.is_error() && !finding.is(Code::KubeletRefuses)) {
            self.stop.get_or_insert(Stop::of(error));
        }
        findings.absorb(fatal);
        for (_, origin) in self.unknown_files.iter().filter(|(path, _)| Role::of(path, "").decides_routes()) {
            if !self.written.iter().any(|file| file.origin.is_same_place(origin)) {
                findings.add(
                    Code::NotRead,
                    origin,
                    "the content of this file comes from elsewhere, and is not checked",
                );
            }
        }
        if let Some((store, script)) = self.unread_store() {
            let message = format!("further files are fetched at boot from `{store}`, and are not checked here");
            findings.add(Code::NotRead, &script, message).hint("give the spec instead, to have its logins covered too");
        }
        flatcar::read::check(self, findings);
        self.check_trust(findings);
        self.check_proxy(findings);
        self.check_routes(target, document, findings);
    }

    /// `os` is the one that reads the files of k3s or RKE2.
    fn check_file(&self, file: &WrittenFile, os: Os, target: &Target, findings: &mut Findings) {
        // containerd starts with a faulty `hosts.toml`, so that is a fault of its route.
        if file.role != Role::Hosts || file.is_unknown() {
            file.faults.iter().for_each(|fault| findings.push(fault.clone()));
        }
        match (file.role, &file.data) {
            (Role::Registries, Some(data)) => rancher::check::check_registries(data, os, target.version, findings),
            (Role::RancherConfig, Some(data)) => rancher::check::check_config(data, os, target, findings),
            (Role::RancherTemplate, _) => rancher::check::check_template(file, findings),
            (Role::Hosts, _) if file.is_misnamed() => {
                let message = "this file is not used, because containerd reads only one that is named `hosts.toml`";
                findings.add(Code::UnusedMirror, &file.origin, message).hint("rename it");
            }
            (Role::Hosts, Some(data)) => containerd::check::check_hosts_file(data, findings),
            (Role::ContainerdConfig, Some(data)) => {
                containerd::check::check_config(data, findings);
                let is_copy = !file.is_in_place() && file.path.ends_with("/config.toml");
                if !file.is_fragment && (is_copy || Some(&*file.path) == self.config_path()) {
                    containerd::check::check_default_runtime(data, findings);
                }
            }
            _ => {}
        }
    }

    fn check_trust(&self, findings: &mut Findings) {
        for (pem, text) in self.trusted.iter().filter_map(|pem| Some((pem, pem.content.as_ref()?.expose()?))) {
            if is_known(text) && certificate::count_blocks(text) == 0 {
                let message = "this is not a certificate in PEM, so the node does not trust it";
                findings
                    .add(Code::Payload, &pem.origin, message)
                    .hint("give the text of the PEM file, and not its base64");
            }
        }
        // Go reads each file in `/etc/ssl/certs`, and no other folder.
        let is_rebuilt = self.mentions(&["update-ca", "trust extract", ".sh"]);
        let is_rebuilt_by_os = !self.trusted.is_empty() || self.ignition.is_some();
        for file in self.written_as(Role::Other).filter(|_| !is_rebuilt) {
            let is_for_debian = file.path.starts_with("/usr/local/share/ca-certificates/");
            if !(is_for_debian || file.path.starts_with("/etc/pki/ca-trust/source/anchors/"))
                || self.mentions(&[&file.path])
            {
                continue;
            }
            if is_for_debian && !file.path.ends_with(".crt") {
                let message = "`update-ca-certificates` passes over a file whose name does not end in `.crt`";
                findings.add(Code::UnmatchedCa, &file.origin, message).hint("rename it");
            } else if !is_rebuilt_by_os {
                let command = if is_for_debian { "update-ca-certificates" } else { "update-ca-trust" };
                // A package that is installed later may do it.
                findings
                    .add(Code::UnmatchedCa, &file.origin, "no command adds this CA to the trust store")
                    .hint(format!("run `{command}` before containerd starts"))
                    .note_if(self.nodeadm.is_none());
            }
        }
    }

    /// The release that suits the files best is taken to be the node's. What only another would refuse is a note.
    fn check_routes(&self, target: &Target, document: &Origin, findings: &mut Findings) {
        let on_release = |release| {
            let mut found = Findings::default();
            if let Some(pulls) = self.pull_config(target, Some(release), &mut Findings::default()) {
                rules::check(&pulls, document, &mut found);
                // Docker's own configuration turns CRI off.
                if pulls.containerd().entries.iter().len() == 0 && !self.mentions(&["kube"]) {
                    found.retain(|finding| finding.key().is_none_or(|key| !key.starts_with("disabled_plugins")));
                }
            }
            (release, found.into_findings())
        };
        let count = |found: &[Finding], severity| found.iter().filter(|finding| finding.severity() == severity).count();
        let mut results: Vec<_> = self.releases(target).into_iter().map(on_release).collect();
        results.sort_by_key(|(_, found)| (count(found, Severity::Error), count(found, Severity::Warning)));
        let mut results = results.into_iter();
        let (_, best) = results.next().unwrap_or((containerd::pulls::NEWEST, Vec::new()));
        for (release, found) in results {
            for fault in found
                .iter()
                .filter(|it| it.severity() > Severity::Note && !best.iter().any(|own| own.is_at_place_of(it)))
            {
                findings
                    .add(Code::KnownBadRelease, fault.origin(), format!("on containerd {release}, {}", fault.message()))
                    .hint("name the nodes' release with `--os containerd --os-version`, to have it judged")
                    .lower_to_note();
            }
        }
        best.into_iter().for_each(|finding| findings.push(finding));
    }
}
