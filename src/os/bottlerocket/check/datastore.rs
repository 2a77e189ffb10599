//! Checks the names under which the node's datastore keeps each value.

use crate::document::Node;
use crate::model::settings::{self, Entry};
use crate::report::{Code, Findings};
use crate::secret::Text;

const MAX_NAME_BYTES: usize = 255;

pub fn check(settings: &Node, findings: &mut Findings) {
    walk(settings, settings::root(), "settings".len(), findings);
}

/// A list is stored as one value, so the walk ends at any entry that is or becomes one.
fn walk(table: &Node, entry: &Entry, name_bytes: usize, findings: &mut Findings) {
    if entry.item.is_none() {
        for (key, node) in table.entries() {
            let is_refused_already = matches!(node.text(), Some(Text::Faulty));
            let Some(child) = entry.child(key) else { continue };
            if is_refused_already {
                continue;
            }
            let quotes = if key.contains('.') { 2 } else { 0 };
            let name_bytes = name_bytes + 1 + key.len() + quotes;
            let origin = node.origin.on_key();
            if key.is_empty() || !key.chars().all(|c| c.is_ascii_alphanumeric() || "_-/.".contains(c)) {
                let message = "the datastore takes only keys of one or more ASCII letters, digits and `_-/.`";
                findings.add(Code::DatastoreKey, &origin, message);
            } else if name_bytes > MAX_NAME_BYTES {
                let message = format!(
                    "the full name of this setting is {name_bytes} bytes, and the datastore takes {MAX_NAME_BYTES}"
                );
                findings.add(Code::DatastoreKey, &origin, message).hint("shorten the key");
            } else {
                walk(node, child, name_bytes, findings);
            }
        }
    }
}
