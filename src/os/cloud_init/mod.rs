//! Files and commands as a cloud-config, joined with the user's own.

pub mod mime;

use super::EmitContext;
use super::files::{Content, File, TextWriter, plain};
use super::passthrough::{self, CLOUD_CONFIG, PassthroughConfig, Syntax};
use crate::base::suggest::near_miss;
use crate::document::{Node, yaml};
use crate::report::origin::Origin;
use crate::report::{Code, Findings, Severity};

pub const TRUST: &str = "/etc/bootdata/trust.pem";
const TRUST_SCRIPT: &str = "/etc/bootdata/install-cas.sh";

/// By default a later part's list replaces an earlier one's. With this, ours go before them.
const MERGE_HOW: &str = "list(prepend)+dict(no_replace,recurse_list)+str()";

/// cloud-init ignores a misspelt key, and its schema check lets one pass.
#[rustfmt::skip]
const COMMON_KEYS: [&str; 14] = [
    "write_files", "runcmd", "bootcmd", "packages", "package_update", "package_upgrade", "ssh_authorized_keys",
    "ssh_pwauth", "users", "hostname", "timezone", "ca_certs", "manage_etc_hosts", "final_message",
];

pub struct CloudInit {
    pub files: Vec<File>,
    /// Lines for a shell. Nothing from a spec is ever part of one.
    pub commands: Vec<String>,
    pub own: PassthroughConfig,
    origin: Origin,
}

impl CloudInit {
    /// Starts with the trust store. cloud-init's own `ca_certs` is skipped on many distributions.
    pub fn new(context: &EmitContext<'_>, own: PassthroughConfig) -> Self {
        let mut setup = Self { files: Vec::new(), commands: Vec::new(), own, origin: context.origin.clone() };
        if let Some(pem) = context.trusted_pem() {
            let script = include_str!("../../../templates/node/install-cas.sh");
            setup.files = vec![File::new(TRUST, Content::Text, pem), File::fixed(TRUST_SCRIPT, script, context.origin)];
            setup.commands.push(format!("sh {TRUST_SCRIPT}"));
        }
        setup
    }

    /// One cloud-config, with the user's files read as data.
    pub fn whole(&self, write_text: TextWriter, findings: &mut Findings) -> String {
        self.with(self.own.clone().document(Syntax::CloudConfig, findings), write_text, findings)
    }

    /// The cloud-config for a MIME message in which the user's files are parts of their own.
    pub fn beside_own_files(&self, write_text: TextWriter, findings: &mut Findings) -> String {
        // The parts are joined on the node, where a contradiction would be settled in silence.
        self.with(self.own.clone().cloud_configs().document(Syntax::CloudConfig, findings), write_text, findings);
        self.with(self.own.table.clone(), write_text, findings)
    }

    fn with(&self, own: Node, write_text: TextWriter, findings: &mut Findings) -> String {
        let origin = &self.origin;
        let entry = |file: &File| {
            let fields = [
                ("path", file.path.clone()),
                ("permissions", file.mode().to_owned()),
                ("content", file.text(write_text)),
            ];
            Node::new_table(fields.map(|(key, text)| (key, Node::new_text(text, &file.data.origin))), &file.data.origin)
        };
        let lists = [
            ("write_files", Node::new_list(self.files.iter().map(entry), origin)),
            ("runcmd", Node::new_list(self.commands.iter().map(|line| Node::new_text(line.as_str(), origin)), origin)),
        ];
        let merge_how = ["merge_how", "merge_type"].iter().all(|key| own.get(key).is_none());
        let merge_how = merge_how.then(|| ("merge_how", Node::new_text(MERGE_HOW, origin)));
        let filled = lists.into_iter().filter(|(_, list)| !list.items().is_empty());
        let mut config = Node::new_table(merge_how.into_iter().chain(filled), origin);
        check_keys(&own, findings);
        passthrough::check_paths(own.items_at("write_files"), findings);
        config.combine(own, findings);
        format!("{CLOUD_CONFIG}\n{}", yaml::write::document(&plain(&config, write_text)))
    }
}

fn check_keys(own: &Node, findings: &mut Findings) {
    for (key, node) in own.entries().filter(|(key, _)| !COMMON_KEYS.contains(key)) {
        if let Some(meant) = near_miss(key, COMMON_KEYS) {
            findings
                .add(Code::UnknownSetting, &node.origin.on_key(), format!("cloud-init may ignore `{key}`"))
                .with_severity(Severity::Warning)
                .hint(format!("did you mean `{meant}`?"));
        }
    }
}
