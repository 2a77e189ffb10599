//! What a cloud-config that someone else wrote gives the node. Only what concerns pulls, trust and the join is judged.

use crate::base::{base64, near_miss};
use crate::document::Node;
use crate::os::node::NodeFiles;
use crate::os::node::written::{Role, decoded, text_of, unpacked};
use crate::os::pulls::Pem;
use crate::report::{Code, Findings};
use crate::source::holes;

/// The keys by which a cloud-config sets up a node.
const KEYS: [&str; 5] = ["write_files", "ca_certs", "ca-certs", "runcmd", "bootcmd"];

impl NodeFiles {
    pub fn add_cloud_config(&mut self, config: &Node) {
        self.cloud_configs.push(config.clone());
        let others =
            config.entries().filter(|(key, _)| !["write_files", "ca_certs", "ca-certs", "merge_how"].contains(key));
        self.unread.extend(others.map(|(_, value)| value.origin.on_key()));
        for file in config.items_at("write_files") {
            let Some((named, path)) = file.get("path").and_then(|it| Some((&it.origin, it.expose()?))) else {
                continue;
            };
            let content = file.get("content").filter(|it| !it.expose().is_some_and(holes::is_only_holes));
            let text = content.and_then(|content| match file.expose_at("encoding") {
                Some(encoding) if encoding.contains("64") => Some(decoded(
                    &unpacked(&base64::decode_wrapped(content.expose().filter(|it| !holes::is_in(it))?)?),
                    &content.origin,
                )),
                Some(encoding) if encoding.starts_with("gz") || holes::is_in(encoding) => None,
                _ => text_of(content, path),
            });
            match text {
                Some(text) => self.add_file(path, named, &text, file.flag("append") == Some(true)),
                None => self.unknown_files.push((path.to_owned(), named.clone())),
            }
        }
        for pem in ["ca_certs.trusted", "ca-certs.trusted"].iter().flat_map(|path| config.items_at(path)) {
            self.trusted.push(Pem {
                name: "ca_certs".to_owned(),
                content: Some(pem.clone()),
                origin: pem.origin.clone(),
            });
        }
        for command in ["bootcmd", "runcmd"].iter().flat_map(|key| config.items_at(key)) {
            let words = || Vec::from_iter(command.items().iter().filter_map(Node::expose)).join(" ");
            self.add_script(&text_of(command, "runcmd").unwrap_or_else(|| decoded(&words(), &command.origin)));
        }
    }
}

pub fn check(config: &Node, findings: &mut Findings) {
    for (key, value) in config.entries().filter(|(key, _)| !KEYS.contains(key)) {
        // cloud-init takes a dash for an underscore only in a few keys.
        if let Some(meant) = near_miss(key, KEYS) {
            findings
                .add(Code::IgnoredKey, &value.origin.on_key(), format!("cloud-init ignores `{key}`"))
                .hint(format!("did you mean `{meant}`?"));
        }
    }
    if let Some(files) = config.get("write_files").filter(|files| files.table().is_some()) {
        findings
            .add(
                Code::WrongType,
                &files.origin.on_key(),
                "`write_files` must be a list, not a table, so cloud-init writes no file",
            )
            .hint("put a dash before the first key of each file");
    }
    for file in config
        .items_at("write_files")
        .iter()
        .filter(|it| Role::of(it.expose_at("path").unwrap_or_default(), "").decides_routes())
    {
        let misspelt = file.entries().find(|(key, _)| *key != "content" && near_miss(key, ["content"]).is_some());
        match (file.get("content"), misspelt) {
            (Some(content), _) if content.table().is_some() || content.list().is_some() => findings
                .add(
                    Code::WrongType,
                    &content.origin.on_key(),
                    "`content` must be a string, so cloud-init fails to write this file",
                )
                .hint("write `content: |`"),
            (None, Some((key, value))) => findings
                .add(
                    Code::IgnoredKey,
                    &value.origin.on_key(),
                    format!("cloud-init ignores `{key}`, and writes an empty file"),
                )
                .hint("did you mean `content`?"),
            _ => continue,
        };
    }
    for key in ["bootcmd", "runcmd"] {
        let commands = config.get(key).and_then(Node::list).unwrap_or_default();
        if let Some(table) = commands.iter().find(|command| command.table().is_some()) {
            let message = format!("YAML reads this command as a table, so cloud-init runs nothing of `{key}`");
            findings
                .add(Code::WrongType, &table.origin, message)
                .hint("put it in quotes, since it has a colon and a blank");
        }
    }
}
