//! Writes settings as user data.

use crate::document::Node;
use crate::document::toml::write::{self, Plain};
use crate::model::Via;
use crate::os::files::{TextWriter, plain};

pub fn user_data(settings: &Node, via: Via, write_text: TextWriter) -> String {
    let plain = plain(settings, write_text);
    if via == Via::EksModuleAppend { after_module_header(plain) } else { write::user_data(plain) }
}

/// The Terraform EKS module's header leaves `[settings.kubernetes]` open, so its keys come first, with no header.
fn after_module_header(mut settings: Plain) -> String {
    let mut open_table = String::new();
    if let Some(kubernetes) = settings.get_mut("kubernetes").and_then(Node::table_mut) {
        open_table = write::assignments(kubernetes);
        kubernetes.retain(|key, node| write::has_header(key, node));
        if kubernetes.is_empty() {
            settings.take("kubernetes");
        }
    }
    let rest = if settings.has_entries() { write::user_data(settings) } else { String::new() };
    let gap = if open_table.is_empty() || rest.is_empty() { "" } else { "\n" };
    format!("{open_table}{gap}{rest}")
}
