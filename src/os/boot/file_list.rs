//! The stored document of a node that fetches files. A shell can take it apart, and nothing in it is ever run.
//!
//! After the heading, each line has a path, a space, and the file's content in base64.

use crate::base::base64;
use crate::document::Node;
use crate::os::files::{File, FileContent, TextWriter};
use crate::secret::Text;
use crate::source::Origin;

const HEADING: &str = "# bootdata files, format 1";

pub fn write(files: &[File], write_text: TextWriter) -> String {
    let lines = files.iter().map(|file| format!("{} {}\n", file.path, base64::encode(file.text(write_text))));
    format!("{HEADING}\n{}", String::from_iter(lines))
}

pub fn parse(document: &str, origin: &Origin) -> Option<Vec<File>> {
    let file = |line: &str| {
        let (path, content) = line.split_once(' ')?;
        let content = Node::new_text(Text::new(base64::decode_text(content)?, true), origin);
        Some(File::new(path, FileContent::Text, content).private())
    };
    document.strip_prefix(HEADING)?.lines().filter(|line| !line.is_empty()).map(file).collect()
}
