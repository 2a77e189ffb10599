//! MIME multipart, as cloud-init and nodeadm read it.

use crate::base64;

/// Fixed, so that equal parts give equal bytes.
const BOUNDARY: &str = "==BOOTDATA==";

pub const NODE_CONFIG: &str = "application/node.eks.aws";
pub const CLOUD_CONFIG: &str = "text/cloud-config";

/// How a part for cloud-init starts, and its type.
const TYPES: [(&str, &str); 5] = [
    ("#cloud-config", CLOUD_CONFIG),
    ("#!", "text/x-shellscript"),
    ("## template: jinja", "text/jinja2"),
    ("#cloud-boothook", "text/cloud-boothook"),
    ("#include", "text/x-include-url"),
];

pub fn type_of(part: &str) -> Option<&'static str> {
    TYPES.iter().find(|(start, _)| part.starts_with(start)).map(|(_, name)| *name)
}

/// Each part is a type and a text.
pub fn message(parts: &[(&str, String)]) -> String {
    let mut out = format!("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"{BOUNDARY}\"\n\n");
    for ((media_type, text), number) in parts.iter().zip(1_usize..) {
        out += &format!("--{BOUNDARY}\nContent-Type: {media_type}\n");
        if ![NODE_CONFIG, CLOUD_CONFIG].contains(media_type) {
            // Scripts run in the order of their names, and ours is `runcmd`.
            out += &format!("Content-Disposition: attachment; filename=\"user-{number:03}\"\n");
        }
        if text.is_ascii() && !text.contains(BOUNDARY) {
            out += &format!("\n{text}\n");
        } else {
            // 57 bytes make a line of 76 characters.
            let lines: String = text.as_bytes().chunks(57).map(|line| base64::encode(line) + "\n").collect();
            out += &format!("Content-Transfer-Encoding: base64\n\n{lines}\n");
        }
    }
    out + &format!("--{BOUNDARY}--\n")
}
