//! Finds what may change a node beyond its view: settings that it fetches, scripts, and files that are not known.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use super::claim::Doubt;
use super::key::{KeyRoot, SettingKey};
use super::values::is_unknown;
use crate::base::{base64, pattern, squeeze};
use crate::document::Node;
use crate::model::settings::lists;
use crate::os::bottlerocket::containers;
use crate::os::bottlerocket::node::NodeSettings;
use crate::os::node::NodeFiles;
use crate::os::pulls::PullConfig;
use crate::os::pulls::entries::is_known;
use crate::os::view::{NodeState, NodeView};
use crate::source::heredoc::Command;
use crate::source::{Origin, SourceFile, holes};

const OF_ROUTES: [&str; 7] =
    ["/containerd", "certs.d", "hosts.toml", "registries.y", "/etc/hosts", "registry-endpoint", "private-registry"];
const OF_TRUST: [&str; 5] = ["anchors", "ca-certificates/", "/ssl/certs", ".crt", ".pem"];
const OF_NODEADM: [&str; 4] = ["/kubelet", "nodeadm", "/etc/eks", "KUBELET_"];
/// The folder of the scripts that bootdata writes, whose effect is a part of the view.
const OWN_FOLDER: &str = "/etc/bootdata/";

/// What may stand before the program of a command.
const PREFIX: &str = r"^\s*((sudo|then|do|else|exec)\s+|\w+=\S*\s+)*";
/// The commands that leave the content of every file as it is.
const HARMLESS: &str =
    r"^(mkdir|chmod|chown|systemctl|service|echo|ls|test|(if )?\[+|yum|dnf|apt(-get|-mark)?|update-ca-\w+)\s[^>|]*$";
/// A pipe into a shell, an interpreter, or a program that is not one of the system's own.
const RUNS_CODE: &str = concat!(
    r"\|\s*(sudo\s+)?(\w+=\S*\s+)*(ba)?sh\b|^(/\S+/)?((ba)?sh|source|\.|eval|python3?|ansible-\w+)\s",
    r"|^(\./|/(opt|tmp|root|home|usr/local)/|[^\s=]+\.sh\b)",
);
const INSTALLER: &str = r"get\.(k3s|rke2)\.io";
/// A call of `apiclient` that does not show which settings it changes.
const SETS_ANYTHING: &str = r#"apiclient.*\s(apply|raw|-u|--uri)\b|apiclient\s+set\s+((-j|--json)\s+)?["']?\$"#;

/// The commands of a node that may change it.
pub struct Scripts<'a> {
    view: &'a NodeView,
    /// One that may change anything.
    unbounded: Option<Doubt>,
    /// The others, which change only what they name.
    others: Vec<(String, &'a Origin)>,
}

impl<'a> Scripts<'a> {
    pub fn of(view: &'a NodeView) -> Self {
        let mut scripts = Self { view, unbounded: None, others: Vec::new() };
        match &view.state {
            NodeState::Bottlerocket { settings, .. } => scripts.add_containers(settings),
            NodeState::Files(files) => scripts.add_commands(files),
        }
        scripts
    }

    /// A bootstrap container can call the API. What its image does by itself is outside the user data.
    fn add_containers(&mut self, settings: &'a NodeSettings) {
        let containers = containers::possible_bootstrap(&settings.stated);
        let scripts = containers.filter_map(|container| container.node.get("user-data"));
        // The script of a built-in template has a secret that may not have been read, but it is known to call no API.
        for script in scripts.filter(|script| script.origin.outside_built_in().is_none()) {
            let text = script.expose().filter(|_| !is_unknown(script)).and_then(base64::decode_text);
            match text.filter(|text| !pattern(SETS_ANYTHING).is_match(text)) {
                Some(text) => self.others.push((text, &script.origin)),
                None => self.add_unbounded(&script.origin, "this bootstrap container may change any setting"),
            }
        }
        if let Some(source) = settings.unknown_sources.first() {
            self.add_unbounded(&source.origin, "this command applies settings that are not known here");
        }
    }

