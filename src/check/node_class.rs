//! Finds the `userData` of Karpenter's EC2NodeClass resources in a YAML or JSON file.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_saphyr::Spanned;

use crate::origin::{Origin, SourceFile};
use crate::report::{Code, Findings, Severity};
use crate::target::{Target, Via};
use crate::yaml;

const KIND: &str = "EC2NodeClass";

pub struct NodeClass {
    pub user_data: SourceFile,
    pub kubelet_keys: Vec<String>,
    /// The route, and the release if the class pins one.
    pub target: Target,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resource {
    kind: String,
    metadata: Value,
    spec: Spec,
    /// `kubectl get` wraps resources in a list.
    items: Vec<Resource>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    user_data: Option<Spanned<String>>,
    ami_family: Option<String>,
    ami_selector_terms: Vec<Value>,
    kubelet: Option<BTreeMap<String, IgnoredAny>>,
}

/// `None` if the file is something else.
pub fn find(text: &str, file_name: &str, findings: &mut Findings) -> Option<Vec<NodeClass>> {
    let says_kind = |line: &str| {
        line.split_once(KIND).is_some_and(|(before, _)| {
            before.trim_end_matches(['"', '\'', ' ']).trim_end_matches(':').trim_end_matches('"').ends_with("kind")
        })
    };
    if !text.lines().any(says_kind) || text.parse::<toml::Table>().is_ok() {
        return None;
    }
    let file = Origin::named(file_name);
    let resources = match yaml::documents::<Resource>(text) {
        Ok(resources) => resources,
        Err(fault) => {
            let origin = fault.line.map_or(file, |line| Origin::masked_line(file_name, line));
            findings
                .add(Code::UnreadableFile, &origin, format!("this {KIND} is not valid YAML"))
                .hint("look for a tab or a no-break space; a Helm chart must be rendered first");
            return Some(Vec::new());
        }
    };
    let classes: Vec<&Resource> = resources
        .iter()
        .flat_map(|resource| resource.items.iter().chain([resource]))
        .filter(|resource| resource.kind == KIND)
        .collect();
    (!classes.is_empty()).then(|| classes.into_iter().filter_map(|class| read(class, text, &file, findings)).collect())
}

fn read(class: &Resource, text: &str, file: &Origin, findings: &mut Findings) -> Option<NodeClass> {
    let subject = class.metadata["name"].as_str().map_or(format!("the {KIND}"), |name| format!("the {KIND} `{name}`"));
    let alias = class.spec.ami_selector_terms.iter().find_map(|term| term["alias"].as_str()?.split_once('@'));
    let family = class.spec.ami_family.as_deref().or(alias.map(|(family, _)| family));
    // With `Custom`, Karpenter passes the text on untouched, and it may be for any OS.
    let is_custom = family == Some("Custom");
    let has_settings = class.spec.user_data.as_ref().is_some_and(|text| text.value.contains("[settings"));
    let family = family.filter(|family| !(family.eq_ignore_ascii_case("bottlerocket") || (is_custom && has_settings)));
    let target = Target {
        via: Some(if is_custom { Via::Ec2 } else { Via::Karpenter }),
        version: alias.and_then(|(_, version)| version.parse().ok()),
        ..Target::default()
    };
    let user_data = match (&class.spec.user_data, family) {
        (Some(user_data), None) => user_data,
        (_, other) => {
            let reason = other.map_or("it has no `userData`".to_owned(), |family| format!("its family is `{family}`"));
            findings.add(Code::Unwrapped, file, format!("{subject} is not checked: {reason}"));
            return None;
        }
    };
    findings.add(Code::Unwrapped, file, format!("unwrapped the `userData` of {subject}"));

    let lines: Vec<&str> = text.lines().collect();
    let reported = usize::try_from(user_data.defined.line()).unwrap_or(0).min(lines.len());
    let key_line =
        lines[..reported].iter().rposition(|line| line.trim_start().trim_start_matches('"').starts_with("userData"));
    let style = key_line.and_then(|index| lines[index].split_once(':')?.1.trim_start().chars().next());
    let source = match (key_line, style) {
        (Some(index), Some('|')) => {
            let first_text =
                |lines: &[&str]| lines.iter().find(|line| !line.trim().is_empty()).map_or(0, |line| line.len());
            let inside: Vec<&str> = user_data.value.lines().collect();
            let indent = first_text(&lines[index + 1..]).saturating_sub(first_text(&inside));
            SourceFile::new(file.file_name(), user_data.value.as_str()).embedded(index + 1, indent)
        }
        _ => SourceFile::new(format!("{} (spec.userData)", file.file_name()), user_data.value.as_str()),
    };
    if let (Some(index), Some('>')) = (key_line, style) {
        let is_still_toml = user_data.value.parse::<toml::Table>().is_ok();
        findings
            .add(
                Code::Encoding,
                &Origin::masked_line(file.file_name(), index + 1),
                "`userData` is a folded block (`>`), which joins the lines of the TOML",
            )
            .rated(if is_still_toml { Severity::Warning } else { Severity::Error })
            .hint("write `userData: |`, as `bootdata render --as ec2nodeclass` does");
        if !is_still_toml {
            return None;
        }
    }
    let kubelet = class.spec.kubelet.iter().filter(|_| !is_custom);
    Some(NodeClass { user_data: source, kubelet_keys: kubelet.flat_map(BTreeMap::keys).cloned().collect(), target })
}
