//! The user data of AL2023, cloud-init, Flatcar and Talos: what it does to pulls, and AL2023's NodeConfig.

use super::bottlerocket::refer_to_secrets;
use super::proxy::{self, ProxyVariables};
use super::{SpecDraft, routes};
use crate::document::{Node, Value};
use crate::model::Os;
use crate::os::al2023::effective;
use crate::os::containerd::pause_image_key;
use crate::os::node::NodeFiles;
use crate::os::pulls::{PullConfig, Runtime};
use crate::os::view::{NodeState, NodeView};
use crate::plan::proxy::VARIABLES;
use crate::report::Findings;

pub fn import(node: NodeView, draft: &mut SpecDraft, findings: &mut Findings) -> Option<()> {
    let NodeState::Files(files) = &node.state else { return None };
    draft.os = node.target.os;
    report_rest(files, draft);
    let mut spec = effective::merged_spec(&files.node_configs);
    let pulls = node.pull_config(None, findings)?;
    add_pulls(&pulls, draft);
    if draft.os == Some(Os::Al2023) {
        remove_what_moved(&mut spec, draft);
        if spec.has_entries() {
            refer_to_secrets(&mut spec, draft);
            draft.set(&["al2023"], spec);
        }
    }
    Some(())
}

fn add_pulls(pulls: &PullConfig, draft: &mut SpecDraft) {
    if let Runtime::Containerd(containerd) = &pulls.runtime {
        routes::add(containerd, draft);
    }
    for (pem, number) in pulls.trusted.iter().zip(1_usize..) {
        let content = pem.content.as_ref().and_then(Node::expose).unwrap_or_default();
        if let Some(certificates) = draft.certificates(content.as_bytes(), &pem.origin) {
            draft.set(&["trust", &format!("ca-{number}")], certificates);
        }
    }
    if let Some(proxy) = &pulls.proxy {
        let exclusions: Vec<Node> =
            proxy.exclusions.iter().flatten().map(|it| Node::new_text(it.as_str(), &draft.origin)).collect();
        proxy::add(
            &ProxyVariables {
                https: proxy.https.as_ref(),
                http: proxy.http.as_ref(),
                no_proxy: exclusions.iter().collect(),
            },
            draft,
        );
    }
}

fn report_rest(files: &NodeFiles, draft: &mut SpecDraft) {
    let (file, hint) = (draft.origin.clone(), "if the node still needs it, put it into the spec's table for its OS");
    for origin in &files.unread {
        let message = match origin.shown_key().as_str() {
            "" => "this script is not carried over".to_owned(),
            key => format!("`{key}` is not carried over"),
        };
        draft.report_not_imported(origin, message, hint);
    }
    if let Some((store, script)) = files.unread_store() {
        let hint = format!("add the logins, and `secrets = {{ deliver = \"boot\", store = \"{store}\" }}`");
        draft.report_not_imported(&script, "the secrets that the node fetches at boot are not carried over", &hint);
    }
    for path in files.paths().filter(|path| !NodeFiles::is_about_pulls(path)) {
        draft.report_not_imported(
            &file,
            format!("of the file `{path}`, only what concerns pulls is carried over"),
            hint,
        );
    }
    if files.ignition.is_some() || !files.talos.is_empty() {
        draft.report_not_imported(&file, "only the routes, the CAs and the proxy are carried over", hint);
    }
}

/// Takes out of a NodeConfig's `spec` what the tables that serve every OS now have.
fn remove_what_moved(spec: &mut Node, draft: &SpecDraft) {
    for (name, plugin) in spec.at_mut("containerd.config.plugins").and_then(Node::table_mut).into_iter().flatten() {
        if let Some(registry) = plugin.get_mut("registry").and_then(Node::table_mut) {
            registry.retain(|key, _| !["mirrors", "configs", "auths", "config_path"].contains(&key.as_str()));
        }
        if let (Some(_), Some((key, tables))) =
            (draft.get(&["target", "pause-image"]), pause_image_key(name).split_last())
        {
            tables.iter().try_fold(plugin, |table, name| table.get_mut(name)).and_then(|table| table.take(key));
        }
    }
    if draft.get(&["proxy"]).is_some() {
        for variables in
            spec.at_mut("instance.environment").into_iter().flat_map(Node::children_mut).filter_map(Node::table_mut)
        {
            variables.retain(|name, _| !VARIABLES.iter().any(|it| it.eq_ignore_ascii_case(name)));
        }
    }
    remove_empty_tables(spec);
}

fn remove_empty_tables(node: &mut Node) {
    if let Some(table) = node.table_mut() {
        table.values_mut().for_each(remove_empty_tables);
        table.retain(|_, value| {
            value.table().is_none_or(|table| !table.is_empty()) && !matches!(value.value, Value::Null)
        });
    }
}
