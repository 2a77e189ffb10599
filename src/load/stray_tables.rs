//! Top-level tables in user data that Bottlerocket ignores.

use super::formats::CONTAINERD_HINT;
use crate::base::near_miss;
use crate::document::Node;
use crate::model::settings::home_of;
use crate::report::{Code, Findings};

/// Reports a top-level key other than `settings`, which the node drops without a word.
pub fn report(key: &str, node: &Node<impl Sized>, findings: &mut Findings) {
    let hint = match key {
        _ if key.starts_with("settings.") => {
            format!("quotes around the whole path make it one key; write `{key}` without them")
        }
        _ if near_miss(key, ["settings"]).is_some() => "did you mean `settings`?".to_owned(),
        "plugins" => CONTAINERD_HINT.to_owned(),
        _ => home_of(key)
            .map_or("every key must be under `settings`".to_owned(), |home| format!("did you mean `{home}`?")),
    };
    // `[kernel.sysctl]` is reported as that, not as the `kernel` that it implies.
    let mut named = node;
    while let Some((_, only)) =
        named.entries().next().filter(|(_, only)| named.entries().count() == 1 && only.table().is_some())
    {
        named = only;
    }
    let origin = node.origin.on_key().with_key_of(&named.origin);
    let message = format!("`{}` is ignored, because the node reads only `settings`", origin.key());
    findings.add(Code::IgnoredTable, &origin, message).hint(hint);
}
