//! Fetch at boot with cloud-init: the files that hold a secret leave the user data, and a script gets them with the AWS CLI.

use std::path::Path;

use super::CloudInit;
use crate::base::{pattern, shell_word};
use crate::document::Node;
use crate::os::boot::{BootContent, BootStore, StoredSecrets};
use crate::os::containerd::SECRET_OVERLAY;
use crate::os::files::{File, FileContent};
use crate::os::systemd::PROXY_FILE;
use crate::plan::Plan;
use crate::report::{Code, Finding, Findings};
use crate::resolve::passthrough::Syntax;
use crate::source::Origin;

pub const FETCH_SCRIPT: &str = "/etc/bootdata/fetch-secrets.sh";

/// The line of the script that names its store.
pub fn store_line(store: &BootStore) -> String {
    format!("store={}", shell_word(&store.to_string()))
}

/// The store that such a script fetches from.
pub fn store_in(script: &str) -> Option<&str> {
    Some(pattern(r"(?m)^store='?([^'\n]+)").captures(script)?.get(1)?.as_str())
}

/// Reports the secrets that decide what is in the user data. `render` would have to read them.
pub fn check_plan(plan: &Plan<'_>, store: &BootStore, findings: &mut Findings) {
    let not_a_secret = "if it has no password or other secret in it, mark it with `secret = false`";
    for origin in plan.secret_addresses_and_certificates().filter(|origin| !store.inline.includes(origin)) {
        refuse(origin, "addresses and certificates are in the user data", not_a_secret, findings);
    }
    if let Some(origin) = plan.proxy_secret().filter(|origin| !store.inline.includes(origin)) {
        let hint = "add `inline = [\"proxy\"]` under `[secrets]`";
        refuse(origin, "the node needs the proxy first, in order to reach the store", hint, findings);
    }
}

fn refuse<'a>(origin: &Origin, reason: &str, hint: &str, findings: &'a mut Findings) -> &'a mut Finding {
    findings.add(Code::BootDelivery, origin, format!("this secret cannot be fetched at boot: {reason}")).hint(hint)
}

impl CloudInit {
    /// Leaves in the user data no secret but a proxy's login, and returns the rest.
    pub fn withhold_secrets(&mut self, store: BootStore, findings: &mut Findings) -> StoredSecrets {
        let is_fetched = |file: &mut File| file.path == SECRET_OVERLAY || (file.path != PROXY_FILE && file.is_secret());
        self.fetched_files = self.files.extract_if(.., is_fetched).collect();
        let users_files = self.take_secret_files(findings);
        if !users_files.is_empty() {
            // The user's commands may need these files, and containerd may not have started yet.
            self.commands.push(format!("sh {FETCH_SCRIPT} || exit"));
            self.check_early_scripts(&users_files, findings);
            self.refuse_other_writers(&users_files, findings);
        }
        self.fetched_files.extend(users_files);
        let paths = Vec::from_iter(self.fetched_files.iter().map(|file| &*file.path)).join(" ");
        let script = format!(
            "#!/bin/sh\n{}\nfiles={}\nget() {{ {} \"$@\"; }}\n{}",
            store_line(&store),
            shell_word(&paths),
            store.read_command(),
            include_str!("../../../templates/node/fetch-secrets.sh")
        );
        // containerd waits for a later file, so this one is complete when it is run.
        self.files.insert(0, File::fixed(FETCH_SCRIPT, &script, &store.origin));
        StoredSecrets { store, content: BootContent::Files(self.fetched_files.clone()) }
    }

    /// Where the first secret in the user data comes from, once the others are withheld.
    pub fn inline_secret(&self) -> Option<&Origin> {
        self.files.iter().find_map(|file| file.data.first_secret()).or(self.user_config.first_secret())
    }

