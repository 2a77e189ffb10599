//! Parses and checks the table of a spec that holds an OS's own configuration, such as `[cloud-init]`.

use std::collections::HashSet;

use super::containerd::HOSTS_FOLDER;
use super::files::File;
use super::scripts;
use crate::base::{base64, choices};
use crate::document::Node;
use crate::model::registry::{Endpoint, WILDCARD, registry_of_folder};
use crate::plan::proxy::{PlannedProxy, VARIABLES};
use crate::report::{Code, Findings};
use crate::resolve::passthrough::{PassthroughConfig, Syntax, parsed};
use crate::source::Origin;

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

/// Reports the user's files in containerd's folders for registries, beside the files that bootdata writes.
pub fn check_paths(user_files: &[Node], own_files: &[File], findings: &mut Findings) {
    let paths = || user_files.iter().filter_map(|file| file.get("path")).filter_map(|it| Some((it.expose()?, it)));
    let users_routes: HashSet<String> = paths().filter_map(|(path, _)| registry_with_hosts_file(path)).collect();
    let own_routes: HashSet<String> = own_files.iter().filter_map(|it| registry_with_hosts_file(&it.path)).collect();
    let of_wildcard = own_files.iter().find(|it| registry_with_hosts_file(&it.path).as_deref() == Some(WILDCARD));
    for (path, node) in paths().filter(|(path, _)| path.contains("/containerd/certs.d/")) {
        let registry = registry_and_name(path).map(|(registry, _)| registry).filter(|it| !users_routes.contains(it));
        let message = match registry {
            Some(registry) if own_routes.contains(&registry) => {
                "containerd does not read this file, because the spec gives its registry a `hosts.toml`"
            }
            Some(registry) if of_wildcard.is_some_and(|file| is_mirrored_by(&file.data, &registry)) => {
                "this file takes its registry off the `\"*\"` mirror, so pulls go directly to the upstream"
            }
            _ => {
                report_own_routes(&node.origin, findings);
                continue;
            }
        };
        findings
            .add(Code::OwnRoutes, &node.origin, message)
            .hint("give it as `ca`, `client-cert` or `client-key` under `[registries]`")
            .stops_output(true);
    }
}

/// Whether images can be named for `folder`, and are pulled from elsewhere by the `hosts.toml` of `"*"`.
fn is_mirrored_by(hosts_file: &Node, folder: &str) -> bool {
    let urls = hosts_file.entries_at("host").map(|(url, _)| url).chain(hosts_file.expose_at("server"));
    let mut mirrors = urls.filter_map(|url| url.parse::<Endpoint>().ok());
    folder.contains(['.', ':']) && !mirrors.any(|mirror| mirror.host.to_string() == folder)
}

/// Splits the path of a file in a registry's folder.
fn registry_and_name(path: &str) -> Option<(String, &str)> {
    let (folder, name) = path.strip_prefix(HOSTS_FOLDER)?.strip_prefix('/')?.split_once('/')?;
    Some((registry_of_folder(folder), name))
}

fn registry_with_hosts_file(path: &str) -> Option<String> {
    registry_and_name(path).filter(|(_, name)| *name == "hosts.toml").map(|(registry, _)| registry)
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
