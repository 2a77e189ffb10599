//! Reads the finished user data of the OSes other than Bottlerocket, and checks AL2023's NodeConfigs in it.

use std::sync::Arc;

use mail_parser::{MessageParser, MimeHeaders};

use crate::base::base64;
use crate::discover::{UserData, has_node_config};
use crate::document::{Node, TextFormat, yaml};
use crate::model::Target;
use crate::os::al2023::node_config;
use crate::os::cloud_init::mime;
use crate::os::pulls::node_files::NodeFiles;
use crate::os::view::NodeView;
use crate::report::{Code, Findings};
use crate::secret::Text;
use crate::source::{Extract, Origin, SourceFile, holes};

type Fill<'a> = dyn Fn(&Node) -> Node + 'a;

/// A whole text, or one part of a MIME message.
struct MimePart {
    file: SourceFile,
    /// What the program that gets it takes it for.
    format: TextFormat,
}

/// Returns the node if all that decides its routes can be read, and whether every NodeConfig could be parsed.
pub fn check(user_data: &UserData, is_complete: bool, findings: &mut Findings) -> (Option<NodeView>, bool) {
    read(user_data, is_complete, &with_holes_named, findings)
}

/// The same, where `fill` decides what the node has in place of the holes of each document.
pub fn read(
    user_data: &UserData,
    is_complete: bool,
    fill: &Fill<'_>,
    findings: &mut Findings,
) -> (Option<NodeView>, bool) {
    let (whole, is_al2023) = (user_data.origin(), user_data.unchecked.is_none());
    let fill = &|document: &Node| fill(&with_toml_holes_quoted(document));
    let parts = match user_data.format() {
        TextFormat::Mime => parts(whole.file(), findings),
        _ if is_al2023 => vec![MimePart { file: SourceFile::clone(whole.file()), format: TextFormat::NodeConfig }],
        format => vec![MimePart { file: SourceFile::clone(whole.file()), format }],
    };
    let (mut node, mut node_configs) = (NodeFiles::default(), Vec::new());
    let (mut is_parsed, mut is_readable) = (true, true);
    for MimePart { file, format } in parts {
        let origin = Origin::whole(&Arc::new(file.clone().mask_all_values()));
        match format {
            TextFormat::NodeConfig => match read_node_config(file, findings) {
                Some(first) => node_configs.extend(first),
                None => is_parsed = false,
            },
            TextFormat::CloudConfig => {
                is_readable &= read_cloud_config(file, &mut node, fill, findings);
                if is_al2023 {
                    findings
                        .add(Code::NotChecked, &origin.at(0..0), "this cloud-config is not checked")
                        .lower_to_note();
                }
            }
            TextFormat::Script if user_data.format() == TextFormat::Mime => {
                findings.add(Code::NotRead, &origin.at(0..0), "this script is not read, and may change the routes");
                node.unread.push(origin.at(0..0));
            }
            _ if format.is_for_other_os() || matches!(format, TextFormat::Yaml | TextFormat::Json) => {
                let documents = parse(file, findings).unwrap_or_default();
                is_readable &= documents.iter().filter(|document| node.add(&fill(document), false)).count() > 0;
            }
            _ => is_readable = false,
        }
    }
    if is_al2023 {
        check_node_configs(&node_configs, user_data, is_complete, findings);
    }
    for document in &node_configs {
        node.add(&fill(document), true);
    }
    node.class_kubelet = user_data.node_class.as_ref().and_then(|class| class.kubelet.clone());
    node.check(findings);
    let target = Target { os: user_data.target.os.or(Some(node.os())), ..user_data.target.clone() };
    ((is_parsed && is_readable).then(|| NodeView::of_files(node, &target)), is_parsed)
}

fn check_node_configs(documents: &[Node], user_data: &UserData, is_complete: bool, findings: &mut Findings) {
    let (via, kubelet) =
        (user_data.target.via(), user_data.node_class.as_ref().and_then(|class| class.kubelet.as_ref()));
    let has_hosts_files = user_data.spelling().contains("/etc/containerd/certs.d/");
    documents.iter().for_each(|document| node_config::check_document(document, has_hosts_files, findings));
    let specs: Vec<&Node> = documents.iter().filter_map(|document| document.get("spec")).collect();
    specs.iter().for_each(|spec| node_config::check_values(spec, via, kubelet, findings));
    if is_complete && !documents.iter().any(node_config::is_for_hybrid_node) {
        node_config::check_complete(&specs, via, &user_data.origin(), findings);
    }
}