    /// Takes the entries of `write_files` whose content is secret, and reports every other secret of the user's.
    fn take_secret_files(&mut self, findings: &mut Findings) -> Vec<File> {
        let (table, mut files) = (&mut self.user_config.table, Vec::new());
        if let Some(entries) = table.get_mut("write_files").and_then(Node::list_mut) {
            for entry in entries.extract_if(.., |entry| entry.get("content").and_then(Node::first_secret).is_some()) {
                files.extend(as_fetched_file(&entry, findings));
            }
            if entries.is_empty() && !files.is_empty() {
                table.take("write_files");
            }
        }
        let whole_files = self.user_config.files.iter().map(|file| &file.content);
        for origin in
            self.user_config.table.children().map(|(_, it)| it).chain(whole_files).filter_map(Node::first_secret)
        {
            let hint = "give it as the `content` of an entry of `write_files` in the spec, and have the command read that \
                        file; if it is not a secret, add `secret = false` beside its `from` or `value`";
            refuse(origin, "the node fetches only whole files", hint, findings);
        }
        files
    }

    /// The fetch replaces a file whole, so whatever else is written to its path would be lost.
    fn refuse_other_writers(&self, fetched: &[File], findings: &mut Findings) {
        // The faults of these documents have been reported.
        let documents =
            self.user_config.clone().cloud_configs().documents(Syntax::CloudConfig, &mut Findings::default());
        let entries = documents.iter().flat_map(|document| document.items_at("write_files"));
        let of_user = entries.filter_map(|entry| Some((entry.expose_at("path")?, &entry.origin)));
        let ours = self.files.iter().chain(&self.fetched_files).map(|file| (&*file.path, &file.data.origin));
        let mut written = Vec::from_iter(ours.chain(of_user));
        for file in fetched {
            if let Some((_, other)) = written.iter().find(|(path, _)| Path::new(path) == Path::new(&file.path)) {
                let reason = format!("`{}` is written a second time, and only this content would be kept", file.path);
                refuse(&file.data.origin, &reason, "give the file one entry", findings).also(other, "the other entry");
            }
            written.push((&file.path, &file.data.origin));
        }
    }

    /// A script in a MIME part runs before `runcmd`.
    fn check_early_scripts(&self, fetched: &[File], findings: &mut Findings) {
        let parts = self.user_config.files.iter().map(|file| &file.content);
        let scripts =
            parts.filter(|part| part.expose().is_some_and(|it| it.starts_with("#!") && !it.contains(FETCH_SCRIPT)));
        for script in scripts {
            let Some(file) = fetched.iter().find(|it| script.expose().is_some_and(|text| text.contains(&it.path)))
            else {
                continue;
            };
            findings
                .add(Code::BootRace, &script.origin, format!("this script may run before `{}` is fetched", file.path))
                .hint(format!("start it with `sh {FETCH_SCRIPT}`, which waits for the files"));
        }
    }
}

/// Returns `None` if the entry asks for something that the script on the node does not do.
fn as_fetched_file(entry: &Node, findings: &mut Findings) -> Option<File> {
    let content = entry.get("content")?;
    let is_supported = |(key, value): &(&str, &Node)| match (*key, value.text().and_then(|text| text.public())) {
        ("content", _) => value.text().is_some() && value.expose() != Some(""),
        ("path", Some(path)) => pattern(r"^/[A-Za-z0-9/._@+-]*[A-Za-z0-9]$").is_match(path),
        ("permissions", Some(mode)) => matches!(mode.trim_start_matches('0'), "600" | "400"),
        ("permissions", None) => matches!(value.integer(), Some(0o600 | 0o400)),
        ("owner", Some(owner)) => matches!(owner, "root" | "root:root"),
        _ => false,
    };
    let hint = "such a file is written whole, for root alone and with mode 0600; give it only a `content` that is not empty, and an \
                absolute `path` of letters, digits and `/._@+-`";
    if let Some((key, value)) = entry.entries().find(|field| !is_supported(field)) {
        let message = format!("this file has a secret and is fetched at boot, so it cannot have this `{key}`");
        findings.add(Code::BootDelivery, &value.origin, message).hint(hint);
        return None;
    }
    let Some(path) = entry.expose_at("path") else {
        refuse(&content.origin, "its file has no `path`", hint, findings);
        return None;
    };
    Some(File::new(path, FileContent::Text, content.clone()).private())
}