    fn add_commands(&mut self, files: &'a NodeFiles) {
        let own = Vec::from_iter(files.written.iter().filter(|file| file.path.starts_with(OWN_FOLDER)));
        let is_own = |origin: &Origin| own.iter().any(|file| file.text.text() == origin.expose_file());
        let commands = Vec::from_iter(files.commands.iter().filter(|it| !is_own(&it.origin)));
        for command in &commands {
            self.add_command(&command.text, &command.origin, files);
        }
        let conditional = conditional_parts(commands.into_iter());
        for file in &files.written {
            let parts = conditional.get(&Arc::as_ptr(file.origin.file())).map_or(&[][..], Vec::as_slice);
            let start = file.origin.span().start;
            if parts.get(parts.partition_point(|part| part.end <= start)).is_some_and(|part| part.contains(&start)) {
                self.others.push((file.path.clone(), &file.origin));
            }
        }
        for part in &files.opaque {
            match part.expose().filter(|text| text.starts_with("#!")) {
                Some(script) => {
                    let lines = script.lines().filter(|line| !line.trim_start().starts_with('#'));
                    lines.for_each(|line| self.add_command(line, &part.origin, files));
                }
                None => self.add_unbounded(&part.origin, "what this gives the node is not known here"),
            }
        }
        for (path, origin) in &files.unknown_files {
            match is_known(path) {
                true => self.others.push((path.clone(), origin)),
                false => self.add_unbounded(origin, "what this gives the node is not known here"),
            }
        }
    }

    fn add_command(&mut self, command: &str, origin: &'a Origin, files: &NodeFiles) {
        let is_written = |word: &str| files.paths().any(|path| path == word);
        for step in pattern(r"&&|\|\||;").split(command).map(|step| pattern(PREFIX).replace(step.trim_end(), "")) {
            let is_known_code =
                || pattern(INSTALLER).is_match(&step) || step.split_whitespace().take(2).any(is_written);
            let starts_with_hole = holes::ranges(&step).any(|hole| hole.start == 0);
            if starts_with_hole || (pattern(RUNS_CODE).is_match(&step) && !is_known_code()) {
                self.add_unbounded(origin, "this runs code that is not known here");
            } else if !pattern(HARMLESS).is_match(&step) && !step.contains(OWN_FOLDER) {
                self.others.push((step.into_owned(), origin));
            }
        }
    }

    fn add_unbounded(&mut self, origin: &Origin, reason: &str) {
        self.unbounded.get_or_insert_with(|| Doubt::may_override(Some(origin), reason));
    }

    /// A doubt about what is changed by the scripts for which `names_it` holds.
    fn about(&self, subject: impl std::fmt::Display, names_it: impl Fn(&str) -> bool) -> Option<Doubt> {
        let named = self.others.iter().find(|(text, _)| names_it(text));
        let doubt =
            named.map(|(_, origin)| Doubt::may_override(Some(origin), format!("this may or may not change {subject}")));
        self.unbounded.clone().or(doubt)
    }

    pub fn about_key(&self, key: &SettingKey) -> Option<Doubt> {
        let subject = format_args!("`{key}`");
        match (key.root, &self.view.state) {
            (KeyRoot::Settings, _) => self.about(subject, |text| {
                let is_named = |part: &String| text.contains(part.as_str()) || text.contains(&part.replace('.', "/"));
                key.path.last().is_some_and(is_named) && (key.is_within("kernel") || text.contains("apiclient"))
            }),
            (KeyRoot::NodeConfig, NodeState::Files(files)) => {
                let names_it = |text: &str| OF_NODEADM.iter().any(|word| text.contains(word));
                let written = files.written.iter().find(|it| names_it(&it.path) && !it.path.contains("bootdata"));
                let overriding = written.map(|file| &file.origin).or_else(|| overriding_flag(files, key));
                let doubt = overriding.map(|it| Doubt::may_override(Some(it), format!("this may change {subject}")));
                self.about(subject, names_it).or(doubt)
            }
            (KeyRoot::Rancher(_), _) => {
                self.about(subject, |text| text.contains(&format!("--{}", key.name())) || text.contains("/config.yaml"))
            }
            _ => None,
        }
    }
}