/// What a template prints may be needed to make it YAML, so a text with holes has no syntax errors.
fn parse(file: SourceFile, findings: &mut Findings) -> Option<Vec<Node>> {
    let (has_holes, mut while_parsing) = (file.is_embedded() && holes::is_in(file.text()), findings.trial());
    let documents = yaml::read::parse_file(file, &mut while_parsing);
    if !has_holes {
        findings.absorb(while_parsing);
    }
    documents
}

/// Returns the document that nodeadm reads, of which a blank text has none.
fn read_node_config(file: SourceFile, findings: &mut Findings) -> Option<Option<Node>> {
    let mut documents = parse(file, findings)?.into_iter();
    let first = documents.next();
    if let Some(second) = documents.next() {
        let message = "nodeadm reads only the first YAML document of a part, and ignores this one";
        findings
            .add(Code::IgnoredNodeConfig, &second.origin, message)
            .hint("give each NodeConfig a MIME part of its own");
    }
    Some(first)
}

/// Returns whether it can be read. cloud-init takes more than we do, such as Jinja, so that is no fault of the text.
fn read_cloud_config(file: SourceFile, node: &mut NodeFiles, fill: &Fill<'_>, findings: &mut Findings) -> bool {
    let mut faults = findings.trial();
    let documents = parse(file, &mut faults);
    faults.for_each(|fault| {
        fault.recode(Code::NotChecked).lower_to_note();
    });
    findings.absorb(faults);
    documents.iter().flatten().for_each(|document| node.add_cloud_config(&fill(document)));
    documents.is_some()
}

/// A TOML file inside the document can be parsed only if the holes that stand for its values are strings.
fn with_toml_holes_quoted(document: &Node) -> Node {
    let is_toml = |text: &str, origin: &Origin| {
        origin.key().to_string() == "spec.containerd.config" || TextFormat::of(text) == TextFormat::ContainerdConfig
    };
    document.map(&mut |text, origin| match text.public() {
        Some(toml) if holes::is_in(toml) && is_toml(toml, origin) => {
            Text::from(holes::for_toml(&Arc::new(SourceFile::new("", toml))).text())
        }
        _ => text.clone(),
    })
}

fn with_holes_named(document: &Node) -> Node {
    let file = document.origin.file();
    if !file.is_embedded() {
        return document.clone();
    }
    let mut named =
        document.map(&mut |text, _| text.public().map_or(text.clone(), |it| Text::from(holes::named(it, file))));
    named.rename_keys(&|key| holes::named(key, file));
    named
}

fn parts(file: &Arc<SourceFile>, findings: &mut Findings) -> Vec<MimePart> {
    let text = file.text();
    let start = text.len() - text.trim_start().len();
    let message = MessageParser::default().parse(&text[start..]).unwrap_or_default();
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
        let media_type = part.content_type().map(|it| format!("{}/{}", it.ctype(), it.subtype().unwrap_or_default()));
        let format = match (media_type.as_deref(), TextFormat::of(source.text())) {
            (Some(mime::NODE_CONFIG), _) if number > 0 => TextFormat::NodeConfig,
            (Some(mime::CLOUD_CONFIG), _) | (_, TextFormat::CloudConfig) => TextFormat::CloudConfig,
            (_, format) if format != TextFormat::Script && has_node_config(source.text()) => {
                let origin = Origin::whole(&Arc::new(source.mask_all_values())).at(0..0);
                let hint = format!(
                    "put it into a part with `Content-Type: {}`, between boundaries that match the message's",
                    mime::NODE_CONFIG
                );
                findings.add(Code::IgnoredNodeConfig, &origin, "nodeadm does not find this NodeConfig").hint(hint);
                continue;
            }
            _ if source.text().trim().is_empty() => continue,
            _ => TextFormat::Script,
        };
        parts.push(MimePart { file: source, format });
    }
    if parts.is_empty() && !findings.has(Code::IgnoredNodeConfig) && has_node_config(text) {
        findings
            .add(Code::IgnoredNodeConfig, &Origin::whole(file), "this MIME message has no part that can be read")
            .hint("end its lines with LF or CRLF, and put a blank line after each group of headers");
    }
    parts
}
