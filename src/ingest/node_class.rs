//! Finds the `userData` of Karpenter's EC2NodeClass resources in a YAML or JSON file.

use std::sync::Arc;

use crate::document::toml::read::is_toml;
use crate::document::{Node, Value, yaml};
use crate::model::target::{Target, Via};
use crate::report::origin::{Origin, SourceFile};
use crate::report::{Code, Findings, Severity};

const KIND: &str = "EC2NodeClass";

pub struct NodeClass {
    pub user_data: SourceFile,
    pub kubelet_keys: Vec<String>,
    /// The delivery, and the release if the class pins one.
    pub target: Target,
}

/// `None` if the file is something else.
pub fn find(text: &str, file_name: &str, findings: &mut Findings) -> Option<Vec<NodeClass>> {
    let says_kind = |line: &str| {
        line.split_once(KIND).is_some_and(|(before, _)| {
            before.trim_end_matches(['"', '\'', ' ']).trim_end_matches(':').trim_end_matches('"').ends_with("kind")
        })
    };
    if !text.lines().any(says_kind) || is_toml(text) {
        return None;
    }
    let file = Origin::named(file_name);
    let resources = match yaml::read::documents(SourceFile::new(file_name, text)) {
        Ok(resources) => resources,
        Err(fault) => {
            let file = Origin::whole(&Arc::new(SourceFile::new(file_name, text)));
            yaml::read::report(&fault, &file, &format!("this {KIND}"), findings);
            return Some(Vec::new());
        }
    };
    // `kubectl get` wraps resources in a list.
    let classes: Vec<&Node> = resources
        .iter()
        .flat_map(|resource| resource.items_at("items").iter().chain([resource]))
        .filter(|resource| resource.expose_at("kind") == Some(KIND))
        .collect();
    (!classes.is_empty()).then(|| classes.into_iter().filter_map(|class| read(class, text, &file, findings)).collect())
}

fn read(class: &Node, text: &str, file: &Origin, findings: &mut Findings) -> Option<NodeClass> {
    let subject = class.expose_at("metadata.name").map_or(format!("the {KIND}"), |name| format!("the {KIND} `{name}`"));
    let alias = class.items_at("spec.amiSelectorTerms").iter().find_map(|it| it.expose_at("alias")?.split_once('@'));
    let family = class.expose_at("spec.amiFamily").or(alias.map(|(family, _)| family));
    let node = class.at("spec.userData").filter(|node| !matches!(node.value, Value::Null));
    if let Some(node) = node.filter(|node| node.text().is_none()) {
        let message = format!("the `userData` of {subject} is {}, where a string belongs", node.kind());
        findings.add(Code::UnreadableFile, &node.origin.on_key(), message).hint("write `userData: |` above its text");
        return None;
    }
    let user_data = node.and_then(Node::expose);
    // With `Custom`, Karpenter passes the text on untouched, and it may be for any OS.
    let is_custom = family == Some("Custom");
    let has_settings = user_data.is_some_and(|text| text.contains("[settings"));
    let family = family.filter(|family| !(family.eq_ignore_ascii_case("bottlerocket") || (is_custom && has_settings)));
    let target = Target {
        via: Some(if is_custom { Via::Ec2 } else { Via::Karpenter }),
        version: alias.and_then(|(_, version)| version.parse().ok()),
        ..Target::default()
    };
    let user_data = match (user_data, family) {
        (Some(user_data), None) => user_data,
        (_, other) => {
            let reason = other.map_or("it has no `userData`".to_owned(), |family| format!("its family is `{family}`"));
            findings.add(Code::Unwrapped, file, format!("{subject} is not checked: {reason}"));
            return None;
        }
    };
    findings.add(Code::Unwrapped, file, format!("unwrapped the `userData` of {subject}"));

    let lines: Vec<&str> = text.lines().collect();
    let reported = node.and_then(|node| node.origin.position()).map_or(0, |(line, _)| line).min(lines.len());
    let key_line =
        lines[..reported].iter().rposition(|line| line.trim_start().trim_start_matches('"').starts_with("userData"));
    let style = key_line.and_then(|index| lines[index].split_once(':')?.1.trim_start().chars().next());
    let source = match (key_line, style) {
        (Some(index), Some('|')) => {
            let first_text =
                |lines: &[&str]| lines.iter().find(|line| !line.trim().is_empty()).map_or(0, |line| line.len());
            let inside: Vec<&str> = user_data.lines().collect();
            let indent = first_text(&lines[index + 1..]).saturating_sub(first_text(&inside));
            SourceFile::new(file.file_name(), user_data).embedded(index + 1, indent)
        }
        _ => SourceFile::new(format!("{} (spec.userData)", file.file_name()), user_data),
    };
    if let (Some(index), Some('>')) = (key_line, style) {
        let is_still_toml = is_toml(user_data);
        findings
            .add(
                Code::Encoding,
                &Origin::masked_line(file.file_name(), index + 1),
                "`userData` is a folded block (`>`), which joins the lines of the TOML",
            )
            .with_severity(if is_still_toml { Severity::Warning } else { Severity::Error })
            .hint("write `userData: |`, as `bootdata render --as ec2nodeclass` does");
        if !is_still_toml {
            return None;
        }
    }
    let kubelet_keys = class.entries_at("spec.kubelet").filter(|_| !is_custom).map(|(key, _)| key.to_owned()).collect();
    Some(NodeClass { user_data: source, kubelet_keys, target })
}
