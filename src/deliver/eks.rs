//! The two EKS deliveries: the merge of a managed node group, and the Terraform module's header.

use std::ops::Range;

use crate::base::line_spans;
use crate::document::toml::read::header_key;
use crate::document::toml::write;
use crate::document::{Node, Value};
use crate::report::{Code, Findings};

/// The table that the module's header leaves open.
pub const MODULE_TABLE: &str = "settings.kubernetes";
/// What that header sets, in version 21.19.0 of terraform-aws-modules/eks.
const MODULE_KEYS: [&str; 4] = ["cluster-name", "api-server", "cluster-certificate", "cluster-dns-ip"];

pub fn check_module_keys(settings: &Node, findings: &mut Findings) {
    for (key, node) in settings.entries_at("kubernetes").filter(|(key, _)| MODULE_KEYS.contains(key)) {
        let message = format!("the module's header sets `{key}`, and setting it again stops the boot");
        let hint = "remove it; if the header is off, as in a managed group without `enable_bootstrap_user_data`, the \
            delivery is `eks-managed`";
        findings.add(Code::ModuleHeader, &node.origin.on_key(), message).hint(hint);
    }
}

/// What no spelling can bring into the TOML subset that the merge takes.
pub fn check_values(settings: &Node, findings: &mut Findings) {
    settings.walk(&mut |node| {
        for (_, entry) in node.entries().filter(|(key, _)| key.contains(['"', '\''])) {
            findings.add(Code::EksSubset, &entry.origin.on_key(), "EKS cannot merge a key that has a quote in it");
        }
        if node.list().is_some_and(|items| items.iter().any(|item| item.kind() != items[0].kind())) {
            findings
                .add(Code::EksSubset, &node.origin, "EKS cannot merge a list whose items have different types")
                .hint("set it from a bootstrap command, with `apiclient set --json`");
        }
        if node.expose().is_some_and(|text| !write::avoids_escaped_quotes(text)) {
            escaped_quote(node, "change the value; it cannot be written in single quotes either", findings);
        }
    });
}

/// What finished user data spells in a way that the merge does not take.
pub fn check_spelling(root: &Node, text: &str, findings: &mut Findings) {
    let mut strings = Vec::new();
    root.walk(&mut |node| {
        let (Value::Text(_), spelling) = (&node.value, node.origin.expose_spelling()) else {
            return;
        };
        strings.extend(node.origin.offset().map(|start| start..start + spelling.len()));
        let has_escaped_quote = spelling.starts_with('"') && spelling.replace(r"\\", "").contains("\\\"");
        if has_escaped_quote && node.expose().is_some_and(write::avoids_escaped_quotes) {
            escaped_quote(node, "put the value in single quotes instead, as `bootdata render` does", findings);
        }
    });
    for (Range { start, .. }, line) in line_spans(text) {
        let is_header = |key: &&str| {
            key.contains(['"', '\'']) && key.trim_start().trim_start_matches(['"', '\'']).starts_with("settings")
        };
        if header_key(line).filter(is_header).is_some() && !strings.iter().any(|string| string.contains(&start)) {
            let message = "EKS cannot merge a table header that has a quoted key";
            let hint = "leave the quotes out, or write the table inline under its parent, as `bootdata render` does";
            findings.add(Code::EksSubset, &root.origin.at(start..start + line.trim_end().len()), message).hint(hint);
        }
    }
}

fn escaped_quote(node: &Node, hint: &str, findings: &mut Findings) {
    findings.add(Code::EksSubset, &node.origin, "EKS cannot merge a value that has an escaped quote").hint(hint);
}