/// For each script, the parts that may never run: those in a condition, a loop or a function, and those after `exit`.
fn conditional_parts<'a>(commands: impl Iterator<Item = &'a Command>) -> HashMap<*const SourceFile, Vec<Range<usize>>> {
    let opens = pattern(r"(^|[;&|]\s*|\b(then|else|do)\s+)(if|case|for|while|until)\s|\{\s*$");
    let closes = pattern(r"(^|;\s*)(fi|esac|done)\b|^\}");
    let (mut parts, mut depths) = (HashMap::<_, Vec<Range<usize>>>::new(), HashMap::<_, usize>::new());
    for Command { text, origin, .. } in commands {
        let (script, text, at) = (Arc::as_ptr(origin.file()), text.trim(), origin.span().start);
        let (depth, parts) = (depths.entry(script).or_default(), parts.entry(script).or_default());
        let ends_script = *depth == 0 && pattern(r"^exit\b").is_match(text);
        let after = (*depth + opens.find_iter(text).count() + usize::from(ends_script))
            .saturating_sub(closes.find_iter(text).count());
        match (parts.last_mut(), *depth, after) {
            (_, 0, 1..) => parts.push(at..usize::MAX),
            (Some(part), 1.., 0) => part.end = at,
            _ => {}
        }
        *depth = after;
    }
    parts
}

/// A flag of the kubelet wins over its configuration.
fn overriding_flag<'a>(files: &'a NodeFiles, key: &SettingKey) -> Option<&'a Origin> {
    let name = match key.path.strip_prefix(&["kubelet", "config"].map(str::to_owned))? {
        [.., method, last] if method == "anonymous" && last == "enabled" => "anonymousauth".to_owned(),
        [.., method, last] if method == "webhook" && last == "enabled" => "authenticationtokenwebhook".to_owned(),
        parts => squeeze(&parts.concat()),
    };
    let flags = files.node_configs.iter().flat_map(|it| it.items_at("spec.kubelet.flags"));
    let sets_it = |flag: &&Node| match flag.expose().filter(|it| it.starts_with('-')) {
        Some(text) => text.split_whitespace().any(|word| word.split('=').next().is_some_and(|it| squeeze(it) == name)),
        None => is_unknown(flag),
    };
    flags.into_iter().find(sets_it).map(|flag| &flag.origin)
}

pub fn about_routes(scripts: &Scripts<'_>, pulls: &PullConfig) -> Vec<Doubt> {
    let (view, subject) = (scripts.view, "where its pulls go");
    let unnamed =
        pulls.containerd().entries.iter().map(|entry| (&entry.name, &entry.origin)).find(|(name, _)| !is_known(name));
    let mut doubts =
        Vec::from_iter(unnamed.map(|(_, it)| Doubt::may_add(Some(it), "the name of this registry is not known here")));
    match &view.state {
        NodeState::Bottlerocket { settings, .. } => {
            let names_it =
                |text: &str| text.contains("apiclient") && (text.contains(lists::GROUP) || text.contains("hosts"));
            doubts.extend(scripts.about(subject, names_it));
            let unnamed = settings.stated.items_at(lists::MIRRORS).iter().filter(|it| lists::registry(it).is_none());
            let unknown = unnamed.chain(settings.stated.at("network.hosts").filter(|hosts| is_unknown(hosts)));
            doubts.extend(unknown.map(|it| Doubt::may_add(Some(&it.origin), "this is not known here")));
        }
        NodeState::Files(_) => {
            doubts.extend(scripts.about(subject, |text| OF_ROUTES.iter().any(|word| text.contains(word))));
        }
    }
    doubts
}

pub fn about_trust(scripts: &Scripts<'_>) -> Option<Doubt> {
    let (view, subject) = (scripts.view, "which CAs it trusts");
    let doubt = match &view.state {
        NodeState::Bottlerocket { settings, .. } => {
            let pki = settings.stated.get("pki").filter(|pki| is_unknown(pki));
            let doubt = scripts.about(subject, |text| text.contains("apiclient") && text.contains("pki"));
            return doubt.or(pki.map(|it| Doubt::may_add(Some(&it.origin), "a part of this is not known here")));
        }
        NodeState::Files(_) => scripts.about(subject, |text| OF_TRUST.iter().any(|word| text.contains(word))),
    };
    // Scripts add CAs, and hardly ever remove one that the same user data has added.
    doubt.map(Doubt::without_override)
}
