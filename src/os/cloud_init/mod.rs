//! Files and commands as a cloud-config, joined with the user's own.

pub mod boot;
mod check;
pub mod mime;
pub mod parts;
mod proxy_conflicts;
pub mod read;
mod services;

use super::files::{File, FileContent, TextWriter, Tree, TreeFile, WriteOptions, plain};
use crate::document::{Node, yaml};
use crate::model::Via;
use crate::plan::Plan;
use crate::report::Findings;
use crate::resolve::passthrough::{CLOUD_CONFIG, PassthroughConfig, Syntax};
use crate::source::Origin;

pub const TRUST: &str = "/etc/bootdata/trust.pem";
const TRUST_SCRIPT: &str = "/etc/bootdata/install-cas.sh";

/// By default a later part's list replaces an earlier one's. With this, ours go before them.
const MERGE_HOW: &str = "list(prepend)+dict(no_replace,recurse_list)+str()";

pub struct CloudInit {
    pub files: Vec<File>,
    /// The files that are not in the user data, because the node fetches them at boot.
    pub fetched_files: Vec<File>,
    /// Lines for a shell. Nothing from a spec is ever part of one.
    commands: Vec<String>,
    /// Lines that run before any file is written. A tree does without them.
    boot_commands: Vec<String>,
    /// The line that gives the proxy to the commands after it.
    proxy_command: Option<String>,
    pub user_config: PassthroughConfig,
    /// The spec as a whole.
    pub origin: Origin,
}

impl CloudInit {
    /// Starts with the trust store. cloud-init's own `ca_certs` is skipped on many distributions.
    pub fn new(plan: &Plan<'_>, user_config: PassthroughConfig) -> Self {
        let mut setup = Self {
            files: Vec::new(),
            fetched_files: Vec::new(),
            commands: Vec::new(),
            boot_commands: Vec::new(),
            proxy_command: None,
            user_config,
            origin: plan.origin.clone(),
        };
        if let Some(pem) = plan.trusted_pem() {
            let script = include_str!("../../../templates/node/install-cas.sh");
            setup.files =
                vec![File::new(TRUST, FileContent::Text, pem), File::fixed(TRUST_SCRIPT, script, plan.origin)];
            setup.commands.push(format!("sh {TRUST_SCRIPT}"));
        }
        setup
    }

    /// Writes one cloud-config, into which the user's files are merged.
    pub fn whole(&self, write_text: TextWriter) -> String {
        self.write_with(self.user_config.clone().document(Syntax::CloudConfig, &mut Findings::default()), write_text)
    }

    /// A MIME message in which each of the user's files is a part of its own.
    pub fn multipart(&self, node_config: Option<String>, options: WriteOptions<'_>) -> String {
        let parts = self.mime_parts(node_config, options.write_text);
        match options.via {
            Via::Karpenter => mime::message_for_karpenter(&parts, !self.commands.is_empty()),
            _ => mime::message(&parts),
        }
    }

    /// The type and the text of each part of [`Self::multipart`].
    pub fn mime_parts(&self, node_config: Option<String>, write_text: TextWriter) -> Vec<(&'static str, String)> {
        let mut parts: Vec<(&str, String)> = node_config.map(|text| (mime::NODE_CONFIG, text)).into_iter().collect();
        for file in self.user_config.files.iter().map(|file| &file.content) {
            parts.extend(file.expose().map_or(Some("text/plain"), mime::type_of).zip(file.text().map(write_text)));
        }
        parts.push((mime::CLOUD_CONFIG, self.write_with(self.user_config.table.clone(), write_text)));
        parts
    }

    pub fn tree(&self, write_text: TextWriter) -> Tree {
        let file = |file: &File| TreeFile {
            path: file.path.trim_start_matches('/').to_owned(),
            text: file.text(write_text),
            mode: file.mode(),
        };
        Tree {
            files: self.files.iter().map(file).collect(),
            commands: self.commands.clone(),
            proxy_command: self.proxy_command.clone(),
        }
    }

    fn write_with(&self, user_config: Node, write_text: TextWriter) -> String {
        let mut config = self.own_config(&user_config, write_text);
        config.join(user_config);
        format!("{CLOUD_CONFIG}\n{}", yaml::write::document(&plain(&config, write_text)))
    }

    /// The cloud-config that `user_config` is joined to.
    fn own_config(&self, user_config: &Node, write_text: TextWriter) -> Node {
        let origin = &self.origin;
        let entry = |file: &File| {
            let fields = [
                ("path", file.path.clone()),
                ("permissions", file.mode().to_owned()),
                ("content", file.text(write_text)),
            ];
            Node::new_table(fields.map(|(key, text)| (key, Node::new_text(text, &file.data.origin))), &file.data.origin)
        };
        let line = |line: &String| Node::new_text(line.as_str(), origin);
        let lists = [
            ("bootcmd", Node::new_list(self.boot_commands.iter().map(line), origin)),
            ("write_files", Node::new_list(self.files.iter().map(entry), origin)),
            ("runcmd", Node::new_list(self.commands.iter().chain(&self.proxy_command).map(line), origin)),
        ];
        let merge_how = ["merge_how", "merge_type"].iter().all(|key| user_config.get(key).is_none());
        let merge_how = merge_how.then(|| ("merge_how", Node::new_text(MERGE_HOW, origin)));
        let filled = lists.into_iter().filter(|(_, list)| !list.items().is_empty());
        Node::new_table(merge_how.into_iter().chain(filled), origin)
    }
}
