//! Reads the user data of the OSes other than Bottlerocket.

use mail_parser::MessageParser;

use super::{Document, Kind};
use crate::document::yaml;
use crate::os::cloud_init::mime;
use crate::os::pulls::node_files::NodeFiles;
use crate::report::{Code, Findings};
use crate::resolve::passthrough::CLOUD_CONFIG;

pub const NOT_USER_DATA: &str = "this is neither a spec nor user data that sets up registries";

impl Document {
    /// What this user data puts on the node. Returns `None` if a fault was reported.
    pub fn node_files(&self, findings: &mut Findings) -> Option<NodeFiles> {
        let mut node = NodeFiles::default();
        if self.kind == Kind::Mime {
            return self.add_parts(&mut node, findings).map(|()| node);
        }
        let is_cloud_config = self.kind == Kind::CloudConfig;
        let documents = yaml::read::parse(self.origin.file_name(), &self.content.text, findings)?;
        let known = documents.iter().filter(|document| node.add(document, is_cloud_config)).count();
        if !is_cloud_config && known == 0 {
            let hint = "if it is another tool's registry configuration, `bootdata import` makes a spec of it";
            findings.add(Code::WrongFormat, &self.origin, NOT_USER_DATA).hint(hint);
            return None;
        }
        Some(node)
    }

    fn add_parts(&self, node: &mut NodeFiles, findings: &mut Findings) -> Option<()> {
        let Some(message) = MessageParser::default().parse(self.content.text.trim_start()) else {
            findings.add(Code::WrongFormat, &self.origin, NOT_USER_DATA);
            return None;
        };
        for (part, number) in message.parts.iter().zip(1_usize..) {
            let content = String::from_utf8_lossy(part.contents());
            let media_type = super::media_type(part);
            if content.starts_with(CLOUD_CONFIG)
                || matches!(media_type.as_deref(), Some(mime::NODE_CONFIG | mime::CLOUD_CONFIG))
            {
                let name = format!("{} (part {number})", self.origin.file_name());
                for document in yaml::read::parse(&name, &content, findings)? {
                    node.add(&document, true);
                }
            } else if content.starts_with("#!") {
                let message = "a script in this user data is not read, and may change the routes";
                findings.add(Code::NotRead, &self.origin, message);
            }
        }
        Some(())
    }
}
