//! Runs the bootstrap commands on the node model, in the order of their names, and reports those that fail.

use super::command_entry::CommandEntry;
use super::command_settings::{self, WordFormat};
use super::storage::Storage;
use crate::document::Node;
use crate::model::Version;
use crate::os::bottlerocket::apiclient::{self, ApiCommand};
use crate::os::bottlerocket::boot;
use crate::os::bottlerocket::check::{Context, late_mirrors, leaks};
use crate::os::bottlerocket::node::NodeSettings;
use crate::report::{Code, Findings};
use crate::source::Origin;

const STORE_PREFIXES: [&str; 4] = ["secretsmanager://", "ssm://", "s3://", "arn:"];
const OTHER_PREFIXES: [&str; 3] = ["file://", "http://", "https://"];

pub fn run(node: &mut NodeSettings, context: &Context<'_>, findings: &mut Findings) {
    let Some(group) = node.stated.get("bootstrap-commands").cloned() else { return };
    let mut entries: Vec<(&str, &Node)> = group.entries().collect();
    entries.retain(|(_, entry)| entry.get("mode").is_some_and(|mode| mode.expose() != Some("off")));
    entries.sort_by_key(|(name, _)| *name);
    let mut runner = CommandRunner { node, context, storage: Storage::default(), lockdown: None, findings };
    for (name, table) in entries {
        let entry = CommandEntry { name, is_essential: table.flag("essential") == Some(true), target: context.target };
        for command in table.items_at("commands").iter().filter(|command| command.list().is_some()) {
            runner.run(command, &entry, table.expose_at("mode") == Some("always"));
        }
        if let (Some(lockdown), Some("once")) = (&runner.lockdown, table.expose_at("mode")) {
            let problem = format!("`{name}` cannot turn itself off after `apiclient lockdown`");
            let origin = &table.get("mode").unwrap_or(table).origin;
            entry
                .likely_fails(origin, &problem, runner.findings)
                .also(lockdown, "locked here")
                .hint("use `mode = \"always\"`");
        }
    }
    runner.storage.finish(runner.node, context, runner.findings);
}

struct CommandRunner<'a> {
    node: &'a mut NodeSettings,
    context: &'a Context<'a>,
    storage: Storage,
    /// The command that made the settings read-only.
    lockdown: Option<Origin>,
    findings: &'a mut Findings,
}

impl CommandRunner<'_> {
    fn run(&mut self, command: &Node, entry: &CommandEntry<'_>, runs_at_every_boot: bool) {
        let parsed = match apiclient::parse(command.items()) {
            Ok(parsed) => parsed,
            Err(error) => {
                entry
                    .fails(&error.word.origin, &format!("`apiclient` {}", error.problem), self.findings)
                    .hint(error.hint);
                return;
            }
        };
        let release = entry.target.release();
        for (word, first) in parsed.later_words.into_iter().filter(|(_, first)| release < *first) {
            let problem = format!("`apiclient` has no {} in {release}", word.shown());
            entry
                .likely_fails(&word.origin, &problem, self.findings)
                .hint(format!("use Bottlerocket {first} or later"));
        }
        let changes_settings =
            matches!(parsed.command, ApiCommand::SetPairs(_) | ApiCommand::SetJson(_) | ApiCommand::Apply(_));
        if changes_settings && let Some(lockdown) = &self.lockdown {
            entry
                .likely_fails(&command.origin, "no setting can be changed after `apiclient lockdown`", self.findings)
                .also(lockdown, "locked here")
                .hint("run `lockdown` last; entries run in the order of their names");
        }
        match parsed.command {
            ApiCommand::SetPairs(pairs) => self.set(&pairs, WordFormat::Pairs, entry),
            ApiCommand::SetJson(json) => self.set(&[json], WordFormat::Json, entry),
            ApiCommand::Apply(addresses) => addresses.into_iter().for_each(|address| self.apply(address, entry)),
            ApiCommand::InitStorage { filesystem, disks, ebs_volumes } => {
                self.storage.init(command, filesystem, [&disks, &ebs_volumes], entry, self.findings);
            }
            ApiCommand::BindStorage(folders) => self.storage.bind(command, &folders, entry, self.node, self.findings),
            ApiCommand::Lockdown => self.lockdown = Some(command.origin.clone()),
            ApiCommand::Reboot if runs_at_every_boot => {
                self.findings
                    .add(
                        Code::CommandMayFail,
                        &command.origin,
                        "this reboots the node at every boot, so it never joins",
                    )
                    .hint("for boot parameters, set `settings.boot.reboot-to-reconcile` instead");
            }
            ApiCommand::Exec => {
                let message = "bootstrap commands run before host containers start, so `exec` may find none";
                let hint = "run a script as a bootstrap container instead";
                self.findings.add(Code::CommandMayFail, &command.origin, message).lower_to_note().hint(hint);
            }
            ApiCommand::Opaque => self.node.unknown_sources.push(command.clone()),
            ApiCommand::Reboot | ApiCommand::Other => {}
        }
    }

    fn set(&mut self, words: &[&Node], source: WordFormat, entry: &CommandEntry<'_>) {
        let Some(settings) = command_settings::read(words, source, entry, self.findings) else { return };
        words.iter().for_each(|word| self.node.note_command(entry.name, &word.origin));
        late_mirrors::check_command(&self.node.stated, &settings, self.findings);
        leaks::check_command(entry.name, &self.node.stated, &settings, self.findings);
        self.node.set(settings);
    }

    fn apply(&mut self, word: &Node, entry: &CommandEntry<'_>) {
        let address = word.expose().unwrap_or_default();
        let starts_with = |prefixes: &[&str]| prefixes.iter().any(|prefix| address.starts_with(prefix));
        let (is_in_store, is_inline) = (starts_with(&STORE_PREFIXES), address.starts_with("base64:"));
        let (target, stated) = (entry.target, &self.node.stated);
        let mut report = |code, message: &str| {
            let hint = "if an essential command fails, the boot stops";
            self.findings.add(code, &word.origin, message).hint(hint);
        };
        if (is_in_store || is_inline) && target.release() < Version::APPLY_FROM_STORES {
            let (first, release) = (Version::APPLY_FROM_STORES, target.release());
            report(
                Code::BootFetch,
                &format!("`apiclient apply` reads such an address only from {first}, not in {release}"),
            );
        } else if is_in_store && target.variant.is_some() && !target.is_aws() && stated.get("aws").is_none() {
            report(Code::FetchMayFail, "this variant has no instance role with which to read from AWS");
        } else if is_in_store && stated.at("network.https-proxy").is_some() {
            let message = "bootstrap commands do not use `https-proxy`, so the store needs direct network access or a VPC endpoint";
            report(Code::FetchMayFail, message);
        }
        if is_inline {
            self.set(&[word], WordFormat::Base64, entry);
        } else if !is_in_store && !starts_with(&OTHER_PREFIXES) {
            let hint =
                "an address starts with `base64:`, `file://`, `https://`, `s3://`, `ssm://` or `secretsmanager://`";
            entry
                .fails(&word.origin, &format!("`apiclient apply` cannot read {}", word.shown()), self.findings)
                .hint(hint);
        } else if !(self.context.has_stored_settings && entry.name == boot::COMMAND) {
            self.node.unknown_sources.push(word.clone());
        }
    }
}
