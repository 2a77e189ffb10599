//! Finds and checks the NodeConfigs in AL2023's user data, which is one of them or a MIME message.

use std::sync::Arc;

use mail_parser::MessageParser;

use super::UserData;
use crate::base::{base64, pattern};
use crate::document::{Node, yaml};
use crate::os::al2023::node_config;
use crate::os::cloud_init::mime;
use crate::report::{Code, Findings, Severity};
use crate::source::holes;
use crate::source::{Extract, Origin, SourceFile};

/// Whether `text` has a NodeConfig in it, even one that nodeadm would not find.
pub fn has_node_config(text: &str) -> bool {
    text.contains(mime::NODE_CONFIG)
        || (text.contains(node_config::KIND) && pattern(r#"(?m)(^|[{,])\s*"?kind"?:\s*["']?NodeConfig"#).is_match(text))
}

/// Returns whether every NodeConfig in it could be parsed.
pub fn check(user_data: UserData, is_complete: bool, findings: &mut Findings) -> bool {
    let whole = user_data.origin();
    let (file, UserData { target, node_class, .. }) = (whole.file(), user_data);
    let mut is_parsed = true;
    let has_hosts_files = file.text().contains("/etc/containerd/certs.d/");
    let mut documents = Vec::new();
    for part in parts(file, findings) {
        // What a template prints may be needed to make it YAML.
        let (has_holes, mut while_parsing) = (holes::is_in(part.text()), findings.trial());
        let in_part = yaml::read::parse_file(part, &mut while_parsing);
        if !has_holes {
            findings.absorb(while_parsing);
        }
        is_parsed &= in_part.is_some();
        let mut in_part = in_part.unwrap_or_default().into_iter();
        documents.extend(in_part.next());
        if let Some(second) = in_part.next() {
            let message = "nodeadm reads only the first YAML document of a part, and ignores this one";
            findings.add(Code::NoEffect, &second.origin, message).hint("give each NodeConfig a MIME part of its own");
        }
    }
    let kubelet = node_class.as_ref().and_then(|class| class.kubelet.as_ref());
    for document in &documents {
        node_config::check_document(document, has_hosts_files, findings);
    }
    let specs: Vec<&Node> = documents.iter().filter_map(|document| document.get("spec")).collect();
    specs.iter().for_each(|spec| node_config::check_values(spec, target.via(), kubelet, findings));
    if is_complete && !documents.iter().any(node_config::is_for_hybrid_node) {
        node_config::check_complete(&specs, target.via(), &whole, findings);
    }
    is_parsed
}

/// The texts that nodeadm takes for NodeConfigs.
fn parts(file: &Arc<SourceFile>, findings: &mut Findings) -> Vec<SourceFile> {
    let text = file.text();
    let start = text.len() - text.trim_start().len();
    let Some(message) = super::is_mime(text).then(|| MessageParser::default().parse(&text[start..])).flatten() else {
        return vec![SourceFile::clone(file)];
    };
    let mut parts = Vec::new();
    for (part, number) in message.parts.iter().zip(0_usize..).filter(|(part, _)| !part.is_multipart()) {
        let content = String::from_utf8_lossy(part.contents());
        let body = start + part.offset_body as usize;
        let is_plain = text.get(body..).is_some_and(|rest| rest.starts_with(&*content));
        let source = match base64::decode_wrapped(&content).and_then(|bytes| String::from_utf8(bytes).ok()) {
            None if is_plain => {
                let mut text = Extract::new(file);
                text.copy(file, body..body + content.len());
                text.finish()
            }
            decoded => {
                SourceFile::new(format!("{} (part {number})", file.name()), decoded.unwrap_or(content.into_owned()))
                    .secret(Origin::whole(file).is_in_secret_file())
            }
        };
        let media_type = super::media_type(part);
        if media_type.as_deref() == Some(mime::NODE_CONFIG) && number > 0 {
            parts.push(source);
        } else if !source.text().trim_start().starts_with('#') && has_node_config(source.text()) {
            let origin = Origin::whole(&Arc::new(source.mask_all_values())).at(0..0);
            let hint = format!(
                "put it into a part with `Content-Type: {}`, between boundaries that match the message's",
                mime::NODE_CONFIG
            );
            findings
                .add(Code::NoEffect, &origin, "nodeadm does not find this NodeConfig")
                .with_severity(Severity::Warning)
                .hint(hint);
        }
    }
    parts
}
