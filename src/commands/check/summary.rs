//! What `check` says of the documents that it found.

use std::collections::HashSet;

use serde_json::json;

use super::{Checked, Document};
use crate::base::{Keyword, counted, printable};
use crate::report::{machine, text};

pub fn json(checked: &Checked) -> String {
    let entry = |document: &Document| {
        json!({
            "file": document.file,
            "line": document.line,
            "kind": document.kind.name(),
            "name": document.name,
            "via": document.via.map(|via| via.word()),
            "checked": document.is_checked,
        })
    };
    let documents: Vec<_> = checked.documents.iter().map(entry).collect();
    printable::json(&json!({ "findings": machine::findings(&checked.report), "documents": documents }))
}

/// Whether a count of the findings alone could mislead, since a document was not checked.
pub fn has_unchecked(checked: &Checked) -> bool {
    checked.documents.iter().any(|document| !document.is_checked)
}

pub fn line(checked: &Checked) -> String {
    let (done, unknown): (Vec<&Document>, Vec<&Document>) = checked.documents.iter().partition(|it| it.is_checked);
    let files: HashSet<&str> = done.iter().map(|document| document.file.as_str()).collect();
    let mut line = match (done.len(), unknown.len()) {
        (0, 0) => "No user data was found".to_owned(),
        (0, _) => "No user data was checked".to_owned(),
        (documents, _) => format!("Checked {} in {}", counted(documents, "document"), counted(files.len(), "file")),
    };
    match text::summary(&checked.report) {
        Some(findings) => line += &format!(": {findings}."),
        None if done.is_empty() => line += ".",
        None => line += ": no errors or warnings.",
    }
    if !unknown.is_empty() {
        line += &format!(" {} could not be checked.", counted(unknown.len(), "document"));
    }
    line
}
