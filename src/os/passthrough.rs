//! Parses and checks the table of a spec that holds an OS's own configuration, such as `[cloud-init]`.

use super::scripts;
use crate::base::{base64, choices};
use crate::document::Node;
use crate::plan::proxy::{PlannedProxy, VARIABLES};
use crate::report::{Code, Findings, Origin};
use crate::resolve::passthrough::{PassthroughConfig, Syntax, parsed};

impl PassthroughConfig {
    /// The documents in the files, and then the table.
    pub fn documents(self, syntax: Syntax, findings: &mut Findings) -> Vec<Node> {
        let in_files = self.files.iter().flat_map(|file| parsed(file, syntax, findings));
        let documents: Vec<Node> = in_files.chain([self.table]).collect();
        documents.iter().for_each(|document| check_scripts(document, false, findings));
        documents
    }

    /// Merges all of [`Self::documents`] into one.
    pub fn document(self, syntax: Syntax, findings: &mut Findings) -> Node {
        let mut whole = Node::new_table([], &self.table.origin);
        self.documents(syntax, findings).into_iter().for_each(|document| whole.combine(document, findings));
        whole
    }
}

pub fn report_own_routes(origin: &Origin, findings: &mut Findings) {
    findings
        .add(Code::OwnRoutes, origin, "this sets up a registry beside the spec's own tables, and may undo their routes")
        .hint("move it to `[mirrors]` or `[registries]`; `bootdata explain` shows what it does");
}

/// Reports the proxy's variables in the user's own table of `variables`, where they would undo those of `[proxy]`.
pub fn refuse_own_proxy(variables: &Node, proxy: &PlannedProxy<'_>, findings: &mut Findings) {
    for (name, value) in
        variables.entries().filter(|(name, _)| VARIABLES.iter().any(|it| it.eq_ignore_ascii_case(name)))
    {
        report_own_proxy(&format!("`{name}`"), &value.origin.on_key(), proxy, findings);
    }
}

pub fn report_own_proxy(what: &str, origin: &Origin, proxy: &PlannedProxy<'_>, findings: &mut Findings) {
    findings
        .add(Code::InvalidSpec, origin, format!("{what} is set both here and by `[proxy]`"))
        .also(&proxy.settings.origin, "the table is here")
        .hint("remove it here, and put its value into the table");
}

/// Even a lone certificate in a registry's folder takes that registry off the `*` mirror.
pub fn check_paths(files: &[Node], findings: &mut Findings) {
    let is_in_a_folder = |path: &&Node| path.expose().is_some_and(|path| path.contains("/containerd/certs.d/"));
    for path in files.iter().filter_map(|file| file.get("path")).filter(is_in_a_folder) {
        report_own_routes(&path.origin, findings);
    }
}

/// Finds scripts by their `#!`, also in base64, by a path that ends in `.sh`, and in cloud-init's lists of commands.
fn check_scripts(node: &Node, is_run_by_shell: bool, findings: &mut Findings) {
    let is_shell_file = node.expose_at("path").is_some_and(|path| path.ends_with(".sh"));
    for (key, entry) in node.entries() {
        check_scripts(entry, is_run_by_shell || is_shell_file || ["runcmd", "bootcmd"].contains(&key), findings);
    }
    node.list().into_iter().flatten().for_each(|item| check_scripts(item, is_run_by_shell, findings));
    let Some(text) = node.expose() else { return };
    let decoded = base64::decode_text(text);
    if let Some(fault) = scripts::fault(decoded.as_deref().unwrap_or(text), is_run_by_shell) {
        let hint = "save the file that holds it as plain UTF-8 with LF line ends";
        findings.add(Code::Payload, &node.origin, format!("the content of `{}` {fault}", node.origin.key())).hint(hint);
    }
}

/// Reports top-level keys that `reader` does not have.
pub fn check_keys(document: &Node, known: &[&str], reader: &str, findings: &mut Findings) {
    for (key, node) in document.entries().filter(|(key, _)| !known.contains(key)) {
        let message = format!("{reader} has no key `{key}` here");
        findings.add(Code::UnknownSetting, &node.origin.on_key(), message).hint(choices(key, known));
    }
}
