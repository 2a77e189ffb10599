//! MIME multipart, as cloud-init and nodeadm read it.

use serde_json::json;

use crate::base::base64;

/// The boundary is fixed, so that equal parts give equal bytes.
const BOUNDARY: &str = "==BOOTDATA==";
const NESTED_BOUNDARY: &str = "==NESTED==";
const KARPENTER_BOUNDARY: &str = "//";
const EKS_MODULE_BOUNDARY: &str = "MIMEBOUNDARY";
const JINJA: &str = "## template: jinja";

pub const NODE_CONFIG: &str = "application/node.eks.aws";
pub const CLOUD_CONFIG: &str = "text/cloud-config";

/// How a part for cloud-init starts, and its type.
const TYPES: [(&str, &str); 5] = [
    ("#cloud-config", CLOUD_CONFIG),
    ("#!", "text/x-shellscript"),
    (JINJA, "text/jinja2"),
    ("#cloud-boothook", "text/cloud-boothook"),
    ("#include", "text/x-include-url"),
];

pub fn type_of(part: &str) -> Option<&'static str> {
    TYPES.iter().find(|(start, _)| part.starts_with(start)).map(|(_, name)| *name)
}

/// Each part is a type and a text.
pub fn message(parts: &[(&str, String)]) -> String {
    let written = parts.iter().zip(1..).map(|((media_type, text), number)| {
        part(media_type, text, number, !text.is_ascii() || text.contains(BOUNDARY))
    });
    format!("MIME-Version: 1.0\n{}", multipart(BOUNDARY, written))
}

/// Writes a message for Karpenter, which writes each part out again with no header but `Content-Type`.
///
/// cloud-init also takes a file name from that header's `name`. It mangles text that is not ASCII
/// unless it is in base64, so such a part goes inside a nested message, which Karpenter leaves alone.
pub fn message_for_karpenter(parts: &[(&str, String)], scripts_follow_commands: bool) -> String {
    let needs_base64 = |text: &str| {
        let is_delimiter = |line: &str| {
            line.strip_prefix("--")
                .is_some_and(|rest| rest.starts_with(BOUNDARY) || rest.starts_with(KARPENTER_BOUNDARY))
        };
        !text.is_ascii() || text.lines().any(is_delimiter)
    };
    // A nested part keeps its name, so the other scripts need theirs to stay in order.
    let names_scripts = scripts_follow_commands || parts.iter().any(|(_, text)| needs_base64(text));
    let written = parts.iter().zip(1..).map(|((media_type, text), number)| {
        if needs_base64(text) {
            multipart(NESTED_BOUNDARY, [part(media_type, text, number, true)])
        } else if names_scripts && is_script(text) {
            part(&format!("{media_type}; name=\"{}\"", file_name(number)), text, number, false)
        } else {
            part(media_type, text, number, false)
        }
    });
    format!("MIME-Version: 1.0\n{}", multipart(BOUNDARY, written))
}

/// Each part as an object for Terraform's `cloudinit_config`, with which the EKS module writes the message.
///
/// That cannot put a part in base64, so a part that needs it goes inside a nested message. nodeadm reads no nested
/// message, but it takes any text as it is. If there are more than `count` parts, the last object nests all that are left.
pub fn parts_for_terraform(parts: &[(&str, String)], count: usize) -> serde_json::Value {
    let numbered = Vec::from_iter(parts.iter().zip(1..));
    let (single, rest) = numbered.split_at(count.min(numbered.len()).saturating_sub(1));
    let object = |group: &[(&(&str, String), usize)]| match group {
        [((media_type, text), number)]
            if *media_type == NODE_CONFIG || (text.is_ascii() && !text.contains(EKS_MODULE_BOUNDARY)) =>
        {
            json!({ "content_type": media_type, "content": text, "filename": has_name(media_type).then(|| file_name(*number)) })
        }
        _ => {
            let nested = group.iter().map(|((media_type, text), number)| {
                part(
                    media_type,
                    text,
                    *number,
                    !text.is_ascii() || [EKS_MODULE_BOUNDARY, NESTED_BOUNDARY].iter().any(|it| text.contains(it)),
                )
            });
            let message = multipart(NESTED_BOUNDARY, nested);
            let (header, body) = message.split_once("\n\n").unwrap_or_default();
            json!({ "content_type": header.strip_prefix("Content-Type: "), "content": body, "filename": null })
        }
    };
    single.chunks(1).chain([rest]).map(object).collect()
}

fn has_name(content_type: &str) -> bool {
    ![NODE_CONFIG, CLOUD_CONFIG].contains(&content_type)
}

/// A Jinja template may give a script too.
fn is_script(text: &str) -> bool {
    match text.strip_prefix(JINJA) {
        Some(template) => !template.trim_start().starts_with("#cloud-config"),
        None => text.starts_with("#!"),
    }
}

/// Scripts run in the order of their names, and ours is `runcmd`.
fn file_name(number: usize) -> String {
    format!("user-{number:03}")
}

fn multipart(boundary: &str, parts: impl IntoIterator<Item = String>) -> String {
    let body: String = parts.into_iter().map(|part| format!("--{boundary}\n{part}")).collect();
    format!("Content-Type: multipart/mixed; boundary=\"{boundary}\"\n\n{body}--{boundary}--\n")
}

fn part(content_type: &str, text: &str, number: usize, in_base64: bool) -> String {
    let mut headers = format!("Content-Type: {content_type}\n");
    if has_name(content_type) {
        headers += &format!("Content-Disposition: attachment; filename=\"{}\"\n", file_name(number));
    }
    if !in_base64 {
        return format!("{headers}\n{text}\n");
    }
    // 57 bytes make a line of 76 characters.
    let lines: String = text.as_bytes().chunks(57).map(|line| base64::encode(line) + "\n").collect();
    format!("{headers}Content-Transfer-Encoding: base64\n\n{lines}\n")
}
