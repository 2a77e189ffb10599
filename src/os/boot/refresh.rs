//! The script that makes a running node fetch its document again. Systems Manager runs it.

use super::{BootContent, StoredSecrets};
use crate::base::shell_word;
use crate::os::cloud_init::boot::{FETCH_SCRIPT, store_line};

/// A node must never apply the document of another group, so each line first makes sure that the store is the node's own.
pub fn script<'a>(documents: impl Iterator<Item = &'a StoredSecrets>) -> Vec<String> {
    let line = |StoredSecrets { store, content }: &StoredSecrets| match content {
        // On Bottlerocket, the script runs in the control container, which has `apiclient`.
        BootContent::Settings { .. } => format!(
            "case $(apiclient get settings.bootstrap-commands 2> /dev/null) in *{}*) exec apiclient apply {}; esac",
            shell_word(&format!("\"{store}\"")),
            shell_word(&store.to_string())
        ),
        BootContent::Files(_) => {
            format!("grep -qsxF {} {FETCH_SCRIPT} && exec sh {FETCH_SCRIPT} refresh", shell_word(&store_line(store)))
        }
    };
    let lines: indexmap::IndexSet<String> = documents.map(line).collect();
    let failure = ["echo This node fetches from none of these stores, so it was not refreshed. >&2", "exit 1"];
    lines.into_iter().chain(failure.map(str::to_owned)).collect()
}
